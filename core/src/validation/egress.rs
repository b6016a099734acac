//! Whether a NetworkPolicy could be made of a template's `egress`.

use super::check::Check;
use crate::resources::TemplateSpec;
use crate::values::cidr::Range;
use crate::values::error::FieldError;
use crate::values::names;

/// Every child of every instance records them.
const MAX_PEERS: usize = 16;
const MAX_PORTS: usize = 32;
const MAX_LABELS: usize = 8;

pub(super) fn errors(template: &TemplateSpec) -> Vec<FieldError> {
    let Some(egress) = &template.egress else { return Vec::new() };
    let mut check = Check::new("spec.egress");
    check.count("peers", egress.peers.len(), MAX_PEERS);
    for (index, peer) in egress.peers.iter().enumerate() {
        let field = |name: &str| format!("peers[{index}]{name}");
        match (&peer.cidr, peer.namespace.is_some() || !peer.pod_labels.is_empty()) {
            (None, false) => {
                check.error(&field(""), "names nothing; give it a cidr, a namespace or podLabels");
            }
            (Some(_), true) => {
                check.error(&field(""), "names both pods and a cidr; make two peers of it");
            }
            _ => {}
        }
        if let Some(Err(problem)) = peer.cidr.as_ref().map(|cidr| cidr.parse::<Range>()) {
            check.error(&field(".cidr"), problem);
        }
        if let Some(name) = &peer.namespace {
            check.text(
                &field(".namespace"),
                name,
                names::is_dns_label(name),
                "cannot be a namespace's name",
            );
        }
        check.count(&field(".podLabels"), peer.pod_labels.len(), MAX_LABELS);
        check.labels(&field(".podLabels"), &peer.pod_labels);
        check.count(&field(".ports"), peer.ports.len(), MAX_PORTS);
        for (place, port) in peer.ports.iter().enumerate() {
            check.port_number(&field(&format!(".ports[{place}]")), *port);
        }
    }
    check.errors
}
