//! `weir test`: runs case files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value, json};
use weir_cases::{Case, Run, Trial};
use weir_sql::{Environment, Subject};

use super::{Output, Verdict};
use crate::compile::Catalog;
use crate::problem::{Place, Problems};
use crate::project::Project;
use crate::schema::Validator;
use crate::text::{self, Text};
use crate::yaml::{self, Node};

#[derive(clap::Args)]
pub struct Options {
    /// Case files in JSON or YAML, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only the cases whose name has this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Also run each case with restarts, and on several partitions
    #[arg(long)]
    thorough: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

pub fn run(options: &Options) -> Result<Verdict> {
    let (mut tally, mut unread) = (Tally::default(), 0);
    for given in &options.paths {
        for path in text::files(given, &["json", "yaml", "yml"])? {
            match read(&path, path == *given) {
                Ok(cases) => run_file(&path, &cases, options, &mut tally)?,
                Err(error) => {
                    writeln!(io::stderr(), "{error:#}")?;
                    unread += 1;
                }
            }
        }
    }
    if !options.output.is_json() {
        writeln!(io::stdout(), "{} passed, {} failed", tally.passed, tally.failed)?;
    }
    ensure!(unread == 0, "{unread} of the files could not be read");
    ensure!(tally.passed + tally.failed > 0, "there is no case to run");
    Ok(Verdict::of(tally.failed == 0))
}

fn run_file(path: &Path, cases: &[Case], options: &Options, tally: &mut Tally) -> Result<()> {
    let file = text::name_of(path);
    let filter = options.filter.as_deref().unwrap_or_default();
    for run in cases.iter().filter(|case| case.name.contains(filter)).flat_map(Case::runs) {
        let outcome = execute(run, path.parent().unwrap_or(path), options.thorough);
        let (name, format, passed) = (&run.case.name, run.format, outcome.is_ok());
        *if passed { &mut tally.passed } else { &mut tally.failed } += 1;

        let title =
            format!("{file}: {name}{}", format.map_or_else(String::new, |it| format!(" [{it}]")));
        let report = match outcome {
            Ok(()) => format!("ok     {title}"),
            Err(reason) => format!("FAILED {title}\n    {}", reason.replace('\n', "\n    ")),
        };
        if options.output.is_json() {
            let expects = if run.expects_error() { "error" } else { "output" };
            let line = json!({
                "file": file, "name": name, "format": format, "expects": expects, "passed": passed
            });
            writeln!(io::stdout(), "{line}")?;
            if !passed {
                writeln!(io::stderr(), "{report}")?;
            }
        } else {
            writeln!(io::stdout(), "{report}")?;
        }
    }
    Ok(())
}

fn execute(run: Run<'_>, folder: &Path, thorough: bool) -> Result<(), String> {
    let paths: Vec<_> = run.case.resources.iter().map(|path| folder.join(path)).collect();
    let resources =
        |world: &dyn Environment| subjects(&paths, world).map_err(|it| format!("{it:#}"));
    run.execute_on(Trial::Plain, &resources)?;
    if thorough {
        let again =
            |trial, how| run.execute_on(trial, &resources).map_err(|it| format!("{how}: {it}"));
        again(Trial::Restarts, "with restarts")?;
        if run.case.one_partition.is_none() {
            again(Trial::Partitions, "on several partitions")?;
        }
    }
    Ok(())
}

fn subjects(paths: &[PathBuf], world: &dyn Environment) -> Result<Vec<Subject>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let catalog = Catalog::only(&Project::load(paths)?, world)?;
    ensure!(catalog.inserts.is_empty(), "put INSERT … VALUES in the case's `statements`");
    Ok(catalog.units.into_iter().map(|unit| unit.subject).collect())
}

/// A folder may also hold files that are not cases, such as the resources under test.
fn read(path: &Path, must_have_cases: bool) -> Result<Vec<Case>> {
    let file = Text::read(path)?;
    if !must_have_cases && !["tests", "outputs"].iter().any(|word| file.content.contains(word)) {
        return Ok(Vec::new());
    }
    if !text::has_extension(path, &["yaml", "yml"]) {
        return weir_cases::parse(&file.content).map_err(|error| misread(&file, &error).into());
    }
    let documents = yaml::documents(&file).map_err(Problems::from)?;
    let mut cases = Vec::new();
    for document in documents.iter().filter(|document| has_cases(document)) {
        let mut validator = Validator { file: &file, problems: Vec::new() };
        validator.check("", document, &schema());
        Problems::check(validator.problems)?;
        let read: weir_cases::File = document.deserialize(&file).map_err(Problems::from)?;
        cases.extend(read.into_cases());
    }
    if cases.is_empty() && must_have_cases {
        bail!("{} has no `tests`", file.name);
    }
    Ok(cases)
}

/// Also true if `tests` is misspelt, so that its cases are not passed over.
fn has_cases(document: &Node) -> bool {
    let mut items = document.fields().iter().flat_map(|(_, value)| value.items());
    let is_case =
        |item: &Node| ["name", "inputs", "outputs"].iter().all(|it| item.get(it).is_some());
    document.get("tests").is_some() || items.any(is_case)
}

fn misread(file: &Arc<Text>, error: &serde_json::Error) -> Problems {
    let lines = file.content.split_inclusive('\n').take(error.line().saturating_sub(1));
    let at = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    Place::new(file, at..at).problem(yaml::without_position(error)).into()
}

/// The fields of a YAML case file. A misspelt `outputs` would otherwise check nothing, and pass.
fn schema() -> Value {
    let object = |required: &[&str], typed: Value, others: &str| {
        let mut fields: Map<_, _> =
            others.split_whitespace().map(|it| (it.into(), Value::Null)).collect();
        fields.extend(typed.as_object().cloned().unwrap_or_default());
        json!({"type": "object", "properties": fields, "required": required})
    };
    let list = |items: &Value| json!({"type": "array", "items": items});
    let (text, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
    let window =
        object(&["start", "end", "type"], json!({"start": integer, "end": integer}), "type");
    let record = json!({"topic": text, "timestamp": integer, "window": window});
    let records = list(&object(&["topic"], record, "key value headers"));
    let case = object(
        &["name"],
        json!({
            "name": text, "statements": list(&text), "resources": list(&text),
            "format": list(&text), "inputs": records, "outputs": records
        }),
        "enabled onePartition properties topics expectedException expectedError post responses \
         inputConditions outputConditions",
    );
    object(&["tests"], json!({"resources": list(&text), "tests": list(&case)}), "")
}
