//! How a command on many instances is going, and how it went.

use kimo_client::{Effect, Error};
use kimo_core::{ChallengeInstance, Code};
use kube::ResourceExt;
use serde::Serialize;
use serde_json::{Value, json};

use super::text;

const BAR_WIDTH: usize = 30;
/// How many names a question spells out.
const LISTED: usize = 10;

/// An instance on which the command failed, or which it skipped.
#[derive(Serialize)]
pub(crate) struct Miss {
    namespace: Option<String>,
    name: Option<String>,
    code: &'static str,
    message: String,
    /// The name as lines spell it, with the namespace if there are several.
    #[serde(skip)]
    subject: Option<String>,
    /// Whether the instance has ended or is gone, so that no second try can succeed.
    #[serde(skip)]
    has_ended: bool,
}

impl Miss {
    pub(crate) fn of(namespace: &str, name: &str, prefix: &str, error: &Error) -> Self {
        let subject = Some(format!("{prefix}{name}"));
        let (namespace, name) =
            (Some(namespace.to_owned()).filter(|it| !it.is_empty()), Some(name.to_owned()));
        Self { namespace, name, subject, ..Self::unread(error) }
    }

    /// For an instance that only the message names.
    pub(crate) fn unread(error: &Error) -> Self {
        let (code, message) = (error.code(), error.to_string());
        let has_ended =
            matches!(error, Error::Gone(_) | Error::Refused { code: Code::InstanceExpired, .. });
        Self { namespace: None, name: None, code, message, subject: None, has_ended }
    }

    pub(crate) fn line(&self) -> String {
        let subject = self.subject.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        format!("error: {}: {subject}{}", self.code, self.message)
    }
}

pub(crate) fn instances(count: usize) -> String {
    counted(count, "instance")
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// One line on what was done to an instance.
pub(crate) fn line(instance: &ChallengeInstance, done: &str) -> String {
    text::escape(&format!("{}: {done}", instance.name_any())) + "\n"
}

/// A rendered line, which says so if it is only a forecast.
pub(crate) fn mark(line: &str, effect: Effect) -> String {
    match effect {
        Effect::Store => line.to_owned(),
        Effect::DryRun => format!("{} (dry run)\n", line.trim_end()),
    }
}

pub(crate) fn progress(done: usize, total: usize) -> String {
    let filled = "#".repeat(BAR_WIDTH * done / total.max(1));
    format!("[{filled:-<BAR_WIDTH$}] {done}/{total}")
}

pub(crate) fn not_started(skipped: &[Miss]) -> String {
    let mut names: Vec<_> = skipped.iter().filter_map(|miss| miss.subject.clone()).collect();
    names.sort();
    format!("Skipped {} that had not started.", roll(&names))
}

pub(crate) fn summary(total: usize, noun: &str, misses: &[Miss], effect: Effect) -> String {
    let done = format!("{} of {}", total - misses.len(), counted(total, noun));
    if effect == Effect::DryRun {
        return format!("It would succeed for {done}. Nothing was changed.");
    }
    let ended = misses.iter().filter(|miss| miss.has_ended).count();
    let late = if ended == 0 { String::new() } else { format!("; {ended} had ended") };
    // Repeating the whole command is harmless only if it changed no instance.
    let advice = match ended {
        _ if ended == misses.len() || misses.len() == total => "",
        0 => " To try again, name only those that failed.",
        _ => " To try again, name only those that failed and have not ended.",
    };
    format!("Done for {done}{late}.{advice}")
}

/// How a restart of several went. The `untouched` are those that a failure kept it from.
pub(crate) fn restarts(done: usize, total: usize, untouched: &[String], effect: Effect) -> String {
    let done = format!("{done} of {}", instances(total));
    if effect == Effect::DryRun {
        format!("It would restart {done}. Nothing was changed.")
    } else if untouched.is_empty() {
        format!("Done for {done}.")
    } else {
        format!(
            "Done for {done}. Stopped at the failure, and left {} untouched. Mend its cause \
             before you try again.",
            roll(untouched)
        )
    }
}

/// `3 instances (a, b, c)`, with no more names than fit in a question.
pub(crate) fn roll(names: &[String]) -> String {
    let listed = names[..names.len().min(LISTED)].join(", ");
    let more = if names.len() > LISTED { ", …" } else { "" };
    format!("{} ({listed}{more})", instances(names.len()))
}

pub(crate) fn json(objects: Vec<Value>, misses: &[Miss], skipped: &[Miss]) -> String {
    let mut list =
        json!({"apiVersion": "v1", "kind": "List", "failures": misses, "skipped": skipped});
    list["items"] = objects.into();
    super::json::render(&list)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_instance_that_has_not_ended_is_worth_another_try() {
        let gone = &Error::Gone(String::new());
        let expired = &Error::Refused { code: Code::InstanceExpired, message: String::new() };
        let down = &Error::WebhookDown(String::new());
        for (errors, expected) in [
            (&[][..], "3 of 3 instances."),
            (&[gone, expired], "1 of 3 instances; 2 had ended."),
            (&[down, down, down], "0 of 3 instances."),
            (&[down], "2 of 3 instances. To try again, name only those that failed."),
            (
                &[down, gone],
                "1 of 3 instances; 1 had ended. To try again, name only those that failed and \
                 have not ended.",
            ),
        ] {
            let misses: Vec<_> = errors.iter().copied().map(Miss::unread).collect();
            assert_eq!(
                summary(3, "instance", &misses, Effect::Store),
                format!("Done for {expected}")
            );
        }
    }

    #[test]
    fn the_bar_is_full_only_at_the_end() {
        assert_eq!(progress(0, 200), "[------------------------------] 0/200");
        assert_eq!(progress(199, 200), "[#############################-] 199/200");
        assert_eq!(progress(200, 200), "[##############################] 200/200");
    }
}
