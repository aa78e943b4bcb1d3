//! A worker's status as Prometheus metrics.

use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};
use weir_runtime::{Activity, Status};
use weir_types::Timestamp;

/// The value of each label, and then the sample's.
type Sample<const LABELS: usize> = ([String; LABELS], f64);

struct Page<'a> {
    registry: Registry,
    query: &'a str,
}

pub fn render(
    query: &str,
    status: &Status,
    store_bytes: u64,
    now: Timestamp,
) -> prometheus::Result<String> {
    let page = Page { registry: Registry::new(), query };
    let one = |value: u64| Some(([], value as f64));
    let seconds = |millis: f64| ([], millis / 1e3);

    let totals = &status.totals;
    let dead_letters = totals.dead_letters.iter().map(|(why, &n)| ([why.clone()], n as f64));
    page.counter("records_read_total", "Records of sources.", [], one(totals.records_read))?;
    page.counter("records_written_total", "Records of the sink.", [], one(totals.records_written))?;
    page.counter("dead_letters_total", "Dead letters.", ["reason"], dead_letters)?;
    let errors = one(totals.expression_errors);
    page.counter("expression_errors_total", "Expressions that failed.", [], errors)?;
    page.counter("commits_total", "Transactions committed.", [], one(totals.commits))?;
    let committing = [seconds(totals.commit_millis as f64)];
    page.counter("commit_seconds_total", "Time spent committing.", [], committing)?;

    let is_running = status.activity == Activity::Running;
    let is_paused = matches!(status.activity, Activity::Paused { .. });
    let is_undecodable = status.undecodable.is_some();
    page.gauge("running", "Whether it is processing.", [], one(is_running.into()))?;
    page.gauge("paused", "Whether an incident has stopped it.", [], one(is_paused.into()))?;
    let help = "Whether no recent record of a source can be decoded.";
    page.gauge("undecodable", help, [], one(is_undecodable.into()))?;

    let inputs = status.inputs.iter();
    let lag = inputs.map(|it| ([it.topic.clone(), it.partition.to_string()], it.lag as f64));
    page.gauge("lag", "Offsets still to be read.", ["topic", "partition"], lag)?;
    let rebuild = status.rebuild.as_ref().and_then(|rebuild| one(rebuild.lag()));
    page.gauge("rebuild_lag", "Offsets that a rebuild has still to read.", [], rebuild)?;
    let remaining = match status.activity {
        Activity::Restoring { remaining, .. } => remaining,
        _ => 0,
    };
    page.gauge("restore_remaining", "Changelog offsets still to be restored.", [], one(remaining))?;

    let time = status.event_time.map(|time| time.0 as f64);
    page.gauge("event_time_seconds", "The latest event time written.", [], time.map(seconds))?;
    let delay = time.map(|time| seconds((now.0 as f64 - time).max(0.0)));
    page.gauge("event_time_delay_seconds", "How far that is behind the clock.", [], delay)?;
    page.gauge("cache_bytes", "Memory that cached state takes.", [], one(status.cache_bytes))?;
    page.gauge("state_bytes", "Disk that state takes.", [], one(store_bytes))?;
    TextEncoder::new().encode_to_string(&page.registry.gather())
}

impl Page<'_> {
    fn counter<const LABELS: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&str; LABELS],
        samples: impl IntoIterator<Item = Sample<LABELS>>,
    ) -> prometheus::Result<()> {
        let metric = CounterVec::new(self.options(name, help), &labels)?;
        samples.into_iter().for_each(|(labels, n)| metric.with_label_values(&labels).inc_by(n));
        self.registry.register(Box::new(metric))
    }

    fn gauge<const LABELS: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&str; LABELS],
        samples: impl IntoIterator<Item = Sample<LABELS>>,
    ) -> prometheus::Result<()> {
        let metric = GaugeVec::new(self.options(name, help), &labels)?;
        samples.into_iter().for_each(|(labels, n)| metric.with_label_values(&labels).set(n));
        self.registry.register(Box::new(metric))
    }

    fn options(&self, name: &str, help: &str) -> Opts {
        Opts::new(format!("weir_worker_{name}"), help).const_label("query", self.query)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restore_and_the_delay_of_event_time_are_shown() {
        let status = Status {
            activity: Activity::Restoring { done: 3, remaining: 7 },
            event_time: Some(Timestamp(1_000)),
            ..Status::default()
        };
        let page = render("q", &status, 0, Timestamp(3_500)).unwrap();
        for (name, value) in [("restore_remaining", 7.), ("event_time_delay_seconds", 2.5)] {
            assert!(
                page.contains(&format!("weir_worker_{name}{{query=\"q\"}} {value}\n")),
                "{page}"
            );
        }
        assert!(!page.contains("rebuild_lag"));
    }
}
