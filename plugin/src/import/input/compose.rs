//! Has Compose read its own format. That needs no daemon.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::disk;
use crate::import::model::Project;
use crate::import::notes::{Level, Notes};

/// Each program, and the words that make it Compose.
const PROGRAMS: [(&str, &[&str]); 2] = [("docker", &["compose"]), ("docker-compose", &[])];
/// What Docker needs to start and to find its plugins on Windows.
const SYSTEM_VARIABLES: [&str; 3] = ["SystemRoot", "ProgramFiles", "ProgramData"];
/// Keeps Compose from fetching an `include` or `extends`.
const OFFLINE: [(&str, &str); 2] =
    [("COMPOSE_EXPERIMENTAL_GIT_REMOTE", "false"), ("COMPOSE_EXPERIMENTAL_OCI_REMOTE", "false")];

pub(super) struct Compose<'a> {
    program: PathBuf,
    words: &'static [&'static str],
    files: &'a [PathBuf],
    folder: &'a Path,
    variables: &'a [(String, String)],
}

impl<'a> Compose<'a> {
    pub(super) fn find(
        files: &'a [PathBuf],
        folder: &'a Path,
        variables: &'a [(String, String)],
    ) -> Result<Self, String> {
        let path = env::var_os("PATH").unwrap_or_default();
        for (name, words) in PROGRAMS {
            let name = format!("{name}{}", env::consts::EXE_SUFFIX);
            let mut places =
                env::split_paths(&path).flat_map(|it| std::path::absolute(it.join(&name)));
            let Some(program) = places.find(|it| it.is_file()) else { continue };
            let compose = Self { program, words, files, folder, variables };
            let version = compose.command().args(["version", "--short"]).output();
            if version.is_ok_and(|it| it.status.success() && !it.stdout.starts_with(b"1.")) {
                return Ok(compose);
            }
        }
        Err("a compose file needs Docker Compose 2 or later, as `docker compose` or \
             `docker-compose` on PATH, but no daemon; see https://docs.docker.com/compose/install/"
            .into())
    }

    /// Files that Compose read into the project must be in `root`.
    pub(super) fn project(&self, root: &Path, notes: &mut Notes) -> Result<Project, String> {
        let dot_env = self.folder.join(".env");
        let (json, warnings) = self.config(&["--format", "json"])?;
        for warning in warnings {
            notes.add(Level::Warning, warning);
        }
        if dot_env.is_file() {
            notes.add(Level::Change, "variables were filled in from the challenge's .env");
        }
        if self.variables.iter().all(|(key, _)| key != "COMPOSE_PROFILES")
            && let Ok((profiles, _)) = self.config(&["--profiles"])
        {
            for profile in profiles.lines().filter(|it| !it.is_empty()) {
                let way_out = format!("add them with --env COMPOSE_PROFILES={profile}");
                notes.add(Level::Drop, format!("the services of the profile {profile}; {way_out}"));
            }
        }
        for file in self.env_files(notes).into_iter().chain([dot_env]) {
            if file.is_file() && !disk::is_inside(&file, root) {
                let problem = "is outside the challenge's folder; move it in, or widen --root";
                notes.add(Level::Refusal, format!("{} {problem}", file.display()));
            }
        }
        serde_json::from_str(&json).and_then(Project::from_json).map_err(|error| {
            format!("cannot read what Compose printed: {error}; try a newer Compose")
        })
    }

    fn env_files(&self, notes: &mut Notes) -> Vec<PathBuf> {
        let Ok((json, _)) = self.config(&["--format", "json", "--no-env-resolution"]) else {
            notes.add(
                Level::Warning,
                "this Compose cannot list each env_file; review the variables",
            );
            return Vec::new();
        };
        let json: Value = serde_json::from_str(&json).unwrap_or_default();
        let services = json["services"].as_object().into_iter().flat_map(|all| all.values());
        let files = services.filter_map(|service| service["env_file"].as_array()).flatten();
        let paths = files.filter_map(|file| file.as_str().or(file["path"].as_str()));
        paths.map(|path| self.folder.join(path.replace("$$", "$"))).collect()
    }

    /// What `config` prints, and its warnings.
    fn config(&self, options: &[&str]) -> Result<(String, Vec<String>), String> {
        let mut command = self.command();
        command.args(["--project-name", "challenge"]);
        for file in self.files {
            command.arg("--file").arg(file);
        }
        let output = command.arg("config").args(options).output();
        let output = output.map_err(|it| format!("cannot run {}: {it}", self.program.display()))?;
        let messages =
            String::from_utf8_lossy(&output.stderr).lines().filter_map(message).collect::<Vec<_>>();
        if !output.status.success() {
            let (file, messages) = (self.files[0].display(), messages.join("; "));
            return Err(format!("Compose cannot read {file}: {messages}"));
        }
        Ok((String::from_utf8_lossy(&output.stdout).into_owned(), messages))
    }

    /// Compose fills in any variable that it sees, so it sees none of the caller's.
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(self.words).current_dir(self.folder).stdin(Stdio::null()).env_clear();
        command.envs(SYSTEM_VARIABLES.iter().filter_map(|key| Some((key, env::var_os(key)?))));
        let plugins = env::var_os("DOCKER_CONFIG").map(PathBuf::from);
        if let Some(plugins) = plugins.or_else(|| Some(env::home_dir()?.join(".docker"))) {
            command.env("DOCKER_CONFIG", plugins);
        }
        command.env("PWD", self.folder).envs(self.variables.iter().cloned()).envs(OFFLINE);
        command
    }
}

/// The message in a line of Compose's log, unless it is of no use.
fn message(line: &str) -> Option<String> {
    let quoted = line.split_once(" msg=").and_then(|(_, text)| serde_json::from_str(text).ok());
    let text: String = quoted.unwrap_or_else(|| line.trim().to_owned());
    if let Some((start, _)) = text.split_once("\" variable is not set") {
        let name = start.rsplit('"').next()?;
        return Some(format!("${name} is empty; give it a value with --env {name}=VALUE"));
    }
    if text.contains("remote resource is disabled") {
        return Some("it includes a remote file; copy that into the challenge's folder".into());
    }
    (!text.is_empty() && !text.contains("is obsolete")).then_some(text)
}
