//! `weir run` on a broker.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use weir_tests::{Namespace, Record, binary};

#[test]
fn a_run_goes_on_from_the_last_and_rebuilds_for_an_edit_only_when_asked() -> Result<()> {
    let (ns, folder) = (Namespace::new()?, tempfile::tempdir()?);
    let taps = ns.topic("taps").create(3)?;
    let write = |fare| {
        taps.write(
            (0..50).map(|n| Record::json(format!("{n}"), json!({"line": "a", "fare": fare}))),
        )
    };
    let run = |function: &str, version: i32, options: &[&str]| -> Result<(bool, String)> {
        let resource = |kind, name: &str, sql: String, version| {
            let metadata = json!({"name": name, "namespace": ns.name});
            let spec = json!({"sql": sql.replace("{ns}", &ns.name), "stateVersion": version});
            json!({"apiVersion": "weir.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
        };
        let paid = "CREATE STREAM taps (line STRING, fare INT) WITH (kafka_topic='{ns}.taps', value_format='JSON');
                    CREATE STREAM paid WITH (kafka_topic='{ns}.paid') AS SELECT * FROM taps WHERE fare > 0;";
        let takings = format!(
            "CREATE TABLE takings WITH (kafka_topic='{{ns}}.takings')
             AS SELECT line, {function}(fare) AS total FROM paid GROUP BY line;"
        );
        let resources = [
            resource("MaterializedTable", "takings", takings, version),
            resource("StreamQuery", "paid", paid.into(), 1),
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
        assert_eq!(run("SUM", 1, options)?, (true, format!("TAKINGS  LINE=\"a\" TOTAL={total}")));
    }
    let (succeeded, message) = run("MAX", 1, &[])?;
    ensure!(!succeeded && message.contains("cannot go on from its state"), "{message}");
    assert_eq!(run("MAX", 2, &[])?, (true, "TAKINGS  LINE=\"a\" TOTAL=3".to_owned()));
    assert_eq!(ns.topic("paid").read()?.len(), 150);
    Ok(())
}
