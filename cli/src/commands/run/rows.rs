//! Reads the rows of a file in JSON Lines or CSV.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use weir_formats::{Decoder, Part, Spec};
use weir_plan::{Format, FormatKind};
use weir_types::{Arena, Field, SqlType, Value, limits};

use super::cell;

/// How far down a CSV file its header may be.
const TITLE_LINES: usize = 10;

/// The columns that a row has. The first `required` must be in a CSV file's header.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    pub fields: &'a [Field],
    pub required: usize,
}

pub type Visit<'v> = dyn FnMut(&[Value<'_>]) -> Result<()> + 'v;

pub fn json_lines(text: impl Read, columns: Columns<'_>, visit: &mut Visit<'_>) -> Result<()> {
    let mut text = LineFeeds::over(text);
    // Times are taken as text, so that they may be written as people write them.
    let as_read = |field: &Field| match field.ty {
        SqlType::Date | SqlType::Time | SqlType::Timestamp => {
            Field::new(&field.name, SqlType::String)
        }
        _ => field.clone(),
    };
    let fields: Vec<_> = columns.fields.iter().map(as_read).collect();
    let slots: Vec<_> = (0..fields.len()).map(Some).collect();
    let format = Format::new(FormatKind::Json);
    let decoder = Decoder::new(
        Spec { format: &format, fields: &fields, topic: "", part: Part::Value },
        &slots,
    );

    let (mut line, mut arena) = (String::new(), Arena::new());
    for number in 1.. {
        let mut read_row = || -> Result<bool> {
            if !read_line(&mut text, &mut line)? || line.trim().is_empty() {
                return Ok(!line.is_empty());
            }
            ensure!(
                line.trim_start().starts_with('{'),
                "expected one JSON object on each line; `jq -c '.[]'` splits an array, and CSV needs \
                 a name that ends in .csv, or --input-format csv"
            );
            arena.reset();
            let row = arena.alloc_slice_fill_copy(fields.len(), Value::Null);
            decoder.decode(line.as_bytes(), row, &arena)?;
            for (value, field) in
                row.iter_mut().zip(columns.fields).filter(|(_, it)| it.ty != SqlType::String)
            {
                if let Value::String(text) = *value {
                    *value = match (&field.ty, text.parse()) {
                        (SqlType::Date, Ok(days)) => Value::Date(days),
                        (SqlType::Time, Ok(millis)) => Value::Time(millis),
                        _ => read_cell(text, field, &arena)?,
                    };
                }
            }
            visit(row).map(|()| true)
        };
        if !read_row().with_context(|| format!("line {number}"))? {
            break;
        }
    }
    Ok(())
}

pub fn csv(text: impl Read, columns: Columns<'_>, visit: &mut Visit<'_>) -> Result<()> {
    let mut text = LineFeeds::over(text);
    let Some(header) = Header::find(&mut text, columns)? else { return Ok(()) };
    let mut reader = csv_reader(text, header.delimiter);
    let (mut record, mut arena) = (csv::ByteRecord::new(), Arena::new());
    while reader.read_byte_record(&mut record)? {
        let mut read_row = || -> Result<()> {
            let used = record.len()
                - record.iter().rev().take_while(|it| it.trim_ascii().is_empty()).count();
            if used == 0 {
                return Ok(());
            }
            let (found, wanted) = (record.len(), header.width);
            ensure!(
                used <= wanted && found >= wanted,
                "{found} cells where the header has {wanted}; quote a cell that holds the separator"
            );
            arena.reset();
            let row = arena.alloc_slice_fill_copy(columns.fields.len(), Value::Null);
            for ((value, field), index) in row.iter_mut().zip(columns.fields).zip(&header.indexes) {
                if let Some(index) = index {
                    let text =
                        str::from_utf8(&record[*index]).context("the file is not in UTF-8")?;
                    let bare = text.strip_prefix(' ').filter(|_| header.is_padded && *index > 0);
                    *value = read_cell(bare.unwrap_or(text), field, &arena)?;
                }
            }
            visit(row)
        };
        let line = || header.line as u64 + record.position().map_or(0, csv::Position::line);
        read_row().with_context(|| format!("line {}", line()))?;
    }
    Ok(())
}

struct Header {
    line: usize,
    delimiter: u8,
    /// Whether a space follows each separator.
    is_padded: bool,
    width: usize,
    /// The cell of each column.
    indexes: Vec<Option<usize>>,
}

impl Header {
    /// The first line that names every required column, with whichever separator makes it do so.
    /// None if the file is blank.
    fn find(text: &mut impl BufRead, columns: Columns<'_>) -> Result<Option<Self>> {
        let (mut line, mut nearest) = (String::new(), None::<Vec<&str>>);
        for number in 1..=TITLE_LINES {
            if !read_line(text, &mut line).with_context(|| format!("line {number}"))? {
                break;
            }
            for delimiter in *b",;\t|" {
                let Some(names) = csv_reader(line.as_bytes(), delimiter).into_records().next()
                else {
                    continue;
                };
                let header = Self::new(number, delimiter, &names?, columns.fields)?;
                let required = columns.fields.iter().zip(&header.indexes).take(columns.required);
                let missing: Vec<_> =
                    required.filter(|(_, at)| at.is_none()).map(|(it, _)| &*it.name).collect();
                if missing.is_empty() {
                    return Ok(Some(header));
                }
                nearest =
                    nearest.filter(|nearest| nearest.len() <= missing.len()).or(Some(missing));
            }
        }
        match nearest {
            None => Ok(None),
            Some(missing) => {
                bail!("the header has no {}; it must name every column", missing.join(", "))
            }
        }
    }

    fn new(
        line: usize,
        delimiter: u8,
        names: &csv::StringRecord,
        fields: &[Field],
    ) -> Result<Self> {
        let index = |field: &Field| {
            let matching = |fold: fn(&str) -> String| -> Vec<_> {
                (0..names.len()).filter(|&at| fold(names[at].trim()) == field.name).collect()
            };
            let exact = matching(str::to_owned);
            let found = if exact.is_empty() { matching(str::to_uppercase) } else { exact };
            ensure!(found.len() < 2, "line {line}: the header has {} twice", field.name);
            Ok(found.first().copied())
        };
        let width = names.len() - names.iter().rev().take_while(|it| it.trim().is_empty()).count();
        let is_padded = names.iter().take(width).skip(1).all(|name| name.starts_with(' '));
        let indexes = fields.iter().map(index).collect::<Result<_>>()?;
        Ok(Self { line, delimiter, is_padded, width, indexes })
    }
}

/// Reads CR and CRLF as LF.
struct LineFeeds<R> {
    text: R,
    last: u8,
}

impl<R: Read> LineFeeds<R> {
    fn over(text: R) -> BufReader<Self> {
        BufReader::new(Self { text, last: 0 })
    }
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (length, mut kept) = (self.text.read(buffer)?, 0);
            for at in 0..length {
                let byte = buffer[at];
                if (std::mem::replace(&mut self.last, byte), byte) != (b'\r', b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
            }
            // Giving no bytes would mean the end.
            if kept > 0 || length == 0 {
                return Ok(kept);
            }
        }
    }
}

fn csv_reader<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text)
}

fn read_cell<'a>(text: &'a str, field: &Field, arena: &'a Arena) -> Result<Value<'a>> {
    cell::parse(text, &field.ty, arena).map_err(|error| anyhow!("{}: {error}", field.name))
}

/// Returns whether there was a line.
fn read_line(text: &mut impl BufRead, line: &mut String) -> Result<bool> {
    line.clear();
    let length = text.take(limits::RECORD_BYTES as u64 + 1).read_line(line)?;
    ensure!(
        length <= limits::RECORD_BYTES,
        "past the limit of {} bytes a record",
        limits::RECORD_BYTES
    );
    Ok(length > 0)
}
