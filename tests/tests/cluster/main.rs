//! Tests in a real Kubernetes cluster, beside a real broker. `scripts/with-cluster.sh` runs them.

mod cluster;
mod edits;
mod health;
mod http;
mod load;
mod pipeline;
mod refusals;
mod scaling;
