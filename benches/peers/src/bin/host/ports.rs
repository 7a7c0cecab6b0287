//! Sends messages through the host's own ports. The senders and receivers share its cores.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use sortyard::host::Host;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::{Traffic, app};

/// The first line and the body of a request or a response, unless the connection has closed.
async fn read_message(stream: &mut BufReader<TcpStream>) -> Option<(String, Vec<u8>)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream
            .read_line(&mut head)
            .await
            .ok()
            .filter(|&count| count > 0)?;
    }
    let mut body = vec![
        0;
        head.lines()
            .find_map(|line| line.strip_prefix("content-length: "))?
            .parse()
            .ok()?
    ];
    stream.read_exact(&mut body).await.ok()?;
    Some((head.lines().next()?.into(), body))
}

/// `in_flight` bounds the messages that have been sent and have not yet arrived.
pub async fn http(count: usize, in_flight: usize) -> String {
    let (folder, traffic) = (TempDir::new().unwrap(), Traffic::new(count));
    let window = Arc::new(Semaphore::new(in_flight));
    let sink = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let to = format!("to = 'http://{}/'", sink.local_addr().unwrap());
    let shared = (Arc::clone(&traffic), Arc::clone(&window));
    let sink = tokio::spawn(async move {
        while let Ok((stream, _)) = sink.accept().await {
            let ((traffic, window), mut stream) = (shared.clone(), BufReader::new(stream));
            tokio::spawn(async move {
                while let Some((_, body)) = read_message(&mut stream).await {
                    traffic.arrive(&body);
                    stream
                        .write_all(b"HTTP/1.1 204 No Content\r\n\r\n")
                        .await
                        .unwrap();
                    window.add_permits(1);
                }
            });
        }
    });
    let host = Host::builder(app(&folder, "from = 'http://127.0.0.1:0/'", &to))
        .start()
        .await
        .unwrap();
    let address = host.address("orders").await.unwrap();
    let client = |_| {
        let (traffic, window) = (Arc::clone(&traffic), Arc::clone(&window));
        async move {
            let mut stream = BufReader::new(TcpStream::connect(address).await.unwrap());
            loop {
                let turn = window.acquire().await.unwrap();
                let Some((_, order)) = traffic.send() else {
                    return;
                };
                turn.forget();
                let request = format!(
                    "POST / HTTP/1.1\r\nhost: a\r\ncontent-length: {}\r\n\r\n{order}",
                    order.len()
                );
                stream.write_all(request.as_bytes()).await.unwrap();
                assert_eq!(
                    read_message(&mut stream).await.unwrap().0,
                    "HTTP/1.1 202 Accepted"
                );
            }
        }
    };
    JoinSet::from_iter((0..in_flight).map(client))
        .join_all()
        .await;
    host.idle().await;
    let row = traffic.row();
    host.stop().await;
    sink.abort();
    row
}

/// Files are renamed into place, and taken from the other folder as soon as they show.
pub async fn files(count: usize, in_flight: usize) -> String {
    let (folder, traffic) = (TempDir::new().unwrap(), Traffic::new(count));
    let [inbox, outbox] = ["in", "out"].map(|name| folder.path().join(name));
    fs::create_dir(&outbox).unwrap();
    let host = Host::builder(app(&folder, "from = 'file:in/'", "to = 'file:out/'"))
        .start()
        .await
        .unwrap();
    let work = move || {
        let mut room = in_flight;
        while !traffic.is_done() {
            for (number, order) in
                std::iter::from_fn(|| traffic.send()).take(std::mem::take(&mut room))
            {
                fs::write(inbox.join("next.tmp"), order).unwrap();
                fs::rename(inbox.join("next.tmp"), inbox.join(format!("{number}.xml"))).unwrap();
            }
            std::thread::sleep(Duration::from_micros(200));
            let paths = fs::read_dir(&outbox)
                .unwrap()
                .map(|entry| entry.unwrap().path());
            for path in paths.filter(|path| path.extension().is_some_and(|it| it == "xml")) {
                traffic.arrive(&fs::read(&path).unwrap());
                fs::remove_file(path).unwrap();
                room += 1;
            }
        }
        traffic.row()
    };
    let row = tokio::task::spawn_blocking(work).await.unwrap();
    host.stop().await;
    row
}
