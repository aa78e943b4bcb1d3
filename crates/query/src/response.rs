//! Writes a query's result in each of the shapes that clients ask for.

use std::sync::Arc;

use serde_json::json;
use weir_types::{Schema, Value};

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `/query-stream`'s default: a line of column names and types, then an array a line.
    Delimited,
    /// The same values, in one JSON array.
    Array,
    /// `/query`'s: one array of tagged objects, an element a line.
    Tagged,
    /// A lone row, as an object of its columns.
    Object,
    /// An array of such objects.
    Objects,
}

/// Why there are no more rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// A table's rows have all been given.
    Rows,
    Limit,
    /// A stream has been read to its end, or the query was closed.
    Completed,
    Failed(Error),
}

/// The text of a result, to be taken as it grows.
pub struct Response {
    shape: Shape,
    columns: Arc<Schema>,
    /// Whether to end each line at once, for a reader that waits for whole lines.
    live: bool,
    rows: u64,
    out: Vec<u8>,
}

impl Response {
    /// The result of a query on a table's present rows.
    pub(crate) fn finite(shape: Shape, id: &str, columns: Arc<Schema>) -> Self {
        Self::new(shape, id, columns, false)
    }

    /// The result of a query on a topic, whose rows may be far apart. It must end with a message.
    pub(crate) fn live(shape: Shape, id: &str, columns: Schema) -> Self {
        Self::new(shape, id, columns.into(), shape == Shape::Tagged)
    }

    fn new(shape: Shape, id: &str, columns: Arc<Schema>, live: bool) -> Self {
        let mut out = Vec::with_capacity(256);
        if matches!(shape, Shape::Array | Shape::Tagged | Shape::Objects) {
            out.push(b'[');
        }
        match shape {
            Shape::Delimited | Shape::Array => {
                let names: Vec<_> = columns.columns.iter().map(|it| &it.name).collect();
                let types: Vec<_> = columns.columns.iter().map(|it| it.ty.to_string()).collect();
                put(br#"{"queryId":"#, id, &mut out);
                put(br#","columnNames":"#, &names, &mut out);
                put(br#","columnTypes":"#, &types, &mut out);
                out.push(b'}');
            }
            Shape::Tagged => {
                put(br#"{"header":{"queryId":"#, id, &mut out);
                put(br#","schema":"#, &columns.to_string(), &mut out);
                out.extend(b"}}");
            }
            Shape::Object | Shape::Objects => {}
        }
        let mut response = Self { shape, columns, live, rows: 0, out };
        response.after_element();
        response
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The rows written so far, deletions included.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The bytes that have not been taken.
    pub fn waiting(&self) -> usize {
        self.out.len()
    }

    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.out)
    }

    pub(crate) fn row(&mut self, values: &[Value<'_>]) {
        self.before_element();
        match self.shape {
            Shape::Delimited | Shape::Array => self.values(values),
            Shape::Tagged => self.tagged_row(values, b"}}"),
            Shape::Object | Shape::Objects => self.object(values),
        }
        self.after_element();
        self.rows += 1;
    }

    /// A deletion from a table, which only one shape can show.
    pub(crate) fn tombstone(&mut self, values: &[Value<'_>]) {
        if self.shape == Shape::Tagged {
            self.before_element();
            self.tagged_row(values, br#","tombstone":true}}"#);
            self.after_element();
            self.rows += 1;
        }
    }

    pub(crate) fn continuation_token(&mut self, token: &str) {
        let token = json!({"continuationToken": token});
        self.element(&if self.shape == Shape::Tagged {
            json!({"continuationToken": token})
        } else {
            token
        });
    }

    pub fn finish(&mut self, ending: &Ending) {
        let last = match (ending, self.shape) {
            (Ending::Failed(error), Shape::Tagged) => {
                Some(json!({"errorMessage": error.to_json()}))
            }
            (Ending::Failed(error), _) => Some(error.to_json()),
            (Ending::Limit, Shape::Tagged) => Some(json!({"finalMessage": "Limit Reached"})),
            (Ending::Completed, Shape::Tagged) => Some(json!({"finalMessage": "Query Completed"})),
            _ => None,
        };
        if let Some(last) = last {
            self.before_element();
            self.live = false;
            put(b"", &last, &mut self.out);
            self.after_element();
        }
        // Clients skip what they do not know in a plain array. Left open, it cannot pass for whole.
        let failed = matches!(ending, Ending::Failed(_));
        match self.shape {
            Shape::Tagged => self.out.extend(b"]\n"),
            Shape::Array | Shape::Objects if !failed => self.out.extend(b"]\n"),
            _ => {}
        }
    }

    fn element(&mut self, element: &serde_json::Value) {
        self.before_element();
        put(b"", element, &mut self.out);
        self.after_element();
    }

    fn before_element(&mut self) {
        let separated = match self.shape {
            Shape::Array | Shape::Tagged => !self.live,
            Shape::Objects => self.rows > 0,
            Shape::Delimited | Shape::Object => false,
        };
        if separated {
            self.out.extend(b",\n");
        }
    }

    fn after_element(&mut self) {
        if self.live {
            self.out.extend(b",\n");
        } else if self.shape == Shape::Delimited {
            self.out.push(b'\n');
        }
    }

    fn tagged_row(&mut self, values: &[Value<'_>], end: &[u8]) {
        self.out.extend(br#"{"row":{"columns":"#);
        self.values(values);
        self.out.extend(end);
    }

    fn values(&mut self, values: &[Value<'_>]) {
        self.out.push(b'[');
        for (index, (value, column)) in values.iter().zip(&self.columns.columns).enumerate() {
            if index > 0 {
                self.out.push(b',');
            }
            crate::json::write(value, &column.ty, &mut self.out);
        }
        self.out.push(b']');
    }

    fn object(&mut self, values: &[Value<'_>]) {
        self.out.push(b'{');
        for (index, (value, column)) in values.iter().zip(&self.columns.columns).enumerate() {
            put(if index > 0 { b"," } else { b"" }, &column.name, &mut self.out);
            self.out.push(b':');
            crate::json::write(value, &column.ty, &mut self.out);
        }
        self.out.push(b'}');
    }
}

/// Writes `before` as it is, then `value` as JSON.
fn put(before: &[u8], value: &(impl serde::Serialize + ?Sized), out: &mut Vec<u8>) {
    out.extend(before);
    serde_json::to_writer(out, value).expect("strings and JSON values can be written to memory");
}
