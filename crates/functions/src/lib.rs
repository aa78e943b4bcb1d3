//! Every SQL function: its signature, documentation, examples and code.
