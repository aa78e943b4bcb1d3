//! Gathers shuffled rows into records of many, since Kafka's costs are mostly by the record.
//!
//! No reader sees a row before the commit, so holding it until then delays nothing.

use weir_types::{Header, Partition, Record};

use super::envelope::Row;
use crate::{Destination, UNSTAMPED, Writer};

/// Only a single row makes a longer record.
const BUNDLE_BYTES: usize = 4 << 10;

/// By destination and partition.
#[derive(Default)]
pub struct Bundles(Vec<Vec<Bundle>>);

#[derive(Default)]
struct Bundle {
    value: Vec<u8>,
    /// Those of each of its rows.
    headers: Vec<Header>,
}

impl Bundles {
    #[inline]
    pub fn add(
        &mut self,
        (to, partition): (Destination, Partition),
        row: &Row<'_>,
        headers: &[Header],
        writer: &mut dyn Writer,
    ) {
        let bundle = grown_to(grown_to(&mut self.0, to.0), partition.0 as usize);
        let has_others = bundle.headers != headers;
        if has_others || bundle.value.len() + row.payload.len() > BUNDLE_BYTES {
            bundle.send(to, partition, writer);
        }
        if has_others {
            headers.clone_into(&mut bundle.headers);
        }
        row.write(&mut bundle.value);
    }

    pub fn send_all(&mut self, writer: &mut dyn Writer) {
        for (to, bundles) in self.0.iter_mut().enumerate() {
            for (partition, bundle) in (0..).map(Partition).zip(bundles) {
                bundle.send(Destination(to), partition, writer);
            }
        }
    }
}

impl Bundle {
    fn send(&mut self, to: Destination, partition: Partition, writer: &mut dyn Writer) {
        if !self.value.is_empty() {
            let record = Record { value: Some(&self.value), headers: &self.headers, ..UNSTAMPED };
            writer.send(to, partition, record);
            self.value.clear();
            self.value.shrink_to(2 * BUNDLE_BYTES);
        }
    }
}

#[inline]
fn grown_to<T: Default>(all: &mut Vec<T>, index: usize) -> &mut T {
    if all.len() <= index {
        all.resize_with(index + 1, T::default);
    }
    &mut all[index]
}
