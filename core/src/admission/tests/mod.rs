mod instances;
mod pods;
mod properties;
mod rounds_and_policies;
mod shape;
mod size;
mod stamping;
mod templates;
mod updates;

use serde_json::{Value, json};

use crate::fixtures::webhook::{Webhook, assert_warns, errors};
use crate::fixtures::{at, instance_json, merged, running, template_json, tracked};

fn manifest(spec: &Value) -> Value {
    instance_json(spec, &Value::Null)
}

fn policy(name: &str) -> Value {
    json!({"lifecycle": {"shutdownPolicy": name}})
}
