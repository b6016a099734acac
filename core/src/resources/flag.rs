//! The flag of a template.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::defaults::CONTAINER_NAME;

/// How the flag is made from the Secret in flagSecretRef, and which containers get it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Flag {
    /// Whether each team gets a flag of its own, derived from the Secret's value, or with no Secret
    /// from a key that KIMO makes. Otherwise the Secret's value is the flag.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub per_team: bool,
    /// The key in the Secret. The default is flag, or with perTeam, key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// What a team's flag looks like, with %s for its own part. The default is flag{%s}.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// The environment variable that holds the flag. The default is FLAG, unless there is a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<String>,
    /// The absolute path of a file that holds the flag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The mode of that file, as quoted octal digits. Root owns it, so "0400" keeps it for a setuid
    /// program. The default is "0644".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// The containers that get it. The default is the first, which is called challenge.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<String>,
}

impl Flag {
    pub(crate) const DEFAULT_KEY: &str = "flag";
    pub(crate) const PER_TEAM_KEY: &str = "key";
    pub(crate) const PLACEHOLDER: &str = "%s";

    /// The defaults differ, so that leaving out `perTeam` cannot hand players the key to all flags.
    pub(crate) fn key(&self) -> &str {
        self.key.as_deref().unwrap_or(if self.per_team {
            Self::PER_TEAM_KEY
        } else {
            Self::DEFAULT_KEY
        })
    }

    pub(crate) fn format(&self) -> &str {
        self.format.as_deref().unwrap_or("flag{%s}")
    }

    pub(crate) fn variable(&self) -> Option<&str> {
        self.env.as_deref().or(self.file.is_none().then_some("FLAG"))
    }

    pub(crate) fn is_for(&self, container: &str) -> bool {
        match &self.containers[..] {
            [] => container == CONTAINER_NAME,
            names => names.iter().any(|name| name == container),
        }
    }
}
