//! Runs folders of case files.
//!
//! `WEIR_CASES` narrows a run to the cases whose `folder/file: name [format]` has that text.

use std::collections::BTreeSet;
use std::io::Write;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use weir_cases::{Case, Run, Trial};

pub fn own_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/cases")
}

/// The cases of a folder, each with `folder/file`.
pub fn load(folder: &Path) -> Vec<(String, Case)> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{folder:?}: {error}"));
    let paths: BTreeSet<_> = entries.map(|entry| entry.unwrap().path()).collect();
    let mut cases = Vec::new();
    for path in paths.iter().filter(|path| path.extension().is_some_and(|it| it == "json")) {
        let name = Path::new(folder.file_name().unwrap()).join(path.file_name().unwrap());
        let parsed = weir_cases::parse(&fs::read_to_string(path).unwrap());
        let parsed = parsed.unwrap_or_else(|error| panic!("{}: {error}", name.display()));
        cases.extend(parsed.into_iter().map(|case| (name.display().to_string(), case)));
    }
    assert!(!cases.is_empty(), "{folder:?} has no cases");
    cases
}

/// Writes where the test harness does not capture it.
fn say(text: &str) {
    io::stderr().write_all(format!("{text}\n").as_bytes()).unwrap();
}

/// Fails on a run that fails, and on one of `exceptions` that passes or does not exist.
fn check(folders: &[PathBuf], trials: fn(&Run<'_>) -> Vec<Trial>, exceptions: &BTreeSet<&str>) {
    let filter = env::var("WEIR_CASES").unwrap_or_default();
    let mut unseen: BTreeSet<_> =
        exceptions.iter().copied().filter(|it| it.contains(&filter)).collect();
    let (mut passed, mut excepted, mut failed) = (0, 0, 0);
    for (file, case) in folders.iter().flat_map(|folder| load(folder)) {
        for run in case.runs() {
            let format = run.format.map(|format| format!(" [{format}]")).unwrap_or_default();
            let title = format!("{file}: {}{format}", case.name);
            if !title.contains(&filter) {
                continue;
            }
            let attempt = |trial| run.execute(trial).map_err(|error| format!("{trial:?}: {error}"));
            let outcome = catch_unwind(|| trials(&run).into_iter().try_for_each(attempt));
            let outcome = outcome.unwrap_or_else(|_| Err("it panicked".into()));
            unseen.remove(title.as_str());
            match (outcome, exceptions.contains(title.as_str())) {
                (Ok(()), false) => passed += 1,
                (Err(_), true) => excepted += 1,
                (outcome, _) => {
                    let reason = outcome.err().unwrap_or("it passes; remove its exception".into());
                    say(&format!("FAILED {title}\n    {}", reason.replace('\n', "\n    ")));
                    failed += 1;
                }
            }
        }
    }
    say(&format!("{passed} runs passed, {failed} failed, {excepted} are exceptions"));
    assert!(failed == 0, "{failed} runs failed");
    assert!(unseen.is_empty(), "exceptions that name no case: {unseen:?}");
}

#[test]
fn own_cases_pass_also_with_restarts_and_partitions() {
    check(&[own_folder()], |run| run.trials(), &BTreeSet::new());
}

#[test]
fn conformance_cases_pass_but_for_the_listed_exceptions() {
    let Some(root) = env::var_os("WEIR_CONFORMANCE_DIR").map(PathBuf::from) else {
        return say("skipped ksqlDB's cases: WEIR_CONFORMANCE_DIR is not set");
    };
    let list = fs::read_to_string(own_folder().join("exceptions.txt")).unwrap();
    let mut exceptions = BTreeSet::new();
    for group in list.split("\n\n").filter(|group| !group.trim().is_empty()) {
        assert!(group.starts_with("# "), "an exception needs a reason above it: {group}");
        exceptions.extend(group.lines().filter(|line| !line.starts_with('#')));
    }
    let folders = [root.join("queries"), root.join("pull-and-push")];
    check(&folders, |_| vec![Trial::Plain], &exceptions);
}
