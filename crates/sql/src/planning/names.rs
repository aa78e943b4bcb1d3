//! The names that ksqlDB makes up for columns that the SQL does not name.

use std::collections::HashMap;

use weir_plan::{Expr, ExprKind};
use weir_types::SqlType;

use crate::typing::scope::Scope;

#[derive(Default)]
pub(super) struct Names {
    /// For each stem, the next number to try.
    next: HashMap<String, usize>,
}

const COMPUTED: &str = "KSQL_COL";

impl Names {
    /// A struct's field keeps its name if it can. Anything else is `KSQL_COL_0`, `KSQL_COL_1`, …
    pub fn of(&mut self, expr: &Expr, scope: &Scope<'_>) -> String {
        if let ExprKind::Field { of, index } = &expr.kind
            && let SqlType::Struct(fields) = &of.ty
        {
            return self.unique(&fields[*index].name, scope);
        }
        self.unique(COMPUTED, scope)
    }

    /// The first of `stem`, `stem_1`, `stem_2`, … that no source has and that was not given before.
    pub fn unique(&mut self, stem: &str, scope: &Scope<'_>) -> String {
        let next = self.next.entry(stem.to_owned()).or_default();
        loop {
            let is_bare = *next == 0 && stem != COMPUTED;
            let name = if is_bare { stem.to_owned() } else { format!("{stem}_{next}") };
            *next += 1;
            if scope.count(&name) == 0 {
                return name;
            }
        }
    }
}
