//! `weir compare`: the differences between two topics, as tables or as streams.

mod canonical;
mod ledger;
mod topic;

use std::io::{self, Write};

use anyhow::{Context, Result};
use serde_json::json;
use weir_cases::Json;

use self::ledger::{Difference, Entry, Ledger, Shape, Side, Tally};
use self::topic::Topic;
use super::{Output, Verdict};
use crate::kafka;

#[derive(clap::Args)]
#[command(mut_group("kafka", |group| group.required(true)))]
pub struct Options {
    /// A topic, such as the one that ksqlDB writes
    left: String,
    /// The topic to compare it with
    right: String,
    /// Compare each key's last row, or every record in any order. The default is `table` if LEFT is compacted
    #[arg(long = "as", value_name = "SHAPE", ignore_case = true)]
    shape: Option<Shape>,
    #[command(flatten)]
    records: topic::Options,
    /// The most differences that are shown. All are counted
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    limit: u16,
    #[command(flatten)]
    kafka: kafka::Options,
    #[command(flatten)]
    output: Output,
}

/// Fails if the topics differ.
pub fn run(options: &Options) -> Result<Verdict> {
    let kafka = options.kafka.connect()?.context("give --bootstrap-servers or --connection")?;
    let open = |name| Topic::open(name, &*kafka.log, &*kafka.registry, &options.records);
    // Both ends are fixed before either topic is read.
    let mut topics = [open(&options.left)?, open(&options.right)?];
    let shape = match options.shape {
        Some(shape) => shape,
        None if topics[0].is_compacted()? => Shape::Table,
        None => Shape::Stream,
    };
    let mut ledger = Ledger::new(shape).context("cannot make temporary files")?;
    for (side, topic) in [Side::Left, Side::Right].into_iter().zip(&mut topics) {
        topic.digest(side, |entry| ledger.add(entry).context("cannot write a temporary file"))?;
    }
    let (tally, differences) = ledger.settle(options.limit.into())?;
    tally.check_compared()?;
    for difference in differences {
        print_difference(options, &mut topics, difference)?;
    }
    print_tally(options, shape, &tally)?;
    Ok(Verdict::of(tally.only == [0, 0] && tally.changed == 0))
}

fn print_difference(
    options: &Options,
    topics: &mut [Topic<'_>; 2],
    difference: Difference,
) -> Result<()> {
    let mut show = |entry: Entry| topics[entry.side as usize].show(&entry);
    let [left, right] = difference.entries.map(|entry| entry.map(&mut show).transpose());
    let (left, right) = (left?, right?);
    let kind = match (&left, &right) {
        (Some(_), Some(_)) => "changed",
        (Some(_), None) => "onlyLeft",
        (None, _) => "onlyRight",
    };
    let mut out = io::stdout();
    // Unlike `serde_json`'s values, these keep every digit of a number.
    if options.output.is_json() {
        let [left, right] = [left, right].map(|shown| shown.map_or(Json::Null, |it| it.to_json()));
        let (kind, count) =
            (Json::String(kind.to_owned()), Json::Integer(difference.count.cast_signed()));
        let fields = [("difference", kind), ("count", count), ("left", left), ("right", right)];
        return Ok(writeln!(out, "{}", Json::object(fields))?);
    }
    let times =
        if difference.count > 1 { format!(", {} times", difference.count) } else { String::new() };
    for (mark, shown) in [('<', left), ('>', right)] {
        shown.map_or(Ok(()), |shown| writeln!(out, "{mark} {shown}{times}"))?;
    }
    Ok(())
}

fn print_tally(options: &Options, shape: Shape, tally: &Tally) -> io::Result<()> {
    let Tally { equal, changed, only: [left, right], keyless } = tally;
    let (name, unit) =
        if shape == Shape::Table { ("table", "rows") } else { ("stream", "records") };
    if *keyless > 0 {
        writeln!(io::stderr(), "{keyless} records have no key, and so are no rows of a table")?;
    }
    let text = || {
        let changed =
            if shape == Shape::Table { format!(", {changed} changed") } else { String::new() };
        format!(
            "as {name}s: {equal} {unit} equal{changed}, {left} only in {} (<), {right} only in {} (>)",
            options.left, options.right
        )
    };
    let json = || json!({"as": name, "equal": equal, "changed": changed, "onlyLeft": left, "onlyRight": right});
    options.output.print(text, json)
}
