//! Writes `docs/functions.md` from the declarations.

use std::fmt::Write;
use std::{env, fs};

use crate::library::LIBRARY;
use crate::{Function, Kind, functions};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");

#[test]
fn the_page_is_up_to_date() {
    if env::var_os("WEIR_UPDATE").is_some() {
        fs::write(PAGE, page()).unwrap();
    }
    let is_current = fs::read_to_string(PAGE).unwrap() == page();
    assert!(is_current, "docs/functions.md is stale; run this test with WEIR_UPDATE=1");
}

#[test]
fn every_function_has_an_example_that_calls_it() {
    for function in functions() {
        let calls = |sql: &str| function.section == "Operators" || sql.contains(function.name);
        assert!(function.examples.iter().any(|example| calls(example.sql)), "{}", function.name);
    }
}

fn page() -> String {
    let mut page = include_str!("introduction.md").to_owned();
    let calls = super::generate::calls();
    for &section in &LIBRARY.sections {
        writeln!(page, "\n## {section}").unwrap();
        for function in functions().filter(|function| function.section == section) {
            let call = calls.iter().find(|call| call.0.name == function.name);
            let retracts = call.is_some_and(|call| call.2.retracts);
            page += &entry(function, retracts);
        }
    }
    page
}

fn entry(function: &Function, retracts: bool) -> String {
    let remark = if function.kind == Kind::Aggregate && !retracts { " Streams only." } else { "" };
    let signatures: String = function.signatures().map(|signature| signature + "\n").collect();
    let examples = function.examples.iter().map(|example| match example.rows {
        Some(rows) => format!("{}  -- over {rows}: {}\n", example.sql, example.result),
        None => format!("{}  -- {}\n", example.sql, example.result),
    });
    let (name, description, examples) =
        (function.name, function.description, String::from_iter(examples));
    format!("\n### `{name}`\n\n{description}{remark}\n\n```text\n{signatures}\n{examples}```\n")
}
