//! With each mechanism, a wrong credential is refused aloud and never repeated, and the right one
//! is taken up by the clients that are already running.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use weir_kafka::{Aws, AwsIdentity, Connection, KafkaLog, Login, Name, OAuth, Sasl, Tls};
use weir_runtime::{Log, LogError, UNSTAMPED};
use weir_tests::{Namespace, Query, Record, Topic, wait_for, wait_until};
use weir_types::Partition;

use super::issuer::{CLIENT_SECRET, Issuer, ROLE, WEB_IDENTITY};
use super::secured::{PASSWORD, Secured};

const WRONG: &str = "not-the-credential";

struct Case {
    connection: Connection,
    credentials: Vec<Credential>,
    /// Part of what is said of the wrong ones.
    refusal: &'static str,
}

struct Credential {
    file: PathBuf,
    right: String,
    wrong: String,
}

/// A query that copies its source.
struct Running {
    source: Topic,
    query: Query,
}

pub fn check_all(broker: &Secured) -> Result<()> {
    let issuer = Issuer::start()?;
    check_certificates(broker)?;
    let file = broker.path("credential");
    let check = |listener, sasl: Sasl, right: &str, refusal| {
        let (right, wrong, name) = (right.to_owned(), WRONG.to_owned(), format!("{sasl:?}"));
        let connection = Connection { sasl: Some(sasl), ..broker.connection(listener)? };
        let credentials = vec![Credential { file: file.clone(), right, wrong }];
        Case { connection, credentials, refusal }.check(broker).context(name)
    };

    let login = || Login { username: Name::Value("weir".into()), password_file: file.clone() };
    let refused = "SASL authentication error";
    broker.administer("password", json!(["weir", PASSWORD]))?;
    check("LOGIN", Sasl::Plain(login()), PASSWORD, refused)?;
    check("LOGIN", Sasl::ScramSha256(login()), PASSWORD, refused)?;
    let mut running = check("LOGIN", Sasl::ScramSha512(login()), PASSWORD, refused)?;
    // The broker's changes first, as when a Secret takes a minute to reach a pod.
    broker.administer("password", json!(["weir", "the next"]))?;
    running.await_complaint(refused)?;
    fs::write(&file, "the next")?;
    running.copy_another()?;

    let oauth = Sasl::OAuth(OAuth {
        token_endpoint: format!("{}/token", issuer.server.url),
        client_id: Name::Value("weir".into()),
        client_secret_file: file.clone(),
        scope: Some("kafka rw".into()),
        audience: None,
        extensions: BTreeMap::from([("logicalCluster".into(), "one".into())]),
        tls: None,
    });
    running = check("OAUTH", oauth, CLIENT_SECRET, "401 Unauthorized (invalid_client)")?;
    let issued = issuer.issued();
    wait_until("the worker renews its token", || Ok(issuer.issued() > issued))?;
    running.copy_another()?;
    drop(running);

    let aws = |identity| Sasl::AwsMskIam(Aws { region: "eu-west-1".into(), identity });
    let id_file = broker.path("key-id");
    fs::write(&id_file, "USERKEYID")?;
    let keys = AwsIdentity::Keys { id_file, secret_file: file.clone(), session_token_file: None };
    check("MSK", aws(keys), "user/secret+key", refused)?;
    let sts_endpoint = issuer.server.url.clone();
    let role = AwsIdentity::Role { arn: ROLE.into(), token_file: file.clone(), sts_endpoint };
    check("MSK", aws(role), WEB_IDENTITY, "(InvalidIdentityToken)").map(drop)
}

fn check_certificates(broker: &Secured) -> Result<()> {
    let credential = |extension, right: &str| -> Result<_> {
        let read = |name| broker.read(&format!("{name}.{extension}"));
        let file = broker.path(&format!("mounted.{extension}"));
        Ok(Credential { file, right: read(right)?, wrong: read("stranger")? })
    };
    // While an authority is being replaced, a Secret holds both.
    let mut ca = credential("crt", "ca")?;
    ca.right = format!("{}{}", ca.wrong, ca.right);
    let tls = Some(Tls { ca: Some(ca.file.clone()), ..Tls::default() });
    let connection = Connection { tls, ..broker.connection("TLS")? };
    let case = Case { connection, credentials: vec![ca], refusal: "certificate verify failed" };
    case.check(broker).context("TLS")?;

    let (certificate, key) = (credential("crt", "weir")?, credential("key", "weir")?);
    let tls = Some(Tls {
        ca: Some(broker.path("ca.crt")),
        certificate: Some(certificate.file.clone()),
        key: Some(key.file.clone()),
    });
    let connection = Connection { tls, ..broker.connection("MTLS")? };
    let case = Case { connection, credentials: vec![certificate, key], refusal: "alert" };
    case.check(broker).context("mutual TLS").map(drop)
}

impl Case {
    fn check(self, broker: &Secured) -> Result<Running> {
        // As an editor on Windows saves it.
        let mount = |text: fn(&Credential) -> &String| {
            self.credentials.iter().try_for_each(|it| {
                let draft = it.file.with_extension("draft");
                fs::write(&draft, format!("\u{feff}{}\r\n", text(it)))?;
                fs::rename(draft, &it.file)
            })
        };
        // This is the operator's part.
        mount(|it| &it.right)?;
        let mut namespace = Namespace::on(broker.open_address.clone())?;
        namespace.connect(self.connection.clone())?;
        let source = namespace.topic("in").create(1)?;
        let request = namespace.plan(
            "CREATE STREAM a (text STRING) WITH (kafka_topic='{ns}.in', value_format='KAFKA');
             CREATE STREAM b WITH (kafka_topic='{ns}.out') AS SELECT * FROM a;",
        )?;
        let query = Query::new(&namespace, namespace.deploy(&request)?)?;
        let mut running = Running { source, query };

        mount(|it| &it.wrong)?;
        let log = KafkaLog::connect(&self.connection)?;
        let said = wait_for("the credentials are refused", || match log.topic("any") {
            Err(LogError::Refused(said)) => Ok(Some(said)),
            other => other.err().map(|_| None).context("they were accepted"),
        })?;
        ensure!(said.contains(self.refusal), "{said}");
        running.query.start()?;
        running.await_complaint(self.refusal)?;

        // A gateway's INSERT is an append.
        mount(|it| &it.right)?;
        let record = weir_types::Record { value: Some(b"text"), ..UNSTAMPED };
        log.append(&running.source.name, Partition(0), record)?;
        running.query.sink.wait_for_records(1)?;

        let said = said + &running.query.workers[0].log();
        let texts = self.credentials.iter().flat_map(|it| [&it.right, &it.wrong]);
        let repeated = texts.flat_map(|it| it.lines()).find(|it| it.len() > 7 && said.contains(it));
        ensure!(repeated.is_none(), "{repeated:?} is in the log");
        Ok(running)
    }
}

impl Running {
    fn await_complaint(&mut self, part: &str) -> Result<()> {
        wait_until(&format!("the worker says `{part}`"), || {
            Ok(self.query.workers[0].complaint()?.is_some_and(|it| it.contains(part)))
        })
    }

    fn copy_another(&mut self) -> Result<()> {
        self.source.write([Record::new("", "text")])?;
        ensure!(self.query.sink.wait_for_records(2)?.len() == 2, "a record was repeated");
        self.query.wait_until_running()
    }
}
