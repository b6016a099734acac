//! How a command fails: a code, what happened, what to do, and the exit status.

use std::io;
use std::process::ExitCode;

use kimo_client::Error;
use kimo_core::Code;

use crate::console;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// Wrong usage, or a request for help.
    #[error(transparent)]
    Usage(#[from] clap::Error),
    #[error("bad_kubeconfig: cannot use the kubeconfig: {0}")]
    Kubeconfig(String),
    #[error("{code}: {0}", code = .0.code())]
    Operation(#[from] Error),
    /// A failed operation, for which its command has better advice than the usual.
    #[error("{code}: {error}", code = .error.code())]
    Advised { error: Error, advice: &'static str },
    #[error("output_failed: cannot write the result: {0}")]
    Output(#[from] io::Error),
    #[error("kubectl_failed: cannot run kubectl: {0}")]
    Kubectl(io::Error),
    /// The command has said all that there is to say, and only its exit status remains.
    #[error("exit status {0}")]
    Reported(u8),
}

impl Failure {
    /// A failed operation on an object that may be of any kind.
    pub(crate) fn about_object(error: Error) -> Self {
        let advice = match error {
            Error::Refused { code: Code::NotFound, .. } => {
                "It may have ended, or be in another namespace. See `kubectl kimo status --kind KIND -A`."
            }
            Error::Forbidden(_) => {
                "Check -n and --context, or ask an administrator. KIMO's roles give no right to other kinds."
            }
            _ => return error.into(),
        };
        Self::Advised { error, advice }
    }

    /// Tells the user, and returns the exit status.
    pub(crate) fn report(self) -> ExitCode {
        match &self {
            Self::Usage(usage) => {
                let _ = usage.print();
                ExitCode::from(if usage.use_stderr() { 2 } else { 0 })
            }
            Self::Reported(status) => ExitCode::from(*status),
            // A reader such as `head` has all that it wants.
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
            _ => {
                console::remark(&format!("error: {self}"));
                self.advice().into_iter().for_each(console::remark);
                ExitCode::FAILURE
            }
        }
    }

    /// What to do, unless the message says so itself.
    pub(crate) fn advice(&self) -> Option<&'static str> {
        let error = match self {
            Self::Usage(_) | Self::Reported(_) => return None,
            Self::Kubeconfig(_) => {
                return Some(
                    "Name one with --kubeconfig or $KUBECONFIG, and pick --context from \
                     `kubectl config get-contexts`.",
                );
            }
            Self::Output(_) => {
                return Some("The command itself succeeded. Check where its output goes.");
            }
            Self::Kubectl(_) => return Some("Put kubectl on your PATH."),
            Self::Advised { advice, .. } => return Some(advice),
            Self::Operation(error) => error,
        };
        Some(match error {
            Error::Refused { code: Code::NotFound, .. } => {
                "It may have ended, or be in another namespace. See `kubectl kimo status -A`."
            }
            Error::Refused { .. } => return None,
            Error::Gone(_) => "See `kubectl kimo status` for the instances that exist now.",
            Error::Denied { .. } => {
                "Nothing was changed. That rule is not KIMO's: meet it, or ask an administrator."
            }
            Error::NotInstalled => {
                "Check --context, or install KIMO from manifests/crds and manifests/install.yaml."
            }
            Error::WebhookMissing => "Ask an administrator to apply manifests/install.yaml.",
            Error::WebhookDown(_) => {
                "Nothing was changed. Run `kubectl kimo doctor` to find out why, then try again."
            }
            Error::Unauthenticated(_) => "Log in again, or renew the kubeconfig's credentials.",
            Error::Forbidden(_) => {
                "Check -n and --context, or ask an administrator for a role that allows this. \
                 `kubectl kimo doctor` lists the rights that you lack."
            }
            // rustls's words, which kube passes on as text.
            Error::Unreachable { cause, .. } if cause.contains("invalid peer certificate") => {
                "Get a fresh kubeconfig, or give the cluster's --certificate-authority or \
                 --tls-server-name."
            }
            Error::Unreachable { .. } => {
                "Check that the cluster is up, and that --context and --kubeconfig point at it."
            }
            Error::Unreadable { .. } => {
                "Look at it with `kubectl get challengeinstances -o yaml`, and check that the \
                 plugin is as new as the cluster's KIMO."
            }
            // The request itself is at fault, and would be again.
            Error::Cluster { status, .. } if matches!(status.as_u16(), 400 | 413 | 422) => {
                "Show this message to an administrator."
            }
            Error::Cluster { .. } => "Try again, or show this message to an administrator.",
            Error::OutcomeUnknown(_) => {
                "See `kubectl kimo status NAME` before you repeat it, or time may be added twice."
            }
        })
    }
}
