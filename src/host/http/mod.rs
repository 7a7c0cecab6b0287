//! HTTP ports, and the metrics and health endpoints.

mod endpoint;
mod receive;
mod send;
mod server;
mod tls;

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::Uri;
use hyper::body::{Frame, SizeHint};
use tokio::task::JoinHandle;

use crate::Body;
pub(super) use endpoint::Endpoint;
pub(super) use send::HttpSender;
pub(super) use server::Servers;

/// What BizTalk's HTTP ports send unless told otherwise.
const DEFAULT_CONTENT_TYPE: &str = "text/xml";

/// How many bytes of a file are read at a time.
const CHUNK: u64 = 256 << 10;

/// An absolute `http` or `https` URL. The error does not quote it, since it may hold a password.
fn parse_url(address: &str) -> Result<Uri, String> {
    let url: Uri = address
        .parse()
        .map_err(|error| format!("this is not a URL: {error}"))?;
    let authority = url
        .authority()
        .map_or("", |it| it.as_str().rsplit('@').next().unwrap_or_default());
    match (url.scheme_str(), url.host()) {
        (Some("http" | "https"), Some(host)) if !host.is_empty() => {
            match authority.len() > host.len() && url.port().is_none() {
                true => Err("the port of this URL is not a number up to 65535".into()),
                false => Ok(url),
            }
        }
        _ => Err("this is not a URL such as http://127.0.0.1:8080/orders".into()),
    }
}

fn port_of(url: &Uri) -> u16 {
    url.port_u16()
        .unwrap_or(if url.scheme_str() == Some("https") {
            443
        } else {
            80
        })
}

/// A message's bytes as an HTTP body, in flat memory.
struct Payload {
    body: Body<'static>,
    sent: u64,
    reading: Option<JoinHandle<io::Result<Bytes>>>,
}

impl<T: Into<Body<'static>>> From<T> for Payload {
    fn from(body: T) -> Payload {
        Payload {
            body: body.into(),
            sent: 0,
            reading: None,
        }
    }
}

impl hyper::body::Body for Payload {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if self.is_end_stream() {
            return Poll::Ready(None);
        }
        let piece = self
            .body
            .slice(self.sent..self.body.len().min(self.sent + CHUNK));
        let piece = piece.unwrap_or_else(|| self.body.clone());
        let is_slow = piece.is_in_file();
        let read = move || Ok(Bytes::from(piece.bytes()?.into_owned()));
        let bytes = if is_slow {
            let reading = self
                .reading
                .get_or_insert_with(|| tokio::task::spawn_blocking(read));
            ready!(Pin::new(reading).poll(task))??
        } else {
            read()?
        };
        (self.sent, self.reading) = (self.sent + bytes.len() as u64, None);
        Poll::Ready(Some(Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        self.sent >= self.body.len()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.body.len() - self.sent)
    }
}
