//! Sorts librdkafka's errors by what the runtime should do about them.

use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode as Code;
use weir_runtime::LogError;

/// `doing` names the operation and its topic or id, so that a missing ACL can be put right.
pub fn classify(code: Code, doing: &str, detail: &str) -> LogError {
    let described = code.to_string();
    let detail = if detail.is_empty() { &described } else { detail };
    match code {
        Code::Fenced | Code::ProducerFenced | Code::InvalidProducerEpoch => LogError::Fenced,
        Code::AutoOffsetReset | Code::OffsetOutOfRange => LogError::OutOfRange,
        Code::TopicAuthorizationFailed
        | Code::GroupAuthorizationFailed
        | Code::ClusterAuthorizationFailed
        | Code::TransactionalIdAuthorizationFailed => LogError::Refused(format!(
            "{doing}: {detail}; grant the connection's user the ACLs that the manual lists"
        )),
        Code::Authentication
        | Code::SaslAuthenticationFailed
        | Code::InvalidTopic
        | Code::InvalidConfig
        | Code::InvalidPartitions
        | Code::InvalidReplicationFactor
        | Code::InvalidRecord
        | Code::InvalidTimestamp
        | Code::PolicyViolation => LogError::Refused(format!("{doing}: {detail}")),
        _ => LogError::Unavailable(format!("{doing}: {detail}")),
    }
}

pub fn from_library(error: &KafkaError, doing: &str) -> LogError {
    match (error, error.rdkafka_error_code()) {
        (KafkaError::AdminOp(code), _) => classify(*code, doing, ""),
        (_, Some(code)) => classify(code, doing, ""),
        // A setting's value could be a credential, so only librdkafka's description is given.
        (KafkaError::ClientConfig(_, why, ..), _) => LogError::Refused(format!("{doing}: {why}")),
        (_, None) => LogError::Refused(format!("{doing}: {error}")),
    }
}

/// Whether a record was refused for its size.
pub fn is_too_large(code: Code) -> bool {
    matches!(code, Code::MessageSizeTooLarge | Code::MessageBatchTooLarge)
}
