//! The suite's own node, which the scripts in `tests/node` start and stop.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use kimo_tests::{programs, workspace};

use crate::command;
use crate::images::Builder;

/// What the node and the suite need besides a control plane, and its package on conda-forge.
const PROGRAMS: [(&str, &str); 9] = [
    ("kubelet", "kubernetes-node=1.34"),
    ("kube-proxy", "kubernetes-node=1.34"),
    ("kube-scheduler", "kubernetes-server=1.34"),
    ("coredns", "coredns"),
    crate::cluster::HELM,
    crate::ingress::TRAEFIK,
    crate::image_files::NGINX,
    crate::image_files::SOCAT,
    crate::stock::COMPOSE,
];

/// Fails, before anything is built, if this machine cannot run the node.
pub(crate) async fn check() -> Result<()> {
    command::run(tokio::process::Command::new(script()).arg("--check")).await
}

/// Becomes the node's script, which runs this program again as it would run on any other cluster.
pub(crate) async fn run_suite(servers: &Path, builder: Builder) -> Result<()> {
    // Nothing can be fetched from the node's network, so all is found first.
    let kubernetes = programs::kubernetes_folder().await?;
    let mut folders = vec![kubernetes.clone()];
    for (name, package) in PROGRAMS {
        if !kubernetes.join(name).exists() {
            folders.extend(programs::find(name, package).await?.parent().map(Path::to_owned));
        }
    }
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));

    println!("Starting a node.");
    let error = Command::new(script())
        .env("PATH", env::join_paths(folders)?)
        .args(["sh", "-c", r#"exec "$@" --kubeconfig "$KUBECONFIG""#, "sh"])
        .arg(env::current_exe()?)
        .args(["--load", "ctr images import", "--builder", builder.program(), "--built"])
        .arg(servers)
        .exec();
    Err(error).context("cannot start the node")
}

fn script() -> PathBuf {
    workspace::root().join("tests/node/with-node")
}
