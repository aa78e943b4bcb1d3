//! The Kubernetes resource types of `weir.dev/v1alpha1`.
//!
//! The comment on a field is its description in the CRD, which `kubectl explain` shows.

mod connection;
mod crd;
mod pod;
mod query;
mod sasl;
mod span;
mod status;

pub use connection::*;
pub use crd::crds;
pub use pod::*;
pub use query::*;
pub use sasl::*;
pub use span::Span;
pub use status::*;

/// The `apiVersion` of every resource.
pub const API_VERSION: &str = "weir.dev/v1alpha1";

/// The annotation that accepts an incident. Its value is the query's `status.incident`.
pub const RESUME_ANNOTATION: &str = "weir.dev/resume";
