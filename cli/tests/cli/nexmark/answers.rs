//! What each query gives once all events have come, worked out with plain loops.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::site::{Auction, Bid, Site};

pub struct Answer {
    pub query: &'static str,
    /// The columns of a table's key. A stream has none here.
    pub key: &'static [&'static str],
    /// Each has the query's columns in their order, those of the key first.
    pub rows: Vec<Value>,
}

pub fn all(site: &Site) -> Vec<Answer> {
    let answer = |query, key, rows| Answer { query, key, rows };
    let each = |row: &dyn Fn(&Bid) -> Option<Value>| site.bids.iter().filter_map(row).collect();
    let euros = |bid: &Bid| (bid.price * 908) as f64 / 1000.0;
    let winners = winners(site);
    vec![
        answer("Q0", &[], each(&|b| Some(json!([b.auction, b.bidder, b.price, b.date_time])))),
        answer("Q1", &[], each(&|b| Some(json!([b.auction, b.bidder, euros(b), b.date_time])))),
        answer("Q2", &[], each(&|b| (b.auction % 123 == 0).then(|| json!([b.auction, b.price])))),
        answer("Q3", &["AUCTION"], local_items(site)),
        answer(
            "Q4",
            &["CATEGORY"],
            rows(groups(&winners, |(a, _)| a.category), |category, won| {
                json!([category, mean(won.iter().map(|(_, bid)| bid.price))])
            }),
        ),
        answer("Q5", &["STARTS"], hot_items(site)),
        answer(
            "Q6",
            &["SELLER"],
            rows(groups(&winners, |(a, _)| a.seller), |seller, mut won| {
                won.sort_by_key(|(auction, _)| (Reverse(auction.expires), auction.id));
                json!([seller, mean(won.iter().take(10).map(|(_, bid)| bid.price))])
            }),
        ),
        answer(
            "Q7",
            &["STARTS"],
            rows(groups(&site.bids, |b| window(b.date_time)), |starts, bids| {
                let best = by_price(bids)[0];
                json!([starts, best.auction, best.bidder, best.price])
            }),
        ),
        answer("Q8", &[], new_sellers(site)),
        answer(
            "Q9",
            &["AUCTION"],
            Vec::from_iter(
                winners.iter().map(|(a, b)| json!([a.id, a.seller, a.expires, b.bidder, b.price])),
            ),
        ),
        answer("Q11", &["BIDDER", "WINDOWSTART", "WINDOWEND"], sessions(site)),
        answer(
            "Q13",
            &[],
            each(&|b| {
                let found = site.labels.iter().find(|label| label.id == b.auction % 10_000)?;
                Some(json!([b.auction, b.bidder, b.price, found.label]))
            }),
        ),
        answer(
            "Q14",
            &[],
            each(&|b| {
                // The site is open around midnight.
                let row =
                    json!([b.auction, b.bidder, euros(b), "nightTime", b.url.matches('c').count()]);
                (euros(b) > 1e6 && euros(b) < 5e7).then_some(row)
            }),
        ),
        answer(
            "Q15",
            &["DAY"],
            rows(groups(&site.bids, day), |day, bids| {
                [vec![json!(day)], statistics(&bids)].concat().into()
            }),
        ),
        answer(
            "Q16",
            &["CHANNEL", "DAY"],
            rows(groups(&site.bids, |b| (b.channel, day(b))), |(channel, day), bids| {
                let minutes = bids[bids.len() - 1].date_time / 60_000;
                let minute = format!("{:02}:{:02}", minutes / 60 % 24, minutes % 60);
                [vec![json!(channel), json!(day), json!(minute)], statistics(&bids)].concat().into()
            }),
        ),
        answer(
            "Q17",
            &["AUCTION", "DAY"],
            rows(groups(&site.bids, |b| (b.auction, day(b))), |(auction, day), bids| {
                let (prices, n) = (|| bids.iter().map(|bid| bid.price), statistics(&bids));
                let (lowest, highest, total) =
                    (prices().min(), prices().max(), prices().sum::<i64>());
                json!([
                    auction,
                    day,
                    n[0],
                    n[1],
                    n[2],
                    n[3],
                    lowest,
                    highest,
                    mean(prices()),
                    total
                ])
            }),
        ),
        answer(
            "Q18",
            &["BIDDER", "AUCTION"],
            rows(groups(&site.bids, |b| (b.bidder, b.auction)), |(bidder, auction), bids| {
                let last = bids[bids.len() - 1];
                json!([bidder, auction, last.price, last.date_time])
            }),
        ),
        answer("Q19", &["AUCTION", "PLACE"], top_bids(site)),
        answer(
            "Q20",
            &[],
            each(&|b| {
                let a = site.auctions.iter().find(|it| it.id == b.auction && it.category == 10)?;
                Some(json!([b.auction, b.bidder, b.price, a.item, a.reserve, a.seller]))
            }),
        ),
        answer(
            "Q21",
            &[],
            each(&|b| Some(json!([b.auction, b.bidder, b.price, b.channel, channel_id(b)?]))),
        ),
        answer(
            "Q22",
            &[],
            each(&|b| {
                let parts: Vec<_> = b.url.split('/').collect();
                Some(json!([b.auction, b.bidder, b.price, parts[3], parts[4], parts[5]]))
            }),
        ),
    ]
}

/// Each group keeps the order of `items`.
pub fn groups<T, K: Ord>(items: &[T], key: impl Fn(&T) -> K) -> BTreeMap<K, Vec<&T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    items.iter().for_each(|item| groups.entry(key(item)).or_default().push(item));
    groups
}

fn rows<K, T>(groups: BTreeMap<K, T>, row: impl Fn(K, T) -> Value) -> Vec<Value> {
    groups.into_iter().map(|(key, group)| row(key, group)).collect()
}

fn mean(prices: impl ExactSizeIterator<Item = i64>) -> f64 {
    let count = prices.len();
    prices.sum::<i64>() as f64 / count as f64
}

fn window(time: i64) -> i64 {
    time - time % 10_000
}

fn day(bid: &Bid) -> &'static str {
    if bid.date_time < 1_772_496_000_000 { "2026-03-02" } else { "2026-03-03" }
}

/// From the highest, and of equal ones the earliest.
fn by_price(mut bids: Vec<&Bid>) -> Vec<&Bid> {
    bids.sort_by_key(|bid| (Reverse(bid.price), bid.date_time));
    bids
}

fn winners(site: &Site) -> Vec<(&Auction, &Bid)> {
    let mut bids = groups(&site.bids, |bid| bid.auction);
    let won = site.auctions.iter().filter_map(|auction| {
        let open = auction.date_time..=auction.expires;
        let bids = by_price(bids.remove(&auction.id)?);
        Some((auction, bids.into_iter().find(|bid| open.contains(&bid.date_time))?))
    });
    won.collect()
}

fn local_items(site: &Site) -> Vec<Value> {
    let row = |auction: &Auction| {
        let seller = site.people.iter().find(|person| person.id == auction.seller)?;
        let is_wanted = auction.category == 10 && ["OR", "ID", "CA"].contains(&seller.state);
        is_wanted.then(|| json!([auction.id, seller.name, seller.city, seller.state]))
    };
    site.auctions.iter().filter_map(row).collect()
}

fn hot_items(site: &Site) -> Vec<Value> {
    let mut windows = BTreeMap::<i64, BTreeMap<i64, i64>>::new();
    for bid in &site.bids {
        for starts in (0..5).map(|hops| (bid.date_time / 2000 - hops) * 2000) {
            *windows.entry(starts).or_default().entry(bid.auction).or_default() += 1;
        }
    }
    rows(windows, |starts, counts| {
        let (auction, bids) =
            counts.into_iter().min_by_key(|&(id, bids)| (Reverse(bids), id)).unwrap();
        json!([starts, auction, bids])
    })
}

fn new_sellers(site: &Site) -> Vec<Value> {
    let opened: BTreeSet<_> =
        site.auctions.iter().map(|it| (it.seller, window(it.date_time))).collect();
    let sellers = site.people.iter().filter(|it| opened.contains(&(it.id, window(it.date_time))));
    sellers.map(|person| json!([person.id, person.name, window(person.date_time)])).collect()
}

fn sessions(site: &Site) -> Vec<Value> {
    let mut rows = Vec::new();
    for (bidder, bids) in groups(&site.bids, |bid| bid.bidder) {
        for session in bids.chunk_by(|a, b| b.date_time - a.date_time <= 10_000) {
            let (first, last) = (session[0], session[session.len() - 1]);
            rows.push(json!([bidder, first.date_time, last.date_time, session.len()]));
        }
    }
    rows
}

/// The bids, the bidders and the auctions: in all, and then in each band of price.
fn statistics(bids: &[&Bid]) -> Vec<Value> {
    let counted: [fn(&Bid) -> i64; 3] = [|bid| bid.date_time, |bid| bid.bidder, |bid| bid.auction];
    let bands = [0..i64::MAX, 0..10_000, 10_000..1_000_000, 1_000_000..i64::MAX];
    let counts = counted.into_iter().flat_map(|value| {
        bands.iter().map(move |band| {
            let values = bids.iter().filter(|bid| band.contains(&bid.price)).map(|bid| value(bid));
            json!(BTreeSet::from_iter(values).len())
        })
    });
    counts.collect()
}

fn top_bids(site: &Site) -> Vec<Value> {
    let auctions = groups(&site.bids, |bid| bid.auction).into_values();
    let places = auctions.flat_map(|bids| by_price(bids).into_iter().zip(1..=10));
    places.map(|(bid, place)| json!([bid.auction, place, bid.bidder, bid.price])).collect()
}

fn channel_id(bid: &Bid) -> Option<String> {
    let known = ["Apple", "Google", "Facebook", "Baidu"].iter().position(|it| *it == bid.channel);
    let mut parameters = bid.url.split(['?', '&']);
    let given = parameters.find_map(|it| it.strip_prefix("channel_id=")).map(str::to_owned);
    known.map(|id| id.to_string()).or(given)
}
