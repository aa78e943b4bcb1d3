//! Pull and push queries.
