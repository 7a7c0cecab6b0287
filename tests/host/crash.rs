//! `kill -9` at seeded moments, while messages come by file and HTTP and go through a convoy.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::thread;

use crate::process::{Process, SORTYARD, sortyard};
use crate::support::{CONVOY, Site, eventually, order, pause, sorted};
use crate::web::{Server, exchange_on, request};

on_each_store!(
    nothing_is_lost_or_doubled_by_a_few_crashes,
    a_large_batch_is_split_once_through_crashes
);

fn nothing_is_lost_or_doubled_by_a_few_crashes(site: Site) {
    crash(&site, 300, 10);
}

#[test]
#[ignore = "takes a minute or two"]
fn ten_thousand_messages_survive_a_hundred_crashes() {
    crash(&Site::sqlite(), 10_000, 100);
}

fn a_large_batch_is_split_once_through_crashes(site: Site) {
    site.write_app("receive = [{ name = 'in', from = 'file:in/', settle = '10ms' }]");
    site.put(
        "in/batch.xml",
        format!(
            "<Batch>{}</Batch>",
            (0..5000).map(order).collect::<String>()
        ),
    );
    for _ in 0..3 {
        let host = Process::start(&site);
        eventually(|| {
            host.log().contains("suspended")
                || sortyard(&site, &["track", ".", "Id == 4999"]).0 == 0
        });
    }
    sortyard(&site, &["run", ".", "--until-idle"]);
    let (_, tracked) = sortyard(&site, &["track", ".", "exists Id"]);
    let ids = tracked
        .lines()
        .filter_map(|line| line.split_once("Id=")?.1.parse::<u32>().ok());
    assert!(ids.eq(0..5000));
}

/// Even numbers are orders and odd ones their payments. A few are too large to be kept in a row.
fn message(number: u32) -> String {
    let padding = "x".repeat(if number % 199 == 7 { 300_000 } else { 2000 });
    let state = if number.is_multiple_of(10) {
        "WA"
    } else {
        "NY"
    };
    match number % 2 {
        0 => format!(
            "<Order id='{}' state='{state}'>{padding}</Order>",
            number / 2
        ),
        _ => format!("<Payment for='{}'>{padding}</Payment>", number / 2),
    }
}

fn crash(site: &Site, messages: u32, kills: u32) {
    let server = Server::accepting();
    let convoy = CONVOY
        .replace("start = ", "each = [")
        .replace("\nfollow = ", ", ")
        .replace("\ncount = 2", "]");
    site.write_app(&format!(
        r#"
        receive = [{{ name = "in", from = {{ web = "http://127.0.0.1:0/", drop = "file:in/" }}, settle = "10ms" }}]
        send = [
            {{ name = "copy", filter = "BTS.MessageType != 'Pair'", to = "file:out/%datetime%-%MessageID%.xml" }},
            {{ name = "pairs", filter = "BTS.MessageType == 'Pair'", to = "file:out/" }},
            {{ name = "log", filter = "BTS.MessageType == 'Order' and State == 'WA'", to = "file:log.d/all.log", copy_mode = "append" }},
            {{ name = "web", filter = "BTS.MessageType == 'Order'", to = "http://{}/", retry_interval = "10ms" }},
        ]
        {convoy}"#,
        server.address
    ));
    let (next, allowed, acknowledged) = (AtomicU32::new(0), AtomicU32::new(0), AtomicU32::new(0));
    let (address, is_over) = (Mutex::new(None::<SocketAddr>), AtomicBool::new(false));
    let send = || {
        for number in
            std::iter::repeat_with(|| next.fetch_add(1, SeqCst)).take_while(|&it| it < messages)
        {
            eventually(|| number < allowed.load(SeqCst));
            if fastrand::Rng::with_seed(number.into()).bool() {
                site.put(&format!("in/{number}.xml"), message(number));
            } else {
                let request = request(
                    "/",
                    &format!("idempotency-key: {number}\r\n"),
                    &message(number),
                );
                // The lock keeps the host alive while the socket is dialled, so that it is still the host's.
                let dial = || {
                    address
                        .lock()
                        .unwrap()
                        .and_then(|to| std::net::TcpStream::connect(to).ok())
                };
                eventually(|| {
                    dial().is_some_and(|stream| {
                        exchange_on(stream, &request).is_ok_and(|it| it.subject() == "202")
                    })
                });
            }
            acknowledged.fetch_add(1, SeqCst);
        }
    };
    // Takes files away as a real reader would, so the host cannot tell a repeat by its file.
    let collect = || {
        let mut taken = Vec::new();
        loop {
            let is_last = is_over.load(SeqCst);
            for path in fs::read_dir(site.path("out"))
                .into_iter()
                .flatten()
                .map(|it| it.unwrap().path())
            {
                if path.extension().is_some_and(|it| it == "xml") {
                    taken.push(fs::read_to_string(&path).unwrap());
                    fs::remove_file(path).unwrap();
                }
            }
            if is_last {
                return taken;
            }
            pause(2);
        }
    };

    let taken = thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(send)));
        let collector = scope.spawn(collect);
        let control = scope.spawn(|| {
            let mut rng = fastrand::Rng::with_seed(9);
            for round in 1..=kills + 1 {
                // Some hosts die while they are still starting.
                if round % 5 == 1 {
                    let _starting = Process::spawn(site, Command::new(SORTYARD).args(["run", "."]));
                    pause(rng.u64(..40));
                }
                let mut host = Process::start(site);
                *address.lock().unwrap() = host.address();
                let share = messages / kills;
                allowed.store(round * share, SeqCst);
                if round <= kills {
                    let moment = (round - 1) * share + rng.u32(1..=share);
                    eventually(|| acknowledged.load(SeqCst) >= moment);
                    pause(rng.u64(..2 * u64::from(share)));
                    *address.lock().unwrap() = None;
                } else {
                    eventually(|| acknowledged.load(SeqCst) == messages);
                    assert!(host.terminate().success());
                }
            }
            let (status, log) = sortyard(site, &["run", ".", "--until-idle"]);
            assert_eq!(status, 0, "{log}");
        });
        let result = control.join();
        is_over.store(true, SeqCst);
        result.unwrap();
        collector.join().unwrap()
    });

    assert_eq!(
        sortyard(site, &["suspended", ".", "list", "--json"])
            .1
            .matches("legs")
            .count(),
        0
    );
    for folder in ["in", "out", ".sortyard/bodies"] {
        assert_eq!(
            site.files(folder).into_keys().collect::<Vec<_>>(),
            [""; 0],
            "left in {folder}"
        );
    }
    let (pairs, copies): (Vec<_>, Vec<_>) = taken
        .into_iter()
        .partition(|text| text.starts_with("<Pair"));
    assert_eq!(
        (copies.len() as u32, pairs.len() as u32),
        (messages, messages / 2)
    );
    assert!(sorted(copies) == sorted((0..messages).map(message)));
    let mut pairs: std::collections::BTreeSet<_> = pairs.into_iter().collect();
    for (id, [order, payment]) in
        (0..messages / 2).map(|id| (id, [2 * id, 2 * id + 1].map(message)))
    {
        let [one, other] = [(&order, &payment), (&payment, &order)]
            .map(|(a, b)| format!("<Pair id=\"{id}\">{a}{b}</Pair>"));
        assert!(pairs.remove(&one) || pairs.remove(&other), "pair {id}");
    }
    let log = fs::read_to_string(site.path("log.d/all.log")).unwrap();
    let logged = (0..messages).step_by(10).map(message);
    assert!(sorted(log.split_inclusive("</Order>").map(String::from)) == sorted(logged));

    // HTTP can repeat a message, but always under the same id.
    let mut ids = BTreeMap::new();
    for request in server.requests() {
        let id = request.header("sortyard-message-id").unwrap().to_owned();
        assert_eq!(*ids.entry(request.body).or_insert(id.clone()), id);
    }
    assert!(
        ids.keys()
            .eq(&sorted((0..messages).step_by(2).map(message)))
    );
    println!(
        "{} of {} HTTP sends were repeats",
        server.requests().len() - ids.len(),
        server.requests().len()
    );
}
