//! `kubectl kimo doctor`

mod live;

use chrono::Utc;
use clap::Args;
use futures::future::try_join_all;
use kimo_client::{Client, Error, Webhook};
use kimo_core::{ChildKind, schema};
use kube::ResourceExt;

use crate::connection::{Cluster, Connection};
use crate::diagnosis::{self, Check, Finding, Verdict, rbac};
use crate::diagnosis::{
    admission, certificate, clock, controller, definitions, isolation, permissions, receivers,
};
use crate::failure::Failure;
use crate::options::{Format, Options};
use crate::{console, view};

const EXAMPLES: &str = "\
Examples:
  # Is all well, and what may I do in this namespace?
  kubectl kimo doctor

  # Are instances really isolated on this cluster?
  kubectl kimo doctor --live -n ctf

  # Look for a stalled controller in every namespace
  kubectl kimo doctor -A

  # What may someone else do?
  kubectl kimo doctor -n ctf --as alice

Exit status: 1 if a check fails. A warning or a skipped check does not count.";

/// Check the installation, your rights and the clock, and say how to mend each
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Doctor {
    /// Also test the network, with two short-lived instances and a pod. Without it, nothing is stored
    #[arg(long)]
    live: bool,
}

impl Doctor {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        let findings =
            match console::wait_for(Box::pin(examine(&options.connection, self.live))).await {
                Ok(findings) => findings,
                Err(usage @ Failure::Usage(_)) => return Err(usage),
                Err(failure) => diagnosis::without_cluster(&failure),
            };
        let printed = console::print(&match options.format() {
            Format::Text => view::doctor::render(&findings),
            Format::Json => view::doctor::json(&findings),
        });
        // A closed pipe is no error, so it must not hide the verdict.
        if findings.iter().any(|(_, finding)| finding.verdict == Verdict::Failed) {
            return Err(Failure::Reported(1));
        }
        Ok(printed?)
    }
}

async fn examine(connection: &Connection, is_live: bool) -> Result<Vec<(Check, Finding)>, Failure> {
    let Cluster { client, namespace } = connection.open().await?;
    let client = &client.without_retries();
    let scope = (!connection.all_namespaces).then_some(namespace.as_str());

    let asked = Utc::now();
    let version = client.kubernetes_version().await?;
    let clock = clock::judge(asked..=Utc::now(), version.now);

    let wanted = schema::crds();
    let crds = wanted.iter().map(async |crd| client.crd(&crd.name_any()).await);
    let rights = permissions::NEEDS.iter().map(|need| client.may(need.right(scope)));
    let (crds, rights, webhooks, dry_run, instances, templates) = tokio::join!(
        try_join_all(crds),
        try_join_all(rights),
        client.webhooks(),
        client.try_bad_ttl(&namespace),
        client.instances(scope),
        client.templates(scope),
    );

    let crds = match (crds, &instances) {
        // This much shows without the right to read definitions.
        (Err(_), Err(Error::NotInstalled)) => Finding::of_failure(&Error::NotInstalled.into()),
        (crds, _) => Finding::about(&crds, |crds| definitions::judge(&wanted, crds)),
    };
    let templates = templates.map(|reply| reply.value.items).unwrap_or_default();
    let controller = Finding::about(&instances, |reply| {
        controller::judge(&reply.value.items, &templates, reply.now)
    });
    // After the instances, each of which became live only once the policy was there.
    let policies = client.default_deny_policies(scope).await;
    let isolation = Finding::about(&instances, |reply| {
        Finding::about(&policies, |policies| isolation::judge(policies, &reply.value.items))
    });
    let home = Webhook::home(webhooks.as_deref().unwrap_or_default());
    let controller = match client.controller_lease(home).await {
        Ok(lease) if controller.verdict != Verdict::Failed => {
            controller::judge_lease(&lease.value, lease.now)
        }
        _ => controller,
    };
    let receivers = Finding::about(&client.receivers(home).await, |reply| {
        receivers::judge(&reply.value, reply.now)
    });
    let mut findings = vec![
        (
            Check::Cluster,
            Finding::ok(format!("Kubernetes {} at {}", version.value, client.server())),
        ),
        (Check::Crds, crds),
        (Check::Admission, Finding::about(&webhooks, |hooks| admission::judge(hooks, &wanted))),
        (Check::Webhook, admission::judge_dry_run(dry_run)),
        (
            Check::Certificate,
            Finding::about(&webhooks, |hooks| certificate::judge(hooks, version.now)),
        ),
        (Check::Controller, controller),
        (Check::Rbac, rbac::judge(&review_controller(client, home, &namespace).await, &templates)),
        (Check::Isolation, isolation),
        (Check::Receivers, receivers),
        (Check::Permissions, Finding::about(&rights, |granted| permissions::judge(granted, scope))),
        (Check::Clock, clock),
    ];
    if is_live {
        let trial = live::Trial { client, namespace: &namespace, home, now: version.now };
        findings.extend(diagnosis::live::CHECKS.into_iter().zip(trial.run().await));
    }
    Ok(findings)
}

/// Asks the API server about each right that the controller in `home` needs to serve `namespace`.
async fn review_controller(
    client: &Client,
    home: &str,
    namespace: &str,
) -> Result<Vec<rbac::Review>, Error> {
    let mut routes = Vec::new();
    for kind in ChildKind::ROUTES {
        let definition = format!("{}.{}", kind.plural(), kind.group());
        if !ChildKind::CRD_ROUTES.contains(&kind) || client.crd(&definition).await?.is_some() {
            routes.push(kind);
        }
    }
    let review = async |rule: rbac::Rule| {
        let mut denied = Vec::new();
        for right in rule.rights(namespace) {
            if !client.account_may(home, rbac::ACCOUNT, right).await? {
                denied.push(right.verb.to_owned());
            }
        }
        Ok((rule, denied))
    };
    try_join_all(rbac::rules(&routes).into_iter().map(review)).await
}
