//! Writes resources as YAML, to standard output or a folder.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use weir_api::API_VERSION;

use super::resource::Resource;
use super::start::Position;

#[derive(clap::Args)]
#[group(id = "destination")]
pub struct Options {
    /// The namespace that the resources name
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,
    /// Write a file for each resource in this folder, in place of standard output
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Overwrite files that are there
    #[arg(long, requires = "output_dir")]
    force: bool,
}

impl Options {
    /// If a file is in the way, none is written.
    pub fn write(&self, resources: &[Resource]) -> Result<()> {
        let documents = resources.iter().map(|it| document(it, self.namespace.as_deref()));
        let Some(folder) = &self.output_dir else {
            return Ok(write!(io::stdout(), "{}", documents.collect::<Vec<_>>().join("---\n"))?);
        };
        let paths: Vec<_> =
            resources.iter().map(|it| folder.join(format!("{}.yaml", it.name))).collect();
        if let Some(path) = paths.iter().find(|it| !self.force && it.symlink_metadata().is_ok()) {
            bail!("{} exists; choose another folder, or overwrite it with --force", path.display());
        }
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        for (path, document) in paths.iter().zip(documents) {
            let file = if self.force { File::create(path) } else { File::create_new(path) };
            let written = file.and_then(|mut file| file.write_all(document.as_bytes()));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let is_legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    match (1..=63).contains(&text.len())
        && text.chars().all(is_legal)
        && text.trim_matches('-') == text
    {
        true => Ok(text.to_owned()),
        false => Err("a namespace is up to 63 lower-case letters and digits, joined by `-`"),
    }
}

fn document(resource: &Resource, namespace: Option<&str>) -> String {
    let start = &resource.start;
    let group = |name: &str| format!("{{consumerGroup: {}}}", scalar(name));
    let mut spec: Vec<_> = start.comment.trim().lines().map(|line| format!("# {line}")).collect();
    spec.extend(start.suspends.then(|| "suspend: true".to_owned()));
    spec.extend(start.from.as_ref().map(|from| match from {
        Position::Earliest => "startFrom: {position: Earliest}".to_owned(),
        Position::Latest => "startFrom: {position: Latest}".to_owned(),
        Position::Group(name) => format!("startFrom: {}", group(name)),
    }));
    spec.extend(start.emit_from.as_ref().map(|name| format!("emitFrom: {}", group(name))));
    spec.extend(start.seeds.then(|| "seedFromSink: true".to_owned()));
    spec.push(format!("sql: {}", block(&resource.draft.script())));

    let namespace = namespace.map_or(String::new(), |it| format!("  namespace: {}\n", scalar(it)));
    format!(
        "apiVersion: {API_VERSION}\nkind: {}\nmetadata:\n  name: {}\n{namespace}spec:\n  {}\n",
        resource.kind(),
        scalar(&resource.name),
        spec.join("\n  ")
    )
}

/// Whether every reader of YAML takes it as itself. Some take U+0085 and U+2028 for line breaks.
fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// `text` starts with no space, and ends with one line break.
fn block(text: &str) -> String {
    if !text.chars().all(|c| is_printable(c) || c == '\n' || c == '\t') {
        return scalar(text);
    }
    let line = |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("\n    {line}") };
    "|".to_owned() + &text.lines().map(line).collect::<String>()
}

/// Bare if no reader of YAML could take it for anything but text.
fn scalar(text: &str) -> String {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_bare = text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
        && !WORDS.iter().chain(&["inf", "infinity", "nan"]).any(|word| *word == text);
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        _ if is_printable(c) => c.to_string(),
        _ => format!("\\u{:04x}", u32::from(c)),
    };
    if is_bare {
        text.to_owned()
    } else {
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    }
}
