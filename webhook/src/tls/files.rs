//! A certificate that somebody else renews, such as cert-manager.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::Utc;

use super::CertResolver;
use super::pair::Pair;

/// Reading by path sees every kind of change, the kubelet's swap of a symbolic link included.
const INTERVAL: Duration = Duration::from_secs(1);

type Contents = (Vec<u8>, Vec<u8>);

pub(crate) struct Files {
    chain: PathBuf,
    key: PathBuf,
    served: Contents,
    resolver: CertResolver,
}

impl Files {
    pub(crate) async fn load(
        chain: PathBuf,
        key: PathBuf,
        resolver: &CertResolver,
    ) -> Result<Self> {
        let mut files =
            Self { chain, key, served: Contents::default(), resolver: resolver.clone() };
        files.served = files.read().await.with_context(|| files.complaint())?;
        let pair = Pair::from_pem(&files.served.0, &files.served.1);
        resolver.present(&pair.with_context(|| files.complaint())?);
        // The caBundle is in the hands of whoever writes the files.
        resolver.set_trusted(true);
        Ok(files)
    }

    pub(crate) async fn follow(mut self) {
        let (mut previous, mut last_error) = (Contents::default(), None);
        loop {
            tokio::time::sleep(INTERVAL).await;
            let error = self.reload(&mut previous).await.err().map(|error| format!("{error:#}"));
            if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                tracing::warn!("{}, so the old certificate stays: {error}", self.complaint());
            }
            last_error = error;
        }
    }

    async fn reload(&mut self, previous: &mut Contents) -> Result<()> {
        let contents = self.read().await?;
        // A chain that is cut between two certificates looks whole, so it must read the same twice.
        let is_steady = std::mem::replace(previous, contents.clone()) == contents;
        if is_steady && contents != self.served {
            let pair = Pair::from_pem(&contents.0, &contents.1)?;
            ensure!(pair.validity.contains(&Utc::now()), "the certificate is not valid now");
            self.resolver.present(&pair);
            self.served = contents;
        }
        Ok(())
    }

    async fn read(&self) -> Result<Contents> {
        Ok((tokio::fs::read(&self.chain).await?, tokio::fs::read(&self.key).await?))
    }

    fn complaint(&self) -> String {
        format!("cannot use {} and {} for TLS", self.chain.display(), self.key.display())
    }
}
