//! Parses what puts SELECTs together: WITH, UNION ALL and subqueries.

use std::sync::Arc;

use super::ast::{Item, Name, Origin, Select, Source};
use super::cursor::Parser;
use crate::error::{Result, Span};

/// The most SELECTs in a query. With its limit of sources, it keeps a plan's stages few enough for
/// a byte to number them, and WITH from doubling a plan with each of its queries.
const SELECTS: usize = 32;

impl Parser<'_> {
    pub fn sees_query(&self) -> bool {
        let first = self.rest().iter().find(|token| !token.is("("));
        first.is_some_and(|token| token.is("SELECT") || token.is("WITH"))
    }

    pub fn query(&mut self) -> Result<Box<Select>> {
        let outer = self.named.len();
        if self.eat("WITH") {
            self.with(outer)?;
        }
        let query = self.union()?;
        self.named.truncate(outer);
        Ok(query)
    }

    /// The queries of WITH, each of which can read those before it.
    fn with(&mut self, outer: usize) -> Result<()> {
        loop {
            let name = self.name("a name for a query")?;
            if name.text == "RECURSIVE" && self.sees_name() {
                return Err(name
                    .span
                    .invalid("a query cannot read itself")
                    .fix("remove RECURSIVE"));
            }
            if self.named[outer..].iter().any(|(taken, _)| taken.text == name.text) {
                return Err(name
                    .span
                    .invalid(format!("WITH has two queries called {}", name.text))
                    .fix("rename one"));
            }
            if !self.eat("AS") {
                return Err(self
                    .expected("`AS`")
                    .fix("write WITH name AS (SELECT column AS name …)"));
            }
            let query = self.parenthesized()?;
            self.named.push((name, query.into()));
            if !self.eat(",") {
                return Ok(());
            }
        }
    }

    fn parenthesized(&mut self) -> Result<Box<Select>> {
        self.expect("(")?;
        let query = self.nested(Self::query)?;
        self.expect(")").map(|()| query)
    }

    /// One SELECT, or several with UNION ALL between.
    fn union(&mut self) -> Result<Box<Select>> {
        let (start, is_enclosed) = (self.here(), self.sees("("));
        let first = self.branch()?;
        if !self.sees("UNION") {
            return match is_enclosed {
                true => Err(self.expected("`UNION ALL`").fix("or remove the query's parentheses")),
                false => Ok(first),
            };
        }
        let name = Name { text: "the union".to_owned(), span: self.here() };
        let (mut size, mut selects, mut is_enclosed) = (first.size(), vec![*first], false);
        while self.eat("UNION") {
            if !self.eat("ALL") {
                return Err(self.expected("`ALL`").fix(
                    "write UNION ALL; to drop duplicates, use QUALIFY ROW_NUMBER() OVER (…) = 1",
                ));
            }
            is_enclosed = self.sees("(");
            let next = self.branch()?;
            size += next.size();
            check_size(size, next.span)?;
            selects.push(*next);
        }
        self.all_of(name, selects, is_enclosed, start)
    }

    /// `SELECT *` from a union. The clauses that end its last SELECT are those of the whole.
    fn all_of(
        &mut self,
        name: Name,
        mut selects: Vec<Select>,
        is_enclosed: bool,
        start: Span,
    ) -> Result<Box<Select>> {
        let span = start.to(selects[0].span);
        let ending = selects
            .last_mut()
            .filter(|_| !is_enclosed)
            .map(|last| (std::mem::take(&mut last.order_by), last.emit.take(), last.limit.take()));
        let from = Source { alias: name.clone(), name, origin: Origin::Union(selects) };
        let mut whole = Select::new(vec![Item::All { source: None, span }], from, span);
        match ending {
            Some(ending) => (whole.order_by, whole.emit, whole.limit) = ending,
            None => self.ending(&mut whole)?,
        }
        Ok(whole)
    }

    fn branch(&mut self) -> Result<Box<Select>> {
        let select = if self.sees("(") { self.parenthesized()? } else { self.select()? };
        check_size(select.size(), select.span).map(|()| select)
    }

    /// What FROM or JOIN names, without its alias.
    pub fn origin(&mut self) -> Result<(Name, Origin)> {
        if self.sees("(") {
            let name = Name { text: "the subquery".to_owned(), span: self.here() };
            return Ok((name, Origin::Query(Arc::from(self.parenthesized()?))));
        }
        let name = self.name("a stream or table")?;
        let named = self.named.iter().rfind(|(known, _)| known.text == name.text);
        Ok((name, named.map_or(Origin::Catalog, |(_, query)| Origin::Query(query.clone()))))
    }
}

fn check_size(selects: usize, span: Span) -> Result<()> {
    match selects > SELECTS {
        true => Err(span
            .invalid(format!(
                "a query has at most {SELECTS} SELECTs, counting one of WITH each time it is read"
            ))
            .fix("split it into several queries")),
        false => Ok(()),
    }
}
