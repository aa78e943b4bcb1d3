//! Reads a WITH clause.

use std::str::FromStr;

use weir_functions::TimestampPattern;
use weir_plan::{KeyWindow, RelationKind, TimeSource, Topic};
use weir_types::{Schema, SqlType};

use crate::error::{Error, Result, Span};
use crate::syntax::ast::Property;
use crate::syntax::{duration_in, name_in};
use crate::typing::types::distinct;

/// Those of every CREATE.
pub(super) const COMMON: [&str; 21] = [
    "KAFKA_TOPIC",
    "PARTITIONS",
    "REPLICAS",
    "RETENTION_MS",
    "CLEANUP_POLICY",
    "TIMESTAMP",
    "TIMESTAMP_FORMAT",
    "TIME_SOURCE",
    "FORMAT",
    "KEY_FORMAT",
    "VALUE_FORMAT",
    "WRAP_SINGLE_VALUE",
    "KEY_DELIMITER",
    "VALUE_DELIMITER",
    "KEY_SCHEMA_ID",
    "VALUE_SCHEMA_ID",
    "KEY_SCHEMA_FULL_NAME",
    "VALUE_SCHEMA_FULL_NAME",
    "VALUE_AVRO_SCHEMA_FULL_NAME",
    "KEY_PROTOBUF_NULLABLE_REPRESENTATION",
    "VALUE_PROTOBUF_NULLABLE_REPRESENTATION",
];

/// Those of a declaration alone: a query's windows are its own. SOURCE_CONNECTOR has no effect, and
/// ksqlDB writes it into the statements that it lists.
pub(super) const DECLARED: [&str; 3] = ["WINDOW_TYPE", "WINDOW_SIZE", "SOURCE_CONNECTOR"];

/// The longest name that Kafka gives a topic.
const TOPIC_NAME_BYTES: usize = 249;

pub(super) struct Properties<'a> {
    all: &'a [Property],
    /// Where an error points when a property is missing.
    pub span: Span,
}

impl<'a> Properties<'a> {
    pub fn new(all: &'a [Property], allowed: &[&str], span: Span) -> Result<Self> {
        distinct(all.iter().map(|property| &property.name), "property")?;
        match all.iter().find(|property| !allowed.contains(&property.name.text.as_str())) {
            None => Ok(Self { all, span }),
            Some(Property { name, .. }) if name.text.ends_with("TTL") => Err(name
                .span
                .invalid("a time to live is a clause of the query")
                .fix("write it before EMIT, as in GROUP BY id TTL 7 DAYS")),
            Some(Property { name, .. }) => Err(name
                .span
                .invalid(format!("this statement has no property `{}`", name.text))
                .fix(format!("it takes {}", allowed.join(", ")))
                .suggest(&name.text, allowed)),
        }
    }

    pub fn get(&self, name: &str) -> Option<&'a Property> {
        self.all.iter().find(|property| property.name.text == name)
    }

    /// The one of two properties that is given, when they say the same thing.
    pub fn either(&self, first: &str, second: &str) -> Result<Option<&'a Property>> {
        match (self.get(first), self.get(second)) {
            (Some(_), Some(Property { name, .. })) => Err(name
                .span
                .invalid(format!("{first} and {second} cannot both be given"))
                .fix("remove one")),
            (first, second) => Ok(first.or(second)),
        }
    }

    /// `takes` says what `read` accepts.
    pub fn read<T>(
        &self,
        name: &str,
        takes: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let value =
            |property: &Property| read(&property.value).ok_or_else(|| property.takes(takes));
        self.get(name).map(value).transpose()
    }

    /// A number that Kafka can hold in a `Held`.
    pub fn positive<Held: FromStr, T: TryFrom<Held> + Default + PartialEq>(
        &self,
        name: &str,
    ) -> Result<Option<T>> {
        self.read(name, "a positive whole number", |text| {
            T::try_from(text.parse().ok()?).ok().filter(|number| *number != T::default())
        })
    }

    /// `default` is the name that it has without KAFKA_TOPIC.
    pub fn topic(
        &self,
        default: Option<String>,
        kind: RelationKind,
        window: Option<KeyWindow>,
    ) -> Result<Topic> {
        let given = self.get("KAFKA_TOPIC");
        let name = given.map(|topic| topic.value.clone()).or(default).ok_or_else(|| {
            self.span.invalid("a declaration needs a topic").fix("add WITH (KAFKA_TOPIC='…')")
        })?;
        let is_legal = |c: char| c.is_ascii_alphanumeric() || ['.', '_', '-'].contains(&c);
        if name.len() > TOPIC_NAME_BYTES
            || !name.chars().all(is_legal)
            || ["", ".", ".."].contains(&&*name)
        {
            return Err(given.map_or(self.span, |topic| topic.span).invalid(format!(
                "a topic's name is 1 to {TOPIC_NAME_BYTES} letters, digits, `.`, `_` or `-`"
            )));
        }
        let policy = match (kind, window) {
            (RelationKind::Stream, _) => "delete",
            (RelationKind::Table, None) => "compact",
            (RelationKind::Table, Some(_)) => "compact,delete",
        };
        // ksqlDB writes it into the statements that it lists, though it follows from the rest.
        self.read("CLEANUP_POLICY", &format!("only '{policy}' here"), |text| {
            text.eq_ignore_ascii_case(policy).then_some(())
        })?;
        if let (Some(retention), "compact") = (self.get("RETENTION_MS"), policy) {
            return Err(retention
                .name
                .span
                .invalid("a table without windows keeps each key's last row for good")
                .fix("remove RETENTION_MS"));
        }
        Ok(Topic {
            name,
            partitions: self.positive::<i32, _>("PARTITIONS")?,
            replicas: self.positive::<i16, _>("REPLICAS")?,
            retention_ms: self.read(
                "RETENTION_MS",
                "milliseconds, or -1 for no limit",
                |text| text.parse().ok().filter(|millis| *millis >= -1),
            )?,
        })
    }

    pub fn window(&self) -> Result<Option<KeyWindow>> {
        let size = self.read("WINDOW_SIZE", "a duration such as '30 SECONDS'", |text| {
            duration_in(text).filter(|millis| *millis > 0)
        })?;
        let Some(kind) = self.get("WINDOW_TYPE") else {
            return self.needs("WINDOW_SIZE", "WINDOW_TYPE").map(|()| None);
        };
        Ok(Some(match (kind.value.to_ascii_uppercase().as_str(), size) {
            ("TUMBLING", Some(size)) => KeyWindow::Tumbling { size },
            ("HOPPING", Some(size)) => KeyWindow::Hopping { size },
            ("SESSION", None) => KeyWindow::Session,
            ("SESSION", Some(_)) => {
                return Err(kind.span.invalid("a session has no size").fix("remove WINDOW_SIZE"));
            }
            ("TUMBLING" | "HOPPING", None) => {
                let error = kind.span.invalid("a key holds only the start of such a window");
                return Err(error.fix("add its size, as in WINDOW_SIZE='30 SECONDS'"));
            }
            _ => return Err(kind.takes("'TUMBLING', 'HOPPING' or 'SESSION'")),
        }))
    }

    pub fn time(&self, schema: &Schema) -> Result<TimeSource> {
        self.either("TIMESTAMP", "TIME_SOURCE")?;
        let Some(column) = self.get("TIMESTAMP") else {
            self.needs("TIMESTAMP_FORMAT", "TIMESTAMP")?;
            let source = self.read("TIME_SOURCE", "'RECORD' or 'PROCESSING'", |text| {
                match text.to_ascii_uppercase().as_str() {
                    "RECORD" => Some(TimeSource::Record),
                    "PROCESSING" => Some(TimeSource::Processing),
                    _ => None,
                }
            });
            return source.map(Option::unwrap_or_default);
        };
        let name = name_in(&column.value).unwrap_or_else(|| column.value.to_uppercase());
        let found = schema.column(&name).ok_or_else(|| {
            let error = column.span.invalid(format!("no column `{name}` to take the time from"));
            error.suggest(&name, schema.columns.iter().map(|column| &column.name))
        })?;
        let format = self.get("TIMESTAMP_FORMAT");
        match (&found.ty, format) {
            (SqlType::BigInt | SqlType::Timestamp, None) => {}
            (SqlType::String, Some(format)) => {
                TimestampPattern::new(&format.value).map_err(|error| format.span.invalid(error))?;
            }
            (ty, _) => {
                return Err(column.span.invalid(format!("`{name}` is {ty}")).fix(
                    "a time is a STRING with TIMESTAMP_FORMAT, or a BIGINT or TIMESTAMP without it",
                ));
            }
        }
        Ok(TimeSource::Column { name, format: format.map(|format| format.value.clone()) })
    }

    /// Refuses `name`, which means nothing since `absent` is not given.
    fn needs(&self, name: &str, absent: &str) -> Result<()> {
        self.get(name)
            .map_or(Ok(()), |it| Err(it.name.span.invalid(format!("{name} needs {absent}"))))
    }
}

impl Property {
    pub fn takes(&self, what: &str) -> Error {
        self.span.invalid(format!("{} takes {what}", self.name.text))
    }
}
