//! `weir run` on a broker.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use weir_tests::{Namespace, Record, binary};

#[test]
fn a_run_goes_on_from_the_last_and_refuses_an_edit_that_its_state_cannot_take() -> Result<()> {
    let (ns, folder) = (Namespace::new()?, tempfile::tempdir()?);
    let taps = ns.topic("taps").create(3)?;
    let write = |fare| {
        taps.write(
            (0..50).map(|n| Record::json(format!("{n}"), json!({"line": "a", "fare": fare}))),
        )
    };
    let run = |function: &str, options: &[&str]| -> Result<(bool, String)> {
        let resource = |kind, name: &str, sql: String| {
            let metadata = json!({"name": name, "namespace": ns.name});
            let spec = json!({"sql": sql.replace("{ns}", &ns.name)});
            json!({"apiVersion": "weir.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
        };
        let paid = "CREATE STREAM taps (line STRING, fare INT) WITH (kafka_topic='{ns}.taps', value_format='JSON');
                    CREATE STREAM paid WITH (kafka_topic='{ns}.paid') AS SELECT * FROM taps WHERE fare > 0;";
        let takings = format!(
            "CREATE TABLE takings WITH (kafka_topic='{{ns}}.takings')
             AS SELECT line, {function}(fare) AS total FROM paid GROUP BY line;"
        );
        let resources = [
            resource("MaterializedTable", "takings", takings),
            resource("StreamQuery", "paid", paid.into()),
        ];
        fs::write(
            folder.path().join("a.yaml"),
            json!({"kind": "List", "items": resources}).to_string(),
        )?;
        let output = Command::new(binary()?)
            .current_dir(folder.path())
            .args([
                "run",
                "-f",
                "a.yaml",
                "--exit",
                "--show",
                "takings",
                "--bootstrap-servers",
                &ns.broker,
            ])
            .args(options)
            .output()?;
        let text = if output.status.success() { output.stdout } else { output.stderr };
        Ok((
            output.status.success(),
            String::from_utf8(text)?.lines().last().unwrap_or_default().into(),
        ))
    };

    // The second run restores from the changelog, and the third finds the second's store.
    for (fare, total, options) in
        [(1, 50, &[][..]), (2, 150, &["--state", "s"]), (3, 300, &["--state", "s"])]
    {
        write(fare)?;
        assert_eq!(run("SUM", options)?, (true, format!("TAKINGS  LINE=\"a\" TOTAL={total}")));
    }
    let (succeeded, message) = run("MAX", &[])?;
    ensure!(!succeeded && message.contains("cannot go on from its state"), "{message}");
    assert_eq!(ns.topic("paid").read()?.len(), 150);
    Ok(())
}
