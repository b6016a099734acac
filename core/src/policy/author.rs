//! Who wrote an object, so that the controller can tell whether a policy exempts it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::context::{Policies, Requester};
use crate::resources::keys::{self, AUTHOR_ANNOTATION};

/// An identity provider may name hundreds of groups, which every instance would then carry.
const MAX_GROUP_BYTES: usize = 1024;

/// The user who asked for what policies judge of an object. It is stored, so its JSON must stay
/// readable.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Author {
    user: String,
    groups: Vec<String>,
}

impl Author {
    pub(crate) fn of(meta: &ObjectMeta) -> Option<Self> {
        serde_json::from_str(keys::annotation(meta, AUTHOR_ANNOTATION)?).ok()
    }

    pub(crate) fn as_requester(&self) -> Requester<'_> {
        Requester::new(Some(&self.user), &self.groups)
    }
}

/// The value of [`AUTHOR_ANNOTATION`] for `requester`. Of too many groups, it keeps first those that a
/// policy exempts.
pub(crate) fn record(requester: Requester, policies: Option<&Policies>) -> Option<String> {
    let is_exempt = |group: &String| {
        let mut all = policies.into_iter().flat_map(Policies::iter);
        all.any(|policy| policy.spec.exempt.groups.contains(group))
    };
    let mut groups = requester.groups.to_vec();
    groups.sort_by_key(|group| !is_exempt(group));
    let mut bytes = 0;
    groups.retain(|group| {
        bytes += group.len();
        bytes <= MAX_GROUP_BYTES
    });
    serde_json::to_string(&Author { user: requester.user?.to_owned(), groups }).ok()
}
