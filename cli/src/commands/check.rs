//! `weir check`: finds what the API server or the operator would refuse.

use std::io::{self, Write};

use anyhow::Result;

use super::{Sources, Verdict};
use crate::problem::Problems;

pub fn run(sources @ Sources { output, .. }: &Sources) -> Result<Verdict> {
    let (summary, verdict) = match sources.compile() {
        Ok(catalogs) => {
            let count: usize = catalogs.iter().map(|catalog| catalog.units.len()).sum();
            (format!("{count} checked, no problems"), Verdict::Passed)
        }
        Err(error) => {
            let Problems(problems) = error.downcast()?;
            for problem in &problems {
                output.print(|| problem.to_string(), || problem.to_json())?;
            }
            let plural = if problems.len() == 1 { "" } else { "s" };
            (format!("{} problem{plural}", problems.len()), Verdict::Failed)
        }
    };
    if !output.is_json() {
        writeln!(io::stdout(), "{summary}")?;
    }
    Ok(verdict)
}
