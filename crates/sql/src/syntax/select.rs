//! Parses SELECT and its clauses.

use weir_plan::{Emit, JoinKind};

use super::ast::{
    Duration, Expr, Item, Join, Name, Select, Shape, SortKey, Source, Window, Within,
};
use super::cursor::Parser;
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

/// What may follow a source or an item, and so is not its alias.
const NOT_ALIASES: [&str; 7] =
    ["WITHIN", "WINDOW", "PARTITION BY", "EMIT", "ORDER BY", "OUTER JOIN", "CROSS JOIN"];

impl Parser<'_> {
    pub fn select(&mut self) -> Result<Box<Select>> {
        let start = self.here();
        self.no_subquery()?;
        self.expect("SELECT")?;
        if self.sees("DISTINCT") {
            return Err(self.expected("a column").fix("use GROUP BY for one row of each value"));
        }
        let items = self.separated(Self::item)?;
        let span = self.since(start);
        self.expect("FROM")?;
        let from = self.source()?;
        let joins = std::iter::from_fn(|| self.join().transpose()).collect::<Result<_>>()?;
        let select = Select {
            items,
            from,
            joins,
            window: self.after("WINDOW", Self::window)?,
            filter: self.after("WHERE", Self::expr)?,
            group_by: self.after("GROUP BY", Self::keys)?.unwrap_or_default(),
            partition_by: self.after("PARTITION BY", Self::keys)?.unwrap_or_default(),
            having: self.after("HAVING", Self::expr)?,
            order_by: self.order_by()?,
            emit: self.after("EMIT", |parser| {
                let span = parser.here();
                let emit = parser.choose(&[("CHANGES", Emit::Changes), ("FINAL", Emit::Final)]);
                Ok((emit.ok_or_else(|| parser.expected("CHANGES or FINAL"))?, span))
            })?,
            limit: self.after("LIMIT", |parser| {
                let span = parser.here();
                Ok((parser.whole_number()?, span))
            })?,
            span,
        };
        if ["WINDOW", "WHERE", "GROUP BY", "PARTITION BY", "HAVING", "EMIT", "ORDER BY"]
            .iter()
            .any(|clause| self.sees(clause))
        {
            return Err(self.expected("the end of the query").fix(
                "the clauses are, in order: FROM, JOIN, WINDOW, WHERE, GROUP BY or PARTITION BY, \
                 HAVING, ORDER BY, EMIT, LIMIT",
            ));
        }
        Ok(Box::new(select))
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
            false => Item::One { value, alias: self.alias()? },
        })
    }

    fn alias(&mut self) -> Result<Option<Name>> {
        let bare = self.sees_name() && !NOT_ALIASES.iter().any(|phrase| self.sees(phrase));
        (bare || self.eat("AS")).then(|| self.name("an alias")).transpose()
    }

    fn source(&mut self) -> Result<Source> {
        self.no_subquery()?;
        let name = self.name("a stream or table")?;
        Ok(Source { alias: self.alias()?.unwrap_or_else(|| name.clone()), name })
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
    fn keys(&mut self) -> Result<Vec<Expr>> {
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
