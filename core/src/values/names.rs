//! How any text becomes a valid label value or object name.
//!
//! The results are stored in clusters and used in selectors, so they must never change.

use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The field manager of all that KIMO writes. Flux strips the fields of any manager whose name
/// starts with `kubectl`, so the plugin must not go by its own name.
pub const FIELD_MANAGER: &str = "kimo";

/// Where KIMO is installed, unless it is told otherwise.
pub const SYSTEM_NAMESPACE: &str = "kimo-system";
/// The Lease, in KIMO's namespace, whose holder is the controller that leads.
pub const CONTROLLER_LEASE: &str = "kimo-controller";

const MAX_LABEL: usize = 63;
const MAX_NAME: usize = 253;
/// 64 bits: players choose team names, and must not be able to search for a collision.
const HASH_DIGITS: usize = 16;

/// `text` itself if it is a valid label value, else a readable slug and a hash.
///
/// Different texts get different values: one that merely looks like a slug and a hash is hashed too.
pub fn label_value(text: &str) -> String {
    if is_label_value(text) && !ends_in_hash(text) { text.to_owned() } else { slug_and_hash(text) }
}

/// The name of all that an instance owns. A Service's name has the strictest rules, so it is one.
pub fn child_name(instance: &str) -> String {
    let valid = is_dns_label(instance) && instance.starts_with(|c: char| c.is_ascii_lowercase());
    if valid { instance.to_owned() } else { slug_and_hash(instance) }
}

/// The name of the Secret that holds an instance's flags.
pub fn flag_secret_name(instance: &str) -> String {
    format!("{}.flag", child_name(instance))
}

/// Whether a template or a Secret could have this name.
pub fn is_object_name(text: &str) -> bool {
    text.len() <= MAX_NAME && text.split('.').all(is_dns_word)
}

pub(crate) fn is_label_value(text: &str) -> bool {
    text.len() <= MAX_LABEL
        && is_word(text, |c| c.is_ascii_alphanumeric(), |c| matches!(c, '-' | '_' | '.'))
}

/// Whether a label or an annotation could have this key.
pub fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((domain, name)) => is_object_name(domain) && is_label_value(name),
        None => is_label_value(text),
    }
}

/// Whether `text` names a kind as `kubectl get` takes it in full: `namespaces` or `deployments.apps`.
/// KIMO's own kinds have their own deadlines, and do not count.
pub fn is_markable_kind(text: &str) -> bool {
    is_object_name(text) && !text.ends_with(".kimo.kimo.io")
}

/// Whether a namespace could have this name.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= MAX_LABEL && is_dns_word(text)
}

/// Sixteen hexadecimal digits that stand for `text`.
pub fn hash(text: &str) -> String {
    let mut digits = format!("{:x}", Sha256::digest(text));
    digits.truncate(HASH_DIGITS);
    digits
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), |c| c == '-')
}

fn is_word(text: &str, letter: fn(char) -> bool, joiner: fn(char) -> bool) -> bool {
    text.starts_with(letter)
        && text.ends_with(letter)
        && text.chars().all(|c| letter(c) || joiner(c))
}

pub(crate) fn ends_in_hash(text: &str) -> bool {
    text.rsplit_once('-').is_some_and(|(_, tail)| {
        tail.len() == HASH_DIGITS && tail.bytes().all(|b| b.is_ascii_hexdigit())
    })
}

fn slug_and_hash(text: &str) -> String {
    slug_with_hash_of(text, text)
}

/// A DNS label that starts like `text`, and that only this `identity` gives.
pub fn slug_with_hash_of(text: &str, identity: &str) -> String {
    let unaccented: String = text.nfd().filter(|c| !is_combining_mark(*c)).collect();
    let words = unaccented.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    if !slug.starts_with(|c: char| c.is_ascii_lowercase()) {
        slug.insert_str(0, "x-");
    }
    slug.truncate(MAX_LABEL - HASH_DIGITS - 1);
    format!("{}-{}", slug.trim_end_matches('-'), hash(identity))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::seeded;

    #[test]
    fn stored_values_never_change() {
        for (text, label, child) in [
            ("alpha", "alpha", "alpha"),
            ("Team_7.b", "Team_7.b", "team-7-b-9ea3b979b6bf024e"),
            ("7up", "7up", "x-7up-be39b1e745099b98"),
            ("Équipe 7", "equipe-7-22f5123e00d70051", "equipe-7-22f5123e00d70051"),
            ("战队", "x-9c8fb21ca4b30ac9", "x-9c8fb21ca4b30ac9"),
        ] {
            assert_eq!((label_value(text).as_str(), child_name(text).as_str()), (label, child));
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_gives_a_valid_name(text in r"\PC{0,90}|[a-z0-9.-]{0,90}") {
            let name = child_name(&text);
            prop_assert!(is_dns_label(&name) && name.as_bytes()[0].is_ascii_lowercase(), "{name}");
            let label = label_value(&text);
            prop_assert!(is_dns_label(&label.to_lowercase().replace(['.', '_'], "-")), "{label}");
        }

        #[test]
        fn no_team_can_take_the_label_of_another_as_its_name(team in r"\PC{1,40} ") {
            let label = label_value(&team);
            prop_assert_ne!(label_value(&label), label);
        }
    }
}
