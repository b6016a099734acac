//! How long will the API server go on trusting the webhook?

use chrono::TimeDelta;
use kimo_client::Webhook;
use kimo_core::certificate::validity;
use kimo_core::time::{self, Time};

use super::{Finding, Verdict};
use crate::view::text::span;

const SOON: TimeDelta = TimeDelta::days(14);
const REMEDY: &str = "Read the log of kimo-webhook, which renews its own certificate. If it runs \
                      with --tls-cert, renew that file and the caBundle of both configurations.";

pub(crate) fn judge(webhooks: &[Webhook], now: Time) -> Finding {
    // A URL with no bundle is checked against the system's authorities, which sign no Service.
    let pinned = webhooks.iter().filter(|hook| {
        hook.client_config.ca_bundle.is_some() || hook.client_config.service.is_some()
    });
    let Some((trust, name)) = pinned.map(|hook| (trusted_until(hook, now), &hook.name)).min()
    else {
        return Finding::new(Verdict::Skipped, "no webhook has a caBundle");
    };
    let (verdict, state) = match trust.map(|(end, soon)| (end - now, time::format(end), soon)) {
        Some((left, end, soon)) if left >= soon => {
            return Finding::ok(format!("each caBundle is valid until {end} or later"));
        }
        Some((left, end, _)) if left >= TimeDelta::zero() => {
            (Verdict::Warning, format!("expires in {}, at {end}", span(left)))
        }
        Some((_, end, _)) => (Verdict::Failed, format!("expired at {end}")),
        None => (Verdict::Failed, "holds no certificate that is valid yet".to_owned()),
    };
    Finding::new(verdict, format!("the caBundle of {name} {state}")).with_remedy(REMEDY)
}

/// During a rotation a bundle holds the old authority and the new, so the later end counts.
///
/// With the end comes how long before it a warning is due. The webhook renews with a third of the
/// period left, so a short-lived authority is no cause for alarm until well after that.
fn trusted_until(hook: &Webhook, now: Time) -> Option<(Time, TimeDelta)> {
    let blocks = pem::parse_many(&hook.client_config.ca_bundle.as_ref()?.0).ok()?;
    let periods = blocks.iter().filter_map(|block| validity(block.contents()));
    let begun =
        periods.map(|period| (*period.start(), *period.end())).filter(|(start, _)| *start <= now);
    begun.map(|(start, end)| (end, SOON.min((end - start) / 5))).max()
}
