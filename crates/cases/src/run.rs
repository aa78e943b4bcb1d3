//! One run of a case: its statements, then its inputs, then the verdict.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_formats::MemoryRegistry;
use weir_plan::{Plan, RelationKind};
use weir_runtime::StoredRecord;
use weir_sql::{Effect, Environment, Subject};

use crate::bench::{Bench, NOW};
use crate::catalog::{Catalog, Fault};
use crate::judge::{Judge, Order};
use crate::{Case, post, rest};

/// A case in one of its formats.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    pub case: &'a Case,
    pub format: Option<&'a str>,
}

/// The conditions that a run's queries work under. They must not change its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trial {
    /// One partition and one worker.
    Plain,
    /// The worker restarts after each input, and loses its store every other time.
    Restarts,
    /// Several partitions and workers. Order is judged within each key.
    Partitions,
}

/// Compiles a case's `resources`, giving each subject after those that it reads.
pub type Resources<'a> = dyn Fn(&dyn Environment) -> Result<Vec<Subject>, String> + 'a;

/// The records of each topic.
type Topics = BTreeMap<String, Vec<StoredRecord>>;

impl Case {
    /// None if the case is disabled.
    pub fn runs(&self) -> impl Iterator<Item = Run<'_>> {
        let formats = self.format.iter().map(|format| Some(format.as_str()));
        (formats.chain(self.format.is_empty().then_some(None)))
            .filter(|_| self.enabled != Some(false))
            .map(|format| Run { case: self, format })
    }
}

impl Run<'_> {
    pub fn expects_error(&self) -> bool {
        self.case.expected_exception.is_some()
    }

    /// The trials that can tell something about this run: all of them if a query keeps state.
    pub fn trials(&self) -> Vec<Trial> {
        let keeps_state = |plan: &Plan| {
            plan.root.descendants().iter().any(|node| node.kind() == RelationKind::Table)
                || plan.stages().iter().any(|stage| stage.is_keyed())
        };
        let mut trials = vec![Trial::Plain];
        let Ok(mut catalog) = Catalog::new(self.case) else { return trials };
        let compiles = self
            .statements()
            .all(|sql| !rest::is_select(&sql) && execute(&mut catalog, &sql).is_ok());
        if compiles && catalog.plans.iter().any(keeps_state) {
            trials.push(Trial::Restarts);
            trials.extend(self.case.one_partition.is_none().then_some(Trial::Partitions));
        }
        trials
    }

    /// Runs a case that has no `resources`. An error says what differed.
    pub fn execute(&self, trial: Trial) -> Result<(), String> {
        self.execute_on(trial, &|_| Ok(Vec::new()))
    }

    pub fn execute_on(&self, trial: Trial, resources: &Resources<'_>) -> Result<(), String> {
        let mut catalog = Catalog::new(self.case)?;
        catalog.register(|_| !self.case.resources.is_empty())?;
        for subject in resources(&catalog.cluster)? {
            catalog.adopt(subject);
        }
        let mut statements: Vec<_> = self.statements().collect();
        let first_select = statements.iter().position(|sql| rest::is_select(sql));
        let selects = statements.split_off(first_select.unwrap_or(statements.len()));
        let ends_in_rejection = self.expects_error() && selects.is_empty();

        let mut effects = Vec::new();
        for (sql, n) in statements.iter().zip(1..) {
            match execute(&mut catalog, sql) {
                Ok(more) => effects.extend(more),
                Err(Fault::Rejected(_)) if ends_in_rejection && n == statements.len() => {
                    return Ok(());
                }
                Err(Fault::Rejected(error) | Fault::Failed(error)) => {
                    return Err(format!("statement {n}: {error}\n{sql}"));
                }
            }
        }
        catalog.register(|_| true)?;
        if !selects.is_empty() {
            return rest::run(self, &catalog, &effects, &selects);
        }
        if ends_in_rejection {
            // A value is refused only when it is computed and encoded.
            return match effects.split_last() {
                Some((Effect::InsertValues(_), before))
                    if inserted(&catalog, before).is_ok()
                        && inserted(&catalog, &effects).is_err() =>
                {
                    Ok(())
                }
                _ => {
                    Err("the last statement was accepted, and the case expects a rejection".into())
                }
            };
        }
        if catalog.plans.is_empty()
            && !effects.iter().any(|it| matches!(it, Effect::InsertValues(_)))
        {
            return Err("no statement starts a persistent query or inserts a row".into());
        }

        let (topics, dead_letters) = self.process(&catalog, &effects, trial)?;
        let order = if trial == Trial::Partitions { Order::WithinKey } else { Order::Whole };
        let judge = Judge { case: self.case, catalog: &catalog, order, checks_headers: true };
        judge.outputs(|topic| topics.get(topic).cloned().unwrap_or_default()).map_err(
            |failure| {
                let causes = dead_letters.iter().take(3);
                causes.fold(failure, |text, cause| format!("{text}\ndead letter: {cause}"))
            },
        )?;
        post::check(&self.case.post, &catalog)
    }

    /// Gives `registry` the schemas that the run has, under the same ids.
    pub fn register_schemas(&self, registry: Arc<MemoryRegistry>) -> Result<(), String> {
        let mut catalog = Catalog::new(self.case)?;
        catalog.cluster.registry = registry;
        // A case may end in a statement that is refused.
        self.statements().for_each(|sql| _ = execute(&mut catalog, &sql));
        catalog.register(|_| true)
    }

    pub fn statements(&self) -> impl Iterator<Item = String> {
        self.case.statements.iter().map(|sql| match self.format {
            Some(format) => sql.replace("{FORMAT}", format),
            None => sql.clone(),
        })
    }

    /// Runs the queries one after another, as ksqlDB's own harness does; or, if they are a user's
    /// resources, side by side as a cluster would. It also gives the cause of each dead letter.
    fn process(
        &self,
        catalog: &Catalog,
        effects: &[Effect],
        trial: Trial,
    ) -> Result<(Topics, Vec<String>), String> {
        let mut dead_letters = Vec::new();
        let inputs = catalog.encode(&self.case.inputs)?;
        let mut topics = inserted(catalog, effects)?;
        let together = if self.case.resources.is_empty() { 1 } else { usize::MAX };
        for plans in catalog.plans.chunks(together) {
            let mut sources: Vec<&str> = Vec::new();
            for source in plans.iter().flat_map(Plan::sources) {
                if !sources.contains(&&*source.topic.name) {
                    sources.push(&source.topic.name);
                }
            }
            let given = inputs.iter().filter(|(topic, _)| sources.contains(topic));
            let replayed = (sources.iter())
                .filter(|&source| inputs.iter().all(|(topic, _)| topic != source))
                .flat_map(|&source| {
                    topics.get(source).into_iter().flatten().map(move |it| (source, it))
                });

            let mut bench = Bench::new(catalog, trial)?;
            plans.iter().try_for_each(|plan| bench.start(plan))?;
            for (topic, record) in given.map(|(topic, record)| (*topic, record)).chain(replayed) {
                bench.feed(topic, record)?;
            }
            dead_letters.extend(bench.dead_letters());
            for (topic, records) in bench.into_written() {
                topics.entry(topic).or_default().extend(records);
            }
        }
        // A topic that a case both fills and judges holds its inputs first.
        let mut all = Topics::new();
        for (topic, record) in inputs {
            all.entry(topic.to_owned()).or_default().push(record);
        }
        for (topic, records) in topics {
            all.entry(topic).or_default().extend(records);
        }
        Ok((all, dead_letters))
    }
}

/// Runs the statements in `sql`.
fn execute(catalog: &mut Catalog, sql: &str) -> Result<Vec<Effect>, Fault> {
    weir_sql::parse(sql)?.iter().map(|statement| catalog.execute(statement)).collect()
}

/// The records that INSERT VALUES statements write.
fn inserted(catalog: &Catalog, effects: &[Effect]) -> Result<Topics, String> {
    let log = Bench::new(catalog, Trial::Plain)?.log;
    for effect in effects {
        if let Effect::InsertValues(insert) = effect {
            weir_query::insert_values(insert, &log, &*catalog.cluster.registry, NOW)
                .map_err(|error| error.to_string())?;
        }
    }
    let topics = catalog.relations.iter().map(|relation| &relation.topic.name);
    Ok(topics.map(|topic| (topic.clone(), log.records(topic))).collect())
}
