//! Saying no: a code for programs, then the field, the value and the way out for people.

use std::fmt;

use super::keyword::{Keyword, keywords};

/// How much of a user's text a message repeats.
const QUOTED_CHARS: usize = 64;
/// How many errors a message spells out.
const LISTED_ERRORS: usize = 20;

keywords! {
    /// Why a request was refused.
    pub enum Code {
        /// A TTL together with an absolute expiry, or any other malformed request.
        InvalidRequest = "invalid_request",
        /// Not a duration, or negative.
        InvalidTtl = "invalid_ttl",
        /// Not a time, or not in the future.
        InvalidExpiresAt = "invalid_expires_at",
        /// No pod could be made of the template.
        InvalidTemplate = "invalid_template",
        /// A field changed that is fixed once created.
        FixedField = "fixed_field",
        /// A LifecyclePolicy forbids it.
        PolicyViolation = "policy_violation",
        /// The instance has ended.
        InstanceExpired = "instance_expired",
        /// The extension would shorten the life, or a hard stop is in the way.
        NotAnExtension = "not_an_extension",
        /// The extension counts from a start or a deadline that does not exist yet.
        NotStarted = "not_started",
        /// The team has that instance already.
        AlreadyExists = "already_exists",
        /// There is no such object.
        NotFound = "not_found",
        /// The last round of the challenge has ended.
        RoundOver = "round_over",
        /// The team has as many instances as a policy allows.
        TeamLimit = "team_limit",
    }
}

impl Code {
    /// Whether the object or request would be refused at any time, whatever rounds there are.
    pub fn is_malformed(self) -> bool {
        matches!(
            self,
            Self::InvalidRequest | Self::InvalidTtl | Self::InvalidTemplate | Self::FixedField
        )
    }
}

/// One thing that is wrong with an object or a request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FieldError {
    /// The kind of error.
    pub code: Code,
    /// The path of the field, such as `spec.container.ports[0].name`.
    pub field: String,
    /// What is wrong with it and what to do, as a sentence whose subject is the field.
    pub problem: String,
}

impl FieldError {
    /// An error of `field`.
    pub fn new(code: Code, field: impl Into<String>, problem: impl fmt::Display) -> Self {
        Self { code, field: field.into(), problem: problem.to_string() }
    }

    /// The error of an optional field that holds a word which is no `K`.
    pub(crate) fn of_keyword<K: Keyword>(
        code: Code,
        path: &str,
        field: Option<&String>,
    ) -> Option<Self> {
        let text = field.filter(|_| K::of(field).is_none())?;
        let choices: Vec<_> = K::SPELLINGS.iter().map(|(spelling, _)| *spelling).collect();
        let problem = format!("{} is unknown; write one of {}", quote(text), choices.join(", "));
        Some(Self::new(code, path, problem))
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}: {} {}", self.code, self.field, self.problem);
        // Flux with `force` deletes and recreates an object whose refusal has this word, even where
        // it only repeats the user's own text.
        f.write_str(&text.replace("immutable", "imm\\u{75}table"))
    }
}

/// Every error of one object or request. There is at least one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial(Vec<FieldError>);

impl Denial {
    /// Refuses if there is any error.
    pub fn unless_empty(errors: Vec<FieldError>) -> Result<(), Self> {
        if errors.is_empty() { Ok(()) } else { Err(Self(errors)) }
    }

    /// The code that the message starts with.
    pub fn code(&self) -> Code {
        self.0[0].code
    }

    /// The errors, in the order of the message.
    pub fn errors(&self) -> &[FieldError] {
        &self.0
    }

    /// The status that admission denies with.
    ///
    /// Never 409 or 422: on those, `kubectl apply --force` and Flux with `force` delete the object
    /// and create it again, which would restart or resurrect an instance.
    pub fn admission_status(&self) -> u16 {
        if self.code() == Code::PolicyViolation { 403 } else { 400 }
    }
}

impl From<FieldError> for Denial {
    fn from(error: FieldError) -> Self {
        Self(vec![error])
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed: Vec<_> = self.0.iter().take(LISTED_ERRORS).map(FieldError::to_string).collect();
        f.write_str(&listed.join(". ").replace("?. ", "? "))?;
        match self.0.len() - listed.len() {
            0 => Ok(()),
            more => write!(f, ". And {more} more"),
        }
    }
}

impl std::error::Error for Denial {}

/// A user's text, made safe for a message: in quotes, escaped and of bounded length.
pub(crate) fn quote(text: &str) -> String {
    format!("{:?}", clip(text, QUOTED_CHARS))
}

/// At most `limit` characters of `text`, and an ellipsis if it had more.
pub(crate) fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_is_escaped_and_bounded() {
        assert_eq!(quote("Équipe \"7\"\n\u{1b}[2J"), r#""Équipe \"7\"\n\u{1b}[2J""#);
        assert_eq!(quote(&"é".repeat(1000)), format!("\"{}…\"", "é".repeat(QUOTED_CHARS)));
    }

    #[test]
    fn no_message_has_the_word_that_makes_flux_recreate() {
        let error = FieldError::new(Code::FixedField, "spec.team", quote("field is immutable"));
        assert!(!Denial::from(error).to_string().contains("immutable"));
    }

    #[test]
    fn a_flood_of_errors_is_counted() {
        let errors =
            vec![FieldError::new(Code::InvalidTemplate, "spec", "is odd"); LISTED_ERRORS + 3];
        let message = Denial::unless_empty(errors).unwrap_err().to_string();
        assert_eq!(message.matches("is odd").count(), LISTED_ERRORS);
        assert!(message.ends_with("And 3 more"), "{message}");
    }
}
