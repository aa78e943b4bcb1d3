//! A broker with the standard authorizer, and a listener for each way of authenticating.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use weir_kafka::{Connection, Tls};
use weir_tests::{Broker, Listener, output, own_address};

/// Of every user of PLAIN.
pub const PASSWORD: &str = "pass word+=/ü";
/// Besides `weir`, who may do anything, there are `user0` and so on, who need ACLs.
pub const USERS: usize = 20;

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/clients");
const LISTENERS: [(&str, &str); 6] = [
    ("TLS", "SSL"),
    ("MTLS", "SSL"),
    ("LOGIN", "SASL_SSL"),
    ("OAUTH", "SASL_SSL"),
    ("MSK", "SASL_SSL"),
    ("BARE", "SASL_PLAINTEXT"),
];

pub struct Secured {
    /// Where anyone may do anything.
    pub open_address: String,
    listeners: Vec<Listener>,
    broker: Broker,
}

impl Secured {
    pub fn start() -> Result<Self> {
        // Nothing else has this address, so all its ports are free.
        let host = own_address()?.ip();
        let listeners = LISTENERS.into_iter().zip(19_093..).map(|((name, protocol), port)| {
            let address = SocketAddr::new(host, port);
            Listener { name, protocol, bound: address, advertised: address }
        });
        let (listeners, broker) = (listeners.collect(), Broker::new()?);
        let mut this = Self { open_address: String::new(), listeners, broker };
        this.certify("ca", None, "basicConstraints=critical,CA:TRUE")?;
        this.certify("stranger", None, "basicConstraints=critical,CA:TRUE")?;
        this.certify("broker", Some("ca"), &format!("subjectAltName=IP:{host}"))?;
        this.certify("weir", Some("ca"), "extendedKeyUsage=clientAuth")?;
        fs::write(this.path("broker.pem"), this.read("broker.key")? + &this.read("broker.crt")?)?;

        let jars = PathBuf::from(environment("WEIR_CACHE")?).join("kafka/*");
        let mut javac = Command::new("javac");
        javac.args(["-Xlint:all,-path", "-Werror", "-cp"]).arg(jars).arg("-d").arg(this.path(""));
        output(javac.arg(format!("{CLIENTS}/MskValidator.java")))?;
        this.open_address = this.broker.start_with(&this.listeners, &this.settings()?)?;
        Ok(this)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.broker.path(name)
    }

    pub fn read(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.path(name))?)
    }

    /// It trusts the broker's authority, if the listener has TLS, and has no credentials.
    pub fn connection(&self, listener: &str) -> Result<Connection> {
        let listener = self.listeners.iter().find(|it| it.name == listener);
        let Listener { protocol, bound, .. } = listener.context("no such listener")?;
        let tls = Tls { ca: Some(self.path("ca.crt")), ..Tls::default() };
        let tls = protocol.ends_with("SSL").then_some(tls);
        Ok(Connection { tls, ..Connection::plain(&bound.to_string()) })
    }

    /// Runs a command of `administer.py`.
    pub fn administer(&self, command: &str, argument: Value) -> Result<()> {
        let mut python = Command::new(environment("WEIR_TEST_PYTHON")?);
        python.arg(format!("{CLIENTS}/administer.py"));
        output(python.args([&self.open_address, command, &argument.to_string()])).map(drop)
    }

    /// Writes `NAME.crt` and `NAME.key`.
    fn certify(&self, name: &str, authority: Option<&str>, extension: &str) -> Result<()> {
        let signer =
            authority.map(|it| format!("-CA {it}.crt -CAkey {it}.key")).unwrap_or_default();
        let arguments = format!(
            "req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2
             -subj /CN={name} -addext {extension} -out {name}.crt -keyout {name}.key {signer}"
        );
        let mut openssl = Command::new("openssl");
        output(openssl.current_dir(self.path("")).args(arguments.split_whitespace())).map(drop)
    }

    fn settings(&self) -> Result<String> {
        let (keys, authority) = (self.path("broker.pem"), self.path("ca.crt"));
        let (keys, authority) = (keys.display(), authority.display());
        // The file is read as Latin-1.
        let password = PASSWORD.replace('ü', "\\u00fc");
        let users = (0..USERS).map(|n| format!("user{n}")).chain(["weir".to_owned()]);
        let users: String = users.map(|user| format!(" user_{user}=\"{password}\"")).collect();
        let module = |name| format!("org.apache.kafka.common.security.{name}LoginModule required");
        let (plain, scram) = (module("plain.Plain") + &users, module("scram.Scram"));
        let bearer =
            module("oauthbearer.OAuthBearer") + " unsecuredLoginStringClaim_sub=\"broker\"";
        let python = environment("WEIR_TEST_PYTHON")?;
        Ok(format!(
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
             super.users=User:ANONYMOUS;User:weir;User:CN=weir
             ssl.keystore.type=PEM
             ssl.keystore.location={keys}
             ssl.truststore.type=PEM
             ssl.truststore.location={authority}
             listener.name.mtls.ssl.client.auth=required
             listener.name.bare.sasl.enabled.mechanisms=PLAIN
             listener.name.bare.plain.sasl.jaas.config={plain};
             listener.name.login.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
             listener.name.login.plain.sasl.jaas.config={plain};
             listener.name.login.scram-sha-256.sasl.jaas.config={scram};
             listener.name.login.scram-sha-512.sasl.jaas.config={scram};
             listener.name.login.scram-sha-512.connections.max.reauth.ms=4000
             listener.name.oauth.sasl.enabled.mechanisms=OAUTHBEARER
             listener.name.oauth.oauthbearer.sasl.jaas.config={bearer};
             listener.name.oauth.oauthbearer.connections.max.reauth.ms=3600000
             listener.name.msk.sasl.enabled.mechanisms=OAUTHBEARER
             listener.name.msk.oauthbearer.sasl.server.callback.handler.class=MskValidator
             listener.name.msk.oauthbearer.sasl.jaas.config={bearer} python=\"{python}\" \
               script=\"{CLIENTS}/check_msk_token.py\";"
        ))
    }
}

fn environment(name: &str) -> Result<String> {
    std::env::var(name).context("source scripts/env.sh first")
}
