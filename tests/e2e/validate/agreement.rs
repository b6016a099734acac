//! `validate` with no cluster, against kubectl with a real one.

use futures::StreamExt;
use kimo_tests::Output;
use serde_json::Value;

use super::cases::{self, Verdict};
use super::{save, validate};
use crate::fixture::{Sandbox, eventually};

#[tokio::test]
async fn validate_and_the_api_server_give_the_same_verdicts() {
    let (sandbox, folder) = (Sandbox::new().await, tempfile::tempdir().unwrap());
    let (namespace, root) = (&sandbox.namespace, folder.path().display());
    save(folder.path(), "base.yaml", cases::rule_context(namespace));
    sandbox.kubectl().stdout(["apply", "-f", &format!("{root}/base.yaml")]).await.unwrap();
    let apply = async |manifest: &[u8]| {
        let kubectl = sandbox.kubectl().stdin(manifest);
        let attempt = async || kubectl.run(["apply", "--dry-run=server", "-f", "-"]).await.unwrap();
        // An API server that stalls keeps the webhook from giving any verdict.
        match attempt().await {
            output if output.stderr.contains("(ServiceUnavailable)") => attempt().await,
            output => output,
        }
    };
    // The webhook hears of policies and sets a moment after they are stored.
    let (probe, effects) = cases::probe();
    eventually(async || {
        let said = apply(probe.as_bytes()).await.stderr;
        anyhow::ensure!(effects.iter().all(|effect| said.contains(effect)), "{said}");
        Ok(())
    })
    .await;

    let line = format!("-f - -f {root}/base.yaml -n {namespace} -o json");
    let compare = async |(verdict, manifest): (Verdict, Vec<u8>)| {
        let offline = sandbox.kubectl().kubeconfig("Cargo.toml").stdin(manifest.clone());
        let (ours, theirs) = tokio::join!(validate(&offline, &line), apply(&manifest));
        (!agree(verdict, &ours, &theirs)).then(|| {
            let manifest = String::from_utf8_lossy(&manifest);
            let (ours, theirs) = (ours.stdout + &ours.stderr, theirs.stderr);
            format!("{verdict:?}\n{manifest:.400}\n{ours}{theirs:.800}")
        })
    };
    let outcomes = futures::stream::iter(cases::all()).map(compare).buffered(3);
    let disagreements: Vec<_> = outcomes.filter_map(std::future::ready).collect().await;
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n\n"));
}

fn agree(verdict: Verdict, ours: &Output, theirs: &Output) -> bool {
    let report: Value = serde_json::from_str(&ours.stdout).unwrap_or_default();
    let messages = |severity: &str| -> Vec<&str> {
        let findings = report["findings"].as_array().into_iter().flatten();
        let wanted = findings.filter(|f| f["file"] == "-" && f["severity"] == severity);
        sorted(wanted.filter_map(|finding| finding["message"].as_str()))
    };
    let (errors, warnings) = (messages("error"), messages("warning"));
    let denial = theirs.stderr.split_once("denied the request: ").map(|(_, text)| text.trim_end());
    // What a policy does to the objects of a cluster is known only there. Other tests' objects count too.
    let is_about_cluster = |warning: &str| {
        ["selects no namespace", "already broken by", "kubectl kimo audit"]
            .iter()
            .any(|part| warning.contains(part))
    };
    let their_warnings = theirs.stderr.lines().filter_map(|line| line.strip_prefix("Warning: "));
    let their_warnings = sorted(their_warnings.filter(|warning| !is_about_cluster(warning)));
    let has = |messages: &[&str], part| messages.iter().any(|message| message.contains(part));

    match (verdict, ours.code, theirs.code, denial) {
        (Verdict::Valid, 0, 0, _) => warnings.is_empty() && their_warnings.is_empty(),
        (Verdict::Warned(part), 0, 0, _) => has(&warnings, part) && warnings == their_warnings,
        (Verdict::Doubtful(part), 0, 0, _) => has(&warnings, part),
        (Verdict::Denied(part), 1, 1, Some(denial)) => {
            let ours = errors.iter().flat_map(|error| sentences(error));
            has(&errors, part) && sorted(ours) == sorted(sentences(denial))
        }
        (Verdict::Malformed(our, their), 1, 1, None)
        | (Verdict::Unreadable(our, their), 2, 1, None) => {
            has(&errors, our) && theirs.stderr.contains(their)
        }
        _ => false,
    }
}

/// The sentences of a message, without the present time, which moves between the two runs.
fn sentences(message: &str) -> impl Iterator<Item = &str> {
    let sentences = message.split(". ").flat_map(|text| text.split("? "));
    sentences.map(|text| text.trim_end_matches('?').split(" a time after ").next().unwrap())
}

fn sorted<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut texts: Vec<_> = texts.collect();
    texts.sort_unstable();
    texts
}
