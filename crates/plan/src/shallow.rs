//! Stores a tree of any depth as JSON that an ordinary parser accepts.
//!
//! Parsers refuse deep nesting, serde_json past 128 levels, and one level of SQL takes several of
//! JSON. So a tree is stored as a list of pieces, each with the JSON pointer to its place in those
//! before it. Most trees are one piece.

use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// The most levels in a piece, which leaves room for whatever a plan is stored in.
const LEVELS: usize = 64;

pub(crate) fn serialize<S: Serializer>(tree: &impl Serialize, to: S) -> Result<S::Ok, S::Error> {
    let mut pieces = vec![(String::new(), serde_json::to_value(tree).map_err(S::Error::custom)?)];
    let mut next = 0;
    while let Some((pointer, piece)) = pieces.get_mut(next) {
        let mut deeper = Vec::new();
        cut(piece, pointer, LEVELS, &mut deeper);
        pieces.append(&mut deeper);
        next += 1;
    }
    pieces.serialize(to)
}

/// Moves out what lies more than `levels` below `value`. `pointer` is left as it was found.
fn cut(value: &mut Value, pointer: &mut String, levels: usize, deeper: &mut Vec<(String, Value)>) {
    // The names are those of this crate's fields, so none needs escaping.
    let children: Vec<(String, _)> = match value {
        Value::Array(_) | Value::Object(_) if levels == 0 => {
            return deeper.push((pointer.clone(), value.take()));
        }
        Value::Array(items) => (0..).map(|at: usize| at.to_string()).zip(items).collect(),
        Value::Object(fields) => fields.iter_mut().map(|(name, it)| (name.clone(), it)).collect(),
        _ => return,
    };
    let length = pointer.len();
    for (step, child) in children {
        pointer.extend(["/", &step]);
        cut(child, pointer, levels - 1, deeper);
        pointer.truncate(length);
    }
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<T, D::Error> {
    let mut tree = Value::Null;
    for (pointer, piece) in Vec::<(String, Value)>::deserialize(from)? {
        *tree.pointer_mut(&pointer).ok_or_else(|| D::Error::custom("a piece has no place"))? =
            piece;
    }
    T::deserialize(tree).map_err(D::Error::custom)
}
