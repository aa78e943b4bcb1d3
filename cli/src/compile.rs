//! Compiles a project as the operator would, and puts each error at its place in the user's file.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use weir_api::{Query, QueryKind, QuerySpec};
use weir_plan::{Plan, Relation, RelationKind};
use weir_runtime::Request;
use weir_sql::{Effect, Environment, ErrorKind, InsertValues, Session, Statement, Subject};

use crate::problem::{Place, Problem, Problems};
use crate::project::{Project, Resource};
use crate::text::Text;
use crate::unit::{Claims, Unit, in_order};
use crate::yaml;

const DEFAULT: &str = "default";

/// The streams and tables of one namespace and connection.
#[derive(Clone)]
pub struct Catalog {
    pub namespace: String,
    pub connection: String,
    /// Each comes after those that write its sources.
    pub units: Vec<Unit>,
    /// The INSERT VALUES statements of its scripts.
    pub inserts: Vec<InsertValues>,
    pub session: Session,
    topic_prefix: String,
}

impl Catalog {
    /// Scripts run in the order given, after the resources of the default namespace and connection.
    pub fn all(project: &Project, world: &dyn Environment) -> Result<Vec<Self>, Problems> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for resource in &project.resources {
            let Query { metadata, spec, .. } = &resource.query;
            let namespace = metadata.namespace.as_deref().unwrap_or(DEFAULT);
            groups.entry((namespace, spec.connection.as_str())).or_default().push(resource);
        }
        if groups.is_empty() || (groups.len() > 1 && !project.scripts.is_empty()) {
            groups.entry((DEFAULT, DEFAULT)).or_default();
        }

        let (mut problems, is_alone) = (project.problems.clone(), groups.len() == 1);
        let catalog = |((namespace, connection), resources): ((&str, &str), Vec<_>)| {
            let mut catalog = Self::new(project, namespace, connection);
            catalog.add_resources(&resources, world, &mut problems);
            if is_alone || (namespace, connection) == (DEFAULT, DEFAULT) {
                project.scripts.iter().for_each(|it| catalog.add_script(it, world, &mut problems));
            }
            catalog.sort();
            catalog
        };
        let catalogs = groups.into_iter().map(catalog).collect();
        Problems::check(problems).map(|()| catalogs)
    }

    /// For a command that runs queries, and so has one log.
    pub fn only(project: &Project, world: &dyn Environment) -> Result<Self> {
        let mut catalogs = Self::all(project, world)?;
        let names: Vec<_> = catalogs.iter().map(Self::name).collect();
        ensure!(
            names.len() == 1,
            "the resources are in several namespaces or connections ({}); give those of one",
            names.join(", ")
        );
        Ok(catalogs.remove(0))
    }

    pub fn name(&self) -> String {
        format!("{}/{}", self.namespace, self.connection)
    }

    /// What the runtime is asked to deploy for `unit`, if it has a query.
    pub fn request(&self, unit: &Unit) -> Option<Request> {
        let plan = unit.subject.plan.clone()?;
        Some(weir_operator::request(&unit.query, &self.topic_prefix, plan))
    }

    /// Every stream and table, also those that are private to a resource. Some come twice.
    pub fn relations(&self) -> impl Iterator<Item = &Relation> {
        self.units.iter().flat_map(|unit| unit.sources().chain([&unit.subject.relation]))
    }

    /// Runs a statement that changes the catalog. After a refusal the catalog is of no more use.
    pub fn execute(&mut self, statement: &Statement, world: &dyn Environment) -> Result<Effect> {
        let effect = self.session.execute(statement, world)?;
        match &effect {
            Effect::None => {}
            Effect::Declared(relation) => self.add_statement(statement, relation, None),
            Effect::Query(plan) => {
                let relation = plan.sink.written().or(plan.sink.table());
                let relation = relation.expect("a persistent query has a subject");
                self.add_statement(statement, relation, Some(plan));
            }
            Effect::InsertValues(insert) => self.inserts.push(insert.clone()),
            Effect::Dropped { relation, .. } => self.remove(&relation.name)?,
            Effect::Terminate(id) => self.terminate(id.as_deref())?,
            _ => anyhow::bail!(
                "this statement has an answer, so it cannot be in a script; send it to the HTTP \
                 API, or keep a query running with CREATE … AS SELECT"
            ),
        }
        Ok(effect)
    }

    /// Puts the units in order again, after `execute`.
    pub fn sort(&mut self) {
        self.units = in_order(std::mem::take(&mut self.units));
    }

    fn new(project: &Project, namespace: &str, connection: &str) -> Self {
        let spec = project.connections.iter().find(|it| {
            it.metadata.name.as_deref() == Some(connection)
                && it.metadata.namespace.as_deref().unwrap_or(DEFAULT) == namespace
        });
        let prefix = spec.map(|it| it.spec.topic_prefix.clone());
        Self {
            namespace: namespace.to_owned(),
            connection: connection.to_owned(),
            units: Vec::new(),
            inserts: Vec::new(),
            session: Session::default(),
            topic_prefix: prefix.unwrap_or_default(),
        }
    }

    fn add_resources(
        &mut self,
        resources: &[&Resource],
        world: &dyn Environment,
        problems: &mut Vec<Problem>,
    ) {
        let queries: Vec<_> = resources.iter().map(|resource| &resource.query).collect();
        let (mut units, mut missing, mut claims) = (Vec::new(), Vec::new(), Claims::default());
        for (resource, subject) in resources.iter().zip(weir_operator::compile(&queries, world)) {
            match subject {
                Ok(subject) => {
                    let unit = Unit { query: resource.query.clone(), subject };
                    problems.extend(claims.take(&unit).err().map(|it| resource.place.problem(it)));
                    let seeded = self.request(&unit).filter(|request| request.seed_from_sink);
                    let refusal = seeded.and_then(|request| request.check_seed().err());
                    problems
                        .extend(refusal.map(|it| resource.place_of("seedFromSink").problem(it)));
                    units.push(unit);
                }
                Err(weir_operator::Problem { sql: Some(error), .. }) => {
                    let (spelt, sql) = (resource.place_of("sql"), &resource.query.spec.sql);
                    let place = yaml::locate(spelt, sql, error.span());
                    let is_missing = matches!(error.kind(), ErrorKind::MissingSource(_));
                    let list = if is_missing { &mut missing } else { &mut *problems };
                    list.push(place.problem(error.message()));
                }
                Err(problem) => problems.push(resource.place.problem(problem)),
            }
        }
        // Any other problem may be why a source is missing.
        if problems.is_empty() {
            *problems = missing;
        }
        self.units = units;
        for Unit { subject, .. } in self.units.iter().filter(|unit| !unit.inserts()) {
            match subject.read_only {
                true => self.session.declare_source(subject.relation.clone()),
                false => self.session.declare(subject.relation.clone()),
            }
        }
    }

    fn add_script(
        &mut self,
        file: &Arc<Text>,
        world: &dyn Environment,
        problems: &mut Vec<Problem>,
    ) {
        let at_fault =
            |error: &weir_sql::Error| Place::new(file, error.span()).problem(error.message());
        let statements = match weir_sql::parse(&file.content) {
            Ok(statements) => statements,
            Err(error) => return problems.push(at_fault(&error)),
        };
        let mut refused = Vec::new();
        for statement in &statements {
            let Err(error) = self.execute(statement, world) else { continue };
            match error.downcast_ref::<weir_sql::Error>().map(|it| (it, it.kind())) {
                // It only follows from an earlier error.
                Some((_, ErrorKind::MissingSource(name))) if refused.contains(&&**name) => {}
                Some((error, _)) => problems.push(at_fault(error)),
                None => problems.push(Place::new(file, statement.span()).problem(error)),
            }
            refused.extend(statement.defines());
        }
    }

    fn add_statement(&mut self, statement: &Statement, relation: &Relation, plan: Option<&Plan>) {
        let kind = match relation.kind {
            RelationKind::Stream => QueryKind::StreamQuery,
            RelationKind::Table => QueryKind::MaterializedTable,
        };
        let spec = QuerySpec::new(statement.text());
        let mut unit = Unit {
            query: Query { kind, metadata: Default::default(), spec, status: None },
            subject: Subject {
                relation: relation.clone(),
                plan: plan.cloned(),
                read_only: self.session.is_source(&relation.name),
            },
        };
        // The name of an INSERT is part of its query's identity.
        let siblings =
            self.units.iter().filter(|other| other.subject.relation.name == relation.name);
        let name = if unit.inserts() {
            format!("{}-{}", relation.name, siblings.count())
        } else {
            relation.name.clone()
        };
        unit.query.metadata.name = Some(name);
        unit.query.metadata.namespace = Some(self.namespace.clone());

        self.units.retain(|old| {
            unit.inserts() || old.inserts() || old.subject.relation.name != relation.name
        });
        self.units.push(unit);
    }

    fn remove(&mut self, name: &str) -> Result<()> {
        self.units.retain(|unit| unit.inserts() || unit.subject.relation.name != name);
        let uses =
            |unit: &&Unit| unit.sources().chain([&unit.subject.relation]).any(|it| it.name == name);
        match self.units.iter().find(uses).and_then(|unit| self.request(unit)) {
            Some(user) => anyhow::bail!("query `{}` uses {name}; TERMINATE it first", user.query),
            None => Ok(()),
        }
    }

    fn terminate(&mut self, id: Option<&str>) -> Result<()> {
        let is_named = |unit: &Unit| {
            let request = self.request(unit);
            request.is_some_and(|it| id.is_none_or(|id| id.eq_ignore_ascii_case(it.query.as_str())))
        };
        let (mut stopped, kept): (Vec<_>, _) = self.units.iter().cloned().partition(is_named);
        if let (Some(id), []) = (id, &*stopped) {
            anyhow::bail!("no query has the id `{id}`; SHOW QUERIES lists them");
        }
        stopped.retain(|unit| !unit.inserts());
        stopped.iter_mut().for_each(|unit| unit.subject.plan = None);
        self.units = [stopped, kept].concat();
        Ok(())
    }
}
