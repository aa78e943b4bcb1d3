//! A pod's catalog, as the operator last wrote it.

use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, thread};

use anyhow::Context;
use parking_lot::RwLock;
use weir_query::{Catalog, Entry};
use weir_runtime::Deployment;

use crate::Host;
use crate::mounted::INTERVAL;
use crate::peers::Peers;

pub struct Resources(RwLock<Arc<Catalog>>);

/// The files of a folder, each with its inode and the time of its last change.
type Listing = Vec<(PathBuf, u64, i64, i64)>;

impl Resources {
    /// A worker's sidecar knows only its query's subject: the sources may be private to the
    /// resource. The file is only a start, since the worker tells it of each later epoch.
    pub fn of_worker(deployment: &Path, peers: String) -> anyhow::Result<Arc<Self>> {
        let json = fs::read(deployment).with_context(|| unreadable(deployment))?;
        let deployment: Deployment = weir_runtime::from_json("the deployment", &json)?;
        let entry = Entry::running(&deployment).context("the deployment's plan has no sink")?;
        Ok(Self::new([Entry { peers: Some(peers), ..entry }].into_iter().collect()))
    }

    /// Follows a folder that has a file for each resource. It does so on a thread of its own,
    /// since reading thousands would hold requests up.
    pub fn of_gateway(folder: PathBuf, peers: Arc<Peers>) -> anyhow::Result<Arc<Self>> {
        let mut seen = list(&folder).with_context(|| unreadable(&folder))?;
        let resources = Self::new(read(&seen)?);
        let followed = resources.clone();
        let mut follow = move || {
            let listing = list(&folder).with_context(|| unreadable(&folder))?;
            if listing != seen {
                seen = listing;
                let catalog = Arc::new(read(&seen)?);
                peers.keep_only(&catalog);
                drop(std::mem::replace(&mut *followed.0.write(), catalog));
            }
            anyhow::Ok(())
        };
        thread::Builder::new().name("catalog".into()).spawn(move || {
            loop {
                thread::sleep(INTERVAL);
                follow().unwrap_or_else(|error| tracing::error!("{error:#}"));
            }
        })?;
        Ok(resources)
    }

    fn new(catalog: Catalog) -> Arc<Self> {
        Arc::new(Self(RwLock::new(catalog.into())))
    }
}

impl Host for Resources {
    fn catalog(&self) -> Arc<Catalog> {
        self.0.read().clone()
    }

    fn define(&self, _: &str) -> Result<(), String> {
        Err("in a cluster only resources change the catalog; apply a StreamQuery or a \
             MaterializedTable, which `weir import` writes from SQL"
            .to_owned())
    }
}

/// Leaves out the hidden links by which Kubernetes swaps a volume's contents.
fn list(folder: &Path) -> io::Result<Listing> {
    let mut listing = Listing::new();
    for file in fs::read_dir(folder)? {
        let file = file?;
        if !file.file_name().as_encoded_bytes().starts_with(b".")
            && let Some(facts) = unless_gone(fs::metadata(file.path()))?
        {
            listing.push((file.path(), facts.ino(), facts.ctime(), facts.ctime_nsec()));
        }
    }
    listing.sort();
    Ok(listing)
}

fn read(listing: &Listing) -> anyhow::Result<Catalog> {
    let entry = |path: &Path| -> anyhow::Result<Option<Entry>> {
        Ok(unless_gone(fs::read(path))?.map(|json| serde_json::from_slice(&json)).transpose()?)
    };
    let paths = listing.iter().map(|(path, ..)| path);
    paths.filter_map(|path| entry(path).with_context(|| unreadable(path)).transpose()).collect()
}

/// A resource can be deleted while its folder is read.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
