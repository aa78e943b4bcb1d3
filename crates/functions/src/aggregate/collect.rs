//! Aggregates that keep a group's values: as a list, or each once with its count.

use indexmap::IndexMap;
use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, Value, key, limits};

use super::canonical::Canonical;
use super::held::Held;
use super::state::{Boxed, List, Stored};
use super::{Done, Fold, Row, UNSEEDABLE, constant_count, elements};
use crate::library::Library;
use crate::{Aggregate, Argument, EvalError, Signature, SignatureError, equal};

const DEFAULT_LIMIT: usize = 1000;

pub(super) fn declare(library: &mut Library) {
    library
        .aggregate(
            "COLLECT_LIST",
            "The values in the order of arrival, NULL among them. It keeps the first `limit`: \
             1,000, or what `ksql.functions.collect_list.limit` says.",
        )
        .folds("value T, [limit CONSTANT INT] -> ARRAY<T>", |_, all| Box::new(Listing(limit(all))))
        .example_over("COLLECT_LIST(x)", "2, NULL, 1, 2", "[2, null, 1, 2]");
    library
        .aggregate(
            "COLLECT_SET",
            "The different values in the order of arrival, NULL among them. It keeps the first \
             `limit`: 1,000, or what `ksql.functions.collect_set.limit` says.",
        )
        .folds("value T, [limit CONSTANT INT] -> ARRAY<T>", |signature, arguments| {
            Box::new(Counting::<false>::new(signature, limit(arguments), |counts, arena| {
                let values = counts.values(arena).map(|(value, _)| value);
                Value::Array(arena.alloc_slice_fill_iter(values))
            }))
        })
        .example_over("COLLECT_SET(x)", "2, NULL, 1, 2", "[2, null, 1]");
    library
        .aggregate("HISTOGRAM", "How often each of the first 1,000 different values occurs.")
        .folds("value STRING -> MAP<STRING, BIGINT>", |signature, _| {
            let counting = Counting::<true>::new(signature, DEFAULT_LIMIT, |counts, arena| {
                let entries = counts.values(arena).map(|(value, n)| (value, Value::BigInt(n)));
                Value::Map(arena.alloc_slice_fill_iter(entries))
            });
            Box::new(Counting { counts_nulls: false, ..counting })
        })
        .example_over("HISTOGRAM(x)", "'a', 'b', NULL, 'a'", "{a=2, b=1}");
    library
        .aggregate("ATTR", "The value that all rows of the group have, or NULL if they differ.")
        .folds("value T -> T", |signature, _| {
            Box::new(Counting::<true>::new(signature, usize::MAX, |counts, arena| {
                let only = counts.values(arena).next().filter(|_| counts.counts.len() == 1);
                only.map_or(Value::Null, |(value, _)| value)
            }))
        })
        .example_over("ATTR(x)", "'EU', 'EU'", "'EU'")
        .example_over("ATTR(x)", "'EU', 'US'", "NULL");
}

/// COUNT(DISTINCT), with all of a group's values in its state.
pub fn count_distinct(arguments: &[Argument]) -> Result<Box<dyn Aggregate>, SignatureError> {
    let signature = crate::resolve("COLLECT_SET", arguments)?;
    let count = |counts: &Counts, _: &_| Value::BigInt(counts.counts.len() as i64);
    let counting = Counting::<true>::new(&signature, usize::MAX, count);
    Ok(Box::new(Counting { counts_nulls: false, ..counting }))
}

/// A negative limit asks for as many as can be had.
fn limit(arguments: &[Argument]) -> usize {
    let limit = constant_count(arguments).map_or(Ok(DEFAULT_LIMIT), usize::try_from);
    limit.unwrap_or(usize::MAX).min(limits::GENERATED_ELEMENTS)
}

/// Keeps up to so many values.
struct Listing(usize);

impl Fold for Listing {
    type State = List<Held>;
    const RETRACTS: bool = true;

    fn add(&self, list: &mut List<Held>, row: Row<'_, '_>) -> Done {
        if list.items().len() < self.0 {
            list.push(Held::new(row.value()));
        }
        Ok(())
    }

    fn retract(&self, list: &mut List<Held>, row: Row<'_, '_>) -> Done {
        let is_it = |held: &Held| held.view(|value| equal(value, row.value()));
        if let Some(position) = list.items().iter().rposition(is_it) {
            list.remove(position);
        }
        Ok(())
    }

    fn seed(&self, list: &mut List<Held>, result: &Value<'_>) -> Done {
        self.add_each(list, elements(result))
    }

    fn merge(&self, list: &mut List<Held>, later: &List<Held>) -> Done {
        let room = self.0.saturating_sub(list.items().len());
        later.items().iter().take(room).for_each(|value| list.push(value.clone()));
        Ok(())
    }

    fn result<'a>(&self, list: &List<Held>, arena: &'a Arena) -> Result<Value<'a>, EvalError> {
        let values = list.items().iter().map(|value| value.get(arena));
        Ok(Value::Array(arena.alloc_slice_fill_iter(values)))
    }
}

/// Stored as a varint count, then each value's canonical key and its count as a zigzag varint.
#[derive(Clone, Debug, Default)]
struct Counts {
    counts: IndexMap<Box<[u8]>, i64, foldhash::fast::RandomState>,
    key_bytes: usize,
}

impl Counts {
    fn change(&mut self, key: &[u8], by: i64, limit: usize) {
        if let Some((position, _, count)) = self.counts.get_full_mut(key) {
            *count = count.saturating_add(by);
            if *count <= 0 {
                self.counts.swap_remove_index(position);
                self.key_bytes -= key.len();
            }
        } else if by > 0 && self.counts.len() < limit {
            self.counts.insert(key.into(), by);
            self.key_bytes += key.len();
        }
    }

    fn values<'a>(&self, arena: &'a Arena) -> impl ExactSizeIterator<Item = (Value<'a>, i64)> {
        self.counts.iter().map(move |(key, &count)| {
            let row = key::read(&mut &*arena.alloc_slice_copy(key), 1, arena);
            (row.expect("the key was written from a value")[0], count)
        })
    }
}

impl Boxed for Counts {}

impl Stored for Counts {
    fn write(&self, out: &mut Vec<u8>) {
        pack::write_unsigned(self.counts.len() as u64, out);
        for (key, count) in &self.counts {
            out.extend_from_slice(key);
            count.write(out);
        }
    }

    fn read(input: &mut &[u8]) -> Result<Self, Corrupt> {
        let (mut counts, arena) = (Self::default(), Arena::new());
        for _ in 0..pack::read_length(input)? {
            let mut rest = *input;
            key::read(&mut rest, 1, &arena)?;
            let key = input.split_off(..input.len() - rest.len()).ok_or(Corrupt)?;
            counts.change(key, i64::read(input)?, usize::MAX);
        }
        Ok(counts)
    }

    fn heap_size(&self) -> usize {
        // An entry has a hash, a key, a count and a place in the index.
        self.counts.capacity() * size_of::<(usize, Box<[u8]>, i64, usize)>() + self.key_bytes
    }
}

type Show = for<'a> fn(&Counts, &'a Arena) -> Value<'a>;

/// Retraction disturbs the order of the values, so an aggregate that shows it cannot retract.
struct Counting<const RETRACTS: bool> {
    limit: usize,
    counts_nulls: bool,
    /// Whether its result has all that later results depend on.
    shows_all: bool,
    show: Show,
    canonical: Canonical,
}

impl<const RETRACTS: bool> Counting<RETRACTS> {
    fn new(signature: &Signature, limit: usize, show: Show) -> Self {
        let shows_all = limit < usize::MAX;
        Self { limit, counts_nulls: true, shows_all, show, canonical: Canonical::new(signature) }
    }

    fn change(&self, counts: &mut Counts, row: Row<'_, '_>, by: i64) -> Done {
        if self.counts_nulls || !row.value().is_null() {
            self.canonical.with(row.value(), |key| counts.change(key, by, self.limit))?;
        }
        Ok(())
    }
}

impl<const RETRACTS: bool> Fold for Counting<RETRACTS> {
    type State = Counts;
    const RETRACTS: bool = RETRACTS;

    fn add(&self, counts: &mut Counts, row: Row<'_, '_>) -> Done {
        self.change(counts, row, 1)
    }

    fn retract(&self, counts: &mut Counts, row: Row<'_, '_>) -> Done {
        self.change(counts, row, -1)
    }

    fn seed(&self, counts: &mut Counts, result: &Value<'_>) -> Done {
        if !self.shows_all {
            return Err(UNSEEDABLE);
        }
        let Value::Map(entries) = result else { return self.add_each(counts, elements(result)) };
        entries.iter().try_for_each(|(value, count)| {
            let count = if let Value::BigInt(count) = *count { count } else { 0 };
            self.change(counts, Row { arguments: &[*value], sequence: 0 }, count)
        })
    }

    fn merge(&self, counts: &mut Counts, later: &Counts) -> Done {
        later.counts.iter().for_each(|(key, &count)| counts.change(key, count, self.limit));
        Ok(())
    }

    fn result<'a>(&self, counts: &Counts, arena: &'a Arena) -> Result<Value<'a>, EvalError> {
        Ok((self.show)(counts, arena))
    }
}
