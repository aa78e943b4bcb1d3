//! Cuts scripts into statements, each with its comments, and follows `RUN SCRIPT`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use weir_sql::tokens;

use super::edit::Sql;
use crate::text::{self, Text};

/// The most times that `RUN SCRIPT` is followed, which also ends a script that runs itself.
const MAX_RUNS: usize = 1000;

/// A line of a file, or the name of something that a server has.
#[derive(Clone)]
pub struct Origin {
    source: Arc<str>,
    line: Option<usize>,
}

/// A statement, which need not be valid.
#[derive(Clone)]
pub struct Piece {
    pub origin: Origin,
    /// Those above it.
    pub comments: String,
    /// With its semicolon and any comment on the same line. Empty after a file's last statement.
    pub sql: Sql,
}

impl Origin {
    pub fn whole(source: &str) -> Self {
        Self { source: source.into(), line: None }
    }

    fn top_of(file: &str) -> Self {
        Self { source: file.into(), line: Some(1) }
    }

    pub fn below(&self, lines: usize) -> Self {
        Self { source: self.source.clone(), line: self.line.map(|line| line + lines) }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// The statements of the files, with those of each script that they run in its place.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Piece>> {
    let load = |path: &Path| -> Result<Vec<_>> {
        let file = Text::read(path)?;
        let folder: Arc<Path> = path.parent().unwrap_or(path).into();
        let pieces = split(&Origin::top_of(&file.name), &file.content);
        Ok(pieces.into_iter().map(|it| (it, folder.clone())).collect())
    };
    let mut pending = Vec::new();
    for path in paths {
        for path in text::files(path, &["sql", "ksql"])? {
            pending.extend(load(&path)?);
        }
    }
    pending.reverse();

    let (mut pieces, mut runs) = (Vec::new(), 0);
    while let Some((mut piece, folder)) = pending.pop() {
        if let Some(name) = piece.sql.string_after("RUN SCRIPT") {
            let (path, origin) = (folder.join(name), &piece.origin);
            runs += 1;
            ensure!(
                runs <= MAX_RUNS,
                "{origin}: RUN SCRIPT is past the limit of {MAX_RUNS} scripts; does one run itself?"
            );
            ensure!(
                path.is_file(),
                "{origin}: there is no file {}; give the path from the folder of this script",
                path.display()
            );
            pending.extend(load(&path).with_context(|| origin.clone())?.into_iter().rev());
            piece.sql = Sql::new(piece.sql.remark().to_owned());
        }
        pieces.push(piece);
    }
    ensure!(pieces.iter().any(|piece| !piece.sql.is_blank()), "there is no statement to import");
    Ok(pieces)
}

pub fn split(origin: &Origin, script: &str) -> Vec<Piece> {
    let script = script.replace("\r\n", "\n").replace('\r', "\n");
    let all = tokens(&script);
    let (mut pieces, mut origin, mut at) = (Vec::new(), origin.clone(), 0);
    let lines = |text: &str| text.matches('\n').count();
    let mut statements = all.split_inclusive(|token| token.is(";")).peekable();
    while let Some(statement) = statements.next() {
        let (first, last) = (&statement[0], &statement[statement.len() - 1]);
        let (start, end) = (first.span().start, last.span().end);
        let comments = script[at..start].trim_end_matches([' ', '\t']);
        let next = statements.peek().map(|next| next[0].span().start);
        let gap = &script[end..next.unwrap_or(script.len())];
        let remark = gap.split_once('\n').map(|(line, _)| line).or(next.is_none().then_some(gap));
        // A comment that goes on in the next line is the next statement's.
        let remark = remark.filter(|line| tokens(line).is_empty()).unwrap_or_default();
        let semicolon = if last.is(";") { "" } else { ";" };
        let sql = format!("{}{semicolon}{remark}", &script[at + comments.len()..end]);

        origin = origin.below(lines(comments));
        pieces.push(Piece {
            origin: origin.clone(),
            comments: tidy(comments),
            sql: Sql::new(tidy(if first.is(";") { remark } else { &sql })),
        });
        origin = origin.below(lines(&script[start..end]));
        at = end + remark.len();
    }
    pieces.push(Piece { origin, comments: tidy(&script[at..]), sql: Sql::new(String::new()) });
    pieces
}

/// Takes away the indent that all lines share, and the space that ends each, but not inside quotes.
fn tidy(text: &str) -> String {
    let spans: Vec<_> = tokens(text).iter().map(|token| token.span()).collect();
    let is_quoted = |at: usize| {
        spans.get(spans.partition_point(|span| span.end <= at)).is_some_and(|span| span.start < at)
    };
    let mut at = 0;
    let mut lines = Vec::new();
    for line in text.split('\n') {
        let kept = if is_quoted(at + line.len()) { line } else { line.trim_end() };
        let indent = kept.len() - kept.trim_start_matches([' ', '\t']).len();
        lines.push((kept, (!is_quoted(at) && !kept.is_empty()).then_some(indent)));
        at += line.len() + 1;
    }
    let shared = lines.iter().filter_map(|(_, indent)| *indent).min().unwrap_or(0);
    let lines: Vec<_> =
        lines.iter().map(|(line, own)| &line[own.map_or(0, |_| shared)..]).collect();
    lines.join("\n").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_statement_has_its_line_the_comments_above_it_and_the_one_beside_it() {
        let script =
            "  -- a;\r\n  A 'x;  \r\n  y'  \r\n    z; -- b\r\n\r\nB; /* c\n*/ C -- d\n-- e";
        let pieces = split(&Origin::top_of("f"), script);
        let seen: Vec<_> = pieces
            .iter()
            .map(|it| (it.origin.line.unwrap(), &*it.comments, it.sql.text()))
            .collect();
        let expected = [
            (2, "-- a;", "A 'x;  \n  y'\n  z; -- b"),
            (6, "", "B;"),
            (7, "/* c\n*/", "C; -- d"),
            (7, "-- e", ""),
        ];
        assert_eq!(seen, expected);
    }
}
