//! examples/debezium on a broker, with records in Debezium's own schemas.

mod connector;

use std::fs::{self, File};
use std::process::{Child, Command};

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;
use weir_runtime::{Clock, SystemClock};
use weir_tests::{Namespace, binary, http_client, own_address, wait_for_value};

use self::connector::{Row, Table, bytes, long, nullable, optional, serial};

/// 2024-01-01T00:00:00.123456Z
const PLACED_MICROS: i64 = 1_704_067_200_123_456;
/// 2024-01-31
const DUE_DAYS: i64 = 19_753;

/// `weir run` on the example. Dropping it kills the process.
struct Example {
    process: Child,
    url: String,
    folder: TempDir,
}

impl Example {
    fn start(ns: &Namespace) -> Result<Self> {
        let (folder, address) = (tempfile::tempdir()?, own_address()?.to_string());
        let resources = include_str!("../../../../examples/debezium/resources.yaml")
            .replace("'shop.", &format!("'{}.", ns.name))
            .replace("metadata: {", &format!("metadata: {{namespace: {}, ", ns.name));
        fs::write(folder.path().join("resources.yaml"), resources)?;
        let process = Command::new(binary()?)
            .current_dir(&folder)
            .args(["run", "-f", "resources.yaml", "--quiet", "--listen", &address])
            .args(["--bootstrap-servers", &ns.broker, "--schema-registry", &ns.registry.url])
            .stderr(File::create(folder.path().join("log"))?)
            .spawn()?;
        Ok(Self { process, url: format!("http://{address}/query-stream"), folder })
    }

    /// Waits until a pull query gives these rows.
    fn expect(&self, sql: &str, rows: &[&str]) -> Result<()> {
        let client = http_client().build()?;
        let rows = Some(rows.iter().map(|row| row.to_string()).collect::<Vec<_>>());
        wait_for_value(sql, &rows, || {
            let response = client.post(&self.url).json(&json!({"sql": sql})).send();
            let text = response.and_then(|response| response.error_for_status()?.text());
            Ok(text.ok().map(|text| text.lines().skip(1).map(str::to_owned).collect()))
        })
    }

    fn expect_revenue(&self, country: &str, row: &str) -> Result<()> {
        self.expect(
            &format!("SELECT orders, total FROM revenue WHERE country = '{country}';"),
            &[row],
        )
    }
}

impl Drop for Example {
    fn drop(&mut self) {
        // Neither fails for a child of this process.
        _ = self.process.kill();
        _ = self.process.wait();
        eprint!("{}", fs::read_to_string(self.folder.path().join("log")).unwrap_or_default());
    }
}

fn customer(id: i64, name: &str, country: &str) -> Row {
    [long(id), bytes(name), optional(Some(bytes(country)))].concat()
}

fn order(id: i64, customer: i64, cents: i16) -> Option<Row> {
    let due = optional(Some(long(DUE_DAYS)));
    Some([long(id), long(customer), bytes(cents.to_be_bytes()), long(PLACED_MICROS), due].concat())
}

fn order_columns() -> [Value; 5] {
    let marked = |ty, name| json!({"type": ty, "connect.version": 1, "connect.name": name});
    let money = json!({
        "type": "bytes", "logicalType": "decimal", "scale": 2, "precision": 10, "connect.version": 1,
        "connect.parameters": {"scale": "2", "connect.decimal.precision": "10"},
        "connect.name": "org.apache.kafka.connect.data.Decimal",
    });
    [
        serial(),
        json!({"name": "customer_id", "type": "int"}),
        json!({"name": "total", "type": money}),
        json!({"name": "placed_at", "type": marked("long", "io.debezium.time.MicroTimestamp")}),
        nullable("due_on", marked("int", "io.debezium.time.Date")),
    ]
}

#[test]
fn changes_of_two_tables_join_add_up_and_answer_pull_queries_by_key() -> Result<()> {
    let ns = Namespace::new()?;
    ns.topic("public.customers").create(3)?;
    ns.topic("public.orders").create(3)?;
    let start = SystemClock.now().0 - 60_000;
    let mut columns = vec![
        serial(),
        json!({"name": "name", "type": "string"}),
        nullable("country", json!("string")),
    ];
    let customers = Table::new(&ns, "customers", &columns)?;
    let orders = Table::new(&ns, "orders", &order_columns())?;

    // The snapshot of the customers is newer than these orders.
    for (id, customer, cents) in
        [(10, 1, 2000), (11, 2, 850), (12, 3, 500), (13, 1, 9900), (14, 3, 125)]
    {
        orders.write(start + id, "c", id, None, order(id, customer, cents))?;
    }
    for (id, name, country) in [(1, "Harbour", "GB"), (2, "Linden", "DE"), (3, "Mill", "DE")] {
        customers.write(start + 1000, "r", id, None, Some(customer(id, name, country)))?;
    }
    let example = Example::start(&ns)?;
    example.expect_revenue("GB", "[2,119.00]")?;
    example.expect_revenue("DE", "[3,14.75]")?;

    orders.write(start + 2000, "u", 10, order(10, 1, 2000), order(10, 1, 2400))?;
    orders.write(start + 2001, "d", 13, order(13, 1, 9900), None)?;
    let audit = [(10, 20.0), (10, 4.0), (11, 8.5), (12, 5.0), (13, 99.0), (13, -99.0), (14, 1.25)];
    wait_for_value("every event has its customer", &audit.map(|it| json!(it)).to_vec(), || {
        let rows = ns.topic("order-audit").read()?.into_iter().map(|it| it.value_json());
        let rows = rows.map(|row| row.map(|row| json!([row["ORDER_ID"], row["CHANGE"]])));
        let mut rows = rows.collect::<Result<Vec<_>>>()?;
        rows.sort_by_key(|row| row[0].as_i64());
        Ok(rows)
    })?;

    columns.push(nullable("tier", json!("string")));
    let customers = Table::new(&ns, "customers", &columns)?;
    let row = |id, name, country, tier: Option<&str>| {
        Some([customer(id, name, country), optional(tier.map(bytes))].concat())
    };
    customers.write(
        start + 3000,
        "u",
        2,
        row(2, "Linden", "DE", None),
        row(2, "Linden", "AT", Some("gold")),
    )?;
    customers.write(start + 3001, "d", 3, row(3, "Mill", "DE", None), None)?;
    example.expect_revenue("GB", "[1,24.00]")?;
    example.expect_revenue("AT", "[1,8.50]")?;
    example.expect_revenue("DE", "[0,0.00]")?;

    let by_key = |what: &str, id: i64| format!("SELECT {what} WHERE pk = STRUCT(id := {id});");
    example.expect(&by_key("name, tier FROM customers", 1), &[r#"["Harbour",null]"#])?;
    example.expect(&by_key("name, tier FROM customers", 2), &[r#"["Linden","gold"]"#])?;
    example.expect(&by_key("name FROM customers", 3), &[])?;
    example.expect(&by_key("total FROM orders", 13), &[])?;
    let times = by_key("CAST(placed_at AS STRING), CAST(due_on AS STRING) FROM orders", 10);
    example.expect(&times, &[r#"["2024-01-01T00:00:00.123","2024-01-31"]"#])
}
