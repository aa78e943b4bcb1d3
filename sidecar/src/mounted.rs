//! Files that Kubernetes replaces under a running pod: Secrets and ConfigMaps.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;

/// How often they are looked at.
pub const INTERVAL: Duration = Duration::from_secs(1);

/// Files that change together.
pub struct Mounted<const N: usize> {
    paths: [PathBuf; N],
    seen: u64,
}

impl<const N: usize> Mounted<N> {
    /// Gives `make` the files' contents.
    pub fn load<T>(
        paths: [PathBuf; N],
        make: impl FnOnce([Vec<u8>; N]) -> anyhow::Result<T>,
    ) -> anyhow::Result<(Self, T)> {
        let mut mounted = Self { paths, seen: 0 };
        let contents = mounted.read()?;
        mounted.seen = digest(&contents);
        let made = make(contents).with_context(|| mounted.unusable())?;
        Ok((mounted, made))
    }

    /// Gives `apply` their contents whenever those change. A failure is logged once.
    pub fn watch(mut self, apply: impl Fn([Vec<u8>; N]) -> anyhow::Result<()> + Send + 'static) {
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(INTERVAL).await;
                let contents = self.read();
                let now = contents.as_ref().map_or(0, digest);
                if std::mem::replace(&mut self.seen, now) == now {
                    continue;
                }
                match contents.and_then(|it| apply(it).with_context(|| self.unusable())) {
                    Ok(()) => tracing::info!("{} has changed", self.paths[0].display()),
                    Err(error) => tracing::error!("{error:#}"),
                }
            }
        });
    }

    fn read(&self) -> anyhow::Result<[Vec<u8>; N]> {
        let mut contents = [const { Vec::new() }; N];
        for (path, content) in self.paths.iter().zip(&mut contents) {
            *content =
                std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        }
        Ok(contents)
    }

    fn unusable(&self) -> String {
        format!("cannot use {}", self.paths[0].display())
    }
}

fn digest(contents: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    contents.hash(&mut hasher);
    hasher.finish()
}
