//! Backend events, from the transition of an instance to the receiver.
//!
//! Each change of an instance goes into its [`Ledger`]. A `persister` stores the ledger, and a `sender`
//! for each receiver delivers what is stored. Two rules make that safe against a kill at any moment:
//!
//! - An instance does not move on while its last transition is unstored: see [`Outbox::flush`]. So a
//!   new controller finds at most one transition missing from a ledger, and the instance still shows it.
//! - An event is sent only once it is first in the stored ledger. So it keeps its id, and only the
//!   latest event can be sent again.
//!
//! With no receiver, nothing is stored.

mod client;
mod event;
mod ledger;
mod metrics;
mod outbox;
mod outcome;
mod persister;
mod receiver;
mod sender;
mod state;
mod store;

#[cfg(test)]
mod tests;

pub use event::{Endpoint, Event, EventType, is_cut_short};
pub use ledger::Ledger;
pub use metrics::Metrics;
pub use outbox::{Outbox, StoredLedgers};
pub use receiver::Receiver;
pub use store::LEDGER_LABEL;
