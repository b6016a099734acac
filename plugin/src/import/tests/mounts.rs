//! What was writable or shared stays so.

use super::*;

fn contents() -> [(&'static str, Content); 4] {
    [
        ("data", Content::Folder([("a.json".into(), file("{}", 0o644))].into())),
        ("db", Content::File(file("SQLite", 0o644))),
        ("conf", Content::File(file("a = 1", 0o644))),
        ("page", Content::File(file("#!/bin/sh\n", 0o755))),
    ]
}

#[test]
fn a_writable_mount_is_copied_unless_it_is_configuration() {
    let volumes =
        [bind("data", "/data"), bind("db", "/db"), bind("conf", "/etc/a"), bind("page", "/page")];
    let services = json!({"a": {"image": "a", "user": "7", "volumes": volumes}});
    let outcome = import_with(&services, &contents(), "");
    let copies = r#"'FROM a' 'COPY --chown=7 ["data","/data"]' 'COPY --chown=7 ["db","/db"]' |"#;
    assert!(outcome.commands[0].contains(copies), "{:?}", outcome.commands);
    assert_eq!(outcome.spec["container"]["files"].as_array().unwrap().len(), 2);
}

#[test]
fn a_shared_folder_is_a_seeded_volume_and_a_shared_file_is_refused() {
    let both = |name| {
        let service = json!({"image": "a", "volumes": [bind(name, "/up")]});
        import_with(&json!({"a": service, "b": service}), &contents(), "")
    };
    let Outcome { spec, notes, .. } = both("data");
    let (seed, mounts) = (&spec["sidecars"][0], json!([{"name": "data", "mountPath": "/up"}]));
    assert_eq!(
        [&seed["name"], &seed["image"]],
        ["seed-data", "example.org/ctf/my-shop-a-derived:latest"]
    );
    assert_eq!(
        [&spec["container"]["volumeMounts"], &spec["sidecars"][1]["volumeMounts"]],
        [&mounts; 2]
    );
    assert!(!notes.contains("error"), "{notes}");
    both("db").assert_says("not_importable: a: /up is a writable file");
}

#[test]
fn a_shared_volume_starts_with_the_files_of_the_application() {
    let volumes = json!([{"type": "volume", "source": "code", "target": "/www"}]);
    let from = |base: &str| {
        let php =
            json!({"build": built(&format!("FROM {base}\nCOPY src /www")), "volumes": volumes});
        import(&json!({"nginx": {"image": "nginx", "volumes": volumes}, "php": php}))
    };
    let seed = &from("php:fpm").spec["sidecars"][0];
    assert_eq!([&seed["image"], &seed["args"][0]], ["example.org/ctf/my-shop-php:latest", "/www"]);
    assert_eq!(seed["liveness"]["command"][0], "test");
    from("scratch").assert_says("base it on an image with a shell");
}
