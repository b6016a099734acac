//! What the commands that list objects have in common.

use clap::Args;
use kimo_client::{Error, Listing, Reply};

use crate::console;
use crate::options::{Options, Output};
use crate::view::list::Layout;

#[derive(Debug, Args)]
pub(super) struct Headers {
    /// Print only the rows of a table
    #[arg(long)]
    pub(super) no_headers: bool,
}

impl Headers {
    pub(super) fn layout(&self, options: &Options) -> Layout {
        Layout {
            has_namespace: options.connection.all_namespaces,
            is_wide: options.output == Output::Wide,
            has_headers: !self.no_headers,
        }
    }
}

/// Passes on the warnings of a list, and names the objects that are missing from it.
pub(super) fn warn_about<K>(reply: &Reply<Listing<K>>) {
    console::warn(&reply.warnings);
    warn_of_unreadable(&reply.value.unreadable);
}

pub(super) fn warn_of_unreadable(errors: &[Error]) {
    for error in errors {
        console::warn(&[format!("{error}; it is left out, so mend it with `kubectl edit`")]);
    }
}
