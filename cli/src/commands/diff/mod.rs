//! `weir diff`: what applying one version of a project over another would do.

mod effect;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use kube::ResourceExt;
use serde_json::json;
use weir_api::KafkaConnection;

use self::effect::{Effect, Outcome};
use super::{Output, Schemas, Verdict};
use crate::project::Project;
use crate::text::STDIN;
use crate::unit::Unit;

#[derive(clap::Args)]
pub struct Options {
    /// What is running: a file, a folder, or - for YAML on standard input
    old: PathBuf,
    /// What would be applied
    new: PathBuf,
    /// The namespace of the resources that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    #[command(flatten)]
    schemas: Schemas,
    #[command(flatten)]
    output: Output,
}

struct Version {
    connections: Vec<Member<KafkaConnection>>,
    units: Vec<Member<Unit>>,
}

/// A resource, and the two ways to know it in the other version.
struct Member<T> {
    resource: T,
    /// What has its progress in Kafka, of which a resource's name is no part.
    identity: String,
    namespace: String,
    title: String,
}

pub fn run(options: &Options) -> Result<Verdict> {
    ensure!(
        options.old != Path::new(STDIN) || options.new != Path::new(STDIN),
        "only one of OLD and NEW can be standard input"
    );
    let (old, new) = (options.read(&options.old)?, options.read(&options.new)?);
    let mut effects = pair(old.connections, new.connections, effect::on_connection);
    effects.extend(pair(old.units, new.units, effect::on_unit));
    ensure!(!effects.is_empty(), "neither version has a resource of Weir's");

    for (namespace, title, Effect { outcome, details }) in &effects {
        if *outcome != Outcome::Unchanged {
            let (change, detail) = (format!("{outcome:?}").to_lowercase(), details.join("; "));
            let place =
                if *namespace == options.namespace { "" } else { &format!(" in {namespace}") };
            options.output.print(
                || format!("{change:<9} {title}{place}: {detail}"),
                || json!({"namespace": namespace, "resource": title, "change": change, "detail": detail}),
            )?;
        }
    }
    let count = |outcome| effects.iter().filter(|(.., it)| it.outcome == outcome).count();
    let (unchanged, stalled) = (count(Outcome::Unchanged), count(Outcome::Stalled));
    if !options.output.is_json() {
        let changed = effects.len() - unchanged - stalled;
        let summary = format!("{changed} to change, {stalled} would stall, {unchanged} unchanged");
        writeln!(io::stdout(), "{summary}")?;
    }
    Ok(Verdict::of(stalled == 0))
}

impl Options {
    fn read(&self, path: &Path) -> Result<Version> {
        let mut project = Project::load_or_empty(&[path])?;
        let queries = project.resources.iter_mut().map(|it| &mut it.query.metadata);
        for metadata in queries.chain(project.connections.iter_mut().map(|it| &mut it.metadata)) {
            metadata.namespace.get_or_insert_with(|| self.namespace.clone());
        }
        let mut units = Vec::new();
        for catalog in self.schemas.compile(&project)? {
            units.extend(catalog.units.iter().map(|unit| {
                let subject = match catalog.request(unit).filter(|_| unit.inserts()) {
                    Some(request) => request.query.to_string(),
                    None => unit.subject.relation.name.clone(),
                };
                let (namespace, title) = (catalog.namespace.clone(), unit.title());
                let identity = format!("{}/{subject}", catalog.name());
                Member { resource: unit.clone(), identity, namespace, title }
            }));
        }
        let connections = project.connections.into_iter().map(|resource| {
            let (namespace, name) = (resource.namespace().unwrap_or_default(), resource.name_any());
            let (identity, title) =
                (format!("{namespace}/{name}"), format!("KafkaConnection/{name}"));
            Member { resource, identity, namespace, title }
        });
        Ok(Version { connections: connections.collect(), units })
    }
}

/// The namespace, title and effect of each resource of either version. One whose identity changes
/// while its name stays is edited, not replaced.
fn pair<T>(
    old: Vec<Member<T>>,
    new: Vec<Member<T>>,
    effect: fn(Option<&T>, Option<&T>) -> Effect,
) -> Vec<(String, String, Effect)> {
    let mut old: BTreeMap<_, _> = old.into_iter().map(|it| (it.identity.clone(), it)).collect();
    let mut pairs: Vec<_> = new.into_iter().map(|new| (old.remove(&new.identity), new)).collect();
    let name = |member: &Member<T>| (member.namespace.clone(), member.title.clone());
    let mut old: BTreeMap<_, _> = old.into_values().map(|it| (name(&it), it)).collect();
    for (before, new) in pairs.iter_mut().filter(|(before, _)| before.is_none()) {
        *before = old.remove(&name(new));
    }
    let kept = pairs.into_iter().map(|(old, new)| {
        let effect = effect(old.as_ref().map(|it| &it.resource), Some(&new.resource));
        (new.namespace, new.title, effect)
    });
    let deleted =
        old.into_values().map(|it| (it.namespace, it.title, effect(Some(&it.resource), None)));
    kept.chain(deleted).collect()
}
