//! The sockets and paths that an app serves.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use hyper::Uri;
use hyper::header::HeaderValue;
use rustls::ServerConfig;
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::{parse_url, port_of, tls};
use crate::app::{App, Intake, Located, Problem, ReceiveLocation, ReceivePort};
use crate::host::{address, derive_id};

/// One socket.
pub(in crate::host) struct Endpoint {
    /// As the app gives it, so the port may be 0.
    pub(super) socket: SocketAddr,
    pub(super) tls: Option<Arc<ServerConfig>>,
    pub(super) paths: Vec<(String, Service)>,
    pub(super) written: Located,
}

#[derive(Clone)]
pub(super) enum Service {
    Port(Arc<Door>),
    Metrics,
    Health,
}

/// An HTTP receive location.
pub(super) struct Door {
    pub port: String,
    pub location: String,
    pub two_way: bool,
    pub intake: Intake,
    /// Requests beyond these are answered 503. Each location has its own, so none can crowd out another.
    pub requests: Semaphore,
    /// A digest of the bearer token. Comparing digests takes as long whatever the guess's length.
    pub token: Option<Uuid>,
}

impl Endpoint {
    pub fn for_port(
        app: &App,
        port: &ReceivePort,
        location: &ReceiveLocation,
        address: &str,
    ) -> Result<Endpoint, Problem> {
        let (written, intake) = (&location.address, &port.intake);
        let url = parse_url(address).map_err(|problem| written.error(problem))?;
        if url.authority().is_some_and(|it| it.as_str().contains('@')) {
            return Err(written
                .error("a receive address takes no user or password; give the port a `token`"));
        }
        let socket = resolve(&url, written)?;
        let token = intake
            .token
            .as_ref()
            .map(|token| match address::expand(token)?.trim() {
                "" => Err(token.error("the token is empty")),
                secret => Ok(derive_id(&[secret.as_bytes()])),
            });
        let token = token.transpose()?;
        if !socket.ip().is_loopback() && token.is_none() && !intake.allow_anonymous {
            return Err(written.error(
                "other machines can reach this address; give the port a `token`, such as \"${ORDERS_TOKEN}\", \
                 or set `allow_anonymous = true`",
            ));
        }
        if intake
            .content_type
            .as_ref()
            .is_some_and(|text| HeaderValue::from_str(text).is_err())
        {
            return Err(port
                .name
                .error("this port's `content_type` cannot stand in a header"));
        }
        let tls = match (url.scheme_str(), &intake.certificate, &intake.key) {
            (Some("https"), Some(certificate), Some(key)) => {
                Some(tls::server(&app.folder, certificate, key)?)
            }
            (Some("https"), ..) => {
                return Err(
                    written.error("an https address needs the port's `certificate` and `key`")
                );
            }
            _ => None,
        };
        // An imported address tells its locations apart by their query.
        let path = url.path_and_query().map_or("/", |it| it.as_str());
        let door = Door {
            port: port.name.value.clone(),
            location: location.name.clone(),
            two_way: port.two_way,
            intake: intake.clone(),
            requests: Semaphore::new(512),
            token,
        };
        let paths = vec![(normal_path(path), Service::Port(Arc::new(door)))];
        Ok(Endpoint {
            socket,
            tls,
            paths,
            written: written.clone(),
        })
    }

    pub fn for_metrics(written: &Located) -> Result<Endpoint, Problem> {
        let address = address::expand(written)?;
        let url = parse_url(&format!("http://{}", address.trim_start_matches("http://")));
        let socket = resolve(&url.map_err(|problem| written.error(problem))?, written)?;
        if !socket.ip().is_loopback() {
            return Err(
                written.error("metrics are served on loopback only, such as 127.0.0.1:9464")
            );
        }
        let paths = vec![
            ("/metrics".into(), Service::Metrics),
            ("/health".into(), Service::Health),
        ];
        Ok(Endpoint {
            socket,
            tls: None,
            paths,
            written: written.clone(),
        })
    }

    /// Adds it to `all`, where it may share a socket with others.
    pub fn join(self, all: &mut Vec<Endpoint>) -> Result<(), Problem> {
        let Some(shared) = all.iter_mut().find(|other| other.socket == self.socket) else {
            all.push(self);
            return Ok(());
        };
        let other = &shared.written.origin;
        if shared.tls.is_some() != self.tls.is_some() {
            return Err(self.written.error(format!(
                "one socket cannot serve both http and https; see {other}"
            )));
        }
        if self
            .paths
            .iter()
            .any(|(path, _)| shared.paths.iter().any(|(taken, _)| taken == path))
        {
            return Err(self.written.error("another location has this address"));
        }
        shared.paths.extend(self.paths);
        Ok(())
    }
}

fn resolve(url: &Uri, written: &Located) -> Result<SocketAddr, Problem> {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let sockets = (host, port_of(url)).to_socket_addrs();
    let socket = sockets
        .ok()
        .and_then(|sockets| sockets.min_by_key(SocketAddr::is_ipv6));
    socket
        .ok_or_else(|| written.error("this host name has no address; write one such as 127.0.0.1"))
}

/// Paths match as they do under IIS: whatever their case, and with or without a last slash.
pub(super) fn normal_path(path: &str) -> String {
    format!("/{}", path.trim_matches('/').to_ascii_lowercase())
}
