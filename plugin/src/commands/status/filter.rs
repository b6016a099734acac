//! The filters that the API server cannot apply, as they are not about labels.

use chrono::TimeDelta;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, Phase, duration};

use crate::view::life;

const PHASES: [Phase; 8] = [
    Phase::Pending,
    Phase::Creating,
    Phase::Running,
    Phase::Unhealthy,
    Phase::Expiring,
    Phase::Finished,
    Phase::Expired,
    Phase::Failed,
];

#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct StatusFilter {
    /// Only the instances in one of these phases, separated by commas
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = phase())]
    pub(super) phase: Vec<Phase>,
    /// Only the instances that have at most this much time left, such as 10m
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true, value_parser = duration::parse)]
    pub(super) expiring_within: Option<TimeDelta>,
    /// Only the instances whose pods are older than their template, files or flag
    #[arg(long)]
    pub(super) outdated: bool,
}

impl StatusFilter {
    pub(super) fn takes(&self, instance: &ChallengeInstance, now: Time) -> bool {
        (self.phase.is_empty() || self.phase.contains(&instance.phase()))
            && (!self.outdated || life::is_outdated(instance))
            && self.expiring_within.is_none_or(|span| life::ends_within(instance, span, now))
    }
}

fn phase() -> impl TypedValueParser<Value = Phase> {
    PossibleValuesParser::new(PHASES.map(Phase::as_str)).try_map(|text| {
        let is_meant = |phase: &Phase| phase.as_str().eq_ignore_ascii_case(&text);
        PHASES.into_iter().find(is_meant).ok_or("no such phase")
    })
}
