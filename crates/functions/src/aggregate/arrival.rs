//! The first and the last values to arrive in a group.

use weir_types::{Arena, Value};

use super::held::Held;
use super::state::List;
use super::{Done, Fold, Row, check_count, count, elements};
use crate::library::{Function, Library};
use crate::{Argument, EvalError};

pub(super) fn declare(library: &mut Library) {
    library
        .aggregate(
            "EARLIEST_BY_OFFSET",
            "The first value to arrive, or the first `n` in their order. NULL is passed over \
             unless `ignore_nulls` is false.",
        )
        .by_offset::<false>()
        .example_over("EARLIEST_BY_OFFSET(x)", "NULL, 4, 2", "4")
        .example_over("EARLIEST_BY_OFFSET(x, false)", "NULL, 4, 2", "NULL")
        .example_over("EARLIEST_BY_OFFSET(x, 2, false)", "NULL, 4, 2", "[null, 4]");
    library
        .aggregate("LATEST_BY_OFFSET", "As EARLIEST_BY_OFFSET, for the last values to arrive.")
        .by_offset::<true>()
        .example_over("LATEST_BY_OFFSET(x)", "'new', 'paid', NULL", "'paid'")
        .example_over("LATEST_BY_OFFSET(x, 2)", "7, 4, 2, NULL", "[4, 2]");
}

impl Function {
    fn by_offset<const LATEST: bool>(&mut self) -> &mut Self {
        self.folds("value T, [ignore_nulls CONSTANT BOOLEAN] -> T", |_, arguments| {
            Box::new(One(Choice::new(LATEST, arguments)))
        })
        .folds(
            "value T, n CONSTANT INT, [ignore_nulls CONSTANT BOOLEAN] -> ARRAY<T>",
            |_, arguments| Box::new(Several(Choice::new(LATEST, arguments), count(arguments))),
        )
        .rule(check_count)
    }
}

/// A value, after its place in the order of arrival. Places start at 1: 0 means that none arrived.
type Arrival = (i64, Held);

struct Choice {
    latest: bool,
    keeps_nulls: bool,
}

impl Choice {
    fn new(latest: bool, arguments: &[Argument]) -> Self {
        let mut literals = arguments.iter().skip(1).filter_map(Argument::literal);
        let keeps_nulls = literals.any(|flag| flag.get(&Arena::new()) == Value::Boolean(false));
        Self { latest, keeps_nulls }
    }

    /// The place of a row that counts.
    fn place(&self, row: Row<'_, '_>) -> Option<i64> {
        (self.keeps_nulls || !row.value().is_null()).then(|| row.sequence.max(0).saturating_add(1))
    }
}

struct One(Choice);

impl One {
    fn offer(&self, kept: &mut Arrival, place: i64, value: &Value<'_>) {
        if kept.0 == 0 || (place >= kept.0) == self.0.latest {
            kept.0 = place;
            kept.1.set(value);
        }
    }
}

impl Fold for One {
    type State = Arrival;

    fn add(&self, kept: &mut Arrival, row: Row<'_, '_>) -> Done {
        if let Some(place) = self.0.place(row) {
            // A row that is added is the newest, whatever its sequence says.
            self.offer(kept, place.max(kept.0), row.value());
        }
        Ok(())
    }

    fn seed(&self, kept: &mut Arrival, result: &Value<'_>) -> Done {
        self.add_each(kept, &[*result])
    }

    fn merge(&self, kept: &mut Arrival, (place, later): &Arrival) -> Done {
        if *place > 0 {
            later.view(|value| self.offer(kept, *place, value));
        }
        Ok(())
    }

    fn result<'a>(&self, kept: &Arrival, arena: &'a Arena) -> Result<Value<'a>, EvalError> {
        Ok(kept.1.get(arena))
    }
}

/// Keeps so many, in the order of arrival.
struct Several(Choice, usize);

impl Several {
    fn offer(&self, kept: &mut List<Arrival>, place: i64, value: &Value<'_>) {
        let position = kept.items().partition_point(|(earlier, _)| *earlier <= place);
        let (mut entry, position) = match (kept.items().len() < self.1, self.0.latest) {
            (true, _) => (Arrival::default(), position),
            (_, true) if position > 0 => (kept.remove(0).unwrap_or_default(), position - 1),
            (_, false) if position < self.1 => {
                (kept.remove(self.1 - 1).unwrap_or_default(), position)
            }
            _ => return,
        };
        entry.0 = place;
        entry.1.set(value);
        kept.insert(position, entry);
    }
}

impl Fold for Several {
    type State = List<Arrival>;

    fn add(&self, kept: &mut List<Arrival>, row: Row<'_, '_>) -> Done {
        if let Some(place) = self.0.place(row) {
            let newest = kept.items().back().map_or(0, |(place, _)| *place);
            self.offer(kept, place.max(newest), row.value());
        }
        Ok(())
    }

    fn seed(&self, kept: &mut List<Arrival>, result: &Value<'_>) -> Done {
        self.add_each(kept, elements(result))
    }

    fn merge(&self, kept: &mut List<Arrival>, later: &List<Arrival>) -> Done {
        for (place, value) in later.items() {
            value.view(|value| self.offer(kept, *place, value));
        }
        Ok(())
    }

    fn result<'a>(&self, kept: &List<Arrival>, arena: &'a Arena) -> Result<Value<'a>, EvalError> {
        let values = kept.items().iter().map(|(_, value)| value.get(arena));
        Ok(Value::Array(arena.alloc_slice_fill_iter(values)))
    }
}
