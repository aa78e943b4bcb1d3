//! APPROX_PERCENTILE: counts values in buckets whose width grows with their magnitude.
//!
//! A bucket is the leading bits of a double, so no rounding differs from one machine to another.

use std::collections::BTreeMap;

use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, Value};

use super::state::{Boxed, Stored};
use super::{Done, Fold, Row};
use crate::library::Library;
use crate::{Argument, EvalError, Signature};

pub(super) fn declare(library: &mut Library) {
    library
        .aggregate(
            "APPROX_PERCENTILE",
            "The least value that `fraction` of the values do not exceed, to within 0.8% and never \
             further from zero. Whole numbers up to 256 are exact. NULL and NaN are passed over. \
             A group keeps at most 4,096 counts, so the error doubles, as often as it must, once \
             its values spread evenly over more than nine powers of ten.",
        )
        .folds("value DOUBLE, fraction CONSTANT DOUBLE -> DOUBLE", |_, arguments| {
            Box::new(Percentile(fraction(arguments).unwrap_or(0.5)))
        })
        .rule(check_fraction)
        .example_over("APPROX_PERCENTILE(x, 0.5)", "9, 1, NULL, 4", "4.0")
        .example_over("APPROX_PERCENTILE(x, 1)", "7, 1001", "1000.0");
}

fn fraction(arguments: &[Argument]) -> Option<f64> {
    match arguments.get(1)?.literal()?.get(&Arena::new()) {
        Value::Double(fraction) => Some(fraction),
        Value::Decimal(fraction) => Some(fraction.to_f64()),
        Value::Int(fraction) => Some(fraction.into()),
        _ => None,
    }
}

fn check_fraction(_: &mut Signature, arguments: &[Argument]) -> Result<(), String> {
    match fraction(arguments) {
        Some(fraction) if (0.0..=1.0).contains(&fraction) => Ok(()),
        _ => Err("the fraction must be from 0 to 1, such as 0.95".to_owned()),
    }
}

/// Leaves a double its exponent, and seven bits of its fraction.
const DROPPED_BITS: u32 = 45;
const BUCKETS: usize = 4096;

/// Stored as `coarseness`, a varint count, then each bucket's step from the last and its count.
#[derive(Clone, Debug, Default)]
struct Sketch {
    /// How many more bits have been dropped, to stay within `BUCKETS`.
    coarseness: u32,
    /// A negative value's bucket is the negative of its magnitude's.
    counts: BTreeMap<i32, i64>,
}

impl Sketch {
    /// `bucket` is of a sketch with this `coarseness`, which is no more than its own.
    fn change(&mut self, bucket: i32, coarseness: u32, by: i64) {
        let bucket = bucket / (1 << (self.coarseness - coarseness));
        let count = self.counts.entry(bucket).or_default();
        *count = count.saturating_add(by);
        if *count <= 0 {
            self.counts.remove(&bucket);
        }
        while self.counts.len() > BUCKETS {
            self.coarsen();
        }
    }

    fn coarsen(&mut self) {
        self.coarseness += 1;
        for (bucket, count) in std::mem::take(&mut self.counts) {
            *self.counts.entry(bucket / 2).or_default() += count;
        }
    }

    fn count(&mut self, value: &Value<'_>, by: i64) -> Done {
        if let Value::Double(value) = *value
            && !value.is_nan()
        {
            let bucket = (value.abs().to_bits() >> DROPPED_BITS) as i32;
            self.change(if value < 0.0 { -bucket } else { bucket }, 0, by);
        }
        Ok(())
    }

    /// The value of a bucket that is nearest to zero.
    fn edge(&self, bucket: i32) -> f64 {
        let bits = u64::from(bucket.unsigned_abs()) << (DROPPED_BITS + self.coarseness);
        f64::from_bits(bits).copysign(bucket.into())
    }
}

impl Boxed for Sketch {}

impl Stored for Sketch {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(self.coarseness as u8);
        pack::write_unsigned(self.counts.len() as u64, out);
        let mut last = 0;
        for (&bucket, count) in &self.counts {
            i64::from(bucket - std::mem::replace(&mut last, bucket)).write(out);
            count.write(out);
        }
    }

    fn read(input: &mut &[u8]) -> Result<Self, Corrupt> {
        let coarseness = u32::from(pack::read_byte(input)?);
        let (mut counts, mut bucket) = (BTreeMap::new(), 0i32);
        for _ in 0..pack::read_length(input)? {
            bucket = bucket.wrapping_add(i64::read(input)? as i32);
            counts.insert(bucket, i64::read(input)?);
        }
        let is_valid = DROPPED_BITS + coarseness < u64::BITS;
        is_valid.then_some(Self { coarseness, counts }).ok_or(Corrupt)
    }

    fn heap_size(&self) -> usize {
        // A B-tree's nodes are about half full.
        2 * self.counts.len() * size_of::<(i32, i64)>()
    }
}

struct Percentile(f64);

impl Fold for Percentile {
    type State = Sketch;
    const RETRACTS: bool = true;

    fn is_order_free(&self) -> bool {
        true
    }

    fn add(&self, sketch: &mut Sketch, row: Row<'_, '_>) -> Done {
        sketch.count(row.value(), 1)
    }

    fn retract(&self, sketch: &mut Sketch, row: Row<'_, '_>) -> Done {
        sketch.count(row.value(), -1)
    }

    fn merge(&self, sketch: &mut Sketch, later: &Sketch) -> Done {
        while sketch.coarseness < later.coarseness {
            sketch.coarsen();
        }
        later.counts.iter().for_each(|(&at, &count)| sketch.change(at, later.coarseness, count));
        Ok(())
    }

    fn result<'a>(&self, sketch: &Sketch, _: &'a Arena) -> Result<Value<'a>, EvalError> {
        // The product can come out a hair above a whole number that it is meant to be.
        let total = sketch.counts.values().sum::<i64>() as f64;
        let mut rank = (total * self.0 * (1.0 - f64::EPSILON)).ceil() as i64;
        let found = sketch.counts.iter().find(|(_, count)| {
            rank -= **count;
            rank <= 0
        });
        Ok(found.map_or(Value::Null, |(&bucket, _)| Value::Double(sketch.edge(bucket))))
    }
}
