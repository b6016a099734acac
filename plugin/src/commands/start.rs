//! What `launch` and `fork` share: who the new instance is for, and waiting until it is ready.

use std::ops::ControlFlow;
use std::time::Duration;

use clap::Args;
use kimo_client::{Client, Error, Reply};
use kimo_core::operations::Launch;
use kimo_core::{ChallengeInstance, Code, duration};
use kube::ResourceExt;
use tokio::time::{Instant, timeout};

use crate::failure::Failure;
use crate::options::{Format, Options};
use crate::{console, view};

const NO_TEMPLATE: &str = "See `kubectl kimo templates`, and check -n.";

#[derive(Debug, Args)]
pub(super) struct Start {
    /// The team, as any printable text
    #[arg(long)]
    team: String,
    /// The player, as any printable text
    #[arg(long)]
    player: Option<String>,
    /// Its whole life, instead of the template's TTL; 0s for no limit
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    ttl: Option<String>,
    /// End at this time, instead of after a TTL
    #[arg(long, value_name = "TIME", conflicts_with = "ttl")]
    expires_at: Option<String>,
    /// Wait until it is ready, and print its endpoint
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long; 0s for never
    #[arg(long, value_name = "DURATION", requires = "wait", default_value = "15m")]
    #[arg(value_parser = wait_timeout)]
    timeout: Duration,
}

impl Start {
    pub(super) fn launch(&self) -> Launch {
        let mut launch = Launch::for_team(&self.team);
        launch.player = self.player.clone().unwrap_or_default();
        launch.ttl.clone_from(&self.ttl);
        launch.expires_at.clone_from(&self.expires_at);
        launch
    }

    pub(super) async fn report(
        &self,
        outcome: Result<Reply<ChallengeInstance>, Error>,
        client: &Client,
        options: &Options,
    ) -> Result<(), Failure> {
        let Reply { value: new, warnings, now } = outcome.map_err(|error| match error {
            Error::Refused { code: Code::NotFound, .. } => {
                Failure::Advised { error, advice: NO_TEMPLATE }
            }
            other => other.into(),
        })?;
        console::warn(&warnings);
        let launched = view::batch::line(&new, "launched");
        if !self.wait {
            return Ok(console::print(&match options.format() {
                Format::Text => launched,
                Format::Json => view::json::instance(&new, now),
            })?);
        }

        console::remark(launched.trim_end());
        let began = Instant::now();
        let ready = self.await_start(client, &new).await?;
        match (options.format(), &ready.status().endpoint) {
            (Format::Json, _) => {
                console::print(&view::json::instance(&ready, now + began.elapsed()))?;
            }
            (Format::Text, Some(endpoint)) => {
                console::print(&(view::text::escape(endpoint) + "\n"))?;
            }
            (Format::Text, None) => {
                console::remark(&format!(
                    "{}: {}, with no endpoint",
                    new.name_any(),
                    ready.phase()
                ));
            }
        }
        Ok(())
    }

    /// Says each new thing that holds the instance up, until it has started.
    async fn await_start(
        &self,
        client: &Client,
        new: &ChallengeInstance,
    ) -> Result<ChallengeInstance, Error> {
        let name = new.name_any();
        let mut holdup = state(new);
        let followed = client.follow(new, |seen| {
            if seen.is_over() || seen.status().started_at.is_some() {
                return ControlFlow::Break(seen.clone());
            }
            if state(seen) != holdup {
                holdup = state(seen);
                console::remark(&format!("{name}: {holdup}"));
            }
            ControlFlow::Continue(())
        });
        let (code, fate) = match timeout(self.timeout, followed).await.ok().transpose()? {
            Some(Some(seen)) if seen.phase().is_terminal() => {
                (Code::InstanceExpired, format!("ended before it was ready: {}", state(&seen)))
            }
            Some(Some(seen)) if !seen.is_deleted() => return Ok(seen),
            Some(_) => (Code::InstanceExpired, "was deleted before it was ready".to_owned()),
            None => {
                (Code::NotStarted, format!("was not ready within --timeout, and stays: {holdup}"))
            }
        };
        Err(Error::Refused { code, message: format!("the instance {name:?} {fate}") })
    }
}

/// The phase, and why the instance is in it.
pub(super) fn state(instance: &ChallengeInstance) -> String {
    let status = instance.status();
    let reason = status.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    let message = status.message.as_deref().unwrap_or("the controller has not seen it yet");
    format!("{}{reason}: {message}", instance.phase())
}

pub(super) fn wait_timeout(text: &str) -> Result<Duration, String> {
    let span = duration::parse(text).map_err(|error| format!("it {error}"))?;
    Ok(span.to_std().ok().filter(|span| !span.is_zero()).unwrap_or(Duration::MAX))
}
