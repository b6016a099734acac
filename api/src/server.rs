//! Connections: how many there may be, how long each may last, and how they end.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{self, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use crate::error::Error;
use crate::limits::STEP;

/// With those to the API server, this stays under the usual limit of 1024 open files.
pub(crate) const CONNECTIONS: usize = 768;
/// How many more are told so at a time. The rest are closed without a word.
const TURNED_AWAY: usize = 64;
const HEADER_BYTES: usize = 16 * 1024;
/// Bounds a caller that never reads its response, and spreads callers over new replicas.
const LIFETIME: Duration = Duration::from_mins(5);
/// How long the request in flight gets once its connection is to end. A pod gets 30 seconds.
const DRAIN: Duration = Duration::from_secs(25);
const LINGER: Duration = Duration::from_secs(1);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves until `stop` resolves, and then until every request in flight has its response.
pub(crate) async fn serve<T>(
    listener: TcpListener,
    routes: Router,
    connections: usize,
    stop: impl Future<Output = T>,
) -> T {
    let [seats, doorway] = [connections, TURNED_AWAY].map(Semaphore::new).map(Arc::new);
    let stopping = watch::Sender::new(());
    let mut stop = pin!(stop);
    let stopped = loop {
        let stream = tokio::select! {
            stopped = &mut stop => break stopped,
            stream = accept(&listener) => stream,
        };
        if let Ok(seat) = Arc::clone(&seats).try_acquire_owned() {
            let conversation = converse(stream, routes.clone(), stopping.subscribe());
            tokio::spawn(async move { (conversation.await, seat) });
        } else if let Ok(place) = Arc::clone(&doorway).try_acquire_owned() {
            let full =
                Error::unavailable("overloaded", "there are too many connections; try again");
            tokio::spawn(async move { (close(stream, Some(full)).await, place) });
        }
    };
    drop(listener);
    stopping.send_replace(());
    stopping.closed().await;
    stopped
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            // Such as a lack of file descriptors, which passes.
            Err(error) => tracing::warn!(%error, "cannot accept a connection"),
        }
        sleep(ACCEPT_PAUSE).await;
    }
}

/// Answers the requests of one connection. The server waits for `stopping` to be dropped.
async fn converse(stream: TcpStream, routes: Router, mut stopping: watch::Receiver<()>) {
    let _ = stream.set_nodelay(true);
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(STEP)
        .max_buf_size(HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    let outcome = tokio::select! {
        outcome = &mut connection => outcome,
        _ = timeout(LIFETIME, stopping.changed()) => {
            std::pin::Pin::new(&mut connection).graceful_shutdown();
            timeout(DRAIN, &mut connection).await.unwrap_or(Ok(()))
        }
    };
    // The same timer ends a connection that is merely idle, which has asked nothing.
    let parts = connection.into_parts();
    let is_cut_off = outcome.is_err_and(|error| error.is_timeout()) && !parts.read_buf.is_empty();
    let slow = || Error::too_slow(format!("the headers did not arrive within {STEP:?}"));
    close(parts.io.into_inner(), is_cut_off.then(slow)).await;
}

/// Closing with input unread would reset the connection, and the caller could lose the response.
async fn close(mut stream: TcpStream, last_word: Option<Error>) {
    let goodbye = async {
        if let Some(error) = last_word {
            stream.write_all(error.to_http().as_bytes()).await?;
        }
        stream.shutdown().await?;
        io::copy(&mut stream, &mut io::sink()).await
    };
    let _ = timeout(LINGER, goodbye).await;
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn a_connection_too_many_is_told_so_until_a_seat_is_free() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve(listener, Router::new(), 1, std::future::pending::<()>()));
        let ask = async |mut stream: TcpStream| {
            stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
            let mut response = String::new();
            stream.read_to_string(&mut response).await.unwrap();
            response
        };
        let connect = async || TcpStream::connect(address).await.unwrap();

        let seated = connect().await;
        let refusal = ask(connect().await).await;
        assert!(refusal.contains(" 503 ") && refusal.contains("overloaded"), "{refusal}");
        assert!(ask(seated).await.contains(" 404 "));
        let freed = async { while !ask(connect().await).await.contains(" 404 ") {} };
        timeout(STEP, freed).await.unwrap();
    }
}
