//! The one shape of every failure, and the status that each gets.

use std::fmt::Display;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use kimo_client::Error as ClientError;
use kimo_core::{Code, Denial};
use serde::Serialize;
use utoipa::ToSchema;

/// A message may quote the caller, and nothing that long helps anyone.
const MESSAGE_CHARS: usize = 2000;

/// Why a request failed.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Error {
    #[serde(skip)]
    status: StatusCode,
    /// One word for programs.
    #[schema(value_type = String, example = "invalid_ttl")]
    code: &'static str,
    /// What is wrong and what to do, for people. It may quote what the caller sent.
    message: String,
}

impl Error {
    pub(crate) fn new(status: StatusCode, code: &'static str, message: impl Display) -> Self {
        Self { status, code, message: message.to_string().chars().take(MESSAGE_CHARS).collect() }
    }

    /// A refusal with one of the codes that admission and the plugin use too.
    pub(crate) fn refused(code: Code, message: impl Display) -> Self {
        let status = match code {
            Code::PolicyViolation => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::InstanceExpired
            | Code::NotAnExtension
            | Code::NotStarted
            | Code::RoundOver
            | Code::AlreadyExists => StatusCode::CONFLICT,
            Code::TeamLimit => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, code.as_str(), message)
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::refused(Code::InvalidRequest, message)
    }

    /// A failure that is not the caller's fault, and may pass.
    pub(crate) fn unavailable(code: &'static str, message: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, code, message)
    }

    pub(crate) fn too_slow(message: impl Display) -> Self {
        Self::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", message)
    }

    /// The whole HTTP message, for a connection that has no request to answer and is then closed.
    pub(crate) fn to_http(&self) -> String {
        let body = serde_json::json!(self).to_string();
        let (status, length) = (self.status, body.len());
        format!(
            "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\
             connection: close\r\n\r\n{body}"
        )
    }
}

impl From<ClientError> for Error {
    fn from(error: ClientError) -> Self {
        let status = match &error {
            ClientError::Refused { code, message } => return Self::refused(*code, message),
            ClientError::Gone(_) => StatusCode::NOT_FOUND,
            // The cluster's own verdict on this request, such as that of someone else's webhook.
            ClientError::Cluster { status, .. } | ClientError::Denied { status, .. } => {
                match *status {
                    StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => {
                        StatusCode::BAD_REQUEST
                    }
                    StatusCode::FORBIDDEN | StatusCode::CONFLICT => *status,
                    // A 503 would tell the caller to try again.
                    _ if matches!(error, ClientError::Denied { .. }) => StatusCode::FORBIDDEN,
                    _ => StatusCode::SERVICE_UNAVAILABLE,
                }
            }
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.code(), error)
    }
}

impl From<Denial> for Error {
    fn from(refusal: Denial) -> Self {
        ClientError::from(refusal).into()
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut response = (self.status, axum::Json(&self)).into_response();
        if self.status.is_server_error() {
            tracing::warn!(code = self.code, cause = ?self.message, "a request failed");
            // Clients repeat a request by themselves on this header, and an extension could count twice.
            if self.code != "outcome_unknown" {
                response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(1));
            }
        }
        response
    }
}
