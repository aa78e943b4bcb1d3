//! Reads the rows of a sink back into the totals that gave them.

use weir_formats::{Part, Registry};
use weir_plan::{
    Aggregate, Emit, ExprKind, Node, Plan, Relation, RelationKind, Scan, ScanColumn, TimeSource,
};
use weir_types::{Arena, ColumnKind, Partition, Record, Timestamp, key};

use crate::BuildError;
use crate::expression::describe;
use crate::flow::Change;
use crate::sink::PartEncoder;
use crate::source::{Refusal, Source};

/// Says what keeps a plan from beginning with the totals that its sink holds, if anything does.
pub fn seedable(plan: &Plan) -> Result<(), String> {
    scan(plan).map(drop)
}

/// Reads the sink, giving the result of each of the aggregate's calls.
fn scan(plan: &Plan) -> Result<Scan, String> {
    let no_totals = "the query does not end in an aggregate that writes a table";
    let sink = plan.sink.written().filter(|it| it.kind == RelationKind::Table).ok_or(no_totals)?;
    let values =
        sink.schema.columns.iter().enumerate().filter(|(_, it)| it.kind == ColumnKind::Value);
    // For each value column of the sink that is still a bare column here, its place in each.
    let mut bare: Vec<_> = values.map(|(in_sink, _)| in_sink).zip(0..).collect();
    let mut node = &plan.root;
    let aggregate = loop {
        match node {
            Node::Project { input, columns } => {
                let below = |(in_sink, here): (usize, usize)| match columns[here].kind {
                    ExprKind::Column(below) => Some((in_sink, below)),
                    _ => None,
                };
                (bare, node) = (bare.into_iter().filter_map(below).collect(), input);
            }
            Node::Filter { .. } => return Err("HAVING keeps some totals out of the sink".into()),
            Node::Aggregate(aggregate) => break aggregate,
            _ => return Err(no_totals.into()),
        }
    };
    check(aggregate)?;
    let column = |(number, call): (usize, &weir_plan::Call)| {
        let found = bare.iter().find(|(_, here)| *here == number);
        let missing = || format!("{} is not a column of the sink by itself", call.function);
        found.map(|(in_sink, _)| ScanColumn::Column(*in_sink)).ok_or_else(missing)
    };
    let columns = aggregate.calls.iter().enumerate().map(column).collect::<Result<_, _>>()?;
    Ok(Scan { source: Relation { time: TimeSource::Record, ..sink.clone() }, columns })
}

fn check(aggregate: &Aggregate) -> Result<(), String> {
    if aggregate.input.kind() == RelationKind::Table {
        return Err("an aggregate of a table is rebuilt from that table; set `emitFrom`".into());
    }
    if aggregate.window.is_some_and(|window| window.emit == Emit::Final) {
        return Err("EMIT FINAL keeps open windows out of the sink; set `emitFrom`".into());
    }
    for call in &aggregate.calls {
        let function = weir_functions::aggregate(&call.function, &describe(&call.arguments));
        if call.distinct || !function.map_err(|error| error.0)?.is_seedable() {
            let name = if call.distinct { "COUNT(DISTINCT)" } else { &call.function };
            return Err(format!("{name} keeps more than its result"));
        }
    }
    Ok(())
}

/// Decodes a sink's records for [`Task::seed`](crate::Task::seed).
pub struct Seeds {
    source: Source,
    /// The key format of the last stage's anchor, if it has one.
    anchor: Option<PartEncoder>,
    arena: Arena,
    route: Vec<u8>,
}

pub struct Seed<'a> {
    /// Its key, as a shuffle to the last stage would route it.
    pub route: &'a [u8],
    pub(crate) change: Change<'a>,
}

impl Seeds {
    pub fn new(plan: &Plan, registry: &dyn Registry) -> Result<Self, BuildError> {
        let anchor = plan.stages().last().and_then(|stage| stage.anchor());
        Ok(Self {
            source: Source::new(&scan(plan).map_err(BuildError::Plan)?, None)?,
            anchor: anchor.map(|it| PartEncoder::new(it, Part::Key, registry)).transpose()?,
            arena: Arena::new(),
            route: Vec::new(),
        })
    }

    /// A record that cannot be read is an error, since its total would start again from nothing.
    pub fn read<T>(
        &mut self,
        record: &Record<'_>,
        registry: &dyn Registry,
        take: impl FnOnce(&Seed<'_>) -> T,
    ) -> Result<T, String> {
        self.arena.reset();
        let change = loop {
            match self.source.read(record, Partition(0), Timestamp::MAX, &self.arena) {
                Ok(change) => break change,
                Err(Refusal::Dead(_, reason)) => return Err(reason),
                Err(Refusal::NeedsSchema(part, id)) => {
                    self.source.learn(part, id, registry).map_err(|error| error.to_string())?;
                }
            }
        };
        self.route.clear();
        match &self.anchor {
            Some(anchor) => {
                anchor.encode(Some(change.key), &mut self.route).map_err(|it| it.to_string())?;
            }
            None => key::write(change.key, &mut self.route),
        }
        Ok(take(&Seed { route: &self.route, change }))
    }
}
