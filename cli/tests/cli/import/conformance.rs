//! Puts the statements of ksqlDB's own cases through `weir import`, and then `weir check`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::{env, fs};

use regex::Regex;
use weir_cases::{Json, Run};
use weir_formats::Registry as Schemas;
use weir_sql::{Effect, Environment, Script, Session};
use weir_tests::Registry;

use super::documents;
use crate::program::{Folder, Outcome, repository};

/// Runs whose resources need no registry are checked this many at a time.
const BATCH: usize = 200;

struct World(Registry);

impl Environment for World {
    fn registry(&self) -> &dyn Schemas {
        &*self.0.schemas
    }

    fn partitions(&self, _topic: &str) -> Option<u32> {
        None
    }
}

fn script(run: &Run<'_>) -> String {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
    let properties = if let Json::Object(all) = &run.case.properties { &all[..] } else { &[] };
    let settings = properties
        .iter()
        .map(|(name, it)| format!("SET {} = {};", quoted(name), quoted(&it.text())));
    Vec::from_iter(settings.chain(run.statements())).join("\n;\n")
}

/// Whether each resource plans what a statement of the script did.
fn keeps_meaning(script: &str, outcome: &Outcome, world: &World) -> bool {
    let mut session = Session::default();
    let statements = weir_sql::parse(script).unwrap();
    let effects: Vec<_> = statements.iter().map(|it| session.execute(it, world).unwrap()).collect();
    let documents = documents(outcome);
    let sql = documents.iter().map(|it| it["spec"]["sql"].as_str().unwrap());
    let scripts: Vec<_> = sql.map(|sql| Script { sql, repartitions: false }).collect();
    let subjects = weir_sql::compile_catalog(&scripts, world).into_iter().map(Result::unwrap);
    let subjects: Vec<_> = subjects.collect();
    let is_planned = |plan: &weir_plan::Plan| {
        effects.iter().any(
            |it| matches!(it, Effect::Query(it) if it.root == plan.root && it.sink == plan.sink),
        )
    };
    session.relations().all(|relation| subjects.iter().any(|it| it.relation == *relation))
        && subjects.iter().flat_map(|it| &it.plan).all(is_planned)
}

/// The reasons under a heading of the report, without the names in them.
fn reasons(outcome: &Outcome, heading: &str, names: &Regex) -> Vec<String> {
    let lines = outcome.err.lines().skip_while(|line| *line != heading).skip(1);
    let reason = |line: &str| {
        let why = line.splitn(3, ": ").last().unwrap().split([';', '(']).next().unwrap();
        names.replace_all(why.trim(), "…").into_owned()
    };
    lines.take_while(|line| !line.is_empty()).map(reason).collect()
}

#[test]
fn the_statements_of_every_passing_case_are_imported_and_check_or_are_refused_with_a_reason() {
    let Some(root) = env::var_os("WEIR_CONFORMANCE_DIR") else {
        return writeln!(io::stderr(), "skipped ksqlDB's cases: WEIR_CONFORMANCE_DIR is not set")
            .unwrap();
    };
    let exceptions = fs::read_to_string(repository().join("tests/cases/exceptions.txt")).unwrap();
    let (folder, names) = (Folder::with(&[]), Regex::new("`[^`]*`|'[^']*'").unwrap());
    let (mut counts, mut unchecked) = (BTreeMap::<String, usize>::new(), Vec::new());
    let mut count = |what: String| *counts.entry(what).or_default() += 1;
    let mut number = 0;
    for file in fs::read_dir(Path::new(&root).join("queries")).unwrap().map(Result::unwrap) {
        let cases = weir_cases::parse(&fs::read_to_string(file.path()).unwrap()).unwrap();
        for run in cases.iter().flat_map(|case| case.runs()) {
            let format = run.format.map(|format| format!(" [{format}]")).unwrap_or_default();
            let title =
                format!("queries/{}: {}{format}", file.file_name().display(), run.case.name);
            if exceptions.lines().any(|line| line == title) {
                continue;
            }
            let (script, world) = (script(&run), World(Registry::start().unwrap()));
            run.register_schemas(world.0.schemas.clone()).unwrap();
            folder.write("case.sql", &script);
            number += 1;
            let registry = format!("--schema-registry {}", world.0.url);
            let outcome = folder.weir(&format!("import case.sql --namespace n{number} {registry}"));
            let lost = reasons(&outcome, "Not carried over:", &names);
            assert_eq!(outcome.code, i32::from(!lost.is_empty()), "{title}: {}", outcome.err);
            if run.expects_error() {
                let fate =
                    if lost.is_empty() { "imported or left out" } else { "refused with a reason" };
                count(format!("runs that expect a rejection: {fate}"));
            } else {
                assert!(lost.is_empty(), "{title}: {}", outcome.err);
                assert!(keeps_meaning(&script, &outcome, &world), "{title}: {}", outcome.out);
                count("runs that expect output: imported".to_owned());
                for reason in reasons(&outcome, "Left out:", &names) {
                    count(format!("lines left out of those: {reason}"));
                }
            }
            if outcome.out.to_uppercase().contains("_SCHEMA_ID") {
                folder.write("case.yaml", &outcome.out);
                folder.weir(&format!("check case.yaml {registry}")).expect(0, "no problems");
            } else if !outcome.out.is_empty() {
                unchecked.push(outcome.out);
            }
        }
    }
    assert!(!unchecked.is_empty(), "{} has no cases", root.display());
    for batch in unchecked.chunks(BATCH) {
        folder.write("batch.yaml", batch.join("---\n"));
        folder.weir("check batch.yaml").expect(0, "no problems");
    }
    counts.iter().for_each(|(what, count)| writeln!(io::stderr(), "{count:>5} {what}").unwrap());
}
