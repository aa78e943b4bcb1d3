//! `weir graph`: which streams and tables feed which.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use weir_api::QueryKind;
use weir_plan::RelationKind;

use super::Schemas;
use crate::cluster;
use crate::project::Project;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Style {
    Text,
    Mermaid,
}

#[derive(clap::Args)]
pub struct Options {
    /// Resources, scripts, folders or -; without any, the resources in the cluster
    #[arg(value_name = "PATH", conflicts_with = "cluster")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    schemas: Schemas,
    /// A tree for the terminal, or a Mermaid flowchart
    #[arg(short, long, default_value = "text", ignore_case = true)]
    output: Style,
    #[command(flatten)]
    cluster: cluster::Options,
}

/// A catalog's name, and a name in SQL.
type Name = (String, String);

#[derive(Default)]
struct Graph(BTreeMap<Name, Vertex>);

#[derive(Default)]
struct Vertex {
    /// A cluster does not tell that of a resource's private source.
    kind: Option<RelationKind>,
    readers: BTreeSet<Name>,
}

pub fn run(options: &Options) -> Result<()> {
    let graph = if options.paths.is_empty() { of_cluster(options)? } else { of_files(options)? };
    let lines = match options.output {
        Style::Text => graph.tree(),
        Style::Mermaid => graph.mermaid(),
    };
    Ok(lines.iter().try_for_each(|line| writeln!(io::stdout(), "{line}"))?)
}

fn of_files(options: &Options) -> Result<Graph> {
    let mut graph = Graph::default();
    for catalog in options.schemas.compile(&Project::load(&options.paths)?)? {
        for unit in &catalog.units {
            let subject = &unit.subject.relation;
            let sources = unit.sources().map(|source| (source.name.as_str(), Some(source.kind)));
            graph.add(&catalog.name(), &subject.name, subject.kind, sources);
        }
    }
    Ok(graph)
}

fn of_cluster(options: &Options) -> Result<Graph> {
    let mut graph = Graph::default();
    for query in options.cluster.with(async |cluster| cluster.queries().await)? {
        let status = query.status.clone().unwrap_or_default();
        let kind = match query.kind {
            QueryKind::StreamQuery => RelationKind::Stream,
            QueryKind::MaterializedTable => RelationKind::Table,
        };
        let sources = status.sources.iter().map(|source| (source.as_str(), None));
        graph.add(
            &query.spec.connection,
            status.subject.as_deref().unwrap_or(query.name()),
            kind,
            sources,
        );
    }
    Ok(graph)
}

impl Graph {
    fn add<'a>(
        &mut self,
        catalog: &str,
        subject: &str,
        kind: RelationKind,
        sources: impl Iterator<Item = (&'a str, Option<RelationKind>)>,
    ) {
        let name = |relation: &str| (catalog.to_owned(), relation.to_owned());
        self.0.entry(name(subject)).or_default().kind = Some(kind);
        for (source, kind) in sources {
            let vertex = self.0.entry(name(source)).or_default();
            vertex.kind = vertex.kind.or(kind);
            vertex.readers.insert(name(subject));
        }
    }

    /// The catalog is named only if there are several.
    fn label(&self, (catalog, relation): &Name) -> String {
        let mut ends = self.0.keys().take(1).chain(self.0.keys().next_back());
        if ends.all(|(other, _)| other == catalog) {
            relation.clone()
        } else {
            format!("{catalog}: {relation}")
        }
    }

    /// Each source, with what reads it below. The readers of a name are listed once.
    fn tree(&self) -> Vec<String> {
        let derived: BTreeSet<_> = self.0.values().flat_map(|vertex| &vertex.readers).collect();
        let (sources, others): (Vec<_>, Vec<_>) =
            self.0.keys().partition(|it| !derived.contains(it));
        let (mut lines, mut listed) = (Vec::new(), BTreeSet::new());
        // Only a cycle of inserts leaves one of the others unlisted.
        for root in sources.into_iter().chain(others) {
            let mut pending = Vec::from_iter(
                (!listed.contains(root)).then(|| (root, String::new(), String::new())),
            );
            while let Some((name, branch, indent)) = pending.pop() {
                let Vertex { kind, readers } = &self.0[name];
                let kind = kind.map_or(String::new(), |kind| format!(" ({kind:?})").to_lowercase());
                let is_repeat = !listed.insert(name) && !readers.is_empty();
                lines.push(format!(
                    "{branch}{}{kind}{}",
                    self.label(name),
                    if is_repeat { ", as above" } else { "" }
                ));
                for (from_last, reader) in readers.iter().rev().enumerate().filter(|_| !is_repeat) {
                    let (branch, stem) = if from_last == 0 {
                        ("└── ", "    ")
                    } else {
                        ("├── ", "│   ")
                    };
                    pending.push((reader, format!("{indent}{branch}"), format!("{indent}{stem}")));
                }
            }
        }
        lines
    }

    /// Names are only ever labels, with all but letters and digits as entities.
    fn mermaid(&self) -> Vec<String> {
        let ids: BTreeMap<_, _> = self.0.keys().zip(0..).collect();
        let escape = |c: char| match c {
            _ if c.is_alphanumeric() || " _-./".contains(c) => c.to_string(),
            _ => format!("#{};", u32::from(c)),
        };
        let vertices = self.0.iter().map(|(name, vertex)| {
            let (id, label) = (ids[name], self.label(name).chars().map(escape).collect::<String>());
            match vertex.kind {
                Some(RelationKind::Table) => format!("  n{id}[(\"{label}\")]"),
                _ => format!("  n{id}([\"{label}\"])"),
            }
        });
        let edges = self
            .0
            .iter()
            .flat_map(|(name, vertex)| vertex.readers.iter().map(move |it| (name, it)));
        let edges = edges.map(|(from, to)| format!("  n{} --> n{}", ids[from], ids[to]));
        ["flowchart LR".to_owned()].into_iter().chain(vertices).chain(edges).collect()
    }
}
