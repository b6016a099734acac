//! How long it takes until many instances with one deadline are gone.

use anyhow::{Result, ensure};
use chrono::{SubsecRound, TimeDelta, Utc};
use kimo_core::Phase;
use kimo_tests::Cluster;
use kube::api::{DeleteParams, Patch, PatchParams};
use serde_json::json;

use crate::figure::Figure;
use crate::fleet::{Fleet, concurrently, sleep_until};
use crate::usage::{self, Span};

pub(crate) async fn run(size: u16) -> Result<Vec<Figure>> {
    let spans = [by_kimo(size).await?, by_hand(size).await?];
    let measure = format!("{size} with one deadline, until all are gone");
    Ok(vec![Figure::race(measure, "bare status writes and deletes", spans, 1.3)])
}

async fn by_kimo(size: u16) -> Result<Span> {
    let cluster = Cluster::start().await?;
    let (mut fleet, names) = Fleet::running(&cluster, size).await?;
    let lead = TimeDelta::seconds(5) + TimeDelta::milliseconds(45) * i32::from(size);
    let deadline = (Utc::now() + lead).trunc_subsecs(0);
    concurrently(&names, async |name| fleet.set_time(name, "expiresAt", deadline).await).await?;
    usage::settle(&cluster).await?;
    ensure!(Utc::now() < deadline, "setting the deadline took until after it");
    sleep_until(deadline).await;
    Span::of(&cluster, all_gone(&mut fleet, &names)).await
}

async fn by_hand(size: u16) -> Result<Span> {
    let cluster = Cluster::start().await?;
    let (mut fleet, names) = Fleet::running(&cluster, size).await?;
    cluster.controller().kill();
    let expired = Patch::Merge(json!({"status": {"phase": Phase::Expired}}));
    Span::of(&cluster, async {
        concurrently(&names, async |name| {
            fleet.api.patch_status(name, &PatchParams::default(), &expired).await?;
            fleet.api.delete(name, &DeleteParams::background()).await?;
            Ok(())
        })
        .await?;
        all_gone(&mut fleet, &names).await
    })
    .await
}

async fn all_gone(fleet: &mut Fleet, names: &[String]) -> Result<()> {
    fleet.first_seen(names, |instance| instance.is_none()).await.map(drop)
}
