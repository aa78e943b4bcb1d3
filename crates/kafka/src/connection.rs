//! How to reach a Kafka cluster, and the librdkafka settings that follow from it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rdkafka::ClientConfig;
use serde::{Deserialize, Serialize};
use weir_formats::{NoRegistry, Registry, RegistryError};
use weir_runtime::LogError;

use crate::{RegistryClient, RegistrySettings, Sasl};

/// The librdkafka settings that users may give. The others hold credentials, name files or
/// programs, or are what the guarantees rest on.
const TUNABLE: &[&str] = &[
    "batch.num.messages",
    "batch.size",
    "broker.address.family",
    "broker.address.ttl",
    "client.dns.lookup",
    "client.id",
    "client.rack",
    "compression.level",
    "compression.type",
    "connections.max.idle.ms",
    "fetch.max.bytes",
    "fetch.min.bytes",
    "fetch.wait.max.ms",
    "linger.ms",
    "max.partition.fetch.bytes",
    "metadata.max.age.ms",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "request.timeout.ms",
    "retry.backoff.max.ms",
    "retry.backoff.ms",
    "socket.connection.setup.timeout.ms",
    "socket.keepalive.enable",
    "socket.receive.buffer.bytes",
    "socket.send.buffer.bytes",
    "ssl.cipher.suites",
    "ssl.endpoint.identification.algorithm",
    "topic.metadata.refresh.interval.ms",
];

/// Credentials are paths of files, which are read whenever a client is made, so they can rotate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Connection {
    pub bootstrap_servers: Vec<String>,
    pub tls: Option<Tls>,
    pub sasl: Option<Sasl>,
    pub schema_registry: Option<RegistrySettings>,
    /// Further librdkafka settings.
    pub settings: BTreeMap<String, String>,
}

/// PEM files. Without `ca`, the system's authorities are trusted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tls {
    pub ca: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    pub username: Name,
    pub password_file: PathBuf,
}

/// The name of a user or client, which some keep as a secret and some do not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Name {
    Value(String),
    File(PathBuf),
}

impl Name {
    pub(crate) fn read(&self) -> Result<String, LogError> {
        match self {
            Self::Value(name) => Ok(name.clone()),
            Self::File(path) => read(path),
        }
    }
}

impl Connection {
    /// With no encryption and no credentials.
    pub fn plain(bootstrap_servers: &str) -> Self {
        let bootstrap_servers = bootstrap_servers.split(',').map(str::to_owned).collect();
        Self { bootstrap_servers, ..Self::default() }
    }

    /// Refuses a setting that users may not give, or whose value librdkafka does not take.
    pub fn check(&self) -> Result<(), String> {
        let mut config = ClientConfig::new();
        for (name, value) in &self.settings {
            if !TUNABLE.contains(&name.as_str()) {
                return Err(format!("`{name}` cannot be set; these can: {}", TUNABLE.join(", ")));
            }
            config.set(name, value);
        }
        config.create_native_config().map(drop).map_err(|error| error.to_string())
    }

    pub fn registry(&self) -> Result<Arc<dyn Registry>, RegistryError> {
        Ok(match &self.schema_registry {
            Some(settings) => Arc::new(RegistryClient::new(settings)?),
            None => Arc::new(NoRegistry),
        })
    }

    /// The settings of a client whose own are `role`.
    pub(crate) fn config(&self, role: &[(&str, &dyn ToString)]) -> Result<ClientConfig, LogError> {
        self.check().map_err(LogError::Refused)?;
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", self.bootstrap_servers.join(","))
            .set("client.id", "weir")
            .set("allow.auto.create.topics", "false")
            .set("enable.metrics.push", "false")
            .set("socket.keepalive.enable", "true")
            .set("reconnect.backoff.max.ms", "2000")
            .set("log.connection.close", "false")
            .set("log_level", "4");
        let protocol = match (&self.sasl, &self.tls) {
            (None, None) => "plaintext",
            (None, Some(_)) => "ssl",
            (Some(_), None) => "sasl_plaintext",
            (Some(_), Some(_)) => "sasl_ssl",
        };
        config.set("security.protocol", protocol);
        if let Some(Tls { ca, certificate, key }) = &self.tls {
            for (name, path) in [("ca", ca), ("certificate", certificate), ("key", key)] {
                if let Some(path) = path {
                    config.set(format!("ssl.{name}.pem"), read(path)?);
                }
            }
        }
        if let Some((mechanism, login)) = self.sasl.as_ref().map(Sasl::mechanism) {
            config.set("sasl.mechanism", mechanism);
            if let Some(Login { username, password_file }) = login {
                config.set("sasl.username", username.read()?);
                config.set("sasl.password", read(password_file)?);
            }
        }
        config.extend(role.iter().map(|(name, value)| ((*name).to_owned(), value.to_string())));
        config.extend(self.settings.clone());
        Ok(config)
    }
}

/// A file's text, without the byte order mark and line ending that editors and `echo` add.
pub(crate) fn read(path: &Path) -> Result<String, LogError> {
    match std::fs::read_to_string(path) {
        Ok(text) => {
            Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
        }
        Err(error) => Err(LogError::Refused(format!("cannot read {}: {error}", path.display()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<(), String> {
        let settings = BTreeMap::from([(name.to_owned(), value.to_owned())]);
        Connection { settings, ..Connection::default() }.check()
    }

    #[test]
    fn settings_that_the_guarantees_rest_on_or_that_load_code_are_refused() {
        for name in ["isolation.level", "acks", "plugin.library.paths", "sasl.password"] {
            assert!(with(name, "x").unwrap_err().contains("cannot be set"), "{name}");
        }
        assert!(with("linger.ms", "soon").unwrap_err().contains("linger.ms"));
        assert!(
            TUNABLE.iter().all(|name| !with(name, "1").is_err_and(|it| it.contains("No such")))
        );
        assert_eq!(with("compression.type", "zstd"), Ok(()));
    }
}
