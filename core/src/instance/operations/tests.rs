use proptest::prelude::*;

use super::*;
use crate::fixtures::webhook::Webhook;
use crate::fixtures::{NOW, at, ended, merged, running, seeded, tracked};
use crate::render::revision;

fn typed(object: Value) -> ChallengeInstance {
    serde_json::from_value(object).unwrap()
}

fn spec(team: &str, player: &str) -> InstanceSpec {
    typed(running(&json!({"team": team, "player": player}))).spec
}

fn code<T>(outcome: Result<T, Denial>) -> &'static str {
    outcome.map_or_else(|denial| denial.code().as_str(), |_| "ok")
}

#[test]
fn a_name_is_plain_where_it_can_be() {
    assert_eq!(names(&spec("alpha", ""))[0], "web-alpha");
    let [one, other] = [names(&spec("a-b", "c")), names(&spec("a", "b-c"))];
    assert_eq!([&one[0], &other[0]], ["web-a-b-c"; 2]);
    assert_ne!(one[1], other[1]);
    assert!(
        matches!(&names(&spec("Équipe 7", ""))[..], [only] if only.starts_with("web-equipe-7-"))
    );
    // Nobody can take another's last name by spelling it out.
    assert!(!names(&spec(&one[1]["web-".len()..], "")).contains(&one[1]));
}

#[test]
fn a_launch_is_checked_before_it_is_sent() {
    let launch = |team, ttl: Option<&str>, at: Option<&str>| {
        let (ttl, expires_at) = (ttl.map(str::to_owned), at.map(str::to_owned));
        code(Launch { ttl, expires_at, ..Launch::for_team(team) }.instance("web"))
    };
    assert_eq!(launch("a", Some("1h"), None), "ok");
    assert_eq!(launch("a", Some("1day"), None), "invalid_ttl");
    assert_eq!(launch("a", None, Some("noon")), "invalid_expires_at");
    assert_eq!(launch("a", Some("1h"), Some(&at(60))), "invalid_request");
    assert_eq!(launch(" ", None, None), "invalid_request");
}

#[test]
fn only_an_instance_that_has_ended_and_is_not_in_git_is_replaced() {
    for (holder, expected) in [
        (ended("Expired", &json!({})), "ok"),
        (ended("Failed", &json!({})), "ok"),
        (running(&json!({})), "already_exists"),
        (tracked(ended("Expired", &json!({}))), "already_exists"),
    ] {
        assert_eq!(code(check_replaceable(&typed(holder))), expected);
    }
}

#[test]
fn a_copy_keeps_the_definition_and_drops_deadlines_and_marks() {
    let env = json!([{"name": "LEVEL", "value": "2"}]);
    let lifecycle = json!({"shutdownTime": at(900), "ttlSecondsAfterFinished": 5});
    let spec = json!({"player": "alice", "expiresAt": at(60), "extendedUntil": at(90), "lifecycle": lifecycle, "env": env});
    let metadata = json!({
        "labels": {"round": "1", "kimo.io/team": "alpha", "kustomize.toolkit.fluxcd.io/name": "ctf"},
        "annotations": {"kimo.io/extensions": "2", "kubectl.kubernetes.io/last-applied-configuration": "{}"},
        "finalizers": ["example.org/hold"],
    });
    let original = typed(tracked(merged(running(&spec), &json!({"metadata": metadata}))));

    let expected = json!({
        "apiVersion": "kimo.kimo.io/v1alpha1",
        "kind": "ChallengeInstance",
        "metadata": {"name": "web-alpha", "labels": {"round": "1"}},
        "spec": {"templateRef": "web", "team": "alpha", "player": "alice", "env": env, "lifecycle": {"ttlSecondsAfterFinished": 5}},
    });
    assert_eq!(json!(snapshot(&original)), expected);
    let for_beta =
        json!({"metadata": {"name": "web-beta"}, "spec": {"team": "beta", "player": null}});
    assert_eq!(
        json!(Launch::for_team("beta").fork(&original).unwrap()),
        merged(expected, &for_beta)
    );
}

#[test]
fn only_an_instance_with_a_pod_to_replace_is_restarted() {
    for (object, expected) in [
        (running(&json!({})), "ok"),
        (running(&json!({"ttlOverride": "1m"})), "instance_expired"),
        (ended("Failed", &json!({})), "instance_expired"),
        (
            merged(running(&json!({})), &json!({"status": {"phase": "Finished"}})),
            "instance_expired",
        ),
        (merged(running(&json!({})), &json!({"status": null})), "not_started"),
    ] {
        assert_eq!(code(restart(&typed(object), "1", NOW)), expected);
    }
}

#[test]
fn a_restart_calls_for_one_new_pod_and_a_replace_for_no_more() {
    let before = running(&json!({}));
    let after = merged(before.clone(), &restart(&typed(before.clone()), "1", NOW).unwrap());
    let replaced = Webhook::new().admit(&before, Some(&after)).unwrap().object;
    let [before, after, replaced] =
        [before, after, replaced].map(|object| revision(&typed(object)));
    assert_ne!(before, after);
    assert_eq!(after, replaced);
}

#[test]
fn a_restore_takes_only_the_env_and_only_from_the_same_template() {
    let live = running(&json!({"ttlOverride": "1h", "env": [{"name": "LEVEL", "value": "9"}]}));
    let restored = |snapshot: &InstanceSpec| restore(&typed(live.clone()), snapshot, "1", NOW);
    let patch = restored(&spec("another", "")).unwrap();
    assert_eq!(
        merged(live.clone(), &patch)["spec"],
        running(&json!({"ttlOverride": "1h"}))["spec"]
    );
    let foreign = InstanceSpec { template_ref: "pwn".to_owned(), ..spec("alpha", "") };
    assert_eq!(code(restored(&foreign)), "invalid_request");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_team_gets_names_that_its_children_keep(team in r"\PC{1,70}|[a-z-]{1,70}", player in "[a-z-]{0,9}") {
        for name in names(&spec(&team, &player)) {
            prop_assert_eq!(names::child_name(&name), name);
        }
    }
}
