//! Reads resources from the cluster that the user's kubeconfig names.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use kube::api::{Api, DynamicObject, ListParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use weir_api::{Query, QueryKind};

use crate::schema::hint;

const TIMEOUT: Duration = Duration::from_secs(15);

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

pub struct Cluster {
    pub client: Client,
    pub namespace: String,
}

impl Options {
    /// Connects, and runs `work` to its end.
    pub fn with<T>(&self, work: impl AsyncFnOnce(&Cluster) -> Result<T>) -> Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { work(&self.connect().await?).await })
    }

    async fn connect(&self) -> Result<Cluster> {
        let file = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        let file = file.context("this command needs a cluster, and a kubeconfig that names it")?;
        let choice = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let mut config = Config::from_custom_kubeconfig(file, &choice).await?;
        (config.connect_timeout, config.read_timeout) = (Some(TIMEOUT), Some(TIMEOUT));
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        Ok(Cluster { client: config.try_into()?, namespace })
    }
}

impl Cluster {
    pub fn api(&self, kind: QueryKind) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &kind.resource())
    }

    /// The namespace's resources of both kinds, by name.
    pub async fn queries(&self) -> Result<Vec<Query>> {
        let mut queries = Vec::new();
        for kind in QueryKind::ALL {
            let list = self.api(kind).list(&ListParams::default()).await;
            for object in
                list.with_context(|| format!("cannot list each {kind} in `{}`", self.namespace))?
            {
                let mut fields = object.data;
                fields["kind"] = serde_json::json!(kind);
                fields["metadata"] = serde_json::json!(object.metadata);
                queries.push(serde_json::from_value::<Query>(fields)?);
            }
        }
        queries.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(queries)
    }

    /// The resource that `NAME` or `KIND/NAME` means.
    pub async fn query(&self, wanted: &str) -> Result<Query> {
        let queries = self.queries().await?;
        let (kind, name) =
            wanted.split_once('/').map_or((None, wanted), |(kind, name)| (Some(kind), name));
        let is_wanted = |query: &&Query| {
            query.name() == name
                && kind.is_none_or(|it| it.eq_ignore_ascii_case(&query.kind.to_string()))
        };
        match queries.iter().filter(is_wanted).collect::<Vec<_>>()[..] {
            [query] => Ok(query.clone()),
            [] if queries.is_empty() => bail!("namespace `{}` has no query", self.namespace),
            [] => {
                let names: Vec<_> = queries.iter().map(Query::name).collect();
                bail!(
                    "no query `{wanted}` in namespace `{}`; {}",
                    self.namespace,
                    hint(name, &names)
                )
            }
            _ => bail!(
                "two queries are named {name}; write StreamQuery/{name} or MaterializedTable/{name}"
            ),
        }
    }
}
