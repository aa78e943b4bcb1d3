//! The least and the greatest values of a group.

use std::cmp::Ordering;

use weir_types::{Arena, Field, SqlType, Value};

use super::held::Held;
use super::state::List;
use super::{Done, Fold, Row, check_count, count, elements};
use crate::library::Library;
use crate::{Aggregate, Argument, EvalError, Signature};

pub(super) fn declare(library: &mut Library) {
    library
        .aggregate("MIN", "The least value other than NULL.")
        .folds("value ORDERED -> ORDERED", |_, _| Box::new(Extreme(Ordering::Greater)))
        .example_over("MIN(x)", "NULL, 3, 1, 2", "1");
    library
        .aggregate("MAX", "The greatest value other than NULL.")
        .folds("value ORDERED -> ORDERED", |_, _| Box::new(Extreme(Ordering::Less)))
        .example_over("MAX(x)", "3, 8, 5", "8")
        .example_over("MAX(x)", "'pear', 'plum', NULL, 'fig'", "'plum'");
    library
        .aggregate(
            "TOPK",
            "The `k` greatest values other than NULL, from the greatest down. With other columns, \
             each element is a struct of `sort_col`, `col0`, `col1` and so on; of equal values, \
             the earlier comes first.",
        )
        .folds("value ORDERED, k CONSTANT INT -> ARRAY<ORDERED>", top::<false>)
        .rule(check_count)
        .folds("value ORDERED, other ANY..., k CONSTANT INT -> ARRAY<STRUCT>", top::<false>)
        .rule(name_columns)
        .example_over("TOPK(x, 3)", "5, 9, NULL, 1, 9", "[9, 9, 5]")
        .example_over("TOPK(x, -x, 1)", "5, 9", "[Struct{sort_col=9,col0=-9}]");
    library
        .aggregate("TOPKDISTINCT", "The `k` greatest different values, from the greatest down.")
        .folds("value ORDERED, k CONSTANT INT -> ARRAY<ORDERED>", top::<true>)
        .rule(check_count)
        .example_over("TOPKDISTINCT(x, 3)", "5, 9, NULL, 1, 9", "[9, 5, 1]");
}

/// Replaces the value kept when that compares so with a new one.
struct Extreme(Ordering);

impl Extreme {
    #[inline]
    fn offer(&self, best: &mut Held, value: &Value<'_>) -> Done {
        if !value.is_null() && (best.is_null() || best.compare(value) == self.0) {
            best.set(value);
        }
        Ok(())
    }
}

impl Fold for Extreme {
    type State = Held;

    fn is_order_free(&self) -> bool {
        true
    }

    fn add(&self, best: &mut Held, row: Row<'_, '_>) -> Done {
        self.offer(best, row.value())
    }

    fn extreme(&self) -> Option<Ordering> {
        Some(self.0.reverse())
    }

    fn seed(&self, best: &mut Held, result: &Value<'_>) -> Done {
        self.offer(best, result)
    }

    fn merge(&self, best: &mut Held, later: &Held) -> Done {
        later.view(|value| self.offer(best, value))
    }

    fn result<'a>(&self, best: &Held, arena: &'a Arena) -> Result<Value<'a>, EvalError> {
        Ok(best.get(arena))
    }
}

fn name_columns(signature: &mut Signature, arguments: &[Argument]) -> Result<(), String> {
    let others = (0..arguments.len() - 2).map(|position| format!("col{position}"));
    let names = std::iter::once("sort_col".to_owned()).chain(others);
    let fields = names.zip(&signature.parameters).map(|(name, ty)| Field::new(name, ty.clone()));
    signature.returns = SqlType::array(SqlType::Struct(fields.collect()));
    check_count(signature, arguments)
}

struct Top {
    k: usize,
    distinct: bool,
    has_others: bool,
}

fn top<const DISTINCT: bool>(_: &Signature, arguments: &[Argument]) -> Box<dyn Aggregate> {
    Box::new(Top { k: count(arguments), distinct: DISTINCT, has_others: arguments.len() > 2 })
}

/// From the greatest down: each value, and its struct or NULL.
type Ranking = List<(Held, Held)>;

impl Top {
    /// A value that does not make the ranking costs one comparison.
    fn offer(&self, ranking: &mut Ranking, value: &Value<'_>, whole: &Value<'_>) {
        let stays_ahead = |(kept, _): &(Held, Held)| kept.compare(value).is_ge();
        if value.is_null() || ranking.items().get(self.k - 1).is_some_and(stays_ahead) {
            return;
        }
        let place = ranking.items().partition_point(stays_ahead);
        if self.distinct && place > 0 && ranking.items()[place - 1].0.compare(value).is_eq() {
            return;
        }
        let mut entry = ranking.remove(self.k - 1).unwrap_or_default();
        entry.0.set(value);
        entry.1.set(whole);
        ranking.insert(place, entry);
    }
}

impl Fold for Top {
    type State = Ranking;

    fn is_order_free(&self) -> bool {
        !self.has_others
    }

    fn add(&self, ranking: &mut Ranking, row: Row<'_, '_>) -> Done {
        let whole = match row.arguments {
            [columns @ .., _k] if self.has_others => Value::Struct(columns),
            _ => Value::Null,
        };
        self.offer(ranking, row.value(), &whole);
        Ok(())
    }

    fn seed(&self, ranking: &mut Ranking, result: &Value<'_>) -> Done {
        for element in elements(result) {
            match element {
                Value::Struct([value, ..]) if self.has_others => {
                    self.offer(ranking, value, element)
                }
                value => self.offer(ranking, value, &Value::Null),
            }
        }
        Ok(())
    }

    fn merge(&self, ranking: &mut Ranking, later: &Ranking) -> Done {
        for (value, whole) in later.items() {
            value.view(|value| whole.view(|whole| self.offer(ranking, value, whole)));
        }
        Ok(())
    }

    fn result<'a>(&self, ranking: &Ranking, arena: &'a Arena) -> Result<Value<'a>, EvalError> {
        let shown =
            |(value, whole): &(Held, Held)| if self.has_others { whole } else { value }.get(arena);
        Ok(Value::Array(arena.alloc_slice_fill_iter(ranking.items().iter().map(shown))))
    }
}
