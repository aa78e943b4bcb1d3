//! Checks that the manual hangs together: its links, its index, and its list of options.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use crate::docs::pages;
use crate::program::{Folder, repository};

fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// The targets of a page's links, less those in code and those that leave the repository.
fn links(page: &str) -> Vec<String> {
    let prose = Regex::new("(?s)```.*?```|`[^`\n]*`").unwrap().replace_all(page, "");
    captures(r"\]\(([^):]+)\)", &prose)
}

fn anchors(page: &str) -> Vec<String> {
    let kept = |c: &char| c.is_alphanumeric() || "-_ ".contains(*c);
    let anchor =
        |it: String| String::from_iter(it.chars().filter(kept)).to_lowercase().replace(' ', "-");
    captures("(?m)^#+ (.*)$", page).into_iter().map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let pages = pages();
    let leads_somewhere = |from: &Path, link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { from.to_owned() } else { from.with_file_name(file) };
        let has_anchor = |page: &String| anchors(page).iter().any(|it| it == anchor);
        target
            .canonicalize()
            .is_ok_and(|it| anchor.is_empty() || pages.get(&it).is_some_and(has_anchor))
    };
    let broken = pages.iter().flat_map(|(path, page)| {
        let broken = links(page).into_iter().filter(|link| !leads_somewhere(path, link));
        broken.map(|link| format!("{}: {link}", path.display()))
    });
    assert_eq!(Vec::from_iter(broken), [""; 0]);
}

#[test]
fn the_readme_links_to_every_page_of_the_manual() {
    let (pages, root) = (pages(), repository().canonicalize().unwrap());
    let linked: BTreeSet<_> =
        links(&pages[&root.join("README.md")]).iter().map(|it| root.join(it)).collect();
    let manual = pages.keys().filter(|path| path.starts_with(root.join("docs")));
    assert_eq!(Vec::from_iter(manual.filter(|path| !linked.contains(*path))), Vec::<&Path>::new());
}

#[test]
fn the_manual_names_every_command_and_its_options() {
    let manual = String::from_iter(pages().into_values());
    let help = |command: &str| Folder::with(&[]).weir(&format!("{command} --help")).out;
    let commands = captures(r"(?m)^  ([a-z]+) ", &help(""));
    let mut missing = Vec::new();
    for command in commands.iter().take_while(|&command| command != "operator") {
        let options = captures(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", &help(command));
        let words = options.into_iter().chain([format!("weir {command}")]);
        missing.extend(words.filter(|word| !manual.contains(word)));
    }
    assert!(commands.contains(&"run".to_owned()) && missing.is_empty(), "{missing:?}");
}
