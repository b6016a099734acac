//! `kubectl kimo restore`

use std::path::PathBuf;

use clap::Args;
use kimo_client::Error;
use kimo_core::admission::Write;
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, Code, InstanceSpec, RuleContext};
use kube::Resource;
use serde::Deserialize;

use crate::failure::Failure;
use crate::manifests::{self, Problem};
use crate::options::Options;
use crate::usage;
use crate::{console, near_miss};

const EXAMPLES: &str = "\
The snapshot must be of the same template. The instance keeps its team and its deadline.

Examples:
  # Go back to what `kubectl kimo snapshot` saved
  kubectl kimo restore web-alpha -f web-alpha.yaml";

/// Give an instance the env of a snapshot, and a fresh pod
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Restore {
    /// The instance
    #[arg(value_parser = usage::instance_name())]
    name: String,
    /// The snapshot, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: PathBuf,
}

impl Restore {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        let snapshot = self.read().map_err(|problem| Error::Refused {
            code: Code::InvalidRequest,
            message: self.locate(&problem),
        })?;
        let (cluster, seen) = near_miss::look_up(&self.name, options).await?;
        let request = cluster.client.restore(&seen.value, &snapshot, seen.now);
        let reply = console::wait_for(request).await?;
        super::restart::report(&reply, "restored and restarting; its deadline stays", options)
    }

    fn read(&self) -> Result<InstanceSpec, Problem> {
        let mut documents = Vec::new();
        for source in manifests::sources(std::slice::from_ref(&self.filename)) {
            let contents = source.read()?;
            console::warn(&contents.warnings.iter().map(|w| self.locate(w)).collect::<Vec<_>>());
            documents.extend(contents.manifests);
        }
        match documents.as_slice() {
            [only] if only.object["kind"] == *ChallengeInstance::kind(&()) => {
                // A misspelt `env` would read as none, and clear the instance's.
                let write = Write::new(&only.object, None);
                write.mutate(RuleContext::status_only(), Time::default()).map_err(|refusal| {
                    let error = &refusal.errors()[0];
                    let message = format!("{} {}", error.field, error.problem);
                    Problem { line: Some(only.line_of(&error.field)), message }
                })?;
                InstanceSpec::deserialize(&only.object["spec"]).map_err(|error| Problem {
                    line: Some(only.line_of("spec")),
                    message: format!("the spec cannot be read: {error}"),
                })
            }
            _ => Err(Problem {
                line: None,
                message: "it must hold one ChallengeInstance and nothing else, as \
                          `kubectl kimo snapshot` prints it"
                    .to_owned(),
            }),
        }
    }

    fn locate(&self, Problem { line, message }: &Problem) -> String {
        let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
        format!("the snapshot \"{}\"{line}: {message}", self.filename.display())
    }
}
