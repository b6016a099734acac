use super::*;

fn store() -> Store<&'static str> {
    Store::new(|value| vec![(*value).to_owned()])
}

fn report(name: &str, version: u64, value: Option<&'static str>) -> Report<&'static str> {
    Report {
        namespace: "ns".into(),
        name: name.into(),
        version,
        identity: 1,
        value: value.map(Arc::new),
    }
}

fn value(store: &Store<&'static str>, name: &str) -> Option<&'static str> {
    store.get("ns", name).map(|entry| *entry.value)
}

/// Takes in a whole list, and returns the changes.
fn answer_list<T: PartialEq>(store: &mut Store<T>, reports: Vec<Report<T>>) -> Vec<Change<T>> {
    let mut changes: Vec<_> = reports.into_iter().filter_map(|it| store.listed(it)).collect();
    changes.extend(store.end_list());
    changes
}

#[test]
fn a_lagging_watch_does_not_undo_our_own_write() {
    let mut store = store();
    assert!(store.replied(report("a", 9, Some("written"))).is_some());
    assert!(store.watched(report("a", 5, Some("stale"))).is_none());
    assert!(store.watched(report("a", 6, None)).is_none());
    assert!(store.watched(report("a", 9, Some("written"))).is_none());
    assert_eq!(value(&store, "a"), Some("written"));
}

#[test]
fn a_late_reply_does_not_bring_back_what_the_watch_saw_go() {
    let mut store = store();
    store.watched(report("a", 5, Some("created")));
    store.watched(report("a", 6, None));
    assert!(store.replied(report("a", 5, Some("created"))).is_none());
    assert_eq!(value(&store, "a"), None);
}

#[test]
fn a_lagging_watch_or_list_does_not_bring_back_what_a_reply_showed_gone() {
    let mut store = store();
    store.replied(report("a", 7, Some("written")));
    store.begin_list();
    assert!(store.missed(report("a", 7, None)).is_some());
    assert!(answer_list(&mut store, vec![report("a", 5, Some("stale"))]).is_empty());
    for version in [6, 7, 8] {
        assert!(store.watched(report("a", version, Some("stale"))).is_none());
    }
    assert!(store.watched(report("a", 9, None)).is_none());
    assert!(store.tombstones.is_empty());

    store.watched(report("b", 10, Some("first")));
    store.missed(report("b", 10, None));
    store.replied(Report { identity: 2, ..report("b", 12, Some("successor")) });
    assert!(store.missed(report("b", 10, None)).is_none());
    assert_eq!(value(&store, "b"), Some("successor"));
}

#[test]
fn a_list_reports_only_what_differs_even_with_lower_versions() {
    let mut store = store();
    for name in ["gone", "same", "changed"] {
        store.watched(report(name, 50, Some("old")));
    }
    store.begin_list();
    let changes = answer_list(
        &mut store,
        vec![
            report("same", 1, Some("old")),
            report("changed", 2, Some("new")),
            report("added", 3, Some("new")),
        ],
    );
    let names: Vec<_> = changes.iter().map(|change| &*change.name).collect();
    assert_eq!(names, ["changed", "added", "gone"]);
    assert!(store.replied(report("same", 4, Some("newer"))).is_some());
}

#[test]
fn a_slow_list_does_not_undo_a_reply_that_overtook_it() {
    let mut store = store();
    store.watched(report("a", 5, Some("short")));
    store.begin_list();
    store.replied(report("a", 9, Some("long")));
    assert!(answer_list(&mut store, vec![report("a", 5, Some("short"))]).is_empty());
    assert_eq!(value(&store, "a"), Some("long"));
}

#[test]
fn the_index_follows_each_change_and_leaves_nothing_behind() {
    let mut store = store();
    let count = |store: &Store<_>, term| store.index("ns").unwrap().count(term);
    store.watched(report("a", 1, Some("red")));
    store.watched(report("b", 2, Some("red")));
    store.watched(report("a", 3, Some("blue")));
    assert_eq!((count(&store, "red"), count(&store, "blue")), (1, 1));
    store.watched(report("b", 4, None));
    assert_eq!(count(&store, "red"), 0);
    assert_eq!(store.index("ns").unwrap().names("blue").collect::<Vec<_>>(), ["a"]);
    store.watched(report("a", 5, None));
    assert!(store.namespaces.is_empty());
}

#[test]
fn a_list_that_breaks_off_drops_nothing_and_the_next_drops_what_has_gone_since() {
    let mut store = store();
    store.watched(report("kept", 1, Some("old")));
    store.begin_list();
    store.listed(report("short-lived", 2, Some("new")));
    assert_eq!((value(&store, "kept"), store.watermark()), (Some("old"), 1));

    store.begin_list();
    store.replied(report("deleted-at-once", 3, Some("new")));
    store.listed(report("kept", 4, Some("listed")));
    store.replied(report("kept", 5, Some("written")));
    store.end_list();
    assert_eq!(store.all_names("ns").map(|name| &**name).collect::<Vec<_>>(), ["kept"]);
    assert_eq!((value(&store, "kept"), store.watermark()), (Some("written"), 4));
}

#[test]
fn a_list_keeps_the_successor_of_an_object_that_it_had() {
    let mut store = store();
    store.begin_list();
    store.listed(report("a", 1, Some("first")));
    store.missed(report("a", 1, None));
    store.replied(Report { identity: 2, ..report("a", 3, Some("successor")) });
    assert_eq!(store.epoch(), None);
    store.end_list();
    assert_eq!((value(&store, "a"), store.epoch()), (Some("successor"), Some(1)));
}
