//! Reduces a plan to the facts that its stored and written data rest on.
//!
//! Whatever is not a fact, such as a stream's last filter or the columns of its sink, is free to change.

use std::fmt::Debug;
use std::mem::discriminant;

use crate::meaning::{Meaning, Origins};
use crate::{Format, Node, Plan, Purpose, RelationKind, Scan, ScanColumn, Sink, Step};

/// What a fact is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject {
    Sink,
    Sources,
    Reading,
    Join,
    Grouping,
    Window,
    /// Those of each aggregate but one that the result shows.
    Aggregates,
    Ranking,
    Ttl,
    Key,
    /// The order of the shuffles and the operators with state, which is how both are addressed.
    Steps,
    /// Which rows get as far as being stored or counted.
    Admitted,
    /// The columns of stored rows.
    Stored,
    /// How the rows of the result follow from the state of its last operator.
    Shown,
}

pub(crate) struct Facts {
    all: Vec<(Subject, String)>,
    /// Those of the aggregate that the result shows, if it shows one.
    pub calls: Vec<String>,
    /// Whether anything is stored.
    has_state: bool,
    origins: Origins,
}

impl Facts {
    pub fn of(plan: &Plan) -> Self {
        let stores = |node: &Node| node.kind() == RelationKind::Table || node.is_keyed();
        let has_state = plan.root.descendants().into_iter().any(stores);
        let mut facts =
            Self { all: Vec::new(), calls: Vec::new(), has_state, origins: Origins::default() };
        let is_shown = shows_state(&plan.root);
        let result = facts.walk(&plan.root, is_shown.then_some(Subject::Shown));
        let (Sink::Create(sink) | Sink::Insert(sink) | Sink::Materialize(sink)) = &plan.sink else {
            facts.add(Subject::Sink, plan);
            return facts;
        };
        // A column is added to a registered schema under a new id.
        let value_format = Format { schema_id: None, ..sink.value_format.clone() };
        let role = (discriminant(&plan.sink), &plan.query_id);
        let identity = (role, &sink.name, sink.kind, &sink.topic.name, &sink.key_format.kind);
        facts.add(Subject::Sink, (identity, value_format));
        facts.add(Subject::Key, (result.key, sink.key_fields(), sink.window, &sink.key_format));
        if sink.kind == RelationKind::Table {
            let subject = if is_shown { Subject::Shown } else { Subject::Stored };
            facts.add(subject, (result.row, &sink.schema, &sink.time));
        }
        facts
    }

    pub fn differ(&self, other: &Self, subject: Subject) -> bool {
        self.about(subject).ne(other.about(subject))
    }

    /// Where each of `other`'s calls is among these, if all are.
    pub fn positions(&self, other: &Self) -> Option<Vec<usize>> {
        other.calls.iter().map(|call| self.calls.iter().position(|own| own == call)).collect()
    }

    fn about(&self, subject: Subject) -> impl Iterator<Item = &str> {
        self.all.iter().filter(move |(about, _)| *about == subject).map(|(_, fact)| fact.as_str())
    }

    fn add(&mut self, subject: Subject, fact: impl Debug) {
        self.all.push((subject, format!("{fact:?}")));
    }

    /// Adds a fact that means something else on the other side of a step.
    fn add_placed(&mut self, subject: Subject, fact: impl Debug) {
        self.add(subject, (self.about(Subject::Steps).count(), fact));
    }

    /// `filters` is what a filter here bears on, given what takes the node's rows.
    fn walk(&mut self, node: &Node, filters: Option<Subject>) -> Meaning {
        let below = match node {
            Node::Filter { .. } | Node::Project { .. } => filters,
            Node::Aggregate(_) | Node::Rank(_) | Node::Deduplicate { .. } => {
                Some(Subject::Admitted)
            }
            _ => filters.and(Some(Subject::Admitted)),
        };
        let inputs: Vec<_> = node.inputs().into_iter().map(|it| self.walk(it, below)).collect();
        let mut own = Meaning::of(node, &inputs, &mut self.origins);
        let is_table = node.kind() == RelationKind::Table;
        match node {
            Node::Scan(scan) => self.scan(scan, &mut own),
            Node::Filter { predicate, .. } => {
                if let Some(subject) = filters.or(is_table.then_some(Subject::Admitted)) {
                    self.add_placed(subject, own.expr(predicate));
                }
            }
            Node::Rekey { purpose: Purpose::Group, .. } => {
                self.add(Subject::Grouping, &own.key);
                if is_table {
                    self.add(Subject::Stored, &own.row);
                }
            }
            Node::Project { .. } | Node::Rekey { .. } => {}
            // Its rows are counted as often as its functions give results.
            Node::Explode { calls, .. } => {
                if let Some(subject) = filters {
                    self.add_placed(subject, inputs[0].calls(calls));
                }
            }
            Node::Aggregate(_) => {
                self.step(node, &inputs, &own);
                match filters {
                    Some(Subject::Shown) => self.calls.clone_from(&own.row),
                    _ => self.add(Subject::Aggregates, &own.row),
                }
            }
            _ => self.step(node, &inputs, &own),
        }
        own
    }

    /// The facts of a node that moves, merges or stores rows.
    fn step(&mut self, node: &Node, inputs: &[Meaning], own: &Meaning) {
        self.add(Subject::Steps, (discriminant(node), &own.key));
        match node {
            Node::Deduplicate { ttl, .. } => {
                self.add(Subject::Grouping, &own.key);
                self.add(Subject::Ttl, ttl.is_some());
            }
            Node::Expire { .. } => {
                self.add(Subject::Ttl, &own.key);
                self.add(Subject::Stored, &own.row);
            }
            Node::Aggregate(aggregate) => {
                self.add(Subject::Window, aggregate.window);
                self.add(Subject::Ttl, aggregate.ttl.is_some());
            }
            Node::Rank(rank) => {
                self.add(Subject::Ranking, (inputs[0].order(&rank.order), rank.limit));
                self.add(Subject::Ttl, rank.ttl.is_some());
                self.add(Subject::Stored, &own.row);
            }
            Node::Join(join) => {
                self.add(Subject::Join, (join.kind, join.within, &own.key, &inputs[1].key));
                let stores_left = join.left.kind() == join.right.kind();
                self.add(Subject::Stored, (stores_left.then_some(&inputs[0].row), &inputs[1].row));
            }
            Node::Lookup(lookup) => {
                self.add(Subject::Join, (lookup.kind, inputs[0].expr(&lookup.key), &inputs[1].key));
                self.add(Subject::Stored, &inputs[1].row);
            }
            Node::ForeignKeyJoin(join) => match &join.step {
                Step::Refer { foreign_key } => self.add(Subject::Join, own.expr(foreign_key)),
                Step::Match { kind, .. } => self.add(Subject::Join, kind),
                Step::Settle => self.add(Subject::Stored, &own.row),
            },
            _ => {}
        }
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

/// Whether `node` only filters and projects a table whose rows its operator's state gives.
fn shows_state(node: &Node) -> bool {
    match node {
        Node::Filter { input, .. } | Node::Project { input, .. } => shows_state(input),
        Node::Aggregate(_) | Node::Rank(_) => true,
        Node::Join(_) => node.kind() == RelationKind::Table,
        Node::ForeignKeyJoin(join) => join.step == Step::Settle,
        _ => false,
    }
}
