//! The verbs that kubectl's users type from habit, and the commands that they are looking for.

use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::usage::misuse;

const LISTS: &str = "use `kubectl kimo status` for instances, `kubectl kimo templates`, \
    `kubectl kimo rounds`, or `kubectl kimo history` for instances that have ended";
const DESCRIBES: &str = "use `kubectl kimo status NAME` for an instance, \
    or `kubectl describe challengetemplate NAME` for a template";
const DELETES: &str = "nothing was changed. End an instance with `kubectl kimo stop NAME`, \
    or remove a template with `kubectl delete challengetemplate NAME`";

/// Names the right command, if `error` is about one of those verbs.
///
/// They are no aliases: in `delete instance web`, `stop` would take `instance` for a name too.
pub(crate) fn explain(error: clap::Error) -> clap::Error {
    let Some(ContextValue::String(verb)) = error.get(ContextKind::InvalidSubcommand) else {
        return error;
    };
    let advice = match verb.as_str() {
        _ if error.kind() != ErrorKind::InvalidSubcommand => return error,
        "get" | "list" | "ls" => LISTS,
        "describe" => DESCRIBES,
        "delete" | "rm" => DELETES,
        _ => return error,
    };
    misuse(&format!("there is no command {verb:?}; {advice}"))
}
