//! Says what the keys and rows of a node hold, as SQL over the columns of the plan's sources.
//!
//! The text does not depend on where in a row a column is, so two plans can be compared by it.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use weir_types::{Arena, Field, JavaDouble, SqlType, Value};

use crate::{Call, Comparison, Expr, ExprKind, Node, Scan, ScanColumn, SortKey};

/// The longest text of a column. Each subquery could otherwise double it.
const TEXT_BYTES: usize = 500;

#[derive(Clone, Default)]
pub(crate) struct Meaning {
    pub key: Vec<String>,
    pub row: Vec<String>,
    /// Goes before ROWTIME and a window's bounds, and says which node they come from.
    origin: String,
}

/// Counts the nodes that make new columns, so that two of a kind give theirs different names.
#[derive(Default)]
pub(crate) struct Origins(HashMap<String, usize>);

impl Origins {
    /// What goes before the columns of one more node of this name.
    fn next(&mut self, name: &str) -> String {
        let count = self.0.entry(name.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        if *count == 1 { format!("{name}.") } else { format!("{name}#{count}.") }
    }

    /// The same, but nothing for the first.
    fn later(&mut self, name: &str) -> String {
        Some(self.next(name)).filter(|origin| origin.contains('#')).unwrap_or_default()
    }
}

impl Meaning {
    /// What a node gives, from what its inputs give.
    pub fn of(node: &Node, inputs: &[Meaning], origins: &mut Origins) -> Self {
        let first = inputs.first().cloned().unwrap_or_default();
        let results = |origin: &str, calls| -> Vec<_> {
            first.calls(calls).iter().map(|call| format!("{origin}{call}")).collect()
        };
        let all = || inputs.iter().flat_map(|input| input.row.clone()).collect();
        match node {
            Node::Scan(scan) => Self::of_scan(scan, origins.next(&name(&scan.source.name))),
            Node::Project { columns, .. } => Self { row: first.exprs(columns), ..first },
            Node::Rekey { key, .. } => Self { key: first.exprs(key), ..first },
            Node::Explode { calls, .. } => {
                Self { row: [all(), results(&origins.later("explode"), calls)].concat(), ..first }
            }
            Node::Aggregate(aggregate) => {
                let origin = origins.later("aggregate");
                Self { row: results(&origin, &aggregate.calls), origin, ..first }
            }
            Node::Rank(rank) => {
                let place = format!("{}ROW_NUMBER()", origins.later("top"));
                let key = first.key.into_iter().chain(rank.is_numbered().then_some(place));
                Self { key: key.collect(), origin: origins.next("place"), ..first }
            }
            Node::Join(_) | Node::ForeignKeyJoin(_) => {
                Self { row: all(), origin: origins.next("join"), ..first }
            }
            Node::Union { .. } => Self {
                key: either(inputs, |it| &it.key),
                row: either(inputs, |it| &it.row),
                origin: origins.next("union"),
            },
            Node::Filter { .. }
            | Node::Shuffle { .. }
            | Node::Broadcast { .. }
            | Node::Deduplicate { .. }
            | Node::Expire { .. }
            | Node::Lookup(_) => Self { row: all(), ..first },
        }
    }

    fn of_scan(Scan { source, columns }: &Scan, origin: String) -> Self {
        let qualified = |column: &str| format!("{origin}{}", name(column));
        let column = |column: &ScanColumn| match column {
            ScanColumn::Column(at) => source.schema.columns.get(*at).map_or("?", |it| &it.name),
            ScanColumn::RowTime => "ROWTIME",
            ScanColumn::RowPartition => "ROWPARTITION",
            ScanColumn::RowOffset => "ROWOFFSET",
            ScanColumn::WindowStart => "WINDOWSTART",
            ScanColumn::WindowEnd => "WINDOWEND",
        };
        Self {
            key: source.schema.keys().map(|key| qualified(&key.name)).collect(),
            row: columns.iter().map(column).map(qualified).collect(),
            origin,
        }
    }

    pub fn calls(&self, calls: &[Call]) -> Vec<String> {
        let text = |Call { function, arguments, distinct, filter }: &Call| {
            let distinct = if *distinct { "DISTINCT " } else { "" };
            let filter = filter.as_ref().map(|test| format!(" FILTER (WHERE {})", self.expr(test)));
            let (arguments, filter) =
                (self.exprs(arguments).join(", "), filter.unwrap_or_default());
            abridged(format!("{function}({distinct}{arguments}){filter}"))
        };
        calls.iter().map(text).collect()
    }

    pub fn order(&self, order: &[SortKey]) -> Vec<String> {
        let text = |key: &SortKey| {
            let direction = if key.descending { " DESC" } else { "" };
            let nulls = if key.nulls_first { " NULLS FIRST" } else { "" };
            format!("{}{direction}{nulls}", self.expr(&key.value))
        };
        order.iter().map(text).collect()
    }

    pub fn exprs(&self, exprs: &[Expr]) -> Vec<String> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    pub fn expr(&self, expr: &Expr) -> String {
        abridged(self.text(expr, 0))
    }

    /// `outer` counts the parameters of the enclosing lambdas.
    fn text(&self, expr: &Expr, outer: usize) -> String {
        let known = |texts: &[String], at: usize| texts.get(at).map_or("?", |it| it).to_owned();
        match &expr.kind {
            ExprKind::Literal(value) => literal(value.get(&Arena::new()), &expr.ty),
            ExprKind::Column(at) => known(&self.row, *at),
            ExprKind::Key(at) => known(&self.key, *at),
            ExprKind::RowTime => format!("{}ROWTIME", self.origin),
            ExprKind::WindowStart => format!("{}WINDOWSTART", self.origin),
            ExprKind::WindowEnd => format!("{}WINDOWEND", self.origin),
            ExprKind::Parameter(at) => format!("x{at}"),
            ExprKind::Call { function, arguments } => self.call(function, arguments, outer),
            ExprKind::Lambda { parameters, body } => {
                let inner = outer + parameters.len();
                let names: Vec<_> = (outer..inner).map(|at| format!("x{at}")).collect();
                format!("({}) => {}", names.join(", "), self.text(body, inner))
            }
            _ => compound(expr, &self.texts(expr.children(), outer)),
        }
    }

    fn texts<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>, outer: usize) -> Vec<String> {
        exprs.into_iter().map(|expr| self.text(expr, outer)).collect()
    }

    fn call(&self, function: &str, arguments: &[Expr], outer: usize) -> String {
        match (function, &self.texts(arguments, outer)[..]) {
            ("+" | "-" | "*" | "/" | "%" | "LIKE", [a, b]) => format!("({a} {function} {b})"),
            ("[]", [of, index]) => format!("{of}[{index}]"),
            (_, all) => format!("{function}({})", all.join(", ")),
        }
    }
}

/// A long text's start, and a digest that tells it from others.
fn abridged(text: String) -> String {
    if text.len() <= TEXT_BYTES {
        return text;
    }
    let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(&text);
    format!("{}… #{digest:016x}", &text[..text.floor_char_boundary(TEXT_BYTES / 2)])
}

/// Each column of a union, as what it is in each input.
fn either(inputs: &[Meaning], part: fn(&Meaning) -> &Vec<String>) -> Vec<String> {
    let column = |at| {
        let texts = inputs.iter().filter_map(|input| part(input).get(at).cloned());
        abridged(format!("({})", texts.collect::<Vec<_>>().join(" | ")))
    };
    (0..inputs.first().map_or(0, |first| part(first).len())).map(column).collect()
}

/// An expression that is made of its operands, which are `parts`.
fn compound(expr: &Expr, parts: &[String]) -> String {
    let pairs = |between| parts.chunks(2).map(|pair| pair.join(between)).collect::<Vec<_>>();
    let all = parts.join(", ");
    match &expr.kind {
        ExprKind::Cast(_) => format!("CAST({all} AS {})", expr.ty),
        ExprKind::Compare { comparison, .. } => format!("({})", parts.join(sign(*comparison))),
        ExprKind::In { .. } => format!("({} IN ({}))", parts[0], parts[1..].join(", ")),
        ExprKind::IsNull(_) => format!("({all} IS NULL)"),
        ExprKind::Not(_) => format!("(NOT {all})"),
        ExprKind::And(_) => format!("({})", parts.join(" AND ")),
        ExprKind::Or(_) => format!("({})", parts.join(" OR ")),
        ExprKind::Case { branches, .. } => {
            let tests = pairs(" THEN ")[..branches.len()].join(" WHEN ");
            format!("CASE WHEN {tests} ELSE {} END", parts[2 * branches.len()])
        }
        ExprKind::Field { of, index } => {
            format!("{all}->{}", fields(&of.ty).get(*index).map_or("?".into(), |it| name(&it.name)))
        }
        ExprKind::Map(_) => format!("MAP({})", pairs(" := ").join(", ")),
        ExprKind::Struct(_) => {
            let field = |(field, value): (&Field, _)| format!("{} := {value}", name(&field.name));
            let fields: Vec<_> = fields(&expr.ty).iter().zip(parts).map(field).collect();
            format!("STRUCT({})", fields.join(", "))
        }
        _ => format!("ARRAY[{all}]"),
    }
}

fn fields(ty: &SqlType) -> &[Field] {
    if let SqlType::Struct(fields) = ty { fields } else { &[] }
}

fn sign(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => " = ",
        Comparison::NotEqual => " <> ",
        Comparison::Less => " < ",
        Comparison::LessOrEqual => " <= ",
        Comparison::Greater => " > ",
        Comparison::GreaterOrEqual => " >= ",
        Comparison::Distinct => " IS DISTINCT FROM ",
        Comparison::NotDistinct => " IS NOT DISTINCT FROM ",
    }
}

fn literal(value: Value<'_>, ty: &SqlType) -> String {
    match value {
        Value::Null => "NULL".to_owned(),
        Value::Boolean(value) => value.to_string().to_uppercase(),
        Value::Int(value) => value.to_string(),
        Value::BigInt(value) => value.to_string(),
        Value::Double(value) => JavaDouble(value).to_string(),
        Value::Decimal(value) => value.to_string(),
        Value::String(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Date(number) | Value::Time(number) => format!("{ty} {number}"),
        Value::Timestamp(millis) => format!("{ty} {millis}"),
        other => format!("{other:?}"),
    }
}

/// In backquotes, if it needs them.
pub(crate) fn name(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    if is_plain { name.to_owned() } else { format!("`{}`", name.replace('`', "``")) }
}
