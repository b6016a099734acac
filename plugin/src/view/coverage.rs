//! Which policies cover each namespace, and which namespaces have none.

use std::collections::BTreeMap;

use kimo_client::PolicyIndex;
use kimo_core::context::Policies;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::table;

struct Coverage<'a> {
    namespace: &'a str,
    /// The policies for templates and instances.
    policies: Vec<String>,
    kinds: BTreeMap<&'a str, Vec<String>>,
}

impl Coverage<'_> {
    fn is_empty(&self) -> bool {
        self.policies.is_empty() && self.kinds.is_empty()
    }
}

/// Every namespace, those that nothing covers first.
fn of(index: &PolicyIndex) -> Vec<Coverage<'_>> {
    let names = |policies: Policies| policies.iter().map(ResourceExt::name_any).collect();
    let cover = |namespace| Coverage {
        namespace,
        policies: names(index.of(namespace)),
        kinds: index
            .of_kinds(namespace)
            .into_iter()
            .map(|(kind, all)| (kind, names(all)))
            .collect(),
    };
    let mut all: Vec<_> = index.namespaces().map(cover).collect();
    all.sort_by_key(|coverage| !coverage.is_empty());
    all
}

pub(crate) fn render(index: &PolicyIndex) -> String {
    let all = of(index);
    let or_none = |text: String| if text.is_empty() { "none".to_owned() } else { text };
    let row = |Coverage { namespace, policies, kinds }: &Coverage| {
        let kinds: Vec<_> =
            kinds.iter().map(|(kind, all)| format!("{kind}: {}", all.join(","))).collect();
        vec![(*namespace).to_owned(), or_none(policies.join(",")), or_none(kinds.join("; "))]
    };
    let headings = ["NAMESPACE", "FOR INSTANCES", "FOR OTHER KINDS"].map(str::to_owned).into();
    let table = table::render(std::iter::once(headings).chain(all.iter().map(row)));
    let uncovered = all.iter().filter(|coverage| coverage.is_empty()).count();
    format!("{table}\nNamespaces that no policy covers: {uncovered} of {}\n", all.len())
}

pub(crate) fn json(index: &PolicyIndex) -> String {
    let all = of(index);
    let uncovered: Vec<_> = all.iter().filter(|it| it.is_empty()).map(|it| it.namespace).collect();
    let namespaces = all
        .iter()
        .map(|it| json!({"name": it.namespace, "policies": it.policies, "kinds": it.kinds}));
    super::json::render(
        &json!({"namespaces": namespaces.collect::<Value>(), "uncovered": uncovered}),
    )
}
