//! A TCP proxy on loopback between one replica and the real API server, which can go silent.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::fixture::Sandbox;

/// What becomes of new connections.
#[derive(Clone, Copy)]
pub(super) enum Link {
    Up,
    Silent,
}

pub(super) struct Relay {
    link: watch::Sender<Link>,
    /// Of the API's own account, through the relay.
    pub(super) kubeconfig: PathBuf,
    _folder: TempDir,
}

impl Relay {
    pub(super) async fn start(sandbox: &Sandbox) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let direct = sandbox.cluster.control_plane().kubeconfig_of("kimo-system", "kimo-api").await;
        let mut config: Value =
            serde_json::from_slice(&std::fs::read(direct.unwrap()).unwrap()).unwrap();
        let url = &mut config["clusters"][0]["cluster"]["server"];
        let server: SocketAddr =
            url.as_str().unwrap().trim_start_matches("https://").parse().unwrap();
        *url = json!(format!("https://{}", listener.local_addr().unwrap()));
        let folder = tempfile::tempdir().unwrap();
        let kubeconfig = folder.path().join("kubeconfig");
        std::fs::write(&kubeconfig, config.to_string()).unwrap();

        let (link, links) = watch::channel(Link::Up);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, server, links.clone()));
            }
        });
        Self { link, kubeconfig, _folder: folder }
    }

    /// Silences every watch so far without closing it. Later requests fare as `link` says.
    pub(super) fn switch(&self, link: Link) {
        self.link.send_replace(link);
    }
}

async fn carry(mut client: TcpStream, server: SocketAddr, mut link: watch::Receiver<Link>) {
    if matches!(*link.borrow_and_update(), Link::Up) {
        let mut server = TcpStream::connect(server).await.unwrap();
        tokio::select! {
            biased;
            _ = link.changed() => {}
            _ = copy_bidirectional(&mut client, &mut server) => return,
        }
        // It was idle in the replica's pool. Closing it sends the request to a new connection.
        if client.read_u8().await.is_ok() && matches!(*link.borrow(), Link::Up) {
            return;
        }
    }
    std::future::pending::<()>().await;
}
