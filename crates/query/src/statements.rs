//! Runs the statements of a `/ksql` request in turn, and gathers their entities.

use std::sync::Arc;

use serde_json::{Value, json};
use weir_sql::{Effect, Session, Statement};

use crate::entities::Entities;
use crate::request::Sealed;
use crate::{Catalog, Error, ErrorKind, Kafka, Request};

/// What statements need of the server that runs them.
pub trait Surroundings {
    fn catalog(&self) -> Arc<Catalog>;

    fn kafka(&self) -> Result<Kafka, Error>;

    /// Runs a statement that changes the catalog.
    fn define(&self, statement: &str) -> Result<(), Error>;

    fn check_inserts_allowed(&self) -> Result<(), Error>;
}

/// A statement has failed. Those before it have had their effect.
pub struct Failure {
    pub error: Error,
    statement: String,
    entities: Vec<Value>,
}

impl Failure {
    pub fn to_json(&self) -> Value {
        let mut json = self.error.to_json();
        json["statementText"] = json!(self.statement);
        json["entities"] = json!(self.entities);
        json
    }
}

pub fn run_statements(
    request: &Request,
    surroundings: &dyn Surroundings,
) -> Result<Vec<Value>, Failure> {
    let failure = |error, text: &str, entities| Failure { error, statement: text.into(), entities };
    let mut run =
        Run::new(request, surroundings).map_err(|it| failure(it, &request.sql, vec![]))?;
    let statements = weir_sql::parse(&request.sql);
    let mut entities = Vec::new();
    for statement in statements.map_err(|it| failure(it.into(), &request.sql, vec![]))? {
        match run.execute(&statement) {
            Ok(None) => {}
            Ok(Some(mut entity)) => {
                entity["statementText"] = json!(statement.text());
                entity["warnings"] = json!([]);
                entities.push(entity);
            }
            Err(error) => return Err(failure(error, statement.text(), entities)),
        }
    }
    Ok(entities)
}

struct Run<'a> {
    surroundings: &'a dyn Surroundings,
    catalog: Arc<Catalog>,
    session: Session,
}

impl<'a> Run<'a> {
    fn new(request: &Request, surroundings: &'a dyn Surroundings) -> Result<Self, Error> {
        let catalog = surroundings.catalog();
        Ok(Self { surroundings, session: request.session(&catalog)?, catalog })
    }

    fn execute(&mut self, statement: &Statement) -> Result<Option<Value>, Error> {
        if statement.is_select() {
            return Err(
                ErrorKind::WrongEndpoint.because("send a SELECT to /query-stream or /query")
            );
        }
        if statement.is_definition() {
            return self.define(statement).map(Some);
        }
        let effect = self.session.execute(statement, &Sealed)?;
        let Self { surroundings, catalog, session } = &*self;
        let entities = Entities { catalog, session, surroundings: *surroundings };
        Ok(Some(match effect {
            Effect::Show(show) => entities.show(show)?,
            Effect::Describe(describe) => entities.describe(&describe)?,
            Effect::Explain(explain) => entities.explain(&explain)?,
            Effect::InsertValues(insert) => {
                surroundings.check_inserts_allowed()?;
                catalog.inserter(&insert.relation.name, surroundings.kafka()?)?.values(&insert)?;
                return Ok(None);
            }
            Effect::None => return Ok(None),
            _ => return Err(ErrorKind::BadStatement.because("this statement cannot be run here")),
        }))
    }

    fn define(&mut self, statement: &Statement) -> Result<Value, Error> {
        self.surroundings.define(&self.session.substitute(statement)?)?;
        let before = std::mem::replace(&mut self.catalog, self.surroundings.catalog());
        let mut session = self.catalog.session.clone();
        self.session.properties().iter().try_for_each(|(name, value)| session.set(name, value))?;
        self.session.variables().iter().for_each(|(name, value)| session.define(name, value));
        self.session = session;

        let is_new = |id: &&str| before.queries().all(|query| query.id() != *id);
        let started = self.catalog.queries().map(|query| query.id()).find(is_new);
        Ok(json!({
            "@type": "currentStatus",
            "commandId": format!("statement/`{}`/execute", statement.defines().unwrap_or_default()),
            "commandStatus": {"status": "SUCCESS", "message": "Done", "queryId": started},
            "commandSequenceNumber": 0,
        }))
    }
}
