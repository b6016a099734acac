//! `cargo real-cluster`: KIMO's image, chart and manifests, on a cluster where containers run.

mod availability;
mod backend;
mod challenges;
mod cluster;
mod command;
mod enforcer;
mod examples;
mod gateway;
mod image_files;
mod images;
mod ingress;
mod installation;
mod instances;
mod isolation;
mod node;
mod stock;
mod upgrades;

use std::env;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Parser};
use kimo_tests::workspace;

use cluster::Cluster;
use images::{Builder, Images};
use ingress::Ingress;
use installation::Method;

/// Builds KIMO's image, installs it in each supported way and runs real challenges.
///
/// Without --kubeconfig it starts a node of its own, which takes root. It never uses the current
/// context of your own kubeconfig.
#[derive(Parser)]
#[command(name = "cargo real-cluster", bin_name = "cargo real-cluster")]
#[command(group = ArgGroup::new("delivery").requires("kubeconfig"))]
struct Options {
    /// Use the current context of this file: a cluster without KIMO that you can throw away
    #[arg(long, value_name = "FILE", requires = "delivery")]
    kubeconfig: Option<PathBuf>,
    /// Push the images below this prefix, from where the cluster pulls them
    #[arg(long, value_name = "PREFIX", group = "delivery")]
    registry: Option<String>,
    /// Run this shell command with each image's archive, as in 'kind load image-archive'
    #[arg(long, value_name = "COMMAND", group = "delivery")]
    load: Option<String>,
    /// The program that builds the images
    #[arg(long, value_enum, default_value = "buildah")]
    builder: Builder,
    /// Put optimised servers into the image
    #[arg(long)]
    release: bool,
    /// A folder with the servers. The suite gives this to itself, once it is on its own node
    #[arg(long, hide = true)]
    built: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> Result<()> {
    // Cargo runs a test in its package's folder, but relative paths are meant from the shell's.
    if let Some(folder) = env::var_os("PWD") {
        env::set_current_dir(folder).context("cannot return to $PWD")?;
    }
    let options = Options::parse();
    let Some(kubeconfig) = &options.kubeconfig else {
        node::check().await?;
        return node::run_suite(&build(&options).await?, options.builder).await;
    };

    let scratch = tempfile::tempdir()?;
    let suite = async {
        let images = Images::named(options.registry.as_deref());
        let cluster = Cluster::connect(kubeconfig, images, scratch.path()).await?;
        let servers = build(&options).await?;
        let (builder, load) = (options.builder, options.load.as_deref());
        let delivery = cluster.images.deliver(&servers, builder, load, scratch.path());
        step("the images build", delivery).await?;
        let outcome = run(&cluster, options.built.is_some()).await;
        if outcome.is_err() {
            cluster.print_state().await;
        }
        outcome
    };
    // Returning, unlike dying of the signal, removes the scratch folder.
    tokio::select! {
        outcome = suite => outcome,
        _ = tokio::signal::ctrl_c() => anyhow::bail!("interrupted"),
    }
}

/// Builds the plugin and the servers, and returns the folder of the servers.
async fn build(options: &Options) -> Result<PathBuf> {
    if let Some(folder) = &options.built {
        return Ok(folder.clone());
    }
    workspace::static_programs(&["kubectl-kimo"], false).await?;
    workspace::static_programs(&installation::PROGRAMS, options.release).await
}

async fn run(cluster: &Cluster, is_own_node: bool) -> Result<()> {
    let start = Instant::now();
    step("a backend starts", backend::start(cluster)).await?;
    let ingress = Ingress::start(cluster).await?;
    step("helm install", Method::Helm.install(cluster)).await?;
    cluster.apply(include_str!("manifests/templates.yaml")).await?;
    backend::await_api(cluster).await?;
    if is_own_node {
        let finds = async |is_enforced| {
            ensure!(isolation::doctor_live(cluster).await? == is_enforced, "it found the opposite");
            Ok(())
        };
        step("doctor --live fails where nothing enforces NetworkPolicies", finds(false)).await?;
        let enforced = async {
            step("doctor --live passes where something does", finds(true)).await?;
            play(cluster, &ingress, true).await
        };
        enforcer::during(&cluster.client, enforced).await?;
    } else {
        play(cluster, &ingress, isolation::doctor_live(cluster).await?).await?;
    }
    step("kubectl kimo doctor passes", installation::doctor(cluster)).await?;

    let witness = upgrades::Witness::launch(cluster).await?;
    step("no apply fails in a rolling restart", availability::rolling_restart(cluster)).await?;
    step("helm upgrade", upgrades::helm_upgrade(cluster, &witness)).await?;
    step("routes answer through a Gateway", gateway::routes(cluster, &ingress)).await?;
    ingress.stop().await?;
    for (name, from, to) in [
        ("helm uninstall, helm install", Method::Helm, Method::Helm),
        ("helm uninstall, kubectl apply -f", Method::Helm, Method::Manifest),
    ] {
        step(name, upgrades::reinstall(cluster, from, to, &witness)).await?;
    }
    step("kubectl apply -f again", upgrades::reapply(cluster, &witness)).await?;
    let kustomize = upgrades::reinstall(cluster, Method::Manifest, Method::Kustomize, &witness);
    step("kubectl delete -f, kubectl apply -k", kustomize).await?;
    step("kubectl delete -k, then the CRDs", upgrades::remove_everything(cluster)).await?;

    println!("All passed in {} s.", start.elapsed().as_secs());
    Ok(())
}

/// Runs challenges of every kind.
async fn play(cluster: &Cluster, ingress: &Ingress<'_>, is_enforced: bool) -> Result<()> {
    // These spend their time waiting, so they run side by side.
    tokio::try_join!(
        step("a web challenge answers, recovers and expires", challenges::web(cluster)),
        step("a run to completion is cleaned up", challenges::run_to_completion(cluster)),
        step("a missing image fails with that cause", challenges::missing_image(cluster)),
        step(
            "the web example answers by HTTPS, a flag to each team",
            examples::web(cluster, ingress)
        ),
        step("the pwn example answers on a node port", examples::pwn(cluster)),
        step("the job example finishes in spite of its sidecar", examples::job(cluster)),
        step("the API launches, and a receiver hears of it", backend::launch_and_hear(cluster)),
        step("no apply fails in a rotation", availability::certificate_rotation(cluster)),
    )?;

    stock::enforce(cluster, "baseline").await?;
    cluster.apply(include_str!("manifests/stock.yaml")).await?;
    tokio::try_join!(
        step("nginx drops root and serves port 80", stock::nginx(cluster)),
        step("socat drops root, and readflag regains it", stock::socat_and_readflag(cluster)),
        step("a named user answers on a UDP node port", stock::named_user(cluster)),
        step("a compose file answers through Traefik", stock::compose(cluster, ingress)),
    )?;
    if is_enforced {
        step("packets pass or not, as the table of flows says", isolation::flows(cluster)).await?;
    } else {
        println!("Skipped the table of flows, as this cluster enforces no NetworkPolicies.");
    }
    step("a jail pivots its root, with consent", stock::jail(cluster)).await?;
    step("20 first TLS connections work", stock::first_connections(cluster, ingress)).await?;
    stock::enforce(cluster, "restricted").await
}

/// Runs one step, and says how it went. It is boxed, as all steps together would overflow the stack.
fn step(name: &str, work: impl Future<Output = Result<()>>) -> impl Future<Output = Result<()>> {
    let work = Box::pin(work);
    async move {
        let start = Instant::now();
        let outcome = work.await;
        let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
        println!("{verdict:<6} {:>3} s  {name}", start.elapsed().as_secs());
        outcome.with_context(|| format!("failed: {name}"))
    }
}
