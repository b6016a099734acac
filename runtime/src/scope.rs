//! The flags that say what an installation looks after.

use kimo_core::names;

/// The namespaces and the further kinds that an installation serves.
#[derive(Clone, Debug, clap::Args)]
pub struct Scope {
    /// Serve only these namespaces, and need no rights in others [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = namespace_name)]
    pub namespaces: Vec<String>,
    /// Delete marked objects of these kinds at their deadlines, such as namespaces,deployments.apps
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = kind_name, conflicts_with = "namespaces")]
    pub expiry_kinds: Vec<String>,
}

fn kind_name(text: &str) -> Result<String, &'static str> {
    let rule = "write the plural and the group of a kind that is not KIMO's, like deployments.apps";
    names::is_markable_kind(text).then(|| text.to_owned()).ok_or(rule)
}

/// Reads the name of a namespace on a command line.
pub fn namespace_name(text: &str) -> Result<String, &'static str> {
    let rule = "use only lower-case letters, digits and hyphens";
    names::is_dns_label(text).then(|| text.to_owned()).ok_or(rule)
}
