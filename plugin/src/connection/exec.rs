//! Running a credential plugin, the `exec` of a kubeconfig's user.
//!
//! kube runs one three times to build a client, and again for each request in the last minute of a
//! token. It never renews a certificate, and does not hand out what the plugin printed.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};

use chrono::{DateTime, Utc};
use kimo_client::Error;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

use super::credential::{ClientCertificate, Credential};
use super::target::given;

#[derive(Deserialize)]
struct ExecCredential {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<DateTime<Utc>>,
}

/// Runs the plugin once. If `is_silent`, it can neither prompt nor print.
pub(super) fn run(plugin: &ExecConfig, is_silent: bool) -> Result<Credential, Error> {
    let program = given(plugin.command.as_ref()).ok_or_else(|| failure("has no command"))?;
    let output = command(&program, plugin, is_silent).output().map_err(|error| {
        let hint = plugin.install_hint.as_deref().unwrap_or_default();
        failure(format!("{program:?} cannot start: {error}. {hint}").trim_end())
    })?;
    if !output.status.success() {
        return Err(failure(&format!("failed ({})", output.status)));
    }
    // kubectl takes YAML too. The parser's error is left out, as it would quote the credential.
    let ExecCredential { status } = serde_saphyr::from_slice(&output.stdout)
        .map_err(|_| failure("printed no valid ExecCredential"))?;
    status.into_credential()
}

fn command(program: &str, plugin: &ExecConfig, is_silent: bool) -> Command {
    // Input from a pipe is meant for the command, as in `validate -f -`.
    let is_interactive = !is_silent
        && plugin.interactive_mode != Some(ExecInteractiveMode::Never)
        && io::stdin().is_terminal();
    let mut spec = json!({"interactive": is_interactive});
    if let Some(cluster) = &plugin.cluster {
        spec["cluster"] = json!(cluster);
    }
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let variables = plugin.env.iter().flatten().filter_map(|variable| {
        Some((variable.get("name")?, variable.get("value").map_or("", String::as_str)))
    });
    let mut command = Command::new(program);
    command
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(if is_silent { Stdio::null() } else { Stdio::inherit() });
    command
}

impl Status {
    fn into_credential(self) -> Result<Credential, Error> {
        let [token, chain, key] = [self.token, self.client_certificate_data, self.client_key_data]
            .map(|text| text.filter(|text| !text.trim().is_empty()));
        let certificate = match (chain, key) {
            (Some(chain), Some(key)) => {
                Some(ClientCertificate { chain: chain.into(), key: key.into() })
            }
            (None, None) if token.is_some() => None,
            (None, None) => return Err(failure("gave neither a token nor a certificate")),
            _ => return Err(failure("gave only one of a certificate and its key")),
        };
        let authorization = match token {
            Some(token) => Credential::bearer(&token, None)?.authorization,
            None => None,
        };
        Ok(Credential { authorization, certificate, expires_at: self.expiration_timestamp })
    }
}

fn failure(what: &str) -> Error {
    Error::Unauthenticated(format!("the credential plugin {what}"))
}
