//! Any output as YAML.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

use super::text::is_active;

pub(crate) fn render(manifest: &Value) -> String {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let yaml = serde_saphyr::to_string_with_options(&Quoted(manifest), options).unwrap_or_default();
    let escape = |c| match c {
        _ if c != '\n' && needs_escape(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    yaml.chars().map(escape).collect()
}

pub(super) fn needs_escape(c: char) -> bool {
    is_active(c) || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Puts text in double quotes where it needs an escape, or might be read as a number or a time.
struct Quoted<'a>(&'a Value);

impl Serialize for Quoted<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text)
                if text.contains(needs_escape) || !text.starts_with(char::is_alphabetic) =>
            {
                DoubleQuoted(text).serialize(out)
            }
            Value::Array(items) => out.collect_seq(items.iter().map(Quoted)),
            Value::Object(fields) => out.collect_map(fields.iter().map(|(k, v)| (k, Quoted(v)))),
            other => other.serialize(out),
        }
    }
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
