//! The names and types of what a node gives, and how such a row becomes a dead letter.

use weir_plan::{Call, Expr, ExprKind, KeyWindow, Node, Scan, ScanColumn, Step, WindowShape};
use weir_types::{Field, Record, SqlType, Value};

use crate::expression::describe;
use crate::flow::{Change, Row};
use crate::{BuildError, DeadLetter, Output};

#[derive(Clone)]
pub(crate) struct Columns {
    pub key: Vec<Field>,
    pub window: Option<KeyWindow>,
    pub row: Vec<Field>,
}

impl Columns {
    pub fn of(node: &Node) -> Result<Self, BuildError> {
        let mut columns = match node {
            Node::Scan(scan) => return Self::scanned(scan),
            _ => Self::of(node.inputs()[0])?,
        };
        match node {
            Node::Scan(_)
            | Node::Filter { .. }
            | Node::Shuffle { .. }
            | Node::Broadcast { .. }
            | Node::Union { .. }
            | Node::Deduplicate { .. }
            | Node::Expire { .. } => {}
            Node::Rank(rank) => {
                columns
                    .key
                    .extend(rank.is_numbered().then(|| Field::new("ROW_NUMBER", SqlType::BigInt)));
            }
            Node::Lookup(lookup) => columns.row.extend(Self::of(&lookup.table)?.row),
            Node::Project { columns: exprs, .. } => columns.row = columns.fields(exprs),
            Node::Rekey { key, .. } => (columns.key, columns.window) = (columns.fields(key), None),
            Node::Explode { calls, .. } => columns.row.extend(results(calls)?),
            Node::Aggregate(aggregate) => {
                columns.row = results(&aggregate.calls)?;
                columns.window = aggregate.window.map(|window| match window.shape {
                    WindowShape::Time { size, .. } => KeyWindow::Hopping { size },
                    WindowShape::Session { .. } => KeyWindow::Session,
                });
            }
            Node::Join(join) => columns.row.extend(Self::of(&join.right)?.row),
            // Between its steps the key is another, but only the left table's is ever stored.
            Node::ForeignKeyJoin(join) => {
                if let Step::Match { right, .. } = &join.step {
                    columns.row.extend(Self::of(right)?.row);
                }
            }
        }
        Ok(columns)
    }

    fn scanned(Scan { source, columns }: &Scan) -> Result<Self, BuildError> {
        let field = |column: &ScanColumn| {
            Ok(match *column {
                ScanColumn::Column(index) => match source.schema.columns.get(index) {
                    Some(column) => column.field(),
                    None => {
                        return Err(BuildError::plan("it reads a column that its source lacks"));
                    }
                },
                ScanColumn::RowTime => Field::new("ROWTIME", SqlType::BigInt),
                ScanColumn::RowPartition => Field::new("ROWPARTITION", SqlType::Int),
                ScanColumn::RowOffset => Field::new("ROWOFFSET", SqlType::BigInt),
                ScanColumn::WindowStart => Field::new("WINDOWSTART", SqlType::BigInt),
                ScanColumn::WindowEnd => Field::new("WINDOWEND", SqlType::BigInt),
            })
        };
        let row = columns.iter().map(field).collect::<Result<_, _>>()?;
        Ok(Self { key: source.key_fields(), window: source.window, row })
    }

    fn fields(&self, exprs: &[Expr]) -> Vec<Field> {
        let field = |(position, expr): (usize, &Expr)| {
            let copied = match expr.kind {
                ExprKind::Column(index) => self.row.get(index),
                ExprKind::Key(index) => self.key.get(index),
                _ => None,
            };
            let name = copied.map_or_else(|| format!("COL_{position}"), |field| field.name.clone());
            Field::new(name, expr.ty.clone())
        };
        exprs.iter().enumerate().map(field).collect()
    }

    /// Sends the record that `change` came from or, without one, its key and row as JSON.
    #[cold]
    pub fn reject(
        &self,
        change: &Change<'_>,
        reason: DeadLetter,
        detail: &str,
        output: &mut dyn Output,
    ) {
        if let Some(record) = change.origin {
            return output.dead_letter(reason, detail, *record);
        }
        let key = (!change.key.is_empty()).then(|| json(change.key, &self.key));
        let value = change.row.map(|row| json(row, &self.row));
        let (key, value) = (key.as_deref(), value.as_deref());
        let record = Record { key, value, timestamp: change.time, ..Record::default() };
        output.dead_letter(reason, detail, record);
    }
}

fn results(calls: &[Call]) -> Result<Vec<Field>, BuildError> {
    let field = |(position, call): (usize, &Call)| {
        let signature = weir_functions::resolve(&call.function, &describe(&call.arguments))?;
        Ok(Field::new(format!("{}_{position}", call.function), signature.returns))
    };
    calls.iter().enumerate().map(field).collect()
}

/// An object with a member for each column. A name that a join has repeated gets its position.
fn json(row: Row<'_>, fields: &[Field]) -> Vec<u8> {
    let distinct = |(position, field): (usize, &Field)| {
        let repeated = fields[..position].iter().any(|earlier| earlier.name == field.name);
        let name = if repeated { format!("{}_{position}", field.name) } else { field.name.clone() };
        Field::new(name, field.ty.clone())
    };
    let ty = SqlType::Struct(fields.iter().enumerate().map(distinct).collect());
    let mut out = Vec::new();
    weir_formats::write_json(&Value::Struct(row), &ty, &mut out);
    out
}
