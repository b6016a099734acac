//! Replies that arrive piece by piece.

use std::time::Duration;

use http::Request;
use http_body_util::BodyExt;
use kube::client::Body;

use crate::{Client, Error};

/// How long the API server gets to begin its reply.
const OPENING_TIMEOUT: Duration = Duration::from_secs(30);

/// A reply that is still arriving, such as the output of a pod.
pub struct Stream {
    client: Client,
    body: Body,
}

impl Client {
    /// Makes one attempt, since only the caller knows where a second should resume.
    pub(crate) async fn open(&self, request: Request<Vec<u8>>) -> Result<Stream, Error> {
        let opening = async {
            let reply = self.kube.send(request.map(Body::from)).await;
            let (head, body) = reply.map_err(|error| self.broken(&error).error)?.into_parts();
            if head.status.is_success() {
                return Ok(Stream { client: self.clone(), body });
            }
            Err(Error::from_reply(head.status, &body.collect_bytes().await.unwrap_or_default()))
        };
        let limit = OPENING_TIMEOUT.min(self.time_limit);
        tokio::time::timeout(limit, opening).await.unwrap_or_else(|_| {
            let cause = format!("waited {limit:?}");
            Err(Error::Unreachable { server: self.server.clone(), cause })
        })
    }
}

impl Stream {
    /// The next bytes, cut anywhere, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let frame = self.body.frame().await.transpose();
        let frame = frame.map_err(|error| self.client.broken(&error).error)?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default().into()))
    }
}
