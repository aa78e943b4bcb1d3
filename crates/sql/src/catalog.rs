//! Compiles scripts that read each other's subjects, in whatever order they come.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use weir_plan::{Plan, Relation, Sink};

use crate::Environment;
use crate::effect::Effect;
use crate::error::{Error, ErrorKind, Result, Span};
use crate::session::{self, Entry, Session};
use crate::settings::REPARTITION;
use crate::syntax::ast::Name;
use crate::syntax::{Statement, parse};

/// Its last statement is its subject. Those before declare sources, types and settings for it alone.
#[derive(Clone, Copy, Debug)]
pub struct Script<'a> {
    pub sql: &'a str,
    /// Its deployment repartitions what is not in place, so a join's partition counts may differ.
    pub repartitions: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    /// What it creates, or inserts into.
    pub relation: Relation,
    /// None for a bare declaration.
    pub plan: Option<Plan>,
    /// The relation was made with `CREATE SOURCE`.
    pub read_only: bool,
}

/// A script's subject, and what other scripts see of it.
type Compiled = Result<(Subject, Arc<Entry>)>;

/// Gives a result for each script. Of two that create one name, the later fails.
pub fn compile_catalog(
    scripts: &[Script<'_>],
    environment: &dyn Environment,
) -> Vec<Result<Subject>> {
    let parsed: Vec<_> = scripts.iter().map(|script| parse(script.sql)).collect();
    let mut catalog =
        Catalog { scripts, environment, owners: BTreeMap::new(), done: BTreeMap::new() };
    let mut statements = Vec::new();
    for (index, parsed) in parsed.iter().enumerate() {
        let claimed =
            parsed.as_deref().map_err(Error::clone).and_then(|it| catalog.claim(index, it));
        if let Err(error) = &claimed {
            catalog.done.insert(index, Err(error.clone()));
        }
        statements.push(claimed.unwrap_or_default());
    }
    (0..scripts.len()).for_each(|index| catalog.visit(index, &statements));
    catalog.done.into_values().map(|compiled| compiled.map(|(subject, _)| subject)).collect()
}

struct Catalog<'a> {
    scripts: &'a [Script<'a>],
    environment: &'a dyn Environment,
    /// The script that creates each name.
    owners: BTreeMap<&'a str, usize>,
    done: BTreeMap<usize, Compiled>,
}

impl<'a> Catalog<'a> {
    fn claim(&mut self, index: usize, statements: &'a [Statement]) -> Result<&'a [Statement]> {
        if let Some(subject) = statements.last()
            && let Some(name) = subject.created()
            && *self.owners.entry(&name.text).or_insert(index) != index
        {
            let error =
                name.span.invalid(format!("{} is created by an older resource too", name.text));
            return Err(error.fix("rename one, or delete one").within(&subject.sql));
        }
        Ok(statements)
    }

    /// Compiles a script after those that it reads. It keeps its own stack, as a chain may be long.
    fn visit(&mut self, start: usize, statements: &[&[Statement]]) {
        let mut path = vec![start];
        while let Some(&index) = path.last() {
            if self.done.contains_key(&index) {
                path.pop();
                continue;
            }
            let owners =
                imports(statements[index]).into_iter().filter_map(|it| self.owners.get(&*it.text));
            match owners.copied().find(|owner| !self.done.contains_key(owner)) {
                None => _ = self.done.insert(index, self.compile(index, statements[index])),
                Some(owner) => match path.iter().position(|&visited| visited == owner) {
                    None => path.push(owner),
                    Some(first) => self.refuse_cycle(&path[first..], statements),
                },
            }
        }
    }

    fn refuse_cycle(&mut self, cycle: &[usize], statements: &[&[Statement]]) {
        let subjects: Vec<_> = cycle.iter().filter_map(|&index| statements[index].last()).collect();
        let names: Vec<_> =
            subjects.iter().chain(&subjects[..1]).filter_map(|it| it.defines()).collect();
        let message =
            format!("queries cannot read each other in a cycle: {}", names.join(" reads "));
        for (&index, subject) in cycle.iter().zip(subjects) {
            let span = subject.created().map_or(subject.span, |name| name.span);
            self.done.insert(index, Err(span.invalid(&message).within(&subject.sql)));
        }
    }

    fn compile(&self, index: usize, statements: &[Statement]) -> Compiled {
        let Some((subject, private)) = statements.split_last() else {
            return Err(Span::default().invalid("there is no statement").fix(SUBJECTS));
        };
        let located = |error: Error| error.within(&subject.sql);
        let mut session = Session::default();
        if self.scripts[index].repartitions {
            session.set(REPARTITION, "true")?;
        }
        for name in imports(statements) {
            session.insert(self.import(name).map_err(located)?);
        }
        for statement in private {
            match session.execute(statement, self.environment)? {
                Effect::None
                | Effect::Declared(_)
                | Effect::Query(Plan { sink: Sink::Materialize(_), .. }) => {}
                _ => {
                    let error = statement.span.invalid("only the last statement may run anything");
                    return Err(located(error.fix("give this one a resource of its own")));
                }
            }
        }
        let (name, plan) = match session.execute(subject, self.environment)? {
            Effect::Declared(relation) => (Some(relation.name), None),
            Effect::Query(plan) => {
                (plan.sink.written().or(plan.sink.table()).map(|it| it.name.clone()), Some(plan))
            }
            _ => (None, None),
        };
        let entry = name.and_then(|name| session.entry_named(&name)).ok_or_else(|| {
            located(
                subject.span.invalid("the last statement makes no stream or table").fix(SUBJECTS),
            )
        })?;
        let subject =
            Subject { relation: entry.relation.clone(), plan, read_only: entry.read_only };
        Ok((subject, entry.clone().into()))
    }

    fn import(&self, name: &Name) -> Result<Arc<Entry>> {
        match self.owners.get(&*name.text).and_then(|owner| self.done.get(owner)) {
            Some(Ok((_, entry))) => Ok(entry.clone()),
            Some(Err(cause)) if *cause.kind() == ErrorKind::Unavailable => Err(name
                .span
                .error(ErrorKind::Unavailable, format!("{} waits for Schema Registry", name.text))),
            Some(Err(_)) => Err(name
                .span
                .error(
                    ErrorKind::MissingSource(name.text.clone()),
                    format!("{} has an error", name.text),
                )
                .fix("correct that first")),
            None => Err(session::missing(name, self.owners.keys())),
        }
    }
}

const SUBJECTS: &str = "end with CREATE STREAM, CREATE TABLE or INSERT INTO … SELECT";

/// The names that a script reads and does not declare itself.
fn imports(statements: &[Statement]) -> Vec<&Name> {
    let (mut known, mut imports) = (HashSet::new(), Vec::new());
    for statement in statements {
        imports.extend(statement.needs().into_iter().filter(|name| known.insert(&name.text)));
        known.extend(statement.created().map(|name| &name.text));
    }
    imports
}
