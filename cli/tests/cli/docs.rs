//! Checks every block of SQL and YAML in the manual.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};
use walkdir::WalkDir;
use weir_formats::{MemoryRegistry, Registry};
use weir_kafka::Connection;
use weir_sql::{Environment, Script, Session};

use crate::check::TAPS;
use crate::program::{Folder, repository};

pub struct Block<'a> {
    /// All that follows the opening fence.
    pub language: &'a str,
    pub text: String,
}

pub fn blocks(page: &str) -> impl Iterator<Item = Block<'_>> {
    let mut lines = page.lines();
    std::iter::from_fn(move || {
        let fence = lines.find(|line| line.trim_start().starts_with("```"))?;
        let (indent, language) = fence.split_once("```")?;
        let body = lines.by_ref().take_while(|line| line.trim() != "```");
        let text =
            body.map(|line| format!("{}\n", line.strip_prefix(indent).unwrap_or(line))).collect();
        Some(Block { language, text })
    })
}

#[derive(Default)]
struct World(MemoryRegistry);

impl Environment for World {
    fn registry(&self) -> &dyn Registry {
        &self.0
    }

    fn partitions(&self, _topic: &str) -> Option<u32> {
        None
    }
}

/// A page's blocks may build on the SQL before them, and on any of its resources.
struct Page {
    resources: Vec<Value>,
    session: Session,
}

fn documents(yaml: &str) -> Result<Vec<Value>, String> {
    let documents = serde_yaml::Deserializer::from_str(yaml).map(Value::deserialize);
    // After an error, the documents never end.
    documents.collect::<Result<_, _>>().map_err(|error| error.to_string())
}

fn faults(text: &str) -> Vec<String> {
    let mut resources: Vec<Value> = Vec::new();
    let yaml = blocks(text).filter(|block| block.language == "yaml");
    for document in yaml.flat_map(|block| documents(&block.text).unwrap_or_default()) {
        let is_new = resources.iter().all(|it| it["metadata"] != document["metadata"]);
        resources.extend(
            (is_new && document["spec"]["sql"].is_string() && document["kind"].is_string())
                .then_some(document),
        );
    }
    let sql = resources.iter().filter_map(|it| it["spec"]["sql"].as_str());
    let scripts: Vec<_> = sql.map(|sql| Script { sql, repartitions: true }).collect();
    let mut session = Session::default();
    for subject in weir_sql::compile_catalog(&scripts, &World::default()).into_iter().flatten() {
        session.declare(subject.relation);
    }

    let mut page = Page { resources, session };
    let fault = |Block { language, text }| {
        let outcome = match language {
            "sql" => page.sql(&text),
            "sql error" => page.sql(&text).err().map(drop).ok_or("it is accepted".to_owned()),
            "yaml" => page.yaml(&text),
            "json" if text.contains("bootstrapServers") => {
                serde_json::from_str::<Connection>(&text).map(drop).map_err(|it| it.to_string())
            }
            _ => Ok(()),
        };
        outcome.err().map(|error| format!("{error}\n{text}"))
    };
    blocks(text).filter_map(fault).collect()
}

impl Page {
    fn sql(&mut self, sql: &str) -> Result<(), String> {
        let run = |mut session: Session| -> Result<_, weir_sql::Error> {
            for statement in weir_sql::parse(sql)? {
                session.execute(&statement, &World::default())?;
            }
            Ok(session)
        };
        let on_page = run(self.session.clone());
        self.session =
            on_page.or_else(|error| run(Session::default()).map_err(|_| error.to_string()))?;
        Ok(())
    }

    fn yaml(&self, yaml: &str) -> Result<(), String> {
        let documents = documents(yaml)?;
        let others = self
            .resources
            .iter()
            .filter(|it| documents.iter().all(|own| own["metadata"] != it["metadata"]));
        let others: String = others.map(|it| format!("---\n{it}\n")).collect();
        let weir = |arguments, block: &str| {
            let outcome =
                Folder::with(&[("block.yaml", block), ("resources.yaml", &others)]).weir(arguments);
            if outcome.code == 0 { Ok(()) } else { Err(outcome.out + &outcome.err) }
        };
        let check = |block: &str| weir("check block.yaml resources.yaml", block);
        // A part of a spec is completed to a resource of whichever kind has its fields.
        let part = |kind, mut spec: Value| {
            let given = documents[0]["spec"].as_object().cloned().unwrap_or_default();
            spec.as_object_mut().unwrap().extend(given);
            let metadata = json!({"name": "part"});
            let whole = json!({"apiVersion": weir_api::API_VERSION, "kind": kind, "metadata": metadata, "spec": spec});
            check(&whole.to_string())
        };
        match documents.first() {
            _ if yaml.contains("apiVersion: weir") => check(yaml),
            Some(first) if first["tests"].is_array() => weir("test block.yaml", yaml),
            Some(first) if first["spec"].is_object() && first["kind"].is_null() => {
                part("StreamQuery", json!({"sql": TAPS})).or_else(|error| {
                    part("MaterializedTable", json!({}))
                        .or_else(|_| {
                            part("KafkaConnection", json!({"bootstrapServers": ["kafka:9092"]}))
                        })
                        .map_err(|_| error)
                })
            }
            _ => Ok(()),
        }
    }
}

/// The text of every page, by its canonical path.
pub fn pages() -> BTreeMap<PathBuf, String> {
    let root = repository().canonicalize().unwrap();
    let walk = |folder: &str, depth| WalkDir::new(root.join(folder)).max_depth(depth);
    let entries = [walk("", 1), walk("docs", 9), walk("examples", 9)].into_iter().flatten();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    let read = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
    paths.filter(|path| path.extension().is_some_and(|it| it == "md")).map(read).collect()
}

#[test]
fn every_block_in_the_manual_is_right() {
    let mut report = String::new();
    for (path, text) in pages() {
        faults(&text).iter().for_each(|it| report += &format!("{}: {it}\n", path.display()));
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
fn a_wrong_block_is_found() {
    let page = |language, text| format!("```sql\n{TAPS}\n```\n\n```{language}\n{text}\n```\n");
    for (language, right, wrong) in [
        ("sql", "SELECT fare FROM taps;", "SELECT fair FROM taps;"),
        ("sql error", "SELECT fair FROM taps;", "SELECT fare FROM taps;"),
        ("yaml", "spec: {replicas: 2}", "spec: {replica: 2}"),
        ("yaml", "a: []", "a: ["),
    ] {
        assert_eq!(faults(&page(language, right)), [""; 0]);
        assert_eq!(faults(&page(language, wrong)).len(), 1, "{wrong}");
    }
}
