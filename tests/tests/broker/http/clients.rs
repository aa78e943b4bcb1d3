//! ksqlDB's own clients, unmodified, against `weir run`.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use weir_tests::{Server, binary};

fn run_script(interpreter: &str, script: &str) -> Result<()> {
    let mut run = Command::new(binary()?);
    let mut process =
        run.args(["run", "--quiet", "--listen", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn()?;
    let said = BufReader::new(process.stderr.take().context("it has no standard error")?);
    let mut server = Server::new(String::new(), process)?;
    let mut said = said.lines().map_while(Result::ok);
    let url = said.find_map(|line| line.strip_prefix("serving on ").map(str::to_owned));
    server.url = url.context("`weir run` did not start")?;
    std::thread::spawn(move || said.for_each(drop));

    let mut client = Command::new("timeout");
    client.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("clients"));
    let output = client
        .args(["120", interpreter, script, &server.url])
        .env("no_proxy", "127.0.0.1")
        .output()?;
    ensure!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn python() -> Result<String> {
    std::env::var("WEIR_TEST_PYTHON").context("WEIR_TEST_PYTHON is not set; source scripts/env.sh")
}

#[test]
fn ksqldb_from_pypi_lists_describes_inserts_pulls_pushes_and_closes() -> Result<()> {
    run_script(&python()?, "with_ksqldb.py")
}

#[test]
fn pyksql_from_pypi_reads_the_older_routes() -> Result<()> {
    run_script(&python()?, "with_pyksql.py")
}

#[test]
fn ksqldb_client_from_npm_lists_describes_inserts_pulls_pushes_and_closes() -> Result<()> {
    run_script("node", "with-ksqldb-client.js")
}
