//! The log on Kafka, and Schema Registry.

mod connection;
mod error;
mod log;
mod native;
mod registry;
pub use connection::{Connection, Mechanism, Sasl, Tls};
pub use log::KafkaLog;
pub use registry::{BasicAuth, RegistryClient, RegistrySettings};
