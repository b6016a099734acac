//! What the arguments of several commands have in common.

use clap::builder::{StringValueParser, TypedValueParser};
use clap::error::ErrorKind;

/// Reads a name, also with its kind in front as `kubectl get -o name` prints it.
pub(crate) fn instance_name() -> impl TypedValueParser<Value = String> {
    const KINDS: [&str; 2] = ["challengeinstance/", "challengeinstance.kimo.kimo.io/"];
    StringValueParser::new().map(|text| {
        KINDS.iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(&text).to_owned()
    })
}

/// The two parts of `KIND/NAME`. Any other word is the name of an instance.
pub(crate) fn kind_and_name(word: &str) -> Option<(&str, &str)> {
    word.split_once('/').filter(|(kind, _)| kind.starts_with(|c: char| c.is_ascii_alphabetic()))
}

/// Wrong usage that clap's own rules cannot express.
pub(crate) fn misuse(message: &str) -> clap::Error {
    clap::Error::raw(ErrorKind::ArgumentConflict, format!("{message}\n"))
}
