//! `kubectl kimo validate`

mod catalog;
mod envelope;
mod marks;
mod review;

use std::path::PathBuf;

use chrono::Utc;
use clap::Args;

use crate::failure::Failure;
use crate::options::{Options, Output};
use crate::usage;
use crate::{console, manifests};
use catalog::Catalog;
use review::Review;

const INVALID: u8 = 1;
const NO_VERDICT: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  # Would the cluster accept these? This needs no cluster
  kubectl kimo validate -f challenges -f policy.yaml

  # In a pull request, for a folder that Argo CD or Flux applies
  kubectl kimo validate -f challenges --tracked -o github

  # Standard input, against the cluster's policies, templates and sets
  kubectl kimo validate -f - --cluster

Exit status: 0 if all is valid, 1 if an object is not, 2 if a file or the cluster cannot be read.";

/// Check manifests as admission would, with the file and line of each fault
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Validate {
    /// A file, a folder of .yaml, .yml and .json files, or - for standard input. May be repeated
    #[arg(short, long, required = true, num_args = 1.., value_name = "PATH")]
    filename: Vec<PathBuf>,
    /// Take the policies, templates, rounds and namespace labels that the files lack from the
    /// cluster: the context's, or the kubeconfig's cluster of this name
    // This stands in for the global flag of the same id, which gets its value.
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "")]
    cluster: Option<String>,
    /// Judge instances as applied by Helm or a GitOps tool, for which a time that has passed is no fault
    #[arg(long)]
    tracked: bool,
    /// Folders are always searched in full. This is for fingers that are used to kubectl
    #[arg(short = 'R', long, hide = true)]
    recursive: bool,
}

impl Validate {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        if options.connection.all_namespaces {
            return Err(usage::misuse("each object is in one namespace; use -n, not -A").into());
        }
        let review = Box::pin(self.review(options)).await.map_err(|failure| {
            failure.report();
            Failure::Reported(NO_VERDICT)
        })?;
        let report = review.into_report();
        let printed = console::print(&match options.output {
            Output::Json => report.json(),
            Output::Github => report.github(),
            _ => report.text(),
        });
        // A closed pipe is no error, so it must not hide the verdict.
        if report.has_unreadable() {
            return Err(Failure::Reported(NO_VERDICT));
        }
        if !report.is_valid() {
            return Err(Failure::Reported(INVALID));
        }
        Ok(printed?)
    }

    async fn review(&self, options: &Options) -> Result<Review, Failure> {
        let cluster =
            if self.cluster.is_some() { Some(options.connection.open().await?) } else { None };
        let namespace = match &cluster {
            Some(cluster) => cluster.namespace.clone(),
            None => options.connection.namespace_without_kubeconfig(),
        };
        let mut review = Review::new(namespace, self.tracked);
        for source in manifests::sources(&self.filename) {
            review.add(&source, source.read());
        }
        let mut catalog = match &cluster {
            Some(cluster) => Catalog::of_cluster(&cluster.client, review.namespaces()).await?,
            None => Catalog::empty(Utc::now()),
        };
        review.judge(&mut catalog);
        review.judge_marks(&catalog, cluster.as_ref().map(|cluster| &cluster.client)).await?;
        Ok(review)
    }
}
