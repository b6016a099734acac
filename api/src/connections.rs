//! Which connections stay when there are too many.
//!
//! Anyone can connect, so a new connection takes the place of the oldest that has shown no key.

use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::channel::oneshot;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedMutexGuard;

/// Resolves once its connection has lost its place.
pub(crate) type Eviction = oneshot::Receiver<()>;

/// The open connections.
#[derive(Clone)]
pub(crate) struct Connections {
    max: usize,
    table: Arc<Mutex<Table>>,
}

/// By the order of their arrival. Dropping a sender evicts its connection.
#[derive(Default)]
struct Table {
    arrivals: u64,
    anonymous: BTreeMap<u64, oneshot::Sender<()>>,
    authenticated: BTreeMap<u64, oneshot::Sender<()>>,
}

/// A connection's place, which is given up on drop.
pub(crate) struct Slot {
    number: u64,
    table: Arc<Mutex<Table>>,
}

impl Connections {
    pub(crate) fn new(max: usize) -> Self {
        Self { max, table: Arc::default() }
    }

    /// A place for one more, unless all are taken by callers that have shown a key.
    pub(crate) fn admit(&self) -> Option<(Slot, Eviction)> {
        let mut table = self.table.lock();
        if table.anonymous.len() + table.authenticated.len() >= self.max {
            table.anonymous.pop_first()?;
        }
        table.arrivals += 1;
        let (number, (sender, eviction)) = (table.arrivals, oneshot::channel());
        table.anonymous.insert(number, sender);
        Some((Slot { number, table: Arc::clone(&self.table) }, eviction))
    }
}

impl Slot {
    /// Keeps the connection from being evicted.
    pub(crate) fn authenticate(&self) {
        let mut table = self.table.lock();
        if let Some(sender) = table.anonymous.remove(&self.number) {
            table.authenticated.insert(self.number, sender);
        }
    }

    pub(crate) fn is_evicted(&self) -> bool {
        let Table { anonymous, authenticated, .. } = &*self.table.lock();
        !anonymous.contains_key(&self.number) && !authenticated.contains_key(&self.number)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut table = self.table.lock();
        table.anonymous.remove(&self.number);
        table.authenticated.remove(&self.number);
    }
}

/// A borrowed socket that fails once its connection is evicted, so that the server lets go of it.
pub(crate) struct Evictable {
    pub(crate) socket: OwnedMutexGuard<TcpStream>,
    pub(crate) eviction: Eviction,
}

impl Evictable {
    fn socket(&mut self, cx: &mut Context) -> io::Result<Pin<&mut TcpStream>> {
        match self.eviction.poll_unpin(cx) {
            Poll::Ready(_) => Err(io::ErrorKind::ConnectionAborted.into()),
            Poll::Pending => Ok(Pin::new(&mut self.socket)),
        }
    }
}

impl AsyncRead for Evictable {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.get_mut().socket(cx)?.poll_read(cx, buffer)
    }
}

impl AsyncWrite for Evictable {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().socket(cx)?.poll_write(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().socket(cx)?.poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().socket(cx)?.poll_shutdown(cx)
    }
}
