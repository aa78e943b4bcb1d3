//! Says how much the queries have done: as a bar while they work, and in a sentence at the end.

use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use weir_runtime::{Status, Totals};

use super::pipeline::Pipeline;

const REFRESH: Duration = Duration::from_millis(200);

/// It is drawn only if standard error is a terminal, and is cleared when dropped.
pub struct Meter {
    bar: ProgressBar,
    updated: Instant,
}

impl Meter {
    pub fn new() -> Result<Self> {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} records")?;
        let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
        Ok(Self { bar, updated: Instant::now() })
    }

    pub fn update(&mut self, pipeline: &Pipeline) {
        if self.updated.elapsed() > REFRESH {
            let statuses = pipeline.statuses();
            let read = statuses.iter().map(|status| status.totals.records_read).sum();
            self.bar.set_length(read + statuses.iter().map(Status::lag).sum::<u64>());
            self.bar.set_position(read);
            self.updated = Instant::now();
        }
    }
}

pub fn summary(pipeline: &Pipeline) -> String {
    let statuses = pipeline.statuses();
    let sum = |count: fn(&Totals) -> u64| statuses.iter().map(|it| count(&it.totals)).sum::<u64>();
    format!(
        "the queries read {} records and wrote {}; {} dead letters, {} expression errors",
        sum(|totals| totals.records_read),
        sum(|totals| totals.records_written),
        sum(|totals| totals.dead_letters.values().sum()),
        sum(|totals| totals.expression_errors),
    )
}
