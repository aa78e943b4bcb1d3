//! Finds the consumer group of each query in a script, from the ids that ksqlDB gave.

use anyhow::{Result, ensure};

use super::report::Report;
use super::resource::Resource;
use super::script::Origin;

#[derive(clap::Args)]
#[group(id = "groups", conflicts_with = "server")]
pub struct Options {
    /// The `ksql.service.id` that the scripts run under, which is default_ unless it is set
    #[arg(long, value_name = "ID")]
    service_id: Option<String>,
    /// A query's id, from SHOW QUERIES. Of several INSERTs, say which resource each is
    #[arg(long, value_name = "[RESOURCE=]ID", value_delimiter = ',', requires = "service_id")]
    query_id: Vec<String>,
}

/// `prefix` is the setting `ksql.persistent.prefix`.
pub fn name(service: &str, prefix: Option<&str>, query: &str) -> String {
    format!("_confluent-ksql-{service}{}{query}", prefix.unwrap_or("query_"))
}

impl Options {
    /// Returns whether groups were asked for.
    pub fn assign(&self, resources: &mut [Resource], report: &mut Report) -> Result<bool> {
        let Some(service) = &self.service_id else { return Ok(false) };
        let group = |id: &str| Some(name(service, None, &id.to_uppercase()));
        for Resource { draft, has_own_id, .. } in resources.iter_mut() {
            draft.group = draft.sql.property("QUERY_ID").filter(|_| *has_own_id).and_then(group);
        }
        for given in &self.query_id {
            let (named, id) =
                given.split_once('=').map_or((None, &**given), |(n, id)| (Some(n), id));
            let fits = |it: &&mut Resource| match named {
                Some(name) => it.name == name,
                None => it.draft.may_have_id(id) || it.draft.may_be_numbered(id),
            };
            let mut fitting = resources.iter_mut().filter(fits);
            match (fitting.next(), fitting.next()) {
                (Some(Resource { name, draft, .. }), None) => {
                    let is_new = draft.group.is_none() || draft.group == group(id);
                    ensure!(
                        is_new,
                        "{name} has two ids; give only that of the query that runs now"
                    );
                    draft.group = group(id);
                }
                _ => report.skip(
                    &Origin::whole("--query-id"),
                    given,
                    "it fits no one query; write it as RESOURCE=ID",
                ),
            }
        }
        Ok(true)
    }
}
