//! Keys and rows as the cache holds them: in place while they are short, which spares a pointer.

use std::ops::Deref;

/// As many as fit beside a tag and a length in half a cache line.
const IN_PLACE: usize = 30;

#[derive(Clone)]
pub(super) enum Bytes {
    Short(u8, [u8; IN_PLACE]),
    Long(Box<[u8]>),
}

impl Bytes {
    #[inline]
    pub fn new(bytes: &[u8]) -> Self {
        let mut short = [0; IN_PLACE];
        let Some(room) = short.get_mut(..bytes.len()) else { return Self::Long(bytes.into()) };
        room.copy_from_slice(bytes);
        Self::Short(bytes.len() as u8, short)
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        if let Self::Long(bytes) = self { bytes.len() } else { 0 }
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::Short(0, [0; IN_PLACE])
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Short(length, bytes) => &bytes[..usize::from(*length)],
            Self::Long(bytes) => bytes,
        }
    }
}
