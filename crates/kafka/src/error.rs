//! Sorts librdkafka's errors by what the runtime should do about them.

use std::fmt;

use rdkafka::types::RDKafkaErrorCode as Code;
use weir_runtime::LogError;

/// What was asked of Kafka, and of which topic, group or transactional id.
#[derive(Clone, Copy)]
pub struct Call<'a>(pub Action, pub &'a str);

#[derive(Clone, Copy)]
pub enum Action {
    Describe,
    Create,
    Delete,
    Purge,
    ReadSettings,
    Configure,
    ListOffsets,
    Read,
    Write,
    DescribeGroup,
    ReadGroup,
    MoveGroup,
    DeleteGroup,
    Transact,
}

impl Action {
    /// How it is said, the operation that an ACL must allow for it, and on what kind of resource.
    fn facts(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Describe => ("describing", "Describe", "topic"),
            Self::Create => ("creating", "Create", "topic"),
            Self::Delete => ("deleting", "Delete", "topic"),
            Self::Purge => ("purging", "Delete", "topic"),
            Self::ReadSettings => ("reading the settings of", "DescribeConfigs", "topic"),
            Self::Configure => ("configuring", "AlterConfigs", "topic"),
            Self::ListOffsets => ("listing the offsets of", "Describe", "topic"),
            Self::Read => ("reading", "Read", "topic"),
            Self::Write => ("writing", "Write", "topic"),
            Self::DescribeGroup => ("describing", "Describe", "group"),
            Self::ReadGroup => ("reading the offsets of", "Describe", "group"),
            Self::MoveGroup => ("setting the offsets of", "Read", "group"),
            Self::DeleteGroup => ("deleting", "Delete", "group"),
            Self::Transact => ("using", "Write", "transactional id"),
        }
    }
}

impl Call<'_> {
    /// `detail` is the broker's or the library's own account, and may be empty.
    pub fn failed(self, code: Code, detail: &str) -> LogError {
        let described = code.to_string();
        let detail = if detail.is_empty() { &described } else { detail.trim_end_matches('.') };
        let (Self(action, name), (_, operation, kind)) = (self, self.0.facts());
        let grant = |acl: fmt::Arguments<'_>| {
            LogError::Refused(format!("{self}: {detail}; grant the connection's user {acl}"))
        };
        match (code, action) {
            (Code::Fenced | Code::ProducerFenced | Code::InvalidProducerEpoch, _) => {
                LogError::Fenced
            }
            (Code::AutoOffsetReset | Code::OffsetOutOfRange, _) => LogError::OutOfRange,
            (Code::MessageSizeTooLarge | Code::MessageBatchTooLarge, Action::Write) => {
                LogError::TooLarge { topic: name.to_owned() }
            }
            (Code::TopicAuthorizationFailed, Action::ReadGroup | Action::MoveGroup) => {
                grant(format_args!("Read on the group's topics"))
            }
            (
                Code::TopicAuthorizationFailed
                | Code::GroupAuthorizationFailed
                | Code::ClusterAuthorizationFailed
                | Code::TransactionalIdAuthorizationFailed,
                _,
            ) => grant(format_args!("{operation} on {kind} `{name}`")),
            (
                Code::Authentication
                | Code::SaslAuthenticationFailed
                | Code::InvalidTopic
                | Code::InvalidConfig
                | Code::InvalidPartitions
                | Code::InvalidReplicationFactor
                | Code::InvalidRecord
                | Code::InvalidTimestamp
                | Code::NonEmptyGroup
                | Code::PolicyViolation
                | Code::TopicDeletionDisabled,
                _,
            ) => LogError::Refused(format!("{self}: {detail}")),
            _ => LogError::Unavailable(format!("{self}: {detail}")),
        }
    }

    pub fn is_about_group(self) -> bool {
        self.0.facts().2 == "group"
    }

    pub fn check(self, code: Code, detail: &str) -> Result<(), LogError> {
        if code == Code::NoError { Ok(()) } else { Err(self.failed(code, detail)) }
    }
}

impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, _, kind) = self.0.facts();
        write!(f, "{verb} {kind} `{}`", self.1)
    }
}
