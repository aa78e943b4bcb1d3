//! Writes each CustomResourceDefinition into the folder that is its argument.

use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: crds FOLDER")?);
    for crd in weir_api::crds() {
        let plural = crd["spec"]["names"]["plural"].as_str().ok_or("a CRD has no plural")?;
        let yaml = serde_yaml::to_string(&crd)?;
        let text = format!("# Generated from crates/api by `make generate`.\n{yaml}");
        std::fs::write(folder.join(format!("{plural}.yaml")), text)?;
    }
    Ok(())
}
