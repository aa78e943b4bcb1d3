//! Runs five queries under load through seeded faults, on a broker of their own, and checks their
//! sinks with an independent client. `SEED` and `FAULTS` choose the run.

mod audit;
mod load;
mod storm;
mod volume;

use anyhow::{Context, Result, ensure};
use weir_tests::{setting, wait_until};

use self::audit::{Audit, Verdict};
use self::storm::{Fault, QUICK, SLOW, Storm};

/// Rounds of every kind in a new order. The slow kinds are in every third, from the second.
fn schedule(mut dice: fastrand::Rng) -> impl Iterator<Item = Fault> {
    (0..).flat_map(move |n| {
        let mut round = [&QUICK[..], if n % 3 == 1 { &SLOW } else { &[] }].concat();
        dice.shuffle(&mut round);
        round
    })
}

#[test]
fn no_record_is_lost_or_duplicated_under_faults() -> Result<()> {
    let (seed, count) = (setting("SEED", 1)?, setting("FAULTS", QUICK.len() as u64)? as usize);
    let mut dice = fastrand::Rng::with_seed(seed);
    let mut storm = Storm::new(dice.fork())?;
    for (n, fault) in schedule(dice).take(count).enumerate() {
        println!("fault {}: {fault:?}", n + 1);
        storm.strike(fault).with_context(|| format!("fault {} of seed {seed}", n + 1))?;
    }

    let audit = Audit::of(&storm.calm()?)?;
    let settled = wait_until("the sinks have every record", || {
        storm.supervise()?;
        Ok(audit.verdict(&storm.sinks())?.lost == 0)
    });
    // Nothing more may come of what was still on its way.
    let settled = settled.and_then(|()| storm.finish());
    let verdict = audit.verdict(&storm.sinks())?;
    println!("{} records went through each query", audit.records);
    println!("{count} faults, {} lost, {} duplicated", verdict.lost, verdict.duplicated);
    settled?;
    ensure!(verdict == Verdict::default(), "the sinks are wrong");
    audit.prove_that_it_can_fail(&storm.sinks())
}
