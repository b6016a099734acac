//! Finds the compose file or Dockerfile that a path means.

use std::fs;
use std::path::{Path, PathBuf};

use crate::import::notes::{Level, Notes};

/// In Compose's order of preference, and then Docker's.
const NAMES: [&str; 7] = [
    "compose.yaml",
    "compose.yml",
    "docker-compose.yml",
    "docker-compose.yaml",
    "Dockerfile",
    "Containerfile",
    "dockerfile",
];
const MAX_DEPTH: usize = 2;

pub(super) fn is_compose(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    ["yml", "yaml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// The file, and after a compose file that was found in a folder, its override file.
pub(super) fn files(path: &Path, notes: &mut Notes) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let file = search(path)?;
    let overrides = ["override.yaml", "override.yml"].map(|it| file.with_extension(it));
    let overrides = overrides.into_iter().find(|it| is_compose(&file) && it.is_file());
    let files: Vec<_> = [file].into_iter().chain(overrides).collect();
    if files.len() > 1 || files[0].parent() != Some(path) {
        notes.add(Level::Guess, format!("the challenge is in {}", list(&files, path)));
    }
    Ok(files)
}

/// The only file at the first depth that has any. A compose file wins over Dockerfiles.
fn search(top: &Path) -> Result<PathBuf, String> {
    let mut folders = vec![top.to_owned()];
    for _ in 0..=MAX_DEPTH {
        let first_in =
            |folder: &PathBuf| NAMES.iter().map(|it| folder.join(it)).find(|it| it.is_file());
        let mut found: Vec<_> = folders.iter().filter_map(first_in).collect();
        if found.iter().any(|file| is_compose(file)) {
            found.retain(|file| is_compose(file));
        }
        found.sort();
        match found.as_slice() {
            [] => {}
            [file] => return Ok(file.clone()),
            _ => return Err(format!("there are several: {}; name one", list(&found, top))),
        }
        let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let below = entries.filter(|entry| {
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            !is_hidden && entry.file_type().is_ok_and(|kind| kind.is_dir())
        });
        folders = below.map(|entry| entry.path()).collect();
    }
    Err(format!("{} has no compose file and no Dockerfile; name the file", top.display()))
}

fn list(files: &[PathBuf], top: &Path) -> String {
    let names = files.iter().map(|file| file.strip_prefix(top).unwrap_or(file).to_string_lossy());
    names.collect::<Vec<_>>().join(", ")
}
