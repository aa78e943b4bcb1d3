//! Matches the records of two topics by their digests, which wait on disk.
//!
//! Digests are dealt into files by key, and one file is settled at a time. So memory holds a small
//! share of the distinct keys or records, and the time is linear.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use weir_types::{Offset, Partition, Timestamp};

/// Few enough for the limit on open files of any system.
const FILES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Shape {
    Table,
    Stream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

/// The hash of what a key or a value means. Zero stands for none at all.
pub type Digest = u128;

/// A record. Those of one partition come in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub side: Side,
    pub key: Digest,
    pub value: Digest,
    pub partition: Partition,
    pub offset: Offset,
    pub timestamp: Timestamp,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub equal: u64,
    pub changed: u64,
    /// On the left, and on the right.
    pub only: [u64; 2],
    pub keyless: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Difference {
    pub entries: [Option<Entry>; 2],
    /// How many more of the record one stream has than the other.
    pub count: u64,
}

pub struct Ledger {
    shape: Shape,
    files: Vec<BufWriter<File>>,
    keyless: u64,
}

/// What each side has of one key of a table, or of one record of a stream.
#[derive(Default)]
struct Account {
    last: [Option<Entry>; 2],
    counts: [u64; 2],
}

impl Ledger {
    pub fn new(shape: Shape) -> io::Result<Self> {
        let files = (0..FILES).map(|_| tempfile::tempfile().map(BufWriter::new));
        Ok(Self { shape, files: files.collect::<Result<_, _>>()?, keyless: 0 })
    }

    pub fn add(&mut self, entry: Entry) -> io::Result<()> {
        if self.shape == Shape::Table && entry.key == 0 {
            self.keyless += 1;
            return Ok(());
        }
        let (key, value) = self.identity(&entry);
        entry.write(&mut self.files[((key ^ value.rotate_left(64)) % FILES as u128) as usize])
    }

    /// It gives the `limit` differences that are earliest in time.
    pub fn settle(mut self, limit: usize) -> io::Result<(Tally, Vec<Difference>)> {
        let (mut tally, mut differences) =
            (Tally { keyless: self.keyless, ..Tally::default() }, Vec::new());
        for file in std::mem::take(&mut self.files) {
            let mut file = file.into_inner()?;
            file.rewind()?;
            let (mut file, mut accounts) = (BufReader::new(file), BTreeMap::<_, Account>::new());
            while !file.fill_buf()?.is_empty() {
                let entry = Entry::read(&mut file)?;
                accounts.entry(self.identity(&entry)).or_default().add(entry);
            }
            differences
                .extend(accounts.values().filter_map(|it| it.settle(self.shape, &mut tally)));
            differences.sort_by_key(|it: &Difference| {
                it.entries.iter().flatten().map(|it| (it.timestamp, it.partition, it.offset)).min()
            });
            differences.truncate(limit);
        }
        Ok((tally, differences))
    }

    fn identity(&self, entry: &Entry) -> (Digest, Digest) {
        (entry.key, if self.shape == Shape::Table { 0 } else { entry.value })
    }
}

impl Tally {
    /// Tables whose records have no keys have no rows, which is no proof that they are equal.
    pub fn check_compared(&self) -> anyhow::Result<()> {
        let Self { equal, changed, only: [left, right], keyless } = *self;
        anyhow::ensure!(
            keyless == 0 || equal + changed + left + right > 0,
            "no row was compared, and {keyless} records have no key; use --as stream"
        );
        Ok(())
    }
}

impl Account {
    /// Only time tells which of a key's records in two partitions is the later.
    fn add(&mut self, entry: Entry) {
        let last = &mut self.last[entry.side as usize];
        if last.is_none_or(|it| it.partition == entry.partition || it.timestamp <= entry.timestamp)
        {
            *last = Some(entry);
        }
        self.counts[entry.side as usize] += 1;
    }

    fn settle(&self, shape: Shape, tally: &mut Tally) -> Option<Difference> {
        let rows = self.last.map(|last| last.filter(|entry| entry.value != 0));
        let counts = match (shape, rows) {
            (Shape::Stream, _) => self.counts,
            (Shape::Table, [Some(left), Some(right)]) if left.value != right.value => {
                tally.changed += 1;
                return Some(Difference { entries: rows, count: 1 });
            }
            (Shape::Table, _) => rows.map(|row| row.is_some().into()),
        };
        let (side, count) = (usize::from(counts[1] > counts[0]), counts[0].abs_diff(counts[1]));
        tally.equal += counts[0].min(counts[1]);
        tally.only[side] += count;
        let entries = [0, 1].map(|at| self.last[at].filter(|_| at == side));
        (count > 0).then_some(Difference { entries, count })
    }
}

impl Entry {
    fn write(&self, file: &mut impl Write) -> io::Result<()> {
        file.write_all(&[self.side as u8])?;
        file.write_all(&self.key.to_le_bytes())?;
        file.write_all(&self.value.to_le_bytes())?;
        file.write_all(&self.partition.0.to_le_bytes())?;
        file.write_all(&self.offset.0.to_le_bytes())?;
        file.write_all(&self.timestamp.0.to_le_bytes())
    }

    fn read(file: &mut impl Read) -> io::Result<Self> {
        fn bytes<const N: usize>(file: &mut impl Read) -> io::Result<[u8; N]> {
            let mut bytes = [0; N];
            file.read_exact(&mut bytes).map(|()| bytes)
        }
        Ok(Self {
            side: if bytes(file)? == [Side::Left as u8] { Side::Left } else { Side::Right },
            key: Digest::from_le_bytes(bytes(file)?),
            value: Digest::from_le_bytes(bytes(file)?),
            partition: Partition(u32::from_le_bytes(bytes(file)?)),
            offset: Offset(i64::from_le_bytes(bytes(file)?)),
            timestamp: Timestamp(i64::from_le_bytes(bytes(file)?)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each record is its key, value, partition and time.
    fn settle(shape: Shape, sides: [&[(Digest, Digest, u32, i64)]; 2]) -> (Tally, usize) {
        let mut ledger = Ledger::new(shape).unwrap();
        for (side, records) in [Side::Left, Side::Right].into_iter().zip(sides) {
            for (&(key, value, partition, time), offset) in records.iter().zip(0..) {
                let (partition, offset, timestamp) =
                    (Partition(partition), Offset(offset), Timestamp(time));
                ledger.add(Entry { side, key, value, partition, offset, timestamp }).unwrap();
            }
        }
        let (tally, differences) = ledger.settle(2).unwrap();
        (tally, differences.len())
    }

    #[test]
    fn a_table_is_each_key_s_last_row_by_offset_and_across_partitions_by_time() {
        let left = [
            (1, 5, 0, 9),
            (1, 6, 0, 1),
            (2, 7, 0, 9),
            (2, 8, 1, 1),
            (3, 1, 0, 0),
            (3, 0, 0, 0),
            (4, 1, 0, 0),
            (5, 1, 0, 0),
        ];
        let right = [(1, 6, 0, 0), (2, 7, 0, 0), (4, 2, 0, 0), (6, 1, 0, 0), (0, 1, 0, 0)];
        let tally = Tally { equal: 2, changed: 1, only: [1, 1], keyless: 1 };
        assert_eq!(settle(Shape::Table, [&left, &right]), (tally, 2));
    }

    #[test]
    fn tables_of_keyless_records_alone_are_not_called_equal() {
        let check = |left| settle(Shape::Table, [left, &[]]).0.check_compared();
        assert!(check(&[(0, 1, 0, 0)]).unwrap_err().to_string().contains("--as stream"));
        assert!(check(&[(0, 1, 0, 0), (1, 1, 0, 0)]).is_ok() && check(&[]).is_ok());
    }

    #[test]
    fn a_stream_is_its_records_with_their_repeats_in_any_order() {
        let left = [(1, 5, 0, 0), (1, 5, 0, 0), (1, 5, 0, 0), (0, 0, 0, 0), (2, 1, 0, 0)];
        let right = [(2, 1, 1, 7), (1, 5, 0, 0), (0, 0, 0, 0), (5, 1, 0, 0)];
        let tally = Tally { equal: 3, changed: 0, only: [2, 1], keyless: 0 };
        assert_eq!(settle(Shape::Stream, [&left, &right]), (tally, 2));
    }
}
