//! `kubectl kimo import`

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::failure::Failure;
use crate::import::convert::{Imported, convert};
use crate::import::input;
use crate::import::notes::{Level, Notes};
use crate::import::settings::Settings;
use crate::options::{Format, Options};
use crate::{console, usage, view};

const EXAMPLES: &str = "\
Examples:
  # Print the manifests for a challenge. This needs no cluster
  kubectl kimo import web/shop --registry registry.example.org/ctf

  # With a flag for each team, and the internet for its bot
  kubectl kimo import web/shop --registry registry.example.org/ctf --per-team-flag --internet

  # A Dockerfile that does not say where it listens
  kubectl kimo import pwn/echo/Dockerfile --registry localhost --expose 1337=tls

Guesses, dropped keys and the commands that build the images go to standard error.";

/// Turn a compose file or a Dockerfile into manifests
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Import {
    /// A compose file, a Dockerfile, or a folder with either
    path: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

impl Import {
    pub(super) fn run(self, options: &Options) -> Result<(), Failure> {
        if options.connection.all_namespaces {
            return Err(usage::misuse("each object is in one namespace; use -n, not -A").into());
        }
        let mut notes = Notes::default();
        let Imported { mut manifests, commands } =
            match input::read(&self.path, &self.settings, &mut notes) {
                Ok(challenge) => convert(&challenge, &self.settings, &mut notes),
                Err(problem) => {
                    notes.add(Level::Refusal, problem);
                    Imported::default()
                }
            };
        for line in notes.lines() {
            console::remark(&line);
        }
        if notes.has_refusal() {
            return Err(Failure::Reported(1));
        }
        if !commands.is_empty() {
            console::remark("Build the images with:");
        }
        for command in commands {
            console::remark(&format!("  {command}"));
        }
        if let Some(namespace) = options.connection.given_namespace() {
            for manifest in &mut manifests {
                manifest["metadata"]["namespace"] = namespace.as_str().into();
            }
        }
        Ok(console::print(&match options.format() {
            Format::Text => view::manifests::render(&manifests),
            Format::Json => {
                view::json::render(&json!({"apiVersion": "v1", "kind": "List", "items": manifests}))
            }
        })?)
    }
}
