use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::fixtures::{instance, seeded, template};

fn secret(value: &str) -> Secret {
    let data = ["flag", "key"].map(|key| (key.to_owned(), k8s_openapi::ByteString(value.into())));
    Secret { data: Some(data.into()), ..Secret::default() }
}

fn key() -> Secret {
    secret("0123456789abcdef\n")
}

fn recipe(flag: &Value) -> Recipe {
    Recipe::of(&template(&json!({"flagSecretRef": {"name": "key"}, "flag": flag}))).unwrap()
}

fn per_team() -> Recipe {
    recipe(&json!({"perTeam": true, "format": "ctf{leak_%s}"}))
}

fn flag_of(recipe: &Recipe, secret: &Secret, team: &str) -> String {
    String::from_utf8(recipe.flag(secret, team).unwrap()).unwrap()
}

/// The expected values are from Python's `hmac`.
#[test]
fn the_formula_never_changes() {
    assert_eq!(
        flag_of(&per_team(), &key(), "alpha"),
        "ctf{leak_98442f495a9913ebd6ebf601a01b9a1566}"
    );
    let plain = recipe(&json!({"perTeam": true}));
    assert_eq!(
        flag_of(&plain, &key(), "Équipe 7"),
        "flag{f16e7bfa74d8e9a23b72538932d06cb01fd73167ef}"
    );
}

#[test]
fn a_flag_is_the_teams_own_anothers_or_nobodys() {
    let (recipe, own) = (per_team(), flag_of(&per_team(), &key(), "alpha"));
    let elsewhere = Recipe { challenge: "pwn".to_owned(), ..per_team() };
    for (flag, verdict) in [
        (format!(" {own}\n"), Verdict::Correct),
        (flag_of(&recipe, &key(), "Équipe 7"), Verdict::OtherTeam("Équipe 7".to_owned())),
        (flag_of(&elsewhere, &key(), "alpha"), Verdict::Wrong),
        (flag_of(&elsewhere, &key(), "beta"), Verdict::Wrong),
        (flag_of(&recipe, &secret("another key, as long"), "alpha"), Verdict::Wrong),
        (own.to_uppercase(), Verdict::Wrong),
        ("0123456789abcdef".to_owned(), Verdict::Wrong),
        ("ctf{leak_}".to_owned(), Verdict::Wrong),
        ("ctf{leak_é€}".to_owned(), Verdict::Wrong),
        (String::new(), Verdict::Wrong),
    ] {
        assert_eq!(recipe.verify(&key(), "alpha", &flag), Ok(verdict), "{flag}");
    }
}

#[test]
fn a_static_flag_is_right_for_every_team() {
    for flag in [Value::Null, json!({"env": "THE_FLAG"})] {
        let verify = |team, given| recipe(&flag).verify(&secret("flag{x}\n"), team, given).unwrap();
        assert_eq!(verify("alpha", "flag{x}"), Verdict::Correct);
        assert_eq!(verify("beta", "flag{x}"), Verdict::Correct);
        assert_eq!(verify("alpha", "flag{y}"), Verdict::Wrong);
    }
}

#[test]
fn the_key_is_not_taken_for_a_flag_when_per_team_is_left_out() {
    let mut only_key = key();
    only_key.data.as_mut().unwrap().remove("flag");
    assert_eq!(per_team().check(&only_key), Ok(()));
    assert!(recipe(&json!({})).check(&only_key).is_err());
}

#[test]
fn a_bad_secret_gives_no_verdict_and_is_not_repeated() {
    for (recipe, value, problem) in [
        (recipe(&Value::Null), " \n", "nothing under the key \"flag\""),
        (recipe(&json!({"key": "other"})), "hush", "nothing under the key \"other\""),
        (per_team(), "hush", "under 16 bytes"),
    ] {
        let message = recipe.verify(&secret(value), "alpha", "").unwrap_err().to_string();
        assert!(message.contains(problem) && !message.contains("hush"), "{message}");
    }
}

#[test]
fn an_instance_keeps_every_flag_that_it_was_given_until_it_ends() {
    // An instance's Secret with only the key `flag` holds the team's own.
    let data = [("flag".to_owned(), k8s_openapi::ByteString("own-1".into()))];
    let mut issued = Issued::of(&Secret { data: Some(data.into()), ..Secret::default() });
    let flags = [("own-1", false), ("all-1\n", true), ("own-2", false), ("all-2", true)];
    for (flag, is_static) in flags.repeat(3) {
        issued.issue(flag.into(), is_static);
    }

    let in_phase = |phase| instance(&json!({}), &json!({"phase": phase}));
    let alphas = || Verdict::OtherTeam("alpha".to_owned());
    for (flag, for_alpha, for_beta) in [
        ("own-1", Verdict::Correct, alphas()),
        (" own-2\n", Verdict::Correct, alphas()),
        ("all-1", Verdict::Correct, Verdict::Correct),
        ("all-2", Verdict::Correct, Verdict::Correct),
        ("own-3", Verdict::Wrong, Verdict::Wrong),
        ("", Verdict::Wrong, Verdict::Wrong),
    ] {
        for phase in ["Running", "Unhealthy", "Finished"] {
            assert_eq!(issued.verify(&in_phase(phase), "alpha", flag), for_alpha, "{flag}");
            assert_eq!(issued.verify(&in_phase(phase), "beta", flag), for_beta, "{flag}");
        }
        for phase in ["Expired", "Failed"] {
            assert_eq!(issued.verify(&in_phase(phase), "alpha", flag), Verdict::Wrong, "{flag}");
        }
    }
    let data = issued.into_data();
    assert_eq!((data.len(), &data["flag"].0[..]), (5, &b"all-2"[..]), "each is stored once");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_flag_names_its_team_and_no_edit_makes_it_anothers(
        team in r"\PC{1,60}",
        place in any::<prop::sample::Index>(),
        digit in "[0-9a-f]",
    ) {
        let (recipe, rival) = (per_team(), format!("{team}'"));
        let mut flag = flag_of(&recipe, &key(), &team);
        prop_assert_eq!(recipe.verify(&key(), &rival, &flag), Ok(Verdict::OtherTeam(team.clone())));

        let (genuine, at) = (flag.clone(), place.index(flag.len()));
        flag.replace_range(at..=at, &digit);
        let verdict = if flag == genuine { Verdict::Correct } else { Verdict::Wrong };
        prop_assert_eq!(recipe.verify(&key(), &team, &flag), Ok(verdict));
    }
}
