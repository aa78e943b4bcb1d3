//! Elects the one operator that acts, with a Lease.
//!
//! It prevents wasted and flapping work. The guarantees rest on Kafka's fencing, and not on this.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// A Lease that has not changed for this long, by the reader's own clock, is free.
const TERM: Duration = Duration::from_secs(30);
/// A leader that has not renewed for this long stops, well before another can start.
const DEADLINE: Duration = Duration::from_secs(20);
const RENEW: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_secs(1);

pub struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
}

impl Election {
    pub fn new(client: Client, name: String, identity: String) -> Self {
        Self { leases: Api::default_namespaced(client), name, identity }
    }

    /// Returns once this operator leads.
    pub async fn win(&self) {
        let mut seen = (None, Instant::now());
        loop {
            let is_abandoned = |lease: &Lease| {
                if seen.0 != lease.metadata.resource_version {
                    seen = (lease.metadata.resource_version.clone(), Instant::now());
                }
                seen.1.elapsed() > TERM || holder(lease).is_none()
            };
            match self.write(Some(&self.identity), is_abandoned).await {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => tracing::warn!("the Lease was not taken: {error}"),
            }
            sleep(POLL).await;
        }
    }

    /// Returns once this operator no longer leads.
    pub async fn hold(&self) {
        let mut renewed = Instant::now();
        loop {
            sleep(RENEW).await;
            let began = Instant::now();
            match timeout_at(renewed + DEADLINE, self.write(Some(&self.identity), |_| false)).await
            {
                Ok(Ok(true)) => renewed = began,
                Ok(Err(error)) => tracing::warn!("the Lease was not renewed: {error}"),
                Ok(Ok(false)) | Err(_) => return,
            }
        }
    }

    /// Spares the next leader the wait. If it fails, the Lease runs out.
    pub async fn resign(&self) {
        timeout(RENEW, self.write(None, |_| false)).await.ok();
    }

    /// Gives the Lease to `next`, if it is this operator's or is free. Its version settles a race.
    async fn write(
        &self,
        next: Option<&str>,
        is_free: impl FnOnce(&Lease) -> bool,
    ) -> kube::Result<bool> {
        let spec = Some(LeaseSpec {
            holder_identity: next.map(str::to_owned),
            lease_duration_seconds: Some(TERM.as_secs() as i32),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        });
        let params = PostParams::default();
        match self.leases.get_opt(&self.name).await? {
            Some(lease) => {
                if holder(&lease) != Some(&self.identity) && !is_free(&lease) {
                    return Ok(false);
                }
                self.leases.replace(&self.name, &params, &Lease { spec, ..lease }).await?
            }
            None => {
                let metadata =
                    ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
                self.leases.create(&params, &Lease { metadata, spec }).await?
            }
        };
        Ok(true)
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref()
}
