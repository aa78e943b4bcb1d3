//! Reads resources from the cluster that the user's kubeconfig names, and reaches its pods.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, DynamicObject, ListParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::NamespaceResourceScope;
use kube::{Client, Config, Resource};
use tokio::net::TcpListener;
use weir_api::{Query, QueryKind};

use crate::schema::hint;

/// How long an answer may take. It is no limit of the connection, where a push query may be silent.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
#[group(id = "cluster")]
#[command(next_help_heading = "Cluster")]
pub struct Options {
    /// The namespace, in place of the context's
    #[arg(short, long)]
    namespace: Option<String>,
    /// The context, in place of the current one
    #[arg(long)]
    context: Option<String>,
    /// The kubeconfig, in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Cluster {
    client: Client,
    pub namespace: String,
}

impl Options {
    /// Connects, and runs `work` to its end.
    pub fn with<T>(&self, work: impl AsyncFnOnce(&Cluster) -> Result<T>) -> Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { work(&self.connect().await?).await })
    }

    pub async fn connect(&self) -> Result<Cluster> {
        let file = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        let file = file
            .map_err(once)
            .context("this command needs a cluster, and a kubeconfig that names it")?;
        let choice = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let mut config = Config::from_custom_kubeconfig(file, &choice).await.map_err(once)?;
        config.read_timeout = None;
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        Ok(Cluster { client: config.try_into()?, namespace })
    }
}

impl Cluster {
    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub fn api_of(&self, kind: QueryKind) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &kind.resource())
    }

    /// The namespace's objects that have the labels of `selector`.
    pub async fn list<K>(&self, selector: &str) -> Result<Vec<K>>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
        K: Clone + std::fmt::Debug + serde::de::DeserializeOwned,
    {
        let list = ask(self.api::<K>().list(&ListParams::default().labels(selector))).await;
        Ok(list.with_context(|| self.cannot_list(&K::kind(&())))?.items)
    }

    /// The namespace's resources of both kinds, by name.
    pub async fn queries(&self) -> Result<Vec<Query>> {
        let mut queries = Vec::new();
        for kind in QueryKind::ALL {
            let list = ask(self.api_of(kind).list(&ListParams::default())).await;
            for object in list.with_context(|| self.cannot_list(&kind.to_string()))? {
                let mut fields = object.data;
                fields["kind"] = serde_json::json!(kind);
                fields["metadata"] = serde_json::json!(object.metadata);
                queries.push(serde_json::from_value::<Query>(fields)?);
            }
        }
        queries.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(queries)
    }

    /// The resource that `NAME` or `KIND/NAME` means, with a kind spelt as for kubectl.
    pub async fn query(&self, wanted: &str) -> Result<Query> {
        let queries = self.queries().await?;
        let (kind, name) =
            wanted.split_once('/').map_or((None, wanted), |(kind, name)| (Some(kind), name));
        let is_wanted =
            |query: &&Query| query.name() == name && kind.is_none_or(|it| spells(it, query.kind));
        match queries.iter().filter(is_wanted).collect::<Vec<_>>()[..] {
            [query] => Ok(query.clone()),
            [] if queries.is_empty() => bail!("namespace `{}` has no query", self.namespace),
            [] => {
                let names: Vec<_> = queries.iter().map(Query::name).collect();
                let hint = hint(name, &names);
                bail!("no query `{wanted}` in namespace `{}`; {hint}", self.namespace)
            }
            _ => bail!("two queries are named {name}; write sq/{name} or mt/{name}"),
        }
    }

    /// A local address that leads one connection to a port of `pod`, through the API server.
    pub async fn forward(&self, pod: &str, port: u16) -> Result<SocketAddr> {
        let opened = ask(self.api::<Pod>().portforward(pod, &[port])).await;
        let mut forwarder = opened.with_context(|| format!("cannot forward a port of {pod}"))?;
        let mut remote = forwarder.take_stream(port).context("the port was not forwarded")?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        tokio::spawn(async move {
            if let Ok((mut local, _)) = listener.accept().await {
                drop(listener);
                let ((mut requests, mut answers), (mut from_pod, mut to_pod)) =
                    (local.split(), tokio::io::split(&mut remote));
                // When either side closes, all ends: that is how a push query learns of Ctrl-C.
                tokio::select! {
                    _ = tokio::io::copy(&mut requests, &mut to_pod) => {}
                    _ = tokio::io::copy(&mut from_pod, &mut answers) => {}
                }
            }
            forwarder.abort();
        });
        Ok(address)
    }

    fn cannot_list(&self, kind: &str) -> String {
        format!("cannot list each {kind} in `{}`", self.namespace)
    }
}

/// The API server's answer, or in few words why there is none.
pub async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let answer = tokio::time::timeout(PATIENCE, request).await;
    answer.map_err(|_| anyhow!("the cluster did not answer in {PATIENCE:?}"))?.map_err(|error| {
        match error {
            // A missing object has details, and a missing kind has none.
            kube::Error::Api(status) if status.code == 404 && status.details.is_none() => {
                anyhow!("Weir is not installed in this cluster")
            }
            kube::Error::Api(status) => anyhow!(status.message),
            kube::Error::Service(error) => {
                anyhow!("no answer from the cluster: {}", anyhow!(error).root_cause())
            }
            other => once(other),
        }
    })
}

/// kube's messages include their causes, which a chain of errors would repeat.
fn once(error: impl std::error::Error) -> anyhow::Error {
    anyhow!(error.to_string())
}

fn spells(word: &str, kind: QueryKind) -> bool {
    let short = match kind {
        QueryKind::StreamQuery => "sq",
        QueryKind::MaterializedTable => "mt",
    };
    let (word, resource) = (word.trim_end_matches(".weir.dev"), kind.resource());
    [short, &resource.kind, &resource.plural].iter().any(|it| word.eq_ignore_ascii_case(it))
}
