//! Writes orders, their shipments, and payments.

use anyhow::Result;
use serde_json::json;
use weir_runtime::{Clock, SystemClock};
use weir_tests::{Namespace, Producer, Record};

use super::PARTITIONS;

/// How many orders lie between one and each of its two shipments, of which one comes first.
const DISTANCE: i64 = 150;

pub struct Load {
    orders: Producer,
    shipments: Producer,
    payments: Producer,
    started: i64,
    count: i64,
}

impl Load {
    pub fn new(namespace: &Namespace) -> Result<Self> {
        let producer = |name| namespace.topic(name).create(PARTITIONS as i32)?.producer();
        Ok(Self {
            orders: producer("orders")?,
            shipments: producer("shipments")?,
            payments: producer("payments")?,
            started: SystemClock.now().0 - 3_600_000,
            count: 0,
        })
    }

    /// Wherever the input is cut, some pairs have only their order before the cut, and some only
    /// their shipment, which is stamped after the order. Every seventh misses the join's window.
    pub fn write(&mut self, orders: i64, payments: Payments) -> Result<()> {
        for n in self.count..self.count + orders {
            let at = self.started + n;
            self.orders
                .send(&Record::json(format!("o{n}"), json!({"amount": n * 37 % 100})).at(at))?;
            let delay = if n % 7 == 0 { 660_000 } else { 1000 };
            for order in [n - DISTANCE, n + DISTANCE] {
                let shipment = Record::json(format!("o{order}"), json!({"parcel": n}));
                self.shipments.send(&shipment.at(at + delay))?;
            }
            if payments == Payments::Flow {
                // Accounts come and go, so that some have no payment after the switch.
                let payment =
                    json!({"account": format!("a{}", n % 5 * (1 + n / 100)), "amount": n % 90});
                self.payments.send(&Record::json(format!("p{n}"), payment).at(at))?;
            }
        }
        self.count += orders;
        [&self.orders, &self.shipments, &self.payments].into_iter().try_for_each(Producer::flush)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Payments {
    Flow,
    /// So that the repartition topic drains.
    Held,
}
