//! What the status of a Gateway API route means for its instance.

use serde_json::Value;

use crate::resources::ChildKind;
use crate::values::cause::Cause;

const REASON: &str = "RouteNotAccepted";

/// Why no listener serves a route with this `status`. Other kinds of route report nothing to go by.
pub(super) fn trouble(kind: ChildKind, status: &Value) -> Option<Cause> {
    if !matches!(kind, ChildKind::HttpRoute | ChildKind::TlsRoute) {
        return None;
    }
    let mut refusal = None;
    for parent in status["parents"].as_array().into_iter().flatten() {
        let condition = |name: &str| {
            parent["conditions"].as_array()?.iter().find(|condition| condition["type"] == name)
        };
        let unresolved = condition("ResolvedRefs").filter(|it| it["status"] == "False");
        match (condition("Accepted"), unresolved) {
            (Some(accepted), _) if accepted["status"] != "True" => refusal = Some(accepted),
            (_, Some(unresolved)) => refusal = Some(unresolved),
            (Some(_), None) => return None,
            (None, None) => {}
        }
    }
    let message = match refusal {
        Some(condition) => {
            let said = ["reason", "message"].map(|key| condition[key].as_str().unwrap_or_default());
            let said = said.join(": ");
            format!("the Gateway does not serve the {kind}: {}", said.trim_end_matches(": "))
        }
        None => format!(
            "no Gateway has accepted the {kind}; check that network.gateway exists and runs"
        ),
    };
    Some(Cause::new(REASON, message))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_route_is_served_if_any_listener_accepts_it_and_finds_its_backend() {
        let parent = |accepted, resolved| {
            json!({"conditions": [
                {"type": "Accepted", "status": accepted, "reason": "NotAllowedByListeners"},
                {"type": "ResolvedRefs", "status": resolved, "reason": "BackendNotFound"},
            ]})
        };
        for (parents, expected) in [
            (json!(null), Some("no Gateway has accepted")),
            (json!([{}]), Some("no Gateway has accepted")),
            (json!([parent("False", "True")]), Some("NotAllowedByListeners")),
            (json!([parent("Unknown", "True")]), Some("NotAllowedByListeners")),
            (json!([parent("True", "False")]), Some("BackendNotFound")),
            (json!([parent("False", "True"), parent("True", "True")]), None),
        ] {
            let status = json!({"parents": parents});
            let message = trouble(ChildKind::HttpRoute, &status).map(|cause| cause.message);
            assert_eq!(message.is_some(), expected.is_some(), "{parents}");
            assert!(
                message.unwrap_or_default().contains(expected.unwrap_or_default()),
                "{parents}"
            );
            assert_eq!(trouble(ChildKind::Ingress, &status), None);
        }
    }
}
