//! The commands that a user runs from a laptop, which reaches only the Kubernetes API.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use weir_tests::{Record, wait_for, wait_for_value};

use crate::cluster::{Cluster, mentions};
use crate::scenario::Scenario;

const TAPS: &str = "CREATE STREAM taps (gate STRING KEY, fare INT) \
    WITH (kafka_topic='{ns}.taps', value_format='JSON', partitions=2);";

fn takings(name: &str) -> String {
    format!(
        "CREATE TABLE {name} WITH (kafka_topic='{{ns}}.takings') AS \
         SELECT gate, SUM(fare) AS total FROM taps GROUP BY gate;"
    )
}

impl Cluster {
    /// Its answer, or else why the gateway, which learns of a resource a little late, gave none.
    fn sql(&self, sql: &str) -> String {
        self.weir(&["sql", "--output=csv", "-e", sql]).unwrap_or_else(|error| error.to_string())
    }
}

#[test]
fn status_sql_graph_and_resume_work_through_the_kubeconfig() -> Result<()> {
    Scenario::new("commands").with_gateway().run(|cluster| {
        cluster.patch("kconn/default", json!({"gateway": {"allowInserts": true}}))?;
        cluster.stream("taps", TAPS)?;
        cluster.table("takings", &takings("takings"))?;
        cluster.wait_until_running("mt/takings")?;
        cluster.wait("kconn/default", "Ready", "Connected")?;
        let header = "GATE,TOTAL\n".to_owned();
        wait_for_value(
            "the gateway answers",
            &header,
            || Ok(cluster.sql("SELECT * FROM takings")),
        )?;

        let inserts = "INSERT INTO taps VALUES ('n', 2); INSERT INTO taps VALUES ('n', 3);";
        cluster.weir(&["sql", "-e", inserts])?;
        let totals = header + "n,5\n";
        wait_for_value("the total", &totals, || Ok(cluster.sql("SELECT * FROM takings")))?;
        let pushed = cluster
            .sql("SET 'auto.offset.reset'='earliest'; SELECT fare FROM taps EMIT CHANGES LIMIT 2");
        ensure!(pushed == "FARE\n2\n3\n", "{pushed}");
        mentions(&cluster.weir(&["graph"])?, &["TAPS (stream)\n└── TAKINGS (table)"])?;

        cluster.topic("taps").write([Record::new("n", "not JSON")])?;
        wait_for_value("its partitions and its dead letter", &json!([2, "decode"]), || {
            let detail: Value = cluster.weir(&["status", "mt/takings", "-o", "json"])?.parse()?;
            let inputs = detail["workers"][0]["status"]["inputs"].as_array().map(Vec::len);
            Ok(json!([inputs, detail["deadLetters"][0]["reason"]]))
        })?;

        cluster.kubectl(&["delete", "mt/takings"])?;
        wait_for("what the query left is listed", || {
            let status = cluster.weir(&["status"])?;
            Ok(mentions(&status, &[".TAKINGS.progress", "state-takings-table-0"]).ok())
        })?;

        cluster.table("income", &takings("income"))?;
        cluster.resume("mt/income", "SinkNotEmpty")?;
        cluster.wait_until_running("mt/income")
    })
}
