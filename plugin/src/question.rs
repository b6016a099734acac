//! Asking before a command ends or shortens something.

use std::io::{self, IsTerminal, Write};

use kimo_client::Error;
use kimo_core::Code;

use crate::view::text::escape;

/// Asks whether to `verb` the `things`. A script gets a refusal, not a question to hang on.
pub(crate) fn confirm(verb: &str, things: &str) -> Result<bool, Error> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        let verb = verb.to_lowercase();
        let message =
            format!("this would {verb} {things}, and there is no terminal to ask; add --yes");
        return Err(Error::Refused { code: Code::InvalidRequest, message });
    }
    let _ = write!(io::stderr(), "{verb} {}? [y/N] ", escape(things));
    let answer = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
