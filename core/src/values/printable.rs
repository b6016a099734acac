//! Keeping out of the cluster the characters that break `kubectl get -o yaml`.
//!
//! kubectl converts to YAML by parsing JSON as YAML, and the JSON has these characters unescaped.
//! One of them in one object fails the output of the whole list.

use serde::Serialize;

/// Whether kubectl cannot print `c` as YAML. U+0085 is legal there but is a line break: it turns
/// into a space, or fails if `--- ` follows. JSON escapes the control characters below U+0020.
pub(crate) fn is_unprintable(c: char) -> bool {
    matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}')
}

/// `text`, with each unprintable character spelled as a JSON escape such as `\u007f`.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) {
            escaped.extend(format!("\\u{:04x}", u32::from(c)).chars());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// `value` as JSON that is safe to store in an annotation or a ConfigMap. It decodes unchanged.
pub fn json(value: &impl Serialize) -> String {
    escape(&serde_json::json!(value).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_keeps_every_character_and_holds_no_unprintable_one() {
        let text: String = ('\0'..=char::MAX).chain("\\\u{7f}".chars()).collect();
        let stored = json(&text);
        assert!(!stored.contains(is_unprintable));
        assert!(serde_json::from_str::<String>(&stored).unwrap() == text);
    }
}
