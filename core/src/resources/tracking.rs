//! Which deployment tool applies an instance, and so would undo a change or a deletion.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::keys::{ARGO_CD_ANNOTATION, TRACKING_ANNOTATION, annotation};
use crate::values::error::quote;

/// Argo CD 2 tracks by this label, but people and their programs set it too.
const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
const ARGO_CD_MANAGERS: [&str; 2] = ["argocd-controller", "argocd-application-controller"];

/// The label or annotation that each tool puts on what it applies. Flux and Fleet come before Helm,
/// through which they install.
const MARKS: [(&str, &str); 11] = [
    (TRACKING_ANNOTATION, "Argo CD"),
    (ARGO_CD_ANNOTATION, "Argo CD"),
    ("argocd.argoproj.io/instance", "Argo CD"),
    ("kustomize.toolkit.fluxcd.io/name", "Flux"),
    ("helm.toolkit.fluxcd.io/name", "Flux"),
    ("objectset.rio.cattle.io/hash", "Fleet"),
    ("meta.helm.sh/release-name", "Helm"),
    ("configsync.gke.io/resource-id", "Config Sync"),
    ("config.k8s.io/owning-inventory", "Config Sync or kpt"),
    ("kapp.k14s.io/app", "kapp"),
    ("applyset.kubernetes.io/part-of", "an ApplySet"),
];

/// The domains of KIMO's and of tools' other records on an object.
const OTHER_DOMAINS: [&str; 4] =
    ["kimo.io", "kubectl.kubernetes.io", "configmanagement.gke.io", "fleet.cattle.io"];

/// The name of the tool that applies the object, if one does.
pub(crate) fn tool(meta: &ObjectMeta) -> Option<&'static str> {
    let is_marked = |key| has_label(meta, key) || annotation(meta, key).is_some();
    MARKS.into_iter().find(|(key, _)| is_marked(key)).map(|(_, tool)| tool)
}

pub(crate) fn is_tracked(meta: &ObjectMeta) -> bool {
    tool(meta).is_some()
}

/// The tool that would create the object again as soon as it was deleted, and what that tool makes it
/// from. Helm and its like wait for their next run, and so do not count.
pub(crate) fn restorer(meta: &ObjectMeta) -> Option<(&'static str, String)> {
    let label = |key: &str| meta.labels.as_ref()?.get(key).map(String::as_str);
    let by_label = is_tracked_by_label(meta, false).then_some("Argo CD");
    let tool = by_label.or(tool(meta))?;
    let (kind, name) = match tool {
        "Argo CD" => {
            let id = annotation(meta, TRACKING_ANNOTATION).and_then(|id| id.split(':').next());
            ("Application", id.or(label("argocd.argoproj.io/instance")).or(label(INSTANCE_LABEL)))
        }
        "Flux" => match label("kustomize.toolkit.fluxcd.io/name") {
            None => ("HelmRelease", label("helm.toolkit.fluxcd.io/name")),
            name => ("Kustomization", name),
        },
        "Fleet" => ("GitRepo", None),
        "Config Sync" => ("RootSync or RepoSync", None),
        _ => return None,
    };
    Some((tool, name.map_or(format!("its {kind}"), |name| format!("the {kind} {}", quote(name)))))
}

/// Whether the object should have [`ARGO_CD_ANNOTATION`]. Only its managed fields tell who set the
/// label, and neither the controller's cache nor a backup has those.
pub(crate) fn is_tracked_by_label(meta: &ObjectMeta, was_before: bool) -> bool {
    let mut managers = meta.managed_fields.iter().flatten().filter_map(|it| it.manager.as_deref());
    has_label(meta, INSTANCE_LABEL)
        && (was_before || managers.any(|name| ARGO_CD_MANAGERS.contains(&name)))
}

/// Whether a label or an annotation is some tool's record of this very object. On a copy, it could
/// make that tool count, sync or prune the copy.
pub(crate) fn is_tool_mark(key: &str) -> bool {
    let Some((domain, name)) = key.split_once('/') else { return false };
    MARKS.iter().any(|(mark, _)| mark.split('/').next() == Some(domain))
        || OTHER_DOMAINS.contains(&domain)
        || domain.ends_with(".toolkit.fluxcd.io")
        || (domain == "app.kubernetes.io" && matches!(name, "instance" | "managed-by"))
}

fn has_label(meta: &ObjectMeta, key: &str) -> bool {
    meta.labels.as_ref().is_some_and(|labels| labels.contains_key(key))
}
