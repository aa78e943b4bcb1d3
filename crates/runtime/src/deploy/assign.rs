//! Spreads a stage's tasks evenly over workers, moving as few as it can.

use crate::{Layout, Ordinal};

/// An owner for each partition, and `standbys` other workers where there are that many.
pub fn assign(
    partitions: u32,
    workers: u32,
    standbys: u32,
    previous: Option<&Layout>,
) -> (Vec<Ordinal>, Vec<Vec<Ordinal>>) {
    // Who has each partition's state already, its owner first.
    let holders: Vec<Vec<Ordinal>> = (0..partitions as usize)
        .map(|p| {
            let had = previous.filter(|layout| p < layout.owners.len());
            had.into_iter()
                .flat_map(|layout| [&layout.owners[p]].into_iter().chain(&layout.standbys[p]))
                .copied()
                .collect()
        })
        .collect();
    let owners = owners(&holders, workers);

    let mut load = vec![0u32; workers as usize];
    let copies = owners.iter().zip(&holders).map(|(owner, holders)| {
        let mut others: Vec<_> = (0..workers).map(Ordinal).filter(|other| other != owner).collect();
        others.sort_by_key(|worker| (load[worker.0 as usize], !holders.contains(worker)));
        others.truncate(standbys as usize);
        others.sort();
        others.iter().for_each(|worker| load[worker.0 as usize] += 1);
        others
    });
    let copies = copies.collect();
    (owners, copies)
}

fn owners(holders: &[Vec<Ordinal>], workers: u32) -> Vec<Ordinal> {
    let (share, mut spare) = (holders.len() / workers as usize, holders.len() % workers as usize);
    let mut load = vec![0; workers as usize];
    let mut take = |worker: &Ordinal| {
        let Some(load) = load.get_mut(worker.0 as usize) else { return false };
        let takes_spare = *load == share && spare > 0;
        let has_room = *load < share || takes_spare;
        spare -= usize::from(takes_spare);
        *load += usize::from(has_room);
        has_room
    };
    // Owners keep what they can; the rest goes to a standby if one has room, or else to anyone.
    let kept: Vec<_> = holders.iter().map(|had| had.first().copied().filter(&mut take)).collect();
    let place = |(p, (kept, had)): (usize, (Option<Ordinal>, &Vec<Ordinal>))| {
        let anyone = (0..workers).map(|n| Ordinal((p as u32 + n) % workers));
        kept.or_else(|| had.iter().copied().chain(anyone).find(&mut take))
            .expect("the shares add up to the partitions")
    };
    kept.into_iter().zip(holders).enumerate().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(partitions: u32, workers: u32, previous: Option<&Layout>) -> Layout {
        let (owners, standbys) = assign(partitions, workers, 1, previous);
        Layout { partitioner: None, owners, standbys }
    }

    #[test]
    fn scaling_balances_and_moves_only_what_it_must() {
        for (partitions, from, to) in
            (1..20).flat_map(|p| (1..7).flat_map(move |a| (1..7).map(move |b| (p, a, b))))
        {
            let before = layout(partitions, from, None);
            let after = layout(partitions, to, Some(&before));
            let count = |layout: &Layout, n| layout.owners.iter().filter(|o| o.0 == n).count();
            let loads: Vec<_> = (0..to).map(|n| count(&after, n)).collect();
            assert!(loads.iter().max().unwrap() - loads.iter().min().unwrap() <= 1);

            let moved = before.owners.iter().zip(&after.owners).filter(|(a, b)| a != b).count();
            let gained: usize =
                (0..to).map(|n| count(&after, n).saturating_sub(count(&before, n))).sum();
            assert_eq!(moved, gained, "{partitions} partitions from {from} to {to} workers");

            for (owner, standbys) in after.owners.iter().zip(&after.standbys) {
                assert_eq!(standbys.len(), usize::from(to > 1));
                assert!(!standbys.contains(owner));
            }
            assert_eq!(layout(partitions, to, Some(&after)), after);
        }
    }
}
