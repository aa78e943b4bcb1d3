//! The HTTP API, routing and tokens.
