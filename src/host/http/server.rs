//! Accepts connections. A socket that the app keeps stays open through a reload.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ahash::AHashMap;
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{debug, info, warn};

use super::endpoint::{Endpoint, Service, normal_path};
use super::{Payload, receive};
use crate::app::{Intake, Problem};
use crate::host::hub::Hub;
use crate::host::setup::Setup;
use crate::host::{Inbox, lock};

/// Connections beyond these wait in the system's queue.
const CONNECTIONS: usize = 4096;

/// How long the rest of a refused request is read and thrown away.
const LINGER: Duration = Duration::from_secs(5);

/// The sockets that are open, by the address that the app gives.
#[derive(Default)]
pub(in crate::host) struct Servers(AHashMap<SocketAddr, Arc<Server>>);

struct Server {
    hub: Arc<Hub>,
    bound: SocketAddr,
    routes: Mutex<Arc<Routes>>,

    stop: CancellationToken,
}

struct Routes {
    paths: AHashMap<String, (Service, Option<Inbox>)>,
    tls: Option<Arc<ServerConfig>>,
    /// How long a client may take over its handshake, or a request's head.
    timeout: Duration,
}

impl Servers {
    /// Opens the sockets of `setup` that are not open yet.
    pub async fn bind(&self, setup: &Setup) -> Result<Vec<(SocketAddr, TcpListener)>, Problem> {
        let mut sockets = Vec::new();
        for endpoint in setup
            .endpoints
            .iter()
            .filter(|it| !self.0.contains_key(&it.socket))
        {
            let socket = TcpListener::bind(endpoint.socket).await;
            let refuse = |error| {
                endpoint
                    .written
                    .error(format!("cannot listen at {}: {error}", endpoint.socket))
            };
            sockets.push((endpoint.socket, socket.map_err(refuse)?));
        }
        Ok(sockets)
    }

    /// Serves the hub's current app, and closes the sockets that it no longer has.
    pub fn serve(
        &mut self,
        sockets: Vec<(SocketAddr, TcpListener)>,
        hub: &Arc<Hub>,
        tasks: &TaskTracker,
    ) {
        let (mut former, mut sockets) = (std::mem::take(&mut self.0), AHashMap::from_iter(sockets));
        for endpoint in &hub.setup().endpoints {
            let routes = Arc::new(Routes::new(endpoint, hub));
            let server = if let Some(socket) = sockets.remove(&endpoint.socket) {
                let server = Arc::new(Server {
                    hub: Arc::clone(hub),
                    bound: socket.local_addr().unwrap_or(endpoint.socket),
                    routes: Mutex::new(routes),

                    stop: hub.stopping.child_token(),
                });
                tasks.spawn(Arc::clone(&server).accept(socket, tasks.clone()));
                server
            } else {
                let server = former
                    .remove(&endpoint.socket)
                    .expect("it was open, or else was bound");
                *lock(&server.routes) = routes;
                server
            };
            let scheme = if endpoint.tls.is_some() {
                "https"
            } else {
                "http"
            };
            for (path, service) in &endpoint.paths {
                let at = format_args!(
                    "{scheme}://{}{}",
                    server.bound,
                    path.split('?').next().unwrap_or(path)
                );
                match service {
                    Service::Port(door) => {
                        info!(port = door.port, %at, "listening");
                        if door.token.is_some()
                            && endpoint.tls.is_none()
                            && !server.bound.ip().is_loopback()
                        {
                            warn!(
                                port = door.port,
                                "its token crosses the network in the clear; use https"
                            );
                        }
                    }
                    _ => info!(%at, "serving"),
                }
            }
            self.0.insert(endpoint.socket, server);
        }
        former.values().for_each(|server| server.stop.cancel());
    }

    /// The socket of a receive port, or with no port that of the metrics.
    pub fn address(&self, setup: &Setup, port: Option<&str>) -> Option<SocketAddr> {
        let is_it = |(_, service): &(String, Service)| match service {
            Service::Port(door) => port == Some(&door.port),
            _ => port.is_none(),
        };
        let endpoint = setup
            .endpoints
            .iter()
            .find(|endpoint| endpoint.paths.iter().any(is_it))?;
        Some(self.0.get(&endpoint.socket)?.bound)
    }
}

impl Routes {
    fn new(endpoint: &Endpoint, hub: &Arc<Hub>) -> Routes {
        let (mut paths, mut timeout) = (AHashMap::new(), None);
        for (path, service) in &endpoint.paths {
            let mut inbox = None;
            if let Service::Port(door) = service {
                inbox = Some(Inbox::new(
                    Arc::clone(hub),
                    &door.port,
                    Some(&door.location),
                ));
                timeout = timeout.max(Some(door.intake.timeout));
            }
            paths.insert(path.clone(), (service.clone(), inbox));
        }
        Routes {
            paths,
            tls: endpoint.tls.clone(),
            timeout: timeout.unwrap_or(Intake::default().timeout),
        }
    }
}

impl Server {
    async fn accept(self: Arc<Self>, socket: TcpListener, tasks: TaskTracker) {
        let connections = Arc::new(Semaphore::new(CONNECTIONS));
        let next = || async {
            (
                Arc::clone(&connections).acquire_owned().await,
                socket.accept().await,
            )
        };
        while let Some((permit, accepted)) = self.stop.run_until_cancelled(next()).await {
            match accepted {
                Ok((stream, _)) => {
                    let server = Arc::clone(&self);
                    tasks.spawn(async move {
                        server
                            .hub
                            .abandon
                            .run_until_cancelled(server.greet(stream))
                            .await;
                        drop(permit);
                    });
                }
                Err(error) => {
                    warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
            }
        }
    }

    async fn greet(&self, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let routes = Arc::clone(&lock(&self.routes));
        let Some(tls) = routes.tls.clone() else {
            return self.converse(stream, routes.timeout, false).await;
        };
        let handshake = tokio::time::timeout(routes.timeout, TlsAcceptor::from(tls).accept(stream));
        match self.stop.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) => self.converse(stream, routes.timeout, true).await,
            Some(Ok(Err(error))) => debug!(%error, "a TLS handshake failed"),
            _ => {}
        }
    }

    async fn converse(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        timeout: Duration,
        is_tls: bool,
    ) {
        let service =
            service_fn(
                |request| async move { Ok::<_, Infallible>(self.answer(request, is_tls).await) },
            );
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(timeout)
            .max_buf_size(128 << 10)
            .half_close(true);
        let mut connection = builder.serve_connection(TokioIo::new(&mut stream), service);
        if self
            .stop
            .run_until_cancelled(&mut connection)
            .await
            .is_none()
        {
            Pin::new(&mut connection).graceful_shutdown();
            let _ = connection.await;
            return;
        }
        drop(connection);
        // Closing on unread bytes resets the connection, and a client that is still sending would never see why it was refused.
        let mut nowhere = tokio::io::sink();
        let rest = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut nowhere));
        self.stop.run_until_cancelled(rest).await;
    }

    async fn answer(&self, request: Request<Incoming>, is_tls: bool) -> Response<Payload> {
        let (routes, url) = (Arc::clone(&lock(&self.routes)), request.uri());
        let with_query = url
            .query()
            .and(url.path_and_query())
            .and_then(|it| routes.paths.get(&normal_path(it.as_str())));
        // A connection from before a reload may not have the TLS that its socket now needs.
        let found = with_query.or_else(|| routes.paths.get(&normal_path(url.path())));
        match found.filter(|_| is_tls == routes.tls.is_some()) {
            Some((Service::Port(door), Some(inbox))) => receive::answer(door, inbox, request).await,
            Some((Service::Metrics, _)) => {
                let (setup, depths) = (self.hub.setup(), self.hub.store.depths());
                let figures = self
                    .hub
                    .metrics
                    .render(&depths, setup.outlets.values().map(|it| &it.queue));
                text(
                    StatusCode::OK,
                    "application/openmetrics-text; version=1.0.0; charset=utf-8",
                    figures,
                )
            }
            Some((Service::Health, _)) => match self.hub.faults().join("\n") {
                faults if faults.is_empty() => text(StatusCode::OK, PLAIN, "ok\n".into()),
                faults => text(StatusCode::SERVICE_UNAVAILABLE, PLAIN, faults + "\n"),
            },
            _ => receive::refusal(
                StatusCode::NOT_FOUND,
                "not-found",
                "no receive location has this path",
            ),
        }
    }
}

const PLAIN: &str = "text/plain; charset=utf-8";

pub(super) fn text(
    status: StatusCode,
    content_type: &'static str,
    body: String,
) -> Response<Payload> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
