use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::fixtures::{NOW, later, seeded, template};

const BITS: u32 = 6;

fn terms_of(pow: &Value) -> Result<Option<Terms>, Denial> {
    Terms::of(&template(&json!({"pow": pow})))
}

fn terms() -> Terms {
    terms_of(&json!({"enabled": true, "difficulty": BITS})).unwrap().unwrap()
}

fn key() -> Key {
    Key::derive(b"key")
}

fn solutions(challenge: &str) -> impl Iterator<Item = u64> {
    (0..u64::MAX).filter(|nonce| zero_bits(challenge, *nonce) >= BITS)
}

/// The verdict on `challenge`, with the work for it done.
fn solved(terms: &Terms, keys: &[Key], challenge: &str, now: Time) -> Result<Solution, Rejection> {
    terms.check(keys, challenge, solutions(challenge).next().unwrap(), now)
}

#[test]
fn a_template_sets_the_difficulty_and_the_time() {
    for (pow, expected) in [
        (json!(null), None),
        (json!({"difficulty": 8}), None),
        (json!({"enabled": false, "algorithm": "md5"}), None),
        (json!({"enabled": true}), Some((20, 300))),
        (json!({"enabled": true, "difficulty": 0, "ttl": "0s"}), Some((0, 300))),
        (json!({"enabled": true, "difficulty": 256, "ttl": "1h"}), Some((256, 3600))),
        (json!({"enabled": true, "ttl": "1ms"}), Some((20, 1))),
    ] {
        let puzzle = terms_of(&pow).unwrap().map(|terms| terms.issue(&key(), 7, NOW));
        let expected = expected.map(|(bits, seconds)| (bits, later(seconds)));
        assert_eq!(puzzle.map(|puzzle| (puzzle.difficulty, puzzle.expires_at)), expected, "{pow}");
    }
}

#[test]
fn a_faulty_template_does_not_launch_for_free() {
    for (field, value) in
        [("difficulty", json!(-1)), ("algorithm", json!("md5")), ("ttl", json!("1day"))]
    {
        let denial = terms_of(&json!({"enabled": true, field: value})).unwrap_err();
        assert_eq!(denial.code(), Code::InvalidTemplate);
        assert_eq!(denial.errors()[0].field, format!("spec.pow.{field}"));
    }
}

/// The figures are from Python's hashlib.
#[test]
fn bits_are_counted_across_bytes() {
    for (nonce, bits) in
        [(1, 0), (0, 1), (336, 7), (1_393, 8), (1_311, 9), (338_460, 16), (312_071, 17)]
    {
        assert_eq!(zero_bits("abc", nonce), bits, "{nonce}");
    }
}

/// Replicas of two versions run side by side during an upgrade. The MAC is from Python's hmac.
#[test]
fn the_format_is_fixed() {
    let expected = "1800000300.00000000000000000000000000000007.\
                    17452516d188c16672758eaa4b822a980164b669ca0a612cbd6ad1cced2c90ab";
    assert_eq!(terms().issue(&key(), 7, NOW).challenge, expected);
}

#[test]
fn a_solution_is_good_on_its_own_terms_until_it_expires() {
    let challenge = terms().issue(&key(), 7, NOW).challenge;
    let other = || Key::derive(b"other");
    let foreign = Some(Rejection::Foreign);
    for (terms, keys, second, rejection) in [
        (terms(), vec![key()], 299, None),
        (terms(), vec![other(), key()], 0, None),
        (Terms { ttl: TimeDelta::seconds(1), ..terms() }, vec![key()], 299, None),
        (terms(), vec![key()], 300, Some(Rejection::Expired(later(300)))),
        (terms(), vec![other()], 0, foreign.clone()),
        (terms(), vec![], 0, foreign.clone()),
        (Terms { namespace: "finals".into(), ..terms() }, vec![key()], 0, foreign.clone()),
        (Terms { template: "pwn".into(), ..terms() }, vec![key()], 0, foreign.clone()),
        (Terms { difficulty: 0, ..terms() }, vec![key()], 0, foreign.clone()),
    ] {
        let verdict = solved(&terms, &keys, &challenge, later(second));
        assert_eq!(verdict.err(), rejection, "{terms:?} at {second}");
    }
}

#[test]
fn a_challenge_has_one_spelling() {
    let own = terms().issue(&key(), 7, NOW).challenge;
    let (claim, tag) = own.rsplit_once('.').unwrap();
    for other in [
        own.to_uppercase(),
        format!("0{own}"),
        format!("+{own}"),
        format!("{own}0"),
        format!("{own}\n"),
        format!("{claim}.{}", &tag[..32]),
        format!("{claim}."),
        String::new(),
    ] {
        assert_eq!(solved(&terms(), &[key()], &other, NOW), Err(Rejection::Foreign), "{other}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn exactly_the_nonces_with_enough_zeros_pass(random: u128, nonce in 0..64_u64) {
        let challenge = terms().issue(&key(), random, NOW).challenge;
        let is_enough = Sha256::digest(format!("{challenge}:{nonce}"))[0] < 1 << (8 - BITS);
        let rejection = terms().check(&[key()], &challenge, nonce, NOW).err();
        prop_assert_eq!(rejection, (!is_enough).then_some(Rejection::Unsolved(BITS)));
    }

    #[test]
    fn the_id_follows_the_challenge_and_not_the_nonce(random: u128) {
        let [ids, others] = [random, random ^ 1].map(|random| {
            let challenge = terms().issue(&key(), random, NOW).challenge;
            let id = |nonce| terms().check(&[key()], &challenge, nonce, NOW).unwrap().id;
            solutions(&challenge).take(2).map(id).collect::<Vec<_>>()
        });
        prop_assert_eq!(&ids[0], &ids[1]);
        prop_assert_ne!(&ids[0], &others[0]);
    }

    #[test]
    fn no_edit_of_a_challenge_passes(
        random: u128,
        at: prop::sample::Index,
        removed in 0..3_usize,
        added in "[0-9a-fA-F.+ é]{0,2}",
    ) {
        let own = terms().issue(&key(), random, NOW).challenge;
        let start = at.index(own.len() + 1);
        let mut edited = own.clone();
        edited.replace_range(start..own.len().min(start + removed), &added);
        prop_assume!(edited != own);
        prop_assert_eq!(terms().check(&[key()], &edited, 0, NOW), Err(Rejection::Foreign));
    }
}
