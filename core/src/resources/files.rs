//! Files that a container gets from a ConfigMap.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One file or one folder, from a ConfigMap in the template's namespace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Files {
    /// The ConfigMap's name. Required. The template is not ready while it is missing.
    pub config_map: String,
    /// The key that holds a single file. Without it, each key is a file in a folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The absolute path of the file or the folder. Required.
    pub mount_path: String,
    /// The mode of each file, as quoted octal digits. The default is "0644". Root owns them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// Only these keys in the folder, each at a path of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<FileItem>,
}

/// One file in a folder.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct FileItem {
    /// The key that holds it. Required.
    pub key: String,
    /// Its path in the folder, such as bin/start. Required.
    pub path: String,
    /// Its mode, in place of the folder's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
}

/// The permission bits that `text` spells in octal.
pub(crate) fn file_mode(text: &str) -> Option<u32> {
    let is_digits = (3..=4).contains(&text.len()) && !text.starts_with('+');
    u32::from_str_radix(text, 8).ok().filter(|mode| is_digits && *mode <= 0o777)
}
