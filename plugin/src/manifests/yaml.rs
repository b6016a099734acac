//! From text to documents, with values as kubectl reads them: `no` is false, and `007` is 7.

use serde::de::IgnoredAny;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, Error, MergeKeyPolicy, NonFiniteFloatPolicy, Options};

use super::problem::Problem;
use super::tree::Node;

/// The schemas in CustomResourceDefinitions, the deepest of manifests, stay well within this.
const MAX_DEPTH: usize = 100;
/// The parser recurses, and that depth takes more than the main thread has on Windows.
const STACK_BYTES: usize = 32 << 20;
/// Keys and values in one file. Each takes far more memory than its text.
const MAX_NODES: usize = 5_000_000;
/// The keys and values that the aliases of one file may stand for.
const MAX_ALIASED_NODES: usize = 1_000_000;

/// The documents of a YAML stream, or JSON objects one after the other as `jq` prints them.
pub(super) fn documents(text: &str) -> Result<Vec<Node>, Problem> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let reader = thread.spawn_scoped(scope, || read(text));
        let reader =
            reader.map_err(|error| Problem::of_file(format!("cannot read it: {error}")))?;
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn read(text: &str) -> Result<Vec<Node>, Problem> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let ends = std::iter::from_fn(|| Some(values.next()?.map(|_| values.byte_offset())));
    let ends = ends.collect::<Result<Vec<_>, _>>().ok().filter(|_| text.trim().starts_with('{'));

    let (mut roots, mut start, mut lines) = (Vec::new(), 0, 0);
    for end in ends.unwrap_or(vec![text.len()]) {
        let part = &text[start..end];
        let read: Vec<Node> = serde_saphyr::from_multiple_with_options(part, options())
            .map_err(|error| problem(&error, text, lines))?;
        for mut root in read {
            root.place(part, lines)?;
            roots.push(root);
        }
        (start, lines) = (end, lines + part.matches('\n').count());
    }
    Ok(roots)
}

fn options() -> Options {
    serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        // The tree merges, as kubectl's order differs from the standard's.
        merge_keys: MergeKeyPolicy::AsOrdinary,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        legacy_octal_numbers: true,
        emit_comments: false,
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_NODES },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            // The nodes bound all of these.
            max_events: usize::MAX,
            max_documents: usize::MAX,
            max_anchors: usize::MAX,
            max_aliases: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
    }
}

/// Words `error`, which is about a part of `text` that comes after so many `lines`.
fn problem(error: &Error, text: &str, lines: usize) -> Problem {
    let line = error.location().and_then(|at| usize::try_from(at.line()).ok()).map(|it| it + lines);
    let too_deep = || format!("lists and maps nest over {MAX_DEPTH} deep");
    let message = match error {
        Error::AliasError { error, .. } => problem(error, text, lines).message,
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep(),
        // The scanner looks ahead through brackets, and reaches a limit of its own first.
        _ if error.to_string().starts_with("recursion limit") => too_deep(),
        Error::RecursiveReferencesRequireWeakTypes { .. } => {
            "an alias is inside its own anchor".into()
        }
        Error::Budget { breach: BudgetBreach::Nodes { .. }, .. } => {
            format!("it has over {MAX_NODES} keys and values; split it up")
        }
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            "aliases expand to too much; use fewer".to_owned()
        }
        _ => {
            let hint = line.and_then(|line| hint(text, line)).map(|hint| format!("; {hint}"));
            let cause = error.to_string();
            // The line that it names is counted from the start of the part.
            let cause = cause.split(" at line ").next().unwrap_or_default();
            format!("not YAML: {cause}{}", hint.unwrap_or_default())
        }
    };
    Problem { line, message }
}

/// A likely cause of an error on `line`, in a template or in text from a web page or a chat.
fn hint(text: &str, line: usize) -> Option<&'static str> {
    const HINTS: [(&str, &str); 3] = [
        ("```", "remove the Markdown fence"),
        ("\u{a0}", "replace the no-break space on or above this line"),
        ("{{", "if {{ }} is a template, render it"),
    ];
    // The parser often stumbles only on the line after the cause.
    let mut near = text.lines().take(line).skip(line.saturating_sub(2));
    near.find_map(|near| Some(HINTS.iter().find(|(sign, _)| near.contains(sign))?.1))
}
