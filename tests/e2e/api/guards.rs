//! Keys, malformed and slow requests, and the start and the end of the process.

use std::process::Command;

use anyhow::ensure;
use http::Method;
use kimo_tests::{RestApi, workspace};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Answer, Backend};
use crate::fixture::{Sandbox, assert_mentions, eventually};

impl Backend {
    async fn connect(&self) -> std::io::Result<TcpStream> {
        TcpStream::connect(self.api.url().trim_start_matches("http://")).await
    }

    /// Sends the start of a launch: its first headers, and then `more`.
    async fn begin_launch(&self, more: &str) -> TcpStream {
        let key = RestApi::KEY;
        let text = format!(
            "POST /api/v1/instances HTTP/1.1\r\nhost: kimo\r\nauthorization: Bearer {key}\r\n{more}"
        );
        let mut stream = self.connect().await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        stream
    }
}

/// All that the server sends until it closes the connection.
async fn rest_of(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).await.unwrap();
    text
}

#[tokio::test]
async fn it_does_not_start_without_a_key_that_can_be_sent() {
    let program = workspace::program("kimo-api").await.unwrap();
    for (key, complaint) in
        [("", "is not set"), (" \n", "is not set"), ("sec\nret", "has a control")]
    {
        let mut command = Command::new(&program);
        command.args(["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]).env_clear();
        let output = command.env("KIMO_API_KEY", key).env("KIMO_API_KEY_PREVIOUS", "old").output();
        let output = output.unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_mentions(
            String::from_utf8_lossy(&output.stderr),
            &[&format!("KIMO_API_KEY {complaint}")],
        );
    }
}

#[tokio::test]
async fn every_route_needs_one_of_two_keys_and_no_log_or_metric_has_a_callers_text() {
    let sandbox = Sandbox::new().await;
    let environment = [("KIMO_API_KEY_PREVIOUS", "the-previous-key\n"), ("RUST_LOG", "debug")];
    let backend = Backend::start_with(&sandbox, &environment).await;
    let with = async |header: &str| {
        Answer::to(backend.request(Method::GET, "templates").header("authorization", header)).await
    };
    assert_eq!(with("bearer the-previous-key").await.success(200), json!([]));
    for header in ["Bearer", "Bearer the-previous", "Basic the-previous-key", "the-previous-key"] {
        with(header).await.refused(401, "unauthorized");
    }

    let health = Answer::to(backend.request(Method::GET, "health")).await;
    assert_eq!(health.success(200), json!({"status": "ok"}));
    let document = Answer::to(backend.request(Method::GET, "openapi.json")).await.success(200);
    let mut open = Vec::new();
    for (path, operations) in document["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            let path = path.trim_start_matches("/api/v1/").replace("{name}", "made-up");
            let request = backend.request(method.to_uppercase().parse().unwrap(), &path);
            open.extend((Answer::to(request).await.status != 401).then_some(path));
        }
    }
    assert_eq!(open, ["health", "openapi.json"]);

    backend.get("made-up").await.refused(404, "not_found");
    let odd = backend.send("made-up".parse().unwrap(), "instances", String::new()).await;
    odd.refused(405, "method_not_allowed");
    assert_mentions(odd.headers["allow"].to_str().unwrap(), &["GET", "POST"]);

    let metrics = backend.http.get(format!("{}/metrics", backend.api.admin_url())).send().await;
    let metrics = metrics.unwrap().text().await.unwrap();
    let refusals =
        r#"kimo_api_requests_total{method="GET",route="/api/v1/templates",status="401"} 5"#;
    assert_mentions(&metrics, &[refusals]);
    assert!(!metrics.contains("made-up"), "{metrics}");
    let log = backend.api.daemon().log();
    assert!(
        log.contains("answered") && !log.contains("the-previous") && !log.contains(RestApi::KEY)
    );
}

#[tokio::test]
async fn a_malformed_large_or_slow_request_is_told_what_is_wrong() {
    let sandbox = Sandbox::new().await;
    let backend = Backend::start(&sandbox).await;
    let slow_headers = backend.begin_launch("content-le").await;
    let slow_body = backend.begin_launch("content-length: 9\r\n\r\n{").await;
    let idle = backend.connect().await.unwrap();

    let padded = |size: usize| format!("{{}}{}", " ".repeat(size - 2));
    for (body, hint) in [
        (r#"{"template": "web", "taem": "a"}"#, r#"did you mean "team"?"#),
        (r#"{"template": "web", "team": "a", "expiresAt": ""}"#, r#"did you mean "expires_at"?"#),
        (r#"{"template": "web", "team": 42}"#, "team: invalid type"),
        (r#"{"template": "web", "team": "a", "team": "b"}"#, "duplicate field `team`"),
        (r#"["web", "a"]"#, "a JSON object"),
        ("template=web&team=a", "not JSON"),
        (&padded(64 * 1024), "missing field `template`"),
    ] {
        let answer = backend.send(Method::POST, "instances", body.to_owned()).await;
        assert_mentions(answer.refused(400, "invalid_request"), &[hint]);
    }
    for (query, hint) in
        [("teem=a", "\"team\"?"), ("status=up", "Running"), ("team=a&team=b", "duplicate")]
    {
        let answer = backend.get(&format!("instances?{query}")).await;
        assert_mentions(answer.refused(400, "invalid_request"), &[hint]);
    }
    backend.delete("instances/web-a?dryRun=All").await.refused(400, "invalid_request");

    let large = padded(64 * 1024 + 1);
    let chunked = format!("transfer-encoding: chunked\r\n\r\n{:x}\r\n{large}\r\n", large.len());
    assert_mentions(
        rest_of(backend.begin_launch(&chunked).await).await,
        &["413", "body_too_large"],
    );
    backend.send(Method::POST, "instances", large).await.refused(413, "body_too_large");

    assert_mentions(
        rest_of(slow_headers).await,
        &["HTTP/1.1 408", "request_timeout", "the headers"],
    );
    assert_mentions(rest_of(slow_body).await, &["HTTP/1.1 408", "request_timeout", "the body"]);
    assert_eq!(rest_of(idle).await, "");
}

#[tokio::test]
async fn a_launch_in_flight_is_finished_after_sigterm() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    let backend = Backend::start(&sandbox).await;
    let body = json!({"template": "web", "team": "last"}).to_string();
    let headers = format!("expect: 100-continue\r\ncontent-length: {}\r\n\r\n", body.len());
    let mut launch = backend.begin_launch(&headers).await;
    let mut go_on = [0; "HTTP/1.1 100 Continue\r\n\r\n".len()];
    launch.read_exact(&mut go_on).await.unwrap();

    let daemon = backend.api.daemon();
    let terminate = format!("kill -TERM {}", daemon.pid().unwrap());
    assert!(Command::new("sh").args(["-c", &terminate]).status().unwrap().success());
    eventually(async || {
        ensure!(backend.connect().await.is_err(), "it still takes connections");
        Ok(())
    })
    .await;
    launch.write_all(body.as_bytes()).await.unwrap();
    assert_mentions(rest_of(launch).await, &["HTTP/1.1 201", "web-last"]);
    eventually(async || {
        let status = daemon.exit_status();
        ensure!(status.is_some_and(|status| status.success()), "its exit status is {status:?}");
        Ok(())
    })
    .await;
}
