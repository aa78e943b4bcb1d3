//! Parses SELECT and its clauses.

use weir_plan::{Emit, JoinKind};

use super::ast::{
    Duration, Expr, Item, Join, Name, Select, Shape, SortKey, Source, Window, Within,
};
use super::cursor::Parser;
use super::lexer::{self, Kind, Token};
use crate::error::Result;

const UNITS: [(&str, &str, i64); 5] = [
    ("MILLISECOND", "MILLISECONDS", 1),
    ("SECOND", "SECONDS", 1000),
    ("MINUTE", "MINUTES", 60_000),
    ("HOUR", "HOURS", 3_600_000),
    ("DAY", "DAYS", 86_400_000),
];

/// The longest duration. Sums of a few of them, and of a timestamp, cannot overflow.
const LONGEST_DAYS: i64 = 1_000_000_000;

const JOINS: [(&str, JoinKind); 8] = [
    ("JOIN", JoinKind::Inner),
    ("INNER JOIN", JoinKind::Inner),
    ("LEFT JOIN", JoinKind::Left),
    ("LEFT OUTER JOIN", JoinKind::Left),
    ("RIGHT JOIN", JoinKind::Right),
    ("RIGHT OUTER JOIN", JoinKind::Right),
    ("FULL JOIN", JoinKind::Full),
    ("FULL OUTER JOIN", JoinKind::Full),
];

/// What may follow a source, and so is not its alias.
const NOT_ALIASES: [&str; 7] =
    ["WITHIN", "WINDOW", "PARTITION BY", "QUALIFY", "ORDER BY", "OUTER JOIN", "CROSS JOIN"];

/// The same, unless what follows them shows that they start no clause.
const RARELY_ALIASES: [&str; 3] = ["EMIT", "TTL", "UNION"];

/// In their order.
const CLAUSES: [&str; 10] = [
    "WINDOW",
    "WHERE",
    "GROUP BY",
    "PARTITION BY",
    "HAVING",
    "QUALIFY",
    "TTL",
    "ORDER BY",
    "EMIT",
    "LIMIT",
];

impl Parser<'_> {
    pub fn select(&mut self) -> Result<Box<Select>> {
        let start = self.here();
        self.expect("SELECT")?;
        let broadcast = self.take(Kind::Hint).map(hint).transpose()?.unwrap_or_default();
        if self.sees("DISTINCT") {
            return Err(self.expected("a column").fix("use GROUP BY for one row of each value"));
        }
        let items = self.separated(Self::item)?;
        let span = self.since(start);
        self.expect("FROM")?;
        let mut select = Select::new(items, self.source()?, span);
        select.broadcast = broadcast;
        while let Some(join) = self.join()? {
            select.joins.push(join);
        }
        self.clauses(&mut select)?;
        self.ending(&mut select).map(|()| select)
    }

    fn clauses(&mut self, select: &mut Select) -> Result<()> {
        select.window = self.after("WINDOW", Self::window)?;
        select.filter = self.after("WHERE", Self::expr)?;
        select.group_by = self.after("GROUP BY", Self::keys)?.unwrap_or_default();
        select.partition_by = self.after("PARTITION BY", Self::keys)?.unwrap_or_default();
        select.having = self.after("HAVING", Self::expr)?;
        select.qualify = self.after("QUALIFY", Self::expr)?;
        select.ttl = self.after("TTL", Self::duration)?;
        Ok(())
    }

    /// The clauses that a union has too.
    pub fn ending(&mut self, select: &mut Select) -> Result<()> {
        select.order_by = self.order_by()?;
        select.emit = self.after("EMIT", |parser| {
            let span = parser.here();
            let emit = parser.choose(&[("CHANGES", Emit::Changes), ("FINAL", Emit::Final)]);
            Ok((emit.ok_or_else(|| parser.expected("CHANGES or FINAL"))?, span))
        })?;
        select.limit = self.after("LIMIT", |parser| {
            let span = parser.here();
            Ok((parser.whole_number()?, span))
        })?;
        match CLAUSES.iter().any(|clause| self.sees(clause)) {
            true => Err(self
                .expected("the end of the query")
                .fix(format!("the clauses are, in order: FROM, JOIN, {}", CLAUSES.join(", ")))),
            false => Ok(()),
        }
    }

    pub fn order_by(&mut self) -> Result<Vec<SortKey>> {
        let key = |parser: &mut Self| {
            let value = parser.expr()?;
            let descending = parser.choose(&[("ASC", false), ("DESC", true)]).unwrap_or(false);
            let nulls_first = parser.choose(&[("NULLS FIRST", true), ("NULLS LAST", false)]);
            Ok(SortKey { value, descending, nulls_first: nulls_first.unwrap_or(false) })
        };
        Ok(self.after("ORDER BY", |parser| parser.separated(key))?.unwrap_or_default())
    }

    fn item(&mut self) -> Result<Item> {
        let start = self.here();
        let qualified = matches!(self.rest(), [_, dot, star, ..] if dot.is(".") && star.is("*"));
        if qualified || self.sees("*") {
            let source = qualified.then(|| self.name("a source's name")).transpose()?;
            self.skip(if qualified { 2 } else { 1 });
            return Ok(Item::All { source, span: self.since(start) });
        }
        if self.sees("FROM") {
            return Err(self.expected("a column or an expression"));
        }
        let value = self.expr()?;
        Ok(match self.eat("-> *") {
            true => Item::Fields(value),
            false => Item::One { value, alias: self.alias(self.sees_name())? },
        })
    }

    /// `is_bare` says that one with no AS comes next.
    fn alias(&mut self, is_bare: bool) -> Result<Option<Name>> {
        (is_bare || self.eat("AS")).then(|| self.name("an alias")).transpose()
    }

    fn source(&mut self) -> Result<Source> {
        let (name, origin) = self.origin()?;
        let alias = self.alias(self.sees_name() && !self.sees_clause())?;
        Ok(Source { alias: alias.unwrap_or_else(|| name.clone()), name, origin })
    }

    /// Whether the name that comes next starts a clause.
    fn sees_clause(&self) -> bool {
        let starts = |at: &Parser<'_>, phrases: &[&str]| phrases.iter().any(|it| at.sees(it));
        if !starts(self, &RARELY_ALIASES) {
            return starts(self, &NOT_ALIASES);
        }
        let next = Parser::new(&self.rest()[1..]);
        let is_word =
            next.sees_name() && !starts(&next, &NOT_ALIASES) && !starts(&next, &RARELY_ALIASES);
        is_word || next.sees_query() || next.peek().is_some_and(|it| it.kind == Kind::Number)
    }

    fn join(&mut self) -> Result<Option<Join>> {
        let start = self.here();
        let Some(kind) = self.choose(&JOINS) else { return Ok(None) };
        let span = self.since(start);
        let source = self.source()?;
        let within = self.after("WITHIN", Self::within)?;
        self.expect("ON")?;
        Ok(Some(Join { kind, source, within, on: self.expr()?, span }))
    }

    fn within(&mut self) -> Result<Within> {
        let two_bounds = self.eat("(");
        let before = self.duration()?;
        let mut after = before;
        if two_bounds {
            self.expect(",")?;
            after = self.duration()?;
            self.expect(")")?;
        }
        Ok(Within { before, after, grace: self.after("GRACE PERIOD", Self::duration)? })
    }

    fn window(&mut self) -> Result<Window> {
        let start = self.here();
        // A window may have a name, which nothing refers to.
        if self.sees_name() && self.rest().get(1).is_some_and(|next| !next.is("(")) {
            self.skip(1);
        }
        let (session, hopping) = self
            .choose(&[
                ("TUMBLING", (false, false)),
                ("HOPPING", (false, true)),
                ("SESSION", (true, false)),
            ])
            .ok_or_else(|| self.expected("TUMBLING, HOPPING or SESSION"))?;
        self.expect("(")?;
        if !session {
            self.expect("SIZE")?;
        }
        let size = self.duration()?;
        let mut shape = if session { Shape::Session } else { Shape::Tumbling };
        if hopping {
            self.expect(", ADVANCE BY")?;
            shape = Shape::Hopping { advance: self.duration()? };
        }
        let (mut retention, mut grace) = (None, None);
        while self.eat(",") {
            if retention.is_none() && self.eat("RETENTION") {
                retention = Some(self.duration()?);
            } else if grace.is_none() && self.eat("GRACE PERIOD") {
                grace = Some(self.duration()?);
            } else {
                return Err(self.expected("RETENTION or GRACE PERIOD, once each"));
            }
        }
        self.expect(")")?;
        Ok(Window { shape, size, retention, grace, span: self.since(start) })
    }

    pub fn duration(&mut self) -> Result<Duration> {
        let start = self.here();
        let count: i64 = self.whole_number()?;
        let millis = count.saturating_mul(self.unit()?.1);
        let span = self.since(start);
        if millis > LONGEST_DAYS * 86_400_000 {
            return Err(span.invalid(format!("a duration is at most {LONGEST_DAYS} days")));
        }
        Ok(Duration { millis, span })
    }

    /// A unit's name in the plural, and its milliseconds.
    pub fn unit(&mut self) -> Result<(&'static str, i64)> {
        let unit = UNITS.iter().find(|(one, many, _)| self.eat(many) || self.eat(one));
        unit.map(|&(_, many, millis)| (many, millis))
            .ok_or_else(|| self.expected("MILLISECONDS, SECONDS, MINUTES, HOURS or DAYS"))
    }

    /// The expressions of GROUP BY or PARTITION BY, which may stand in one pair of parentheses.
    pub fn keys(&mut self) -> Result<Vec<Expr>> {
        let listed = self.sees_list() && self.eat("(");
        let keys = self.separated(Self::value)?;
        if listed {
            self.expect(")")?;
        }
        Ok(keys)
    }

    /// Whether parentheses come next with a comma of their own inside.
    fn sees_list(&self) -> bool {
        let mut depth = 0;
        for token in self.rest() {
            depth += i32::from(token.is("(") || token.is("["));
            depth -= i32::from(token.is(")") || token.is("]"));
            if depth <= 0 || (depth == 1 && token.is(",")) {
                return depth == 1;
            }
        }
        false
    }
}

/// The names in `/*+ BROADCAST(name, …) */`.
fn hint(hint: &Token) -> Result<Vec<Name>> {
    let tokens = lexer::inside(hint);
    let names = Parser::new(&tokens).whole(|parser| {
        parser.expect("BROADCAST (")?;
        let names = parser.separated(|parser| parser.name("a table's name or alias"))?;
        parser.expect(")").map(|()| names)
    });
    names.map_err(|error| error.fix("write /*+ BROADCAST(name, …) */"))
}
