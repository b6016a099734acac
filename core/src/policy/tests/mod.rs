//! Policies are tested through admission, as users meet them.

mod defaults;
mod limits;
mod privileges;

use serde_json::{Value, json};

use crate::fixtures::webhook::{Webhook, assert_warns, errors};
use crate::fixtures::{at, instance_json, merged, policies, running, template_json};

fn under(specs: &[Value]) -> Webhook {
    Webhook { policies: policies(specs), ..Webhook::new() }
}

fn limit(name: &str, value: impl Into<Value>) -> Value {
    json!({"limits": {name: value.into()}})
}
