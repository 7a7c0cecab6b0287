//! A plain HTTP client and server, which share no code with the host's.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

/// A request or a response.
#[derive(Clone, Debug)]
pub struct Packet {
    pub head: String,
    pub body: String,
}

impl Packet {
    pub fn read(stream: &mut impl BufRead) -> io::Result<Packet> {
        let mut packet = Packet::read_head(stream)?;
        let mut body = vec![0; packet.length() as usize];
        stream.read_exact(&mut body)?;
        packet.body = String::from_utf8_lossy(&body).into();
        Ok(packet)
    }

    pub fn read_head(stream: &mut impl BufRead) -> io::Result<Packet> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(Packet {
            head,
            body: String::new(),
        })
    }

    pub fn length(&self) -> u64 {
        self.header("content-length")
            .map_or(0, |it| it.parse().unwrap())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// A request's path, or a response's status.
    pub fn subject(&self) -> &str {
        self.head.split(' ').nth(1).unwrap()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

/// Sends the bytes as they are, and reads one response.
pub fn exchange(to: SocketAddr, request: &str) -> io::Result<Packet> {
    exchange_on(TcpStream::connect(to)?, request)
}

pub fn exchange_on(mut stream: TcpStream, request: &str) -> io::Result<Packet> {
    stream.write_all(request.as_bytes())?;
    Packet::read(&mut BufReader::new(stream))
}

/// Each of `headers` ends with CR LF.
pub fn request(path: &str, headers: &str, body: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nhost: test\r\ncontent-length: {}\r\n{headers}\r\n{body}",
        body.len()
    )
}

pub fn post(to: SocketAddr, headers: &str, body: &str) -> Packet {
    exchange(to, &request("/", headers, body)).unwrap()
}

pub fn get(to: SocketAddr, path: &str) -> Packet {
    exchange(to, &format!("GET {path} HTTP/1.1\r\nhost: test\r\n\r\n")).unwrap()
}

pub fn answer(status: u16, headers: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status} X\r\ncontent-length: {}\r\n{headers}\r\n{body}",
        body.len()
    )
}

/// Notes each request. An empty answer hangs up instead, as a server that is down does.
pub struct Server {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<Packet>>>,
    stopping: Arc<AtomicBool>,
    accepting: Option<JoinHandle<()>>,
}

impl Server {
    pub fn new(reply: impl Fn(&Packet) -> String + Send + Sync + 'static) -> Server {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, reply) = (socket.local_addr().unwrap(), Arc::new(reply));
        let (requests, stopping) = (
            Arc::<Mutex<Vec<_>>>::default(),
            Arc::<AtomicBool>::default(),
        );
        let shared = (Arc::clone(&requests), Arc::clone(&stopping));
        let accepting = thread::spawn(move || {
            for stream in socket
                .incoming()
                .flatten()
                .take_while(|_| !shared.1.load(Ordering::SeqCst))
            {
                let (requests, reply, mut stream) = (
                    Arc::clone(&shared.0),
                    Arc::clone(&reply),
                    BufReader::new(stream),
                );
                thread::spawn(move || {
                    while let Ok(request) = Packet::read(&mut stream) {
                        requests.lock().unwrap().push(request.clone());
                        let answer = reply(&request);
                        if answer.is_empty()
                            || stream.get_mut().write_all(answer.as_bytes()).is_err()
                        {
                            return;
                        }
                    }
                });
            }
        });
        Server {
            address,
            requests,
            stopping,
            accepting: Some(accepting),
        }
    }

    pub fn accepting() -> Server {
        Server::new(|_| answer(200, "", ""))
    }

    pub fn requests(&self) -> Vec<Packet> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopping.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address).map(|mut stream| stream.read(&mut [0]));
        let _ = self.accepting.take().map(JoinHandle::join);
    }
}
