//! All that the operator writes, to Kubernetes and to Kafka, and only when it would change something.

pub mod finalizer;
pub mod kafka;
pub mod objects;
pub mod report;
pub mod volumes;

const FIELD_MANAGER: &str = "weir";
