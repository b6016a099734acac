//! Connections: how many there may be, how long each may last, and how they end.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use axum_server::accept::Accept;
use axum_server::{ConnectionShutdown, Handle};
use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::body::Incoming;
use hyper_util::rt::TokioTimer;
use tokio::io::{self, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, Semaphore, SetOnce};
use tokio::time::{Instant, sleep, timeout};
use tower::util::{BoxCloneService, MapRequest};

use crate::auth::Keys;
use crate::connections::{Connections, Evictable, Slot};
use crate::error::Error;
use crate::limits::STEP_TIMEOUT;

/// With those to the API server, this stays under the usual limit of 1024 open files.
pub(crate) const MAX_CONNECTIONS: usize = 768;
/// How many connections that are being closed may wait for their callers to finish sending.
const MAX_LINGERING: usize = 64;
const HEADER_BYTES: usize = 16 * 1024;
/// Bounds a caller that never reads its response, and spreads callers over new replicas.
const LIFETIME: Duration = Duration::from_mins(5);
/// How long the request in flight gets once its connection is to end. A pod gets 30 seconds.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);
const LINGER_TIMEOUT: Duration = Duration::from_secs(1);

/// Serves until `stop` resolves, and then until every request in flight has its response.
pub(crate) async fn serve(
    listener: TcpListener,
    routes: Router,
    keys: Keys,
    max_connections: usize,
    stop: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let connections = Connections::new(max_connections);
    let lingering = Arc::new(Semaphore::new(MAX_LINGERING));
    let handle = Handle::new();
    let mut server = axum_server::from_tcp(listener.into_std()?)?
        .acceptor(Acceptor { connections, keys, lingering })
        .handle(handle.clone())
        .http1_only();
    (server.http_builder().http1())
        .timer(TokioTimer::new())
        .header_read_timeout(STEP_TIMEOUT)
        .max_buf_size(HEADER_BYTES);
    let stop = stop.inspect(|_| handle.graceful_shutdown(Some(DRAIN_TIMEOUT)));
    tokio::try_join!(async { Ok(server.serve(routes.into_make_service()).await?) }, stop).map(drop)
}

#[derive(Clone)]
struct Acceptor {
    connections: Connections,
    keys: Keys,
    lingering: Arc<Semaphore>,
}

impl Accept<TcpStream, Router> for Acceptor {
    /// The server only borrows the socket, so that [`Self::supervise`] can close it.
    type Stream = Evictable;
    type Service = BoxCloneService<Request<Incoming>, Response, Infallible>;
    type Future = BoxFuture<'static, io::Result<(Self::Stream, Self::Service)>>;

    fn accept(&self, mut socket: TcpStream, routes: Router) -> Self::Future {
        let (acceptor, admitted) = (self.clone(), self.connections.admit());
        Box::pin(async move {
            let Some((slot, mut eviction)) = admitted else {
                return Err(acceptor.refuse(&mut socket).await);
            };
            socket.set_nodelay(true)?;
            // A connection that sends nothing has asked nothing, and is closed without a 408.
            let mut first_byte = [0];
            tokio::select! {
                arrived = timeout(STEP_TIMEOUT, socket.peek(&mut first_byte)) => arrived??,
                _ = &mut eviction => return Err(acceptor.refuse(&mut socket).await),
            };

            let (socket, shutdown) = (Arc::new(Mutex::new(socket)), Arc::new(SetOnce::new()));
            let borrowed = Evictable { socket: Arc::clone(&socket).lock_owned().await, eviction };
            let (slot, keys) = (Arc::new(slot), acceptor.keys.clone());
            // The clock is read here, as the server may start its own timer before the task first runs.
            tokio::spawn(acceptor.supervise(
                socket,
                Arc::clone(&slot),
                Arc::clone(&shutdown),
                Instant::now(),
            ));
            let routes = MapRequest::new(routes, move |request: Request<Incoming>| {
                let _ = request.extensions().get().cloned().map(|handle| shutdown.set(handle));
                if keys.are_in(request.headers()) {
                    slot.authenticate();
                }
                request
            });
            Ok((borrowed, BoxCloneService::new(routes)))
        })
    }
}

impl Acceptor {
    /// Ends a connection after its lifetime, and closes it once the server has let go of it.
    /// `shutdown` is set by its first request.
    async fn supervise(
        self,
        socket: Arc<Mutex<TcpStream>>,
        slot: Arc<Slot>,
        shutdown: Arc<SetOnce<ConnectionShutdown>>,
        began: Instant,
    ) {
        let expire = async {
            let connection = shutdown.wait().await;
            sleep(LIFETIME).await;
            connection.graceful_shutdown();
            sleep(DRAIN_TIMEOUT).await;
            connection.shutdown();
            std::future::pending().await
        };
        let mut socket = tokio::select! {
            socket = socket.lock() => socket,
            never = expire => never,
        };
        let response = if shutdown.initialized() {
            None
        } else if slot.is_evicted() {
            Some(overloaded())
        } else {
            let message = format!("the headers did not arrive within {STEP_TIMEOUT:?}");
            (began.elapsed() >= STEP_TIMEOUT).then(|| Error::too_slow(message))
        };
        drop(slot);
        self.close(&mut socket, response).await;
    }

    async fn refuse(&self, socket: &mut TcpStream) -> io::Error {
        self.close(socket, Some(overloaded())).await;
        io::ErrorKind::ConnectionRefused.into()
    }

    /// Closing with input unread would reset the connection, and the caller could lose the response.
    async fn close(&self, socket: &mut TcpStream, response: Option<Error>) {
        let close = async {
            if let Some(error) = response {
                socket.write_all(error.to_http().as_bytes()).await?;
            }
            // The server may have done this already.
            let _ = socket.shutdown().await;
            match self.lingering.try_acquire() {
                Ok(_permit) => io::copy(socket, &mut io::sink()).await.map(drop),
                Err(_) => socket.try_read(&mut vec![0; HEADER_BYTES]).map(drop),
            }
        };
        let _ = timeout(LINGER_TIMEOUT, close).await;
    }
}

fn overloaded() -> Error {
    Error::unavailable("overloaded", "there are too many connections; try again")
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use tokio::io::AsyncReadExt;

    use super::*;

    const WITH_KEY: &str = "GET / HTTP/1.1\r\nauthorization: Bearer key\r\n\r\n";

    async fn start(max_connections: usize) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, keys) = (listener.local_addr().unwrap(), Keys::of("key"));
        tokio::spawn(serve(listener, Router::new(), keys, max_connections, std::future::pending()));
        address
    }

    async fn send(address: SocketAddr, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        stream
    }

    /// Empty once the server has closed the connection.
    async fn response(stream: &mut TcpStream) -> String {
        let mut bytes = Vec::with_capacity(1024);
        timeout(STEP_TIMEOUT / 2, stream.read_buf(&mut bytes)).await.unwrap().unwrap();
        String::from_utf8(bytes).unwrap()
    }

    #[tokio::test]
    async fn a_connection_too_many_is_told_so_until_one_with_a_key_ends() {
        let address = start(1).await;
        let mut first = send(address, WITH_KEY).await;
        assert!(response(&mut first).await.contains(" 404 "));

        let mut refused = Vec::new();
        for _ in 0..MAX_LINGERING * 2 {
            let mut stream = send(address, WITH_KEY).await;
            let refusal = response(&mut stream).await;
            assert!(refusal.contains(" 503 ") && refusal.contains("overloaded"), "{refusal}");
            refused.push(stream);
        }
        first.write_all(WITH_KEY.as_bytes()).await.unwrap();
        assert!(response(&mut first).await.contains(" 404 "));

        drop(first);
        let freed = async {
            while !response(&mut send(address, WITH_KEY).await).await.contains(" 404 ") {}
        };
        timeout(STEP_TIMEOUT, freed).await.unwrap();
    }

    #[tokio::test]
    async fn a_connection_that_has_shown_no_key_makes_room() {
        let wrong_key = WITH_KEY.replace("key", "guess");
        for sent in ["", "GET / HTTP/1.1\r\n", &wrong_key] {
            let address = start(1).await;
            let mut idle = send(address, sent).await;
            let is_answered = sent == wrong_key;
            if is_answered {
                assert!(response(&mut idle).await.contains(" 404 "));
            }

            assert!(response(&mut send(address, WITH_KEY).await).await.contains(" 404 "));

            let last = response(&mut idle).await;
            assert!(
                if is_answered { last.is_empty() } else { last.contains("overloaded") },
                "{sent:?}: {last}"
            );
        }
    }
}
