//! What the resources that stay need of the topics of one that is deleted.

use std::collections::BTreeSet;

use weir_api::{Query, QueryStatus};
use weir_runtime::QueryId;
use weir_sql::Subject;

use super::outline::Names;
use super::request::identity;
use crate::record::{Record, relations};

#[derive(Debug, Default)]
pub struct Uses {
    /// Another resource is, or may be about to be, the same query: the deleted one was renamed.
    pub has_successor: bool,
    pub topics: BTreeSet<String>,
    /// The SQL, in upper case, of the resources that are not compiled.
    texts: Vec<String>,
}

impl Uses {
    /// Counts in `other`, with what its present spec compiles to and what it runs. Two addresses
    /// may lead to one Kafka, so a topic of the same name counts on any connection.
    pub fn add(
        &mut self,
        deleted: &QueryStatus,
        other: &Query,
        compiled: Option<&Subject>,
        record: Option<&Record>,
    ) {
        let planned = compiled.and_then(|subject| subject.plan.as_ref());
        let plans = record.into_iter().flat_map(Record::plans).chain(planned);
        let used = plans.flat_map(relations).chain(compiled.map(|subject| &subject.relation));
        self.topics.extend(used.map(|relation| relation.topic.name.clone()));
        self.texts.extend(compiled.is_none().then(|| other.spec.sql.to_uppercase()));

        let Some((id, subject)) = deleted.query_id.as_ref().zip(deleted.subject.as_ref()) else {
            return;
        };
        let namespace = other.metadata.namespace.clone().unwrap_or_default();
        self.has_successor |= match compiled {
            Some(_) => planned.is_some_and(|plan| id.ends_with(identity(other, "", plan).as_str())),
            None if !id.contains(QueryId::new("", &namespace, "").as_str()) => false,
            None => match Names::of(&other.spec.sql) {
                Names { defines: Some(name), .. } => name == *subject,
                // It does not parse, so what it defines could be any name that it mentions.
                Names { reads, .. } if reads.is_empty() => {
                    other.spec.sql.to_uppercase().contains(&subject.to_uppercase())
                }
                Names { reads, .. } => reads.contains(subject),
            },
        };
    }

    pub fn need(&self, topic: &str) -> bool {
        let mention = topic.to_uppercase();
        self.topics.contains(topic) || self.texts.iter().any(|sql| sql.contains(&mention))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{Shop, TOTALS};

    /// What is left of the shop, with `others`, needs of `deleted`.
    fn uses(deleted: &str, others: &[&str]) -> Uses {
        let mut shop = Shop::running();
        let status = shop.query(deleted).status.clone().unwrap();
        shop.delete(deleted);
        for (index, sql) in others.iter().enumerate() {
            shop.put(&format!("other-{index}"), sql);
        }
        let mut uses = Uses::default();
        for entry in shop.catalog.entries.values() {
            let record = shop.record(entry.query.name());
            uses.add(&status, &entry.query, entry.subject.as_deref().ok(), record);
        }
        uses
    }

    #[test]
    fn a_topic_is_needed_by_a_plan_that_runs_on_without_its_source() {
        assert!(uses("orders", &[]).need("orders"));
        assert!(!uses("totals", &[]).need("TOTALS"));
    }

    #[test]
    fn a_topic_is_needed_by_a_declaration_even_if_that_does_not_compile() {
        let topic = "weir.shop.TOTALS.dead-letters";
        let sql =
            format!("CREATE STREAM s (a INT) WITH (kafka_topic='{topic}', value_format='JSON');");
        assert!(!uses("totals", &[]).need(topic));
        assert!(uses("totals", &[&sql]).need(topic));
        assert!(uses("totals", &[&sql.replace("INT", "TIN")]).need(topic));
    }

    #[test]
    fn a_renamed_resource_succeeds_the_old_one_even_if_it_does_not_compile() {
        assert!(!uses("totals", &[&TOTALS.replace("totals", "sums")]).has_successor);
        assert!(!uses("large", &[]).has_successor);
        assert!(uses("totals", &[TOTALS]).has_successor);
        assert!(uses("totals", &[&TOTALS.replace("(amount)", "(amuont)")]).has_successor);
        let unparsable = TOTALS.replace("SELECT", "SELEKT");
        assert!(uses("totals", &[&unparsable]).has_successor);
        assert!(!uses("totals", &[&unparsable.replace("totals", "sums")]).has_successor);
    }
}
