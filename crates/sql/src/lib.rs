//! Parses, resolves, types and plans SQL.
