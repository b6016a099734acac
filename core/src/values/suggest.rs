//! "Did you mean".

/// Beyond the longest name in Kubernetes, a word is no near miss, and comparing it is slow.
const LONGEST: usize = 253;

/// The candidate that `word` is most likely a slip for: a few edits away, or one that it begins.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = Some(word).filter(|word| word.len() <= LONGEST)?.to_lowercase();
    let tolerance = (word.chars().count() / 3).clamp(1, 3);
    let distance = |candidate: &'a str| {
        let lower = candidate.to_lowercase();
        let edits = strsim::osa_distance(&word, &lower);
        let is_near = edits <= tolerance || (word.len() >= 3 && lower.starts_with(&word));
        is_near.then_some((edits, candidate))
    };
    candidates.into_iter().filter_map(distance).min().map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_near_and_another_word_is_not() {
        let fields = ["team", "templateRef", "ttlOverride", "expiresAt"];
        for (word, meant) in [
            ("taem", Some("team")),
            ("TTLoverride", Some("ttlOverride")),
            ("expires_at", Some("expiresAt")),
            ("template", Some("templateRef")),
            ("ttl", Some("ttlOverride")),
            ("t", None),
            ("colour", None),
            ("", None),
        ] {
            assert_eq!(closest(word, fields), meant, "{word}");
        }
    }
}
