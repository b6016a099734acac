//! The REST API while a queue grows and its players poll.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::join_all;
use kimo_core::Phase;
use kimo_tests::{Cluster, RestApi};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use crate::figure::Figure;
use crate::fleet::{Fleet, NAMESPACE};
use crate::sample::Sample;
use crate::usage;

const POLL_INTERVAL: Duration = Duration::from_secs(2);
const POLLS_EACH: u32 = 20;
const READS: usize = 500;
const WRITES: usize = 60;
/// Between two writes, so that the controller has dealt with the last.
const WRITE_GAP: Duration = Duration::from_millis(500);

/// One instance runs and all others wait for its slot, so that every answer has a queue position.
pub(crate) async fn run(players: u16) -> Result<Vec<Figure>> {
    let cluster = Cluster::start().await?;
    let mut fleet = Fleet::new(&cluster, NAMESPACE, "web", json!({"maxInstances": 1})).await?;
    let (names, api) = (fleet.names(players * 10), cluster.start_api(NAMESPACE).await?);
    let backend = Backend { http: reqwest::Client::builder().no_proxy().build()?, url: api.url() };
    fleet.launch(&names[..1], Phase::Running).await?;
    let mut present = 1;
    let mut grow_to = async |size: u16| {
        eprintln!("Creating up to {size} instances");
        fleet.launch(&names[present..size.into()], Phase::Pending).await?;
        present = size.into();
        usage::settle(&cluster).await
    };

    grow_to(players / 5).await?;
    let few = backend.launches("few").await?;
    grow_to(players).await?;
    let mut figures = vec![backend.polls(&names[..players.into()]).await?];
    grow_to(players * 2).await?;
    let (many, measure) =
        (backend.launches("many").await?, format!("A REST launch among {}", players * 2));
    figures.push(Figure::compare(
        measure,
        &format!("among {}", players / 5),
        [&many, &few],
        50,
        1.1,
    ));
    figures.extend(backend.crowd(&names[..players.into()]).await?);
    grow_to(players * 10).await?;
    figures.push(backend.polls(&names).await?);
    Ok(figures)
}

struct Backend {
    http: reqwest::Client,
    url: String,
}

impl Backend {
    async fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value> {
        let request = self.http.request(method, format!("{}/api/v1/{path}", self.url));
        let body = body.map(|body| body.to_string()).unwrap_or_default();
        let response = request.bearer_auth(RestApi::KEY).body(body).send().await?;
        let (status, text) = (response.status(), response.text().await?);
        ensure!(status.is_success(), "{path}: {status} {text}");
        Ok(serde_json::from_str(&text)?)
    }

    /// As CTFd asks. Each team is named as its instance is.
    async fn poll(&self, team: &str) -> Result<()> {
        let found =
            self.call(Method::GET, &format!("instances?challenge=web&team={team}"), None).await?;
        ensure!(found[0]["metadata"]["name"] == team && found[1].is_null(), "{team} got {found}");
        Ok(())
    }

    async fn polls(&self, names: &[String]) -> Result<Figure> {
        let name = |number: usize| &names[number * names.len() / READS];
        let get = async |number| {
            self.call(Method::GET, &format!("instances/{}", name(number)), None).await.map(drop)
        };
        let by_name = Sample::of(READS, get).await?;
        let polls = Sample::of(READS, async |number| self.poll(name(number)).await).await?;
        let measure = format!("A poll by challenge and team among {}", names.len());
        Ok(Figure::compare(measure, "a read by name", [&polls, &by_name], 50, 2.0))
    }

    async fn writes(
        &self,
        method: Method,
        path: &str,
        body: impl Fn(usize) -> Value,
    ) -> Result<Sample> {
        let mut times = Vec::new();
        for number in 0..WRITES {
            sleep(WRITE_GAP).await;
            let began = chrono::Utc::now();
            self.call(method.clone(), path, Some(body(number))).await?;
            times.push(chrono::Utc::now() - began);
        }
        Sample::new(times)
    }

    async fn launches(&self, prefix: &str) -> Result<Sample> {
        let order = |number| json!({"template": "web", "team": format!("{prefix}{number}")});
        self.writes(Method::POST, "instances", order).await
    }

    /// Every player polls on time, evenly spread, while the first one extends.
    async fn crowd(&self, teams: &[String]) -> Result<[Figure; 2]> {
        eprintln!("Timing extensions, in calm and while {} players poll", teams.len());
        let path = format!("instances/{}/extend", teams[0]);
        let extend = || self.writes(Method::PATCH, &path, |_| json!({"by": "1m"}));
        let calm = extend().await?;

        let (began, count) = (Instant::now(), u32::try_from(teams.len())?);
        let play = async |(number, team): (u32, &String)| {
            let mut outcomes = Vec::new();
            for round in 0..POLLS_EACH {
                sleep_until(began + POLL_INTERVAL * round + POLL_INTERVAL * number / count).await;
                let sent = chrono::Utc::now();
                outcomes.push(self.poll(team).await.map(|()| chrono::Utc::now() - sent));
            }
            outcomes
        };
        let (outcomes, busy) = tokio::join!(join_all((0..).zip(teams).map(play)), extend());
        let times: Vec<_> = outcomes.into_iter().flatten().flatten().collect();
        let failed = count * POLLS_EACH - u32::try_from(times.len())?;
        let result = format!("{failed} failed; {}", Sample::new(times)?);
        let polls =
            Figure::new(format!("{count} players poll every {POLL_INTERVAL:?}"), result, "");
        let measure = format!("An extension while {count} players poll");
        Ok([
            polls.aiming("no error", failed.into(), None, 0.0),
            Figure::compare(measure, "in calm", [&busy?, &calm], 50, 2.0),
        ])
    }
}
