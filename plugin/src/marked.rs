//! An object of another kind, with what core's rules make of its mark.

use kimo_client::{ApiResource, ObjectRef, PolicyIndex};
use kimo_core::context::{Policies, Requester, Setting};
use kimo_core::marks::{self, Life, Object, Standing};
use kimo_core::policy::Violation;
use kimo_core::time::Time;
use kimo_core::{PolicyMode, keys};
use kube::api::ObjectMeta;

pub(crate) struct MarkedObject<'a> {
    pub(crate) resource: &'a ApiResource,
    pub(crate) meta: ObjectMeta,
    /// What admission has accepted. The plugin has no key, and takes the signature on trust.
    pub(crate) life: Option<Life>,
    /// Why its mark has no effect.
    pub(crate) ignored: Option<String>,
    /// `None` if they could not be read.
    pub(crate) policies: Option<Policies>,
    pub(crate) violations: Vec<Violation>,
}

impl<'a> MarkedObject<'a> {
    /// Judges an object, where KIMO is installed in `home`.
    pub(crate) fn new(
        resource: &'a ApiResource,
        mut meta: ObjectMeta,
        home: &str,
        index: Option<&PolicyIndex>,
    ) -> Self {
        let (kind, object) = (resource.id(), Object::of(&meta));
        meta.managed_fields = None;
        let standing = object.standing(&kind, home, None);
        let policies = index.map(|index| index.of_object(&kind, &meta));
        let [namespace, name] =
            [&meta.namespace, &meta.name].map(|text| text.as_deref().unwrap_or_default());
        let audit = |all| marks::audit((&kind, home), (namespace, name), &object, &standing, all);
        let violations = policies.as_ref().map(audit).unwrap_or_default();
        let (life, ignored) = match standing {
            Standing::Accepted(life) => (Some(life.clone()), None),
            Standing::Ignored(why) => (None, Some(why)),
            Standing::Unmarked => (None, None),
        };
        Self { resource, meta, life, ignored, policies, violations }
    }

    pub(crate) fn at(&self) -> ObjectRef<'_> {
        let [namespace, name] =
            [&self.meta.namespace, &self.meta.name].map(|text| text.as_deref().unwrap_or_default());
        ObjectRef { resource: self.resource, namespace, name }
    }

    /// As `kubectl get -o name` prints it.
    pub(crate) fn reference(&self) -> String {
        self.resource.reference(self.at().name)
    }

    pub(crate) fn deadline(&self) -> Option<Time> {
        self.life.as_ref()?.deadline
    }

    /// The marks that it has, each as its key and its value.
    pub(crate) fn marks(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let read = |key| Some((key, self.meta.annotations.as_ref()?.get(key)?.as_str()));
        [keys::TTL_MARK, keys::EXPIRES_AT_MARK].into_iter().filter_map(read)
    }

    /// The latest deadline that enforced policies allow, and the `maxLifetime` that says so.
    pub(crate) fn latest(&self) -> Option<(Time, Setting<'_, chrono::TimeDelta>)> {
        let limits = self.policies.as_ref()?.limits(PolicyMode::Enforce, Requester::default());
        let max = limits.max_lifetime?;
        Some((self.life.as_ref()?.latest_allowed(max.value), max))
    }
}
