//! Why a resource is not Ready, and whether it takes a person to change that.

use std::fmt;

use weir_api::Query;
use weir_engine::BuildError;
use weir_formats::RegistryError;
use weir_runtime::{Incident, IncidentKind, LogError, Refusal, Transition};
use weir_sql::ErrorKind;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub reason: Reason,
    /// What is wrong, and what to do.
    pub message: String,
    /// The name that accepts it, if it is an incident.
    pub incident: Option<String>,
    /// The compiler's error, if it is one, with its place in the SQL.
    pub sql: Option<weir_sql::Error>,
}

/// A condition's reason. Each is described in `docs/operating.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Suspended,

    Starting,
    Restoring,
    Updating,
    Transition(Transition),
    Deleting,
    Unschedulable,
    WorkerWaiting,
    MissingConnection,
    MissingSecret,
    MissingSource,
    MissingTopic,
    SourceNotDeployed,
    DependentNotDeployed,
    GroupIsActive,
    KafkaUnavailable,
    RegistryUnavailable,
    ApiUnavailable,

    InvalidSql,
    WrongKind,
    NameConflict,
    TopicConflict,
    NeedsRebuild,
    IncompatibleEdit,
    IncompatibleSchema,
    BreaksDependent,
    NotCoPartitioned,
    InvalidConnection,
    KafkaRefused,
    CannotDeploy,
    ObjectRefused,
    CrashLoop,
    PodCannotStart,
    Undecodable,
    Incident(IncidentKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The spec asks for it.
    Intended,
    /// It ends by itself, or once something else is there.
    Reconciling,
    Stalled,
}

impl Reason {
    /// Whether a healthy query goes through it.
    pub fn is_routine(self) -> bool {
        matches!(
            self,
            Self::Suspended
                | Self::Starting
                | Self::Restoring
                | Self::Updating
                | Self::Transition(_)
                | Self::Deleting
                | Self::SourceNotDeployed
                | Self::DependentNotDeployed
        )
    }

    pub fn because(self, message: impl fmt::Display) -> Problem {
        Problem { reason: self, message: message.to_string(), incident: None, sql: None }
    }

    pub fn severity(self) -> Severity {
        match self {
            Self::Suspended => Severity::Intended,
            _ if self.is_routine() => Severity::Reconciling,
            Self::Unschedulable
            | Self::WorkerWaiting
            | Self::MissingConnection
            | Self::MissingSecret
            | Self::MissingSource
            | Self::MissingTopic
            | Self::GroupIsActive
            | Self::KafkaUnavailable
            | Self::RegistryUnavailable
            | Self::ApiUnavailable => Severity::Reconciling,
            _ => Severity::Stalled,
        }
    }
}

impl Problem {
    pub fn missing_connection(query: &Query) -> Self {
        Reason::MissingConnection.because(format_args!(
            "this namespace has no KafkaConnection `{}`; create it, or set `connection`",
            query.spec.connection
        ))
    }

    pub fn needs_rebuild(reason: &str) -> Self {
        Reason::NeedsRebuild.because(format_args!(
            "the query cannot go on from its state: {reason}; revert the edit, or change `stateVersion` to build new state beside it"
        ))
    }

    /// The most severe, and the first among equals.
    pub fn worst(problems: impl IntoIterator<Item = Self>) -> Option<Self> {
        let rank = |it: &Self| (it.reason.severity(), !it.reason.is_routine());
        problems.into_iter().min_by_key(|problem| std::cmp::Reverse(rank(problem)))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Incident(kind) => fmt::Debug::fmt(kind, f),
            Self::Transition(transition) => fmt::Debug::fmt(transition, f),
            _ => fmt::Debug::fmt(self, f),
        }
    }
}

impl From<weir_sql::Error> for Problem {
    fn from(error: weir_sql::Error) -> Self {
        let reason = match error.kind() {
            ErrorKind::MissingSource(_) => Reason::MissingSource,
            ErrorKind::Unavailable => Reason::RegistryUnavailable,
            _ => Reason::InvalidSql,
        };
        Self { sql: Some(error.clone()), ..reason.because(error) }
    }
}

impl From<LogError> for Problem {
    fn from(error: LogError) -> Self {
        let reason = match error {
            LogError::Refused(_) | LogError::TooLarge { .. } => Reason::KafkaRefused,
            _ => Reason::KafkaUnavailable,
        };
        reason.because(error)
    }
}

impl From<Incident> for Problem {
    fn from(Incident { kind, name, message }: Incident) -> Self {
        let annotation = weir_api::RESUME_ANNOTATION;
        let message = format!("{message}. To accept, annotate the resource: {annotation}={name}");
        Self { incident: Some(name), ..Reason::Incident(kind).because(message) }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let reason = match refusal {
            Refusal::Log(error) => return error.into(),
            Refusal::Incident(incident) => return incident.into(),
            Refusal::NeedsRebuild(reason) => return Self::needs_rebuild(&reason),
            Refusal::MissingTopic { .. } => Reason::MissingTopic,
            Refusal::NotCoPartitioned(_) => Reason::NotCoPartitioned,
            Refusal::Invalid(_) | Refusal::Format(_) => Reason::CannotDeploy,
            Refusal::GroupIsActive(_) => Reason::GroupIsActive,
            Refusal::Overtaken => Reason::Updating,
        };
        reason.because(refusal)
    }
}

impl From<BuildError> for Problem {
    fn from(error: BuildError) -> Self {
        let reason = match &error {
            BuildError::Registry(RegistryError::Unavailable(_)) => Reason::RegistryUnavailable,
            BuildError::Registry(RegistryError::Incompatible(_)) => Reason::IncompatibleSchema,
            BuildError::Registry(_) => Reason::InvalidConnection,
            BuildError::Plan(_) => Reason::CannotDeploy,
        };
        reason.because(error)
    }
}

impl From<kube::Error> for Problem {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if matches!(status.code, 400 | 403 | 413 | 422) => {
                Reason::ObjectRefused
                    .because(format_args!("Kubernetes refused: {}", status.message))
            }
            _ => {
                Reason::ApiUnavailable.because(format_args!("a call to Kubernetes failed: {error}"))
            }
        }
    }
}
