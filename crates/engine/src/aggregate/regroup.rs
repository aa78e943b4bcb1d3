//! Groups a table: each change leaves the group of the key's old row, and joins that of the new.

use std::rc::Rc;

use weir_types::{key, pack};

use crate::expression::Expression;
use crate::flow::{Change, Next, Operator, Outcome, Side};
use crate::state::{Opener, Order, Packed, Part, Rows, Store};
use crate::stateless::group_key;
use crate::table::KeyLayout;

pub(crate) struct Regroup {
    group: Rc<[Expression]>,
    layout: KeyLayout,
    /// For each key whose row is in a group: the group's canonical key, then the row.
    members: Store<Rows>,
    buffer: Vec<u8>,
}

impl Regroup {
    pub fn open(
        group: Rc<[Expression]>,
        layout: KeyLayout,
        opener: &mut Opener<'_>,
    ) -> Outcome<Self> {
        let members = Store::open(Rc::new(Rows), Order::None, opener)?;
        Ok(Self { group, layout, members, buffer: Vec::new() })
    }
}

impl Operator for Regroup {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let id = self.members.place(self.layout.write(change, &mut self.buffer), next.cx.state)?;
        let group = group_key(&self.group, change, next.failures);
        self.buffer.clear();
        key::write(group.unwrap_or_default(), &mut self.buffer);
        let group_length = self.buffer.len();
        let new = group.and(change.row).map(|row| {
            pack::write_row(row, &mut self.buffer);
            Packed::from_bytes(&self.buffer)
        });
        let old = self.members.edit(id, |member| std::mem::replace(member, new));

        let grouped = Change { window: None, ..*change };
        if let Some(old) = &old {
            let mut note = old.bytes();
            let key = key::read(&mut note, self.group.len(), change.arena)?;
            if group.is_some() && old.bytes().starts_with(&self.buffer[..group_length]) {
                return next.push(&Change { key, note, ..grouped });
            }
            next.push(&Change { key, row: None, note, ..grouped })?;
        }
        group.map_or(Ok(()), |key| next.push(&Change { key, ..grouped }))
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        vec![&mut self.members]
    }
}
