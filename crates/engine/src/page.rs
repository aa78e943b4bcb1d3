//! Reads committed state in pieces, for work that is too large to do at once.

use std::ops::ControlFlow;

use crate::table::ROWS;
use crate::{Direction, State, StateError};

const ENTRIES: usize = 1_000;

pub struct Page {
    /// Keys and their values.
    pub entries: Vec<(Vec<u8>, Vec<u8>)>,
    /// The key that the next page begins with, if there is one.
    pub next: Option<Vec<u8>>,
}

impl Page {
    /// The first entries from `from` up to, and not including, `to`.
    pub fn read(state: &dyn State, from: &[u8], to: &[u8]) -> Result<Self, StateError> {
        let (mut entries, mut next) = (Vec::new(), None);
        state.scan(from, Some(to), Direction::Forward, &mut |key, value| {
            if entries.len() == ENTRIES {
                next = Some(key.to_vec());
                return ControlFlow::Break(());
            }
            entries.push((key.to_vec(), value.to_vec()));
            ControlFlow::Continue(())
        })?;
        Ok(Self { entries, next })
    }

    /// The same, of the table of results in a task of the last stage.
    pub fn of_results(state: &dyn State, from: &[u8]) -> Result<Self, StateError> {
        Self::read(state, from.max(&[ROWS]), &[ROWS + 1])
    }
}
