//! `kubectl kimo import`, with the real Compose. `validate` judges what it prints.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use kimo_tests::{Output, programs, workspace};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixture::assert_mentions;

const SHOP: &str = r#"
version: "3.8"
services:
  proxy:
    image: nginx:1.27
    ports: ["${PORT:-8080}:80"]
    volumes: ["./site.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on: [shop_app]
  shop_app:
    build: ./app
    command: sh -c 'exec ./serve --user $$(whoami)'
    environment: [PUBLIC_URL=http://localhost:8080, "FLAG=ctf{for_the_secret}"]
  db:
    image: mariadb:11
    ports: ["3306:3306"]
    env_file: db.env
    volumes: ["./init:/docker-entrypoint-initdb.d", "data:/var/lib/mysql"]
volumes:
  data:
"#;

fn challenge(files: &[(&str, &str)]) -> TempDir {
    let top = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = top.path().join("shop").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    top
}

/// Runs the plugin in `folder`, with `programs` as its whole PATH.
async fn plugin(folder: &Path, programs: &Path, line: &str) -> Output {
    let mut command = Command::new(workspace::program("kubectl-kimo").await.unwrap());
    command.args(line.split(' ')).current_dir(folder).env("PATH", programs).env("TOKEN", "callers");
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Output { code: output.status.code().unwrap(), stdout, stderr }
}

async fn import(top: &TempDir, options: &str) -> Output {
    let compose = programs::find("docker-compose", "docker-compose=5").await.unwrap();
    let line = format!("import shop --registry example.org/ctf {options}");
    plugin(top.path(), compose.parent().unwrap(), line.trim()).await
}

/// The template's spec, once `validate` has accepted the manifests with this many warnings.
async fn valid_spec(top: &TempDir, imported: &Output, warnings: usize) -> Value {
    assert_eq!(imported.code, 0, "{imported:#?}");
    fs::write(top.path().join("out.yaml"), &imported.stdout).unwrap();
    let verdict = plugin(top.path(), top.path(), "validate -f out.yaml").await;
    assert_eq!(verdict.code, 0, "{verdict:#?}");
    assert!(verdict.stdout.matches("warning:").count() <= warnings, "{verdict:#?}");
    let template = imported.stdout.rsplit("---\n").next().unwrap();
    serde_saphyr::from_str::<Value>(template).unwrap()["spec"].take()
}

#[tokio::test]
async fn a_proxy_an_app_and_a_database_become_three_pods() {
    let top = challenge(&[
        ("docker-compose.yml", SHOP),
        ("site.conf", "server {\n\tlocation / { proxy_pass http://shop_app:3000; }\n}\n"),
        ("app/Dockerfile", "FROM node:22\nEXPOSE 3000\n"),
        ("db.env", "MARIADB_DATABASE=shop_app\n"),
        ("init/items.sql", "CREATE TABLE items (id INT);\n"),
    ]);
    let imported = import(&top, "").await;
    let spec = valid_spec(&top, &imported, 0).await;
    assert_eq!(spec["container"]["ports"][0]["via"], "http");
    let (db, app) = (&spec["services"][0], &spec["services"][1]);
    assert_eq!(db["ports"], json!([{"containerPort": 3306}]));
    assert_eq!(db["env"], json!([{"name": "MARIADB_DATABASE", "value": "shop_app"}]));
    assert_eq!(app["args"][2], "exec ./serve --user $$(whoami)");
    assert_eq!(app["env"], json!([{"name": "PUBLIC_URL", "value": "$(KIMO_PUBLIC_URL)"}]));
    assert_mentions(&imported.stdout, &["proxy_pass http://shop-app:3000;", "kind: Secret"]);
    let build = "docker build -t example.org/ctf/shop-shop-app:latest ./shop/app";
    assert_mentions(&imported.stderr, &[build, "--internet", "published for debugging"]);

    let per_team = import(&top, "--per-team-flag").await;
    assert_eq!(valid_spec(&top, &per_team, 0).await["flag"]["format"], "ctf{%s}");
    assert!(!per_team.stdout.contains("for_the_secret"));
}

#[tokio::test]
async fn a_dockerfile_needs_no_compose_and_a_compose_file_says_what_to_install() {
    let top = challenge(&[("src/Dockerfile", "FROM pwn.red/jail\nCOPY chall /srv/app/run\n")]);
    let imported = plugin(top.path(), top.path(), "import shop --registry localhost").await;
    let container = &valid_spec(&top, &imported, 1).await["container"];
    assert_eq!(
        [&container["security"]["profile"], &container["imagePullPolicy"]],
        ["privileged", "IfNotPresent"]
    );
    assert_mentions(&imported.stderr, &["pod-security.kubernetes.io/enforce=privileged"]);

    fs::write(top.path().join("shop/compose.yaml"), SHOP).unwrap();
    let refused = plugin(top.path(), top.path(), "import shop").await;
    assert_eq!((refused.code, refused.stdout.as_str()), (1, ""));
    assert_mentions(&refused.stderr, &["needs Docker Compose"]);
}

#[tokio::test]
async fn the_callers_environment_is_not_copied() {
    let compose =
        "services: {a: {image: a, environment: [TOKEN, 'A=${TOKEN}${PATH}${HOME}', 'B=${B}']}}";
    let top = challenge(&[("compose.yaml", compose)]);
    let imported = import(&top, "--env B=given").await;
    let env = json!([{"name": "A", "value": ""}, {"name": "B", "value": "given"}]);
    assert_eq!(valid_spec(&top, &imported, 0).await["container"]["env"], env);
    assert_mentions(&imported.stderr, &["$TOKEN is empty", "TOKEN, which has no value"]);
}

#[tokio::test]
async fn files_outside_the_challenge_are_copied_only_on_request() {
    for key in ["volumes: ['../other:/a:ro']", "volumes: ['./link:/a:ro']", "env_file: ../other"] {
        let compose = format!("services: {{a: {{image: a, {key}}}}}");
        let top = challenge(&[("compose.yaml", &compose), ("../other", "A=private\n")]);
        std::os::unix::fs::symlink("../other", top.path().join("shop/link")).unwrap();
        let refused = import(&top, "").await;
        assert_eq!((refused.code, refused.stdout.as_str()), (1, ""), "{key}");
        assert_mentions(&refused.stderr, &["outside the challenge's folder", "--root"]);
        assert_mentions(&import(&top, "--root .").await.stdout, &["private"]);
    }
}

#[tokio::test]
async fn a_teams_flag_is_mounted_over_one_in_the_image_with_its_mode() {
    use std::os::unix::fs::PermissionsExt;
    let top = challenge(&[
        ("compose.yaml", "services: {a: {build: ., environment: {FLAG: 'ctf{the_old_one}'}}}"),
        ("Dockerfile", "FROM nginx\nCOPY files /srv\n"),
        ("files/secret", "ctf{the_old_one}\n"),
    ]);
    let owner_only = fs::Permissions::from_mode(0o600);
    fs::set_permissions(top.path().join("shop/files/secret"), owner_only).unwrap();
    let flag = &valid_spec(&top, &import(&top, "--per-team-flag").await, 0).await["flag"];
    assert_eq!([&flag["env"], &flag["file"], &flag["mode"]], ["FLAG", "/srv/secret", "0400"]);
}

#[tokio::test]
async fn what_compose_refuses_is_passed_on() {
    let top = challenge(&[("compose.yaml", "services: {a: {image: a, prots: []}}")]);
    let refused = import(&top, "").await;
    assert_eq!(refused.code, 1);
    assert_mentions(&refused.stderr, &["Compose cannot read", "prots"]);
}

#[tokio::test]
async fn a_remote_include_is_not_fetched() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let address = server.local_addr().unwrap();
    for url in [format!("oci://{address}/shop:1"), format!("http://{address}/shop.git")] {
        let top = challenge(&[("compose.yaml", &format!("include: ['{url}']"))]);
        assert_mentions(import(&top, "").await.stderr, &["includes a remote file"]);
    }
    assert!(server.accept().is_err());
}
