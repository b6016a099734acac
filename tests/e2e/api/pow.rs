//! Proof of work: a solution buys one launch, whichever replica it is shown to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::Request;
use axum::response::IntoResponse;
use futures::future::join_all;
use http::{Method, StatusCode};
use k8s_openapi::api::coordination::v1::Lease;
use kimo_core::time;
use kimo_tests::RestApi;
use kube::Api;
use kube::api::PostParams;
use kube::runtime::wait::await_condition;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use super::{Answer, Backend};
use crate::fixture::{Sandbox, StallingWebhook, assert_mentions, from_now, sleep_until};

const PUZZLE: &str = "pow/challenge?template=web";

/// A sandbox whose template `web` asks for a first byte of zero.
async fn guarded() -> Sandbox {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"pow": {"enabled": true, "difficulty": 8}})).await;
    sandbox
}

fn solves(puzzle: &Value, nonce: u64) -> bool {
    Sha256::digest(format!("{}:{nonce}", puzzle["challenge"].as_str().unwrap()))[0] == 0
}

fn solutions(puzzle: &Value) -> impl Iterator<Item = u64> {
    (0..u64::MAX).filter(|nonce| solves(puzzle, *nonce))
}

/// A launch of `web` with the first solution of `puzzle`, and with `changes` merged in.
fn order(puzzle: &Value, team: &str, changes: &Value) -> Value {
    let (challenge, nonce) = (&puzzle["challenge"], solutions(puzzle).next());
    let mut order =
        json!({"template": "web", "team": team, "powChallenge": challenge, "powNonce": nonce});
    json_patch::merge(&mut order, changes);
    order
}

impl Backend {
    async fn buy(&self, puzzle: &Value, team: &str) -> Answer {
        self.post("instances", order(puzzle, team, &json!({}))).await
    }
}

#[tokio::test]
async fn only_a_timely_solution_for_that_template_launches_and_a_refusal_does_not_spend_it() {
    let sandbox = guarded().await;
    let brief = json!({"pow": {"enabled": true, "difficulty": 8, "ttl": "1s"}});
    sandbox.template("brief", brief).await;
    sandbox.template("free", json!({"pow": {"enabled": false}})).await;
    let backend = Backend::start(&sandbox).await;

    let free = backend.get("pow/challenge?template=free").await.success(200);
    assert_eq!(free, json!({"required": false}));
    backend.get("pow/challenge?template=gone").await.refused(404, "not_found");
    backend.get("pow/challenge").await.refused(400, "invalid_request");

    let stale = backend.get("pow/challenge?template=brief").await.success(200);
    let answer = backend.get(PUZZLE).await;
    let puzzle = answer.success(200);
    assert_eq!(answer.headers["cache-control"], "no-store");
    assert_eq!(puzzle["difficulty"], 8);
    let wrong = (0..u64::MAX).find(|nonce| !solves(&puzzle, *nonce));
    for (changes, cause) in [
        (json!({"powChallenge": null, "powNonce": null}), "needs both"),
        (json!({"powNonce": null}), "needs both"),
        (json!({"powNonce": wrong}), "8 leading zero bits"),
        (json!({"powChallenge": "made-up"}), "not issued"),
        (json!({"template": "brief"}), "not issued"),
    ] {
        let answer = backend.post("instances", order(&puzzle, "alpha", &changes)).await;
        assert_mentions(answer.refused(428, "pow_required"), &[cause]);
    }
    sleep_until(time::parse(stale["expiresAt"].as_str().unwrap()).unwrap()).await;
    let late = backend.post("instances", order(&stale, "alpha", &json!({"template": "brief"})));
    assert_mentions(late.await.refused(428, "pow_required"), &["expired"]);

    // Only admission knows this fault, and it is asked after the solution has been spent.
    let past = json!({"expires_at": "2001-01-01T00:00:00Z"});
    let refused = backend.post("instances", order(&puzzle, "alpha", &past)).await;
    refused.refused(400, "invalid_expires_at");
    backend.buy(&puzzle, "alpha").await.success(201);

    let next = backend.get(PUZZLE).await.success(200);
    backend.buy(&next, "alpha").await.refused(409, "already_exists");
    backend.buy(&next, "beta").await.success(201);
    let unasked = order(&next, "beta", &json!({"template": "free"}));
    backend.post("instances", unasked).await.success(201);
    assert_eq!(backend.names("instances").await, ["free-beta", "web-alpha", "web-beta"]);
}

#[tokio::test]
async fn a_solution_is_good_once_across_replicas_restarts_and_a_rotation() {
    let sandbox = guarded().await;
    let rotated = [("KIMO_API_KEY", "the-next-key"), ("KIMO_API_KEY_PREVIOUS", RestApi::KEY)];
    let (old, new) =
        tokio::join!(Backend::start(&sandbox), Backend::start_with(&sandbox, &rotated));
    let replicas = [&old, &new];

    let mut puzzle = Value::Null;
    for round in 0..4 {
        puzzle = replicas[round % 2].get(PUZZLE).await.success(200);
        // Each has a team and a nonce of its own, so that only the challenge can be what clashes.
        let race = solutions(&puzzle).take(6).enumerate().map(|(index, nonce)| {
            let order = order(&puzzle, &format!("t{round}{index}"), &json!({"powNonce": nonce}));
            replicas[index % 2].post("instances", order)
        });
        let answers = join_all(race).await;
        let (won, lost): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.status == 201);
        assert_eq!(won.len(), 1, "{answers:?}");
        for answer in lost {
            assert_mentions(answer.refused(428, "pow_required"), &["has been used"]);
        }
    }
    assert_eq!(old.names("instances").await.len(), 4);

    let unused = new.get(PUZZLE).await.success(200);
    old.api.daemon().kill();
    old.api.daemon().start().await.unwrap();
    let replay = old.buy(&puzzle, "late").await;
    assert_mentions(replay.refused(428, "pow_required"), &["has been used"]);
    old.buy(&unused, "late").await.success(201);
}

#[tokio::test]
async fn a_lost_reply_does_not_make_a_request_its_own_rival() {
    let sandbox = guarded().await;
    let client = sandbox.client.clone();
    // The collection whose next successful create goes unanswered. Instances are then hidden.
    let (to_lose, hides) =
        (Arc::new(Mutex::new(Some("/leases"))), Arc::new(AtomicBool::new(false)));
    let (losing, hiding) = (Arc::clone(&to_lose), Arc::clone(&hides));
    let lose_one_reply = move |request: Request| async move {
        let (head, body) = request.into_parts();
        let (is_post, path) = (head.method == Method::POST, head.uri.path().to_owned());
        if !is_post && path.contains("/challengeinstances/") && hiding.load(Ordering::SeqCst) {
            return StatusCode::FORBIDDEN.into_response();
        }
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let reply = client.send(http::Request::from_parts(head, body.into())).await.unwrap();
        let is_created = is_post && reply.status().is_success();
        if let Some(lost) = losing.lock().take_if(|end| is_created && path.ends_with(*end)) {
            hiding.store(lost == "/challengeinstances", Ordering::SeqCst);
            return StatusCode::GATEWAY_TIMEOUT.into_response();
        }
        reply.map(axum::body::Body::new)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(lose_one_reply)).into_future());
    let file = tempfile::NamedTempFile::new().unwrap();
    let kubeconfig = json!({
        "clusters": [{"name": "proxy", "cluster": {"server": server}}],
        "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
        "current-context": "proxy",
    });
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    let environment = [("KUBECONFIG", file.path().to_str().unwrap())];
    let backend = Backend::start_with(&sandbox, &environment).await;

    let puzzle = backend.get(PUZZLE).await.success(200);
    backend.buy(&puzzle, "alpha").await.success(201);

    assert_eq!(to_lose.lock().replace("/challengeinstances"), None);
    backend.buy(&puzzle, "beta").await.refused(428, "pow_required");

    // A launch that cannot find out whether it happened keeps its solution spent.
    let puzzle = backend.get(PUZZLE).await.success(200);
    backend.buy(&puzzle, "gamma").await.refused(503, "outcome_unknown");
    hides.store(false, Ordering::SeqCst);
    backend.buy(&puzzle, "delta").await.refused(428, "pow_required");
}

#[tokio::test]
async fn a_denial_by_another_webhook_is_final_and_spends_no_solution() {
    let sandbox = guarded().await;
    sandbox.instance("alpha", json!({})).await;
    let backend = Backend::start(&sandbox).await;
    let denied = ["alpha", "web-beta"].map(str::to_owned);
    let webhook = StallingWebhook::denying(&sandbox, &denied, 503).await;
    let puzzle = backend.get(PUZZLE).await.success(200);

    for (denial, status) in [(503, 403), (429, 403), (400, 400)] {
        webhook.answer(denial);
        let answer = backend.buy(&puzzle, "beta").await;
        assert_mentions(answer.refused(status, "cluster_error"), &["stall.example.org", "not now"]);
        assert!(!answer.headers.contains_key("retry-after"));
    }
    assert_eq!(webhook.calls("web-beta"), 3);
    backend.buy(&puzzle, "gamma").await.success(201);
    webhook.remove().await;
}

#[tokio::test]
async fn a_replica_sweeps_only_solutions_that_no_clock_still_accepts() {
    let sandbox = Sandbox::new().await;
    let leases = Api::<Lease>::namespaced(sandbox.client.clone(), "kimo-system");
    let expiring =
        |seconds| json!({"kimo.io/puzzle-expiry": from_now(seconds).timestamp().to_string()});
    // A sweep goes by name, so the one to be deleted is its last.
    let name = |index| format!("kimo-pow-{}-{index}", sandbox.namespace);
    let labels = [json!({}), expiring(300), expiring(-60), expiring(-3600)];
    for (index, labels) in labels.iter().enumerate() {
        let lease = json!({"metadata": {"name": name(index), "labels": labels}});
        let lease = serde_json::from_value(lease).unwrap();
        leases.create(&PostParams::default(), &lease).await.unwrap();
    }

    let _backend = Backend::start(&sandbox).await;

    let last = name(3);
    let swept = await_condition(leases.clone(), &last, |lease: Option<&Lease>| lease.is_none());
    tokio::time::timeout(std::time::Duration::from_secs(90), swept).await.unwrap().unwrap();
    for kept in (0..3).map(name) {
        assert!(leases.get_opt(&kept).await.unwrap().is_some(), "{kept} was swept");
    }
}
