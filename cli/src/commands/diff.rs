//! `weir diff`: what applying one version of a project over another would do.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use weir_plan::Change;

use super::{Output, Schemas, Verdict};
use crate::compile::Catalog;
use crate::project::Project;
use crate::text::STDIN;
use crate::unit::Unit;

#[derive(clap::Args)]
pub struct Options {
    /// What is running: a file, a folder, or - for YAML on standard input
    old: PathBuf,
    /// What would be applied
    new: PathBuf,
    #[command(flatten)]
    schemas: Schemas,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Unchanged,
    Created,
    Deleted,
    Updated,
    Stalled,
}

/// The units of a project by their catalog and identity, which a resource's name is not part of.
type Version = BTreeMap<(String, String), Unit>;

pub fn run(options: &Options) -> Result<Verdict> {
    ensure!(
        options.old != Path::new(STDIN) || options.new != Path::new(STDIN),
        "only one of OLD and NEW can be standard input"
    );
    let (old, mut new) = (read(&options.old, options)?, read(&options.new, options)?);
    ensure!(old.len() + new.len() > 0, "neither version has a stream or a table");
    let mut pairs: Vec<_> =
        old.into_iter().map(|(key, old)| (new.remove(&key), Some(old), key.0)).collect();
    for (key, added) in new {
        // A resource whose subject is renamed is edited, not replaced.
        let same = |(new, old, catalog): &&mut (Option<Unit>, Option<Unit>, String)| {
            new.is_none()
                && *catalog == key.0
                && old.as_ref().is_some_and(|it| it.title() == added.title())
        };
        match pairs.iter_mut().find(same) {
            Some((new, ..)) => *new = Some(added),
            None => pairs.push((Some(added), None, key.0)),
        }
    }

    let mut outcomes = Vec::new();
    for (new, old, catalog) in &pairs {
        let (unit, (outcome, detail)) = match (old, new) {
            (Some(old), Some(new)) => (new, compare(old, new)),
            (None, Some(new)) => (new, (Outcome::Created, effect(new, "a new query starts"))),
            (Some(old), None) => {
                (old, (Outcome::Deleted, effect(old, "its query stops, and its topics stay")))
            }
            (None, None) => continue,
        };
        outcomes.push(outcome);
        if outcome != Outcome::Unchanged {
            let (title, word) = (unit.title(), format!("{outcome:?}").to_lowercase());
            options.output.print(
                || format!("{word:<8} {title}: {detail}"),
                || json!({"catalog": catalog, "resource": title, "change": outcome, "detail": detail}),
            )?;
        }
    }
    if !options.output.is_json() {
        let count = |outcome| outcomes.iter().filter(|&&it| it == outcome).count();
        let (unchanged, stalled) = (count(Outcome::Unchanged), count(Outcome::Stalled));
        let changed = outcomes.len() - unchanged - stalled;
        writeln!(
            io::stdout(),
            "{changed} to change, {stalled} would stall, {unchanged} unchanged"
        )?;
    }
    Ok(Verdict::of(!outcomes.contains(&Outcome::Stalled)))
}

fn read(path: &Path, options: &Options) -> Result<Version> {
    let mut version = Version::new();
    for catalog in Catalog::all(&Project::load_or_empty(&[path])?, &options.schemas.world()?)? {
        let name = catalog.name();
        for unit in catalog.units {
            let identity =
                if unit.inserts() { unit.title() } else { unit.subject.relation.name.clone() };
            version.insert((name.clone(), identity), unit);
        }
    }
    Ok(version)
}

fn effect(unit: &Unit, on_a_query: &str) -> String {
    if unit.subject.plan.is_some() { on_a_query } else { "a declaration, with no query" }.to_owned()
}

fn compare(old: &Unit, new: &Unit) -> (Outcome, String) {
    let mut details = Vec::new();
    match (&old.subject.plan, &new.subject.plan) {
        (Some(before), Some(after)) => match weir_operator::check_edit(before, after) {
            Err(problem) => return (Outcome::Stalled, problem.to_string()),
            Ok(Change::Same) => {}
            Ok(_) => details.push("the new plan goes on from the same offsets".to_owned()),
        },
        (Some(_), None) => {
            let detail = "a query cannot become a declaration; delete the resource first";
            return (Outcome::Stalled, detail.to_owned());
        }
        (None, Some(_)) => details.push("a new query starts".to_owned()),
        (None, None) if old.subject == new.subject => {}
        (None, None) => details.push("the declaration changes".to_owned()),
    }
    if old.title() != new.title() {
        details.push(format!("it takes the place of {}", old.title()));
    }
    details.extend(changed_fields(old, new));
    (if details.is_empty() { Outcome::Unchanged } else { Outcome::Updated }, details.join("; "))
}

fn changed_fields(old: &Unit, new: &Unit) -> Vec<String> {
    let (before, after) = (json!(old.query.spec), json!(new.query.spec));
    let names = [&before, &after].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    let names: std::collections::BTreeSet<_> = names.filter(|&name| name != "sql").collect();
    let changed = names.into_iter().filter(|&name| before[name] != after[name]);
    changed.map(|name| format!("{name} goes from {} to {}", before[name], after[name])).collect()
}
