//! A KafkaConnection as the clients take it, with each credential as the path of a file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use weir_api::{self as api, KafkaConnectionSpec, SecretKey};
use weir_kafka::{Aws, AwsIdentity, Connection, Login, Name, OAuth, RegistrySettings, Sasl, Tls};

pub const SECRETS_DIR: &str = "/etc/weir/secrets";
/// The file of the service account's token for STS. Unlike a Secret's file, it has no underscore.
pub const WEB_IDENTITY: &str = "web-identity";
/// The API server takes no token of this audience.
pub const WEB_IDENTITY_AUDIENCE: &str = "sts.amazonaws.com";
pub const WEB_IDENTITY_SECONDS: u32 = 3600;

pub fn in_pod(spec: &KafkaConnectionSpec) -> Connection {
    connection(spec, Path::new(SECRETS_DIR))
}

/// `directory` has a file for each of [`secret_keys`], under its [`file_name`], and
/// [`WEB_IDENTITY`] if there is a [`service_account`].
pub fn connection(spec: &KafkaConnectionSpec, directory: &Path) -> Connection {
    Files { directory, named: BTreeSet::new() }.connection(spec)
}

pub fn secret_keys(spec: &KafkaConnectionSpec) -> BTreeSet<&SecretKey> {
    let mut files = Files { directory: Path::new(""), named: BTreeSet::new() };
    files.connection(spec);
    files.named
}

/// A Secret's name has no underscore, so no two keys share a file. The CRD lets in no slash.
pub fn file_name(SecretKey { secret_name, key }: &SecretKey) -> String {
    format!("{secret_name}_{key}")
}

/// The service account whose token assumes the connection's AWS role, if it has one.
pub fn service_account(spec: &KafkaConnectionSpec) -> Option<&str> {
    let Some(api::Sasl::AwsMskIam { aws }) = &spec.sasl else { return None };
    let api::AwsIdentity::Role(role) = &aws.identity else { return None };
    Some(&role.service_account_name)
}

/// The source of a projected volume with which the kubelet keeps that token fresh.
pub fn web_identity(spec: &KafkaConnectionSpec) -> Option<Value> {
    let token = json!({
        "audience": WEB_IDENTITY_AUDIENCE,
        "expirationSeconds": WEB_IDENTITY_SECONDS,
        "path": WEB_IDENTITY,
    });
    service_account(spec).map(|_| json!({"serviceAccountToken": token}))
}

/// Gives each key of a Secret its path, and remembers which keys were named.
struct Files<'a, 'd> {
    directory: &'d Path,
    named: BTreeSet<&'a SecretKey>,
}

impl<'a> Files<'a, '_> {
    fn connection(&mut self, spec: &'a KafkaConnectionSpec) -> Connection {
        Connection {
            bootstrap_servers: spec.bootstrap_servers.clone(),
            tls: self.tls(&spec.tls),
            sasl: spec.sasl.as_ref().map(|sasl| self.sasl(sasl)),
            schema_registry: spec.schema_registry.as_ref().map(|registry| RegistrySettings {
                url: registry.url.clone(),
                basic_auth: registry.basic_auth.as_ref().map(|login| self.login(login)),
                bearer_token_file: self.optional(&registry.bearer_token),
                tls: self.tls(&registry.tls),
            }),
            settings: spec.config.clone(),
        }
    }

    fn sasl(&mut self, sasl: &'a api::Sasl) -> Sasl {
        match sasl {
            api::Sasl::Plain(login) => Sasl::Plain(self.login(login)),
            api::Sasl::ScramSha256(login) => Sasl::ScramSha256(self.login(login)),
            api::Sasl::ScramSha512(login) => Sasl::ScramSha512(self.login(login)),
            api::Sasl::OAuthBearer { oauth } => Sasl::OAuth(OAuth {
                token_endpoint: oauth.token_endpoint.clone(),
                client_id: self.name(&oauth.client_id),
                client_secret_file: self.file(&oauth.client_secret),
                scope: oauth.scope.clone(),
                audience: oauth.audience.clone(),
                extensions: oauth.extensions.clone(),
                tls: self.tls(&oauth.tls),
            }),
            api::Sasl::AwsMskIam { aws: api::Aws { region, identity } } => {
                Sasl::AwsMskIam(Aws { region: region.clone(), identity: self.identity(identity) })
            }
        }
    }

    fn identity(&mut self, identity: &'a api::AwsIdentity) -> AwsIdentity {
        match identity {
            api::AwsIdentity::Keys(keys) => AwsIdentity::Keys {
                id_file: self.file(&keys.access_key_id),
                secret_file: self.file(&keys.secret_access_key),
                session_token_file: self.optional(&keys.session_token),
            },
            api::AwsIdentity::Role(role) => AwsIdentity::Role {
                arn: role.arn.clone(),
                token_file: self.directory.join(WEB_IDENTITY),
                sts_endpoint: role.sts_endpoint.clone(),
            },
        }
    }

    fn tls(&mut self, tls: &'a Option<api::Tls>) -> Option<Tls> {
        tls.as_ref().map(|tls| Tls {
            ca: self.optional(&tls.ca),
            certificate: self.optional(&tls.certificate),
            key: self.optional(&tls.key),
        })
    }

    fn login(&mut self, login: &'a api::Login) -> Login {
        Login { username: self.name(&login.username), password_file: self.file(&login.password) }
    }

    fn name(&mut self, name: &'a api::Name) -> Name {
        match name {
            api::Name::Secret(key) => Name::File(self.file(key)),
            api::Name::Given { value } => Name::Value(value.clone()),
        }
    }

    fn optional(&mut self, key: &'a Option<SecretKey>) -> Option<PathBuf> {
        key.as_ref().map(|key| self.file(key))
    }

    fn file(&mut self, key: &'a SecretKey) -> PathBuf {
        self.named.insert(key);
        self.directory.join(file_name(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::from;

    fn key(key: &str) -> Value {
        json!({"secretName": "s", "key": key})
    }

    /// The files that a pod is given, which must be those that its connection names.
    fn mounted(sasl: Value) -> Vec<String> {
        let spec = from(json!({"bootstrapServers": ["kafka:9093"], "sasl": sasl}));
        let mut files: Vec<_> = secret_keys(&spec).into_iter().map(file_name).collect();
        files.extend(web_identity(&spec).map(|it| from(it["serviceAccountToken"]["path"].clone())));
        let text = json!(in_pod(&spec)).to_string();
        assert_eq!(text.matches(SECRETS_DIR).count(), files.len(), "{text}");
        assert!(files.iter().all(|file| text.contains(&format!("\"{SECRETS_DIR}/{file}\""))));
        files
    }

    #[test]
    fn each_mechanism_mounts_the_files_that_it_reads() {
        let user = json!({"value": "weir"});
        let scram = json!({"mechanism": "SCRAM-SHA-512", "username": user, "password": key("p")});
        assert_eq!(mounted(scram), ["s_p"]);

        let oauth = json!({
            "tokenEndpoint": "https://issuer.invalid",
            "clientId": key("id"),
            "clientSecret": key("secret"),
            "tls": {"ca": key("ca")},
        });
        let oauth = json!({"mechanism": "OAUTHBEARER", "oauth": oauth});
        assert_eq!(mounted(oauth), ["s_ca", "s_id", "s_secret"]);

        let aws = |how: &str, with| json!({"mechanism": "AWS_MSK_IAM", "aws": {"region": "r", how: with}});
        let keys = json!({"accessKeyId": key("id"), "secretAccessKey": key("secret")});
        assert_eq!(mounted(aws("keys", keys)), ["s_id", "s_secret"]);
        let role =
            json!({"arn": "arn:", "serviceAccountName": "a", "stsEndpoint": "https://sts.invalid"});
        assert_eq!(mounted(aws("role", role)), [WEB_IDENTITY]);
    }
}
