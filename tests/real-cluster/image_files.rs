//! The files of each image. No registry is in reach, so they come from this machine and conda-forge.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result};
use kimo_tests::{programs, workspace};
use tokio::process::Command;

use crate::command;
use crate::ingress::TRAEFIK;
use crate::installation::PROGRAMS;

pub(crate) const SOCAT: (&str, &str) = ("socat", "socat");
/// conda-forge's `bin/nginx` is a script that starts this.
pub(crate) const NGINX: (&str, &str) = ("../sbin/nginx", "nginx");
const CA_ROOTS: &str = "etc/ssl/certs/ca-certificates.crt";
const BUSYBOX: &str = "/bin/busybox";
const LOADERS: [&str; 2] = ["lib64/ld-linux-x86-64.so.2", "lib/ld-linux-aarch64.so.1"];
const APPLETS: &str = "cat chmod cp grep head hostname httpd id ls mkdir mount nc nslookup \
    pivot_root printf rm sh sleep test timeout touch unshare wget";

/// Fills a folder as the first stage of the Containerfile fills its `/image`.
pub(crate) fn servers(built: &Path, folder: &Path) -> Result<()> {
    for server in PROGRAMS {
        copy(&built.join(server), folder, server)?;
    }
    copy(&Path::new("/").join(CA_ROOTS), folder, CA_ROOTS)
}

pub(crate) fn busybox(folder: &Path) -> Result<()> {
    copy(Path::new(BUSYBOX), folder, "bin/busybox").context("install a static busybox")?;
    for applet in APPLETS.split(' ') {
        symlink("busybox", folder.join("bin").join(applet))?;
    }
    Ok(())
}

pub(crate) async fn traefik(folder: &Path) -> Result<()> {
    // conda-forge's build needs no library, but it does name a loader.
    loader(folder)?;
    copy(&programs::find(TRAEFIK.0, TRAEFIK.1).await?, folder, "traefik")
}

/// nginx, socat and a shell. `cat` stands in for a setuid `readflag`, as busybox drops such rights.
pub(crate) async fn stock(folder: &Path) -> Result<()> {
    busybox(folder)?;
    loader(folder)?;
    for (program, path) in [
        (programs::find(NGINX.0, NGINX.1).await?, "bin/nginx"),
        (programs::find(SOCAT.0, SOCAT.1).await?, "bin/socat"),
        ("/bin/cat".into(), "readflag"),
    ] {
        copy(&program, folder, path)?;
        for line in command::stdout(Command::new("ldd").arg(program)).await?.lines() {
            if let [name, "=>", library, _] = line.split_whitespace().collect::<Vec<_>>()[..] {
                copy(Path::new(library), folder, &format!("lib/{name}"))?;
            }
        }
    }
    for name in ["group", "nginx.conf", "passwd"] {
        let file = workspace::root().join("tests/real-cluster/stock").join(name);
        copy(&file, folder, &format!("etc/{name}"))?;
    }
    for path in ["tmp", "var/log/nginx", "var/run/nginx", "var/tmp/nginx"] {
        fs::create_dir_all(folder.join(path))?;
    }
    Ok(())
}

fn loader(folder: &Path) -> Result<()> {
    for loader in LOADERS {
        let ours = Path::new("/").join(loader);
        if ours.exists() {
            copy(&ours, folder, loader)?;
        }
    }
    Ok(())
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
