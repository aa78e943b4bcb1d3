//! What aggregates keep for a group, in memory and as bytes.
//!
//! The bytes are a stored format. They carry no tag, since the plan says what wrote them.
//!
//! | state | bytes |
//! | --- | --- |
//! | `i64`, `Wide` | a zigzag varint |
//! | `f64` | eight bytes, little-endian |
//! | `Huge` | a length, then big-endian two's complement |
//! | a pair | the first, then the second |
//! | `List` | a varint count, then the items |
//!
//! Other states say how they are stored where they are defined.

use std::any::Any;
use std::collections::VecDeque;
use std::fmt::Debug;

use ethnum::I256;
use weir_types::Decimal;
use weir_types::pack::{self, Corrupt};

use super::held::Held;

/// The state of one aggregate for one group. Only the aggregate that made it can use it.
#[derive(Clone, Debug)]
pub struct Accumulator(Variant);

pub(super) trait Stored: Clone + Debug + Default + Send + 'static {
    fn write(&self, out: &mut Vec<u8>);
    fn read(input: &mut &[u8]) -> Result<Self, Corrupt>;

    /// Takes constant time.
    fn heap_size(&self) -> usize {
        0
    }
}

/// What an accumulator can hold: one of the small states listed below, or any that is `Boxed`.
pub(super) trait State: Stored {
    fn wrap(self) -> Accumulator;
    fn of(accumulator: &Accumulator) -> &Self;
    fn of_mut(accumulator: &mut Accumulator) -> &mut Self;
}

const FOREIGN: &str = "an accumulator is used with the aggregate that made it";

macro_rules! small_states {
    ($($variant:ident($state:ty)),* $(,)?) => {
        #[derive(Clone, Debug)]
        enum Variant {
            $($variant($state),)*
            Boxed(Box<dyn AnyState>),
        }

        impl Accumulator {
            /// The bytes that it holds on the heap. Takes constant time.
            pub fn heap_size(&self) -> usize {
                match &self.0 {
                    $(Variant::$variant(state) => state.heap_size(),)*
                    Variant::Boxed(state) => state.size(),
                }
            }
        }

        $(impl State for $state {
            fn wrap(self) -> Accumulator {
                Accumulator(Variant::$variant(self))
            }

            #[inline]
            fn of(accumulator: &Accumulator) -> &Self {
                let Variant::$variant(state) = &accumulator.0 else { panic!("{FOREIGN}") };
                state
            }

            #[inline]
            fn of_mut(accumulator: &mut Accumulator) -> &mut Self {
                let Variant::$variant(state) = &mut accumulator.0 else { panic!("{FOREIGN}") };
                state
            }
        })*
    };
}

small_states! {
    Count(i64),
    IntegerSum(Wide),
    DoubleSum(f64),
    DecimalSum(Huge),
    IntegerMean((Wide, i64)),
    DoubleMean((f64, i64)),
    Extreme(Held),
    Arrival((i64, Held)),
}

/// Marks a state that lives behind a pointer.
pub(super) trait Boxed: Stored {}

trait AnyState: Any + Debug + Send {
    fn duplicate(&self) -> Box<dyn AnyState>;
    fn size(&self) -> usize;
}

impl<S: Boxed> AnyState for S {
    fn duplicate(&self) -> Box<dyn AnyState> {
        Box::new(self.clone())
    }

    fn size(&self) -> usize {
        size_of::<S>() + self.heap_size()
    }
}

impl Clone for Box<dyn AnyState> {
    fn clone(&self) -> Self {
        self.duplicate()
    }
}

impl<S: Boxed> State for S {
    fn wrap(self) -> Accumulator {
        Accumulator(Variant::Boxed(Box::new(self)))
    }

    fn of(accumulator: &Accumulator) -> &Self {
        let Variant::Boxed(state) = &accumulator.0 else { panic!("{FOREIGN}") };
        (&**state as &dyn Any).downcast_ref().expect(FOREIGN)
    }

    fn of_mut(accumulator: &mut Accumulator) -> &mut Self {
        let Variant::Boxed(state) = &mut accumulator.0 else { panic!("{FOREIGN}") };
        (&mut **state as &mut dyn Any).downcast_mut().expect(FOREIGN)
    }
}

/// 128 bits, without the alignment that would pad every accumulator.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(8))]
pub(super) struct Wide(pub i128);

/// 256 bits, likewise.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(8))]
pub(super) struct Huge(pub I256);

impl Stored for i64 {
    fn write(&self, out: &mut Vec<u8>) {
        pack::write_signed(*self, out);
    }

    fn read(input: &mut &[u8]) -> Result<Self, Corrupt> {
        pack::read_signed(input)
    }
}

impl Stored for f64 {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_le_bytes());
    }

    fn read(input: &mut &[u8]) -> Result<Self, Corrupt> {
        pack::read_array(input).map(f64::from_le_bytes)
    }
}

impl Stored for Wide {
    fn write(&self, out: &mut Vec<u8>) {
        let mut zigzag = ((self.0 << 1) ^ (self.0 >> 127)) as u128;
        while zigzag > u128::from(u64::MAX) {
            out.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        pack::write_unsigned(zigzag as u64, out);
    }

    fn read(input: &mut &[u8]) -> Result<Self, Corrupt> {
        let mut zigzag = 0;
        for shift in (0..128).step_by(7) {
            let byte = pack::read_byte(input)?;
            zigzag |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(Self((zigzag >> 1) as i128 ^ -((zigzag & 1) as i128)));
            }
        }
        Err(Corrupt)
    }
}

impl Stored for Huge {
    fn write(&self, out: &mut Vec<u8>) {
        Decimal::new(self.0, 0).with_be_bytes(|bytes| pack::write_bytes(bytes, out));
    }

    fn read(input: &mut &[u8]) -> Result<Self, Corrupt> {
        let decimal = Decimal::from_be_bytes(pack::read_bytes(input)?, 0).map_err(|_| Corrupt)?;
        Ok(Self(decimal.unscaled()))
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
        self.1.write(out);
    }

    fn read(input: &mut &[u8]) -> Result<Self, Corrupt> {
        Ok((A::read(input)?, B::read(input)?))
    }

    fn heap_size(&self) -> usize {
        self.0.heap_size() + self.1.heap_size()
    }
}

/// Items in order, which knows its size without visiting them.
#[derive(Clone, Debug, Default)]
pub(super) struct List<T> {
    items: VecDeque<T>,
    held_by_items: usize,
}

impl<T: Stored> List<T> {
    pub fn items(&self) -> &VecDeque<T> {
        &self.items
    }

    pub fn push(&mut self, item: T) {
        self.insert(self.items.len(), item);
    }

    pub fn insert(&mut self, position: usize, item: T) {
        self.held_by_items += item.heap_size();
        self.items.insert(position, item);
    }

    pub fn remove(&mut self, position: usize) -> Option<T> {
        let item = self.items.remove(position)?;
        // A clone's items may have less room than those that were counted.
        self.held_by_items = self.held_by_items.saturating_sub(item.heap_size());
        Some(item)
    }
}

impl<T: Stored> Boxed for List<T> {}

impl<T: Stored> Stored for List<T> {
    fn write(&self, out: &mut Vec<u8>) {
        pack::write_unsigned(self.items.len() as u64, out);
        self.items.iter().for_each(|item| item.write(out));
    }

    fn read(input: &mut &[u8]) -> Result<Self, Corrupt> {
        let items = (0..pack::read_length(input)?).map(|_| T::read(input));
        let items: VecDeque<T> = items.collect::<Result<_, _>>()?;
        Ok(Self { held_by_items: items.iter().map(T::heap_size).sum(), items })
    }

    fn heap_size(&self) -> usize {
        self.items.capacity() * size_of::<T>() + self.held_by_items
    }
}
