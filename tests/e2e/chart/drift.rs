//! Files that follow from others. `UPDATE_MANIFESTS=1 cargo test --workspace drift` rewrites them.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use kimo_tests::{Cluster, workspace};
use serde_json::Value;

use super::{named, objects, render, stdout};

/// Helm leaves a release's namespace to its user.
const PREAMBLE: &str = "\
# KIMO without its CRDs, so that deleting this loses no instance. Rendered from manifests/chart:
# edit that, and run `UPDATE_MANIFESTS=1 cargo test --workspace drift`.
apiVersion: v1
kind: Namespace
metadata:
  name: kimo-system
  labels:
    app.kubernetes.io/part-of: kimo
    pod-security.kubernetes.io/enforce: restricted
";

const API_PREAMBLE: &str = "\
# The REST API for the namespace `default`, beside install.yaml. It needs the Secret kimo-api-key.
# Rendered from manifests/chart: edit that, and run `UPDATE_MANIFESTS=1 cargo test --workspace drift`.
";

/// Asserts that a generated file is current, after rewriting it if `UPDATE_MANIFESTS` is set.
#[track_caller]
pub(crate) fn assert_holds(path: &Path, expected: &str) {
    if env::var_os("UPDATE_MANIFESTS").is_some() {
        fs::write(path, expected).unwrap();
    }
    let is_current = fs::read_to_string(path).is_ok_and(|text| text == expected);
    assert!(is_current, "{} is stale: run this test with UPDATE_MANIFESTS=1", path.display());
}

fn file_names(folder: &Path) -> BTreeSet<String> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[tokio::test]
async fn install_yaml_is_the_chart_with_its_defaults() {
    let rendered = stdout(render("--namespace=kimo-system --set=crds.enabled=false").await);
    let expected = without_blank_lines(PREAMBLE, &rendered);
    assert_holds(&workspace::root().join("manifests/install.yaml"), &expected);
}

#[tokio::test]
async fn api_yaml_is_what_the_chart_adds_for_the_rest_api() {
    let options = "--namespace=kimo-system --set=api.enabled=true,api.existingSecret=kimo-api-key \
        --show-only=templates/api/rights.yaml --show-only=templates/api/server.yaml";
    let expected = without_blank_lines(API_PREAMBLE, &stdout(render(options).await));
    assert_holds(&workspace::root().join("manifests/api.yaml"), &expected);
}

#[tokio::test]
async fn the_local_cluster_turns_kinds_on_as_the_chart_does() {
    let kinds = Cluster::EXPIRY_KINDS;
    let only =
        "--show-only=templates/expiry-rights.yaml --show-only=templates/webhook/admission.yaml";
    let rendered = stdout(
        render(&format!("--namespace=kimo-system --set=expiry.kinds={{{kinds}}} {only}")).await,
    );
    let preamble = "# What `expiry.kinds` adds. Run `UPDATE_MANIFESTS=1 cargo test --workspace drift` to rewrite it.";
    let path = workspace::root().join("tests/src/cluster/expiry.yaml");
    assert_holds(&path, &without_blank_lines(preamble, &rendered));
}

/// Versions of Helm differ in the blank lines that they leave.
fn without_blank_lines(preamble: &str, rendered: &str) -> String {
    let lines = preamble.lines().chain(rendered.lines()).filter(|line| !line.is_empty());
    lines.flat_map(|line| [line, "\n"]).collect()
}

#[tokio::test]
async fn the_chart_holds_the_generated_crds_and_this_version() {
    let manifests = workspace::root().join("manifests");
    let (source, copy) = (manifests.join("crds"), manifests.join("chart/files/crds"));
    let read = |name: &String| fs::read_to_string(source.join(name)).unwrap();
    let names = file_names(&source);
    for name in &names {
        assert_holds(&copy.join(name), &read(name));
    }
    assert_eq!(file_names(&copy), names);

    let rendered = objects("").await;
    for name in &names {
        let crd: Value = serde_saphyr::from_str(&read(name)).unwrap();
        let name = crd["metadata"]["name"].as_str().unwrap();
        assert_eq!(*named(&rendered, "CustomResourceDefinition", name), crd);
        assert_eq!(crd["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/prune"], "disabled");
    }

    let chart = fs::read_to_string(manifests.join("chart/Chart.yaml")).unwrap();
    let chart: Value = serde_saphyr::from_str(&chart).unwrap();
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}
