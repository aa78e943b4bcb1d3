//! Tells what replacing one plan with another does to a query's state and output.
//!
//! Each plan is reduced to the facts that its stored and written data rest on. Whatever is not a
//! fact, such as a stream's last filter or the columns of its sink, is free to change.

use std::fmt::Debug;

use weir_types::Column;

use crate::meaning::Meaning;
use crate::{Format, Node, Plan, Purpose, RelationKind, Scan, ScanColumn, Sink, Step};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Same,
    /// Stored state and shuffled rows keep their meaning, and no written row needs correcting.
    Compatible,
    /// The query must be rebuilt, for this reason.
    Incompatible(String),
}

pub fn compare(old: &Plan, new: &Plan) -> Change {
    if old == new {
        return Change::Same;
    }
    let (before, after) = (Facts::of(old), Facts::of(new));
    let changed = Subject::ALL.into_iter().find(|(it, _)| before.about(*it).ne(after.about(*it)));
    let reason = changed.map(|(_, reason)| reason.to_owned()).or_else(|| retyped(old, new));
    reason.map_or(Change::Compatible, Change::Incompatible)
}

/// Names a column that the sink keeps with another type, which its readers would not expect.
fn retyped(old: &Plan, new: &Plan) -> Option<String> {
    let (old, new) = (&old.sink.written()?.schema, &new.sink.written()?.schema);
    old.columns.iter().find_map(|Column { name, ty, .. }| {
        let now = &new.column(name).filter(|column| column.ty != *ty)?.ty;
        Some(format!("the column `{name}` changes from {ty} to {now}"))
    })
}

/// What a fact is about.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    Sink,
    Sources,
    Reading,
    Join,
    Grouping,
    Window,
    Aggregates,
    Counted,
    Key,
    TableFilter,
    TableColumns,
    Stored,
    Shuffled,
}

impl Subject {
    /// With the reason that a difference gives. One change often causes others, which come later here.
    const ALL: [(Self, &str); 13] = [
        (Self::Sink, "the sink's name, kind, topic or formats change"),
        (Self::Sources, "the query reads other sources, or other topics"),
        (
            Self::Reading,
            "a source's key, format or time changes, and stored rows were read the old way",
        ),
        (Self::Join, "a join's kind, key or WITHIN changes"),
        (Self::Grouping, "GROUP BY changes"),
        (Self::Window, "the window changes"),
        (Self::Aggregates, "the aggregates, or what they are given, change"),
        (
            Self::Counted,
            "WHERE changes, and the stored totals count the rows that passed the old one",
        ),
        (Self::Key, "the result's key changes"),
        (
            Self::TableFilter,
            "a table's WHERE or HAVING changes, so rows already written would be wrong",
        ),
        (Self::TableColumns, "a table's columns change, so rows already written would be wrong"),
        (Self::Stored, "the query needs other columns than those that it has stored"),
        (Self::Shuffled, "the query needs other shuffles, or other columns in them"),
    ];
}

struct Facts {
    all: Vec<(Subject, String)>,
    /// Whether anything is stored or shuffled.
    has_state: bool,
}

impl Facts {
    fn of(plan: &Plan) -> Self {
        let keeps = |node: &Node| {
            node.kind() == RelationKind::Table
                || matches!(node, Node::Shuffle { .. } | Node::Join(_))
        };
        let mut facts =
            Self { all: Vec::new(), has_state: plan.root.descendants().into_iter().any(keeps) };
        let result = facts.walk(&plan.root, false);
        let (Sink::Create(sink) | Sink::Insert(sink) | Sink::Materialize(sink)) = &plan.sink else {
            facts.add(Subject::Sink, plan);
            return facts;
        };
        // A column is added to a registered schema under a new id.
        let value_format = Format { schema_id: None, ..sink.value_format.clone() };
        let role = std::mem::discriminant(&plan.sink);
        let identity = (role, &sink.name, sink.kind, &sink.topic.name, &sink.key_format.kind);
        facts.add(Subject::Sink, (identity, value_format));
        facts.add(Subject::Key, (result.key, sink.key_fields(), sink.window, &sink.key_format));
        if sink.kind == RelationKind::Table {
            facts.add(Subject::TableColumns, (result.row, &sink.schema, &sink.time));
        }
        facts
    }

    fn add(&mut self, subject: Subject, fact: impl Debug) {
        self.all.push((subject, format!("{fact:?}")));
    }

    fn about(&self, subject: Subject) -> impl Iterator<Item = &str> {
        self.all.iter().filter(move |(about, _)| *about == subject).map(|(_, fact)| fact.as_str())
    }

    /// `counted` says that an aggregate takes in the node's rows.
    fn walk(&mut self, node: &Node, counted: bool) -> Meaning {
        let below = counted || matches!(node, Node::Aggregate(_));
        let inputs: Vec<_> = node.inputs().into_iter().map(|it| self.walk(it, below)).collect();
        let mut own = Meaning::of(node, &inputs);
        let is_table = node.kind() == RelationKind::Table;
        match node {
            Node::Scan(scan) => self.scan(scan, &mut own),
            Node::Filter { predicate, .. } if counted => {
                self.add(Subject::Counted, own.expr(predicate))
            }
            Node::Filter { predicate, .. } if is_table => {
                self.add(Subject::TableFilter, own.expr(predicate));
            }
            Node::Rekey { purpose: Purpose::Group, .. } => {
                self.add(Subject::Grouping, &own.key);
                if is_table {
                    self.add(Subject::Stored, &own.row);
                }
            }
            Node::Shuffle { .. } => self.add(Subject::Shuffled, &own),
            Node::Aggregate(aggregate) => {
                self.add(Subject::Window, aggregate.window);
                self.add(Subject::Aggregates, &own.row);
            }
            Node::Join(join) => {
                self.add(Subject::Join, (join.kind, join.within, &own.key, &inputs[1].key));
                let stores_left = join.left.kind() == join.right.kind();
                self.add(Subject::Stored, (stores_left.then_some(&inputs[0].row), &inputs[1].row));
            }
            Node::ForeignKeyJoin(join) => match &join.step {
                Step::Refer { foreign_key } => self.add(Subject::Join, own.expr(foreign_key)),
                Step::Match { kind, .. } => self.add(Subject::Join, kind),
                Step::Settle => self.add(Subject::Stored, &own.row),
            },
            Node::Filter { .. }
            | Node::Project { .. }
            | Node::Rekey { .. }
            | Node::Explode { .. } => {}
        }
        own
    }

    fn scan(&mut self, Scan { source, columns }: &Scan, own: &mut Meaning) {
        self.add(Subject::Sources, (&source.name, &source.topic.name, source.kind));
        if self.has_state {
            let formats = [&source.key_format, &source.value_format]
                .map(|it| (it.kind, it.unwrapped, it.delimiter));
            self.add(Subject::Reading, (formats, source.key_fields(), source.window, &source.time));
        }
        // A column that keeps its name means something else under another type or header.
        let declared = |column: &ScanColumn| match column {
            ScanColumn::Column(at) => source.schema.columns.get(*at).map(|it| (&it.ty, &it.kind)),
            _ => None,
        };
        for (text, column) in own.row.iter_mut().zip(columns) {
            *text += &format!(" {:?}", declared(column));
        }
    }
}
