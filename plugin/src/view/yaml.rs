//! Any output as YAML.
//!
//! kubectl reads YAML 1.1, where a plain `no` is a boolean and `007` a number. So text is quoted
//! unless it cannot be anything else.

use serde_json::Value;

const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

pub(crate) fn render(manifest: &Value) -> String {
    lines(manifest).join("\n") + "\n"
}

fn lines(value: &Value) -> Vec<String> {
    let nested = |first: &'static str, value| {
        let marks = std::iter::once(first).chain(std::iter::repeat("  "));
        marks.zip(lines(value)).map(|(mark, line)| format!("{mark}{line}"))
    };
    match value {
        Value::Array(items) if is_block(value) => {
            items.iter().flat_map(|item| nested("- ", item)).collect()
        }
        Value::Object(fields) if is_block(value) => (fields.iter())
            .flat_map(|(key, value)| {
                let key = scalar(&key.as_str().into());
                if is_block(value) {
                    std::iter::once(format!("{key}:")).chain(nested("  ", value)).collect()
                } else {
                    vec![format!("{key}: {}", scalar(value))]
                }
            })
            .collect(),
        other => vec![scalar(other)],
    }
}

fn is_block(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty())
        || value.as_object().is_some_and(|fields| !fields.is_empty())
}

fn scalar(value: &Value) -> String {
    match value.as_str() {
        Some(text) if is_plain(text) => text.to_owned(),
        // JSON is YAML, but for three characters that YAML takes only as escapes.
        _ => (super::json::render(value).trim_end())
            .replace('\u{feff}', r"\ufeff")
            .replace('\u{fffe}', r"\ufffe")
            .replace('\u{ffff}', r"\uffff"),
    }
}

fn is_plain(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        && !KEYWORDS.contains(&text.to_ascii_lowercase().as_str())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_is_read_back_as_it_was(text in r"(?s).{0,20}|(?i)no|y|null|0[0-9]+|1e3|~") {
            let manifest = json!({"spec": {"team": text, "env": [{"name": "A", "value": text}]}});
            let read = crate::manifests::parse(render(&manifest).as_bytes()).unwrap();
            prop_assert_eq!(&read.manifests[0].object, &manifest);
        }
    }
}
