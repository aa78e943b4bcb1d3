//! Compiles one expression, for the examples of functions and for their benchmark.

use weir_formats::{NoRegistry, Registry};
use weir_plan::Expr;
use weir_sql::{Effect, Environment, Session};

struct Nowhere;

impl Environment for Nowhere {
    fn registry(&self) -> &dyn Registry {
        &NoRegistry
    }

    fn partitions(&self, _: &str) -> Option<u32> {
        Some(1)
    }
}

pub fn compile(expression: &str) -> Result<Expr, weir_sql::Error> {
    let sql = format!(
        "CREATE SOURCE TABLE t (id INT PRIMARY KEY, z INT) WITH (kafka_topic='t', format='JSON');
         SELECT {expression} AS result FROM t;"
    );
    let mut session = Session::default();
    for statement in weir_sql::parse(&sql)? {
        if let Effect::Pull(mut pull) = session.execute(&statement, &Nowhere)? {
            return Ok(pull.selection.projection.remove(0));
        }
    }
    panic!("the statement is a pull query")
}
