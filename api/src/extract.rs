//! Reading a request's body, query and path. Unlike axum's extractors, these refuse what they do
//! not know, and fail with an [`Error`].

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use kimo_core::{Code, suggest};
use serde::de::{self, DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use utoipa::IntoParams;

use crate::error::Error;

/// A struct in a JSON body, whatever the content type says: `curl -d` calls it a form.
pub(crate) struct Body<T>(pub(crate) T);

/// A struct in the query string.
pub(crate) struct Query<T>(pub(crate) T);

/// The query of a route that takes none. A `?dryRun` that was ignored would do real harm.
pub(crate) type NoQuery = Query<Nothing>;

#[derive(Deserialize)]
pub(crate) struct Nothing {}

/// The `{name}` in the path.
#[derive(IntoParams)]
#[into_params(names("name"), parameter_in = Path)]
pub(crate) struct Name(
    /// Its `metadata.name`.
    pub(crate) String,
);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self, Error> {
        let bytes = Bytes::from_request(request, state).await.map_err(Error::invalid)?;
        let fields = match serde_json::from_slice(&bytes) {
            Ok(Value::Object(fields)) => fields,
            Ok(_) => return Err(Error::invalid("the body must be a JSON object")),
            Err(error) => return Err(Error::invalid(format!("the body is not JSON: {error}"))),
        };
        refuse_unknown::<T>("field", fields.keys())?;
        // From the text again, where a repeated field still shows.
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&bytes))
            .map(Self)
            .map_err(|error| Error::invalid(format!("the body does not fit this route: {error}")))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        fn read<T: DeserializeOwned>(parts: &Parts) -> Result<T, Error> {
            let query = axum::extract::Query::try_from_uri(&parts.uri);
            query.map(|query| query.0).map_err(|error| Error::invalid(error.body_text()))
        }
        let pairs: Vec<(String, String)> = read(parts)?;
        refuse_unknown::<T>("query parameter", pairs.iter().map(|(key, _)| key))?;
        read(parts).map(Self)
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let name = Path::from_request_parts(parts, state).await;
        name.map(|Path(name)| Self(name))
            .map_err(|_| Error::refused(Code::NotFound, "the name in the path is not UTF-8"))
    }
}

fn refuse_unknown<'a, T: DeserializeOwned>(
    noun: &str,
    mut keys: impl Iterator<Item = &'a String>,
) -> Result<(), Error> {
    let mut known: &[&str] = &[];
    let _ = T::deserialize(FieldNames(&mut known));
    let Some(key) = keys.find(|key| !known.contains(&key.as_str())) else { return Ok(()) };
    let hint = match suggest::closest(key, known.iter().copied()) {
        Some(meant) => format!("did you mean {meant:?}?"),
        None if known.is_empty() => "this route takes none".to_owned(),
        None => format!("this route takes {}", known.join(", ")),
    };
    Err(Error::invalid(format!("the {noun} {key:?} is unknown; {hint}")))
}

/// Notes the field names that a derived `Deserialize` announces, and reads nothing.
struct FieldNames<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = de::value::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no data"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// Reads a string. Serde's own error would quote a value of another type.
pub(crate) fn confidential<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<String, D::Error> {
    serde::Deserialize::deserialize(deserializer)
        .map_err(|_| serde::de::Error::custom("it must be a string"))
}
