//! `kubectl kimo audit`

use std::collections::BTreeMap;
use std::sync::Arc;

use clap::Args;
use kimo_client::Error;
use kimo_core::Code;
use kimo_core::context::Policies;

use super::listing::warn_of_unreadable;
use super::policy::{read, read_labels, read_policies};
use crate::console;
use crate::failure::Failure;
use crate::options::{Format, Options};
use crate::view::audit::Report;

const EXAMPLES: &str = "\
Examples:
  # What in this namespace breaks today's policies?
  kubectl kimo audit

  # The whole cluster, for a script
  kubectl kimo audit -A -o json

Exit status: 1 if anything breaks a policy, also one that only warns.";

/// List the templates, instances and teams that break today's policies
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Audit {}

impl Audit {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        let cluster = options.connection.open().await?;
        let client = &cluster.client;
        let namespace = (!options.connection.all_namespaces).then_some(cluster.namespace.as_str());

        let policies = read_policies(client).await?;
        let templates = console::wait_for(client.templates(namespace)).await?;
        let instances = console::wait_for(client.instances(namespace)).await?;
        // Last, so that only a namespace that has gone since can be missing.
        let labels = if let Some(name) = namespace {
            BTreeMap::from([(name.to_owned(), read_labels(client, name).await?)])
        } else {
            let advice = "Policies select namespaces by their labels. Use -n, or ask an \
                          administrator for the right to list namespaces.";
            read(client.labels_by_namespace(), advice).await?
        };

        let all: Vec<_> = policies.items.into_iter().map(Arc::new).collect();
        let namespaces = (labels.iter())
            .map(|(name, labels)| (name.as_str(), Policies::of(all.iter().cloned(), labels)));
        let report =
            Report::of(namespaces, &templates.value.items, &instances.value.items, instances.now);
        let unreadable =
            [policies.unreadable, templates.value.unreadable, instances.value.unreadable].concat();

        console::warn(&[templates.warnings, instances.warnings].concat());
        warn_of_unreadable(&unreadable);
        let printed = console::print(&match options.format() {
            Format::Text => report.render(namespace.is_none()),
            Format::Json => report.json(),
        });
        // A closed pipe is no error, so it must not hide the verdict.
        verdict(&report, unreadable)?;
        printed?;
        if options.format() == Format::Text {
            console::remark(&report.summary());
        }
        Ok(())
    }
}

/// An audit passes if it saw everything and found nothing.
fn verdict(report: &Report, unreadable: Vec<Error>) -> Result<(), Failure> {
    if !report.is_clean() {
        return Err(
            Error::Refused { code: Code::PolicyViolation, message: report.summary() }.into()
        );
    }
    let advice = "Nothing else breaks a policy. Mend it, and audit again.";
    unreadable.into_iter().next().map_or(Ok(()), |error| Err(Failure::Advised { error, advice }))
}
