//! What a user meets on the way in: refusals, defaults, warnings, and `kubectl` itself.

mod extensions;
mod kubectl;
mod refusals;
mod servers;
mod stamps;
mod text;
mod warnings;
