//! Stores a tree of any depth as JSON that an ordinary parser accepts.
//!
//! Parsers refuse deep nesting, serde_json past 128 levels, and one level of SQL takes several of
//! JSON. So a tree is stored as a list of pieces, each with the JSON pointer to its place in those
//! before it. Most trees are one piece.

use std::cell::Cell;
use std::panic::resume_unwind;
use std::thread;

use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// The most levels in a piece, which leaves room for whatever a plan is stored in.
const LEVELS: usize = 64;

/// The code that serde derives has large frames, and the deepest plans would overflow a usual stack.
const STACK_BYTES: usize = 16 << 20;

thread_local! {
    /// A plan's relations are stored in this way too, and need no thread of their own.
    static HAS_LARGE_STACK: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn serialize<S: Serializer>(
    tree: &(impl Serialize + Sync),
    to: S,
) -> Result<S::Ok, S::Error> {
    let pieces = on_large_stack(|| {
        let mut pieces = vec![(String::new(), serde_json::to_value(tree)?)];
        let mut next = 0;
        while let Some((pointer, piece)) = pieces.get_mut(next) {
            let mut deeper = Vec::new();
            cut(piece, pointer, LEVELS, &mut deeper);
            pieces.append(&mut deeper);
            next += 1;
        }
        Ok(pieces)
    });
    pieces.map_err(S::Error::custom)?.serialize(to)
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

pub(crate) fn deserialize<'de, D: Deserializer<'de>, T: DeserializeOwned + Send>(
    from: D,
) -> Result<T, D::Error> {
    let pieces = Vec::<(String, Value)>::deserialize(from)?;
    let (mut tree, is_deep) = (Value::Null, pieces.len() > 1);
    for (pointer, piece) in pieces {
        *tree.pointer_mut(&pointer).ok_or_else(|| D::Error::custom("a piece has no place"))? =
            piece;
    }
    let read = || T::deserialize(tree);
    if is_deep { on_large_stack(read) } else { read() }.map_err(D::Error::custom)
}

fn on_large_stack<T: Send>(
    work: impl FnOnce() -> serde_json::Result<T> + Send,
) -> serde_json::Result<T> {
    if HAS_LARGE_STACK.get() {
        return work();
    }
    let work = || {
        HAS_LARGE_STACK.set(true);
        work()
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.map_err(serde_json::Error::io)?.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}
