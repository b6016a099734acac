//! KIMO's image, the challenges' and Traefik's, from the build to the cluster.

use std::fs;
use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use kimo_tests::workspace;
use tokio::process::Command;

use crate::{command, image_files};

const VERSION: &str = env!("CARGO_PKG_VERSION");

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

    /// An image that is shaped like those of challenge authors, with `user` as its `USER`.
    pub(crate) fn stock(&self, user: &str) -> String {
        format!("{}-stock-{user}:{}", self.repository(), self.tag)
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
        image_files::servers(servers, &programs.join("image"))?;
        image_files::busybox(&busybox)?;
        let (traefik, stock) = (scratch.join("traefik"), scratch.join("stock"));
        image_files::traefik(&traefik.join("image")).await?;
        image_files::stock(&stock.join("image")).await?;
        let root = workspace::root();
        let recipe = |name| root.join(format!("tests/real-cluster/{name}/Containerfile"));
        for (image, file, context, user) in [
            (self.kimo(), root.join("Containerfile"), root, None),
            (self.busybox(), recipe("busybox"), &busybox, None),
            (self.traefik(), recipe("traefik"), &traefik, None),
            (self.stock("root"), recipe("stock"), &stock, Some("root")),
            (self.stock("ctf"), recipe("stock"), &stock, Some("ctf")),
        ] {
            let mut build = builder.command(scratch);
            build.args(["build", "--tag", &image, "--file"]).arg(file);
            build.arg(format!("--build-context=programs={}", programs.display()));
            build.args(user.map(|name| format!("--build-arg=NAME={name}")));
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
