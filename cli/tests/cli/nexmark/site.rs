//! Generates the people, auctions and bids of an auction site.

use fastrand::Rng;
use serde::Serialize;

/// Five minutes before 2 March 2026 ends, so that the bids fall on two days.
const OPENING: i64 = 1_772_495_700_000;

#[derive(Serialize)]
pub struct Person {
    pub id: i64,
    pub name: String,
    pub city: String,
    pub state: &'static str,
    pub date_time: i64,
}

#[derive(Serialize)]
pub struct Auction {
    pub id: i64,
    pub item: String,
    pub reserve: i64,
    pub seller: i64,
    pub category: i64,
    pub date_time: i64,
    pub expires: i64,
}

#[derive(Serialize)]
pub struct Bid {
    pub auction: i64,
    pub bidder: i64,
    pub price: i64,
    pub channel: &'static str,
    pub url: String,
    pub date_time: i64,
}

#[derive(Serialize)]
pub struct Label {
    pub id: i64,
    pub label: String,
    pub rowtime: i64,
}

#[derive(Default)]
pub struct Site {
    pub people: Vec<Person>,
    pub auctions: Vec<Auction>,
    pub bids: Vec<Bid>,
    pub labels: Vec<Label>,
}

impl Site {
    /// The events have distinct times, and take about ten minutes however many they are.
    pub fn generate(events: i64, random: &mut Rng) -> Self {
        let (mut site, mut time) = (Self::default(), OPENING);
        for event in 0..events {
            time += random.i64(1..=1 + 1_200_000 / events);
            match event % 25 {
                0 => site.register(time, random),
                1..=3 => site.open(time, random),
                _ => site.bid(time, random),
            }
        }
        let labelled = site.auctions.iter().map(|it| it.id).filter(|id| id % 3 > 0 && *id < 10_000);
        site.labels =
            labelled.map(|id| Label { id, label: format!("label {id}"), rowtime: 0 }).collect();
        site
    }

    fn register(&mut self, date_time: i64, random: &mut Rng) {
        let id = self.people.len() as i64;
        let state = random.choice(["AZ", "CA", "ID", "OR", "WA", "WY"]).unwrap();
        self.people.push(Person {
            id,
            name: format!("person {id}"),
            city: format!("city {id}"),
            state,
            date_time,
        });
    }

    /// The first person sells much. Another seller is the newest, or one who has yet to register.
    fn open(&mut self, date_time: i64, random: &mut Rng) {
        let (id, newest) = (100 + self.auctions.len() as i64, self.people.len() as i64 - 1);
        self.auctions.push(Auction {
            id,
            item: format!("item {id}"),
            reserve: random.i64(1..1000),
            seller: random.choice([0, newest, newest, newest + 1]).unwrap(),
            category: random.i64(10..13),
            date_time,
            expires: date_time + random.i64(1000..60_000),
        });
    }

    /// Prices repeat, and some bids come after their auction has closed.
    fn bid(&mut self, date_time: i64, random: &mut Rng) {
        let back = random.choice([0, 0, 0, 1, 1, 2, 3, 5]).unwrap();
        let [a, b, c] = [(); 3].map(|()| random.choice(["cats", "clocks", "maps"]).unwrap());
        let query =
            random.choice(["", "?page=2", "?channel_id=71", "?page=2&channel_id=8&x=1"]).unwrap();
        self.bids.push(Bid {
            auction: self.auctions[self.auctions.len().saturating_sub(back + 1)].id,
            bidder: random.i64(0..self.people.len() as i64),
            price: random.i64(1..10) * 10_i64.pow(random.u32(2..8)),
            channel: random
                .choice(["Apple", "Google", "Facebook", "Baidu", "mail", "print"])
                .unwrap(),
            url: format!("https://example.com/{a}/{b}/{c}/item.htm{query}"),
            date_time,
        });
    }
}
