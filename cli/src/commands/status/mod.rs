//! `weir status`: the health of a namespace, or of one query's workers and partitions.

mod detail;
mod overview;

use std::io::{self, Write};

use anyhow::Result;
use serde_json::json;

use self::detail::Detail;
use self::overview::{Line, Overview};
use super::{Output, Verdict};
use crate::cluster;
use crate::table::Table;

#[derive(clap::Args)]
pub struct Options {
    /// One resource, as NAME or KIND/NAME, to show its workers, partitions and dead letters
    name: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    cluster: cluster::Options,
}

/// Fails if a resource that it shows is stalled.
pub fn run(Options { name, output, cluster }: &Options) -> Result<Verdict> {
    let (overview, detail) = cluster.with(async |cluster| match name {
        None => Ok((Overview::read(cluster).await?, None)),
        Some(name) => {
            let query = cluster.query(name).await?;
            let overview = Overview { lines: vec![Line::of_query(&query)], retained: Vec::new() };
            Ok((overview, Some(Detail::read(cluster, &query).await?)))
        }
    })?;

    if output.is_json() {
        for line in &overview.lines {
            let mut object = json!(line);
            if let Some(detail) = &detail {
                object["workers"] = json!(detail.workers);
                object["deadLetters"] = json!(detail.dead_letters);
            }
            writeln!(io::stdout(), "{object}")?;
        }
        overview.retained.iter().try_for_each(|it| writeln!(io::stdout(), "{}", json!(it)))?;
    } else {
        let sections =
            overview.sections().into_iter().chain(detail.iter().flat_map(Detail::sections));
        let sections: Vec<_> = sections.filter(|it| !it.is_empty()).collect();
        write!(io::stdout(), "{}", sections.join("\n"))?;
    }
    Ok(Verdict::of(!overview.lines.iter().any(|line| line.is_stalled)))
}

/// A table, or nothing if there are no rows.
fn section<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let lines: Vec<_> = [header.map(String::from)].into_iter().chain(rows).map(Vec::from).collect();
    if lines.len() > 1 { Table::default().lay_out(lines, None) } else { String::new() }
}

fn or_dash(cell: Option<impl ToString>) -> String {
    cell.map_or_else(|| "-".to_owned(), |it| it.to_string())
}
