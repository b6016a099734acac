//! What is done to the servers.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use kimo_tests::receiver::Receiver;
use kimo_tests::{Cluster, Daemon, Rival};
use tokio::time::sleep;

use crate::TTL_SECONDS;
use crate::history::History;
use crate::proxy::Proxy;

/// Longer than the Lease.
const FREEZE: Duration = Duration::from_secs(18);
const OUTAGE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillControllers,
    FreezeLeader,
    KillWebhook,
    KillApiServer,
    CompactEtcd,
    SilenceWatches,
    KillReceiver,
}

impl Fault {
    const ALL: [Self; 7] = [
        Self::KillControllers,
        Self::FreezeLeader,
        Self::KillWebhook,
        Self::KillApiServer,
        Self::CompactEtcd,
        Self::SilenceWatches,
        Self::KillReceiver,
    ];
}

pub(crate) struct Stage<'a> {
    cluster: &'a Cluster,
    controllers: [Rival; 2],
    proxy: &'a Proxy,
    receiver: &'a Receiver,
    history: &'a History,
}

impl<'a> Stage<'a> {
    /// Replaces the cluster's controller with two that go through `proxy`.
    pub(crate) async fn set(
        cluster: &'a Cluster,
        proxy: &'a Proxy,
        receiver: &'a Receiver,
        history: &'a History,
    ) -> Result<Self> {
        let kubeconfig = proxy.kubeconfig();
        let start = || cluster.start_rival_as(&kubeconfig, &[]);
        let controllers = [start().await?, start().await?];
        signal(cluster.controller(), "TERM")?;
        let stage = Self { cluster, controllers, proxy, receiver, history };
        stage.leader().await?;
        Ok(stage)
    }

    /// Every kind of fault once, in a random order.
    pub(crate) async fn round(&self, random: &mut Rng) -> Result<()> {
        let mut faults = Fault::ALL;
        random.shuffle(&mut faults);
        for fault in faults {
            sleep(Duration::from_millis(random.u64(2000..5000))).await;
            println!("{fault:?}");
            self.inflict(fault).await.with_context(|| format!("cannot recover from {fault:?}"))?;
        }
        Ok(())
    }

    async fn inflict(&self, fault: Fault) -> Result<()> {
        match fault {
            Fault::KillControllers => {
                restart(&self.controllers.each_ref().map(Rival::daemon)).await
            }
            Fault::KillWebhook => restart(&[self.cluster.webhook()]).await,
            Fault::KillApiServer => restart(&[self.cluster.control_plane().api_server()]).await,
            Fault::CompactEtcd => self.history.compact().await,
            Fault::FreezeLeader => {
                let leader = self.leader().await?;
                signal(leader, "STOP")?;
                sleep(FREEZE).await;
                signal(leader, "CONT")
            }
            Fault::SilenceWatches => {
                self.leader().await?;
                self.proxy.silence_watches(Duration::from_secs(TTL_SECONDS)).await;
                Ok(())
            }
            Fault::KillReceiver => {
                self.receiver.take_down();
                sleep(OUTAGE).await;
                self.receiver.bring_up().await
            }
        }
    }

    async fn leader(&self) -> Result<&Daemon> {
        let client = reqwest::Client::builder().no_proxy().build()?;
        for rival in self.controllers.iter().cycle().take(600) {
            let metrics = client.get(format!("{}/metrics", rival.admin_url())).send().await?;
            if metrics.text().await?.lines().any(|line| line == "kimo_leader 1") {
                return Ok(rival.daemon());
            }
            sleep(Duration::from_millis(200)).await;
        }
        anyhow::bail!("no controller has led for two minutes")
    }
}

async fn restart(servers: &[&Daemon]) -> Result<()> {
    for server in servers {
        server.kill();
    }
    sleep(OUTAGE).await;
    futures::future::try_join_all(servers.iter().map(|server| server.start())).await.map(drop)
}

fn signal(server: &Daemon, name: &str) -> Result<()> {
    let command = format!("kill -{name} {}", server.pid().context("it is not running")?);
    ensure!(Command::new("sh").args(["-c", &command]).status()?.success(), "{command} failed");
    Ok(())
}
