//! Finds the programs that a cluster needs, and fetches them where they are missing.

mod cache;
mod conda;
mod download;
#[cfg(test)]
mod tests;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use cache::Cache;
use download::Releases;

const FOLDER_SETTING: &str = "KIMO_KUBE_BIN";
/// Names a version of Kubernetes, such as `1.30`, to take from conda-forge whatever else is installed.
const VERSION_SETTING: &str = "KIMO_KUBE_VERSION";
const DEFAULT_VERSION: &str = "1.34";

/// The programs of a control plane. All come from one source, so that their versions fit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Kubernetes {
    pub(crate) etcd: PathBuf,
    pub(crate) api_server: PathBuf,
    pub(crate) controller_manager: PathBuf,
    pub(crate) kubectl: PathBuf,
}

impl Kubernetes {
    pub(crate) async fn find() -> Result<Self> {
        let sources = Sources::of_this_machine();
        match setting(VERSION_SETTING) {
            Some(version) => {
                Self::in_folders(&[sources.install(&version.to_string_lossy()).await?])
            }
            None => sources.kubernetes().await,
        }
    }

    fn in_folders(folders: &[PathBuf]) -> Result<Self> {
        let find = |name| executable(folders, name).ok_or_else(|| anyhow!("{name} is missing"));
        Ok(Self {
            etcd: find("etcd")?,
            api_server: find("kube-apiserver")?,
            controller_manager: find("kube-controller-manager")?,
            kubectl: find("kubectl")?,
        })
    }
}

/// Finds one more program: on PATH, else in a conda-forge package such as `kubernetes-helm=3`.
pub async fn find(name: &str, conda_package: &str) -> Result<PathBuf> {
    Sources::of_this_machine().program(name, conda_package).await
}

/// The folder that holds a control plane's programs. conda-forge's has those of a node too.
pub async fn kubernetes_folder() -> Result<PathBuf> {
    let mut folder = Kubernetes::find().await?.api_server;
    folder.pop();
    Ok(folder)
}

/// Everywhere that programs can come from, in order of preference.
struct Sources {
    folder: Option<PathBuf>,
    path: Vec<PathBuf>,
    cache: Cache,
    releases: Option<Releases>,
}

impl Sources {
    fn of_this_machine() -> Self {
        Self {
            folder: setting(FOLDER_SETTING).map(PathBuf::from),
            path: env::split_paths(&setting("PATH").unwrap_or_default()).collect(),
            cache: Cache::of_user(),
            releases: Releases::official(),
        }
    }

    async fn kubernetes(&self) -> Result<Kubernetes> {
        if let Some(folder) = &self.folder {
            return Kubernetes::in_folders(std::slice::from_ref(folder))
                .with_context(|| format!("{FOLDER_SETTING} is {}", folder.display()));
        }
        if let Ok(programs) = Kubernetes::in_folders(&self.path) {
            return Ok(programs);
        }
        // An earlier download means that conda did not serve, and asking it again is slow.
        if let Some(folder) = self.releases.as_ref().and_then(|r| self.cache.get(&r.cache_key())) {
            return Kubernetes::in_folders(&[folder]);
        }
        let conda = match self.install(DEFAULT_VERSION).await {
            Ok(folder) => return Kubernetes::in_folders(&[folder]),
            Err(error) => error,
        };
        let download = match &self.releases {
            None => anyhow!("there are none for {} on {}", env::consts::OS, env::consts::ARCH),
            Some(releases) => match releases.install(&self.cache).await {
                Ok(folder) => return Kubernetes::in_folders(&[folder]),
                Err(error) => error,
            },
        };
        bail!(
            "cannot get etcd, kube-apiserver, kube-controller-manager and kubectl\n  \
             conda-forge: {conda:#}\n  \
             official downloads: {download:#}\n\
             Install micromamba, or install all four (Kubernetes 1.34) and put them on PATH or in \
             a folder named by {FOLDER_SETTING}."
        )
    }

    /// Installs a control plane from conda-forge, and returns its folder of programs.
    async fn install(&self, version: &str) -> Result<PathBuf> {
        let [server, client] =
            ["server", "client"].map(|part| format!("kubernetes-{part}={version}"));
        conda::install(&self.path, &self.cache, &[&server, &client, "etcd"]).await
    }

    async fn program(&self, name: &str, package: &str) -> Result<PathBuf> {
        if let Some(program) = executable(&self.path, name) {
            return Ok(program);
        }
        let folder = conda::install(&self.path, &self.cache, &[package])
            .await
            .with_context(|| format!("cannot get {name}: put it on PATH, or install micromamba"))?;
        executable(&[folder], name).with_context(|| format!("{package} holds no {name}"))
    }
}

fn executable(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    let runs = |path: &Path| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let found = folders.iter().map(|folder| folder.join(name)).find(|path| runs(path))?;
    std::path::absolute(found).ok()
}

fn setting(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Tells the user what takes so long.
fn announce(line: &str) {
    // The test runner hides `eprintln!`, which suits only this crate's own make-believe downloads.
    if cfg!(test) {
        eprintln!("{line}");
    } else {
        let _ = writeln!(io::stderr(), "{line}");
    }
}
