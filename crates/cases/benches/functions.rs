//! Times every function on its examples, and marks those that are far slower than the median.

#[path = "../tests/cases/expression.rs"]
mod expression;

use std::hint::black_box;
use std::time::Instant;

use expression::compile;
use weir_engine::Evaluator;
use weir_functions::{Argument, Context, Example, Kind};
use weir_plan::{Expr, ExprKind};
use weir_types::{Arena, OwnedValue, SqlType, Value};

/// How many times the median makes an outlier. Calls with a lambda are near it for a reason: their
/// time includes the engine, which unpacks the collection and runs the lambda on each element.
const OUTLIER: f64 = 10.0;

fn main() {
    let mut timings = Vec::new();
    for function in weir_functions::functions() {
        for example in function.examples.iter().filter(|example| example.result != "error") {
            let nanos = match function.kind() {
                Kind::Scalar => scalar(function.name, &compile(example.sql).unwrap()),
                Kind::Table => Some(table(function.name, example)),
                Kind::Aggregate => Some(aggregate(function.name, example)),
            };
            timings.extend(nanos.map(|nanos| (nanos, function.name, example.sql)));
        }
    }
    timings.sort_by(|a, b| a.0.total_cmp(&b.0));
    let median = timings[timings.len() / 2].0;
    for (nanos, name, sql) in &timings {
        let mark = if *nanos > OUTLIER * median { "outlier" } else { "" };
        println!("{nanos:8.1} ns {mark:7} {name:22} {sql}");
    }
    println!("median {median:.1} ns over {} examples", timings.len());
    let is_timed = |name: &&str| timings.iter().any(|timing| timing.1 == *name);
    assert_eq!(weir_functions::names().find(|name| !is_timed(name)), None, "it was not timed");
}

/// Nanoseconds a call, in the best of many short rounds, which other processes disturb least.
fn time(mut call: impl FnMut(&Arena)) -> f64 {
    const CALLS: u32 = 500;
    let mut arena = Arena::new();
    let round = |_| {
        let start = Instant::now();
        for _ in 0..CALLS {
            call(&arena);
            arena.reset();
        }
        start.elapsed()
    };
    (0..40).map(round).min().unwrap().as_secs_f64() * 1e9 / f64::from(CALLS)
}

fn constant<'a>(expr: &Expr, arena: &'a Arena) -> Value<'a> {
    Evaluator::new(expr).unwrap().constant(&Arena::new()).unwrap().copy_to(arena)
}

/// Times the outermost call of `name`. The engine would fold a call of constants, so it is made here.
fn scalar(name: &str, expr: &Expr) -> Option<f64> {
    let (function, arguments) = match &expr.kind {
        ExprKind::Call { function, arguments } => (function, arguments),
        ExprKind::Cast(inner) | ExprKind::Compare { left: inner, .. } => {
            return scalar(name, inner);
        }
        _ => return None,
    };
    if function != name {
        return arguments.iter().find_map(|argument| scalar(name, argument));
    }
    if arguments.iter().any(|argument| matches!(argument.kind, ExprKind::Lambda { .. })) {
        let evaluator = Evaluator::new(expr).unwrap();
        return Some(time(|arena| _ = black_box(evaluator.constant(arena))));
    }
    Some(direct(name, arguments))
}

fn direct(name: &str, arguments: &[Expr]) -> f64 {
    let kept = Arena::new();
    let values: Vec<_> = arguments.iter().map(|argument| constant(argument, &kept)).collect();
    let types: Vec<_> =
        arguments.iter().map(|argument| Argument::of(argument.ty.clone())).collect();
    let code = weir_functions::scalar(name, &types).unwrap();
    time(|arena| _ = black_box(code.call(black_box(&values), &Context::new(arena))))
}

/// What stands between the parentheses of an example that is one call.
fn inside(example: &Example) -> &'static str {
    example.sql.split_once('(').unwrap().1.strip_suffix(')').unwrap()
}

fn table(name: &str, example: &Example) -> f64 {
    direct(name, &[compile(inside(example)).unwrap()])
}

/// Times adding a row to a group that has taken the example's rows many times.
fn aggregate(name: &str, example: &Example) -> f64 {
    let texts: Vec<_> = inside(example).split(", ").filter(|&text| text != "*").collect();
    let (kept, rows) = (Arena::new(), example.rows.unwrap());
    let column = |text: &str| compile(&format!("TRANSFORM(ARRAY[{rows}], x => {text})")).unwrap();
    let values = |column: &Expr| match constant(column, &kept) {
        Value::Array(values) => values,
        other => panic!("{other:?} is not an array"),
    };
    let argument = |text: &&str| {
        let column = column(text);
        let literal = (!text.contains('x')).then(|| OwnedValue::new(values(&column)[0]));
        let SqlType::Array(ty) = column.ty else { panic!("TRANSFORM gives an array") };
        Argument::Value { ty: *ty, literal }
    };
    let arguments: Vec<_> = texts.iter().map(argument).collect();
    let parameters = weir_functions::resolve(name, &arguments).unwrap().parameters;
    let cast = |(text, ty)| values(&column(&format!("CAST({text} AS {ty})")));
    let columns: Vec<_> = texts.iter().zip(&parameters).map(cast).collect();
    let row = |n: usize| Vec::from_iter(columns.iter().map(|column| column[n]));
    let rows: Vec<_> = (0..values(&column("x")).len()).map(row).collect();
    let code = weir_functions::aggregate(name, &arguments).unwrap();
    let (mut state, mut rows) = (code.start(), rows.iter().cycle());
    time(|_| code.add(&mut state, black_box(rows.next().unwrap())).unwrap())
}
