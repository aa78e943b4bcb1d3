//! The log on Kafka, and Schema Registry.

mod connection;
mod error;
mod http;
mod log;
mod native;
mod registry;
mod sasl;

pub use connection::{Connection, Login, Name, Tls};
pub use log::KafkaLog;
pub use registry::{RegistryClient, RegistrySettings};
pub use sasl::{Aws, AwsIdentity, OAuth, Sasl};
