//! Runs five queries under load through seeded faults, on a broker of their own, and checks their
//! sinks with an independent client. `SEED` and `FAULTS` choose the run.

mod audit;
mod load;
mod storm;
mod volume;

use anyhow::{Context, Result, ensure};
use weir_tests::{setting, wait_until};

use self::audit::{Audit, Verdict};
use self::storm::{FAULTS, Storm};

/// The faults that take long come last, and a short run leaves them out.
const SHORT_RUN: u64 = FAULTS.len() as u64 - 2;

#[test]
fn no_record_is_lost_or_duplicated_under_faults() -> Result<()> {
    let (seed, count) = (setting("SEED", 1)?, setting("FAULTS", SHORT_RUN)? as usize);
    let mut storm = Storm::new(seed)?;
    let mut round = FAULTS[..FAULTS.len().min(count)].to_vec();
    for n in 0..count {
        if n % round.len() == 0 {
            storm.dice.shuffle(&mut round);
        }
        let fault = round[n % round.len()];
        println!("fault {}: {fault:?}", n + 1);
        storm.strike(fault).with_context(|| format!("fault {} of seed {seed}", n + 1))?;
    }

    let audit = Audit::of(&storm.calm()?)?;
    let mut verdict = Verdict::default();
    let settled = wait_until("the sinks have every record", || {
        storm.supervise()?;
        verdict = audit.verdict(&storm.sinks())?;
        Ok(verdict.lost == 0)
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
