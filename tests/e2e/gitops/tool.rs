//! The ways in which manifests reach a cluster.

use kimo_core::extension::Change;
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, Phase};
use kimo_tests::Output;
use kube::config::{Config, Kubeconfig};
use serde_json::{Value, json};

use crate::fixture::Sandbox;

/// What applies the manifests.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tool {
    pub(super) server_side: bool,
    pub(super) manager: &'static str,
    /// The part of the metadata that it marks, and the key.
    mark: Option<(&'static str, &'static str)>,
}

impl Tool {
    /// Argo CD's and Flux's marks, and each kind of apply both with a mark and without.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        [
            (false, "kubectl", None),
            (true, "kubectl", None),
            (false, "argocd-controller", Some(("annotations", "argocd.argoproj.io/tracking-id"))),
            (true, "argocd-controller", Some(("labels", "argocd.argoproj.io/instance"))),
            (false, "argocd-controller", Some(("labels", "app.kubernetes.io/instance"))),
            (true, "kustomize-controller", Some(("labels", "kustomize.toolkit.fluxcd.io/name"))),
            (false, "helm-controller", Some(("labels", "helm.toolkit.fluxcd.io/name"))),
        ]
        .into_iter()
        .map(|(server_side, manager, mark)| Self { server_side, manager, mark })
    }

    pub(super) fn tracks(&self) -> bool {
        self.mark.is_some()
    }

    pub(super) fn marked(self, mut object: Value) -> Value {
        if let Some((part, key)) = self.mark {
            object["metadata"][part][key] = json!("ctf");
        }
        object
    }

    /// The tool at work in a fresh namespace.
    pub(super) async fn site(self) -> Site {
        let sandbox = Sandbox::new().await;
        eprintln!("{}: {self:?}", sandbox.namespace);
        let kubeconfig = Kubeconfig::read_from(sandbox.cluster.control_plane().kubeconfig());
        let config = Config::from_custom_kubeconfig(kubeconfig.unwrap(), &<_>::default()).await;
        let client = kimo_client::Client::new(config.unwrap()).unwrap();
        Site { tool: self, sandbox, client }
    }
}

/// A namespace, and the tool that applies manifests to it.
pub(super) struct Site {
    pub(super) tool: Tool,
    pub(super) sandbox: Sandbox,
    client: kimo_client::Client,
}

impl Site {
    /// Runs `kubectl apply` or `kubectl diff` with the tool's flags.
    pub(super) async fn kubectl(&self, args: &[&str], stdin: String) -> Output {
        let mut args = args.to_vec();
        if self.tool.tracks() {
            args.extend(["--field-manager", self.tool.manager]);
        }
        if self.tool.server_side {
            args.extend(["--server-side", "--force-conflicts"]);
        }
        self.sandbox.kubectl().stdin(stdin).run(args).await.unwrap()
    }

    /// Runs a command on `objects`, which get the tool's mark.
    pub(super) async fn run(&self, command: &[&str], objects: &[Value]) -> Output {
        let documents = objects.iter().map(|object| self.tool.marked(object.clone()).to_string());
        self.kubectl(&[command, &["--filename=-"]].concat(), documents.collect()).await
    }

    /// Applies what must be accepted, and returns the warnings.
    pub(super) async fn apply(&self, objects: &[Value]) -> String {
        let output = self.run(&["apply"], objects).await;
        assert_eq!(output.code, 0, "{}", output.stderr);
        output.stderr
    }

    pub(super) async fn assert_no_drift(&self, objects: &[Value]) {
        let Output { code, stdout, stderr } = self.run(&["diff"], objects).await;
        assert_eq!((code, stdout.as_str()), (0, ""), "{stdout}{stderr}");
    }

    /// Waits until the controller has seen an instance's present spec, and gives it this phase.
    pub(super) async fn settled(&self, name: &str, phase: Phase) -> ChallengeInstance {
        let generation = self.sandbox.get::<ChallengeInstance>(name).await.metadata.generation;
        let is_settled = |seen: &ChallengeInstance| {
            seen.status().observed_generation >= generation && seen.phase() == phase
        };
        let settled = self.sandbox.wait(name, is_settled).await;
        if phase == Phase::Running { self.sandbox.at_rest(settled).await } else { settled }
    }

    /// The deadline of an instance that must be running.
    pub(super) async fn deadline(&self, name: &str) -> Time {
        self.settled(name, Phase::Running).await.status().expires_at.unwrap()
    }

    /// Extends a running instance as the plugin does, and returns its new deadline.
    pub(super) async fn extend(&self, name: &str, change: Change) -> Time {
        let before = self.deadline(name).await;
        self.client.move_deadline(&self.sandbox.namespace, name, change).await.unwrap();
        let after = self.deadline(name).await;
        assert!(after > before, "{name} was not extended");
        after
    }
}
