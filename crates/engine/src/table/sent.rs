//! The row that went out for an entry, where its state would not give the same one again.

use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, Schema};

use crate::flow::Row;

/// Tells a table's columns from those that it had before an edit. It is stored, so no build may
/// work it out another way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Edition(u64);

impl Edition {
    /// FNV-1a of the columns' names and types.
    pub fn of(schema: &Schema) -> Self {
        let mix = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        Self(schema.to_string().bytes().fold(0x811c_9dc5, mix).into())
    }
}

pub(crate) struct Sent {
    edition: Edition,
    row: Vec<u8>,
}

impl Sent {
    pub fn new(edition: Edition, values: Row<'_>) -> Box<Self> {
        let mut row = Vec::new();
        pack::write_row(values, &mut row);
        Box::new(Self { edition, row })
    }

    /// `None` if it has other columns, as it does until an edit has corrected it.
    pub fn row<'a>(
        &'a self,
        edition: Option<Edition>,
        arena: &'a Arena,
    ) -> Result<Option<Row<'a>>, Corrupt> {
        (edition == Some(self.edition)).then(|| pack::read_row(&mut &*self.row, arena)).transpose()
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        pack::write_unsigned(self.edition.0, out);
        pack::write_bytes(&self.row, out);
    }

    pub fn read(input: &mut &[u8]) -> Result<Box<Self>, Corrupt> {
        let edition = Edition(pack::read_unsigned(input)?);
        Ok(Box::new(Self { edition, row: pack::read_bytes(input)?.into() }))
    }

    pub fn size(&self) -> usize {
        size_of::<Self>() + self.row.capacity()
    }
}
