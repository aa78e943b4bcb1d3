//! COUNT_DISTINCT: exact for a small group, and a HyperLogLog sketch for a large one.

use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, Value};

use super::canonical::Canonical;
use super::state::{Boxed, Stored};
use super::{Done, Fold, Row};
use crate::EvalError;
use crate::library::Library;

pub(super) fn declare(library: &mut Library) {
    library
        .aggregate(
            "COUNT_DISTINCT",
            "The number of different values other than NULL. It is exact up to 2,048, and beyond \
             that an estimate with a standard error of 0.8%. A group's state stays within 16 KiB.",
        )
        .folds("value ANY -> BIGINT", |signature, _| {
            Box::new(CountDistinct(Canonical::new(signature)))
        })
        .example_over("COUNT_DISTINCT(x)", "'a', 'b', NULL, 'a'", "2");
}

/// The bits of a hash that choose its register.
const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
/// A register holds one more than the leading zeros of the other bits, or 0 while it is unused.
const RANKS: usize = 64 - INDEX_BITS as usize + 2;
/// This many hashes take the room of the registers.
const EXACT_UP_TO: usize = REGISTERS / 8;

/// Values are known by the XXH3 hash of their canonical key.
#[derive(Clone, Debug)]
enum Sketch {
    /// In ascending order. Stored as a varint count, then eight little-endian bytes for each.
    Hashes(Vec<u64>),
    /// Stored as the varint `REGISTERS`, then a byte for each.
    Registers(Box<Registers>),
}

#[derive(Clone, Debug)]
struct Registers {
    ranks: [u8; REGISTERS],
    /// How many registers have each rank, so that an estimate need not visit them.
    histogram: [u32; RANKS],
}

impl Default for Sketch {
    fn default() -> Self {
        Self::Hashes(Vec::new())
    }
}

impl Sketch {
    fn insert(&mut self, hash: u64) {
        match self {
            Self::Registers(registers) => registers.insert(hash),
            Self::Hashes(hashes) => match hashes.binary_search(&hash) {
                Ok(_) => {}
                Err(position) if hashes.len() < EXACT_UP_TO => hashes.insert(position, hash),
                Err(_) => self.registers().insert(hash),
            },
        }
    }

    /// Gives up the exact count.
    fn registers(&mut self) -> &mut Registers {
        match self {
            Self::Registers(registers) => registers,
            Self::Hashes(hashes) => {
                let mut registers = Registers::new();
                hashes.iter().for_each(|&hash| registers.insert(hash));
                *self = Self::Registers(registers);
                self.registers()
            }
        }
    }
}

impl Registers {
    fn new() -> Box<Self> {
        let histogram = std::array::from_fn(|rank| if rank == 0 { REGISTERS as u32 } else { 0 });
        Box::new(Self { ranks: [0; REGISTERS], histogram })
    }

    fn insert(&mut self, hash: u64) {
        let zeros = (hash << INDEX_BITS).leading_zeros().min(64 - INDEX_BITS);
        self.raise((hash >> (64 - INDEX_BITS)) as usize, zeros as u8 + 1);
    }

    fn raise(&mut self, register: usize, rank: u8) {
        if rank > self.ranks[register] {
            self.histogram[usize::from(self.ranks[register])] -= 1;
            self.histogram[usize::from(rank)] += 1;
            self.ranks[register] = rank;
        }
    }

    fn raise_all(&mut self, ranks: &[u8]) {
        ranks.iter().enumerate().for_each(|(register, &rank)| self.raise(register, rank));
    }

    /// Ertl's improved estimator (2017), which needs no table of biases. Its correction for full
    /// registers is left out: 64-bit hashes never fill them.
    fn estimate(&self) -> i64 {
        let registers = REGISTERS as f64;
        let used = self.histogram[1..].iter().rfold(0.0, |z, &count| (z + f64::from(count)) / 2.0);
        let mut power = f64::from(self.histogram[0]) / registers;
        let (mut unused, mut weight) = (power, 1.0);
        while (1e-12..1.0).contains(&power) {
            power *= power;
            unused += power * weight;
            weight *= 2.0;
        }
        let estimate = registers * registers / (2.0 * 2f64.ln() * (used + registers * unused));
        (estimate.round() as i64).max(EXACT_UP_TO as i64 + 1)
    }
}

impl Boxed for Sketch {}

impl Stored for Sketch {
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Registers(registers) => pack::write_bytes(&registers.ranks, out),
            Self::Hashes(hashes) => {
                pack::write_unsigned(hashes.len() as u64, out);
                out.extend(hashes.iter().flat_map(|hash| hash.to_le_bytes()));
            }
        }
    }

    fn read(input: &mut &[u8]) -> Result<Self, Corrupt> {
        let length = pack::read_length(input)?;
        if length <= EXACT_UP_TO {
            let hashes = (0..length).map(|_| pack::read_array(input).map(u64::from_le_bytes));
            return hashes.collect::<Result<_, _>>().map(Self::Hashes);
        }
        let is_whole =
            |ranks: &&[u8]| length == REGISTERS && ranks.iter().all(|&r| r < RANKS as u8);
        let mut registers = Registers::new();
        registers.raise_all(input.split_off(..length).filter(is_whole).ok_or(Corrupt)?);
        Ok(Self::Registers(registers))
    }

    fn heap_size(&self) -> usize {
        match self {
            Self::Hashes(hashes) => hashes.capacity() * size_of::<u64>(),
            Self::Registers(_) => size_of::<Registers>(),
        }
    }
}

struct CountDistinct(Canonical);

impl Fold for CountDistinct {
    type State = Sketch;

    fn is_order_free(&self) -> bool {
        true
    }

    fn add(&self, sketch: &mut Sketch, row: Row<'_, '_>) -> Done {
        if !row.value().is_null() {
            sketch.insert(self.0.with(row.value(), xxhash_rust::xxh3::xxh3_64)?);
        }
        Ok(())
    }

    fn merge(&self, sketch: &mut Sketch, later: &Sketch) -> Done {
        match later {
            Sketch::Hashes(hashes) => hashes.iter().for_each(|&hash| sketch.insert(hash)),
            Sketch::Registers(later) => sketch.registers().raise_all(&later.ranks),
        }
        Ok(())
    }

    fn result<'a>(&self, sketch: &Sketch, _: &'a Arena) -> Result<Value<'a>, EvalError> {
        Ok(Value::BigInt(match sketch {
            Sketch::Hashes(hashes) => hashes.len() as i64,
            Sketch::Registers(registers) => registers.estimate(),
        }))
    }
}
