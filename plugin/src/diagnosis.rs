//! What `doctor` makes of what it has read, as pure functions.

pub(crate) mod admission;
pub(crate) mod certificate;
pub(crate) mod clock;
pub(crate) mod controller;
pub(crate) mod definitions;
pub(crate) mod isolation;
pub(crate) mod live;
pub(crate) mod permissions;
pub(crate) mod rbac;
pub(crate) mod receivers;

#[cfg(test)]
mod tests;

use kimo_client::Error;

use crate::failure::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Check {
    Cluster,
    Crds,
    Admission,
    Webhook,
    Certificate,
    Controller,
    Rbac,
    Isolation,
    Receivers,
    Permissions,
    Clock,
    Endpoint,
    Separation,
    Egress,
    Dns,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Ok,
    /// It works, but not for long or not in full.
    Warning,
    Failed,
    /// The check could not be made.
    Skipped,
    /// It was made, and there is no evidence either way.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Finding {
    pub(crate) verdict: Verdict,
    pub(crate) summary: String,
    pub(crate) details: Vec<String>,
    pub(crate) remedy: Option<&'static str>,
}

impl Finding {
    pub(crate) fn ok(summary: impl Into<String>) -> Self {
        Self::new(Verdict::Ok, summary)
    }

    /// Judges what was read, or says why it could not be.
    pub(crate) fn about<T>(read: &Result<T, Error>, judge: impl FnOnce(&T) -> Self) -> Self {
        read.as_ref().map_or_else(Self::of_error, judge)
    }

    pub(crate) fn of_failure(failure: &Failure) -> Self {
        Self { remedy: failure.advice(), ..Self::new(Verdict::Failed, failure.to_string()) }
    }

    fn of_error(error: &Error) -> Self {
        match error {
            Error::Forbidden(message) => {
                // The API server says `… is forbidden: User "…" cannot list resource "…" in API …`.
                let lack = message.split_once("\" cannot ").map(|(_, lack)| {
                    format!("you may not {}", lack.split(" in API group").next().unwrap_or(lack))
                });
                Self::new(Verdict::Skipped, lack.unwrap_or_else(|| message.clone()))
            }
            Error::NotInstalled => Self::new(Verdict::Skipped, "it needs the CRDs"),
            other => Self::of_failure(&other.clone().into()),
        }
    }

    fn new(verdict: Verdict, summary: impl Into<String>) -> Self {
        Self { verdict, summary: summary.into(), details: Vec::new(), remedy: None }
    }

    fn with_details(self, details: Vec<String>) -> Self {
        Self { details, ..self }
    }

    fn with_remedy(self, remedy: &'static str) -> Self {
        Self { remedy: Some(remedy), ..self }
    }
}

/// The findings when not even the first request is answered.
pub(crate) fn without_cluster(failure: &Failure) -> Vec<(Check, Finding)> {
    use Check::{
        Admission, Certificate, Clock, Controller, Crds, Isolation, Permissions, Rbac, Receivers,
        Webhook,
    };
    let rest = [
        Crds,
        Admission,
        Webhook,
        Certificate,
        Controller,
        Rbac,
        Isolation,
        Receivers,
        Permissions,
        Clock,
    ]
    .map(|check| (check, Finding::new(Verdict::Skipped, "it needs the cluster")));
    [(Check::Cluster, Finding::of_failure(failure))].into_iter().chain(rest).collect()
}

/// The first few of what may be thousands.
fn first_few(mut lines: Vec<String>) -> Vec<String> {
    const SHOWN: usize = 5;
    if lines.len() > SHOWN + 1 {
        let more = lines.split_off(SHOWN).len();
        lines.push(format!("and {more} more"));
    }
    lines
}
