//! `weir explain`: the columns, topic and plan of each stream and table.

use anyhow::Result;
use serde_json::json;
use weir_sql::Subject;

use super::Sources;
use crate::unit::Unit;

pub fn run(sources @ Sources { output, .. }: &Sources) -> Result<()> {
    for catalog in sources.compile()? {
        for unit in &catalog.units {
            let Subject { relation, plan, .. } = &unit.subject;
            let json = || {
                json!({
                    "namespace": catalog.namespace,
                    "resource": unit.title(),
                    "subject": relation.name,
                    "topic": relation.topic.name,
                    "schema": relation.schema.columns.iter().map(ToString::to_string).collect::<Vec<_>>(),
                    "sources": unit.sources().map(|source| &source.name).collect::<Vec<_>>(),
                    "plan": plan,
                })
            };
            output.print(|| describe(unit), json)?;
        }
    }
    Ok(())
}

fn describe(unit: &Unit) -> String {
    let Subject { relation, plan, .. } = &unit.subject;
    let plan = plan.as_ref().map_or("none: it is a declaration".to_owned(), |plan| plan.explain());
    format!(
        "{}\n  subject  {}\n  columns  {}\n  topic    {} (key {}, value {})\n  plan     {}\n",
        unit.title(),
        relation.name,
        relation.schema,
        relation.topic.name,
        relation.key_format.kind.name(),
        relation.value_format.kind.name(),
        plan.trim_end().replace('\n', "\n           "),
    )
}
