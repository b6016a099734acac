//! Reading kubeconfig files, and saving refreshed tokens in them.

use std::collections::HashMap;
use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{AuthProviderConfig, Kubeconfig, KubeconfigError};
use serde_json::json;

use super::blanks;
use crate::failure::Failure;
use crate::view::yaml;

/// Where to find a user: in the first of these files that has the name.
pub(super) struct UserEntry {
    pub(super) name: String,
    pub(super) paths: Vec<PathBuf>,
}

/// A kubeconfig that is open for writing. On Unix, other runs of the plugin wait for it.
pub(super) struct Editor<'a> {
    path: &'a Path,
    _lock: File,
}

impl UserEntry {
    /// The user's file, and the `config` that the user's auth-provider has there now.
    pub(super) fn provider_settings(&self) -> Result<(&Path, HashMap<String, String>), Failure> {
        for path in self.paths.iter().filter(|path| is_present(path)) {
            if let Some(provider) = provider_of(&mut read(path)?, &self.name) {
                return Ok((path, provider.config.clone()));
            }
        }
        Err(Failure::Kubeconfig(format!("its user {:?} has no auth-provider any more", self.name)))
    }
}

impl<'a> Editor<'a> {
    pub(super) fn open(path: &'a Path) -> Result<Self, Failure> {
        let file = File::options().write(true).open(path).map_err(|error| unsaved(path, &error))?;
        // On Windows a lock would also keep kubectl from reading the file.
        if cfg!(unix) {
            // A file system that has no locks is no reason to refuse the login.
            let _ = file.lock();
        }
        Ok(Self { path, _lock: file })
    }

    /// Sets these keys in the `config` of a user's auth-provider. As with kubectl, the file is
    /// rewritten in place, so it keeps its owner, mode and links, and loses its comments.
    pub(super) fn update_provider(
        self,
        user: &str,
        changes: &HashMap<String, String>,
    ) -> Result<(), Failure> {
        self.rewrite(user, changes).map_err(|error| unsaved(self.path, &error))
    }

    fn rewrite(&self, user: &str, changes: &HashMap<String, String>) -> io::Result<()> {
        let old = fs::read(self.path)?;
        // `read` would make relative paths absolute. This decoder also follows a byte order mark.
        let mut kubeconfig = Kubeconfig::from_yaml(&encoding_rs::UTF_8.decode(&old).0)
            .map_err(|_| io::Error::other("it is no longer valid"))?;
        let provider = provider_of(&mut kubeconfig, user)
            .ok_or_else(|| io::Error::other("the user's auth-provider is gone"))?;
        provider.config.extend(changes.clone());
        let mut new = yaml::render(&json!(kubeconfig)).into_bytes();
        let length = new.len();
        // Blank lines cover the rest of the old text, so that the file is valid before it is cut.
        new.resize(length.max(old.len()), b'\n');
        // It is opened again, in case another program has replaced the file meanwhile.
        let mut file = File::options().write(true).open(self.path)?;
        file.write_all(&new)?;
        file.set_len(length as u64)?;
        file.sync_all()
    }
}

fn provider_of<'a>(all: &'a mut Kubeconfig, user: &str) -> Option<&'a mut AuthProviderConfig> {
    let named = all.auth_infos.iter_mut().find(|named| named.name == user)?;
    named.auth_info.as_mut()?.auth_provider.as_mut()
}

fn unsaved(path: &Path, error: &io::Error) -> Failure {
    Failure::Kubeconfig(format!("cannot save refreshed tokens in {}: {error}", path.display()))
}

/// The bytes of a field such as `client-key`, from its `-data` in base64, or else from its file.
pub(super) fn data_or_file(
    field: &str,
    data: Option<&str>,
    path: Option<&str>,
) -> Result<Option<Vec<u8>>, Failure> {
    let bytes = match (data.and_then(blanks::unwrapped), path) {
        (Some(data), _) => {
            BASE64_STANDARD.decode(data).map_err(|_| format!("its {field}-data is not base64"))
        }
        (None, Some(path)) => {
            fs::read(path).map_err(|error| format!("cannot read its {field} {path:?}: {error}"))
        }
        (None, None) => return Ok(None),
    };
    bytes.map(Some).map_err(Failure::Kubeconfig)
}

/// The first file that sets something wins. kube would fail on a missing one, which kubectl skips.
pub(super) fn merge_defaults() -> Result<Kubeconfig, Failure> {
    let paths = default_paths();
    let mut present = paths.iter().filter(|path| is_present(path));
    present.try_fold(Kubeconfig::default(), |all, path| {
        all.merge(read(path)?).map_err(|error| Failure::Kubeconfig(error.to_string()))
    })
}

pub(super) fn read(path: &Path) -> Result<Kubeconfig, Failure> {
    let mut kubeconfig = Kubeconfig::read_from(path).map_err(|error| {
        let cause = match error {
            KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
            // The lines after the first quote the file, credentials and all.
            other => other.to_string().lines().take(1).collect(),
        };
        Failure::Kubeconfig(format!("{}: {cause}", path.display()))
    })?;
    blanks::remove(&mut kubeconfig, path);
    Ok(kubeconfig)
}

fn is_present(path: &Path) -> bool {
    !matches!(path.try_exists(), Ok(false))
}

pub(super) fn default_paths() -> Vec<PathBuf> {
    match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    }
}
