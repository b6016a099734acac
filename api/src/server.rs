//! Connections: how many there may be, how long each may last, and how they end.

use std::convert::Infallible;
use std::pin::Pin;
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
use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore, SetOnce};
use tokio::time::{Instant, sleep, timeout};
use tower::util::{BoxCloneService, MapRequest};

use crate::error::Error;
use crate::limits::STEP_TIMEOUT;

/// With those to the API server, this stays under the usual limit of 1024 open files.
pub(crate) const MAX_CONNECTIONS: usize = 768;
/// How many connections over the limit get a 503 at a time. The rest are just closed.
const MAX_OVERFLOW: usize = 64;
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
    max_connections: usize,
    stop: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let [permits, overflow] = [max_connections, MAX_OVERFLOW].map(Semaphore::new).map(Arc::new);
    let handle = Handle::new();
    let mut server = axum_server::from_tcp(listener.into_std()?)?
        .acceptor(ConnectionLimit { permits, overflow })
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
struct ConnectionLimit {
    permits: Arc<Semaphore>,
    overflow: Arc<Semaphore>,
}

impl Accept<TcpStream, Router> for ConnectionLimit {
    /// The server only borrows the socket, so that [`supervise`] can close it.
    type Stream = Pin<OwnedMutexGuard<TcpStream>>;
    type Service = BoxCloneService<Request<Incoming>, Response, Infallible>;
    type Future = BoxFuture<'static, io::Result<(Self::Stream, Self::Service)>>;

    fn accept(&self, mut socket: TcpStream, routes: Router) -> Self::Future {
        let Self { permits, overflow } = self.clone();
        Box::pin(async move {
            let Ok(permit) = permits.try_acquire_owned() else {
                let _permit = overflow.try_acquire().map_err(io::Error::other)?;
                let message = "there are too many connections; try again";
                close(&mut socket, Some(Error::unavailable("overloaded", message))).await;
                return Err(io::Error::other(message));
            };
            socket.set_nodelay(true)?;
            // A connection that sends nothing has asked nothing, and is closed without a 408.
            timeout(STEP_TIMEOUT, socket.peek(&mut [0])).await??;

            let (socket, shutdown) = (Arc::new(Mutex::new(socket)), Arc::new(SetOnce::new()));
            let borrowed = Pin::new(Arc::clone(&socket).lock_owned().await);
            // The clock is read here, as the server may start its own timer before the task first runs.
            let supervisor = supervise(socket, Arc::clone(&shutdown), Instant::now());
            tokio::spawn(supervisor.map(|()| drop(permit)));
            let routes = MapRequest::new(routes, move |request: Request<Incoming>| {
                let _ = request.extensions().get().cloned().map(|handle| shutdown.set(handle));
                request
            });
            Ok((borrowed, BoxCloneService::new(routes)))
        })
    }
}

/// Ends a connection after its lifetime, and closes it once the server has let go of it. `shutdown`
/// is set by its first request.
async fn supervise(
    socket: Arc<Mutex<TcpStream>>,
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
    let is_cut_off = !shutdown.initialized() && began.elapsed() >= STEP_TIMEOUT;
    let slow = || Error::too_slow(format!("the headers did not arrive within {STEP_TIMEOUT:?}"));
    close(&mut socket, is_cut_off.then(slow)).await;
}

/// Closing with input unread would reset the connection, and the caller could lose the response.
async fn close(socket: &mut TcpStream, response: Option<Error>) {
    let linger = async {
        if let Some(error) = response {
            socket.write_all(error.to_http().as_bytes()).await?;
        }
        // The server may have done this already.
        let _ = socket.shutdown().await;
        io::copy(socket, &mut io::sink()).await
    };
    let _ = timeout(LINGER_TIMEOUT, linger).await;
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn a_connection_too_many_is_told_so_until_another_ends() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve(listener, Router::new(), 1, std::future::pending()));
        let ask = async |mut stream: TcpStream| {
            stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
            let mut response = String::new();
            stream.read_to_string(&mut response).await.unwrap();
            response
        };
        let connect = async || TcpStream::connect(address).await.unwrap();

        let first = connect().await;
        let refusal = ask(connect().await).await;
        assert!(refusal.contains(" 503 ") && refusal.contains("overloaded"), "{refusal}");
        assert!(ask(first).await.contains(" 404 "));
        let freed = async { while !ask(connect().await).await.contains(" 404 ") {} };
        timeout(STEP_TIMEOUT, freed).await.unwrap();
    }
}
