//! Functions of maps.

use std::cmp::Ordering;

use weir_types::{Field, SqlType, Value};

use crate::entries::Entries;
use crate::library::Library;

pub(super) fn declare(library: &mut Library) {
    library
        .scalar("MAP_KEYS", "The keys, in no promised order.")
        .code("map MAP<K, V> -> ARRAY<K>", |c| c.new_array(c.map(0)?.iter().map(|&(key, _)| key)))
        .example("MAP_KEYS(MAP('a' := 1))", "[a]");
    library
        .scalar("MAP_VALUES", "The values, in the order of MAP_KEYS.")
        .code("map MAP<K, V> -> ARRAY<V>", |c| {
            c.new_array(c.map(0)?.iter().map(|&(_, value)| value))
        })
        .example("MAP_VALUES(MAP('a' := 1))", "[1]");
    library
        .scalar(
            "MAP_UNION",
            "The entries of both, where those of `b` win. If one is NULL, the other.",
        )
        .code("a MAP<K, V>, b MAP<K, V> -> MAP<K, V>", |call| match (call.map(0), call.map(1)) {
            (Ok(a), Ok(b)) => {
                Ok(Value::Map(Entries::of(a.iter().chain(b).copied(), call.arena).finish()))
            }
            (a, b) => a.or(b).map(Value::Map),
        })
        .example("MAP_UNION(MAP('a' := 1, 'b' := 2), MAP('b' := 3))", "{a=1, b=3}");
    library
        .scalar(
            "AS_MAP",
            "Pairs keys with values, as far as the shorter array goes. A NULL key is left out.",
        )
        .code("keys ARRAY<STRING>, values ARRAY<V> -> MAP<STRING, V>", |call| {
            let pairs = call.array(0)?.iter().copied().zip(call.array(1)?.iter().copied());
            Ok(Value::Map(
                Entries::of(pairs.filter(|(key, _)| !key.is_null()), call.arena).finish(),
            ))
        })
        .example("AS_MAP(ARRAY['a', 'b'], ARRAY[1, 2, 3])", "{a=1, b=2}");
    library
        .scalar(
            "ENTRIES",
            "Each entry as a struct of `K` and `V`, in the order of keys if `sorted`.",
        )
        .code("map MAP<STRING, V>, sorted BOOLEAN -> ARRAY<STRUCT>", |call| {
            let entries = call.collect(call.map(0)?.iter().map(|&(key, value)| [key, value]));
            if call.boolean(1)? {
                entries.sort_unstable_by(|[a, _], [b, _]| a.compare(b).unwrap_or(Ordering::Equal));
            }
            call.new_array(entries.iter().map(|entry| Value::Struct(entry)))
        })
        .rule(|signature, _| {
            if let SqlType::Map(key, value) = signature.parameters[0].clone() {
                let fields = vec![Field::new("K", *key), Field::new("V", *value)];
                signature.returns = SqlType::array(SqlType::Struct(fields));
            }
            Ok(())
        })
        .example("ENTRIES(MAP('b' := 2, 'a' := 1), true)", "[Struct{K=a,V=1}, Struct{K=b,V=2}]");
}
