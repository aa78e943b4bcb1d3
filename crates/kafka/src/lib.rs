//! The log on Kafka, and Schema Registry.
