//! What the controller can be asked to do.

use serde_json::Value;

use crate::render::{Child, DesiredObject};
use crate::resources::InstanceStatus;
use crate::values::time::Time;

/// Something for the controller to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Write this status, unless the instance has changed since it was observed.
    UpdateStatus(Box<InstanceStatus>),
    /// Apply this merge patch to the instance, unless it has changed since it was observed.
    Patch(Value),
    /// Create this object. One that has its name already is never adopted.
    Create(DesiredObject),
    /// Bring the object with this UID in line with what is desired.
    Update(String, DesiredObject),
    /// Delete these objects, each unless its UID has changed.
    DeleteChildren(Vec<Child>),
    /// Delete the instance, unless its UID has changed. If its end is not recorded, any change
    /// since it was observed stops the deletion.
    DeleteInstance {
        /// Whether it stays visible until all that it owns is gone.
        foreground: bool,
    },
    /// Nothing, until something changes or this moment comes.
    Requeue(Option<Time>),
}

/// The step that deletes those of `children` that are unwanted, if there are any.
pub(super) fn delete(children: &[Child], is_unwanted: impl Fn(&Child) -> bool) -> Option<Step> {
    let unwanted =
        children.iter().filter(|child| child.is_removable(children) && is_unwanted(child));
    let unwanted: Vec<_> = unwanted.cloned().collect();
    (!unwanted.is_empty()).then_some(Step::DeleteChildren(unwanted))
}
