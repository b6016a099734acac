//! A document as a tree that knows its lines.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::problem::{Problem, quote};

const MERGE: &str = "<<";

#[derive(Debug)]
pub(super) struct Node {
    /// Where it starts, or where its key is.
    pub(super) line: usize,
    content: Content,
}

#[derive(Debug)]
enum Content {
    Scalar(Value),
    /// Where in the text a number stands that JSON cannot hold.
    NotFinite(Range<usize>),
    List(Vec<Node>),
    /// In the order of the file, with every entry of a key that is repeated.
    Map(Vec<(String, Node)>),
}

impl Node {
    pub(super) fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::NotFinite(_) => Value::Null,
            Content::Map(_) => {
                self.fields().into_iter().map(|(key, it)| (key, it.to_json())).collect()
            }
        }
    }

    /// The items of the list under `key`.
    pub(super) fn into_items(self, key: &str) -> Vec<Self> {
        let Content::Map(fields) = self.content else { return Vec::new() };
        match fields.into_iter().rfind(|(name, _)| name == key) {
            Some((_, Self { content: Content::List(items), .. })) => items,
            _ => Vec::new(),
        }
    }

    /// Completes a node that was read from `text`, which comes after so many `lines` of the file.
    pub(super) fn place(&mut self, text: &str, lines: usize) -> Result<(), Problem> {
        self.line += lines;
        match &mut self.content {
            Content::Scalar(_) => {}
            // To kubectl, a number that is too large, such as the hash 52e9871, is text.
            Content::NotFinite(bytes) => match text.get(bytes.clone()).unwrap_or_default() {
                word if word.contains(|c: char| c.is_ascii_digit()) => {
                    self.content = Content::Scalar(word.into());
                }
                word => {
                    return Err(Problem::at(
                        self.line,
                        format!("JSON has no number {word}; quote it"),
                    ));
                }
            },
            Content::List(items) => items.iter_mut().try_for_each(|it| it.place(text, lines))?,
            Content::Map(fields) => {
                fields.iter_mut().try_for_each(|(_, it)| it.place(text, lines))?;
            }
        }
        Ok(())
    }

    /// The entries of a map, with merges in their places. As for kubectl, the last of a key wins.
    fn fields(&self) -> Vec<(&String, &Self)> {
        match &self.content {
            Content::Map(fields) => (fields.iter())
                .flat_map(|(key, it)| {
                    if key == MERGE && it.is_mergeable() { it.fields() } else { vec![(key, it)] }
                })
                .collect(),
            Content::List(maps) => maps.iter().rev().flat_map(Self::fields).collect(),
            _ => Vec::new(),
        }
    }

    fn is_mergeable(&self) -> bool {
        matches!(self.content, Content::Map(_) | Content::List(_))
    }

    pub(super) fn warn_of_duplicates(&self, warnings: &mut Vec<Problem>) {
        match &self.content {
            Content::Scalar(_) | Content::NotFinite(_) => {}
            Content::List(items) => items.iter().for_each(|it| it.warn_of_duplicates(warnings)),
            Content::Map(fields) => {
                let mut lines = HashMap::new();
                for (key, value) in fields {
                    if let Some(first) = lines.insert(key, value.line).filter(|_| key != MERGE) {
                        let key = quote(key);
                        let message =
                            format!("{key} is also set on line {first}, which kubectl ignores");
                        warnings.push(Problem::at(value.line, message));
                    }
                    value.warn_of_duplicates(warnings);
                }
            }
        }
    }

    pub(super) fn line_of(&self, path: &str) -> usize {
        self.step(path).map_or(self.line, |(child, rest)| child.line_of(rest))
    }

    /// The child that `path` starts with, and the rest of the path.
    fn step<'p>(&self, path: &'p str) -> Option<(&Self, &'p str)> {
        match &self.content {
            Content::Scalar(_) | Content::NotFinite(_) => None,
            Content::List(items) => {
                let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
                Some((items.get(index.parse::<usize>().ok()?)?, rest))
            }
            // The key of a label has dots of its own, so the longest key that fits is the one.
            Content::Map(_) => {
                let path = path.strip_prefix('.').unwrap_or(path);
                let fits = self
                    .fields()
                    .into_iter()
                    .filter_map(|(key, it)| Some((it, path.strip_prefix(key)?)));
                let fits = fits.filter(|(_, rest)| rest.is_empty() || rest.starts_with(['.', '[']));
                fits.rev().min_by_key(|(_, rest)| rest.len())
            }
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let Spanned { mut value, referenced, defined, .. } =
            Spanned::<Content>::deserialize(input)?;
        if let Content::NotFinite(bytes) = &mut value {
            let [start, length] = [defined.span().byte_offset(), defined.span().byte_len()]
                .map(|count| count.and_then(|it| usize::try_from(it).ok()).unwrap_or_default());
            *bytes = start..start + length;
        }
        Ok(Self { line: referenced.line().try_into().unwrap_or_default(), content: value })
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Content, E> {
        Ok(Content::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Content, E> {
        Ok(Content::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Content, E> {
        Ok(Content::Scalar(value.into()))
    }

    /// kubectl sends a whole float without its point, so `1.0` and `1e3` arrive as integers.
    fn visit_f64<E>(self, value: f64) -> Result<Content, E> {
        if !value.is_finite() {
            return Ok(Content::NotFinite(0..0));
        }
        Ok(Content::Scalar(value.to_string().parse::<i64>().map_or(value.into(), Value::from)))
    }

    fn visit_str<E>(self, value: &str) -> Result<Content, E> {
        Ok(Content::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Content, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Content::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Content, A::Error> {
        let mut fields = Vec::new();
        while let Some(Node { line, content }) = map.next_key()? {
            let key = match content {
                Content::Scalar(Value::String(text)) => text,
                Content::Scalar(Value::Null) => {
                    return Err(Error::custom("a key is empty or null; quote it"));
                }
                Content::Scalar(other) => other.to_string(),
                _ => return Err(Error::custom("a key is a list or a map")),
            };
            fields.push((key, Node { line, content: map.next_value::<Node>()?.content }));
        }
        Ok(Content::Map(fields))
    }
}
