//! Reads what a service mounts, as long as it is in the challenge's folder and could fit a ConfigMap.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use crate::import::model::{Content, File};

const MAX_BYTES: u64 = 192 * 1024;
const MAX_FILES: usize = 64;
/// How many entries of one folder and those below it are searched for a flag.
const MAX_SEARCHED: usize = 2000;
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
        return Ok(Content::Large);
    }
    Ok(Content::File(file(path, &metadata)?))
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
            files.insert(format!("{prefix}{name}"), file(&entry.path(), &metadata)?);
        }
    }
    Ok(Content::Folder(files))
}

/// The small text files at or below `top`, those nearest to it first. Follows no link below it.
pub(super) fn texts(top: &Path, root: &Path) -> Vec<(PathBuf, File)> {
    let mut texts = Vec::new();
    let mut queue = VecDeque::from_iter(is_inside(top, root).then(|| top.to_owned()));
    for _ in 0..MAX_SEARCHED {
        let Some(path) = queue.pop_front() else { break };
        let metadata = if path == top { path.metadata() } else { path.symlink_metadata() };
        let Ok(metadata) = metadata else { continue };
        if metadata.is_dir() && !path.ends_with(".git") && !path.ends_with("node_modules") {
            queue.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|it| it.path()));
        } else if metadata.is_file()
            && metadata.len() <= MAX_BYTES
            && let Ok(file) = file(&path, &metadata)
            && std::str::from_utf8(&file.bytes).is_ok()
        {
            texts.push((path, file));
        }
    }
    texts
}

/// Its mode is one of the two that Git knows, so that the result does not depend on a umask.
fn file(path: &Path, metadata: &Metadata) -> io::Result<File> {
    let given = permissions(metadata);
    let mode = if given & 0o100 == 0 { 0o644 } else { 0o755 };
    Ok(File { bytes: fs::read(path)?, mode, is_private: given & 0o044 == 0 })
}

#[cfg(unix)]
fn permissions(metadata: &Metadata) -> u32 {
    std::os::unix::fs::PermissionsExt::mode(&metadata.permissions())
}

#[cfg(not(unix))]
fn permissions(_: &Metadata) -> u32 {
    0o644
}
