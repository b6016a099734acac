//! kubectl's flags that replace parts of the kubeconfig.

use clap::Args;
use kube::config::{AuthInfo, Cluster};

use super::target::{Choice, Target, given};
use crate::usage::misuse;

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Connection options, as in kubectl")]
pub(super) struct Overrides {
    /// The kubeconfig's cluster, instead of the context's
    #[arg(long, global = true, hide_short_help = true)]
    cluster: Option<String>,
    /// The kubeconfig's user, instead of the context's
    #[arg(long, global = true, hide_short_help = true)]
    user: Option<String>,
    /// The address of the API server
    #[arg(short, long, global = true, hide_short_help = true, value_name = "URL")]
    server: Option<String>,
    /// The bearer token to log in with
    #[arg(long, global = true, hide_short_help = true)]
    token: Option<String>,
    /// Act as this user or service account
    #[arg(long = "as", global = true, hide_short_help = true, value_name = "USERNAME")]
    as_user: Option<String>,
    /// Act as a member of this group. May be repeated
    #[arg(long, global = true, hide_short_help = true, value_name = "GROUP")]
    as_group: Vec<String>,
    /// Act with this UID
    #[arg(long, global = true, hide_short_help = true, value_name = "UID")]
    as_uid: Option<String>,
    /// The authority that signed the API server's certificate
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// The certificate to log in with
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    client_certificate: Option<String>,
    /// The key of that certificate
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    client_key: Option<String>,
    /// Do not check the API server's certificate, so that anyone on the way can pose as it
    #[arg(long, global = true, hide_short_help = true, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    insecure_skip_tls_verify: Option<bool>,
    /// The name that the API server's certificate must have, instead of its host's
    #[arg(long, global = true, hide_short_help = true, value_name = "HOST")]
    tls_server_name: Option<String>,
}

impl Overrides {
    /// Whether a command can do without a context.
    pub(super) fn name_a_server(&self) -> bool {
        given(self.server.as_ref()).or(given(self.cluster.as_ref())).is_some()
    }

    pub(super) fn choice(&self) -> Choice {
        Choice { cluster: self.cluster.clone(), user: self.user.clone() }
    }

    /// The flags that were given, as kubectl takes them.
    pub(super) fn kubectl_flags(&self) -> Vec<String> {
        let is_insecure = self.insecure_skip_tls_verify.map(|it| it.to_string());
        let single = [
            ("cluster", &self.cluster),
            ("user", &self.user),
            ("server", &self.server),
            ("token", &self.token),
            ("as", &self.as_user),
            ("as-uid", &self.as_uid),
            ("certificate-authority", &self.certificate_authority),
            ("client-certificate", &self.client_certificate),
            ("client-key", &self.client_key),
            ("insecure-skip-tls-verify", &is_insecure),
            ("tls-server-name", &self.tls_server_name),
        ];
        let single = single.into_iter().filter_map(|(flag, value)| Some((flag, value.as_ref()?)));
        let groups = self.as_group.iter().map(|group| ("as-group", group));
        single.chain(groups).map(|(flag, value)| format!("--{flag}={value}")).collect()
    }

    pub(super) fn apply(&self, target: &mut Target) -> Result<(), clap::Error> {
        self.locate(&mut target.cluster)?;
        self.log_in(&mut target.user)?;
        self.impersonate(&mut target.user)
    }

    fn locate(&self, cluster: &mut Cluster) -> Result<(), clap::Error> {
        if let Some(server) = given(self.server.as_ref()) {
            let scheme = if server.contains("://") { "" } else { "https://" };
            cluster.server = Some(format!("{scheme}{server}"));
            // That name belongs to the server that was replaced.
            cluster.tls_server_name = None;
        }
        if let Some(name) = given(self.tls_server_name.as_ref()) {
            cluster.tls_server_name = Some(name);
        }
        let authority = readable("certificate-authority", self.certificate_authority.as_ref())?;
        let is_insecure = self.insecure_skip_tls_verify == Some(true);
        if is_insecure && authority.is_some() {
            return Err(misuse(
                "give --certificate-authority or --insecure-skip-tls-verify, not both",
            ));
        }
        if is_insecure || authority.is_some() {
            cluster.insecure_skip_tls_verify = Some(is_insecure);
            (cluster.certificate_authority, cluster.certificate_authority_data) = (authority, None);
        }
        Ok(())
    }

    fn log_in(&self, user: &mut AuthInfo) -> Result<(), clap::Error> {
        if let Some(token) = header("token", self.token.as_ref())? {
            user.token = Some(token.into());
            // These could take the token's place.
            (user.token_file, user.auth_provider) = (None, None);
        }
        if let Some(file) = readable("client-certificate", self.client_certificate.as_ref())? {
            (user.client_certificate, user.client_certificate_data) = (Some(file), None);
        }
        if let Some(file) = readable("client-key", self.client_key.as_ref())? {
            (user.client_key, user.client_key_data) = (Some(file), None);
        }
        let has_certificate =
            user.client_certificate.is_some() || user.client_certificate_data.is_some();
        let has_key = user.client_key.is_some() || user.client_key_data.is_some();
        if has_certificate != has_key
            && (self.client_certificate.is_some() || self.client_key.is_some())
        {
            return Err(misuse("give --client-certificate and --client-key together"));
        }
        Ok(())
    }

    fn impersonate(&self, user: &mut AuthInfo) -> Result<(), clap::Error> {
        user.impersonate = header("as", self.as_user.as_ref())?.or(user.impersonate.take());
        let uid = header("as-uid", self.as_uid.as_ref())?;
        let groups =
            self.as_group.iter().filter_map(|group| header("as-group", Some(group)).transpose());
        let groups = groups.collect::<Result<Vec<_>, _>>()?;
        if user.impersonate.is_none() && (uid.is_some() || !groups.is_empty()) {
            return Err(misuse("--as-group and --as-uid need a user; add --as"));
        }
        user.impersonate_uid = uid.or(user.impersonate_uid.take());
        if !groups.is_empty() {
            user.impersonate_groups = Some(groups);
        }
        Ok(())
    }
}

/// Text for an HTTP header. It may be a secret, so the error does not quote it.
fn header(flag: &str, text: Option<&String>) -> Result<Option<String>, clap::Error> {
    if text.is_some_and(|text| text.contains(char::is_control)) {
        return Err(misuse(&format!("--{flag} has a line break or another control character")));
    }
    Ok(given(text))
}

/// kube would blame the kubeconfig or the network for a file that is missing.
fn readable(flag: &str, path: Option<&String>) -> Result<Option<String>, clap::Error> {
    let Some(path) = given(path) else { return Ok(None) };
    match std::fs::metadata(&path) {
        Ok(_) => Ok(Some(path)),
        Err(error) => Err(misuse(&format!("cannot read --{flag} {path:?}: {error}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_on_the_command_line_beats_data_in_the_kubeconfig() {
        let file = || Some("Cargo.toml".to_owned());
        let mut target = Target::default();
        target.cluster.insecure_skip_tls_verify = Some(true);
        target.cluster.certificate_authority_data = Some("old".into());
        target.user.client_certificate_data = Some("old".into());
        target.user.client_key_data = Some("old".into());
        let flags = Overrides {
            certificate_authority: file(),
            client_certificate: file(),
            client_key: file(),
            ..Overrides::default()
        };

        flags.apply(&mut target).unwrap();

        let Target { cluster, user, .. } = target;
        assert_eq!(cluster.insecure_skip_tls_verify, Some(false));
        assert_eq!(
            (cluster.certificate_authority, cluster.certificate_authority_data),
            (file(), None)
        );
        assert_eq!((user.client_certificate, user.client_certificate_data), (file(), None));
        assert_eq!((user.client_key, user.client_key_data.is_none()), (file(), true));
    }

    #[tokio::test]
    async fn no_credential_goes_over_plain_http() {
        for (server, is_sent) in [("http://localhost:1", false), ("localhost:1", true)] {
            let (server, token) = (Some(server.into()), Some("secret".into()));
            let mut target = Target::default();
            Overrides { server, token, ..Overrides::default() }.apply(&mut target).unwrap();
            assert_eq!(target.into_config().await.unwrap().auth_info.token.is_some(), is_sent);
        }
    }
}
