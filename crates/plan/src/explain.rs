//! Shows a plan to a person.

use crate::meaning::{Meaning, Origins, name};
use crate::{Emit, JoinKind, Node, Padding, Plan, Purpose, Relation, RelationKind, Sink, Step};
use crate::{WindowShape, Windowing, Within};

impl Plan {
    /// A line for each operator, above its inputs and less indented.
    pub fn explain(&self) -> String {
        let mut lines = vec![match &self.sink {
            Sink::Create(sink) => format!("Write {}\n  Columns {}", describe(sink), sink.schema),
            Sink::Insert(sink) => format!("Insert into {}", describe(sink)),
            Sink::Materialize(table) => format!("Keep table {} readable", name(&table.name)),
            Sink::Caller { schema, .. } => format!("Return {schema}"),
        }];
        walk(&self.root, 1, &mut lines, &mut Origins::default());
        lines.join("\n") + "\n"
    }
}

fn walk(node: &Node, depth: usize, lines: &mut Vec<String>, origins: &mut Origins) -> Meaning {
    let at = lines.len();
    lines.push("  ".repeat(depth));
    let inputs: Vec<_> =
        node.inputs().into_iter().map(|it| walk(it, depth + 1, lines, origins)).collect();
    let meaning = Meaning::of(node, &inputs, origins);
    lines[at] += &line(node, &inputs, &meaning);
    meaning
}

fn line(node: &Node, inputs: &[Meaning], own: &Meaning) -> String {
    let (key, row) = (list(&own.key), list(&own.row));
    match node {
        Node::Scan(scan) => format!("Read {}: {row}", describe(&scan.source)),
        Node::Filter { predicate, .. } => format!("Filter {}", own.expr(predicate)),
        Node::Project { .. } => format!("Project {row}"),
        Node::Rekey { purpose: Purpose::Partition, .. } => format!("Key by {key}"),
        Node::Rekey { purpose: Purpose::Group, .. } => format!("Group by {key}"),
        Node::Explode { calls, .. } => format!("Explode {}", list(&inputs[0].calls(calls))),
        Node::Shuffle { .. } => "Shuffle".to_owned(),
        Node::Broadcast { .. } => "Broadcast".to_owned(),
        Node::Union { .. } => "Union".to_owned(),
        Node::Deduplicate { ttl, .. } => format!("Keep the first row of each {key}{}", life(*ttl)),
        Node::Expire { ttl, .. } => format!("Expire rows after {}", duration(*ttl)),
        Node::Aggregate(it) => {
            format!("Aggregate {row}{}{}", it.window.map(window).unwrap_or_default(), life(it.ttl))
        }
        Node::Rank(it) => {
            format!("Top {} by {}{}", it.limit, list(&inputs[0].order(&it.order)), life(it.ttl))
        }
        Node::Lookup(it) => {
            let (probe, key) = (inputs[0].expr(&it.key), list(&inputs[1].key));
            format!("{} lookup of {probe} = {key}", kind(it.kind))
        }
        Node::Join(join) => {
            let within = join.within.map(within).unwrap_or_default();
            format!("{} join on {key} = {}{within}", kind(join.kind), list(&inputs[1].key))
        }
        Node::ForeignKeyJoin(join) => match &join.step {
            Step::Refer { foreign_key } => format!("Refer to {}", own.expr(foreign_key)),
            Step::Match { kind: it, .. } => {
                format!("{} join to {}", kind(*it), list(&inputs[1].key))
            }
            Step::Settle => "Keep the latest match".to_owned(),
        },
    }
}

fn list(items: &[String]) -> String {
    if items.is_empty() { "no columns".to_owned() } else { items.join(", ") }
}

fn describe(relation: &Relation) -> String {
    format!(
        "{} {} (topic {}, key {}, value {})",
        if relation.kind == RelationKind::Stream { "stream" } else { "table" },
        name(&relation.name),
        relation.topic.name,
        relation.key_format.kind.name(),
        relation.value_format.kind.name()
    )
}

fn kind(kind: JoinKind) -> &'static str {
    match kind {
        JoinKind::Inner => "Inner",
        JoinKind::Left => "Left",
        JoinKind::Right => "Right",
        JoinKind::Full => "Full",
    }
}

fn window(Windowing { shape, grace, retention, emit }: Windowing) -> String {
    let shape = match shape {
        WindowShape::Session { gap } => format!("sessions with a gap of {}", duration(gap)),
        WindowShape::Time { size, advance } if size == advance => {
            format!("windows of {}", duration(size))
        }
        WindowShape::Time { size, advance } => {
            format!("windows of {} every {}", duration(size), duration(advance))
        }
    };
    let emit = if emit == Emit::Final { ", final results only" } else { "" };
    format!(" in {shape}, grace {}, retention {}{emit}", duration(grace), duration(retention))
}

fn within(Within { before, after, grace, padding }: Within) -> String {
    let [before, after, grace] = [before, after, grace].map(duration);
    let stated = if padding == Padding::AfterGrace { "" } else { " by default" };
    format!(" from {before} before to {after} after, grace {grace}{stated}")
}

fn life(ttl: Option<i64>) -> String {
    ttl.map(|ttl| format!(", time to live {}", duration(ttl))).unwrap_or_default()
}

/// In the largest unit that divides it.
fn duration(millis: i64) -> String {
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "min"), (1000, "s")];
    let whole = units.into_iter().find(|(size, _)| millis != 0 && millis % size == 0);
    let (size, unit) = whole.unwrap_or((1, "ms"));
    format!("{} {unit}", millis / size)
}
