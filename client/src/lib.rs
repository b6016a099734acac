//! Operations on KIMO instances, for the plugin and other programs.
//!
//! ```no_run
//! # async fn example(config: kube::Config) -> Result<(), kimo_client::Error> {
//! use kimo_client::Client;
//! use kimo_core::extension::Change;
//!
//! let client = Client::new(config)?;
//! let reply = client.move_deadline("ctf", "web-alpha", Change::By("30m".into())).await?;
//! println!("{:?} -> {:?}", reply.value.from, reply.value.to);
//! # Ok(())
//! # }
//! ```
//!
//! No rule is decided here. An operation asks the cluster, and reports what admission made of it.

mod address;
mod brief;
mod deadline;
mod describe;
mod discovery;
mod error;
mod filter;
mod follow;
mod history;
mod installation;
mod instances;
mod launch;
mod listing;
mod logs;
mod marks;
mod objects;
mod pods;
mod policy_index;
mod receivers;
mod reply;
mod restart;
mod retry;
mod rule_context;
mod stop;
mod stream;
mod transport;
mod versions;
mod watch;
mod writing;

pub use deadline::Move;
pub use describe::{Description, Gap};
pub use discovery::{ApiResource, Discovery};
pub use error::Error;
pub use filter::Filter;
pub use history::EndedLife;
pub use installation::{Right, Webhook};
pub use listing::Listing;
pub use marks::{ObjectMove, ObjectRef};
pub use policy_index::PolicyIndex;
pub use receivers::{Backlog, ReceiverStatus};
pub use reply::Reply;
pub use stream::Stream;
pub use transport::Client;
pub use versions::Version;
pub use watch::WatchEvent;
pub use writing::Effect;
