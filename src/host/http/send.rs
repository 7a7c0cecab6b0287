//! Posts messages to a URL.

use std::path::Path;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Request, StatusCode, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use percent_encoding::percent_decode_str;

use super::{DEFAULT_CONTENT_TYPE, Payload, parse_url, port_of, tls};
use crate::app::{Destination, Problem, SendFormat};
use crate::context::{Value, system};
use crate::host::spool::Spool;
use crate::host::{BoxError, Outgoing, Response, SendError, Transport, address};

const MOST_REDIRECTS: usize = 5;

/// The most bytes in a two-way port's response.
const LONGEST_RESPONSE: u64 = 1 << 30;

/// How much of an unwanted response is read, so that its connection can be used again.
const WORTH_DRAINING: u64 = 64 << 10;

pub(in crate::host) struct HttpSender {
    client: Client<HttpsConnector<HttpConnector>, Payload>,
    bearer: Option<HeaderValue>,
    /// For a dynamic port, the address that even a redirect must stay under.
    bound: Option<String>,
}

pub(super) fn is_credential(name: &HeaderName) -> bool {
    [
        header::AUTHORIZATION,
        header::PROXY_AUTHORIZATION,
        header::COOKIE,
    ]
    .contains(name)
}

impl HttpSender {
    pub fn new(
        base: &Path,
        destination: &Destination,
        bound: Option<String>,
    ) -> Result<HttpSender, Problem> {
        let bearer = destination.token.as_ref().map(|token| {
            let value =
                HeaderValue::from_str(&format!("Bearer {}", address::expand(token)?.trim()));
            value.map_err(|_| token.error("this token cannot stand in a header"))
        });
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(Duration::from_secs(10)));
        let tls = tls::client(base, destination.ca.as_ref())?;
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http()
            .enable_http1()
            .wrap_connector(tcp);
        // Servers drop idle connections after as little as five seconds, and a POST is not sent twice unasked.
        let mut builder = Client::builder(TokioExecutor::new());
        builder
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(Duration::from_secs(4));
        Ok(HttpSender {
            client: builder.build(connector),
            bearer: bearer.transpose()?,
            bound,
        })
    }

    /// The headers that only the address's own origin may see.
    fn private_headers(&self, url: &Uri, outgoing: &Outgoing<'_>) -> Result<HeaderMap, SendError> {
        let mut headers = HeaderMap::new();
        let lines = outgoing
            .message()
            .context()
            .get(system::USER_HTTP_HEADERS)
            .and_then(Value::as_str);
        for line in lines
            .unwrap_or_default()
            .lines()
            .filter(|line| !line.trim().is_empty())
        {
            let parsed = line.split_once(':').and_then(|(name, value)| {
                Some((
                    HeaderName::try_from(name.trim()).ok()?,
                    HeaderValue::from_str(value.trim()).ok()?,
                ))
            });
            let framing = [
                header::HOST,
                header::CONTENT_LENGTH,
                header::TRANSFER_ENCODING,
                header::CONNECTION,
                header::UPGRADE,
            ];
            let (name, value) = parsed.filter(|(name, _)| !framing.contains(name)).ok_or_else(|| {
                SendError::permanent("HTTP.UserHttpHeaders has a line that is not `Name: value`, or that sets the framing")
            })?;
            headers.append(name, value);
        }
        let user = url
            .authority()
            .and_then(|it| it.as_str().rsplit_once('@'))
            .and_then(|(user, _)| {
                let mut pair: Vec<u8> = percent_decode_str(user).collect();
                pair.extend((!user.contains(':')).then_some(b':'));
                HeaderValue::from_str(&format!("Basic {}", BASE64_STANDARD.encode(pair))).ok()
            });
        if let Some(credentials) = self.bearer.clone().or(user) {
            headers.insert(header::AUTHORIZATION, credentials);
        }
        Ok(headers)
    }
}

#[async_trait]
impl Transport for HttpSender {
    async fn send(&self, outgoing: &Outgoing<'_>) -> Result<Option<Response>, SendError> {
        let mut url = parse_url(outgoing.address()).map_err(SendError::permanent)?;
        let (public, mut private) = (
            public_headers(outgoing)?,
            self.private_headers(&url, outgoing)?,
        );
        for _ in 0..=MOST_REDIRECTS {
            let mut request = Request::new(Payload::from(outgoing.body().clone()));
            (*request.method_mut(), *request.uri_mut()) = (Method::POST, without_user(&url));
            *request.headers_mut() = public.clone();
            request.headers_mut().extend(private.clone());
            let response = self
                .client
                .request(request)
                .await
                .map_err(|error| SendError::passing(root_cause(&error)))?;

            let (head, body) = response.into_parts();
            let answered = || format!("it answered {}", head.status);
            if head.status.is_success() && outgoing.port().two_way {
                let content_type = head
                    .headers
                    .get(header::CONTENT_TYPE)
                    .and_then(|it| it.to_str().ok());
                return Ok(Some(Response {
                    body: read(body, LONGEST_RESPONSE).await?.finish()?,
                    content_type: content_type.map(Into::into),
                    status: Some(head.status.as_u16()),
                }));
            }
            // The status is all that counts, so a body that stalls must not fail the send.
            let _ =
                tokio::time::timeout(Duration::from_millis(100), read(body, WORTH_DRAINING)).await;
            match head.status.as_u16() {
                200..=299 => return Ok(None),
                307 | 308 => {
                    let next = redirect(&url, &head.headers, self.bound.as_deref())?;
                    if origin(&next) != origin(&url) {
                        private.clear();
                    }
                    url = next;
                }
                // The others turn a POST into a GET, whose success would not be the message's.
                300..=399 => {
                    return Err(SendError::permanent(
                        answered() + "; only 307 and 308 are followed, so correct the address",
                    ));
                }
                _ if head.status.is_server_error() || PASSING.contains(&head.status) => {
                    let error = SendError::passing(answered());
                    return Err(retry_after(&head.headers)
                        .into_iter()
                        .fold(error, SendError::retry_after));
                }
                _ => return Err(SendError::permanent(answered())),
            }
        }
        Err(SendError::permanent(format!(
            "it redirected more than {MOST_REDIRECTS} times"
        )))
    }

    fn check(&self, address: &str) -> Result<(), BoxError> {
        Ok(parse_url(address).map(drop)?)
    }
}

/// The 4xx statuses that say "not now" and not "never".
const PASSING: [StatusCode; 3] = [
    StatusCode::REQUEST_TIMEOUT,
    StatusCode::TOO_EARLY,
    StatusCode::TOO_MANY_REQUESTS,
];

fn public_headers(outgoing: &Outgoing<'_>) -> Result<HeaderMap, SendError> {
    // Only bytes that no pipeline has touched are still of the type that they came with.
    let message = outgoing.message();
    let is_untouched = matches!(outgoing.port().pipeline.format, SendFormat::PassThrough)
        && message.message_type().is_none();
    let own = message
        .context()
        .get(system::CONTENT_TYPE)
        .filter(|_| is_untouched)
        .and_then(Value::as_str);
    let content_type = outgoing
        .destination()
        .content_type
        .as_deref()
        .or(own)
        .unwrap_or(DEFAULT_CONTENT_TYPE);
    let values = [
        ("content-type", content_type),
        ("sortyard-message-id", &message.id().to_string()),
        ("idempotency-key", &outgoing.key().to_string()),
        (
            "user-agent",
            concat!("sortyard/", env!("CARGO_PKG_VERSION")),
        ),
    ];
    let header = |(name, value): (&'static str, &str)| match HeaderValue::from_str(value) {
        Ok(value) => Ok((HeaderName::from_static(name), value)),
        Err(_) => Err(SendError::permanent(format!(
            "the {name} cannot stand in a header"
        ))),
    };
    values.into_iter().map(header).collect()
}

fn origin(url: &Uri) -> String {
    let host = url.host().unwrap_or_default().to_ascii_lowercase();
    format!(
        "{}://{host}:{}",
        url.scheme_str().unwrap_or_default(),
        port_of(url)
    )
}

fn without_user(url: &Uri) -> Uri {
    let mut parts = url.clone().into_parts();
    if let Some((_, host)) = url.authority().and_then(|it| it.as_str().rsplit_once('@')) {
        parts.authority = host.parse().ok();
    }
    Uri::from_parts(parts).unwrap_or_default()
}

fn redirect(from: &Uri, headers: &HeaderMap, bound: Option<&str>) -> Result<Uri, SendError> {
    let location = headers
        .get(header::LOCATION)
        .and_then(|it| it.to_str().ok());
    let location =
        location.ok_or_else(|| SendError::permanent("it redirected, but not to any address"))?;
    let (scheme, plain) = (from.scheme_str().unwrap_or_default(), without_user(from));
    let site = format!(
        "{scheme}://{}",
        plain.authority().map_or("", |it| it.as_str())
    );
    let address = match location.as_bytes() {
        _ if address::split(location).is_some() => location.to_owned(),
        [b'/', b'/', ..] => format!("{scheme}:{location}"),
        [b'/', ..] => site + location,
        [b'?', ..] => site + from.path() + location,
        _ => format!(
            "{site}{}/{location}",
            from.path()
                .rsplit_once('/')
                .map_or("", |(folder, _)| folder)
        ),
    };
    let to = parse_url(&address)
        .map_err(|problem| SendError::permanent(format!("it redirected, but {problem}")))?;
    if scheme == "https" && to.scheme_str() != Some("https") {
        return Err(SendError::permanent("it redirected from https to http"));
    }
    match bound {
        Some(bound) if !address::is_under(&address, bound) => Err(SendError::permanent(
            "it redirected to an address that the port's `allow` does not cover",
        )),
        _ => Ok(to),
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let seconds = text.parse().ok().map(Duration::from_secs);
    seconds.or_else(|| {
        httpdate::parse_http_date(text)
            .ok()?
            .duration_since(SystemTime::now())
            .ok()
    })
}

async fn read(mut body: Incoming, limit: u64) -> Result<Spool, SendError> {
    let (mut spool, mut length) = (Spool::default(), 0);
    while let Some(frame) = body.frame().await {
        let bytes = frame
            .map_err(|error| SendError::passing(root_cause(&error)))?
            .into_data()
            .unwrap_or_default();
        length += bytes.len() as u64;
        if length > limit {
            return Err(SendError::permanent(format!(
                "its response is over {limit} bytes"
            )));
        }
        spool = spool.push(bytes).await?;
    }
    Ok(spool)
}

/// The client's own errors say little more than "client error".
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follow(from: &str, location: &'static str, bound: Option<&str>) -> Result<String, String> {
        let headers =
            HeaderMap::from_iter([(header::LOCATION, HeaderValue::from_static(location))]);
        redirect(&from.parse().unwrap(), &headers, bound)
            .map(|to| to.to_string())
            .map_err(|it| it.reason)
    }

    #[test]
    fn redirects_resolve_without_the_password() {
        let from = "https://me:pw@a.example/x/y?q";
        assert_eq!(follow(from, "/z", None).unwrap(), "https://a.example/z");
        assert_eq!(
            follow(from, "z?r", None).unwrap(),
            "https://a.example/x/z?r"
        );
        assert_eq!(
            follow(from, "//b.example/z", None).unwrap(),
            "https://b.example/z"
        );
        assert!(
            follow(from, "http://a.example/", None)
                .unwrap_err()
                .contains("https to http")
        );
        assert!(
            follow(from, "/z", Some("https://a.example/x"))
                .unwrap_err()
                .contains("allow")
        );
    }

    #[test]
    fn retry_after_may_be_a_date() {
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(600));
        let headers = HeaderMap::from_iter([(header::RETRY_AFTER, date.parse().unwrap())]);
        assert!((500..=600).contains(&retry_after(&headers).unwrap().as_secs()));
    }
}
