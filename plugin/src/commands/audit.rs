//! `kubectl kimo audit`

mod fix;
mod objects;

use clap::Args;
use kimo_client::{Error, PolicyIndex};
use kimo_core::Code;

use super::listing::warn_of_unreadable;
use super::policy::{read_namespaces, read_policies};
use crate::console;
use crate::failure::Failure;
use crate::options::{Format, Options};
use crate::view::audit::Report;
use fix::Fixer;

const EXAMPLES: &str = "\
Examples:
  # What in this namespace breaks today's policies?
  kubectl kimo audit

  # The whole cluster, for a script
  kubectl kimo audit -A -o json

  # Shorten the lives that are too long, after a question
  kubectl kimo audit --fix

Exit status: 1 if anything breaks a policy, also one that only warns. With --fix, 1 if any of that is left.";

/// List the templates, instances, teams and other objects that break today's policies
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Audit {
    /// Bring lives within the enforced maxLifetime, but leave each at least ten minutes
    #[arg(long)]
    fix: bool,
    /// With --fix, do not ask first
    #[arg(short, long, requires = "fix")]
    yes: bool,
}

impl Audit {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        if self.fix {
            options.connection.refuse_blanks()?;
        }
        let cluster = options.connection.open().await?;
        let client = &cluster.client;
        let namespace = (!options.connection.all_namespaces).then_some(cluster.namespace.as_str());

        let policies = read_policies(client).await?;
        let templates = console::wait_for(client.templates(namespace)).await?;
        let instances = console::wait_for(client.instances(namespace)).await?;
        // Last, so that only a namespace that has gone since can be missing.
        let index = PolicyIndex::new(policies.items, read_namespaces(client, namespace).await?);
        let kinds = console::wait_for(objects::kinds(client, &index, namespace)).await?;
        let objects =
            console::wait_for(Box::pin(objects::read(client, &kinds, &index, namespace))).await;

        let namespaces = index.namespaces().map(|name| (name, index.of(name)));
        let mut report =
            Report::of(namespaces, &templates.value.items, &instances.value.items, instances.now);
        if !kinds.is_empty() {
            report.add_objects(&objects.notable, objects.checked);
        }
        let unreadable =
            [policies.unreadable, templates.value.unreadable, instances.value.unreadable].concat();

        console::warn(&[templates.warnings, instances.warnings].concat());
        warn_of_unreadable(&unreadable);
        let unreadable = [unreadable, objects.failures].concat();
        if self.fix {
            let fixer = Fixer { client, index: &index, home: &objects.home };
            let left = Box::pin(fixer.run(&report, self.yes, instances.now, options)).await?;
            let noun = if left == 1 { "violation is" } else { "violations are" };
            verdict((left > 0).then(|| format!("{left} {noun} left")), unreadable)?;
            if report.is_clean() && options.format() == Format::Text {
                console::remark(&report.summary());
            }
            return Ok(());
        }
        let printed = console::print(&match options.format() {
            Format::Text => report.render(namespace.is_none()),
            Format::Json => report.json(),
        });
        // A closed pipe is no error, so it must not hide the verdict.
        verdict((!report.is_clean()).then(|| report.summary()), unreadable)?;
        printed?;
        if options.format() == Format::Text {
            console::remark(&report.summary());
        }
        Ok(())
    }
}

/// An audit passes if it saw everything and found nothing.
fn verdict(found: Option<String>, unreadable: Vec<Error>) -> Result<(), Failure> {
    if let Some(message) = found {
        return Err(Error::Refused { code: Code::PolicyViolation, message }.into());
    }
    let Some(error) = unreadable.into_iter().next() else { return Ok(()) };
    let advice = match error {
        Error::Forbidden(_) => "Nothing else breaks a policy. Ask for the right to list that kind.",
        _ => "Nothing else breaks a policy. Mend it, and audit again.",
    };
    Err(Failure::Advised { error, advice })
}
