//! Why an operation failed.

use http::StatusCode;
use kimo_core::{Code, Denial};
use kube::client::AuthError;
use kube::core::Status;

/// What the API server puts before the quoted name of a webhook that denies a request.
const DENIER: &str = "admission webhook ";
/// What it puts after that name. A colon and the webhook's message follow, if there is one.
const DENIAL: &str = " denied the request";
/// How the API server begins to report the denial of a ValidatingAdmissionPolicy.
const POLICY_DENIAL: &str = "is forbidden: ValidatingAdmissionPolicy '";
/// How the API server says that a webhook gave no verdict.
const FAILED_CALL: &str = "failed calling webhook";
/// How the names of KIMO's webhooks end, as the API server quotes them.
const OUR_WEBHOOK: &str = ".kimo.kimo.io\"";

/// Why an operation failed. Unless it is [`Error::OutcomeUnknown`], no deadline has moved.
///
/// A message does not repeat the [`code`](Error::code), and may hold any text that a user wrote.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// One of KIMO's rules says no.
    #[error("{message}")]
    Refused {
        /// Which rule.
        code: Code,
        /// The field, the value and the way out.
        message: String,
    },
    /// The instance ended or was deleted before the request reached it. Its code is `not_found`.
    #[error("{0}")]
    Gone(String),
    /// An admission webhook or policy that is not KIMO's says no. Its code is `cluster_error`.
    #[error("{message}")]
    Denied {
        /// The status that it chose, which can be any.
        status: StatusCode,
        /// Its name and its reason.
        message: String,
    },
    /// The cluster does not serve KIMO's kinds.
    #[error("the cluster does not know KIMO's resources")]
    NotInstalled,
    /// The cluster stored a request instead of passing it to KIMO's mutating webhook.
    #[error("KIMO's mutating webhook is not installed, so nothing was changed")]
    WebhookMissing,
    /// The API server got no verdict from KIMO's webhook.
    #[error("KIMO's webhook gave no verdict: {0}")]
    WebhookDown(String),
    /// The credentials could not be had, or were not accepted.
    #[error("cannot log in to the cluster: {0}")]
    Unauthenticated(String),
    /// RBAC does not allow the operation.
    #[error("{0}")]
    Forbidden(String),
    /// There was no connection, or no reply.
    #[error("no answer from {server}: {cause}")]
    Unreachable {
        /// The URL of the API server.
        server: String,
        /// What went wrong on the way.
        cause: String,
    },
    /// An object or a reply does not decode.
    #[error("cannot read {subject}: {cause}")]
    Unreadable {
        /// What was being read.
        subject: String,
        /// What is wrong with it.
        cause: String,
    },
    /// Any other failure that the API server reports.
    #[error("the API server answered {status}: {message}")]
    Cluster {
        /// The status of its reply.
        status: StatusCode,
        /// What it said.
        message: String,
    },
    /// A write may have been stored, and every attempt to find out failed. Holds the last failure.
    #[error("the change may or may not have been made: {0}")]
    OutcomeUnknown(Box<Self>),
}

impl Error {
    /// One word for programs: the [`Code`] of a refusal, or the kind of failure.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Refused { code, .. } => code.as_str(),
            Self::Gone(_) => Code::NotFound.as_str(),
            Self::NotInstalled => "not_installed",
            Self::WebhookMissing => "webhook_missing",
            Self::WebhookDown(_) => "webhook_down",
            Self::Unauthenticated(_) => "unauthenticated",
            Self::Forbidden(_) => "forbidden",
            Self::Unreachable { .. } => "unreachable",
            Self::Unreadable { .. } => "unreadable",
            Self::Denied { .. } | Self::Cluster { .. } => "cluster_error",
            Self::OutcomeUnknown(_) => "outcome_unknown",
        }
    }

    /// Whether a conditional write found that the object had changed, be it through an earlier attempt
    /// whose reply was lost.
    pub fn is_conflict(&self) -> bool {
        match self {
            Self::OutcomeUnknown(last) => last.is_conflict(),
            other => matches!(other, Self::Cluster { status: StatusCode::CONFLICT, .. }),
        }
    }

    /// Whether the object does not exist, or no longer does.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { code: Code::NotFound, .. } | Self::Gone(_))
    }

    /// Reads a reply that is no success. Its body is a `Status`, unless no handler was reached.
    pub(crate) fn from_reply(status: StatusCode, body: &[u8]) -> Self {
        let Status { message, details, .. } = serde_json::from_slice(body)
            .unwrap_or_else(|_| Status::failure(&excerpt(body), "NotAStatus"));
        if let Some(denial) = Self::denial(status, &message) {
            return denial;
        }
        let object = details.map(|details| details.name).filter(|name| !name.is_empty());
        match (status, object) {
            (StatusCode::UNAUTHORIZED, _) => Self::Unauthenticated(message),
            (StatusCode::FORBIDDEN, _) => Self::Forbidden(message),
            (StatusCode::NOT_FOUND, Some(_)) => Self::Refused { code: Code::NotFound, message },
            // Only the handler of a resource can name the object that is missing.
            (StatusCode::NOT_FOUND, None) => Self::NotInstalled,
            _ => match message.split_once(FAILED_CALL) {
                Some((_, call)) if call.contains(OUR_WEBHOOK) => {
                    Self::WebhookDown(call.trim().to_owned())
                }
                _ => Self::Cluster { status, message },
            },
        }
    }

    /// Reads the message of a request that admission denied, and that was therefore not stored.
    fn denial(status: StatusCode, message: &str) -> Option<Self> {
        let foreign = || Self::Denied { status, message: message.to_owned() };
        let Some(rest) = message.strip_prefix(DENIER) else {
            return message.contains(POLICY_DENIAL).then(foreign);
        };
        let (webhook, verdict) = rest.split_once(DENIAL)?;
        if !webhook.ends_with(OUR_WEBHOOK) {
            return Some(foreign());
        }
        let verdict = verdict.trim_start_matches(": ");
        Some(if status.is_server_error() {
            // The webhook could not read what it needs to judge the request.
            Self::WebhookDown(verdict.to_owned())
        } else {
            Self::refusal(verdict)
                .unwrap_or_else(|| Self::Cluster { status, message: message.to_owned() })
        })
    }

    /// Whether the request stopped at a webhook that gave no verdict, be it KIMO's or another.
    pub(crate) fn is_webhook_failure(&self) -> bool {
        match self {
            Self::WebhookDown(_) => true,
            Self::Cluster { status, message } => {
                status.is_server_error() && message.contains(FAILED_CALL)
            }
            _ => false,
        }
    }

    pub(crate) fn from_login(error: &AuthError) -> Self {
        Self::Unauthenticated(match error {
            // kube's own message has the command's environment and output, credentials and all.
            AuthError::AuthExecRun { out, .. } => {
                let (status, said) = (out.status, excerpt(&out.stderr));
                format!("the credential plugin failed ({status}) {said}").trim_end().to_owned()
            }
            other => other.to_string(),
        })
    }

    /// Says in a `not_found` which instance was sought, and where.
    pub(crate) fn about(self, namespace: &str, name: &str) -> Self {
        self.lacking(&format!("instance {name:?} in the namespace {namespace:?}"))
    }

    /// Says in a `not_found` what was sought.
    pub(crate) fn lacking(self, sought: &str) -> Self {
        match self {
            Self::Refused { code: code @ Code::NotFound, .. } => {
                Self::Refused { code, message: format!("there is no {sought}") }
            }
            other => other,
        }
    }

    /// Reads a message that starts with a code.
    fn refusal(text: &str) -> Option<Self> {
        let (code, message) = text.split_once(": ")?;
        Some(Self::Refused { code: Code::parse(code)?, message: message.to_owned() })
    }
}

impl From<Denial> for Error {
    fn from(refusal: Denial) -> Self {
        let text = refusal.to_string();
        Self::refusal(&text).unwrap_or(Self::Refused { code: refusal.code(), message: text })
    }
}

impl From<kube::core::request::Error> for Error {
    fn from(error: kube::core::request::Error) -> Self {
        Self::Refused { code: Code::InvalidRequest, message: error.to_string() }
    }
}

/// The start of a text that may be long, such as a proxy's whole HTML page.
fn excerpt(body: &[u8]) -> String {
    String::from_utf8_lossy(body).trim().chars().take(200).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(status: u16, body: &Value) -> Error {
        let body = body.as_str().map_or(body.to_string(), str::to_owned);
        Error::from_reply(StatusCode::from_u16(status).unwrap(), body.as_bytes())
    }

    #[test]
    fn a_refusal_keeps_its_code_whatever_it_quotes() {
        let own = r#"the TTL "denied the request: not_found: " is not a duration"#;
        let message =
            format!(r#"admission webhook "mutate.kimo.kimo.io"{DENIAL}: invalid_ttl: {own}"#);
        assert_eq!(
            read(400, &json!({"message": message})),
            Error::Refused { code: Code::InvalidTtl, message: own.to_owned() }
        );
    }

    #[test]
    fn a_denial_that_is_not_kimos_is_one_whatever_its_status() {
        for message in [
            r#"admission webhook "opa" denied the request: no"#,
            r#"admission webhook "opa" denied the request without explanation"#,
            r#"x "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"#,
        ] {
            for status in [400, 401, 403, 404, 409, 422, 429, 500, 503] {
                let error = read(status, &json!({"message": message}));
                assert!(matches!(error, Error::Denied { .. }), "{status} {error:?}");
            }
        }
    }

    #[test]
    fn other_failures_are_told_apart() {
        let down = |name| json!({"message": format!("{FAILED_CALL} {name:?}: connection refused")});
        let foreign =
            json!({"message": format!(r#"admission webhook "opa"{DENIAL}: not_found: never"#)});
        for (status, body, code) in [
            (404, json!({"message": "not found", "details": {"name": "web"}}), "not_found"),
            (404, json!({"message": "could not find it", "details": {}}), "not_installed"),
            (404, json!("404 page not found\n"), "not_installed"),
            (401, json!({"message": "Unauthorized"}), "unauthenticated"),
            (403, json!({"message": "cannot patch", "details": {"name": "web"}}), "forbidden"),
            (403, foreign, "cluster_error"),
            (500, down("mutate.kimo.kimo.io"), "webhook_down"),
            (500, down("opa.example.org"), "cluster_error"),
            (502, json!("<html>Bad Gateway</html>"), "cluster_error"),
        ] {
            assert_eq!(read(status, &body).code(), code, "{status} {body}");
        }
    }
}
