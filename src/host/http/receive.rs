//! Answers a request to a receive location.

use std::fmt::{Display, Write};
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use serde_json::json;
use subtle::ConstantTimeEq;

use super::endpoint::Door;
use super::server::text;
use super::{DEFAULT_CONTENT_TYPE, Payload};
use crate::context::{Context, Role, Value, system};
use crate::host::spool::Spool;
use crate::host::{Inbox, Input, Refusal, derive_id};
use crate::{Body, Message};

/// Bytes a second, below which a body that has had its `timeout` is too slow.
const SLOWEST: u64 = 1024;

type Answer = Response<Payload>;

pub(super) async fn answer(door: &Door, inbox: &Inbox, request: Request<Incoming>) -> Answer {
    let answer = take(door, inbox, request).await;
    answer.unwrap_or_else(|refusal| {
        inbox
            .hub()
            .metrics
            .count_refusal(&door.port, refusal.status().as_u16());
        *refusal
    })
}

async fn take(
    door: &Door,
    inbox: &Inbox,

    request: Request<Incoming>,
) -> Result<Answer, Box<Answer>> {
    let (head, body) = request.into_parts();
    if let Some(refusal) = objection(door, &head.method, &head.headers) {
        return Err(refusal.into());
    }
    let _turn = door.requests.try_acquire().map_err(|_| Refusal::Busy)?;
    inbox.admit().await?;
    let mut input = Input::new(read(door, body).await?).context(context(inbox, &head.headers));
    if let Some(key) = head
        .headers
        .get("idempotency-key")
        .filter(|key| !key.is_empty())
    {
        input = input.key(key.as_bytes());
    }
    if door.intake.suspend_rejected {
        input = input.suspend_bad();
    }
    if door.two_way {
        return Ok(respond(
            door,
            &inbox.request(input, door.intake.response_timeout).await?,
        ));
    }
    match inbox.store(input).await? {
        (_, Some(error)) => Err(Refusal::Bad(error).into()),
        (accepted, None) => Ok(json(StatusCode::ACCEPTED, &accepted)),
    }
}

/// Why the request's head alone rules it out, if it does.
fn objection(door: &Door, method: &Method, headers: &HeaderMap) -> Option<Answer> {
    let with = |mut answer: Answer, name, value| {
        answer
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
        Some(answer)
    };
    if let Some(expected) = door.token {
        let credentials = headers
            .get(header::AUTHORIZATION)
            .and_then(|it| it.to_str().ok()?.split_once(' '));
        let token = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map_or("", |(_, it)| it);
        if !bool::from(
            derive_id(&[token.trim().as_bytes()])
                .as_bytes()
                .ct_eq(expected.as_bytes()),
        ) {
            let answer = refusal(
                StatusCode::UNAUTHORIZED,
                "unauthorized",
                "send the port's bearer token",
            );
            return with(answer, header::WWW_AUTHENTICATE, "Bearer");
        }
    } else if headers.contains_key(header::ORIGIN) && !door.intake.allow_anonymous {
        // Any page that a browser on this machine shows could otherwise post to loopback.
        let reason =
            "a request from a web page needs the port to have a `token` or `allow_anonymous`";
        return Some(refusal(StatusCode::FORBIDDEN, "forbidden", reason));
    }
    if method != Method::POST {
        return with(
            refusal(StatusCode::METHOD_NOT_ALLOWED, "method", "POST the message"),
            header::ALLOW,
            "POST",
        );
    }
    let is_compressed = headers
        .get(header::CONTENT_ENCODING)
        .is_some_and(|it| it != "identity");
    let is_form = headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|it| it.as_bytes().starts_with(b"multipart/form-data"));
    let reason = "send the message itself as the body: not compressed, and not in a form";
    (is_compressed || is_form)
        .then(|| refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported", reason))
}

async fn read(door: &Door, mut body: Incoming) -> Result<Body<'static>, Box<Answer>> {
    let (limit, patience, start) = (door.intake.max_body, door.intake.timeout, Instant::now());
    let (mut spool, mut length) = (Spool::default(), 0_u64);
    loop {
        if length.saturating_add(body.size_hint().lower()) > limit {
            let reason = format!("the body is over the port's `max_body` of {limit} bytes");
            return Err(refusal(StatusCode::PAYLOAD_TOO_LARGE, "limit", reason).into());
        }
        let earned = patience.saturating_add(Duration::from_secs(length / SLOWEST));
        match tokio::time::timeout(
            patience.min(earned.saturating_sub(start.elapsed())),
            body.frame(),
        )
        .await
        {
            Err(_) => {
                return Err(refusal(
                    StatusCode::REQUEST_TIMEOUT,
                    "timeout",
                    "the body came too slowly",
                )
                .into());
            }
            Ok(Some(Err(error))) => {
                return Err(refusal(StatusCode::BAD_REQUEST, "io", error).into());
            }
            Ok(None) => return Ok(spool.finish().map_err(Refusal::Io)?),
            Ok(Some(Ok(frame))) => {
                let bytes = frame.into_data().unwrap_or_default();
                length += bytes.len() as u64;
                spool = spool.push(bytes).await.map_err(Refusal::Io)?;
            }
        }
    }
}

fn context(inbox: &Inbox, headers: &HeaderMap) -> Context<'static> {
    let (mut context, mut lines) = (inbox.context(), String::new());
    for (name, value) in headers
        .iter()
        .filter(|(name, _)| !super::send::is_credential(name))
    {
        let value = String::from_utf8_lossy(value.as_bytes());
        let _ = write!(lines, "{name}: {value}\r\n");
        if name == header::CONTENT_TYPE {
            context.set(system::CONTENT_TYPE, Role::Written, (&*value).into());
        }
    }
    context.set(system::INBOUND_HTTP_HEADERS, Role::Written, (&lines).into());
    context
}

fn respond(door: &Door, message: &Message<'static>) -> Answer {
    let mut answer = Response::new(message.body().clone().into());
    if let Some(Value::Int(code @ 200..=599)) = message.context().get(system::RESPONSE_STATUS_CODE)
    {
        *answer.status_mut() = StatusCode::from_u16(code as u16).unwrap_or_default();
    }
    // The context's type describes bytes that no pipeline has read, and may name a charset that is gone.
    let own = message
        .context()
        .get(system::CONTENT_TYPE)
        .filter(|_| message.message_type().is_none());
    let content_type = door
        .intake
        .content_type
        .as_deref()
        .or(own.and_then(Value::as_str));
    let content_type = content_type.and_then(|text| HeaderValue::from_str(text).ok());
    let content_type = content_type.unwrap_or(HeaderValue::from_static(DEFAULT_CONTENT_TYPE));
    answer
        .headers_mut()
        .insert(header::CONTENT_TYPE, content_type);
    answer
}

impl From<Refusal> for Box<Answer> {
    fn from(why: Refusal) -> Box<Answer> {
        let mut answer = match &why {
            Refusal::Bad(error) => json(StatusCode::BAD_REQUEST, &json!({ "error": error })),
            Refusal::Busy => refusal(StatusCode::SERVICE_UNAVAILABLE, "busy", why),
            // The cause may name paths, which are no business of the client's.
            Refusal::Io(error) => {
                tracing::debug!(%error, "a request could not be stored");
                refusal(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "io",
                    "the message could not be stored; try again",
                )
            }
            Refusal::KeyReused => refusal(StatusCode::UNPROCESSABLE_ENTITY, "key-reused", why),
            Refusal::Repeat => refusal(StatusCode::CONFLICT, "repeat", why),
            Refusal::Failed(_) => refusal(StatusCode::BAD_GATEWAY, "failed", why),
            Refusal::TimedOut => refusal(StatusCode::GATEWAY_TIMEOUT, "timeout", why),
        };
        if answer.status() == StatusCode::SERVICE_UNAVAILABLE {
            answer
                .headers_mut()
                .insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        Box::new(answer)
    }
}

pub(super) fn refusal(status: StatusCode, kind: &str, reason: impl Display) -> Answer {
    json(
        status,
        &json!({ "error": { "kind": kind, "message": reason.to_string() } }),
    )
}

fn json(status: StatusCode, value: &impl serde::Serialize) -> Answer {
    let line = serde_json::to_string(value).expect("its keys are strings") + "\n";
    text(status, "application/json", line)
}
