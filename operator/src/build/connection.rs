//! A KafkaConnection as the clients take it, with each credential as the path of a file.

use std::collections::BTreeSet;
use std::path::Path;

use weir_api::{self as api, KafkaConnectionSpec, SaslMechanism, SecretKey};
use weir_kafka::{BasicAuth, Connection, Mechanism, RegistrySettings, Sasl, Tls};

pub const SECRETS_DIR: &str = "/etc/weir/secrets";

pub fn in_pod(spec: &KafkaConnectionSpec) -> Connection {
    connection(spec, Path::new(SECRETS_DIR))
}

/// `directory` has a file for each of [`secret_keys`], under its [`file_name`].
pub fn connection(spec: &KafkaConnectionSpec, directory: &Path) -> Connection {
    let file = |key: &SecretKey| directory.join(file_name(key));
    let tls = |tls: &api::Tls| Tls {
        ca: tls.ca.as_ref().map(file),
        certificate: tls.certificate.as_ref().map(file),
        key: tls.key.as_ref().map(file),
    };
    Connection {
        bootstrap_servers: spec.bootstrap_servers.clone(),
        tls: spec.tls.as_ref().map(tls),
        sasl: spec.sasl.as_ref().map(|sasl| Sasl {
            mechanism: match sasl.mechanism {
                SaslMechanism::Plain => Mechanism::Plain,
                SaslMechanism::ScramSha256 => Mechanism::ScramSha256,
                SaslMechanism::ScramSha512 => Mechanism::ScramSha512,
            },
            username_file: file(&sasl.login.username),
            password_file: file(&sasl.login.password),
        }),
        schema_registry: spec.schema_registry.as_ref().map(|registry| RegistrySettings {
            url: registry.url.clone(),
            basic_auth: registry.basic_auth.as_ref().map(|login| BasicAuth {
                username_file: file(&login.username),
                password_file: file(&login.password),
            }),
            bearer_token_file: registry.bearer_token.as_ref().map(file),
            tls: registry.tls.as_ref().map(tls),
        }),
        settings: spec.config.clone(),
    }
}

pub fn secret_keys(spec: &KafkaConnectionSpec) -> BTreeSet<&SecretKey> {
    let registry = spec.schema_registry.as_ref();
    let tls = spec.tls.iter().chain(registry.and_then(|it| it.tls.as_ref()));
    let sasl = spec.sasl.iter().map(|sasl| &sasl.login);
    let logins = sasl.chain(registry.and_then(|it| it.basic_auth.as_ref()));
    (tls.flat_map(|tls| [&tls.ca, &tls.certificate, &tls.key]).flatten())
        .chain(logins.flat_map(|login| [&login.username, &login.password]))
        .chain(registry.and_then(|it| it.bearer_token.as_ref()))
        .collect()
}

/// A Secret's name has no underscore, so no two keys share a file. The CRD lets in no slash.
pub fn file_name(SecretKey { secret_name, key }: &SecretKey) -> String {
    format!("{secret_name}_{key}")
}
