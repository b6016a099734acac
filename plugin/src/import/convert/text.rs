//! Spelling text for Kubernetes and for a shell.

use kimo_core::names;

/// A DNS label of at most `limit` characters that resembles `text`.
pub(super) fn slug(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    if slug.is_empty() {
        slug = names::slug_with_hash_of(text, text);
    }
    slug.truncate(limit);
    slug.trim_end_matches('-').to_owned()
}

/// `wanted`, or if that is taken, with the first number after it that is free.
pub(super) fn unique(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let (mut name, mut count) = (wanted.to_owned(), 1);
    while is_taken(&name) {
        count += 1;
        name = format!("{wanted}-{count}");
    }
    name
}

/// Kubernetes reads `$(NAME)` as a variable and `$$` as `$`, and leaves any other `$` alone.
pub(super) fn escape_dollars(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        escaped.push(c);
        if c == '$' && matches!(chars.peek(), Some('$' | '(')) {
            escaped.push('$');
        }
    }
    escaped
}

pub(super) fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@,".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// An absolute path in its plainest spelling.
pub(super) fn plain_path(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}

pub(super) fn is_below(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}
