//! A full disk, a huge message and a long run.

#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use crate::process::{Process, SORTYARD, sortyard};
use crate::support::{CONVOY, Site, eventually, sorted};
use crate::web::{Packet, answer, get, post, request};

fn padded(id: usize, size: usize) -> String {
    format!("<Order id='{id}'>{}</Order>", "x".repeat(size))
}

/// Fills the store until it refuses, calls `make_room`, and checks that all that was taken arrives once.
fn survive_a_full_disk(
    site: &Site,
    top: &str,
    command: &mut Command,
    make_room: impl Fn(&Process),
) {
    let app = |enabled| {
        site.write_app(&format!(
            "{top}
             host.metrics = '127.0.0.1:0'
             receive = [{{ name = 'in', from = {{ web = 'http://127.0.0.1:0/', drop = 'file:in/' }}, poll = '50ms' }}]
             send = [{{ name = 'out', filter = 'true', to = 'file:out/', enabled = {enabled} }}]"
        ));
    };
    app(false);
    let mut host = Process::spawn(site, command).running();
    let address = host.address().unwrap();
    assert_eq!(post(address, "", &padded(0, 9 << 20)).subject(), "503");
    let mut taken: Vec<_> = (1..1000)
        .map(|id| padded(id, 100_000))
        .take_while(|it| post(address, "", it).subject() == "202")
        .collect();
    assert!((5..900).contains(&taken.len()), "{}", taken.len());

    site.put("in/a.xml", padded(1000, 250_000));
    eventually(|| get(address, "/health").body.contains("the store"));
    assert_eq!(site.files("in").len(), 1);
    make_room(&host);
    eventually(|| site.files("in").is_empty());
    app(true);
    taken.push(padded(1000, 250_000));
    eventually(|| {
        site.files("out")
            .keys()
            .filter(|name| name.ends_with(".xml"))
            .count()
            >= taken.len()
    });
    assert!(host.terminate().success());
    assert!(site.contents("out") == sorted(taken));
}

/// A limit on the size of files makes writes fail as a full disk does, and needs no privilege.
#[test]
fn a_store_that_cannot_grow_refuses_input_and_recovers() {
    let mut command = Command::new("sh");
    command.args([
        "-c",
        "trap '' XFSZ; exec prlimit --fsize=2000000:unlimited $0 run .",
        SORTYARD,
    ]);
    survive_a_full_disk(&Site::sqlite(), "", &mut command, |host| {
        assert!(
            Command::new("prlimit")
                .args(["--fsize=unlimited", "--pid", &host.id()])
                .status()
                .unwrap()
                .success()
        );
    });
}

#[test]
#[ignore = "needs SORTYARD_SMALL_DISK, an empty file system of 40 MB or so"]
fn heavy_a_full_disk_refuses_input_and_recovers() {
    let disk = tempfile::tempdir_in(std::env::var("SORTYARD_SMALL_DISK").unwrap()).unwrap();
    let mut ballast = File::create(disk.path().join("ballast")).unwrap();
    assert_eq!(
        io::copy(&mut io::repeat(0).take(200 << 20), &mut ballast)
            .unwrap_err()
            .kind(),
        io::ErrorKind::StorageFull
    );
    ballast
        .set_len(ballast.metadata().unwrap().len() - (4 << 20))
        .unwrap();
    let store = format!("store = '{}/store'", disk.path().display());
    survive_a_full_disk(
        &Site::sqlite(),
        &store,
        Command::new(SORTYARD).args(["run", "."]),
        |_| ballast.set_len(0).unwrap(),
    );
}

/// Sends a message in by HTTP, out to a file, in from that file and out by HTTP.
fn stream_through(size: u64) {
    const LINE: &[u8; 64] = b"<Line sku='SKU-12345'>a line that makes the order longer</Line>\n";
    let (site, sink) = (Site::sqlite(), TcpListener::bind("127.0.0.1:0").unwrap());
    site.write_app(&format!(
        r#"
        receive = [{{ name = "web", from = "http://127.0.0.1:0/" }}, {{ name = "drop", from = "file:between/" }}]
        send = [
            {{ name = "file", filter = "BTS.ReceivePortName == 'web'", to = "file:between/" }},
            {{ name = "out", filter = "BTS.ReceivePortName == 'drop'", to = "http://{}/" }},
        ]"#,
        sink.local_addr().unwrap()
    ));
    let host = Process::start(&site);
    let (start, block, end) = (b"<Order id='1'>", LINE.repeat(1024), b"</Order>");
    let blocks = std::iter::repeat_n(&block[..], (size >> 16) as usize - 1);
    let pieces = || {
        [&start[..]]
            .into_iter()
            .chain(blocks.clone())
            .chain([&end[..]])
    };
    let length: usize = pieces().map(<[u8]>::len).sum();

    let mut stream = TcpStream::connect(host.address().unwrap()).unwrap();
    write!(
        stream,
        "POST / HTTP/1.1\r\nhost: a\r\ncontent-length: {length}\r\n\r\n"
    )
    .unwrap();
    pieces().for_each(|piece| stream.write_all(piece).unwrap());
    assert_eq!(
        Packet::read(&mut BufReader::new(stream)).unwrap().subject(),
        "202"
    );

    let mut stream = BufReader::new(sink.accept().unwrap().0);
    assert_eq!(
        Packet::read_head(&mut stream).unwrap().length(),
        length as u64
    );
    for piece in pieces() {
        let mut found = vec![0; piece.len()];
        stream.read_exact(&mut found).unwrap();
        assert!(found == piece);
    }
    stream
        .get_mut()
        .write_all(answer(200, "", "").as_bytes())
        .unwrap();
    eventually(|| fs::read_dir(site.path(".sortyard/bodies")).unwrap().count() == 0);
    println!(
        "{length} bytes took {} KiB at the most",
        host.memory("VmHWM")
    );
    assert!(host.memory("VmHWM") < 64_000_000 / 1024);
}

#[test]
fn a_large_message_is_streamed_intact() {
    stream_through(1 << 20);
}

#[test]
#[ignore = "run it with --release"]
fn heavy_a_gigabyte_takes_under_64_megabytes() {
    stream_through(1 << 30);
}

#[test]
#[ignore = "run it with --release"]
fn heavy_memory_and_disk_stay_flat_in_a_long_run() {
    const ROUND: usize = 50_000;
    let site = Site::sqlite();
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    site.write_app(&format!(
        r#"
        host = {{ tracking_limit = 10000, idempotency = "1s", metrics = "127.0.0.1:0", max_backlog = 2000 }}
        receive = [{{ name = "in", from = "http://127.0.0.1:0/" }}]
        send = [{{ name = "out", filter = "BTS.MessageType == 'Pair'", to = "http://{}/" }}]
        {CONVOY}"#,
        socket.local_addr().unwrap()
    ));
    std::thread::spawn(move || {
        for mut stream in socket.incoming().flatten().map(BufReader::new) {
            std::thread::spawn(move || {
                while Packet::read(&mut stream)
                    .and_then(|_| stream.get_mut().write_all(answer(200, "", "").as_bytes()))
                    .is_ok()
                {}
            });
        }
    });
    let host = Process::start(&site);
    let (address, mut figures) = (host.address().unwrap(), Vec::new());
    for round in 0..12 {
        let client = |first: usize| {
            let mut stream = BufReader::new(TcpStream::connect(address).unwrap());
            let ids = (round * ROUND / 2..(round + 1) * ROUND / 2)
                .skip(first)
                .step_by(32);
            for (id, body) in ids.flat_map(|id| {
                [
                    (2 * id, padded(id, 2000)),
                    (2 * id + 1, crate::support::payment(id)),
                ]
            }) {
                eventually(|| {
                    let request = request("/", &format!("idempotency-key: {id}\r\n"), &body);
                    let sent = stream.get_mut().write_all(request.as_bytes());
                    let is_taken = sent
                        .and_then(|()| Packet::read(&mut stream))
                        .is_ok_and(|it| it.subject() == "202");
                    if !is_taken {
                        stream = BufReader::new(TcpStream::connect(address).unwrap());
                    }
                    is_taken
                });
            }
        };
        std::thread::scope(|scope| {
            (0..32).for_each(|first| drop(scope.spawn(move || client(first))))
        });
        let delivered = format!(
            "sortyard_delivered_total{{port=\"out\"}} {}\n",
            (round + 1) * ROUND / 2
        );
        eventually(|| get(address, "/metrics").body.contains(&delivered));
        figures.push([host.memory("VmRSS"), crate::store::size(&site) / 1024]);
        println!(
            "after {:>6} messages, KiB of memory and of disk: {:?}",
            (round + 1) * ROUND,
            figures[round]
        );
    }
    for kind in 0..2 {
        let [early, late] = [&figures[..6], &figures[6..]]
            .map(|half| half.iter().map(|it| it[kind]).max().unwrap());
        assert!(late < early * 3 / 2, "{figures:?}");
    }
    assert_eq!(
        sortyard(&site, &["suspended", ".", "list", "--json"])
            .1
            .matches("legs")
            .count(),
        0
    );
}
