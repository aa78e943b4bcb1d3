//! The Kubernetes resource types.
