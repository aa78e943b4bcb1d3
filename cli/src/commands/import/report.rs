//! What the user must know of an import: what is missing, what is unsafe, and what will differ.

use std::collections::{BTreeMap, BTreeSet};

use weir_sql::ErrorKind;

use super::differences;
use super::resource::Resource;
use super::script::Origin;
use super::start::Purpose;

#[derive(Default)]
pub struct Report {
    lost: Vec<Finding>,
    connectors: Vec<Finding>,
    skipped: Vec<Finding>,
    /// Those that have no effect in Weir. Their values may be secrets.
    settings: BTreeSet<String>,
    /// The streams and tables whose statements had both columns and a schema's id.
    pub without_schema_id: BTreeSet<String>,
}

struct Finding {
    origin: Origin,
    what: String,
    why: String,
}

impl Finding {
    fn new(origin: &Origin, what: &str, why: &str) -> Self {
        Self { origin: origin.clone(), what: what.to_owned(), why: why.to_owned() }
    }

    fn line(&self) -> String {
        format!("{}: {}: {}", self.origin, self.what, self.why)
    }
}

impl Report {
    pub fn lose(&mut self, origin: &Origin, what: &str, why: &str) {
        self.lost.push(Finding::new(origin, what, why));
    }

    pub fn refuse(&mut self, origin: &Origin, what: &str, error: &weir_sql::Error) {
        let why = match error.kind() {
            ErrorKind::UnknownFunction(_) => {
                format!("Weir runs no Java UDFs, and has {}", error.message())
            }
            ErrorKind::MissingSource(name) if self.lost.iter().any(|it| it.what == *name) => {
                format!("it needs {name}, which is not carried over")
            }
            _ if error.message().contains("Schema Registry has no") => {
                format!("{}; --schema-registry gives the registry", error.message())
            }
            _ => error.message(),
        };
        self.lose(origin, what, &why);
    }

    /// What was lost has since been dropped, or made anew.
    pub fn forget(&mut self, what: &str) {
        self.lost.retain(|finding| finding.what != what);
    }

    pub fn skip(&mut self, origin: &Origin, what: &str, why: &str) {
        self.skipped.push(Finding::new(origin, what, why));
    }

    pub fn connector(&mut self, origin: &Origin, name: &str, exists: bool) {
        let what = format!("connector {name}");
        self.connectors.retain(|finding| finding.what != what);
        let why = "Weir does not manage connectors; keep it in Kafka Connect";
        self.connectors.extend(exists.then(|| Finding::new(origin, &what, why)));
    }

    pub fn setting(&mut self, name: &str) {
        let own = name.to_lowercase();
        if !weir_sql::has_effect(own.strip_prefix("ksql.streams.").unwrap_or(&own)) {
            self.settings.insert(name.to_owned());
        }
    }

    pub fn is_whole(&self, resources: &[Resource]) -> bool {
        self.lost.is_empty() && resources.iter().all(|it| it.start.danger.is_none())
    }

    pub fn text(&self, resources: &[Resource], purpose: Purpose) -> String {
        let each = |lines: &dyn Fn(&Resource) -> Vec<String>| -> Vec<String> {
            let named = |it: &Resource| {
                lines(it).iter().map(|line| format!("{}: {line}", it.name)).collect::<Vec<_>>()
            };
            resources.iter().flat_map(named).collect()
        };
        let sections = [
            (
                "Not carried over",
                self.lost.iter().chain(&self.connectors).map(Finding::line).collect(),
            ),
            ("No safe start", each(&|it| it.start.danger.iter().cloned().collect())),
            ("Left out", self.left_out()),
            ("Results can differ", self.differences(resources)),
            ("Check before the switch", each(&conditions)),
            ("Before applying", advice(resources, purpose)),
        ];
        let mut text = String::new();
        for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
            text += &format!("{title}:\n");
            text.extend(
                lines.iter().map(|it| format!("  {}\n", it.replace(char::is_control, " "))),
            );
            text += "\n";
        }
        let unsafe_starts = resources.iter().filter(|it| it.start.danger.is_some()).count();
        text + &format!(
            "{} imported, {} not carried over, {unsafe_starts} with no safe start\n",
            resources.len(),
            self.lost.len() + self.connectors.len()
        )
    }

    /// Alike statements take one line, as a script can insert thousands of records.
    fn left_out(&self) -> Vec<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        self.skipped.iter().for_each(|it| *counts.entry(&it.what).or_default() += 1);
        let line = |first: &Finding| match counts.remove(&first.what)? {
            1 => Some(first.line()),
            count => Some(format!("{} ({count} times)", first.line())),
        };
        let mut lines: Vec<_> = self.skipped.iter().filter_map(line).collect();
        lines.extend(
            self.settings.iter().map(|it| format!("setting {it}: it has no effect in Weir")),
        );
        lines
    }

    fn differences(&self, resources: &[Resource]) -> Vec<String> {
        let mut found = BTreeMap::<_, BTreeSet<_>>::new();
        for Resource { name, draft, .. } in resources {
            let mut own = draft.writer().map_or(Vec::new(), |it| differences::of(it, &draft.sql));
            if draft.inserts() && self.without_schema_id.contains(&draft.relation.name) {
                own.push(
                    "records are written with a schema made from the columns, not by SCHEMA_ID",
                );
            }
            own.into_iter().for_each(|it| _ = found.entry(it).or_default().insert(name.as_str()));
        }
        let line = |(text, names): (_, BTreeSet<_>)| {
            format!("{}: {text}", Vec::from_iter(names).join(", "))
        };
        found.into_iter().map(line).collect()
    }
}

fn conditions(Resource { draft, start, .. }: &Resource) -> Vec<String> {
    let mut conditions = start.conditions.clone();
    // ksqlDB repartitions in some places where Weir does not, so its own topics are what counts.
    let may_repartition = draft.sql.count("GROUP BY") + draft.sql.count("JOIN") > 0;
    if let (Some(group), true) = (&draft.group, may_repartition && start.from.is_some()) {
        conditions.push(format!("group {group} must have no lag on any topic of ksqlDB's own"));
    }
    conditions
}

fn advice(resources: &[Resource], purpose: Purpose) -> Vec<String> {
    if resources.iter().all(|it| it.draft.writer().is_none()) {
        return Vec::new();
    }
    let mut lines = vec![
        "Give every consumer of the sinks isolation.level=read_committed, as Weir writes in transactions.",
        "A record that is too late, or that cannot be read, goes to a dead-letter topic: watch those.",
    ];
    lines.push(match purpose {
        Purpose::Takeover => {
            "Stop ksqlDB's servers in good order first. Do not TERMINATE or DROP: that deletes a query's offsets."
        }
        Purpose::Unknown => {
            "No start is set: a query reads from the earliest offset, whatever auto.offset.reset was, and stalls if its sink has records. To take over, give --server, or --service-id and --query-id; for new topics, --fresh."
        }
        Purpose::Fresh => "A query reads from the earliest offset, unless the script asks for the latest.",
        Purpose::Shadow => {
            "Each query reads from the earliest offset. Apply these in their own namespace, and delete them before the switch."
        }
    });
    let mut lines: Vec<_> = lines.into_iter().map(str::to_owned).collect();
    let held = resources.iter().filter(|it| it.start.suspends && it.start.from.is_none());
    lines.extend(held.map(|it| {
        format!("{} is suspended until it has a start, as it could repeat or miscount.", it.name)
    }));
    lines
}
