//! Whether a text, a variable or a file looks like a flag.

/// Words that make a variable such as `FEATURE_FLAG` a setting.
const SETTINGS: [&str; 8] =
    ["FEATURE", "ENABLE", "DISABLE", "DEBUG", "USE", "SHOW", "BUILD", "COMPILE"];
/// A shorter value could be part of any text by chance.
const MIN_LENGTH: usize = 8;

/// The `ctf` of a text that is `ctf{...}` and nothing else.
pub(super) fn prefix(text: &str) -> Option<&str> {
    let (prefix, body) = text.strip_suffix('}')?.split_once('{')?;
    let is_word =
        prefix.len() > 1 && prefix.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    (is_word && !body.contains('\n')).then_some(prefix)
}

/// Whether a longer text seems to have a flag in it. Code has braces too, so this asks for more.
pub(super) fn is_in(text: &str) -> bool {
    let words = text.split(|c: char| c.is_whitespace() || "\"'=(),;".contains(c));
    words.filter(|word| word.len() > 10 && !word.contains(':')).any(has_shape)
}

/// Whether it is like `ctf{...}`, but no format string such as `hello{name}`.
fn has_shape(text: &str) -> bool {
    prefix(text).is_some_and(|prefix| {
        let is_plain = text.chars().all(|c| c.is_ascii_lowercase() || "{}".contains(c));
        !is_plain || prefix.contains("ctf") || prefix.contains("flag")
    })
}

pub(super) fn is_variable(variable: &str, value: &str) -> bool {
    let name = variable.to_uppercase();
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    let is_setting = value.starts_with(['/', '-'])
        || value.parse::<u8>().is_ok()
        || ["true", "false", "yes", "no", "on", "off"].contains(&value.to_lowercase().as_str())
        || stem.split('_').any(|word| SETTINGS.contains(&word))
        || (stem != "FLAG" && !value.is_empty() && !is_distinct(value));
    (stem.ends_with("FLAG") && !is_setting) || has_shape(value) || is_in(value)
}

/// Whether a path ends in `flag` or `flag.txt`.
pub(super) fn is_file_name(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    name == "flag" || name == "flag.txt"
}

/// Whether a file holds a flag and nothing else.
pub(super) fn is_file(path: &str, text: &str) -> bool {
    let text = text.trim();
    if prefix(text).is_some() {
        return is_in(text) || path.to_lowercase().contains("flag");
    }
    is_file_name(path) && !text.contains(char::is_whitespace) && !is_in(text)
}

fn is_distinct(flag: &str) -> bool {
    flag.len() >= MIN_LENGTH || prefix(flag).is_some()
}

/// Whether `text` has this very flag in it.
pub(super) fn holds(text: &str, flag: &str) -> bool {
    is_distinct(flag) && text.contains(flag)
}

/// Whether code has this flag in it, other than as the default of a variable that it reads.
pub(super) fn hard_codes(code: &str, flag: &str) -> bool {
    let reads = ["getenv", "environ", "env.", "env[", "env::", ":-"];
    let mut lines = code.lines().filter(|line| holds(line, flag));
    lines.any(|line| !reads.iter().any(|it| line.to_lowercase().contains(it)))
}
