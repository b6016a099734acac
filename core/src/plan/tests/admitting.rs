//! Writes that reach the simulator through admission, as they do in a cluster.

use serde_json::from_value;

use super::*;
use crate::context::Requester;
use crate::context::schedule::Schedule;
use crate::fixtures::webhook::Webhook;
use crate::fixtures::{annotated, instance_json, template_json};
use crate::instance::extension::{Change, Request};
use crate::resources::keys::REQUEST_ANNOTATION;
use crate::values::error::Denial;

impl Simulator {
    /// Admission as `user` meets it, with `kubectl create` and `kubectl replace`.
    pub(super) fn webhook(&self, user: &'static str) -> Webhook {
        Webhook {
            template: self.template.clone(),
            policies: self.policies.clone(),
            schedule: Schedule::of("web", &self.sets, self.now),
            requester: Requester::new(Some(user), &[]),
            manager: Some("kubectl-replace"),
            now: self.now,
        }
    }

    /// Has `user` create the instance anew from `object`, and takes no step yet.
    pub(super) fn create_as(&mut self, user: &'static str, object: &Value) -> Result<(), Denial> {
        let mut stored = self.webhook(user).create(object)?.object;
        stored["status"] = Value::Null;
        self.instance = from_value(stored).unwrap();
        self.objects.clear();
        self.last_seen = None;
        Ok(())
    }

    /// Has `user` replace the instance with a manifest that has this spec.
    pub(super) fn replace_as(&mut self, user: &'static str, spec: &Value) -> Result<(), Denial> {
        self.update_as(user, &instance_json(spec, &Value::Null))
    }

    pub(super) fn request_as(&mut self, user: &'static str, change: Change) -> Result<(), Denial> {
        let id = self.instance.metadata.generation.unwrap().to_string();
        let request = Request::new(id, change).to_annotation();
        self.update_as(user, &annotated(json!(self.instance), REQUEST_ANNOTATION, &request))
    }

    pub(super) fn update_as(&mut self, user: &'static str, object: &Value) -> Result<(), Denial> {
        let old = json!(self.instance);
        let mut stored = self.webhook(user).admit(object, Some(&old))?.object;
        stored["status"] = old["status"].clone();
        stored["metadata"]["generation"] = json!(self.instance.metadata.generation.unwrap() + 1);
        self.instance = from_value(stored).unwrap();
        Ok(())
    }

    /// Has `user` create or replace the template with one that has this spec.
    pub(super) fn template_as(&mut self, user: &'static str, spec: &Value) -> Result<(), Denial> {
        let old = self.template.as_ref().map(|old| json!(old));
        let stored = self.webhook(user).admit(&template_json(spec), old.as_ref())?.object;
        self.template = Some(from_value(stored).unwrap());
        Ok(())
    }

    /// The instance as a backup tool would create it again.
    pub(super) fn backup(&self) -> Value {
        merged(json!(self.instance), &json!({"status": null}))
    }
}
