//! How large an object may be.
//!
//! etcd takes 1.5 MiB, and an object near that leaves no room for its status. An object that is
//! over a limit already may be updated in any way that does not make that part larger.

use serde_json::Value;

use crate::resources::keys;
use crate::values::error::{Code, Denial, FieldError, quote};

const KIB: usize = 1024;
/// Half of what Kubernetes allows. The other half is for KIMO's own, of which the receipts of
/// extensions take up to 100 KiB.
const MAX_ANNOTATIONS: usize = 128 * KIB;
const MAX_OTHER_METADATA: usize = 16 * KIB;
/// A field of the spec up to this size, such as a deadline, may be set whatever the spec's size.
const SHORT_FIELD: usize = 2 * KIB;
const OWN_PREFIX: &str = "kimo.io/";

fn max_spec(object: &Value) -> usize {
    match object["kind"].as_str() {
        Some("ChallengeTemplate") => 256 * KIB,
        Some("ChallengeSet") => 128 * KIB,
        _ => 64 * KIB,
    }
}

/// Refuses `object` for each part that is over its limit and larger than in `old`.
pub(super) fn check(object: &Value, old: Option<&Value>) -> Result<(), Denial> {
    let has_grown = |size: fn(&Value) -> usize| old.is_none_or(|old| size(object) > size(old));
    let mut errors = Vec::new();
    let mut refuse = |field: &str, size: usize, limit: usize, advice: &str| {
        let (size, limit) = (size.div_ceil(KIB), limit / KIB);
        let problem = format!("takes {size} KiB, over the limit of {limit} KiB; {advice}");
        errors.push(FieldError::new(Code::InvalidRequest, field, problem));
    };

    let (spec, limit) = (SpecSize::of(object), max_spec(object));
    if spec.total > limit && old.is_none_or(|old| spec.long_fields > SpecSize::of(old).long_fields)
    {
        let advice = format!("shorten {}, and keep large data in the image", quote(spec.largest));
        refuse("spec", spec.total, limit, &advice);
    }
    let size = annotations(object);
    if size > MAX_ANNOTATIONS && has_grown(annotations) {
        let advice = "remove some, or apply with --server-side";
        refuse("metadata.annotations", size, MAX_ANNOTATIONS, advice);
    }
    let size = other_metadata(object);
    if size > MAX_OTHER_METADATA && has_grown(other_metadata) {
        let advice = "remove some labels, finalizers or owner references";
        refuse("metadata", size, MAX_OTHER_METADATA, advice);
    }
    Denial::unless_empty(errors)
}

/// The size of a spec as JSON, from one pass over it.
struct SpecSize<'a> {
    total: usize,
    /// The sum of the fields that are over [`SHORT_FIELD`].
    long_fields: usize,
    /// The name of the largest field.
    largest: &'a str,
}

impl<'a> SpecSize<'a> {
    fn of(object: &'a Value) -> Self {
        // Each name has two quotes, a colon, and a comma or the closing brace.
        let fields: Vec<_> = entries(&object["spec"])
            .map(|(name, value)| (name.len() + 4 + json_size(value), name.as_str()))
            .collect();
        let sizes = || fields.iter().map(|(size, _)| *size);
        Self {
            total: 1 + sizes().sum::<usize>(),
            long_fields: sizes().filter(|size| *size > SHORT_FIELD).sum(),
            largest: fields.iter().max().map_or("", |(_, name)| name),
        }
    }
}

fn annotations(object: &Value) -> usize {
    text_size(&object["metadata"]["annotations"], |key| !key.starts_with(OWN_PREFIX))
}

/// The labels that admission does not stamp, the finalizers and the owner references.
fn other_metadata(object: &Value) -> usize {
    let metadata = &object["metadata"];
    let stamped = [keys::CHALLENGE_LABEL, keys::TEAM_LABEL];
    let lists = ["finalizers", "ownerReferences"].into_iter().filter_map(|it| metadata.get(it));
    text_size(&metadata["labels"], |key| !stamped.contains(&key))
        + lists.map(json_size).sum::<usize>()
}

/// The bytes in the keys and values of a map, as Kubernetes counts them for annotations.
pub(super) fn text_size(map: &Value, counts: impl Fn(&str) -> bool) -> usize {
    let counted = entries(map).filter(|(key, _)| counts(key));
    counted.map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum()
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

/// The length of `value` as JSON, found without a copy of it. The API server stores `<`, `>` and
/// `&` as escapes of six bytes, so they count as that.
fn json_size(value: &Value) -> usize {
    let mut counter = ByteCounter(0);
    // Neither a `Value` nor the counter can fail.
    let _ = serde_json::to_writer(&mut counter, value);
    counter.0
}

struct ByteCounter(usize);

impl std::io::Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0 += bytes.len();
        // `contains` is much the faster, and most text has none of these.
        for escaped in b"<>&".iter().filter(|byte| bytes.contains(byte)) {
            self.0 += 5 * (bytes.split(|byte| byte == escaped).count() - 1);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
