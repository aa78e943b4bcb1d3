//! Functions that choose among their arguments.

use std::cmp::Ordering;

use weir_types::{SqlType, Value};

use super::round::same;
use crate::call::{Call, Outcome};
use crate::library::{Function, Library};
use crate::{common_type, equal};

pub(super) fn declare(library: &mut Library) {
    library
        .scalar("COALESCE", "The first argument that is not NULL.")
        .code("first T, others T... -> T", first_present)
        .example("COALESCE(NULL, 2, 3)", "2");
    library
        .scalar("IFNULL", "`value`, or `otherwise` if that is NULL.")
        .code("value T, otherwise T -> T", first_present)
        .example("IFNULL(CAST(NULL AS STRING), 'none')", "'none'");
    library
        .scalar("NULLIF", "`value`, or NULL if it equals `unwanted`.")
        .code("value T, unwanted T -> T", |call| {
            Ok(if equal(&call.value(0), &call.value(1)) { Value::Null } else { call.value(0) })
        })
        .example("NULLIF(0, 0)", "NULL")
        .example("NULLIF(5, 0)", "5");
    library
        .scalar("AS_VALUE", "Its argument. It copies a key column into the value of a row.")
        .code("key T -> T", same)
        .example("AS_VALUE(7)", "7");
    library
        .scalar("GREATEST", "The greatest argument other than NULL. Numbers may be of mixed types.")
        .extreme(Ordering::Greater)
        .example("GREATEST(1, NULL, 2.5)", "2.5")
        .example("GREATEST('b', 'a')", "'b'");
    library
        .scalar("LEAST", "The least argument other than NULL. Numbers may be of mixed types.")
        .extreme(Ordering::Less)
        .example("LEAST(1, NULL, 2.5)", "1");
    library
        .scalar("ELT", "The `n`th of the choices, counting from 1, or NULL if there is none.")
        .code("n INT, choices STRING... -> STRING", |call| {
            Ok(usize::try_from(call.int(0)?)
                .ok()
                .filter(|&n| n > 0)
                .map_or(Value::Null, |n| call.value(n)))
        })
        .example("ELT(2, 'low', 'high')", "'high'")
        .example("ELT(0, 'low', 'high')", "NULL");
    library
        .scalar("FIELD", "The place of `text` among the choices, counting from 1, or 0.")
        .code("text STRING, choices STRING... -> INT", |call| {
            let is_it = |&n: &usize| call.text(0).is_ok() && call.value(n) == call.value(0);
            Ok(Value::Int((1..call.values.len()).find(is_it).unwrap_or(0) as i32))
        })
        .example("FIELD('high', 'low', 'high')", "2")
        .example("FIELD(NULL, 'low', NULL)", "0");
}

fn first_present<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    Ok(call.values.iter().copied().find(|value| !value.is_null()).unwrap_or_default())
}

/// The value, other than NULL, that compares as `wanted` with the others.
pub(super) fn extreme<'a>(values: &[Value<'a>], wanted: Ordering) -> Outcome<'a> {
    let present = values.iter().copied().filter(|value| !value.is_null());
    let better =
        |best, next: Value<'a>| if next.compare(&best) == Some(wanted) { next } else { best };
    Ok(present.reduce(better).unwrap_or_default())
}

impl Function {
    fn extreme(&mut self, wanted: Ordering) -> &mut Self {
        for shape in [
            "first INT, others INT... -> INT",
            "first BIGINT, others BIGINT... -> BIGINT",
            "first DOUBLE, others DOUBLE... -> DOUBLE",
            "first STRING, others STRING... -> STRING",
            "first BYTES, others BYTES... -> BYTES",
            "first DATE, others DATE... -> DATE",
            "first TIME, others TIME... -> TIME",
            "first TIMESTAMP, others TIMESTAMP... -> TIMESTAMP",
            "first DECIMAL, others DECIMAL... -> DECIMAL",
        ] {
            self.code(shape, move |call| extreme(call.values, wanted));
        }
        self.rule(|signature, arguments| {
            let widest = arguments.iter().try_fold(SqlType::Null, |ty, a| common_type(&ty, a.ty()));
            // Only NULL is cast to it: as in ksqlDB, the chosen one keeps its scale.
            signature.returns = widest.ok_or("the arguments must all be numbers")?;
            for (parameter, argument) in signature.parameters.iter_mut().zip(arguments) {
                if *argument.ty() == SqlType::Null {
                    *parameter = signature.returns.clone();
                }
            }
            Ok(())
        })
    }
}
