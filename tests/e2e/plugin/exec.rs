//! `exec`, with a stand-in for kubectl that prints its arguments. `cargo real-cluster` runs the real one.

use std::process::Stdio;

use kimo_tests::workspace;
use kube::ResourceExt;
use serde_json::json;
use tokio::process::Command;

use super::logs::{bind, remove_node, start_node};
use super::{Outcome, kimo, running, sandbox};
use crate::fixture::assert_mentions;

#[tokio::test]
async fn kubectl_is_given_the_pod_the_connection_and_the_command() {
    let sandbox = sandbox().await;
    let kubectl = sandbox.kubectl();
    running(&sandbox, "alpha", json!({})).await;
    assert_mentions(kimo(&kubectl, "exec alph -- id").await.failed("not_found"), &["\"alpha\"?"]);
    kimo(&kubectl, "exec alpha -- id").await.failed("not_started");
    assert_eq!(kimo(&kubectl, "exec alpha").await.code, 2);

    let (pod, namespace) = (sandbox.wait_pod("alpha", &[]).await.name_any(), &sandbox.namespace);
    start_node(&sandbox).await;
    bind(&sandbox, &pod).await;

    let folder = tempfile::tempdir().unwrap();
    let kubeconfig = sandbox.cluster.control_plane().kubeconfig_in(namespace).unwrap();
    let mut plugin = Command::new(workspace::program("kubectl-kimo").await.unwrap());
    plugin.env_clear().env("PATH", folder.path()).stdin(Stdio::null());
    plugin.args(["exec", "alpha", "-it", "--context=local", "--kubeconfig"]).arg(&kubeconfig);
    plugin.args(["--", "ls", "-n", "--all"]);
    let output = plugin.output().await.unwrap();
    assert_mentions(String::from_utf8_lossy(&output.stderr), &["error: kubectl_failed: "]);

    std::os::unix::fs::symlink("/bin/sh", folder.path().join("kubectl")).unwrap();
    // The shell takes its first argument, `exec`, for the name of a script.
    std::fs::write(folder.path().join("exec"), "echo \"$@\"; exit 7").unwrap();
    let output = plugin.current_dir(folder.path()).output().await.unwrap();
    let expected = format!(
        "{pod} --namespace {namespace} --container=challenge --kubeconfig {} --context=local \
         --stdin --tty -- ls -n --all\n",
        kubeconfig.display()
    );
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{output:?}");
    assert_eq!(output.status.code(), Some(7));
    remove_node(&sandbox).await;
}
