//! Seeded input. The seed decides values, the order of fields, the lengths of text and key skew.

use std::fmt::Write;

use fastrand::Rng;
use weir_tests::Record;

/// The event time of each workload's first record.
pub const START: i64 = 1_700_000_000_000;

pub const COLUMNS: &str = "id BIGINT, product STRING, amount BIGINT, status STRING, \
    email STRING, note STRING, created BIGINT";

pub const PRODUCTS: u64 = 100_000;

/// About 150 bytes of JSON.
pub struct Event {
    pub id: u64,
    pub product: u64,
    /// Below 10,000.
    pub amount: i64,
    pub status: &'static str,
    pub email: String,
    /// At least 8 letters.
    pub note: String,
    pub created: i64,
}

pub struct Data {
    pub rng: Rng,
    order: [u8; 7],
    note_length: usize,
    /// 1 is uniform, and more favours low keys.
    skew: f64,
}

impl Data {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut order = [0, 1, 2, 3, 4, 5, 6];
        rng.shuffle(&mut order);
        Self { order, note_length: rng.usize(12..24), skew: 1.0 + rng.f64(), rng }
    }

    /// One of `keys`, with the seed's skew.
    pub fn key(&mut self, keys: u64) -> u64 {
        (self.rng.f64().powf(self.skew) * keys as f64) as u64
    }

    pub fn letters(&mut self, length: usize) -> String {
        (0..length).map(|_| self.rng.lowercase()).collect()
    }

    pub fn event(&mut self, id: u64, created: i64) -> Event {
        let (name, note) = (self.rng.usize(4..10), self.rng.usize(8..self.note_length));
        Event {
            id,
            product: self.key(PRODUCTS),
            amount: self.rng.i64(0..10_000),
            status: ["new", "paid", "shipped", "returned"][self.rng.usize(..4)],
            email: self.letters(name) + "@example.com",
            note: self.letters(note),
            created,
        }
    }

    /// The event as JSON, stamped with its time.
    pub fn record(&self, key: u64, event: &Event) -> Record {
        let mut json = String::with_capacity(192 + event.note.len());
        for field in self.order {
            json.push(if json.is_empty() { '{' } else { ',' });
            let written = match field {
                0 => write!(json, r#""id":{}"#, event.id),
                1 => write!(json, r#""product":"{}""#, name(event.product)),
                2 => write!(json, r#""amount":{}"#, event.amount),
                3 => write!(json, r#""status":"{}""#, event.status),
                4 => write!(json, r#""email":"{}""#, event.email),
                5 => write!(json, r#""note":"{}""#, event.note),
                _ => write!(json, r#""created":{}"#, event.created),
            };
            written.expect("a String takes any text");
        }
        Record::new(name(key), json + "}").at(event.created)
    }
}

/// The text of a key.
pub fn name(key: u64) -> String {
    format!("key-{key}")
}
