//! Why a worker's session ends.

use weir_engine::{BuildError, StateError};
use weir_formats::RegistryError;

use crate::{Deployment, FormatError, Incident, LogError};

/// Why a worker cannot go on in this process.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("another worker has taken over, or the transaction timed out")]
    Fenced,
    /// The store is a cache, so deleting it and starting again is safe.
    #[error("local state failed: {0}")]
    Store(String),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error("the plan cannot be run: {0}")]
    Plan(String),
}

/// After any of these, what is uncommitted is dropped.
#[derive(Debug)]
pub enum Failure {
    Log(LogError),
    /// Trying again later may work.
    Wait(String),
    /// Kafka records a later epoch of the same workload.
    Superseded(Box<Deployment>),
    /// Kafka records some other epoch.
    NotCurrent(String),
    BroadcastTooLarge,
    Incident(Incident),
    Stop(Stop),
}

impl From<LogError> for Failure {
    fn from(error: LogError) -> Self {
        Self::Log(error)
    }
}

impl From<RegistryError> for Failure {
    fn from(error: RegistryError) -> Self {
        Self::Wait(error.to_string())
    }
}

impl From<Incident> for Failure {
    fn from(incident: Incident) -> Self {
        Self::Incident(incident)
    }
}

impl From<StateError> for Failure {
    fn from(error: StateError) -> Self {
        Self::Stop(Stop::Store(error.0))
    }
}

impl From<FormatError> for Failure {
    fn from(error: FormatError) -> Self {
        Self::Stop(error.into())
    }
}

impl From<BuildError> for Failure {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::Registry(error) => error.into(),
            BuildError::Plan(reason) => Self::Stop(Stop::Plan(reason)),
        }
    }
}
