//! Programs other than `kubectl`.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

/// Runs a command that must succeed. What it printed is shown only if it does not.
pub(crate) async fn run(command: &mut Command) -> Result<()> {
    stdout(command).await.map(drop)
}

/// Runs a command that must succeed, and returns its standard output.
pub(crate) async fn stdout(command: &mut Command) -> Result<String> {
    let program = command.as_std().get_program().display().to_string();
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.with_context(|| format!("cannot start {program}"))?;
    ensure!(
        output.status.success(),
        "{program} failed ({}):\n{}{}",
        output.status,
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    Ok(String::from_utf8(output.stdout)?)
}
