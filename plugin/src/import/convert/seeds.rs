//! Fills a shared volume before the services that mount it start.
//!
//! Docker copies an image's files into a new volume, but a template's volumes start empty. So a
//! sidecar copies them. It comes first, and its liveness probe holds back the other containers.

use serde_json::{Value, json};

use super::container::{DONE_FILE, IDLE};
use super::mounts::Mount;
use super::names::MAX_SLUG;
use super::text::{escape_dollars, slug};

const VOLUME_PATH: &str = "/.kimo-seed";

/// The sidecars for those of a container's mounts that are filled from its image.
pub(super) fn sidecars(container: &Value, mounts: &[Mount]) -> Vec<Value> {
    // A volume that has files is left alone, so that a restart undoes nothing.
    let script = format!(
        r#"if [ -d "$1" ] && [ -z "$(ls -A "$2")" ]; then cp -a "$1/." "$2" || exit; fi; touch {DONE_FILE}; {IDLE}"#
    );
    let sidecars = mounts.iter().filter(|it| it.is_seed).filter_map(|mount| {
        let volume = mount.volume()?;
        Some(json!({
            "name": slug(&format!("seed-{volume}"), MAX_SLUG + 4),
            "image": container["image"],
            "imagePullPolicy": container["imagePullPolicy"],
            "command": ["sh", "-c", escape_dollars(&script), "sh"],
            "args": [escape_dollars(&mount.target), VOLUME_PATH],
            "liveness": {"command": ["test", "-e", DONE_FILE]},
            // Only root can keep the files' owners.
            "security": {"profile": "docker", "runAsUser": 0},
            "volumeMounts": [{"name": volume, "mountPath": VOLUME_PATH}],
        }))
    });
    sidecars.collect()
}
