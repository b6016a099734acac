//! Good and bad manifests, and what must become of each.

use Verdict::{Denied, Doubtful, Malformed, Unreadable, Valid, Warned};

use super::API_VERSION;

/// Each holds a part of the message of `validate`, and then of kubectl's where that differs.
#[derive(Clone, Copy, Debug)]
pub(super) enum Verdict {
    Valid,
    /// Both accept it, with the same warnings.
    Warned(&'static str),
    /// Both accept it, and only `validate` warns.
    Doubtful(&'static str),
    /// Both refuse it, with admission's message.
    Denied(&'static str),
    /// kubectl or the API server refuses it without asking admission.
    Malformed(&'static str, &'static str),
    /// Neither finds an object in it.
    Unreadable(&'static str, &'static str),
}

/// What follows `spec:` in an instance.
const INSTANCES: &[(Verdict, &str)] = &[
    (Valid, "{templateRef: web, team: Équipe 7, ttlOverride: 1h30m, player: ~}"),
    (Valid, "{templateRef: web, team: '007', player: 1:30}"),
    (Valid, "{templateRef: web, team: 2027-03-01, player: !!str no}"),
    (Valid, "{templateRef: web, team: a, lifecycle: {shutdownTime: 2999-03-01T18:00:00Z}}"),
    (Valid, "{templateRef: web, team: &team a, env: [{name: LEVEL, value: *team}]}"),
    (Valid, "{<<: {templateRef: web, team: 7}, team: a}"),
    (Valid, "{templateRef: web, team: 52e9871}"),
    (Denied("the number 7"), "{team: a, <<: {templateRef: web, team: 7}}"),
    (Denied("the number 7 but must be text; quote it"), "{templateRef: web, team: 007}"),
    (Denied("the boolean false"), "{templateRef: web, team: no, player: on}"),
    (Denied("the number 31"), "{templateRef: web, team: 0x1F, player: 1_000}"),
    (Denied("the number 1000"), "{templateRef: web, team: 1e3, player: 1.50}"),
    (Denied("spec.team is missing"), "{templateRef: web, team: ~}"),
    (Denied("spec.templateRef is missing"), ""),
    (Denied("invalid_ttl"), "{templateRef: web, team: a, ttlOverride: 2days}"),
    (Denied("invalid_ttl"), "{templateRef: web, team: a, ttlOverride: 30}"),
    (Denied("invalid_expires_at"), "{templateRef: web, team: a, expiresAt: 2999-03-01 18:00:00}"),
    (Denied("invalid_expires_at"), "{templateRef: web, team: a, expiresAt: 2020-03-01T18:00:00Z}"),
    (Denied("did you mean \"ttlOverride\""), "{templateRef: web, team: a, ttlOveride: 1h}"),
    (Denied("policy_violation"), "{templateRef: web, team: a, ttlOverride: 5h}"),
    (Denied("policy_violation"), "{templateRef: web, team: a, ttlOverride: 0s}"),
    (Denied("no literal value"), "{templateRef: web, team: a, env: [{name: FLAG, value: x}]}"),
    (Warned("policy_violation"), "{templateRef: web, team: a, ttlOverride: 1m}"),
    (Warned("does not exist"), "{templateRef: pwn, team: a}"),
    (Warned("ChallengeSet starts at"), "{templateRef: final, team: a}"),
    (Doubtful("also set on line"), "{templateRef: web, team: 7, team: a}"),
    (Unreadable("not YAML", "mapping values"), "team: a"),
    (Unreadable("no number .inf", "unsupported value"), "{team: .inf}"),
    (Unreadable("render it", "invalid map key"), "{{ .Values.spec }}"),
];

const TEMPLATES: &[(Verdict, &str)] = &[
    (Valid, "{container: {image: a}}"),
    (Valid, "{points: 1e2, maxInstances: 0x10, pow: {enabled: yes}, container: {image: a}}"),
    (Valid, "{container: {image: a, resources: {limits: {cpu: 0.5, memory: 64Mi}}}}"),
    (Denied("invalid_template"), "{ttl: soon}"),
    (Denied("whole number"), "{points: '100', maxInstances: 1.5, container: {image: a}}"),
    (Denied("args[1]"), "{container: {image: a, args: [--rounds, 3]}}"),
    (Denied("did you mean"), "{container: {image: a, ports: [{containerport: 80}]}}"),
    (Denied("policy_violation"), "{ttl: 5h, container: {image: a}}"),
];

const SETS: &[(Verdict, &str)] = &[
    (Valid, "{challenges: [web], schedule: {endAt: 2999-03-01T18:00:00+01:00}}"),
    (Warned("has passed"), "{challenges: [web], schedule: {endAt: 2020-03-01T18:00:00Z}}"),
    (Denied("challenges[0]"), "{challenges: [Web], schedule: {startAt: 2999-03-01}}"),
];

const POLICIES: &[(Verdict, &str)] = &[
    (Valid, "{mode: Warn, limits: {maxExtensions: 3}}"),
    (Denied("own"), "{defaults: {ttl: 5h}, limits: {maxLifetime: 1h}}"),
    (Denied("spec.mode"), "{mode: off}"),
    (Denied("quote it"), "{namespaceSelector: {matchLabels: {example.org/ctf: true}}}"),
];

/// What follows `metadata:` in an instance whose spec is good.
const METADATA: &[(Verdict, &str)] = &[
    (Valid, "{name: a, namespace: '', labels: {a: ~}, annotations: ~, creationTimestamp: null}"),
    (Valid, "{name: a}\nstatus: {phase: Running}"),
    (Denied("cannot be a name"), "{name: Team_A}"),
    (Denied("label's value"), "{name: a, labels: {example.org/team: a b}}"),
    (Denied("did you mean"), "{name: a}\nttlOverride: 1h"),
    (Malformed("metadata.name is missing", "name may not be empty"), "{}"),
    (Malformed("metadata.name must be text", "cannot unmarshal"), "{name: 007}"),
    (Malformed("labels.round must be text", "cannot unmarshal"), "{name: a, labels: {round: 1}}"),
    (Malformed("annotations is malformed", "cannot unmarshal"), "{name: a, annotations: [a]}"),
    (Malformed("did you mean \"labels\"", "unknown field"), "{name: a, lables: {a: b}}"),
    (Malformed("cannot be a namespace", "not found"), "{name: a, namespace: CTF}"),
    (Malformed("did you mean \"phase\"", "unknown field"), "{name: a}\nstatus: {phaze: a}"),
];

/// An edit to the text of a good instance.
const EDITS: &[(Verdict, &str, &str)] = &[
    (Valid, "\n", "\r\n"),
    (Valid, "apiVersion", "\u{feff}---\n--- # Nothing\n\n---\napiVersion"),
    (Malformed("write kimo.kimo.io/v1alpha1", "no matches for kind"), "v1alpha1", "v1"),
    (Malformed("write kimo.kimo.io/v1alpha1", "no matches for kind"), "kimo.kimo.io", "kimo.io"),
    (Malformed("apiVersion is missing", "apiVersion not set"), "apiVersion", "apiversion"),
    (Malformed("did you mean \"ChallengeInstance\"", "no matches for kind"), "Instance", "Instnce"),
    (Malformed("kind is missing", "kind not set"), "kind", "Kind"),
];

const GOOD_SPEC: &str = "{templateRef: web, team: Équipe 7}";

fn object(kind: &str, name: &str, spec: &str) -> String {
    format!("{API_VERSION}\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {spec}\n")
}

/// What the cases are judged against. The policies select `namespace` alone.
pub(super) fn rule_context(namespace: &str) -> String {
    let policy = |name: &str, rest: &str| {
        let labels = format!("{{kubernetes.io/metadata.name: {namespace}}}");
        let spec = format!("{{namespaceSelector: {{matchLabels: {labels}}}, {rest}}}");
        object("LifecyclePolicy", &format!("{name}-{namespace}"), &spec)
    };
    let template = "{container: {image: a, env: [{name: LEVEL, value: '1'}]}}";
    let round = "{challenges: [final], schedule: {startAt: 2999-01-01T00:00:00Z}}";
    let objects = [
        policy("validate-cap", "limits: {maxLifetime: 4h}"),
        policy("validate-floor", "mode: Warn, limits: {minTTL: 5m}"),
        object("ChallengeTemplate", "web", template),
        object("ChallengeTemplate", "final", template),
        object("ChallengeSet", "final", round),
    ];
    objects.join("---\n")
}

/// A manifest, and what kubectl says of it once all of the surroundings are in force.
pub(super) fn probe() -> (String, [&'static str; 3]) {
    let instance = |ttl| {
        object(
            "ChallengeInstance",
            ttl,
            &format!("{{templateRef: final, team: a, ttlOverride: {ttl}}}"),
        )
    };
    (["1m", "5h"].map(instance).join("---\n"), ["validate-cap", "validate-floor", "starts at"])
}

pub(super) fn all() -> Vec<(Verdict, Vec<u8>)> {
    let good = object("ChallengeInstance", "case", GOOD_SPEC);
    let mut cases = Vec::new();
    for (kind, specs) in [
        ("ChallengeInstance", INSTANCES),
        ("ChallengeTemplate", TEMPLATES),
        ("ChallengeSet", SETS),
        ("LifecyclePolicy", POLICIES),
    ] {
        cases.extend(specs.iter().map(|(verdict, spec)| (*verdict, object(kind, "case", spec))));
    }
    cases.extend(METADATA.iter().map(|(verdict, to)| (*verdict, good.replace("{name: case}", to))));
    cases.extend(EDITS.iter().map(|(verdict, from, to)| (*verdict, good.replace(from, to))));

    let mark = "{name: a, labels: {kustomize.toolkit.fluxcd.io/name: ctf}}";
    let ended = good.replace("Équipe 7", "a, expiresAt: 2020-03-01T18:00:00Z");
    let listed = |item: &str| {
        format!("apiVersion: v1\nkind: List\nitems:\n- {}", item.replace('\n', "\n  "))
    };
    let json = |spec: &str| {
        let head = r#""apiVersion": "kimo.kimo.io/v1alpha1", "kind": "ChallengeInstance""#;
        format!("{{\n\t{head}, \"metadata\": {{\"name\": \"a\"}},\n\t\"spec\": {spec}\n}}")
    };
    let huge = good.replace("Équipe 7", &"a".repeat(3 << 20));
    cases.extend([
        (Warned("the instance is Expired"), ended.replace("{name: case}", mark)),
        (Valid, listed(&good)),
        (Denied("invalid_expires_at"), listed(&ended)),
        (Valid, json(r#"{"templateRef": "web", "team": "\ud83d\ude00\/?"}"#)),
        (Denied("the number 1 but"), json(r#"{"templateRef": "web", "team": 1.0}"#)),
        (Denied("limit of 64 KiB"), good.replace("Équipe 7", &"a".repeat(64 << 10))),
        (Malformed("3 MiB", "limit is 3145728"), huge),
    ]);

    let mut cases: Vec<_> =
        cases.into_iter().map(|(verdict, text)| (verdict, text.into())).collect();
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = good.chars().map(|c| u8::try_from(c).unwrap()).collect();
    cases.extend([
        (Valid, utf16(&format!("\u{feff}{}", good.replace('\n', "\r\n")))),
        (Unreadable("as UTF-8", "control characters"), utf16(&good)),
        (Doubtful("not UTF-8"), latin1),
    ]);
    cases
}
