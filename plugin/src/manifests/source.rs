//! From the arguments of `-f` to bytes.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::contents::{Contents, parse};
use super::problem::Problem;

const MAX_MEBIBYTES: u64 = 64;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const STDIN: &str = "-";

/// A file, or standard input.
#[derive(Debug)]
pub(crate) struct Source {
    path: PathBuf,
    /// Whether it was asked for by name, and not found in a folder.
    pub(crate) is_named: bool,
    /// Why it could not be searched, if it is such a folder.
    failure: Option<io::Error>,
}

/// What `paths` name and what their folders hold, in order and each once.
pub(crate) fn sources(paths: &[PathBuf]) -> Vec<Source> {
    let mut found = Vec::new();
    for path in paths {
        if path != Path::new(STDIN) && path.is_dir() {
            search(path, &mut found);
        } else {
            found.push(Source { path: path.clone(), is_named: true, failure: None });
        }
    }
    let mut seen = HashSet::new();
    found.retain(|source| seen.insert(source.path().map(|p| p.canonicalize().unwrap_or(p.into()))));
    found
}

/// Like kubectl, this follows a link to a file but not to a folder, so it cannot loop.
fn search(folder: &Path, found: &mut Vec<Source>) {
    let mut entries = match fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Ok(entries) => entries,
        Err(error) => {
            return found.push(Source {
                path: folder.into(),
                is_named: false,
                failure: Some(error),
            });
        }
    };
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries.iter().filter(|entry| entry.file_name() != ".git") {
        let path = entry.path();
        let extension = path.extension().unwrap_or_default();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            search(&path, found);
        } else if EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
            // A pipe or a device might never end. A broken link is worth its error.
            && (path.is_file() || !path.exists())
        {
            found.push(Source { path, is_named: false, failure: None });
        }
    }
}

impl Source {
    /// `None` for standard input.
    pub(crate) fn path(&self) -> Option<&Path> {
        Some(self.path.as_path()).filter(|path| *path != Path::new(STDIN))
    }

    pub(crate) fn read(&self) -> Result<Contents, Problem> {
        let cannot = |error: &io::Error| Problem::of_file(format!("cannot read it: {error}"));
        if let Some(error) = &self.failure {
            return Err(cannot(error));
        }
        let limit = MAX_MEBIBYTES << 20;
        let mut bytes = Vec::new();
        let length = match self.path() {
            Some(path) => File::open(path).and_then(|f| f.take(limit + 1).read_to_end(&mut bytes)),
            None => io::stdin().take(limit + 1).read_to_end(&mut bytes),
        };
        if length.map_err(|error| cannot(&error))? as u64 > limit {
            return Err(Problem::of_file(format!("it is over {MAX_MEBIBYTES} MiB; split it up")));
        }
        parse(&bytes)
    }
}
