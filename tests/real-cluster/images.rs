//! KIMO's image, the challenges' and Traefik's, from the build to the cluster.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;
use kimo_tests::{programs, workspace};
use tokio::process::Command;

use crate::command;
use crate::ingress::TRAEFIK;
use crate::installation::SERVERS;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CA_ROOTS: &str = "etc/ssl/certs/ca-certificates.crt";
const BUSYBOX: &str = "/bin/busybox";
const LOADERS: [&str; 2] = ["lib64/ld-linux-x86-64.so.2", "lib/ld-linux-aarch64.so.1"];
const APPLETS: [&str; 15] = [
    "cat", "chmod", "head", "hostname", "httpd", "mkdir", "nc", "printf", "rm", "sh", "sleep",
    "test", "timeout", "touch", "wget",
];

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Builder {
    Buildah,
    Docker,
    Podman,
}

impl Builder {
    pub(crate) fn program(self) -> &'static str {
        match self {
            Self::Buildah => "buildah",
            Self::Docker => "docker",
            Self::Podman => "podman",
        }
    }

    fn command(self, scratch: &Path) -> Command {
        let mut command = Command::new(self.program());
        if let Self::Buildah = self {
            // This store needs nothing of the kernel, and goes with the scratch folder.
            command.arg("--storage-driver=vfs").env("BUILDAH_ISOLATION", "chroot");
            command.arg("--root").arg(scratch.join("store"));
            command.arg("--runroot").arg(scratch.join("store-state"));
        }
        command
    }

    async fn save(self, image: &str, archive: &Path, scratch: &Path) -> Result<()> {
        let mut save = self.command(scratch);
        match self {
            Self::Buildah => {
                save.args(["push", image, &format!("docker-archive:{}:{image}", archive.display())])
            }
            Self::Docker | Self::Podman => save.args(["save", image, "--output"]).arg(archive),
        };
        command::run(&mut save).await
    }
}

/// The names under which the cluster finds the images.
pub(crate) struct Images {
    prefix: String,
    pub(crate) tag: String,
}

impl Images {
    /// Without a registry, KIMO's image has the name that the chart and `install.yaml` give it.
    pub(crate) fn named(registry: Option<&str>) -> Self {
        match registry {
            None => Self { prefix: "localhost".to_owned(), tag: VERSION.to_owned() },
            // A node would not pull again a tag that it has from an earlier run.
            Some(prefix) => Self {
                prefix: prefix.trim_end_matches('/').to_owned(),
                tag: format!("{VERSION}-test.{}", chrono::Utc::now().timestamp()),
            },
        }
    }

    pub(crate) fn repository(&self) -> String {
        format!("{}/kimo", self.prefix)
    }

    pub(crate) fn kimo(&self) -> String {
        format!("{}:{}", self.repository(), self.tag)
    }

    pub(crate) fn busybox(&self) -> String {
        format!("{}-busybox:{}", self.repository(), self.tag)
    }

    pub(crate) fn traefik(&self) -> String {
        format!("{}-traefik:{}", self.repository(), self.tag)
    }

    /// Builds the images, and hands each to the command `load`, or else pushes it.
    pub(crate) async fn deliver(
        &self,
        servers: &Path,
        builder: Builder,
        load: Option<&str>,
        scratch: &Path,
    ) -> Result<()> {
        let (programs, busybox) = (scratch.join("programs"), scratch.join("busybox"));
        lay_out_servers(servers, &programs.join("image"))?;
        lay_out_busybox(&busybox)?;
        let traefik = scratch.join("traefik");
        lay_out_traefik(&traefik.join("image")).await?;

        let root = workspace::root();
        for (image, file, context) in [
            (self.kimo(), root.join("Containerfile"), root),
            (self.busybox(), root.join("tests/real-cluster/busybox/Containerfile"), &busybox),
            (self.traefik(), root.join("tests/real-cluster/traefik/Containerfile"), &traefik),
        ] {
            let mut build = builder.command(scratch);
            build.args(["build", "--tag", &image, "--file"]).arg(file);
            build.arg(format!("--build-context=programs={}", programs.display()));
            command::run(build.arg(context)).await?;

            if let Some(load) = load {
                let archive = scratch.join("image.tar");
                builder.save(&image, &archive, scratch).await?;
                let script = format!(r#"{load} "$1""#);
                command::run(Command::new("sh").args(["-c", &script, "sh"]).arg(&archive)).await?;
                fs::remove_file(archive)?;
            } else {
                command::run(builder.command(scratch).args(["push", &image])).await?;
            }
        }
        Ok(())
    }
}

/// Fills a folder as the first stage of the Containerfile fills its `/image`.
fn lay_out_servers(servers: &Path, folder: &Path) -> Result<()> {
    for server in SERVERS {
        copy(&servers.join(server), folder, server)?;
    }
    copy(&Path::new("/").join(CA_ROOTS), folder, CA_ROOTS)
}

fn lay_out_busybox(folder: &Path) -> Result<()> {
    copy(Path::new(BUSYBOX), folder, "bin/busybox").context("install a static busybox")?;
    for applet in APPLETS {
        symlink("busybox", folder.join("bin").join(applet))?;
    }
    Ok(())
}

async fn lay_out_traefik(folder: &Path) -> Result<()> {
    // conda-forge's build needs no library, but it does name a loader.
    for loader in LOADERS {
        let ours = Path::new("/").join(loader);
        if ours.exists() {
            copy(&ours, folder, loader)?;
        }
    }
    copy(&programs::find(TRAEFIK.0, TRAEFIK.1).await?, folder, "traefik")
}

/// Copies a file to a path below `folder` where any user can run it, whatever the umask.
fn copy(from: &Path, folder: &Path, path: &str) -> Result<()> {
    let to = folder.join(path);
    fs::create_dir_all(to.parent().unwrap_or(folder))?;
    fs::copy(from, &to).with_context(|| format!("cannot copy {}", from.display()))?;
    for part in to.ancestors().take_while(|part| part.starts_with(folder)) {
        fs::set_permissions(part, Permissions::from_mode(0o755))?;
    }
    Ok(())
}
