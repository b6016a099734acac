//! Manifests as a person would write them: keys in a familiar order, and files as blocks of text.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{DoubleQuoted, LitStr};

use super::yaml::needs_escape;

/// These keys come first, in this order, and the others follow by the alphabet.
const ORDER: &str = "apiVersion kind metadata name aliases image imagePullPolicy command args \
                     workingDir env ports containerPort protocol configMap key path mountPath \
                     container sidecars services volumes flagSecretRef file";

pub(crate) fn render(manifests: &[Value]) -> String {
    let document = |manifest| {
        let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
        serde_saphyr::to_string_with_options(&Ordered(manifest), options).unwrap_or_default()
    };
    let yaml = manifests.iter().map(document).collect::<Vec<_>>().join("---\n");
    let escape = |c| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    yaml.chars().map(escape).collect()
}

fn is_unsafe(c: char) -> bool {
    needs_escape(c) && !matches!(c, '\n' | '\t')
}

/// Whether text is lines that a block holds with no indicator of indentation or chomping.
fn is_block(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    text.contains('\n') && !body.is_empty() && body.trim() == body && !text.contains(is_unsafe)
}

struct Ordered<'a>(&'a Value);

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if is_block(text) => LitStr(text).serialize(out),
            Value::String(text)
                if text.contains(needs_escape)
                    || !text.starts_with(|c: char| c.is_alphabetic() || c == '/') =>
            {
                DoubleQuoted(text).serialize(out)
            }
            Value::Array(items) => out.collect_seq(items.iter().map(Ordered)),
            Value::Object(fields) => {
                let mut fields: Vec<_> = fields.iter().map(|(k, v)| (k, Ordered(v))).collect();
                fields.sort_by_key(|(key, _)| {
                    ORDER.split(' ').position(|it| it == *key).unwrap_or(usize::MAX)
                });
                out.collect_map(fields)
            }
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
        fn an_imported_text_is_read_back_as_it_was(text in r"(?s).{0,20}|[a#:\- \t\n]{0,12}|(?i)no|y|null|/ #") {
            let manifest = json!({"data": {"a": text}, "env": [{"name": "A", "value": text}], "args": [text]});
            let yaml = render(&[manifest.clone(), manifest.clone()]);
            let read = crate::manifests::parse(yaml.as_bytes()).unwrap();
            prop_assert_eq!(&read.manifests[0].object, &manifest);
        }
    }
}
