//! What `doctor` found: a line for each check, and under it the details and the remedy.

use serde_json::json;

use super::table;
use crate::diagnosis::{Check, Finding, Verdict};

pub(crate) fn render(findings: &[(Check, Finding)]) -> String {
    let mut rows = vec![["CHECK", "RESULT", "FINDING"].map(str::to_owned).to_vec()];
    for (check, Finding { verdict, summary, details, remedy }) in findings {
        let result = if *verdict == Verdict::Failed { "FAILED" } else { word(*verdict) };
        rows.push(vec![name(*check).to_owned(), result.to_owned(), summary.clone()]);
        let details = details.iter().map(|detail| format!("- {detail}"));
        let notes = details.chain(remedy.map(str::to_owned));
        rows.extend(notes.map(|note| vec![String::new(), String::new(), note]));
    }
    let counts =
        [Verdict::Ok, Verdict::Warning, Verdict::Unknown, Verdict::Skipped, Verdict::Failed]
            .map(|verdict| (count(findings, verdict), word(verdict)));
    let counts: Vec<_> = (counts.iter().filter(|(count, _)| *count > 0))
        .map(|(count, word)| format!("{count} {word}"))
        .collect();
    format!("{}\n{}\n", table::render(rows), counts.join(", "))
}

pub(crate) fn json(findings: &[(Check, Finding)]) -> String {
    let checks = findings.iter().map(|(check, Finding { verdict, summary, details, remedy })| {
        json!({
            "name": name(*check), "result": word(*verdict),
            "summary": summary, "details": details, "remedy": remedy,
        })
    });
    let failed = count(findings, Verdict::Failed);
    super::json::render(&json!({"checks": checks.collect::<Vec<_>>(), "failed": failed}))
}

fn count(findings: &[(Check, Finding)], verdict: Verdict) -> usize {
    findings.iter().filter(|(_, finding)| finding.verdict == verdict).count()
}

fn name(check: Check) -> &'static str {
    match check {
        Check::Cluster => "cluster",
        Check::Crds => "crds",
        Check::Admission => "admission",
        Check::Webhook => "webhook",
        Check::Certificate => "certificate",
        Check::Controller => "controller",
        Check::Rbac => "rbac",
        Check::Isolation => "isolation",
        Check::Receivers => "receivers",
        Check::Permissions => "permissions",
        Check::Clock => "clock",
        Check::Endpoint => "endpoint",
        Check::Separation => "separation",
        Check::Egress => "egress",
        Check::Dns => "dns",
    }
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Ok => "ok",
        Verdict::Warning => "warning",
        Verdict::Failed => "failed",
        Verdict::Skipped => "skipped",
        Verdict::Unknown => "unknown",
    }
}
