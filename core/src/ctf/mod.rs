//! What is particular to a CTF: flags and proofs of work.

pub mod flag;
pub mod pow;
