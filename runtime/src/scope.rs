//! The flag that confines a server to some namespaces.

use kimo_core::names;

/// The namespaces that an installation serves.
#[derive(Clone, Debug, clap::Args)]
pub struct Scope {
    /// Serve only these namespaces, and need no rights in others [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = namespace_name)]
    pub namespaces: Vec<String>,
}

/// Reads the name of a namespace on a command line.
pub fn namespace_name(text: &str) -> Result<String, &'static str> {
    let rule = "use only lower-case letters, digits and hyphens";
    names::is_dns_label(text).then(|| text.to_owned()).ok_or(rule)
}
