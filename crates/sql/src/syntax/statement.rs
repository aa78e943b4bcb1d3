//! Parses each kind of statement.

use weir_plan::RelationKind;

use super::ast::{Body, Command, Create, Name, Property};
use super::cursor::Parser;
use super::lexer::Kind;
use crate::effect::{Describe, Show};
use crate::error::Result;

const KINDS: [(&str, RelationKind); 2] =
    [("STREAM", RelationKind::Stream), ("TABLE", RelationKind::Table)];

/// Statements of ksqlDB that Weir does not have, and what to use.
const ABSENT: [(&str, &str); 6] = [
    ("PRINT", "declare a stream on the topic, and SELECT from it"),
    ("PAUSE", "set `suspend: true` on the query's resource"),
    ("RESUME", "set `suspend: false` on the query's resource"),
    ("RUN SCRIPT", "give the file to `weir run`"),
    ("ASSERT TOPIC", "a query waits for its topics, and names those that are missing"),
    ("ASSERT SCHEMA", "a query names the subjects that are missing"),
];

impl Parser<'_> {
    pub fn command(&mut self) -> Result<Command> {
        if let Some((phrase, fix)) = ABSENT.iter().find(|(phrase, _)| self.sees(phrase)) {
            return Err(self.not_implemented(&format!("{phrase} is"), fix));
        }
        if self.sees_query() {
            return self.query().map(Command::Select);
        }
        let rules: [(_, fn(&mut Self) -> _); 16] = [
            ("CREATE TYPE", Self::create_type),
            ("CREATE", Self::create),
            ("INSERT INTO", Self::insert),
            ("DROP TYPE", Self::drop_type),
            ("DROP", Self::drop),
            ("ALTER", Self::alter),
            ("SET", Self::set),
            ("UNSET", |parser| Ok(Command::Set { name: parser.string()?, value: None })),
            ("DEFINE", Self::define),
            ("UNDEFINE", |parser| {
                Ok(Command::Define { name: parser.name("a variable's name")?, value: None })
            }),
            ("SHOW", Self::show),
            ("LIST", Self::show),
            ("DESCRIBE", Self::describe),
            ("EXPLAIN", Self::explain),
            ("TERMINATE ALL", |_| Ok(Command::Terminate(None))),
            ("TERMINATE", |parser| Ok(Command::Terminate(Some(parser.query_id()?)))),
        ];
        // For the suggestion, should it be misspelt.
        self.eat("SELECT");
        let rule = self.choose(&rules).ok_or_else(|| self.expected("a statement"))?;
        rule(self)
    }

    fn kind(&mut self) -> Result<RelationKind> {
        self.no_connectors()?;
        self.choose(&KINDS).ok_or_else(|| self.expected("STREAM or TABLE"))
    }

    fn no_connectors(&self) -> Result<()> {
        let phrases = ["CONNECTOR", "CONNECTORS", "SINK CONNECTOR", "SINK CONNECTORS"];
        match phrases.iter().any(|phrase| self.sees(phrase)) || self.sees("SOURCE CONNECTORS") {
            true => Err(self
                .here()
                .invalid("Weir does not manage connectors")
                .fix("run them with Kafka Connect, and declare a stream on their topic")),
            false => Ok(()),
        }
    }

    fn create(&mut self) -> Result<Command> {
        let or_replace = self.eat("OR REPLACE");
        let read_only = self.eat("SOURCE");
        let kind = self.kind()?;
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = self.name("a name")?;
        let columns = self.after("(", |parser| parser.until(")", Self::column_definition))?;
        let properties = self.properties()?;
        let body = match columns {
            None if !read_only && self.eat("AS") => Body::Select(self.query()?),
            _ if self.sees("AS") => {
                return Err(self.expected("the end of the statement").fix(
                    "a query takes neither SOURCE nor a list of columns; name its columns with AS",
                ));
            }
            columns => Body::Columns(columns.unwrap_or_default()),
        };
        let create = Create { kind, name, or_replace, if_not_exists, read_only, properties, body };
        Ok(Command::Create(create))
    }

    fn properties(&mut self) -> Result<Vec<Property>> {
        if !self.eat("WITH") {
            return Ok(Vec::new());
        }
        self.expect("(")?;
        self.until(")", |parser| {
            let quoted = parser.peek().is_some_and(|token| token.kind == Kind::String);
            let mut name = if quoted { parser.string()? } else { parser.name("a property")? };
            name.text = name.text.to_uppercase();
            parser.expect("=")?;
            let span = parser.here();
            Ok(Property { name, value: parser.property_value()?, span: parser.since(span) })
        })
    }

    fn property_value(&mut self) -> Result<String> {
        let sign = if self.eat("-") { "-" } else { "" };
        let literal = self.peek().filter(|token| {
            matches!(token.kind, Kind::String | Kind::Number)
                || token.is("TRUE")
                || token.is("FALSE")
        });
        let literal = literal.ok_or_else(|| {
            self.expected("a string, a number, TRUE or FALSE").fix("put text in single quotes")
        })?;
        self.skip(1);
        Ok(format!("{sign}{}", literal.text))
    }

    fn insert(&mut self) -> Result<Command> {
        let target = self.name("a stream or table")?;
        let column = |parser: &mut Self| parser.name("a column's name");
        let is_listed = !self.sees_query() && self.eat("(");
        let columns = is_listed.then(|| self.until(")", column)).transpose()?;
        if columns.is_none() && !self.sees("VALUES") {
            let properties = if self.sees("WITH (") { self.properties()? } else { Vec::new() };
            return Ok(Command::Insert { target, properties, select: self.query()? });
        }
        self.expect("VALUES")?;
        self.expect("(")?;
        let values = self.until(")", Self::expr)?;
        Ok(Command::InsertValues { target, columns: columns.unwrap_or_default(), values })
    }

    fn create_type(&mut self) -> Result<Command> {
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = self.name("a name")?;
        self.expect("AS")?;
        Ok(Command::CreateType { name, ty: self.sql_type()?, if_not_exists })
    }

    fn drop_type(&mut self) -> Result<Command> {
        Ok(Command::DropType { if_exists: self.eat("IF EXISTS"), name: self.name("a type")? })
    }

    fn drop(&mut self) -> Result<Command> {
        Ok(Command::Drop {
            kind: self.kind()?,
            if_exists: self.eat("IF EXISTS"),
            name: self.name("a name")?,
            delete_topic: self.eat("DELETE TOPIC"),
        })
    }

    fn alter(&mut self) -> Result<Command> {
        self.kind()?;
        let name = self.name("a name")?;
        self.separated(|parser| {
            parser.expect("ADD")?;
            parser.eat("COLUMN");
            parser.column_definition()
        })?;
        Ok(Command::Alter(name))
    }

    fn set(&mut self) -> Result<Command> {
        Ok(Command::Set { name: self.string()?, value: self.assigned()? })
    }

    fn define(&mut self) -> Result<Command> {
        Ok(Command::Define { name: self.name("a variable's name")?, value: self.assigned()? })
    }

    fn assigned(&mut self) -> Result<Option<String>> {
        self.expect("=")?;
        Ok(Some(self.string()?.text))
    }

    fn show(&mut self) -> Result<Command> {
        self.no_connectors()?;
        let listings: [(_, fn(_) -> _); 9] = [
            ("STREAMS", |extended| Show::Streams { extended }),
            ("TABLES", |extended| Show::Tables { extended }),
            ("QUERIES", |extended| Show::Queries { extended }),
            ("TOPICS", |extended| Show::Topics { all: false, extended }),
            ("ALL TOPICS", |extended| Show::Topics { all: true, extended }),
            ("FUNCTIONS", |_| Show::Functions),
            ("TYPES", |_| Show::Types),
            ("PROPERTIES", |_| Show::Properties),
            ("VARIABLES", |_| Show::Variables),
        ];
        let listing = self.choose(&listings).ok_or_else(|| {
            self.expected(
                "STREAMS, TABLES, QUERIES, TOPICS, FUNCTIONS, TYPES, PROPERTIES or VARIABLES",
            )
        })?;
        Ok(Command::Show(listing(self.eat("EXTENDED"))))
    }

    fn describe(&mut self) -> Result<Command> {
        self.no_connectors()?;
        if self.eat("FUNCTION") {
            let Name { text, span } = self.name("a function's name")?;
            return Ok(Command::DescribeFunction(Name { text: text.to_uppercase(), span }));
        }
        // Older versions of ksqlDB have EXTENDED before the name, and clients still send that.
        let extended = self.eat("EXTENDED");
        let extended = |parser: &mut Self| parser.eat("EXTENDED") || extended;
        Ok(if self.eat("STREAMS") {
            Command::Describe(Describe::Streams { extended: extended(self) })
        } else if self.eat("TABLES") {
            Command::Describe(Describe::Tables { extended: extended(self) })
        } else {
            let name = self.name("a stream or table")?;
            Command::DescribeRelation { name, extended: extended(self) }
        })
    }

    /// A quoted name, or words and numbers joined by `.` and `-` with no space between.
    fn query_id(&mut self) -> Result<Name> {
        let mut id = self.name("a query's id")?;
        while let Some(part) = self.peek().filter(|part| {
            let is_part =
                matches!(part.kind, Kind::Word | Kind::Number) || part.is(".") || part.is("-");
            is_part && part.span.start == id.span.end
        }) {
            id.text += &part.text;
            id.span = id.span.to(part.span);
            self.skip(1);
        }
        Ok(id)
    }

    fn explain(&mut self) -> Result<Command> {
        let start = self.here();
        if !(self.sees_query() || self.sees("CREATE") || self.sees("INSERT INTO")) {
            return self.query_id().map(Command::ExplainQuery);
        }
        let command = Box::new(self.command()?);
        Ok(Command::Explain { command, span: self.since(start) })
    }
}
