//! Choosing the cluster and the namespace as kubectl does.

mod blanks;
mod connector;
mod credential;
mod exec;
mod files;
mod login;
mod oidc;
mod overrides;
mod target;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use kimo_client::Client;
use kimo_core::duration;
use kube::config::Kubeconfig;

use crate::failure::Failure;
use crate::usage;
use files::UserEntry;
use overrides::Overrides;
use target::{Target, given};

/// kubectl's flags for where a command acts.
#[derive(Debug, Args)]
pub(crate) struct Connection {
    /// The namespace, instead of the context's
    #[arg(short, long, global = true)]
    namespace: Option<String>,
    /// Every namespace, for a command that is given no name
    #[arg(short = 'A', long, global = true)]
    pub(crate) all_namespaces: bool,
    /// The kubeconfig context, instead of the current one
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig, instead of $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Give up on a request and its retries after this long, such as 5s. 0 sets no such limit
    #[arg(long, global = true, value_name = "DURATION", value_parser = timeout)]
    request_timeout: Option<Duration>,
    #[command(flatten)]
    overrides: Overrides,
}

/// A cluster, and the namespace in which names are looked up.
pub(crate) struct Cluster {
    pub(crate) client: Client,
    pub(crate) namespace: String,
}

impl Connection {
    /// Refuses an empty `-n` or `--context`. kubectl takes those for the current ones, where a
    /// shell variable that is not set would then end everything.
    pub(crate) fn refuse_blanks(&self) -> Result<(), clap::Error> {
        if [&self.namespace, &self.context].into_iter().flatten().any(String::is_empty) {
            return Err(usage::misuse("-n or --context is empty; is a shell variable not set?"));
        }
        Ok(())
    }

    /// Refuses `-A`, for a command that is given a name.
    pub(crate) fn require_one_namespace(&self) -> Result<(), clap::Error> {
        if self.all_namespaces {
            return Err(usage::misuse("a name means nothing across namespaces; use -n, not -A"));
        }
        Ok(())
    }

    /// The namespace that `-n` names.
    pub(crate) fn given_namespace(&self) -> Option<String> {
        given(self.namespace.as_ref())
    }

    /// The namespace of a command that uses no cluster.
    pub(crate) fn namespace_without_kubeconfig(&self) -> String {
        self.given_namespace().unwrap_or_else(|| "default".to_owned())
    }

    pub(crate) fn time_limit(&self) -> Option<Duration> {
        self.request_timeout.filter(|limit| !limit.is_zero())
    }

    pub(crate) fn kubeconfig(&self) -> Result<Kubeconfig, Failure> {
        self.kubeconfig.as_deref().map_or_else(files::merge_defaults, files::read)
    }

    /// The flags that take kubectl to the same cluster as the same user. The namespace is not among them.
    pub(crate) fn kubectl_flags(&self) -> Vec<OsString> {
        let mut flags = Vec::new();
        if let Some(path) = &self.kubeconfig {
            flags.extend(["--kubeconfig".into(), path.into()]);
        }
        let context = self.context.as_ref().map(|name| format!("--context={name}"));
        let limit = self.time_limit().map(|it| format!("--request-timeout={}ms", it.as_millis()));
        let rest = context.into_iter().chain(limit).chain(self.overrides.kubectl_flags());
        flags.extend(rest.map(OsString::from));
        flags
    }

    pub(crate) async fn open(&self) -> Result<Cluster, Failure> {
        self.connect(false).await
    }

    /// Connects, and lets a credential plugin neither prompt nor print. Refreshes no OIDC token.
    pub(crate) async fn open_silently(&self) -> Result<Cluster, Failure> {
        self.connect(true).await
    }

    fn target(&self) -> Result<Target, Failure> {
        let kubeconfig = self.kubeconfig()?;
        let context = given(self.context.as_ref()).or_else(|| kubeconfig.current_context.clone());
        let is_absent = kubeconfig.clusters.is_empty() && kubeconfig.contexts.is_empty();
        let mut target = match context {
            Some(name) => Target::of_context(&kubeconfig, &name, &self.overrides.choice())?,
            None if self.overrides.name_a_server() => {
                Target::of_flags(&kubeconfig, &self.overrides.choice())?
            }
            None if is_absent && self.kubeconfig.is_none() => Target::of_pod()?,
            None => return Err(Failure::Kubeconfig("it has no current context".into())),
        };
        self.overrides.apply(&mut target)?;
        Ok(target)
    }

    async fn connect(&self, is_completion: bool) -> Result<Cluster, Failure> {
        let target = self.target()?;
        let namespace = given(self.namespace.as_ref())
            .or_else(|| given(target.namespace.as_ref()))
            .unwrap_or_else(|| "default".to_owned());
        let paths = self.kubeconfig.clone().map_or_else(files::default_paths, |path| vec![path]);
        let entry = UserEntry { name: target.user_name.clone(), paths };
        let client = login::client(target.into_config().await?, entry, is_completion).await?;
        Ok(Cluster { client: client.within(self.time_limit().unwrap_or(Duration::MAX)), namespace })
    }
}

/// kubectl takes a bare number for seconds.
fn timeout(text: &str) -> Result<Duration, String> {
    text.parse().map(Duration::from_secs).or_else(|_| {
        let span = duration::parse(text).map_err(|error| error.to_string())?;
        Ok(span.to_std().unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_but_the_namespace_is_passed_on_to_kubectl() {
        use clap::FromArgMatches;

        let parser = Connection::augment_args(clap::Command::new("").no_binary_name(true));
        let names = parser.get_arguments().filter_map(clap::Arg::get_long);
        for name in names.filter(|name| !name.contains("namespace")) {
            let value = if name == "request-timeout" { "1500ms" } else { "true" };
            let flag = format!("--{name}={value}");
            let matches = parser.clone().try_get_matches_from([&flag]).unwrap();
            let passed = Connection::from_arg_matches(&matches).unwrap().kubectl_flags();
            assert_eq!(passed.join("=".as_ref()), OsString::from(flag));
        }
    }

    #[test]
    fn a_timeout_is_spelt_as_for_kubectl() {
        for (text, milliseconds) in [("0", 0), ("5", 5000), ("5s", 5000), ("1m500ms", 60_500)] {
            assert_eq!(timeout(text), Ok(Duration::from_millis(milliseconds)), "{text}");
        }
        assert!(timeout("2days").unwrap_err().contains("\"48h\""));
        assert!(timeout("-5s").unwrap_err().contains("negative"));
    }
}
