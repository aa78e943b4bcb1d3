//! Runs each example on its inputs, and runs its tests.

use std::fs;

use crate::program::{Outcome, Running, repository};

fn weir(arguments: &str) -> Outcome {
    Running::start(&repository(), arguments.split_whitespace()).finish()
}

#[test]
fn the_tests_of_every_example_pass_also_with_restarts_and_partitions() {
    weir("test --thorough examples").expect(0, ", 0 failed");
}

#[test]
fn each_command_in_the_examples_page_prints_what_the_page_shows() {
    let page = fs::read_to_string(repository().join("examples/README.md")).unwrap();
    let sessions: Vec<_> =
        crate::docs::blocks(&page).filter(|block| block.language == "console").collect();
    for folder in fs::read_dir(repository().join("examples")).unwrap().map(Result::unwrap) {
        let path = format!("examples/{}", folder.file_name().display());
        let is_run = sessions.iter().any(|session| session.text.contains(&path));
        // That one has no queries, and `make lint` checks it.
        assert!(
            is_run || folder.path().is_file() || path == "examples/gitops",
            "{path} is not run"
        );
    }
    for session in sessions {
        let text = session.text.replace("\\\n", "");
        let (command, shown) = text.split_once('\n').unwrap();
        let outcome = weir(command.strip_prefix("$ weir ").unwrap());
        outcome.expect(0, "0 dead letters, 0 expression errors");
        // A table may also print totals that a later commit replaces.
        for line in shown.lines() {
            assert!(
                outcome.out.lines().any(|it| it == line),
                "{command} printed:\n{}",
                outcome.out
            );
        }
    }
}
