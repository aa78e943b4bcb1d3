//! The value of a shuffle's record: a row with its sender's time, or several senders' marks.
//!
//! It is a stored format. Event time is in the value, so the broker's clock has no say in it.

use weir_plan::FORMAT_VERSION;
use weir_types::pack::{self, Corrupt};
use weir_types::{Partition, Timestamp};

use super::senders::Mark;
use crate::versioned::check_version;
use crate::{Epoch, FormatError};

const ROW: u8 = 0;
const MARKS: u8 = 1;

pub enum Envelope<'a> {
    Row { sender: usize, time: Timestamp, timestamp: Timestamp, payload: &'a [u8] },
    Marks(Epoch, Vec<(usize, Mark)>),
}

#[inline]
pub fn write_row(
    sender: Partition,
    time: Timestamp,
    timestamp: Timestamp,
    payload: &[u8],
    out: &mut Vec<u8>,
) {
    out.extend([FORMAT_VERSION, ROW]);
    pack::write_unsigned(sender.0.into(), out);
    pack::write_signed(timestamp.0, out);
    pack::write_signed(time.0.wrapping_sub(timestamp.0), out);
    out.extend_from_slice(payload);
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

#[inline]
pub fn read(value: Option<&[u8]>) -> Result<Envelope<'_>, FormatError> {
    let what = "a shuffled record";
    let (version, rest) = value.and_then(<[u8]>::split_first).unwrap_or((&0, &[]));
    check_version(what, *version)?;
    read_body(rest).map_err(|error| FormatError::Damaged { what, reason: error.to_string() })
}

#[inline]
fn read_body(mut bytes: &[u8]) -> Result<Envelope<'_>, Corrupt> {
    let input = &mut bytes;
    match pack::read_byte(input)? {
        ROW => {
            let sender = pack::read_unsigned(input)? as usize;
            let timestamp = Timestamp(pack::read_signed(input)?);
            let time = Timestamp(timestamp.0.wrapping_add(pack::read_signed(input)?));
            Ok(Envelope::Row { sender, time, timestamp, payload: bytes })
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
