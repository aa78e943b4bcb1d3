//! Puts the statements of ksqlDB's own cases through `weir import`, and then `weir check`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::{env, fs, thread};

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

/// The reasons under a heading of the report.
fn reasons(outcome: &Outcome, heading: &str) -> Vec<String> {
    let lines = outcome.err.lines().skip_while(|line| *line != heading).skip(1);
    let reason = |line: &str| line.splitn(3, ": ").last().unwrap().to_owned();
    lines.take_while(|line| !line.is_empty()).map(reason).collect()
}

/// Imports a run's statements, and gives what is to be counted of it. Resources that need no
/// registry are left in `unchecked`.
fn import(run: &Run<'_>, title: &str, folder: &Folder, unchecked: &mut Vec<String>) -> Vec<String> {
    let (script, world) = (script(run), World(Registry::start().unwrap()));
    run.register_schemas(world.0.schemas.clone()).unwrap();
    folder.write("case.sql", &script);
    let registry = format!("--schema-registry {}", world.0.url);
    let outcome = folder.weir(&format!("import case.sql -n n{} {registry}", unchecked.len()));
    let lost = reasons(&outcome, "Not carried over:");
    assert_eq!(outcome.code, i32::from(!lost.is_empty()), "{title}: {}", outcome.err);
    if outcome.out.to_uppercase().contains("_SCHEMA_ID") {
        folder.write("case.yaml", &outcome.out);
        folder.weir(&format!("check case.yaml {registry}")).expect(0, "no problems");
    } else if !outcome.out.is_empty() {
        unchecked.push(outcome.out.clone());
    }
    match run.expects_error() {
        true if lost.is_empty() => vec![format!("expect a rejection, and are imported: {title}")],
        true => vec!["expect a rejection, and are refused with a reason".to_owned()],
        false => {
            assert!(lost.is_empty(), "{title}: {}", outcome.err);
            assert!(keeps_meaning(&script, &outcome, &world), "{title}: {}", outcome.out);
            let left_out = reasons(&outcome, "Left out:").into_iter();
            let left_out = left_out.map(|reason| format!("lines of those are left out: {reason}"));
            left_out.chain(["expect output, and are imported".to_owned()]).collect()
        }
    }
}

fn import_and_check(runs: &[(String, Run<'_>)]) -> Vec<String> {
    let (folder, mut unchecked) = (Folder::with(&[]), Vec::new());
    let counted = runs.iter().flat_map(|(title, run)| import(run, title, &folder, &mut unchecked));
    let counted = counted.collect();
    for batch in unchecked.chunks(BATCH) {
        folder.write("batch.yaml", batch.join("---\n"));
        folder.weir("check batch.yaml").expect(0, "no problems");
    }
    counted
}

#[test]
fn the_statements_of_every_passing_case_are_imported_and_check_or_are_refused_with_a_reason() {
    // The test harness does not capture this.
    let say = |text: String| writeln!(io::stderr(), "{text}").unwrap();
    let Some(root) = env::var_os("WEIR_CONFORMANCE_DIR") else {
        return say("skipped ksqlDB's cases: WEIR_CONFORMANCE_DIR is not set".to_owned());
    };
    let exceptions = fs::read_to_string(repository().join("tests/cases/exceptions.txt")).unwrap();
    let files = fs::read_dir(Path::new(&root).join("queries")).unwrap().map(Result::unwrap);
    let load = |file: fs::DirEntry| {
        (file.file_name(), weir_cases::parse(&fs::read_to_string(file.path()).unwrap()).unwrap())
    };
    let (files, mut runs) = (Vec::from_iter(files.map(load)), Vec::new());
    for (file, cases) in &files {
        runs.extend(cases.iter().flat_map(|case| case.runs()).map(|run| {
            let format = run.format.map(|format| format!(" [{format}]")).unwrap_or_default();
            (format!("queries/{}: {}{format}", file.display(), run.case.name), run)
        }));
    }
    runs.retain(|(title, _)| exceptions.lines().all(|line| line != title));
    assert!(!runs.is_empty(), "{} has no cases", root.display());

    let mut counts = BTreeMap::<_, usize>::new();
    thread::scope(|scope| {
        let shares =
            runs.chunks(runs.len().div_ceil(thread::available_parallelism().unwrap().get()));
        let threads: Vec<_> = shares.map(|it| scope.spawn(|| import_and_check(it))).collect();
        for what in threads.into_iter().flat_map(|thread| thread.join().unwrap()) {
            *counts.entry(what).or_default() += 1;
        }
    });
    counts.iter().for_each(|(what, count)| say(format!("{count:>5} {what}")));
}
