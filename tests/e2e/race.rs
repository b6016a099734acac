//! Requests for more time that arrive together with the deadline.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use futures::future::join_all;
use kimo_core::extension::Change;
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, Phase};
use kube::ResourceExt;
use serde_json::json;

use crate::fixture::{Sandbox, sleep_until};

const WINDOW_MS: i64 = 100;
const WANTED_IN_WINDOW: usize = 200;
/// Deadlines are whole seconds. More at one moment would queue, and all come too late.
const PER_DEADLINE: u32 = 7;
const DEADLINES_PER_ROUND: u32 = 8;
/// A busy machine misses the window now and then, and takes more rounds.
const MAX_ROUNDS: usize = 40;

/// One extension, and what became of it.
struct Attempt {
    before: ChallengeInstance,
    deadline: Time,
    was_in_window: bool,
    was_accepted: bool,
}

#[tokio::test]
async fn an_extension_at_the_deadline_is_either_kept_or_refused() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "2h"})).await;
    // Its instances stay Pending, and so cost no pod.
    sandbox.template("unready", json!({"flagSecretRef": {"name": "missing"}})).await;

    let mut attempts: Vec<Attempt> = Vec::new();
    for round in 0.. {
        let in_window = attempts.iter().filter(|attempt| attempt.was_in_window);
        let accepted = in_window.clone().filter(|attempt| attempt.was_accepted).count();
        let refused = in_window.count() - accepted;
        println!("after {round} rounds, in the window: {accepted} accepted, {refused} refused");
        let are_enough = accepted + refused >= WANTED_IN_WINDOW;
        if are_enough && accepted > 0 && refused > 0 {
            break;
        }
        assert!(round < MAX_ROUNDS, "too few extensions came close enough to their deadlines");

        // If all came too late, the machine is busy, and one at a time has the best chance.
        let per_deadline = if are_enough { 1 } else { PER_DEADLINE };
        let contenders = (0..per_deadline * DEADLINES_PER_ROUND).map(|i| enter(&sandbox, round, i));
        let contenders = join_all(contenders).await.into_iter().zip(0..);
        let gap = Duration::from_secs(1) / per_deadline;
        attempts.extend(join_all(contenders.map(|(one, i)| race(&sandbox, one, gap * i))).await);
    }

    // The refused ones first: once they have all ended, the others have had their chance to.
    attempts.sort_by_key(|attempt| attempt.was_accepted);
    for attempt in &attempts {
        check(&sandbox, attempt).await;
    }
}

async fn enter(sandbox: &Sandbox, round: usize, index: u32) -> ChallengeInstance {
    let name = format!("r{round}-{index}");
    // With Retain, an instance that ends wrongly stays to show it.
    let lifecycle =
        json!({"shutdownPolicy": if index.is_multiple_of(2) { "Retain" } else { "Delete" }});
    if index.is_multiple_of(PER_DEADLINE) {
        return sandbox.run_instance(&name, json!({"lifecycle": lifecycle})).await;
    }
    let spec = json!({"templateRef": "unready", "lifecycle": lifecycle});
    serde_json::from_value(sandbox.instance(&name, spec).await).unwrap()
}

async fn race(sandbox: &Sandbox, before: ChallengeInstance, delay: Duration) -> Attempt {
    let name = before.name_any();
    tokio::time::sleep(delay).await;
    let deadline = sandbox.expire_in(&name, 1).await;
    // The hard case is admitted before the deadline and stored after it, so most aim early.
    let offsets = match fastrand::u8(..3) {
        0 => -WINDOW_MS..WINDOW_MS,
        1 => -WINDOW_MS..0,
        _ => -WINDOW_MS / 3..0,
    };
    sleep_until(deadline + TimeDelta::milliseconds(fastrand::i64(offsets))).await;

    let was_in_window = (Utc::now() - deadline).abs() <= TimeDelta::milliseconds(WINDOW_MS);
    let reply = sandbox.move_deadline(&name, Change::By("1h".to_owned())).await;
    match reply.status {
        200 => {}
        404 => assert_eq!(reply.body["reason"], "NotFound"),
        _ => drop(reply.refused("instance_expired")),
    }
    Attempt { before, deadline, was_in_window, was_accepted: reply.status == 200 }
}

async fn check(sandbox: &Sandbox, Attempt { before, deadline, was_accepted, .. }: &Attempt) {
    let name = before.name_any();
    if *was_accepted {
        let extended = *deadline + TimeDelta::hours(1);
        assert_lives_on(sandbox, before, extended).await;
    } else if before.spec.lifecycle.shutdown_policy.as_deref() == Some("Retain") {
        let after = sandbox.wait(&name, |i: &ChallengeInstance| i.phase().is_terminal()).await;
        assert_eq!((after.phase(), after.status().expires_at), (Phase::Expired, Some(*deadline)));
        assert_eq!(after.spec.extended_until, None, "{name} was extended, and told otherwise");
    } else {
        sandbox.wait_gone::<ChallengeInstance>(&name).await;
    }
}

async fn assert_lives_on(sandbox: &Sandbox, before: &ChallengeInstance, until: Time) {
    let name = before.name_any();
    let exists = sandbox.api::<ChallengeInstance>().get_opt(&name).await.unwrap().is_some();
    assert!(exists, "{name} got more time, and was deleted");
    let is_judged =
        |i: &ChallengeInstance| i.phase().is_terminal() || i.status().expires_at == Some(until);
    let after = sandbox.wait(&name, is_judged).await;
    assert_eq!(after.phase(), before.phase(), "{name} got more time, and lost it");
    assert_eq!(after.status().pod_name, before.status().pod_name);
}

#[tokio::test]
async fn a_template_ttl_that_grows_just_before_the_deadline_saves_the_instance() {
    let sandbox = Sandbox::new().await;
    let mut saved = 0;
    for round in 0..MAX_ROUNDS {
        // The wider margins are for a machine too busy for the narrow ones.
        let tries = [10, 20, 40, 80, 200, 600].map(|margin| lengthen(&sandbox, round, margin));
        saved += join_all(tries).await.into_iter().filter(|was_in_time| *was_in_time).count();
        if saved >= 6 {
            return;
        }
    }
    panic!("only {saved} templates were changed before their deadlines");
}

/// Returns whether the longer TTL was stored before the deadline, and so had to count.
async fn lengthen(sandbox: &Sandbox, round: usize, margin_ms: i64) -> bool {
    let name = format!("r{round}-{margin_ms}");
    let before = sandbox.run_on_template_ttl(&name, 5).await;
    let deadline = before.status().expires_at.unwrap();

    sleep_until(deadline - TimeDelta::milliseconds(margin_ms)).await;
    sandbox.set_template_ttl(&name, "2h").await;

    let was_in_time = Utc::now() < deadline;
    if was_in_time {
        sleep_until(deadline + TimeDelta::seconds(1)).await;
        let until = before.status().started_at.unwrap() + TimeDelta::hours(2);
        assert_lives_on(sandbox, &before, until).await;
    }
    was_in_time
}
