//! Reads what a service mounts, as long as it is in the challenge's folder and could fit a ConfigMap.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use crate::import::model::{Content, File};

const MAX_BYTES: u64 = 192 * 1024;
const MAX_FILES: usize = 64;
/// Files that only keep a folder in Git.
const PLACEHOLDERS: [&str; 3] = [".gitkeep", ".keep", ".gitignore"];

/// Follows links. A path that does not exist is judged by its nearest ancestor that does.
pub(super) fn is_inside(path: &Path, root: &Path) -> bool {
    // Compose has no HOME, so it leaves `~` in the path.
    let is_in_home = path.iter().any(|part| part == "~");
    let real = path.ancestors().find_map(|it| it.canonicalize().ok());
    !is_in_home && real.is_some_and(|real| real.starts_with(root))
}

pub(super) fn read(path: &Path, root: &Path) -> Content {
    if !is_inside(path, root) {
        return Content::Outside;
    }
    match content(path) {
        Ok(content) => content,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Content::Missing,
        Err(error) => Content::Unreadable(error.to_string()),
    }
}

fn content(path: &Path) -> io::Result<Content> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        return folder(path);
    }
    if !metadata.is_file() {
        return Err(io::Error::other("it is neither a file nor a folder"));
    }
    if metadata.len() > MAX_BYTES {
        return Ok(Content::Unfit);
    }
    Ok(Content::File(File { bytes: fs::read(path)?, mode: mode(&metadata) }))
}

fn folder(top: &Path) -> io::Result<Content> {
    let (mut files, mut bytes) = (BTreeMap::new(), 0);
    let mut folders = vec![String::new()];
    while let Some(prefix) = folders.pop() {
        let entries: Vec<_> = fs::read_dir(top.join(&prefix))?.collect::<Result<_, _>>()?;
        if entries.iter().all(|it| PLACEHOLDERS.iter().any(|name| it.file_name() == *name)) {
            return Ok(if prefix.is_empty() { Content::Empty } else { Content::Unfit });
        }
        for entry in entries {
            // This metadata is a link's own, so no link is followed out of the folder.
            let metadata = entry.metadata()?;
            let name = entry.file_name();
            let Some(name) = name.to_str().filter(|it| !it.starts_with("..") && !it.contains(':'))
            else {
                return Ok(Content::Unfit);
            };
            if metadata.is_dir() {
                folders.push(format!("{prefix}{name}/"));
                continue;
            }
            bytes += metadata.len();
            if !metadata.is_file() || bytes > MAX_BYTES || files.len() == MAX_FILES {
                return Ok(Content::Unfit);
            }
            let file = File { bytes: fs::read(entry.path())?, mode: mode(&metadata) };
            files.insert(format!("{prefix}{name}"), file);
        }
    }
    Ok(Content::Folder(files))
}

/// One of the two modes that Git knows, so that the result does not depend on a umask.
#[cfg(unix)]
fn mode(metadata: &Metadata) -> u32 {
    use std::os::unix::fs::PermissionsExt;
    if metadata.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 }
}

#[cfg(not(unix))]
fn mode(_: &Metadata) -> u32 {
    0o644
}
