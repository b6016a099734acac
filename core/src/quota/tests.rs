use proptest::prelude::*;
use serde_json::{Value, from_value, json};

use super::*;
use crate::context::schedule::Schedule;
use crate::fixtures::{NOW, at, instance_json, merged, policies, round, seeded, template};

/// The instance that arrived `number`th. All share one second, and their names run backwards.
fn arrival(number: usize, template: &str, team: &str, player: &str) -> ChallengeInstance {
    let spec = json!({"templateRef": template, "team": team, "player": player});
    let metadata = json!({
        "name": format!("instance-{}", 999 - number),
        "uid": number.to_string(),
        "creationTimestamp": at(0),
        "annotations": {ARRIVAL_ANNOTATION: format!("2027-01-15T08:00:00.{number:06}Z")},
    });
    from_value(merged(instance_json(&spec, &Value::Null), &json!({"metadata": metadata}))).unwrap()
}

fn quota(template_spec: &Value, policy_specs: &[Value]) -> Quota {
    let (template, policies) = (template(template_spec), policies(policy_specs));
    Quota::of(
        RuleContext::status_only().with_template(Some(&template)).with_policies(&policies),
        false,
    )
    .unwrap()
}

/// `ok` or the reason to wait, for each of `waiting` in the order of their arrival.
fn grant(slots: &mut Slots, waiting: &[ChallengeInstance], quota: &Quota) -> String {
    let verdicts = slots.grant(waiting.iter().rev().map(|instance| (instance, quota)).collect());
    let words = verdicts
        .into_iter()
        .map(|(_, full)| full.map_or("ok".to_owned(), |full| full.cause().reason));
    words.collect::<Vec<_>>().join(" ")
}

fn per_team(limit: u64) -> Value {
    json!({"limits": {"maxInstancesPerTeam": limit}})
}

#[test]
fn each_count_holds_and_the_oldest_goes_first() {
    let waiting = [("a", "x"), ("a", "y"), ("a", "y"), ("b", "x"), ("c", "x")];
    let waiting: Vec<_> =
        (0..).zip(waiting).map(|(n, (team, player))| arrival(n, "web", team, player)).collect();
    let per_player = json!({"instanceMode": "perPlayer"});
    let warns = merged(per_team(1), &json!({"mode": "Warn"}));
    for (template, policies, verdicts) in [
        (json!({}), vec![], "ok AlreadyRunning AlreadyRunning ok ok"),
        (json!({"maxInstances": 0}), vec![], "ok AlreadyRunning AlreadyRunning ok ok"),
        (
            json!({"maxInstances": 2}),
            vec![],
            "ok AlreadyRunning AlreadyRunning ok TemplateAtCapacity",
        ),
        (
            json!({"instanceMode": "shared"}),
            vec![],
            "ok AlreadyRunning AlreadyRunning AlreadyRunning AlreadyRunning",
        ),
        (per_player.clone(), vec![], "ok ok AlreadyRunning ok ok"),
        (per_player.clone(), vec![per_team(5), per_team(1)], "ok TeamAtLimit TeamAtLimit ok ok"),
        (per_player, vec![warns], "ok ok AlreadyRunning ok ok"),
    ] {
        assert_eq!(
            grant(&mut Slots::default(), &waiting, &quota(&template, &policies)),
            verdicts,
            "{template}"
        );
    }
}

#[test]
fn a_freed_slot_goes_to_the_oldest_and_changes_no_other_answer() {
    let waiting: Vec<_> = (0..5).map(|n| arrival(n, "web", &n.to_string(), "")).collect();
    let (mut slots, quota) = (Slots::default(), quota(&json!({"maxInstances": 1}), &[]));
    grant(&mut slots, &waiting, &quota);
    assert!(slots.release("0") && !slots.release("0"));
    assert_eq!(
        grant(&mut slots, &waiting[1..], &quota),
        format!("ok{}", " TemplateAtCapacity".repeat(3))
    );
}

#[test]
fn a_place_counts_those_that_wait_for_the_same() {
    let queued = [
        ("web", TEMPLATE_FULL),
        ("web", TEAM_FULL),
        ("pwn", TEMPLATE_FULL),
        ("web", TEMPLATE_FULL),
        ("web", "SetNotStarted"),
    ];
    let mut all = Vec::new();
    for (number, (template, reason)) in queued.into_iter().enumerate() {
        all.push(arrival(number, template, &number.to_string(), ""));
        all[number].status = from_value(json!({"phase": "Pending", "reason": reason})).unwrap();
    }
    let places: Vec<_> =
        all.iter().map(|one| place(one, &all, RuleContext::status_only())).collect();
    assert_eq!(places, [Some((1, 2)), Some((1, 1)), Some((1, 1)), Some((2, 2)), None]);
}

#[test]
fn no_names_run_together() {
    let waiting = [arrival(0, "web", "a\"\"b", "c"), arrival(1, "web", "a", "b\"\"c")];
    assert_eq!(
        grant(&mut Slots::default(), &waiting, &quota(&json!({"instanceMode": "perPlayer"}), &[])),
        "ok ok"
    );
}

#[test]
fn admission_warns_of_a_wait_and_of_a_count_that_is_not_enforced() {
    let [new, same, other] =
        ["web", "web", "pwn"].map(|name| QuotaKey::of(&arrival(0, name, "a", "")));
    let template = template(&json!({"maxInstances": 3}));
    let ctx = RuleContext::status_only().with_template(Some(&template));
    let lenient = policies(&[merged(per_team(1), &json!({"mode": "Warn"}))]);
    let closed = Schedule::of("web", [&round("one", 10, 20)], NOW);
    for (ctx, of_template, of_team, expected) in [
        (ctx, 2, &other, None),
        (ctx, 3, &other, Some("will be Pending: the template's maxInstances is 3")),
        (ctx, 1, &same, Some("will be Pending: the team already has")),
        (ctx.with_schedule(&closed), 0, &other, Some("will be Pending: its ChallengeSet starts")),
        (ctx.with_policies(&lenient), 0, &other, Some("policy_violation: spec.team \"a\" has 2")),
    ] {
        let warnings = warnings(&new, ctx, of_template, &[of_team]);
        let is_expected =
            warnings.iter().zip(expected).all(|(warning, text)| warning.contains(text));
        assert!(is_expected && warnings.len() == expected.iter().len(), "{warnings:?}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_count_is_exceeded_and_nobody_waits_who_fits(
        events in prop::collection::vec((0..3_u8, 0..4_u8, 0..3_u8, any::<Option<prop::sample::Index>>()), 1..16),
        cap in 1..5_usize,
        team_limit in 1..4_usize,
    ) {
        let quota = quota(&json!({"instanceMode": "perPlayer", "maxInstances": cap}), &[per_team(team_limit as u64)]);
        let (mut slots, mut all) = (Slots::default(), Vec::new());
        for (number, (template, team, player, leaver)) in events.into_iter().enumerate() {
            all.push(arrival(number, &template.to_string(), &team.to_string(), &player.to_string()));
            if let Some(leaver) = leaver {
                slots.release(&all.remove(leaver.index(all.len())).metadata.uid.unwrap());
            }
            grant(&mut slots, &all, &quota);

            let holds = |i: &&ChallengeInstance| slots.is_held_by(i.metadata.uid.as_ref().unwrap());
            for instance in &all {
                let others = || all.iter().filter(holds).filter(|other| *other != instance).map(|other| &other.spec);
                let fits = others().filter(|other| other.template_ref == instance.spec.template_ref).count() < cap
                    && others().filter(|other| other.team == instance.spec.team).count() < team_limit
                    && others().all(|other| *other != instance.spec);
                prop_assert_eq!(holds(&instance), fits);
            }
        }
    }
}

#[test]
fn a_launch_is_refused_only_for_what_its_own_team_holds() {
    let mut ended = arrival(0, "web", "a", "z");
    ended.status = from_value(json!({"phase": "Expired"})).unwrap();
    let existing = [ended, arrival(1, "web", "a", "x"), arrival(2, "web", "b", "x")];
    let (per_player, shared) =
        (json!({"instanceMode": "perPlayer"}), json!({"instanceMode": "shared"}));
    let warns = merged(per_team(1), &json!({"mode": "Warn"}));
    for (spec, policy_specs, (team, player), code) in [
        (&json!({}), vec![], ("a", "y"), Some("already_exists")),
        (&json!({"maxInstances": 1}), vec![], ("c", ""), None),
        (&shared, vec![], ("a", "y"), Some("already_exists")),
        (&shared, vec![], ("c", ""), None),
        (&per_player, vec![per_team(1)], ("a", "x"), Some("already_exists")),
        (&per_player, vec![per_team(1)], ("a", "y"), Some("team_limit")),
        (&per_player, vec![per_team(2)], ("a", "z"), None),
        (&per_player, vec![warns], ("a", "y"), None),
    ] {
        let (template, policies) = (template(spec), policies(&policy_specs));
        let ctx =
            RuleContext::status_only().with_template(Some(&template)).with_policies(&policies);
        let verdict = check_launch(&arrival(9, "web", team, player), &existing, ctx);
        assert_eq!(verdict.err().map(|no| no.code().as_str()), code, "{spec} {team} {player}");
    }
}

#[test]
fn lines_give_the_places_that_counting_gives_as_instances_come_and_go() {
    let reasons = [TEMPLATE_FULL, TEAM_FULL, SCOPE_FULL, TEMPLATE_FULL, "TemplateNotReady"];
    let waiting = |n: usize| {
        let mut instance = arrival(n, ["web", "pwn"][n % 2], ["a", "b", "c"][n % 3], "");
        instance.status =
            from_value(json!({"phase": "Pending", "reason": reasons[n % 5]})).unwrap();
        instance
    };
    let mut all: Vec<_> = (0..60).map(|n| waiting(n * 7 % 60)).collect();
    let mut lines = Lines::default();
    for instance in &all {
        lines.join(&std::sync::Arc::new(instance.clone()));
    }
    let last = all.iter().filter_map(|it| lines.place(it, RuleContext::status_only())).max();
    assert_eq!(last, Some(12));
    while let Some(gone) = all.pop() {
        lines.leave(&gone);
        for mode in ["shared", "perTeam", "perPlayer"] {
            let template = template(&json!({"instanceMode": mode}));
            let ctx = RuleContext::status_only().with_template(Some(&template));
            for instance in &all {
                let counted = place(instance, &all, ctx).map(|(place, _)| place);
                assert_eq!(lines.place(instance, ctx), counted);
            }
        }
    }
}
