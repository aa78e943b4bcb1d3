//! Finds the files that a command is given, and reads them as text.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::WalkDir;

/// The path that stands for standard input.
pub const STDIN: &str = "-";

#[derive(Debug)]
pub struct Text {
    pub name: String,
    pub content: String,
    /// The byte at which each line starts.
    lines: Vec<usize>,
}

impl Text {
    pub fn new(name: impl Into<String>, content: String) -> Arc<Self> {
        let lines = [0].into_iter().chain(content.match_indices('\n').map(|(at, _)| at + 1));
        Arc::new(Self { name: name.into(), lines: lines.collect(), content })
    }

    /// The line and the column, in characters, of a byte. Both count from 1.
    pub fn position(&self, at: usize) -> (usize, usize) {
        let at = self.content.floor_char_boundary(at);
        let line = self.lines.partition_point(|&start| start <= at);
        (line, self.content[self.lines[line - 1]..at].chars().count() + 1)
    }

    pub fn read(path: &Path) -> Result<Arc<Self>> {
        let name = name_of(path);
        let content = io::read_to_string(decode(open(path)?));
        let content = content.with_context(|| format!("cannot read {name}"))?;
        Ok(Self::new(name, content))
    }
}

pub fn name_of(path: &Path) -> String {
    if path == STDIN { "<stdin>".to_owned() } else { path.display().to_string() }
}

pub fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    if path == STDIN {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?))
}

/// UTF-8 without a byte-order mark. Invalid bytes pass, to be refused by whoever reads them.
pub fn decode(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

/// `path` itself or, if it is a folder, the files below it that have one of `extensions`, in order
/// of name. Hidden files and folders are left out.
pub fn files(path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let is_hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.file_name())) {
        let entry = entry?;
        if entry.file_type().is_file() && has_extension(entry.path(), extensions) {
            files.push(entry.into_path());
        }
    }
    ensure!(!files.is_empty(), "{} has no .{} file", path.display(), extensions.join(" or ."));
    Ok(files)
}
