//! Marked ConfigMaps, which go through the same faults as the instances.

pub(crate) mod checker;
pub(crate) mod load;
