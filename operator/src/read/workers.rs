//! Asks workers how they are.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use weir_runtime::Status;

use crate::instance::STATUS_PORT;

/// A client for plain HTTP inside the cluster.
pub fn client() -> reqwest::Result<reqwest::Client> {
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    // Connections that are kept would cost memory for every pod, to save little.
    let builder = builder.pool_max_idle_per_host(0).redirect(reqwest::redirect::Policy::none());
    builder.timeout(Duration::from_secs(5)).build()
}

/// The report of a pod's worker, if it runs and answers.
pub async fn status(client: &reqwest::Client, pod: &Pod) -> Option<Status> {
    let address: IpAddr = pod.status.as_ref()?.pod_ip.as_ref()?.parse().ok()?;
    let url = format!("http://{}/status", SocketAddr::new(address, STATUS_PORT));
    let answer = async { client.get(&url).send().await?.json().await }.await;
    answer.inspect_err(|error| tracing::debug!("{url} did not answer: {error}")).ok()
}
