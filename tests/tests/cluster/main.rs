//! Tests in a real Kubernetes cluster, beside a real broker. `scripts/with-cluster.sh` runs them.

mod changes;
mod cluster;
mod commands;
mod crowd;
mod deletion;
mod edits;
mod health;
mod http;
mod load;
mod metrics;
mod outage;
mod pipeline;
mod reader;
mod refusals;
mod scaling;
mod scenario;
mod serving;
mod upgrades;
