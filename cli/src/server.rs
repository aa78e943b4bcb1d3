//! A server of the HTTP API: one at an address, or a connection's gateway in the cluster.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::ResourceExt;
use reqwest::{Certificate, ClientBuilder, Response, StatusCode, Url};
use serde_json::Value;
use weir_api::{KafkaConnection, SecretKey};
use weir_operator::HTTP_PORT;

use crate::cluster::{Cluster, ask};
use crate::schema::hint;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// What the server said against a request.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.replace(char::is_control, " "))]
pub struct Refusal(pub String);

pub struct Server {
    http: reqwest::Client,
    route: Route,
    token: Option<String>,
    /// What messages call it.
    pub name: String,
}

enum Route {
    Direct(Url),
    /// Each request finds a pod anew, so a shell outlives the gateway's pods.
    Gateway {
        cluster: Cluster,
        selector: String,
        scheme: &'static str,
    },
}

/// A client that trusts no certificate, and so does not read the system's.
pub fn plain_client() -> ClientBuilder {
    client().tls_certs_only([])
}

fn client() -> ClientBuilder {
    // A forwarded port takes one connection, so none is worth keeping.
    reqwest::Client::builder().no_proxy().connect_timeout(CONNECT_TIMEOUT).pool_max_idle_per_host(0)
}

/// A Secret or a file may hold several, one a line.
pub fn first_token(text: &str) -> Option<String> {
    text.lines().map(str::trim).find(|line| !line.is_empty()).map(str::to_owned)
}

impl Server {
    /// `ca` is PEM, to be trusted in place of the system's authorities.
    pub fn at(url: Url, ca: Option<&str>, token: Option<String>) -> Result<Self> {
        let http = match ca {
            Some(ca) => client().tls_certs_only(Certificate::from_pem_bundle(ca.as_bytes())?),
            None if url.scheme() == "http" => plain_client(),
            None => client(),
        };
        let name = url.origin().ascii_serialization();
        Ok(Self { http: http.build()?, route: Route::Direct(url), token, name })
    }

    /// The gateway of the connection `wanted`, which may be left out if there is one or a `default`.
    /// Without `token` it reads the connection's.
    pub async fn gateway(
        cluster: &Cluster,
        wanted: Option<&str>,
        token: Option<String>,
    ) -> Result<Self> {
        let connection = choose(cluster, wanted).await?;
        let name = format!("the gateway of {}/{}", cluster.namespace, connection.name_any());
        if connection.spec.gateway.replicas == 0 {
            bail!("{name} is off; set `gateway.replicas` in its KafkaConnection");
        }
        let status = connection.status.unwrap_or_default();
        let (selector, key) =
            status.selector.zip(status.token).with_context(|| not_ready(&name))?;
        let token = match token {
            Some(token) => token,
            None => read_token(cluster, &key).await?,
        };
        let scheme = if connection.spec.gateway.tls.is_some() { "https" } else { "http" };
        // The API server vouches for the pod at the other end, whose certificate has other names.
        let http = plain_client().tls_danger_accept_invalid_certs(true).build()?;
        let route = Route::Gateway { cluster: cluster.clone(), selector, scheme };
        Ok(Self { http, route, token: Some(token), name })
    }

    /// A GET, or a POST of `body`. The response is a success.
    pub async fn request(&self, path: &str, body: Option<&Value>) -> Result<Response> {
        let url = self.locate().await?.join(path)?;
        let mut request = match body {
            Some(body) => self.http.post(url).json(body),
            None => self.http.get(url),
        };
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let name = &self.name;
        let response = match request.send().await {
            Ok(response) => response,
            Err(error) => bail!("no answer from {name}: {}", anyhow::anyhow!(error).root_cause()),
        };
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::UNAUTHORIZED => bail!("{name} needs a valid token; give --token-file"),
            status => {
                let error: Value = response.json().await.unwrap_or_default();
                let message = error["message"].as_str();
                let message = message.with_context(|| format!("{name} answered {status}"))?;
                Err(Refusal(message.to_owned()).into())
            }
        }
    }

    async fn locate(&self) -> Result<Url> {
        match &self.route {
            Route::Direct(url) => Ok(url.clone()),
            Route::Gateway { cluster, selector, scheme } => {
                let pod = cluster.list(selector).await?.into_iter().find(is_ready);
                let pod = pod.with_context(|| not_ready(&self.name))?.name_any();
                Ok(format!("{scheme}://{}", cluster.forward(&pod, HTTP_PORT).await?).parse()?)
            }
        }
    }
}

async fn choose(cluster: &Cluster, wanted: Option<&str>) -> Result<KafkaConnection> {
    let mut all = cluster.list::<KafkaConnection>("").await?;
    let names: Vec<_> = all.iter().filter_map(|it| it.metadata.name.as_deref()).collect();
    let namespace = &cluster.namespace;
    let wanted = match (wanted, &names[..]) {
        (_, []) => bail!("namespace `{namespace}` has no KafkaConnection; choose another with -n"),
        (Some(name), _) | (None, &[name]) => name,
        (None, _) => "default",
    };
    let index = names.iter().position(|&name| name == wanted).with_context(|| {
        format!("no KafkaConnection `{wanted}` in `{namespace}`; {}", hint(wanted, &names))
    })?;
    Ok(all.swap_remove(index))
}

async fn read_token(cluster: &Cluster, key: &SecretKey) -> Result<String> {
    let SecretKey { secret_name, key } = key;
    let secret = ask(cluster.api::<Secret>().get(secret_name)).await;
    let data = secret.context("cannot read the gateway's token")?.data.unwrap_or_default();
    let token = data.get(key).and_then(|bytes| first_token(str::from_utf8(&bytes.0).ok()?));
    token.with_context(|| format!("Secret `{secret_name}` has no token under `{key}`"))
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|it| it.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none()
        && conditions.any(|it| it.type_ == "Ready" && it.status == "True")
}

fn not_ready(gateway: &str) -> String {
    format!("{gateway} is not ready; `weir status` says why")
}
