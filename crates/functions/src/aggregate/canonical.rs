//! The bytes by which aggregates tell values apart.

use std::cell::RefCell;

use weir_types::{Arena, Value, key};

use crate::cast::Cast;
use crate::{EvalError, Signature};

/// Writes the canonical key of an aggregate's first argument, in room that it reuses.
pub(super) struct Canonical {
    /// Equal decimals have equal keys only at one scale.
    rescale: Cast,
    room: RefCell<(Vec<u8>, Arena)>,
}

impl Canonical {
    pub fn new(signature: &Signature) -> Self {
        let ty = &signature.parameters[0];
        Self {
            rescale: Cast::new(ty, ty).expect("a type casts to itself"),
            room: RefCell::default(),
        }
    }

    pub fn with<R>(
        &self,
        value: &Value<'_>,
        look: impl FnOnce(&[u8]) -> R,
    ) -> Result<R, EvalError> {
        let (bytes, arena) = &mut *self.room.borrow_mut();
        bytes.clear();
        arena.reset();
        key::write(&[self.rescale.apply(*value, arena)?], bytes);
        Ok(look(bytes))
    }
}
