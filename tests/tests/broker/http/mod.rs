//! The HTTP API: real sidecars and gateways in front of real workers.

mod access;
mod bounds;
mod clients;
mod epochs;
mod pods;
mod pull;
mod push;
