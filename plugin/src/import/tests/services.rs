//! Hardening, probes, ports, and admission's verdict.

use super::*;

#[test]
fn hardening_becomes_the_restricted_profile_where_the_user_is_known() {
    let all = json!({"image": "a", "user": "1000", "read_only": true, "cap_drop": ["ALL"], "security_opt": ["no-new-privileges:true"]});
    for (service, security) in [
        (all, json!({"profile": "restricted", "runAsUser": 1000})),
        (
            json!({"image": "nginx", "cap_drop": ["ALL"], "cap_add": ["SETUID"]}),
            json!({"profile": "restricted", "runAsUser": 0, "writableRoot": true, "allowPrivilegeEscalation": true, "capabilities": ["NET_BIND_SERVICE", "SETUID"]}),
        ),
        (json!({"image": "a", "read_only": true}), json!({"profile": "docker"})),
    ] {
        assert_eq!(import(&json!({"a": service})).spec["container"]["security"], security);
    }
}

#[test]
fn what_is_lost_or_costly_is_said() {
    let range: Vec<_> = (3010..3020).map(|port| json!({"target": port})).collect();
    for (key, value, part) in [
        ("read_only", json!(true), "Dropped: a: read_only, as"),
        ("security_opt", json!(["seccomp=a.json"]), "Warning: a: a template takes no seccomp"),
        ("cap_add", json!(["SYS_TIME"]), "with SYS_TIME it can reach the node"),
        ("ports", json!(range), "ports 3010-3019"),
        ("ports", json!(range), "each instance takes 10 node ports"),
    ] {
        import(&json!({"a": {"image": "a", key: value}})).assert_says(part);
    }
}

#[test]
fn what_admission_would_refuse_is_refused() {
    let aliases: Vec<_> = (0..9).map(|it| format!("a{it}")).collect();
    for (key, value, field) in [
        ("networks", json!({"default": {"aliases": aliases}}), "spec.services[0].aliases"),
        ("working_dir", json!("app"), "spec.services[0].workingDir"),
    ] {
        let outcome = import(&json!({"a": {"image": "a"}, "b": {"image": "a", key: value}}));
        outcome.assert_says("not_importable: b: ");
        outcome.assert_says(field);
    }
}

#[test]
fn an_app_on_loopback_is_exposed_beside_a_bot_but_not_beside_another_app() {
    let web = json!({"image": "nginx", "ports": [{"target": 80, "host_ip": "127.0.0.1"}]});
    let other = json!({"image": "a", "ports": [{"target": 1337}]});
    import(&json!({"web": web, "bot": other})).assert_says("web: players reach port 80");
    import(&json!({"web": web, "app": other}))
        .assert_says("web: port 80 was published for debugging");
}

#[test]
fn a_service_with_no_replicas_only_builds_its_image() {
    let base = json!({"image": "a", "build": built("FROM b"), "deploy": {"replicas": 0}});
    let outcome = import(&json!({"app": {"image": "a"}, "base": base}));
    assert!(outcome.spec["services"].is_null());
    assert_eq!(outcome.spec["container"]["image"], "example.org/ctf/my-shop:latest");
    outcome.assert_says("Dropped: base: the whole service");
}

#[test]
fn a_service_that_another_waits_for_gets_a_probe() {
    let build = built("FROM a\nEXPOSE 8000");
    let check = json!({"test": ["CMD", "ping"], "timeout": "1m20s"});
    for (app, probe) in [
        (json!({"build": build}), json!({"port": 8000})),
        (json!({"build": build, "command": ["worker"]}), Value::Null),
        (
            json!({"image": "a", "healthcheck": check}),
            json!({"command": ["ping"], "periodSeconds": 80}),
        ),
    ] {
        let depends_on = json!({"app": {"condition": "service_healthy"}});
        let proxy = json!({"image": "nginx", "ports": [{"target": 80}], "depends_on": depends_on});
        assert_eq!(
            import(&json!({"app": app, "proxy": proxy})).spec["services"][0]["readiness"],
            probe
        );
    }
}
