//! `weir import`: what a ksqlDB script makes, or what a ksqlDB server runs, as resources.

mod client;
mod differences;
mod draft;
mod edit;
mod groups;
mod manifest;
mod replay;
mod report;
mod resource;
mod script;
mod server;
mod spell;
mod start;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use self::replay::Replay;
use self::start::Purpose;
use super::{Schemas, Verdict};

#[derive(clap::Args)]
pub struct Options {
    /// Scripts in the order that they ran in, folders of .sql files, or - for standard input
    #[arg(value_name = "PATH", required_unless_present = "server", conflicts_with = "server")]
    paths: Vec<PathBuf>,
    /// A variable that the scripts use and do not define
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = variable, conflicts_with = "server")]
    define: Vec<(String, String)>,
    #[command(flatten)]
    client: client::Options,
    #[command(flatten)]
    groups: groups::Options,
    #[command(flatten)]
    schemas: Schemas,
    /// The queries have never run on these topics, so there is nothing to take over
    #[arg(long, conflicts_with = "service_id")]
    fresh: bool,
    /// For a trial beside ksqlDB: put this before the name of each topic that a query writes
    #[arg(long, value_name = "PREFIX", value_parser = topic_prefix, requires = "namespace")]
    #[arg(conflicts_with_all = ["fresh", "service_id"])]
    shadow: Option<String>,
    #[command(flatten)]
    destination: manifest::Options,
}

/// Fails if a stream, table or query is missing from the resources, or has no safe start.
pub fn run(options: &Options) -> Result<Verdict> {
    let world = options.schemas.world()?;
    let mut replay = Replay::new(&world);
    let client = options.client.client()?;
    if let Some(client) = &client {
        server::replay(client, &mut replay)?;
    } else {
        options.define.iter().for_each(|(name, value)| replay.define(name, value));
        script::read(&options.paths)?.iter().try_for_each(|piece| replay.run(piece))?;
    }

    let (drafts, mut report) = replay.finish();
    let mut resources = resource::assemble(drafts, &world, &mut report)?;
    let purpose = match &options.shadow {
        Some(prefix) => {
            resource::shadow(&mut resources, prefix);
            Purpose::Shadow
        }
        None if options.fresh => Purpose::Fresh,
        None if options.groups.assign(&mut resources, &mut report)? || client.is_some() => {
            Purpose::Takeover
        }
        None => Purpose::Unknown,
    };
    resources.iter_mut().for_each(|it| it.start = start::choose(&it.draft, purpose));

    options.destination.write(&resources)?;
    write!(io::stderr(), "{}", report.text(&resources, purpose))?;
    Ok(Verdict::of(report.is_whole(&resources)))
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn topic_prefix(text: &str) -> Result<String, &'static str> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || ['.', '_', '-'].contains(&c);
    match !text.is_empty() && text.chars().all(is_legal) {
        true => Ok(text.to_owned()),
        false => Err("a topic's name has letters, digits, `.`, `_` and `-`"),
    }
}
