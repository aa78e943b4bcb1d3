//! The catalog as a server knows it: its host's, with what workers have said since.
//!
//! A mounted file can be a minute older than the epoch that workers run.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_query::{Catalog, Entry};

/// Whoever keeps the catalog.
pub trait Host: Send + Sync {
    /// It is called for every request.
    fn catalog(&self) -> Arc<Catalog>;

    /// Runs one statement that changes the catalog, or says why not. It may block.
    fn define(&self, statement: &str) -> Result<(), String>;
}

pub struct Known {
    pub host: Arc<dyn Host>,
    versions: Mutex<Versions>,
}

#[derive(Default)]
struct Versions {
    hosts: Arc<Catalog>,
    latest: Arc<Catalog>,
}

impl Known {
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self { host, versions: Mutex::default() }
    }

    /// A new catalog from the host starts afresh. Workers say again whatever it lacks.
    pub fn catalog(&self) -> Arc<Catalog> {
        let mut versions = self.versions.lock();
        let hosts = self.host.catalog();
        if !Arc::ptr_eq(&hosts, &versions.hosts) {
            *versions = Versions { latest: hosts.clone(), hosts };
        }
        versions.latest.clone()
    }

    pub fn learn(&self, news: Entry) {
        let latest = &mut self.versions.lock().latest;
        if let Some(catalog) = latest.with(news) {
            *latest = catalog.into();
        }
    }
}
