//! A request's SQL and settings, compiled against the catalog.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use weir_formats::{NoRegistry, Registry};
use weir_sql::{Effect, Environment, OffsetReset, Session};

use crate::prepared::Form;
use crate::{Catalog, Error, ErrorKind, Pull, Push, Shape};

const MAX_LAG: &str = "ksql.query.pull.max.allowed.offset.lag";
const GIVES_TOKENS: &str = "ksql.query.push.v2.continuation.tokens.enabled";
const RESUME: &str = "request.ksql.query.push.continuation.token";

type Settings = Option<BTreeMap<String, Value>>;

/// The body of `/ksql`, `/query` and `/query-stream`, which differ only in their names for things.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    #[serde(alias = "ksql")]
    pub sql: String,
    pub properties: Settings,
    pub streams_properties: Settings,
    pub request_properties: Settings,
    pub session_variables: Settings,
}

pub enum Select {
    Pull(Box<Pull>),
    Push(Box<Push>),
}

impl Request {
    /// Whether compiling it takes next to no time: it is short, and calls no function.
    pub fn is_quick(&self) -> bool {
        self.sql.len() <= 1024 && !self.sql.contains(['(', '$'])
    }

    /// The streams and tables that it names, if it can be parsed.
    pub fn reads(&self) -> Vec<String> {
        let statements = weir_sql::parse(&self.sql).unwrap_or_default();
        statements.iter().flat_map(|it| it.reads()).map(str::to_owned).collect()
    }

    pub(crate) fn properties(&self) -> impl Iterator<Item = (&String, String)> {
        let all = [&self.properties, &self.streams_properties, &self.request_properties];
        all.into_iter().flat_map(texts)
    }

    fn property<T: std::str::FromStr>(&self, name: &str, wanted: &str) -> Result<Option<T>, Error> {
        let text = self.properties().find(|(it, _)| *it == name).map(|(_, text)| text);
        let refuse = |_| ErrorKind::BadRequest.because(format_args!("`{name}` must be {wanted}"));
        text.map(|text| text.parse().map_err(refuse)).transpose()
    }

    /// The catalog's session, with this request's settings.
    pub(crate) fn session(&self, catalog: &Catalog) -> Result<Session, Error> {
        let mut session = catalog.session.clone();
        self.properties().try_for_each(|(name, value)| session.set(name, &value))?;
        texts(&self.session_variables).for_each(|(name, value)| session.define(name, &value));
        Ok(session)
    }
}

fn texts(settings: &Settings) -> impl Iterator<Item = (&String, String)> {
    settings.iter().flatten().filter_map(|(name, value)| match value {
        Value::Null => None,
        Value::String(text) => Some((name, text.clone())),
        _ => Some((name, value.to_string())),
    })
}

impl Catalog {
    /// Compiles a request that holds one SELECT.
    pub fn select(&self, request: &Request, shape: Shape) -> Result<Select, Error> {
        let form = Form::of(request);
        if let Some((form, constants)) = &form
            && let Some(pull) = self.prepared.pull(form, constants, shape)
        {
            return Ok(Select::Pull(pull.into()));
        }
        let not_one_select = || {
            ErrorKind::BadStatement
                .because("send exactly one SELECT here, and anything else to /ksql")
        };
        let mut session = request.session(self)?;
        let effect = match weir_sql::parse(&request.sql)?.as_slice() {
            [statement] if statement.is_select() => {
                // A push query shuffles in memory whatever a join needs moved.
                if statement.reads().len() != 1 {
                    session.set(weir_sql::REPARTITION, "true")?;
                }
                session.execute(statement, &Sealed)?
            }
            _ => return Err(not_one_select()),
        };
        Ok(match effect {
            Effect::Pull(query) => {
                let max_lag = request.property(MAX_LAG, "a number of offsets")?.unwrap_or(u64::MAX);
                let table = self.table(&query.relation.name)?;
                if let Some(form) = form {
                    self.prepared.remember(form, &table, &query, max_lag);
                }
                Select::Pull(Pull::compile(table, query, max_lag, shape)?.into())
            }
            Effect::Push(query) => Select::Push(Box::new(Push {
                query,
                from_earliest: session.offset_reset() == Some(OffsetReset::Earliest),
                resume: request.property(RESUME, "a token")?,
                gives_tokens: request.property(GIVES_TOKENS, "true or false")?.unwrap_or(false),
                shape,
            })),
            _ => return Err(not_one_select()),
        })
    }
}

/// Lets a statement learn nothing of any topic or schema, but what the catalog has.
pub(crate) struct Sealed;

impl Environment for Sealed {
    fn registry(&self) -> &dyn Registry {
        &NoRegistry
    }

    fn partitions(&self, _: &str) -> Option<u32> {
        None
    }
}
