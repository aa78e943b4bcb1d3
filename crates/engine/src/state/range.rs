//! Reads a store by range, merging the cache with the committed state.
//!
//! Committed entries are loaded into the cache, whose sorted keys then give the answer. A key that
//! is already cached keeps what it has there, which is newer.

use std::ops::ControlFlow;

use weir_types::key::Sortable;

use super::{Codec, Id, Store};
use crate::flow::Outcome;
use crate::{Direction, State};

/// How many entries a forward read loads, so that the reads after it find theirs cached.
const READ_AHEAD: usize = 256;

/// The keys from `from` up to, and not including, `to`.
pub(super) struct Span {
    from: Vec<u8>,
    to: Vec<u8>,
}

impl<C: Codec> Store<C> {
    /// The lowest key with a value from `from` up to, and not including, `to`.
    pub fn first(
        &mut self,
        from: &[u8],
        to: Option<&[u8]>,
        state: &dyn State,
    ) -> Outcome<Option<Id>> {
        if to.is_some_and(|to| to <= from) {
            return Ok(None);
        }
        let found = self.first_cached(from, to);
        // Only a committed key before this one can change the answer.
        let limit = found.map(|id| self.key(id)).or(to).unwrap_or(&self.cached_from);
        let limit = limit.min(&self.cached_from);
        let is_loaded = |span: &Span| *span.from <= *from && *limit <= *span.to;
        if limit <= from || self.loaded.as_ref().is_some_and(is_loaded) {
            return Ok(found);
        }
        let end = self.uncached_end(to);
        let last = self.load_range(from, &end, Direction::Forward, READ_AHEAD, state)?;
        let end = last.map_or(end, |id| [self.key(id), &[0]].concat());
        self.loaded = Some(Span { from: from.to_vec(), to: end });
        Ok(self.first_cached(from, to))
    }

    /// The highest key with a value from `from` up to, and not including, `to`.
    pub fn last(&mut self, from: &[u8], to: &[u8], state: &dyn State) -> Outcome<Option<Id>> {
        if to <= from {
            return Ok(None);
        }
        if *from < *self.cached_from {
            self.load_range(from, &self.uncached_end(Some(to)), Direction::Backward, 1, state)?;
        }
        let found = self.sorted.range(..Sortable::new(to)).next_back();
        Ok(found.filter(|(key, _)| **key >= Sortable::new(from)).map(|(_, &id)| id))
    }

    fn first_cached(&self, from: &[u8], to: Option<&[u8]>) -> Option<Id> {
        let found = self.sorted.range(Sortable::new(from)..).next();
        found.filter(|(key, _)| to.is_none_or(|to| **key < Sortable::new(to))).map(|(_, &id)| id)
    }

    fn uncached_end(&self, to: Option<&[u8]>) -> Vec<u8> {
        to.unwrap_or(&self.cached_from).min(&self.cached_from).to_vec()
    }

    /// Caches committed entries until `count` of them have a value. Gives the last, if it got there.
    fn load_range(
        &mut self,
        from: &[u8],
        to: &[u8],
        direction: Direction,
        mut count: usize,
        state: &dyn State,
    ) -> Outcome<Option<Id>> {
        let [from, to] = [from, to].map(|key| [self.prefix.as_slice(), key].concat());
        let mut outcome = Ok(None);
        state.scan(&from, Some(&to), direction, &mut |key, mut bytes| {
            let key = &key[1..];
            let id = self.cached(key).map_or_else(
                || self.codec.read(&mut bytes).map(|value| self.admit(key, Some(value), true)),
                Ok,
            );
            count -= usize::from(id.is_ok_and(|id| self.value(id).is_some()));
            if id.is_ok() && count > 0 {
                return ControlFlow::Continue(());
            }
            outcome = id.map(Some);
            ControlFlow::Break(())
        })?;
        Ok(outcome?)
    }
}
