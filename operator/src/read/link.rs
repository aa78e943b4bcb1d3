//! The operator's own clients for one connection, with credentials from its Secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::anyhow;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::{Api, Client, ResourceExt};
use tempfile::TempDir;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use weir_api::{KafkaConnectionSpec, SecretKey};
use weir_formats::Registry;
use weir_kafka::KafkaLog;

use super::identity::Identity;
use super::shared::Shared;
use crate::build::connection::{WEB_IDENTITY, connection, file_name, secret_keys, service_account};
use crate::digest::Digest;
use crate::problem::{Problem, Reason};
use crate::record::Access;

/// Deploying a query takes several librdkafka clients, each with its threads and buffers.
const CONCURRENT_CALLS: usize = 4;

pub struct Link {
    pub access: Access,
    /// Tells this cluster from any other that is given the same resources.
    pub owner: String,
    pub registry: Arc<dyn Registry>,
    /// The topics that other clusters' queries use. Finding them reads every query's record.
    pub used_elsewhere: Shared<Result<BTreeSet<String>, Problem>>,
    log: KafkaLog,
    calls: Semaphore,
    /// Keeps a service account's token fresh, until it is dropped.
    renewal: JoinSet<()>,
    /// The clients read their credentials here.
    directory: TempDir,
}

/// A connection's settings, with the content of its Secrets.
pub struct Credentials {
    pub access: Access,
    files: BTreeMap<String, Vec<u8>>,
}

impl Credentials {
    pub async fn read(
        secrets: &Api<Secret>,
        spec: &KafkaConnectionSpec,
        token: SecretKey,
    ) -> Result<Self, Problem> {
        let (mut files, mut salt) = (BTreeMap::new(), Vec::new());
        for key in secret_keys(spec) {
            let (uid, content) = read_key(secrets, key).await?;
            files.insert(file_name(key), content);
            salt.push(uid);
        }
        // Anyone who can read a pod sees this. The Secrets' ids keep it from confirming a guess.
        let credentials = Digest::of(&(salt, &files));
        Ok(Self { access: Access { spec: spec.clone(), credentials, token }, files })
    }
}

/// The Secret's id, and the content of the key.
pub async fn read_key(
    secrets: &Api<Secret>,
    SecretKey { secret_name, key }: &SecretKey,
) -> Result<(Option<String>, Vec<u8>), Problem> {
    let missing = |what: &str| {
        Reason::MissingSecret.because(format_args!(
            "Secret `{secret_name}` {what}; create it with the key `{key}`, or correct the connection"
        ))
    };
    let secret = secrets.get_opt(secret_name).await?.ok_or_else(|| missing("does not exist"))?;
    let content = secret.data.and_then(|mut data| data.remove(key));
    Ok((secret.metadata.uid, content.ok_or_else(|| missing("lacks a key"))?.0))
}

impl Link {
    pub async fn open(
        client: &Client,
        namespace: &str,
        Credentials { access, files }: Credentials,
    ) -> Result<Self, Problem> {
        let uid = Api::<Namespace>::all(client.clone()).get_metadata(namespace).await?.uid();
        let owner = format!("namespace {namespace} with UID {}", uid.unwrap_or_default());
        let open = move || -> anyhow::Result<Self> {
            let directory = TempDir::new()?;
            for (name, content) in files {
                std::fs::write(directory.path().join(name), content)?;
            }
            let connection = connection(&access.spec, directory.path());
            connection.check().map_err(|error| anyhow!("config: {error}"))?;
            let (log, registry) = (KafkaLog::connect(&connection)?, connection.registry()?);
            let calls = Semaphore::new(CONCURRENT_CALLS);
            let (used_elsewhere, renewal) = Default::default();
            Ok(Self { access, owner, registry, used_elsewhere, log, calls, renewal, directory })
        };
        let invalid = |error| Reason::InvalidConnection.because(format_args!("{error:#}"));
        let mut link = blocking(open).await.map_err(invalid)?;
        if let Some(name) = service_account(&link.access.spec) {
            let identity = Identity {
                accounts: Api::namespaced(client.clone(), namespace),
                name: name.to_owned(),
                file: link.directory.path().join(WEB_IDENTITY),
            };
            identity.renew().await?;
            link.renewal.spawn(identity.keep_renewing());
        }
        Ok(link)
    }

    /// Works with Kafka off the async threads. Only this connection's other calls can delay it.
    pub async fn call<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&KafkaLog) -> T + Send + 'static,
    ) -> T {
        let (_turn, link) = (self.calls.acquire().await, self.clone());
        blocking(move || work(&link.log)).await
    }
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.expect("blocking work does not panic")
}
