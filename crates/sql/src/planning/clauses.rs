//! Refuses clauses that do not go together.

use weir_functions::Kind;
use weir_plan::{Emit, RelationKind};

use super::rank::Numbering;
use super::{Planner, Reader};
use crate::error::Result;

impl Planner<'_> {
    pub(super) fn check_clauses(&self, numbering: Option<&Numbering>) -> Result<()> {
        let (select, calls) = (self.select, &self.binder.calls);
        let aggregate = calls.of(Kind::Aggregate);
        if let Some(key) = select.order_by.first() {
            return Err(key
                .value
                .span
                .invalid("only a pull query can have ORDER BY, since other queries never end")
                .fix("for the top rows, use QUALIFY ROW_NUMBER() OVER (ORDER BY …) <= n"));
        }
        if let (Some((_, span)), Reader::Outer | Reader::Union) = (select.limit, self.reader) {
            return Err(span
                .invalid("a subquery cannot have LIMIT")
                .fix("for its top rows, use QUALIFY ROW_NUMBER() OVER (ORDER BY …) <= n"));
        }
        numbering.map_or(Ok(()), |numbering| self.check_numbering(numbering))?;
        self.check_ttl(numbering.is_some())?;
        if let (Some((Emit::Final, span)), None) = (select.emit, &select.window) {
            return Err(span
                .invalid("EMIT FINAL needs a windowed aggregation")
                .fix("add a WINDOW clause, or use EMIT CHANGES"));
        }
        if let (Some(_), Some(partition)) = (aggregate, select.partition_by.first()) {
            return Err(partition
                .span
                .invalid("an aggregation's key is its GROUP BY")
                .fix("remove PARTITION BY"));
        }
        if let (Some(span), RelationKind::Table) =
            (calls.of(Kind::Table), self.binder.scope.sources[0].kind)
        {
            return Err(span
                .invalid("a table has one row for each key, so it takes no table function")
                .fix("declare a stream on its topic, and read that"));
        }
        let clauses = [
            ("GROUP BY", select.group_by.first().map(|it| it.span)),
            ("WINDOW", select.window.as_ref().map(|it| it.span)),
            ("HAVING", select.having.as_ref().map(|it| it.span)),
        ];
        match clauses.into_iter().find_map(|(clause, span)| Some((clause, span?))) {
            Some((clause, span)) if aggregate.is_none() => Err(span
                .invalid(format!("{clause} needs an aggregate function in SELECT or HAVING"))
                .fix("add one, such as COUNT(*) or LATEST_BY_OFFSET")),
            _ => Ok(()),
        }
    }

    fn check_numbering(&self, numbering: &Numbering) -> Result<()> {
        if let Some(span) = self.binder.calls.of(Kind::Table) {
            return Err(span
                .invalid("a SELECT cannot have both ROW_NUMBER() and a table function")
                .fix("put the one that comes first in a subquery"));
        }
        match self.select.partition_by.first().filter(|_| !numbering.drops_duplicates) {
            Some(partition) => Err(partition
                .span
                .invalid("the key of ranked rows is the PARTITION BY inside OVER")
                .fix("remove this one")),
            None => Ok(()),
        }
    }
}
