//! Runs a case of pull and push queries through the code that serves them over HTTP.

use std::sync::Arc;

use weir_query::{Ending, Entry, Kafka, Request, Select, Shape, Subscription};
use weir_runtime::Step;
use weir_sql::Effect;

use crate::bench::{Bench, NOW};
use crate::catalog::Catalog;
use crate::judge::{Judge, Order};
use crate::{Json, Run, Trial};

const STATE_LIMIT: usize = 64 << 20;
const OFFSET_RESET: &str = "auto.offset.reset";

/// A query that has begun.
enum Answer {
    Whole(Vec<u8>),
    Live(Box<Subscription>),
}

pub(crate) fn is_select(sql: &str) -> bool {
    let first = weir_sql::tokens(sql).into_iter().find(|token| !token.is("("));
    first.is_some_and(|token| token.is("SELECT") || token.is("WITH"))
}

/// Runs the queries of `catalog` side by side on the case's inputs, and then each of `selects`.
pub(crate) fn run(
    run: &Run<'_>,
    catalog: &Catalog,
    effects: &[Effect],
    selects: &[String],
) -> Result<(), String> {
    let case = run.case;
    let mut bench = Bench::new(catalog, Trial::Plain)?;
    catalog.plans.iter().try_for_each(|plan| bench.start(plan))?;
    for effect in effects {
        if let Effect::InsertValues(insert) = effect {
            weir_query::insert_values(insert, &bench.log, &*catalog.cluster.registry, NOW)
                .map_err(|error| error.message)?;
            bench.settle()?;
        }
    }
    let served = serve(catalog, &bench)?;
    let kafka =
        Kafka { log: Arc::new(bench.log.clone()), registry: catalog.cluster.registry.clone() };
    let begin = |sql: &String| begin(sql, &served, &kafka);

    let waits = is_set(&case.input_conditions, "waitForActivePushQuery");
    let mut answers: Vec<_> = selects.iter().filter(|_| waits).map(begin).collect();
    for (topic, record) in catalog.encode(&case.inputs)? {
        bench.feed(topic, &record)?;
    }
    answers.extend(selects.iter().filter(|_| !waits).map(begin));

    let mut expected = case.responses.iter().filter_map(|response| response.get("query"));
    for ((answer, sql), n) in answers.into_iter().zip(selects).zip(1..) {
        let verdict = match answer {
            Err(_) if run.expects_error() && n == selects.len() => return Ok(()),
            Err(error) => Err(error.message),
            Ok(answer) => String::from_utf8_lossy(&answer.text())
                .parse::<Json>()
                .map_err(|error| error.to_string())
                .and_then(|actual| {
                    let in_order = is_set(&case.output_conditions, "verifyOrder");
                    expected.next().map_or(Ok(()), |expected| judge(expected, &actual, in_order))
                }),
        };
        verdict.map_err(|error| format!("query {n}: {error}\n{sql}"))?;
    }
    if run.expects_error() {
        return Err("the last statement was accepted, and the case expects a rejection".into());
    }
    if expected.next().is_some() {
        return Err("the case expects more responses than it has queries".into());
    }
    let judge = Judge { case, catalog, order: Order::Whole, checks_headers: false };
    judge.outputs(|topic| bench.log.records(topic))
}

fn is_set(conditions: &Json, name: &str) -> bool {
    conditions.get(name).is_some_and(|it| !matches!(it, Json::Null | Json::Bool(false)))
}

fn serve(catalog: &Catalog, bench: &Bench) -> Result<weir_query::Catalog, String> {
    let mut session = catalog.session.clone();
    if session.offset_reset().is_none() {
        session.set(OFFSET_RESET, "earliest").map_err(|error| error.to_string())?;
    }
    let mut served = weir_query::Catalog::new(session);
    for query in &bench.queries {
        if query.deployment.plan.sink.table().is_some()
            && let Some(entry) = Entry::running(&query.deployment)
        {
            served.add(entry, Some(query.monitor().into()));
        }
    }
    Ok(served)
}

fn begin(
    sql: &str,
    served: &weir_query::Catalog,
    kafka: &Kafka,
) -> Result<Answer, weir_query::Error> {
    let request = Request { sql: sql.to_owned(), ..Request::default() };
    Ok(match served.select(&request, Shape::Tagged)? {
        Select::Pull(pull) => Answer::Whole(pull.run_in_process()?),
        Select::Push(push) => Answer::Live(push.start(kafka.clone(), STATE_LIMIT)?.into()),
    })
}

impl Answer {
    /// A push query that has read everything and has not ended is closed.
    fn text(self) -> Vec<u8> {
        let mut subscription = match self {
            Self::Whole(text) => return text,
            Self::Live(subscription) => subscription,
        };
        let mut text = Vec::new();
        let ending = loop {
            match subscription.step(&mut |chunk| text.extend(chunk)) {
                Some(ending) => break ending,
                None if subscription.last_step() == Step::Idle => break Ending::Completed,
                None => subscription.wait(),
            }
        };
        text.extend(subscription.finish(&ending));
        text
    }
}

/// Compares a response's elements: the header, the rows, and any final message.
fn judge(expected: &Json, actual: &Json, in_order: bool) -> Result<(), String> {
    let (Json::Array(wanted), Json::Array(elements)) = (expected, actual) else {
        return Err("a response must be an array".into());
    };
    let differs = |what: String| Err(format!("{what}\nexpected {expected}\nactual   {actual}"));
    if wanted.len() != elements.len() {
        return differs(format!("{} elements, expected {}", elements.len(), wanted.len()));
    }
    let mut elements: Vec<_> = elements.iter().collect();
    for (index, want) in wanted.iter().enumerate() {
        let reach = if want.get("row").is_some() && !in_order { elements.len() } else { index + 1 };
        match (index..reach).find(|&at| fits(want, elements[at])) {
            Some(at) => elements.swap(index, at),
            None => return differs(format!("nothing matches {want}")),
        }
    }
    Ok(())
}

/// An element, or a part of one, needs only the fields that are expected. Query ids are free.
fn fits(expected: &Json, actual: &Json) -> bool {
    let Json::Object(fields) = expected else { return equal(expected, actual) };
    fields.iter().all(|(name, want)| match name.split_once('|').unwrap_or((name, "")) {
        ("queryId", _) => true,
        (name, "starts_with") => {
            actual.get(name).is_some_and(|it| it.text().starts_with(&want.text()))
        }
        _ => actual.get(name).is_some_and(|it| fits(want, it)),
    })
}

/// Decimals are equal only with equal scales.
fn equal(expected: &Json, actual: &Json) -> bool {
    match (expected, actual) {
        (Json::Array(a), Json::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b))
        }
        (Json::Object(a), Json::Object(b)) => {
            a.len() == b.len()
                && a.iter().all(|(name, a)| actual.get(name).is_some_and(|b| equal(a, b)))
        }
        _ => expected.to_string() == actual.to_string(),
    }
}
