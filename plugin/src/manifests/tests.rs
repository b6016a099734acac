//! The expected readings are those of kubectl 1.34. `tests/e2e/validate` compares with it directly.

use std::fmt::Write;
use std::fs;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Source, parse, sources};

#[track_caller]
fn objects(text: impl AsRef<[u8]>) -> Value {
    parse(text.as_ref()).unwrap().manifests.into_iter().map(|manifest| manifest.object).collect()
}

#[track_caller]
fn assert_refused(text: impl AsRef<[u8]>, line: Option<usize>, part: &str) {
    let shown: String = String::from_utf8_lossy(text.as_ref()).chars().take(80).collect();
    let Err(problem) = parse(text.as_ref()) else { panic!("{shown:?} was read") };
    assert!(problem.line == line && problem.message.contains(part), "{shown:?}: {problem:?}");
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn a_long_number_is_read_exactly_in_json_as_in_yaml() {
    for text in [r#"{"a": 1.6666666666666665}"#, "a: 1.6666666666666665"] {
        assert_eq!(objects(text), json!([{"a": 1.666_666_666_666_666_5}]), "{text}");
    }
}

#[test]
fn values_mean_what_they_mean_to_kubectl() {
    for (spellings, value) in [
        (&["no", "N", "off", "FALSE"][..], json!(false)),
        (&["on", "y", "Yes", "!!bool 'yes'"], json!(true)),
        (&["", "~", "null", "!!null ''"], json!(null)),
        (&["007", "+7", "0o7", "0b111", "7.", "7.0", "!!int '7'"], json!(7)),
        (&["010", "08"], json!(8)),
        (&["-0x1F", "-31"], json!(-31)),
        (&["1e3", "1E+3", "1_000"], json!(1000)),
        (&[".5", "+.5"], json!(0.5)),
        (&["99999999999999999999"], json!(1e20)),
        (&["'7'", "\"7\"", "!!str 7", "|-\n  7", "!!binary Nw=="], json!("7")),
        (&["{1: a, no: b, 0x10: c}"], json!({"1": "a", "false": "b", "16": "c"})),
        (&["{<<: {a: 1, b: 2}, a: 3}", "{a: 1, <<: {a: 3, b: 2}}"], json!({"a": 3, "b": 2})),
        (&["{<<: [{a: 3}, {a: 1, b: 2}]}"], json!({"a": 3, "b": 2})),
        (&["{'<<': 1}"], json!({"<<": 1})),
        (&["[&a {b: 1}, *a, {<<: *a}]"], json!([{"b": 1}, {"b": 1}, {"b": 1}])),
        (&["a\n \t\n", "a\t# note", "\ta"], json!("a")),
        (&["|\n  a\n  \tb"], json!("a\n\tb\n")),
    ] {
        for spelling in spellings {
            assert_eq!(objects(format!("key: {spelling}"))[0]["key"], value, "{spelling}");
        }
    }
    for text in "1:30 _1 ._5 0x + 52e9871 +inf << = 2027-03-01 2027-03-01T18:00:00Z".split(' ') {
        assert_eq!(objects(format!("key: {text}"))[0]["key"], text);
    }
}

#[test]
fn files_are_read_however_they_were_saved() {
    let yaml = "# Teams\r\n---\r\na: É😀\r\n--- # none\r\n---\r\nnull\r\n---\r\nb: 1\r\n...\r\n";
    let marked = format!("\u{feff}{yaml}");
    for bytes in [
        yaml.into(),
        marked.clone().into_bytes(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        r#"{"a":"\u00c9\ud83d\ude00"}{"b":1.0}"#.into(),
        "{\n\t\"a\": \"É😀\"\n}\n---\nb: 1".into(),
        "{a: É😀,}\n---\n\u{feff}b: 1".into(),
        "apiVersion: v1\nkind: List\nitems:\n- a: É😀\n- b: 1".into(),
    ] {
        assert_eq!(objects(&bytes), json!([{"a": "É😀"}, {"b": 1}]), "{bytes:?}");
        assert_eq!(parse(&bytes).unwrap().warnings, []);
    }
    assert_eq!(objects(""), json!([]));
    let typed = objects("{apiVersion: v1, kind: PodList, items: [{}]}");
    assert_eq!(typed, json!([{"apiVersion": "v1", "kind": "Pod"}]));
}

#[test]
fn what_kubectl_drops_in_silence_gets_a_warning() {
    for (text, kept, line, part) in [
        (&b"a: 1\n\na: 2"[..], json!(2), 3, "\"a\" is also set on line 1"),
        (b"{\"a\": 1,\n\"a\": 2}", json!(2), 2, "\"a\" is also set on line 1"),
        (b"\na: \xc9quipe", json!("\u{fffd}quipe"), 2, "not UTF-8"),
    ] {
        assert_eq!(objects(text), json!([{"a": kept}]));
        let [warning] = &parse(text).unwrap().warnings[..] else { panic!("not one: {part}") };
        assert!(warning.line == Some(line) && warning.message.contains(part), "{warning:?}");
    }
}

#[test]
fn what_kubectl_cannot_read_is_refused_with_its_line() {
    for (text, line, part) in [
        ("a: 1\n---\nb: c: d", 3, "not YAML"),
        ("a: &a 1\n---\nb: *a", 3, "anchor"),
        ("a: &a [*a]", 1, "its own anchor"),
        ("a: .inf", 1, "quote it"),
        ("a: !!int x", 1, "not YAML"),
        ("a:\n  ~: 1", 2, "null"),
        ("a: {{ .Values.a }}", 1, "render it"),
        ("a: 1\nb: \u{1b}[2J", 2, "control character"),
        ("```yaml\na: 1\n```", 1, "Markdown fence"),
        ("a: 1\nb:\u{a0}2\nc: 3", 2, "no-break space"),
        ("{}\n{}\n{", 2, "not YAML"),
        ("kind: List\nitems: []", 1, "apiVersion"),
        ("apiVersion: v1\nkind: List\nitems: 3", 3, "items"),
        ("apiVersion: v1\nkind: List\nitems:\n- {kind: List}", 4, "single object"),
    ] {
        assert_refused(text, Some(line), part);
    }
    assert_refused(utf16("a: 1", u16::to_le_bytes), Some(1), "save the file as UTF-8");
}

#[test]
fn a_field_has_its_own_line_or_that_of_its_nearest_parent() {
    let yaml = "a: 1\n---\n# Note\nlabels:\n  a: 1\n  a.b/c: &c\n    d: 1\nenv:\n- {}\n- name:\n    x\n  <<: *c";
    let json = "{}\n\n\n{\"labels\": {\n\"a\": 1,\n\"a.b/c\": {\n\"d\": 1}},\n\"env\": [\n{},\n{\"name\":\n1}]}";
    for text in [yaml.to_owned(), yaml.replace('\n', "\r\n"), json.to_owned()] {
        let manifest = parse(text.as_bytes()).unwrap().manifests.remove(1);
        let fields =
            ["", "spec.ttl", "labels.a", "labels.a.b/c", "env[7]", "env[1].name", "env[1].x"];
        assert_eq!(fields.map(|field| manifest.line_of(field)), [4, 4, 5, 6, 8, 10, 10], "{text}");
    }
    assert_eq!(parse(yaml.as_bytes()).unwrap().manifests[1].line_of("env[1].d"), 12);
}

#[test]
fn depth_and_aliases_are_bounded() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(parse(nested(100).as_bytes()).unwrap().manifests.len(), 1);
    for text in [
        nested(101),
        nested(100_000),
        "- ".repeat(100_000),
        format!("{{\"a\": {}}}", nested(100_000)),
        format!("[&a {}, {}]", nested(60), nested(60).replace("[]", "[*a]")),
    ] {
        assert_refused(text, Some(1), "over 100 deep");
    }
    for (seed, level) in [("x", "[*, *, *, *]"), ("{a: 1}", "{<<: [*, *, *, *]}")] {
        let mut bomb = format!("[&0 {seed}");
        for n in 0..40 {
            write!(bomb, ", &{} {}", n + 1, level.replace('*', &format!("*{n}"))).unwrap();
        }
        assert_refused(bomb + "]", Some(1), "aliases expand");
    }
    let long = format!("[&a {}{}]", "x".repeat(1 << 16), ", *a".repeat(1100));
    assert_refused(long, Some(1), "aliases expand");
}

#[cfg(unix)]
#[test]
fn folders_are_searched_in_order_once_and_without_looping() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    for name in ["b.yml", "a/z.json", "a/deep/c.yaml", "notes.txt", ".git/x.yaml"] {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), "a: 1").unwrap();
    }
    for (link, target) in [("a/loop.yaml", ".."), ("c.yaml", "b.yml"), ("d.yaml", "gone")] {
        std::os::unix::fs::symlink(target, root.join(link)).unwrap();
    }
    let found = sources(&[root.into(), root.join("b.yml"), root.join("notes.txt")]);
    let name =
        |source: &Source| source.path().unwrap().strip_prefix(root).unwrap().display().to_string();
    let names: Vec<_> = found.iter().map(name).collect();
    assert_eq!(names, ["a/deep/c.yaml", "a/z.json", "b.yml", "d.yaml", "notes.txt"]);
    let readable: Vec<_> = found.iter().map(|source| source.read().is_ok()).collect();
    assert_eq!(readable, [true, true, true, false, true]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_text_makes_the_reader_panic(
        text in r#"(---|\.\.\.|<<|&a|\*a|!!int|: |- |\? |kind: List|items|[\[\]{}"',#|>\\ \t\r\naé1\x{feff}]){0,40}"#,
    ) {
        let lines = 1..=2 + text.matches(['\r', '\n']).count();
        let found = match parse(text.as_bytes()) {
            Ok(contents) => contents.manifests.iter().map(|m| m.line_of("a[0].a")).collect(),
            Err(problem) => Vec::from_iter(problem.line),
        };
        prop_assert!(found.iter().all(|line| lines.contains(line)), "{found:?}");
    }
}
