//! The verbs that kubectl's users type from habit.

use kimo_core::ChallengeInstance;
use serde_json::json;

use super::{Outcome, kimo, running, sandbox};
use crate::fixture::assert_mentions;

#[tokio::test]
async fn each_works_or_names_the_right_command_and_none_ends_anything() {
    let sandbox = sandbox().await;
    let kubectl = sandbox.kubectl();
    running(&sandbox, "alpha", json!({})).await;
    for (line, advice) in [
        ("get instances -o wide", "kubectl kimo status"),
        ("-A list", "kubectl kimo templates"),
        ("describe alpha", "kubectl kimo status NAME"),
        ("delete alpha", "kubectl kimo stop NAME"),
        ("delete --all --yes", "nothing was changed"),
    ] {
        let output = kimo(&kubectl, line).await;
        assert_eq!((output.code, output.stdout.as_str()), (2, ""), "{line}");
        assert_mentions(output.stderr, &[advice]);
    }
    assert!(!sandbox.get::<ChallengeInstance>("alpha").await.is_over());

    let version = kimo(&kubectl, "--version").await;
    assert_eq!(kimo(&kubectl, "version --client").await.succeeded(), version.succeeded());
}
