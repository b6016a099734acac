//! The ways to log in that the plugin shares with kubectl.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use axum::routing::{get, post};
use axum::{Json, Router};
use axum_server::tls_rustls::RustlsConfig;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::{TimeDelta, Utc};
use http::header::AUTHORIZATION;
use http::{HeaderMap, StatusCode};
use kimo_tests::{Kubectl, Output, Rights, workspace};
use kube::config::Kubeconfig;
use parking_lot::Mutex;
use rcgen::{CertificateParams, DnType, KeyPair, SigningKey};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use url::form_urlencoded;

use super::{Outcome, kimo, kubeconfig_of, sandbox, save};
use crate::fixture::Sandbox;

const EXEC_VERSION: &str = "client.authentication.k8s.io/v1beta1";

/// A sandbox, and a folder for a kubeconfig and the files that it names.
struct Home {
    sandbox: Sandbox,
    folder: TempDir,
    /// The administrator's kubeconfig.
    admin: Value,
}

impl Home {
    async fn new() -> Self {
        let sandbox = sandbox().await;
        Self { admin: kubeconfig_of(&sandbox), sandbox, folder: tempfile::tempdir().unwrap() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn admin_token(&self) -> &str {
        self.admin["users"][0]["user"]["token"].as_str().unwrap()
    }

    fn ca_file(&self) -> &Path {
        Path::new(self.admin["clusters"][0]["cluster"]["certificate-authority"].as_str().unwrap())
    }

    fn with_user(&self, user: Value) -> Kubectl {
        let mut kubeconfig = self.admin.clone();
        kubeconfig["users"][0]["user"] = user;
        self.with_kubeconfig(&kubeconfig)
    }

    fn with_kubeconfig(&self, kubeconfig: &Value) -> Kubectl {
        self.sandbox.kubectl().kubeconfig(save(&self.folder, "kubeconfig", kubeconfig))
    }

    /// An X.509 v1 certificate and its key, in PEM. rcgen makes only v3, so this signs one again
    /// without its version and extensions.
    fn v1_certificate(&self, name: &str, group: &str) -> (String, String) {
        let ca_key = fs::read_to_string(self.ca_file().with_extension("key")).unwrap();
        let mut ca = CertificateParams::default();
        ca.distinguished_name.push(DnType::CommonName, "KIMO local cluster");
        let ca = rcgen::Issuer::new(ca, KeyPair::from_pem(&ca_key).unwrap());
        let (mut leaf, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        leaf.distinguished_name.push(DnType::CommonName, name);
        leaf.distinguished_name.push(DnType::OrganizationName, group);

        let v3 = fields(leaf.signed_by(&key, &ca).unwrap().der());
        let signed = sequence(&fields(&v3[0])[1..7]);
        let signature = ca.key().sign(&signed).unwrap();
        let signature =
            yasna::construct_der(|der| der.write_bitvec_bytes(&signature, signature.len() * 8));
        let v1 = sequence(&[signed, v3[1].clone(), signature]);
        (pem::encode(&pem::Pem::new("CERTIFICATE", v1)), key.serialize_pem())
    }

    /// An `exec` that counts its runs, and prints the file `credential`.
    fn plugin(&self) -> Value {
        let script = r#"echo >> "$FOLDER/runs"; cat "$FOLDER/credential""#;
        let env = json!([{"name": "FOLDER", "value": self.folder.path()}]);
        json!({"apiVersion": EXEC_VERSION, "command": "sh", "args": ["-c", script], "env": env})
    }

    fn let_plugin_print(&self, status: &Value) {
        let reply = json!({"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status});
        save(&self.folder, "credential", &reply);
    }

    /// How often the credential plugin has run since this was last asked.
    fn take_runs(&self) -> usize {
        let runs = fs::read(self.path("runs")).unwrap_or_default().len();
        fs::write(self.path("runs"), "").unwrap();
        runs
    }
}

/// The fields of a DER sequence.
fn fields(der: &[u8]) -> Vec<Vec<u8>> {
    #[expect(clippy::redundant_closure_for_method_calls, reason = "its lifetimes need a closure")]
    let parsed = yasna::parse_der(der, |der| der.collect_sequence_of(|field| field.read_der()));
    parsed.unwrap()
}

fn sequence(fields: &[Vec<u8>]) -> Vec<u8> {
    yasna::construct_der(|der| {
        der.write_sequence(|der| {
            for field in fields {
                der.next().write_der(field);
            }
        });
    })
}

async fn status(kubectl: &Kubectl) -> Output {
    kimo(kubectl, "status -o json").await
}

/// Asserts that kubectl itself can log in, and then that the plugin can.
async fn both_log_in(kubectl: &Kubectl) {
    kubectl.stdout(["get", "challengeinstances"]).await.unwrap();
    status(kubectl).await.succeeded();
}

#[tokio::test]
async fn a_version_1_client_certificate_is_taken() {
    let home = Home::new().await;
    let (certificate, key) = home.v1_certificate("alice", "system:masters");
    fs::write(home.path("alice.crt"), &certificate).unwrap();
    fs::write(home.path("alice.key"), &key).unwrap();
    let mut user = json!({"client-certificate": "alice.crt", "client-key": "alice.key"});
    both_log_in(&home.with_user(user.clone())).await;

    let wrapped = |pem: &str| {
        let base64 = BASE64_STANDARD.encode(pem);
        format!("{}\n{}\n", &base64[..64], &base64[64..])
    };
    let data =
        json!({"client-certificate-data": wrapped(&certificate), "client-key-data": wrapped(&key)});
    both_log_in(&home.with_user(data)).await;

    user["exec"] = home.plugin();
    let kubectl = home.with_user(user);
    both_log_in(&kubectl).await;
    assert_eq!(home.take_runs(), 0);

    fs::write(home.path("alice.key"), KeyPair::generate().unwrap().serialize_pem()).unwrap();
    assert!(status(&kubectl).await.failed("bad_kubeconfig").contains("does not belong"));
}

#[tokio::test]
async fn a_client_certificate_passes_through_a_socks_proxy() {
    let home = Home::new().await;
    let (certificate, key) = home.v1_certificate("alice", "system:masters");
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut kubeconfig = home.admin.clone();
    kubeconfig["users"][0]["user"] = json!({
        "client-certificate-data": BASE64_STANDARD.encode(certificate),
        "client-key-data": BASE64_STANDARD.encode(key),
    });
    let cluster = &mut kubeconfig["clusters"][0]["cluster"];
    cluster["proxy-url"] = json!(format!("socks5://{}", proxy.local_addr().unwrap()));
    let server = cluster["server"].as_str().unwrap().replace("https://", "");
    let (tell, mut told) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = proxy.accept().await {
            // The greeting, and then the request for an IPv4 address, each with its "granted".
            for (length, answer) in [(3, &[5, 0][..]), (10, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])] {
                client.read_exact(&mut vec![0; length]).await.unwrap();
                client.write_all(answer).await.unwrap();
            }
            tell.send(()).unwrap();
            let mut server = TcpStream::connect(&server).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
        }
    });

    status(&home.with_kubeconfig(&kubeconfig)).await.succeeded();

    told.try_recv().unwrap();
}

#[tokio::test]
async fn a_token_file_is_trimmed_and_comes_before_a_token() {
    let home = Home::new().await;
    let token = home.admin_token();
    for text in [format!("{token}\n"), format!(" {token}\r\n\n")] {
        fs::write(home.path("token"), text).unwrap();
        both_log_in(&home.with_user(json!({"tokenFile": "token"}))).await;
    }
    let kubectl = home.with_user(json!({"tokenFile": "token", "token": "stale"}));
    both_log_in(&kubectl).await;
    kimo(&kubectl, "status --token stale").await.failed("unauthenticated");

    let kubectl = home.with_user(json!({"tokenFile": "token"}));
    for (text, cause) in [("\n", "empty"), ("hunter2\nhunter2", "line break")] {
        fs::write(home.path("token"), text).unwrap();
        let output = status(&kubectl).await;
        assert!(output.failed("unauthenticated").contains(cause), "{output:?}");
        assert!(!output.stderr.contains("hunter2"), "{output:?}");
    }
}

#[tokio::test]
async fn an_empty_field_counts_as_absent() {
    let home = Home::new().await;
    home.let_plugin_print(
        &json!({"token": home.admin_token(), "clientCertificateData": "", "clientKeyData": ""}),
    );
    let mut kubeconfig = home.admin.clone();
    kubeconfig["users"][0]["user"] = json!({
        "exec": home.plugin(),
        "token": "", "tokenFile": "", "username": "", "password": "", "as": "", "as-uid": "",
        "client-certificate": "", "client-certificate-data": "",
        "client-key": "", "client-key-data": "",
    });
    for field in ["certificate-authority-data", "tls-server-name", "proxy-url"] {
        kubeconfig["clusters"][0]["cluster"][field] = json!("");
    }
    both_log_in(&home.with_kubeconfig(&kubeconfig)).await;

    let cluster = &mut kubeconfig["clusters"][0]["cluster"];
    cluster["certificate-authority"] = json!("");
    cluster["certificate-authority-data"] =
        json!(BASE64_STANDARD.encode(fs::read(home.ca_file()).unwrap()));
    both_log_in(&home.with_kubeconfig(&kubeconfig)).await;
}

#[tokio::test]
async fn a_credential_plugin_runs_once_for_a_command() {
    let home = Home::new().await;
    home.sandbox.instance("alpha", json!({})).await;
    let kubectl = home.with_user(json!({"exec": home.plugin()}));
    let (certificate, key) = home.v1_certificate("alice", "system:masters");
    let soon = Utc::now() + TimeDelta::seconds(55);

    for credential in [
        json!({"token": home.admin_token(), "expirationTimestamp": soon}),
        json!({"token": home.admin_token()}),
        json!({"clientCertificateData": certificate, "clientKeyData": key}),
    ] {
        home.let_plugin_print(&credential);
        for line in ["status alpha", "audit", "doctor"] {
            let output = kimo(&kubectl, line).await;
            assert!(line == "doctor" || output.code == 0, "{output:?}");
            assert_eq!(home.take_runs(), 1, "{line}");
        }
    }

    home.let_plugin_print(&json!({"token": "stale"}));
    status(&kubectl).await.failed("unauthenticated");
    assert_eq!(home.take_runs(), 1);
}

#[tokio::test]
async fn a_watch_logs_in_again_when_its_credential_expires() {
    let home = Home::new().await;
    home.sandbox.instance("alpha", json!({})).await;
    home.with_user(json!({"exec": home.plugin()}));
    let program = workspace::program("kubectl-kimo").await.unwrap();
    let issue = |name, group, seconds| {
        let (certificate, key) = home.v1_certificate(name, group);
        home.let_plugin_print(&json!({
            "clientCertificateData": certificate,
            "clientKeyData": key,
            "expirationTimestamp": Utc::now() + TimeDelta::seconds(seconds),
        }));
    };
    issue("alice", "system:masters", 15);
    let mut watch = Command::new(program)
        .args(["status", "--watch"])
        .env("KUBECONFIG", home.path("kubeconfig"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut out = BufReader::new(watch.stdout.take().unwrap()).lines();
    let mut remarks = BufReader::new(watch.stderr.take().unwrap()).lines();
    out.next_line().await.unwrap().unwrap();
    assert_eq!(home.take_runs(), 1);

    // Bob has no rights, so the API server names him once his certificate is in use.
    issue("bob", "players", 3600);

    let remark = tokio::time::timeout(Duration::from_secs(90), remarks.next_line()).await;
    let remark = remark.unwrap().unwrap().unwrap();
    assert!(remark.contains(r#""bob""#), "{remark}");
    assert_eq!(home.take_runs(), 1);
}

/// An OIDC issuer on loopback that takes each refresh token only once. The ID token that it hands
/// out is a service account's, which is a JWT that the API server accepts.
struct Issuer {
    url: String,
    ca_pem: String,
    /// The valid refresh token is `refresh-N` after N refreshes.
    refreshes: Arc<Mutex<u32>>,
}

impl Issuer {
    /// With `is_public`, the client must name itself in the form, and not log in with a header.
    async fn start(home: &Home, is_public: bool) -> Self {
        let rule = json!({"apiGroups": ["kimo.kimo.io"], "resources": ["*"], "verbs": ["list"]});
        let (plane, namespace) = (home.sandbox.cluster.control_plane(), &home.sandbox.namespace);
        let account = plane.create_account(namespace, "oidc", Rights::Namespace(json!([rule])));
        let account: Value =
            serde_json::from_slice(&fs::read(account.await.unwrap()).unwrap()).unwrap();
        let id_token = account["users"][0]["user"]["token"].clone();

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap().into_std().unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let discovery = Json(json!({"token_endpoint": format!("{url}/token")}));
        let refreshes = Arc::new(Mutex::new(0));
        let count = Arc::clone(&refreshes);
        let token = move |headers: HeaderMap, body: String| async move {
            let form: HashMap<_, _> = form_urlencoded::parse(body.as_bytes()).collect();
            let is_known = if is_public {
                form.get("client_id").is_some_and(|id| id == "kimo")
            } else {
                let login = format!("Basic {}", BASE64_STANDARD.encode("kimo:a%2Bb"));
                headers.get(AUTHORIZATION).is_some_and(|header| *header == login)
            };
            let mut count = count.lock();
            if !is_known || form["refresh_token"] != format!("refresh-{count}") {
                return (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant"})));
            }
            *count += 1;
            let next = format!("refresh-{count}");
            let tokens = json!({"access_token": "-", "id_token": id_token, "refresh_token": next});
            (StatusCode::OK, Json(tokens))
        };
        let routes = Router::new()
            .route("/.well-known/openid-configuration", get(discovery))
            .route("/token", post(token));
        let [cert, key] = ["tls.crt", "tls.key"].map(|name| home.ca_file().with_file_name(name));
        let tls = RustlsConfig::from_pem_file(cert, key).await.unwrap();
        let server = axum_server::from_tcp_rustls(listener, tls).unwrap();
        tokio::spawn(server.serve(routes.into_make_service()));
        Self { url, ca_pem: fs::read_to_string(home.ca_file()).unwrap(), refreshes }
    }

    /// A user whose ID token has expired.
    fn user(&self) -> Value {
        json!({"auth-provider": {"name": "oidc", "config": {
            "idp-issuer-url": self.url,
            "idp-certificate-authority-data": BASE64_STANDARD.encode(&self.ca_pem),
            "client-id": "kimo",
            "client-secret": "a+b",
            "id-token": format!("e30.{}.e30", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1000}"#)),
            "refresh-token": "refresh-0",
        }}})
    }
}

#[tokio::test]
async fn refreshed_oidc_tokens_are_saved_where_kubectl_finds_them() {
    let home = Home::new().await;
    let issuer = Issuer::start(&home, false).await;
    let mut first = home.admin.clone();
    first["users"] = json!([]);
    let other = json!({"name": "no", "user": {"tokenFile": "relative", "username": "007"}});
    let second = json!({"users": [other, {"name": "local", "user": issuer.user()}]});
    let files = [save(&home.folder, "first", &first), save(&home.folder, "second", &second)];
    let kubectl = home.sandbox.kubectl().kubeconfig(files.join(":"));

    for output in futures::future::join_all([(); 4].map(|()| status(&kubectl))).await {
        output.succeeded();
    }

    assert_eq!(*issuer.refreshes.lock(), 1);
    assert_eq!(fs::read_to_string(&files[0]).unwrap(), first.to_string());
    let saved = Kubeconfig::from_yaml(&fs::read_to_string(&files[1]).unwrap()).unwrap();
    assert_eq!(json!(saved.auth_infos[0]), other);

    // Without an ID token, kubectl needs the refresh token that the plugin has saved.
    let forget = ["config", "set-credentials", "local", "--auth-provider-arg=id-token-"];
    kubectl.stdout(forget).await.unwrap();
    both_log_in(&kubectl).await;
    assert_eq!(*issuer.refreshes.lock(), 2);
}

#[tokio::test]
async fn a_public_oidc_client_refreshes_and_a_spent_token_is_reported() {
    let home = Home::new().await;
    let issuer = Issuer::start(&home, true).await;
    let mut user = issuer.user();
    for field in ["client-secret", "id-token"] {
        user["auth-provider"]["config"][field] = json!("");
    }
    status(&home.with_user(user.clone())).await.succeeded();

    let output = status(&home.with_user(user)).await;

    assert!(output.failed("unauthenticated").contains("invalid_grant"), "{output:?}");
    assert!(!output.stderr.contains("refresh-0"), "{output:?}");
}
