//! Writes a query's result in each of the shapes that clients ask for.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use serde_json::json;
use weir_types::{Column, Schema, Value};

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

/// A result's columns, with what is written of them, which many responses may share.
pub(crate) struct Heading {
    schema: Schema,
    /// What follows the query's id in the first element, of plain shapes and of the tagged one.
    plain: OnceLock<Vec<u8>>,
    tagged: OnceLock<Vec<u8>>,
    /// What comes before each value of an object.
    labels: OnceLock<Vec<Vec<u8>>>,
}

impl Heading {
    pub fn new(schema: Schema) -> Arc<Self> {
        let (plain, tagged, labels) = Default::default();
        Arc::new(Self { schema, plain, tagged, labels })
    }

    /// Begins the result of a query on a table's present rows.
    pub fn query(self: &Arc<Self>, shape: Shape) -> Response {
        static QUERIES: AtomicU64 = AtomicU64::new(0);
        Response::new(shape, self.clone(), false, |out| {
            put(br#""query_"#, &QUERIES.fetch_add(1, Ordering::Relaxed), out);
            out.push(b'"');
        })
    }

    fn plain(&self) -> &[u8] {
        self.plain.get_or_init(|| {
            let (columns, mut out) = (|| self.schema.columns.iter(), Vec::new());
            let names: Vec<_> = columns().map(|it| &it.name).collect();
            let types: Vec<_> = columns().map(|it| it.ty.to_string()).collect();
            put(br#","columnNames":"#, &names, &mut out);
            put(br#","columnTypes":"#, &types, &mut out);
            out.push(b'}');
            out
        })
    }

    fn tagged(&self) -> &[u8] {
        self.tagged.get_or_init(|| {
            let mut out = Vec::new();
            put(br#","schema":"#, &self.schema.to_string(), &mut out);
            out.extend(b"}}");
            out
        })
    }

    fn labels(&self) -> &[Vec<u8>] {
        let label = |(index, column): (usize, &Column)| {
            let mut out = Vec::new();
            put(if index > 0 { b"," } else { b"" }, &column.name, &mut out);
            out.push(b':');
            out
        };
        self.labels.get_or_init(|| self.schema.columns.iter().enumerate().map(label).collect())
    }
}

/// The text of a result, to be taken as it grows.
pub struct Response {
    shape: Shape,
    heading: Arc<Heading>,
    /// Whether to end each line at once, for a reader that waits for whole lines.
    live: bool,
    rows: u64,
    out: Vec<u8>,
}

impl Response {
    /// The result of a query on a topic, whose rows may be far apart. It must end with a message.
    pub(crate) fn live(shape: Shape, id: &str, columns: Schema) -> Self {
        Self::new(shape, Heading::new(columns), shape == Shape::Tagged, |out| put(b"", id, out))
    }

    fn new(shape: Shape, heading: Arc<Heading>, live: bool, id: impl FnOnce(&mut Vec<u8>)) -> Self {
        let mut out = Vec::with_capacity(256);
        if matches!(shape, Shape::Array | Shape::Tagged | Shape::Objects) {
            out.push(b'[');
        }
        let header: Option<(&[u8], _)> = match shape {
            Shape::Delimited | Shape::Array => Some((br#"{"queryId":"#, heading.plain())),
            Shape::Tagged => Some((br#"{"header":{"queryId":"#, heading.tagged())),
            Shape::Object | Shape::Objects => None,
        };
        if let Some((before, after)) = header {
            out.extend(before);
            id(&mut out);
            out.extend(after);
        }
        let mut response = Self { shape, heading, live, rows: 0, out };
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
        for (index, (value, column)) in values.iter().zip(&self.heading.schema.columns).enumerate()
        {
            if index > 0 {
                self.out.push(b',');
            }
            crate::json::write(value, &column.ty, &mut self.out);
        }
        self.out.push(b']');
    }

    fn object(&mut self, values: &[Value<'_>]) {
        self.out.push(b'{');
        let columns = self.heading.schema.columns.iter().zip(self.heading.labels());
        for (value, (column, label)) in values.iter().zip(columns) {
            self.out.extend(label);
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
