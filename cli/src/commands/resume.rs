//! `weir resume`: accepts the incident that has stalled a query, and no later one.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, ensure};
use kube::api::{Patch, PatchParams};
use serde_json::json;
use weir_api::{ConditionType, RESUME_ANNOTATION};

use super::Verdict;
use crate::cluster;

#[derive(clap::Args)]
pub struct Options {
    /// The stalled resource, as NAME or KIND/NAME
    name: String,
    /// Accept this incident without asking; it fails if the query has another
    #[arg(long, value_name = "INCIDENT")]
    incident: Option<String>,
    #[command(flatten)]
    cluster: cluster::Options,
}

pub fn run(options: &Options) -> Result<Verdict> {
    options.cluster.with(async |cluster| {
        let query = cluster.query(&options.name).await?;
        let (name, status) = (query.name(), query.status.clone().unwrap_or_default());
        let incident = status.incident.with_context(|| {
            format!("`{name}` has no incident to accept; `weir status {name}` says how it is")
        })?;
        if let Some(stalled) = ConditionType::Stalled.find(&status.conditions) {
            writeln!(io::stderr(), "{}", stalled.message)?;
        }
        match &options.incident {
            Some(given) => {
                ensure!(*given == incident, "the incident of `{name}` is {incident}, not {given}")
            }
            None if !confirm(&incident)? => return Ok(Verdict::Failed),
            None => {}
        }
        let patch = json!({"metadata": {"annotations": {RESUME_ANNOTATION: incident}}});
        let (api, patch) = (cluster.api_of(query.kind), Patch::Merge(patch));
        cluster::ask(api.patch(name, &PatchParams::default(), &patch)).await?;
        writeln!(io::stdout(), "{}/{name}: accepted {incident}", query.kind)?;
        Ok(Verdict::Passed)
    })
}

fn confirm(incident: &str) -> Result<bool> {
    ensure!(
        io::stdin().is_terminal(),
        "accepting can lose or repeat data; to go on, add --incident {incident}"
    );
    write!(io::stderr(), "Accept {incident}? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
