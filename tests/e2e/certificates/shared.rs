//! Two replicas that keep their own certificate.

use std::cell::Cell;
use std::process::Command;
use std::time::Duration;

use anyhow::ensure;
use futures::future::join_all;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::Secret;
use kimo_core::ChallengeTemplate;
use kimo_tests::{Balancer, Replica};
use kube::Api;
use kube::runtime::wait::await_condition;
use serde_json::json;

use super::{admin_page, handshake, wait_serving};
use crate::fixture::{Sandbox, eventually, instance};

const SECRET: &str = "kimo-webhook-tls";

struct Pair {
    replicas: [Replica; 2],
    balancer: Balancer,
    sandbox: Sandbox,
}

impl Pair {
    /// The replicas race for the Secret, and are ready before any configuration exists.
    async fn start(lifetime: &str) -> Self {
        let sandbox = Sandbox::private().await;
        sandbox.cluster.remove_admission().await.unwrap();
        sandbox.cluster.webhook().kill();
        let flags = [("cert-lifetime", lifetime.as_ref()), ("shutdown-delay", "3s".as_ref())];
        let replica = async || Replica::new(&sandbox.cluster, &flags).await.unwrap();
        let replicas = [replica().await, replica().await];
        tokio::try_join!(replicas[0].daemon.start(), replicas[1].daemon.start()).unwrap();
        let balancer = Balancer::start(&sandbox.cluster, &replicas).await.unwrap();
        let pair = Self { replicas, balancer, sandbox };

        pair.sandbox.kubectl().apply(&pair.balancer.configurations().unwrap()).await.unwrap();
        pair.wait_admitting().await;
        pair
    }

    async fn wait_admitting(&self) {
        eventually(async || {
            let bundle = self.bundle().await?;
            for replica in &self.replicas {
                handshake(replica, &bundle).await?;
                ensure!(admin_page(replica, "/readyz").await? == "ok\n", "it is not ready");
            }
            let reply = self.sandbox.create(instance("bad", json!({"ttlOverride": "soon"}))).await;
            ensure!(reply.body["message"].to_string().contains("invalid_ttl"), "{reply:?}");
            Ok(())
        })
        .await;
    }

    /// The bundle of both configurations.
    async fn bundle(&self) -> anyhow::Result<Vec<u8>> {
        let client = &self.sandbox.client;
        let mutating: MutatingWebhookConfiguration = Api::all(client.clone()).get("kimo").await?;
        let validating: ValidatingWebhookConfiguration =
            Api::all(client.clone()).get("kimo").await?;
        let bundle = mutating.webhooks.unwrap().remove(0).client_config.ca_bundle;
        let other = validating.webhooks.unwrap().remove(0).client_config.ca_bundle;
        ensure!(bundle.is_some() && bundle == other, "the bundles are empty or differ");
        Ok(bundle.unwrap().0)
    }

    async fn kubectl(&self, words: &str) {
        let words = words.split(' ').chain(["--namespace=kimo-system"]);
        self.sandbox.kubectl().stdout(words).await.unwrap();
    }

    /// Waits until both replicas serve the Secret's certificate, and that is not `old`.
    async fn wait_new_certificate(&self, old: &[u8]) -> Vec<u8> {
        let chain = |secret: &Secret| Some(secret.data.as_ref()?.get("tls.crt")?.0.clone());
        let is_new =
            |it: Option<&Secret>| it.and_then(chain).is_some_and(|it| it.len() > 99 && it != old);
        let secrets = Api::namespaced(self.sandbox.client.clone(), "kimo-system");
        let wait = await_condition(secrets, SECRET, is_new);
        let secret = tokio::time::timeout(Duration::from_secs(90), wait).await.unwrap().unwrap();
        let chain = chain(&secret.unwrap()).unwrap();
        for replica in &self.replicas {
            wait_serving(replica, &chain, pem::parse(&chain).unwrap().contents()).await;
        }
        chain
    }

    /// Runs `work` under a stream of writes, each of which must be accepted.
    async fn under_load(&self, work: impl Future<Output = ()>) {
        let is_done = &Cell::new(false);
        let writer = async |name: &str| {
            self.sandbox.template(name, json!({})).await;
            let mut count = 0;
            while !is_done.get() {
                count += 1;
                let patch = json!({"metadata": {"annotations": {"count": count.to_string()}}});
                self.sandbox.patch::<ChallengeTemplate>(name, patch).await.accepted();
                tokio::time::sleep(Duration::from_millis(40)).await;
            }
            assert!(count > 10, "only {count} writes");
        };
        let work = async {
            work.await;
            is_done.set(true);
        };
        tokio::join!(join_all(["a", "b", "c"].map(writer)), work);
    }

    async fn restart(&self, replica: &Replica) {
        let terminate = format!("kill -TERM {}", replica.daemon.pid().unwrap());
        assert!(Command::new("sh").args(["-c", &terminate]).status().unwrap().success());
        eventually(async || {
            ensure!(replica.daemon.pid().is_none(), "it still runs");
            Ok(())
        })
        .await;
        assert!(replica.daemon.exit_status().unwrap().success());
        replica.daemon.start().await.unwrap();
        handshake(replica, &self.bundle().await.unwrap()).await.unwrap();
    }

    fn writes(&self) -> usize {
        let writes = self.sandbox.cluster.control_plane().writes().unwrap();
        writes.iter().filter(|write| write.account == "kimo-webhook").count()
    }
}

#[tokio::test]
async fn no_write_fails_while_the_certificate_is_rotated_or_its_secret_lost() {
    let pair = Pair::start("50s").await;
    Box::pin(pair.under_load(async {
        let mut chain = pair.wait_new_certificate(&[]).await;
        for command in [
            format!("annotate secret {SECRET} kimo.io/rotate=1"),
            format!("delete secret {SECRET} --wait=false"),
        ] {
            pair.kubectl(&command).await;
            chain = pair.wait_new_certificate(&chain).await;
        }
        let renewed = pair.wait_new_certificate(&chain).await;
        eventually(async || {
            let bundle = pem::parse_many(pair.bundle().await?)?;
            ensure!(bundle == pem::parse_many(&renewed)?[1..], "an old authority is still trusted");
            Ok(())
        })
        .await;
    }))
    .await;

    let log = pair.replicas[0].daemon.log();
    for reason in ["Requested", "Due"] {
        assert!(log.contains(reason), "no rotation was {reason}:\n{log}");
    }
    assert!(!log.contains("PRIVATE KEY"));
}

#[tokio::test]
async fn bundles_come_back_and_a_rolling_restart_fails_no_write() {
    let pair = Pair::start("8760h").await;
    let chain = pair.wait_new_certificate(&[]).await;
    let bundle = pair.bundle().await.unwrap();
    let both = pair.balancer.configurations().unwrap().map(|it| it.to_string()).join("\n");
    for verb in ["apply", "replace", "replace --force"] {
        let kubectl = pair.sandbox.kubectl().stdin(both.clone());
        kubectl.stdout(verb.split(' ').chain(["--filename=-"])).await.unwrap();
        pair.wait_admitting().await;
        assert_eq!(pair.bundle().await.unwrap(), bundle, "after {verb}");
    }

    // One restart ahead of the count, as the audit log can be late with the last repair.
    pair.under_load(async {
        pair.restart(&pair.replicas[0]).await;
        let writes = pair.writes();
        pair.restart(&pair.replicas[1]).await;
        pair.restart(&pair.replicas[0]).await;
        assert_eq!(pair.writes(), writes, "a replica wrote with nothing to do");
    })
    .await;
    assert_eq!(pair.wait_new_certificate(&[]).await, chain);
}
