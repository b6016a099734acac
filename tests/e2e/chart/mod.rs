//! The Helm chart, and what is rendered from it.

mod confinement;
mod drift;
mod installing;
mod monitoring;
mod roles;
mod values;

use std::path::Path;

use kimo_tests::{Output, programs, workspace};
use serde_json::Value;
use tokio::process::Command;

pub(crate) use drift::assert_holds;

/// Everything that the chart can add.
const EVERY_OPTION: &str = "--set=api.enabled=true,api.existingSecret=keys,certManager.enabled=true \
    --set=monitoring.serviceMonitor.enabled=true,monitoring.prometheusRule.enabled=true \
    --set=monitoring.dashboard.enabled=true";

/// Runs `helm` with the words of `line`.
pub(crate) async fn helm(kubeconfig: &Path, line: &str) -> Output {
    let mut helm = Command::new(programs::find("helm", "kubernetes-helm=4.2").await.unwrap());
    run(helm.env("KUBECONFIG", kubeconfig).args(line.split_whitespace())).await
}

pub(crate) async fn run(command: &mut Command) -> Output {
    let output = command.current_dir(workspace::root()).kill_on_drop(true).output().await;
    let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    Output {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

#[track_caller]
fn stdout(output: Output) -> String {
    assert_eq!(output.code, 0, "{}{}", output.stdout, output.stderr);
    output.stdout
}

async fn render(options: &str) -> Output {
    helm(Path::new("/dev/null"), &format!("template kimo manifests/chart {options}")).await
}

async fn objects(options: &str) -> Vec<Value> {
    serde_saphyr::from_str_multiple(&stdout(render(options).await)).unwrap()
}

#[track_caller]
fn named<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|one| one["kind"] == kind && one["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("there is no {kind} {name}"))
}
