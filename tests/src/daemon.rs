//! A server process that can be killed and started again.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;

use crate::poll;
use crate::state::{KEEP, StateFolder};
use crate::tether::Tether;

/// kube sends even loopback traffic through the proxy that these name.
pub(crate) const PROXY_SETTINGS: [&str; 2] = ["HTTPS_PROXY", "https_proxy"];

/// One sign that a server is up.
pub(crate) enum Probe {
    Listening(SocketAddr),
    Http(String),
    Https { url: String, ca_pem: String },
}

impl Probe {
    async fn check(&self) -> Result<()> {
        let (url, roots) = match self {
            Self::Listening(address) => {
                tokio::net::TcpStream::connect(address).await?;
                return Ok(());
            }
            Self::Http(url) => (url, None),
            Self::Https { url, ca_pem } => {
                (url, Some(reqwest::Certificate::from_pem(ca_pem.as_bytes())?))
            }
        };
        let client = reqwest::Client::builder().no_proxy().tls_certs_only(roots).build()?;
        client.get(url).timeout(Duration::from_secs(10)).send().await?.error_for_status()?;
        Ok(())
    }
}

/// A server of the cluster. Its output goes to one log, across restarts.
pub struct Daemon {
    name: String,
    program: PathBuf,
    arguments: Vec<OsString>,
    environment: Vec<(&'static str, OsString)>,
    probes: Vec<Probe>,
    log: PathBuf,
    process: Mutex<Option<(Child, Tether)>>,
}

impl Daemon {
    pub(crate) fn new(program: &Path, state: &StateFolder) -> Self {
        let name = program.file_name().unwrap_or_default().display().to_string();
        Self {
            log: state.path().join(format!("{name}.log")),
            name,
            program: program.to_owned(),
            arguments: Vec::new(),
            environment: Vec::new(),
            probes: Vec::new(),
            process: Mutex::default(),
        }
    }

    /// Gives it a log of its own, apart from other copies of the program.
    pub(crate) fn logging_to(mut self, file: &str) -> Self {
        self.log.set_file_name(file);
        self
    }

    pub(crate) fn flag(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut argument = OsString::from(format!("--{name}="));
        argument.push(value);
        self.arguments.push(argument);
        self
    }

    pub(crate) fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.environment.push((name, value.into()));
        self
    }

    pub(crate) fn probe(mut self, probe: Probe) -> Self {
        self.probes.push(probe);
        self
    }

    /// Starts the server and waits until it is ready.
    pub async fn start(&self) -> Result<()> {
        self.spawn()?;
        for probe in &self.probes {
            self.wait_for("readiness", || probe.check()).await?;
        }
        Ok(())
    }

    /// Ends the server with SIGKILL, and returns once it is gone.
    pub fn kill(&self) {
        if let Some((mut child, tether)) = self.process.lock().take() {
            let _ = child.kill();
            let _ = child.wait();
            drop(tether);
        }
    }

    /// The server's process id, while it runs.
    pub fn pid(&self) -> Option<u32> {
        let mut process = self.process.lock();
        let (child, _) = process.as_mut()?;
        matches!(child.try_wait(), Ok(None)).then(|| child.id())
    }

    /// How the server ended, if it did so by itself.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.process.lock().as_mut()?.0.try_wait().ok()?
    }

    /// The file name of the program.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// All that the server has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The last lines of the log that contain `text`, under a heading that names the file.
    pub fn log_excerpt(&self, text: &str) -> String {
        let log = self.log();
        let mut lines: Vec<_> = log.lines().rev().filter(|l| l.contains(text)).take(30).collect();
        lines.reverse();
        format!("--- {} (kept with {KEEP}=1)\n{}", self.log.display(), lines.join("\n"))
    }

    /// Polls for something that this server brings about, and gives up at once if it exits.
    pub(crate) async fn wait_for<F>(&self, what: &str, attempt: impl FnMut() -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let outcome = tokio::select! {
            outcome = poll::until(what, attempt) => outcome,
            status = self.exit() => Err(anyhow!("ended with {status}")),
        };
        outcome.map_err(|error| anyhow!("{}: {error:#}\n{}", self.name, self.log_excerpt("")))
    }

    async fn exit(&self) -> ExitStatus {
        loop {
            if let Some(status) = self.exit_status() {
                return status;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    fn spawn(&self) -> Result<()> {
        ensure!(self.pid().is_none(), "{} is already running", self.name);
        let log = File::options().create(true).append(true).open(&self.log)?;
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).envs(self.environment.iter().cloned());
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        for name in PROXY_SETTINGS {
            command.env_remove(name);
        }
        let tether = Tether::attach(&mut command)?;
        let child =
            command.spawn().with_context(|| format!("cannot start {}", self.program.display()))?;
        *self.process.lock() = Some((child, tether));
        Ok(())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::port::Port;

    #[tokio::test]
    async fn a_server_that_exits_is_reported_with_its_log() {
        let (state, port) = (StateFolder::create().unwrap(), Port::claim().unwrap());
        let mut daemon =
            Daemon::new(Path::new("/bin/sh"), &state).probe(Probe::Listening(port.address()));
        daemon.arguments = vec!["-c".into(), "echo no such flag >&2; exit 3".into()];

        let error = daemon.start().await.unwrap_err().to_string();

        for part in ["exit status: 3", "sh.log", "no such flag"] {
            assert!(error.contains(part), "{error}");
        }
        assert_eq!(daemon.pid(), None);
    }
}
