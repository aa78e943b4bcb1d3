//! Rewrites a table's rows after an edit of the filters and projections above its state.

use std::rc::Rc;

use weir_plan::Plan;
use weir_types::Arena;

use crate::flow::{Change, Next, Outcome};
use crate::table::Readable;
use crate::{BuildError, Page, build};

/// Two plans that derive a table's rows from the same state.
pub struct Correction {
    old: Rc<dyn Readable>,
    new: Rc<dyn Readable>,
    /// Equal rows would be written alike.
    has_same_sink: bool,
}

impl Correction {
    pub fn new(old: &Plan, new: &Plan) -> Result<Self, BuildError> {
        let has_same_sink = old.sink == new.sink;
        Ok(Self { old: build::readable(old)?, new: build::readable(new)?, has_same_sink })
    }

    pub(crate) fn apply(&self, page: &Page, sink: &mut Next<'_, '_>) -> Outcome {
        let mut arena = Arena::new();
        for (key, value) in &page.entries {
            arena.reset();
            let before = self.old.stored(&key[1..], value, &arena, &Default::default())?;
            let now = self.new.stored(&key[1..], value, &arena, sink.failures)?;
            let varies = before.varies || now.varies;
            let is_same = self.has_same_sink && !varies && before.change.row == now.change.row;
            let shown = now.change.row.is_some();
            // A window that has yet to close goes out in its own time.
            if now.pending || (shown == now.shown && (is_same || !shown)) {
                continue;
            }
            sink.push(&Change { headers: Some(&[]), ..now.change })?;
            if shown != now.shown || varies {
                sink.cx.output.state(key, Some(&self.new.with_row(value, now.change.row)?));
            }
        }
        Ok(())
    }
}
