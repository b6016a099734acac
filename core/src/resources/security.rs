//! What a container may do, and what each profile stands for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::keyword::{Keyword, keywords};

/// Docker's default capabilities but for NET_RAW, which Pod Security's `baseline` does not allow.
pub const DOCKER_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

/// With any of these, root can leave its container.
pub const NODE_CAPABILITIES: [&str; 8] = [
    "BPF",
    "DAC_READ_SEARCH",
    "MAC_ADMIN",
    "SYS_ADMIN",
    "SYS_BOOT",
    "SYS_MODULE",
    "SYS_RAWIO",
    "SYS_TIME",
];

/// What a container may do. The other fields add to its profile.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Security {
    /// restricted (the default): a numeric user other than root, on a read-only root. docker: as
    /// under docker run. jail: that, with SYS_ADMIN and no seccomp or AppArmor profile. privileged:
    /// everything. The last two need a namespace that is labelled as privileged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// The numeric user to run as, in place of the image's. 0 is root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_as_user: Option<i64>,
    /// The numeric group to run as, in place of the image's. It needs runAsUser.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_as_group: Option<i64>,
    /// Whether the container may write to its root file system.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub writable_root: bool,
    /// Whether setuid programs gain their owner's rights.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_privilege_escalation: bool,
    /// Linux capabilities to add, such as SYS_PTRACE. The restricted profile has none, even for root.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<String>,
}

keywords! {
    /// Each allows all that the one before it does.
    pub(crate) enum Profile {
        Restricted = "restricted",
        Docker = "docker",
        Jail = "jail",
        Privileged = "privileged",
    }
}

/// A [`Security`] with its profile expanded. Pods are made of this, and policies judge it.
#[expect(clippy::struct_excessive_bools, reason = "independent rights, as in a securityContext")]
pub(crate) struct Rights<'a> {
    pub(crate) may_be_root: bool,
    pub(crate) writable_root: bool,
    pub(crate) escalation: bool,
    pub(crate) capabilities: Vec<&'a str>,
    /// Whether it has no seccomp and no AppArmor profile.
    pub(crate) unconfined: bool,
    pub(crate) privileged: bool,
}

impl Security {
    pub(crate) fn profile(&self) -> Profile {
        Profile::of(self.profile.as_ref()).unwrap_or(Profile::Restricted)
    }

    /// The field and the value by which a profile reaches the node, if one does. Added to the restricted
    /// profile, capabilities are left to Pod Security and to policies.
    pub(crate) fn way_to_node(&self) -> Option<(&'static str, &str)> {
        match self.profile() {
            Profile::Restricted => None,
            Profile::Docker => {
                let name =
                    self.capabilities.iter().find(|it| NODE_CAPABILITIES.contains(&it.as_str()));
                Some(("capabilities", name?))
            }
            profile => Some(("profile", profile.as_str())),
        }
    }

    pub(crate) fn rights(&self) -> Rights<'_> {
        let (is_docker, is_jail) =
            (self.profile() >= Profile::Docker, self.profile() >= Profile::Jail);
        let mut capabilities = if is_docker { DOCKER_CAPABILITIES.into() } else { Vec::new() };
        capabilities.extend(is_jail.then_some("SYS_ADMIN"));
        for own in &self.capabilities {
            if !capabilities.contains(&own.as_str()) {
                capabilities.push(own);
            }
        }
        Rights {
            may_be_root: self.run_as_user.map_or(is_docker, |user| user == 0),
            writable_root: is_docker || self.writable_root,
            escalation: is_docker || self.allow_privilege_escalation,
            capabilities,
            unconfined: is_jail,
            privileged: self.profile() == Profile::Privileged,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_capability_that_leaves_the_container_reaches_the_node_as_a_jail_does() {
        for (profile, capability, way) in [
            ("restricted", "SYS_ADMIN", None),
            ("docker", "SYS_PTRACE", None),
            ("docker", "SYS_MODULE", Some(("capabilities", "SYS_MODULE"))),
            ("jail", "SYS_PTRACE", Some(("profile", "jail"))),
        ] {
            let security = json!({"profile": profile, "capabilities": [capability]});
            assert_eq!(serde_json::from_value::<Security>(security).unwrap().way_to_node(), way);
        }
    }
}
