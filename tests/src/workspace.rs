//! The repository, and the programs built from it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tokio::sync::OnceCell;

use crate::tether;

/// What cargo tells a running program about its package. Some build scripts watch these, so a
/// nested cargo that inherited them would rebuild dependencies, and the outer one would too.
const PACKAGE_VARIABLES: [&str; 4] = ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_BIN_", "OUT_DIR"];

const PROGRAMS: [&str; 5] =
    ["kimo-api", "kimo-controller", "kimo-webhook", "kubectl-kimo", "kubectl_complete-kimo"];

/// The root of the repository.
pub fn root() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().unwrap_or(package)
}

/// The path of one of the workspace's programs, up to date and in the running program's profile.
pub async fn program(name: &str) -> Result<PathBuf> {
    static BUILT: OnceCell<()> = OnceCell::const_new();
    BUILT.get_or_try_init(build).await.context("cannot build KIMO")?;
    let path = output_folder()?.join(name);
    ensure!(path.is_file(), "the workspace builds no {}", path.display());
    Ok(path)
}

/// Builds programs that need no shared library, as the Containerfile does, and returns their folder.
pub async fn static_programs(names: &[&str], release: bool) -> Result<PathBuf> {
    let mut output = output_folder()?;
    if release {
        output.set_file_name("release");
    }
    let mut cargo = cargo_build(&output)?;
    cargo.env("RUSTC_WORKSPACE_WRAPPER", root().join(".cargo/link-statically"));
    cargo.args(names.iter().flat_map(|name| ["--bin", name]));
    tether::run(cargo).await.context("cannot build KIMO")?;
    Ok(output)
}

/// Where cargo puts the programs of the running program's profile, such as `target/debug`.
pub fn output_folder() -> Result<PathBuf> {
    let mut folder = env::current_exe()?;
    folder.pop();
    if has_dev_dependencies()? {
        folder.pop();
    }
    Ok(folder)
}

/// Whether the running program is a test, a benchmark or an example.
fn has_dev_dependencies() -> Result<bool> {
    let program = env::current_exe()?;
    Ok(program.parent().is_some_and(|at| at.ends_with("deps") || at.ends_with("examples")))
}

async fn build() -> Result<()> {
    let mut cargo = cargo_build(&output_folder()?)?;
    cargo.args(PROGRAMS.iter().flat_map(|name| ["--bin", name]));
    tether::run(cargo).await
}

/// The start of a command that builds into `output`, such as `target/debug`.
fn cargo_build(output: &Path) -> Result<Command> {
    let (target, profile) =
        output.parent().zip(output.file_name()).context("not run from a target folder")?;

    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(root()).args(["build", "--workspace"]);
    cargo.arg("--target-dir").arg(target);
    if profile != "debug" {
        cargo.arg("--profile").arg(profile);
    }
    // Dev-dependencies turn on features of shared crates. Asking for examples makes cargo count
    // them, as it did for the running program, so that both builds share every dependency.
    if has_dev_dependencies()? {
        cargo.arg("--examples");
    }
    for (name, _) in env::vars_os() {
        if PACKAGE_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    Ok(cargo)
}
