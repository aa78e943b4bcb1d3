//! Remembers the queries that ask for one whole key, so that the next key needs no compiling.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use weir_plan::{Comparison, Expr, ExprKind};
use weir_sql::{Constant, Template};
use weir_types::{SqlType, Value};

use crate::picked::Picked;
use crate::pull::Showing;
use crate::{Pull, Request, Shape, Table};

/// All are forgotten when there are this many.
const QUERIES: usize = 1024;
/// A query is not remembered if its text and properties are longer, or if it shows more columns.
const TEXT_BYTES: usize = 1024;
const COLUMNS: usize = 256;

/// The queries of one catalog. A clone is empty, since it is made for a catalog that differs.
#[derive(Default)]
pub(crate) struct Prepared(Mutex<HashMap<Form, Query>>);

/// All that a request says but its key: the text of its template, and its properties.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Form(String, Vec<(String, String)>);

struct Query {
    table: Arc<Table>,
    /// For each column of the key, its type and which of the template's constants it equals.
    key: Vec<(SqlType, usize)>,
    shown: Arc<Picked>,
    limit: u64,
    max_lag: u64,
}

impl Form {
    /// Also gives the request's constants. `None` if it is not one to remember.
    pub fn of(request: &Request) -> Option<(Self, Vec<Constant<'_>>)> {
        let properties: Vec<_> =
            request.properties().map(|(it, text)| (it.clone(), text)).collect();
        let sizes = properties.iter().map(|(name, text)| name.len() + text.len());
        if request.sql.len() + sizes.sum::<usize>() > TEXT_BYTES {
            return None;
        }
        let Template { text, constants } = Template::of(&request.sql)?;
        (!constants.is_empty()).then_some((Self(text, properties), constants))
    }
}

impl Prepared {
    /// `None` unless the form is known, and its key can hold these constants.
    pub fn pull(&self, form: &Form, constants: &[Constant<'_>], shape: Shape) -> Option<Pull> {
        let queries = self.queries();
        let Query { table, key, shown, limit, max_lag } = queries.get(form)?;
        let key = key.iter().map(|(ty, at)| value(constants.get(*at)?, ty));
        let key: Vec<_> = key.collect::<Option<_>>()?;
        let (showing, response) = (Showing::Picked(shown.clone()), shown.heading.query(shape));
        let pull = Pull::new(table.clone(), showing, *limit, *max_lag, response);
        Some(pull.of_key(&key, i64::MIN..=i64::MAX))
    }

    /// Keeps `query` if all that it does is to pick columns of the rows whose key is the constants.
    pub fn remember(
        &self,
        (form, constants): (Form, Vec<Constant<'_>>),
        table: &Arc<Table>,
        query: &weir_sql::Pull,
        max_lag: u64,
    ) {
        let selection = &query.selection;
        if !selection.summarizes()
            && selection.projection.len() <= COLUMNS
            && let Some(key) = whole_key(query, &constants)
            && let Some(shown) = Picked::by(query)
        {
            let mut queries = self.queries();
            if queries.len() >= QUERIES {
                queries.clear();
            }
            let (table, limit) = (table.clone(), query.limit.unwrap_or(u64::MAX));
            queries.insert(form, Query { table, key, shown: shown.into(), limit, max_lag });
        }
    }

    fn queries(&self) -> MutexGuard<'_, HashMap<Form, Query>> {
        self.0.lock().expect("nothing panics while it holds the lock")
    }
}

impl Clone for Prepared {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// How the constants make the key, if the predicate has one test for each column and no other.
/// Each constant follows an `=` of its own, so they come in the order of the tests.
fn whole_key(query: &weir_sql::Pull, constants: &[Constant<'_>]) -> Option<Vec<(SqlType, usize)>> {
    let tests = match query.selection.predicate.as_ref()? {
        Expr { kind: ExprKind::And(tests), .. } => tests,
        test => std::slice::from_ref(test),
    };
    let key = query.relation.schema.keys().enumerate().map(|(index, column)| {
        let at = tests.iter().position(|test| fixes(test, index))?;
        value(constants.get(at)?, &column.ty).map(|_| (column.ty.clone(), at))
    });
    key.collect::<Option<Vec<_>>>().filter(|key| [tests.len(), constants.len()] == [key.len(); 2])
}

fn fixes(test: &Expr, key_column: usize) -> bool {
    let is_literal = |expr: &Expr| match &expr.kind {
        ExprKind::Cast(operand) => matches!(operand.kind, ExprKind::Literal(_)),
        kind => matches!(kind, ExprKind::Literal(_)),
    };
    matches!(&test.kind, ExprKind::Compare { comparison: Comparison::Equal, left, right }
        if left.kind == ExprKind::Key(key_column) && is_literal(right))
}

/// Values of these types are equal just when their keys are.
fn value<'a>(constant: &'a Constant<'_>, ty: &SqlType) -> Option<Value<'a>> {
    match (constant, ty) {
        (Constant::String(text), SqlType::String) => Some(Value::String(text)),
        (&Constant::Integer(number), SqlType::Int) => number.try_into().ok().map(Value::Int),
        (&Constant::Integer(number), SqlType::BigInt) => Some(Value::BigInt(number)),
        _ => None,
    }
}
