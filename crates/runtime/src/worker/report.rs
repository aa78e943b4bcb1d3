//! Turns what a session knows into the status that other threads read.

use weir_types::Timestamp;

use super::Host;
use super::standbys::Standbys;
use super::task::Task;
use super::transaction::Transaction;
use crate::InputStatus;

pub fn report(host: &Host, tasks: &[Task], standbys: &Standbys, transaction: &mut Transaction) {
    let feeds = || tasks.iter().flat_map(|task| task.feeds.iter().zip(&task.health));
    let inputs = feeds().filter(|(feed, _)| !feed.is_absent).map(|(feed, _)| InputStatus {
        topic: feed.topic.clone(),
        partition: feed.partition,
        lag: feed.tail.lag(),
    });
    // A few bad records among good ones are only dead letters.
    let failing =
        feeds().find(|(_, (failures, any_good))| *failures >= if *any_good { 100 } else { 3 });
    let latest = tasks.iter().map(|task| task.latest).max();

    let mut status = host.monitor.report();
    status.inputs = inputs.collect();
    status.restores = standbys.restoring().map(|it| it.status(host)).collect();
    status.undecodable = failing.map(|(feed, _)| {
        let reason = &transaction.undecodable.0;
        format!("no recent record of `{}` can be decoded: {reason}", feed.topic)
    });
    status.event_time = latest.filter(|&time| time > Timestamp::MIN);
    status.cache_bytes = tasks.iter().map(|task| task.engine.memory() as u64).sum();
    if transaction.totals.commits > 0 {
        status.totals.add(std::mem::take(&mut transaction.totals));
    }
}
