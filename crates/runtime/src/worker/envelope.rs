//! The value of a shuffle's record: rows, each with its sender's time, or several senders' marks.
//!
//! It is a stored format. Event time is in the value, so the broker's clock has no say in it.

use weir_plan::FORMAT_VERSION;
use weir_types::pack::{self, Corrupt};
use weir_types::{Partition, Timestamp};

use super::senders::Mark;
use crate::versioned::check_version;
use crate::{Epoch, FormatError};

const ROWS: u8 = 0;
const MARKS: u8 = 1;

pub enum Envelope<'a> {
    /// With where the record's next row starts, if it has another.
    Row(Row<'a>, Option<usize>),
    Marks(Epoch, Vec<(usize, Mark)>),
}

pub struct Row<'a> {
    pub sender: usize,
    /// The sender's.
    pub time: Timestamp,
    pub timestamp: Timestamp,
    pub payload: &'a [u8],
}

impl Row<'_> {
    /// Appends it to a record's value, which may be empty so far.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        if out.is_empty() {
            out.extend([FORMAT_VERSION, ROWS]);
        }
        pack::write_unsigned(self.sender as u64, out);
        pack::write_signed(self.timestamp.0, out);
        pack::write_signed(self.time.0.wrapping_sub(self.timestamp.0), out);
        pack::write_bytes(self.payload, out);
    }
}

pub fn write_marks(epoch: Epoch, marks: &[(Partition, Mark)], out: &mut Vec<u8>) {
    out.extend([FORMAT_VERSION, MARKS]);
    pack::write_unsigned(epoch.0, out);
    for (sender, mark) in marks {
        pack::write_unsigned(sender.0.into(), out);
        pack::write_signed(mark.time.0, out);
        pack::write_unsigned(mark.idle_at.map_or(0, |read| read + 1), out);
        out.push(mark.finished.into());
    }
}

/// `from` is where an earlier call said that the next row starts.
#[inline]
pub fn read(value: Option<&[u8]>, from: Option<usize>) -> Result<Envelope<'_>, FormatError> {
    let (what, value) = ("a shuffled record", value.unwrap_or_default());
    check_version(what, value.first().copied().unwrap_or(0))?;
    read_body(value, from).map_err(|error| FormatError::Damaged { what, reason: error.to_string() })
}

#[inline]
fn read_body(value: &[u8], from: Option<usize>) -> Result<Envelope<'_>, Corrupt> {
    let [_version, kind] = pack::read_array(&mut { value })?;
    let input = &mut value.get(from.unwrap_or(2)..).ok_or(Corrupt)?;
    match kind {
        ROWS => {
            let sender = pack::read_unsigned(input)? as usize;
            let timestamp = Timestamp(pack::read_signed(input)?);
            let time = Timestamp(timestamp.0.wrapping_add(pack::read_signed(input)?));
            let row = Row { sender, time, timestamp, payload: pack::read_bytes(input)? };
            Ok(Envelope::Row(row, (!input.is_empty()).then(|| value.len() - input.len())))
        }
        MARKS => {
            let (epoch, mut marks) = (Epoch(pack::read_unsigned(input)?), Vec::new());
            while !input.is_empty() {
                let sender = pack::read_unsigned(input)? as usize;
                let time = Timestamp(pack::read_signed(input)?);
                let idle_at = pack::read_unsigned(input)?.checked_sub(1);
                let finished = pack::read_byte(input)? != 0;
                marks.push((sender, Mark { time, idle_at, finished }));
            }
            Ok(Envelope::Marks(epoch, marks))
        }
        _ => Err(Corrupt),
    }
}
