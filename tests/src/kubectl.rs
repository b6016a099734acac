//! The real `kubectl`, pointed at a local cluster.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;

use crate::daemon::PROXY_SETTINGS;
use crate::tether::Tether;
use crate::{programs, workspace};

const LIMIT: Duration = Duration::from_mins(3);

/// Runs `kubectl` in the repository's root, with the `kimo` plugin on its PATH.
#[derive(Clone, Debug)]
pub struct Kubectl {
    program: PathBuf,
    kubeconfig: PathBuf,
    cache: PathBuf,
    stdin: Vec<u8>,
}

/// How a `kubectl` command ended.
#[derive(Clone, Debug)]
pub struct Output {
    /// The exit code.
    pub code: i32,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
}

impl Kubectl {
    pub(crate) fn new(program: PathBuf, kubeconfig: PathBuf, cache: PathBuf) -> Self {
        Self { program, kubeconfig, cache, stdin: Vec::new() }
    }

    /// For a cluster that this crate did not start. `cache` is a folder for what `kubectl` learns.
    pub async fn for_cluster(kubeconfig: PathBuf, cache: PathBuf) -> Result<Self> {
        let program = programs::find("kubectl", "kubernetes-client=1.34").await?;
        Ok(Self::new(program, kubeconfig, cache))
    }

    /// Acts with another kubeconfig.
    pub fn kubeconfig(self, kubeconfig: impl Into<PathBuf>) -> Self {
        Self { kubeconfig: kubeconfig.into(), ..self }
    }

    /// Gives the command this standard input.
    pub fn stdin(self, stdin: impl Into<Vec<u8>>) -> Self {
        Self { stdin: stdin.into(), ..self }
    }

    /// The folders that a shell needs on its PATH for this `kubectl` and the plugin.
    pub fn folders(&self) -> Result<Vec<PathBuf>> {
        let own = self.program.parent().map(Path::to_owned);
        Ok([workspace::output_folder()?].into_iter().chain(own).collect())
    }

    /// Runs a command. An exit code other than 0 is an outcome, not an error.
    pub async fn run<A: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = A>) -> Result<Output> {
        let mut command = Command::new(&self.program);
        command
            .args(args)
            .current_dir(workspace::root())
            .env("PATH", self.search_path()?)
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", &self.cache)
            .env("KUBERC", "off")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        for name in PROXY_SETTINGS {
            command.env_remove(name);
        }
        let shown = format!("kubectl {:?}", command.get_args().collect::<Vec<_>>());

        let _tether = Tether::attach(&mut command)?;
        let mut child = tokio::process::Command::from(command)
            .spawn()
            .with_context(|| format!("cannot start {}", self.program.display()))?;
        let mut stdin = child.stdin.take().context("kubectl has no standard input")?;
        // A command may well end without reading its input.
        let feed = async move { stdin.write_all(&self.stdin).await.ok() };
        let both = futures::future::join(feed, child.wait_with_output());
        let (_, output) = tokio::time::timeout(LIMIT, both)
            .await
            .with_context(|| format!("{shown} still ran after {LIMIT:?}"))?;
        let output = output?;
        Ok(Output {
            code: output.status.code().with_context(|| format!("{shown}: {}", output.status))?,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        })
    }

    /// Runs a command that must succeed, and returns its standard output.
    pub async fn stdout<A: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = A>,
    ) -> Result<String> {
        let Output { code, stdout, stderr } = self.run(args).await?;
        ensure!(code == 0, "kubectl exited with {code}: {}", stderr.trim_end());
        Ok(stdout)
    }

    /// Applies objects server-side, in order.
    pub async fn apply(&self, objects: &[serde_json::Value]) -> Result<()> {
        let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects});
        let kubectl = self.clone().stdin(list.to_string());
        kubectl.stdout(["apply", "--server-side", "--validate=strict", "--filename=-"]).await?;
        Ok(())
    }

    fn search_path(&self) -> Result<OsString> {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders = self.folders()?.into_iter().chain(std::env::split_paths(&inherited));
        Ok(std::env::join_paths(folders)?)
    }
}
