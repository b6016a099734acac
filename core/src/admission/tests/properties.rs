//! What holds for any write.

use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::admission::Write;
use crate::fixtures::strategies::{any_json, expiry_fields};
use crate::fixtures::{NOW, annotated, managed, manager, seeded};
use crate::instance::extension::{Change, Request};
use crate::resources::keys::{RECEIPTS_ANNOTATION, REQUEST_ANNOTATION};

/// A valid write of each kind with most fields set, so that there is much to damage.
fn samples() -> [(Value, Value); 2] {
    let lifecycle = json!({"shutdownTime": at(9000), "ttlSecondsAfterFinished": 5});
    let spec = json!({"ttlOverride": "1h", "extendedUntil": at(4000), "lifecycle": lifecycle});
    let instance = managed(running(&spec), &[manager("kimo", "Update", &["ttlOverride"])]);
    let instance = annotated(instance, RECEIPTS_ANNOTATION, "[]");
    let request = Request::new("1", Change::By("1m".to_owned())).to_annotation();
    let template = template_json(&json!({
        "ttl": "1h",
        "pow": {"difficulty": 8},
        "egress": {"dns": true, "peers": [{"podLabels": {"app": "db"}, "ports": [443]}]},
        "container": {
            "args": ["-v"],
            "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "a", "key": "a"}}}],
            "resources": {"requests": {"cpu": 1}, "limits": {"cpu": "2"}},
            "readiness": {"type": "http", "port": 8080},
        },
    }));
    [
        (annotated(instance.clone(), REQUEST_ANNOTATION, &request), instance),
        (template.clone(), template),
    ]
}

/// The JSON pointer of `value` and of all that it holds.
fn pointers(value: &Value, path: &str) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(map) => map.iter().map(|(key, v)| (key.replace('/', "~1"), v)).collect(),
        Value::Array(list) => list.iter().enumerate().map(|(n, v)| (n.to_string(), v)).collect(),
        _ => Vec::new(),
    };
    let inner = children.iter().flat_map(|(key, child)| pointers(child, &format!("{path}/{key}")));
    inner.chain([path.to_owned()]).collect()
}

fn damaged(mut object: Value, blows: Vec<(Index, Value)>) -> Value {
    for (place, value) in blows {
        let pointers = pointers(&object, "");
        *object.pointer_mut(place.get::<String>(&pointers)).unwrap() = value;
    }
    object
}

fn blows(count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<(Index, Value)>> {
    prop::collection::vec((any::<Index>(), any_json()), count)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_json_gets_a_verdict(to_new in blows(0..4), to_old in blows(0..3), is_update: bool) {
        let webhook = Webhook::new();
        for (new, old) in samples() {
            let (new, old) = (damaged(new, to_new.clone()), damaged(old, to_old.clone()));
            let write = Write::new(&new, is_update.then_some(&old));
            let mutated = write.mutate(webhook.ctx(), NOW).err();
            for denial in mutated.into_iter().chain(write.validate(webhook.ctx(), NOW).err()) {
                let message = denial.to_string();
                prop_assert!(message.starts_with(denial.code().as_str()), "{message}");
                prop_assert!(!message.contains("immutable"), "{message}");
                prop_assert!(!message.contains(char::is_control), "{message:?}");
            }
        }
    }

    #[test]
    fn a_spec_always_decodes_once_its_misfits_are_gone(to_spec in blows(1..4)) {
        for (_, mut object) in samples() {
            object["spec"] = damaged(object["spec"].take(), to_spec.clone());
            if let Err(denial) = Webhook::new().create(&object) {
                prop_assert!(!denial.to_string().contains("is malformed"), "{denial}");
            }
        }
    }

    #[test]
    fn stamping_twice_equals_stamping_once(
        spec in expiry_fields(),
        old in prop::option::of(expiry_fields()),
        to_template in blows(0..2),
        is_tracked: bool,
        has_template: bool,
    ) {
        let webhook = if has_template { Webhook::new() } else { Webhook::without_template() };
        let stamp = |object: &Value, old| {
            let write = Write::new(object, old).with_manager(Some("kubectl-replace"));
            write.mutate(webhook.ctx(), NOW).map(|mutated| mutated.object)
        };
        let ours = [manager("kimo", "Update", &["ttlOverride"])];
        let old = old.map(|old| managed(running(&old), &ours));
        let instance = if is_tracked { tracked(running(&spec)) } else { running(&spec) };
        let once = stamp(&instance, old.as_ref()).unwrap();
        prop_assert_eq!(stamp(&once, old.as_ref()), Ok(once));

        let [_, (template, _)] = samples();
        if let Ok(once) = stamp(&damaged(template, to_template), None) {
            prop_assert_eq!(stamp(&once, None), Ok(once));
        }
    }
}
