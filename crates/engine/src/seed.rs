//! Reads the rows of a sink back into the totals that gave them.

use weir_formats::{Part, Registry, RegistryError};
use weir_plan::{
    Aggregate, Emit, ExprKind, Format, FormatKind, Node, Plan, Relation, RelationKind, Scan,
    ScanColumn, TimeSource, WindowShape,
};
use weir_types::{Arena, ColumnKind, Partition, Record, Timestamp, Value, key};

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
fn scan(plan: &Plan) -> Result<(Scan, &Aggregate), String> {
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
    check(aggregate, &sink.value_format)?;
    let column = |(number, call): (usize, &weir_plan::Call)| {
        let found = bare.iter().find(|(_, here)| *here == number);
        let missing = || format!("{} is not a column of the sink by itself", call.function);
        found.map(|(in_sink, _)| ScanColumn::Column(*in_sink)).ok_or_else(missing)
    };
    let columns = aggregate.calls.iter().enumerate().map(column).collect::<Result<_, _>>()?;
    let source = Relation { time: TimeSource::Record, ..sink.clone() };
    Ok((Scan { source, columns }, aggregate))
}

fn check(aggregate: &Aggregate, format: &Format) -> Result<(), String> {
    if aggregate.input.kind() == RelationKind::Table {
        return Err("an aggregate of a table is rebuilt from that table; set `emitFrom`".into());
    }
    if aggregate.window.is_some_and(|window| window.emit == Emit::Final) {
        return Err("EMIT FINAL keeps open windows out of the sink; set `emitFrom`".into());
    }
    let loses_null = matches!(format.kind, FormatKind::Protobuf | FormatKind::ProtobufNosr)
        && format.nullable.is_none();
    for call in &aggregate.calls {
        let function = weir_functions::aggregate(&call.function, &describe(&call.arguments));
        let function = function.map_err(|error| error.0)?;
        if call.distinct || !function.is_seedable() {
            let name = if call.distinct { "COUNT(DISTINCT)" } else { &call.function };
            return Err(format!("{name} keeps more than its result"));
        }
        let arena = Arena::new();
        if loses_null && matches!(function.result(&function.start(), &arena), Ok(Value::Null)) {
            return Err(format!(
                "{} can be NULL, which this {} sink writes as zero or empty; set `emitFrom`",
                call.function,
                format.kind.name()
            ));
        }
    }
    Ok(())
}

/// Decodes a sink's records for [`Task::seed`](crate::Task::seed).
pub struct Seeds {
    source: Source,
    /// The key format of the last stage's anchor, if it has one.
    anchor: Option<PartEncoder>,
    /// Every window starts at a multiple of it.
    advance: i64,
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
        let (scan, aggregate) = scan(plan).map_err(BuildError::Plan)?;
        Ok(Self {
            source: Source::new(&scan, None)?,
            advance: match aggregate.window.map(|window| window.shape) {
                Some(WindowShape::Time { advance, .. }) => advance,
                _ => 1,
            },
            anchor: anchor.map(|it| PartEncoder::new(it, Part::Key, registry)).transpose()?,
            arena: Arena::new(),
            route: Vec::new(),
        })
    }

    /// Gives what `take` makes of a record, or else why it is no row of this query's.
    pub fn read<T>(
        &mut self,
        record: &Record<'_>,
        registry: &dyn Registry,
        take: impl FnOnce(&Seed<'_>) -> T,
    ) -> Result<Result<T, String>, RegistryError> {
        self.arena.reset();
        let change = loop {
            match self.source.read(record, Partition(0), Timestamp::MAX, &self.arena) {
                Ok(change) => break change,
                Err(Refusal::Dead(_, reason)) => return Ok(Err(reason)),
                Err(Refusal::NeedsSchema(part, id)) => self.source.learn(part, id, registry)?,
            }
        };
        if change.window.is_some_and(|window| window.start.0 % self.advance != 0) {
            return Ok(Err("the query has no window that starts then".to_owned()));
        }
        self.route.clear();
        match self.anchor.as_ref().map(|it| it.encode(Some(change.key), &mut self.route)) {
            Some(Err(error)) => return Ok(Err(error.to_string())),
            Some(Ok(_)) => {}
            None => key::write(change.key, &mut self.route),
        }
        Ok(Ok(take(&Seed { route: &self.route, change })))
    }
}
