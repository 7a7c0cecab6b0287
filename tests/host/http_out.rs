//! HTTP send ports.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::support::{Running, Site, eventually, order, pause, sorted};
use crate::web::{Server, answer};

on_each_store!(
    a_destination_that_is_down_gets_everything_once_it_is_back,
    only_passing_failures_are_tried_again,
    retry_after_is_honoured,
    a_silent_server_times_out,
    credentials_do_not_follow_a_redirect_to_another_origin,
);

fn start(site: &Site, url: String, settings: &str) -> Running {
    site.start(&format!(
        "receive = [{{ name = 'in' }}]
         send = [{{ name = 'out', filter = 'true', to = '{url}', retry_interval = '10ms', {settings} }}]"
    ))
}

fn a_destination_that_is_down_gets_everything_once_it_is_back(site: Site) {
    let (is_up, arrived) = (
        Arc::new(AtomicBool::new(false)),
        Arc::new(Mutex::new(Vec::new())),
    );
    let server = Server::new({
        let (is_up, arrived) = (is_up.clone(), arrived.clone());
        move |request| match is_up.load(Ordering::SeqCst) {
            true => {
                (
                    arrived.lock().unwrap().push(request.body.clone()),
                    answer(204, "", ""),
                )
                    .1
            }
            false => String::new(),
        }
    });
    let host = start(
        &site,
        format!("http://{}/", server.address),
        "retries = 100000",
    );
    let ids: Vec<_> = (0..10)
        .map(|id| host.publish(order(id)).ids[0].to_string())
        .collect();
    eventually(|| server.requests().len() > 30);
    is_up.store(true, Ordering::SeqCst);
    assert!(host.suspended().is_empty());
    assert_eq!(
        sorted(arrived.lock().unwrap().clone()),
        (0..10).map(order).collect::<Vec<_>>()
    );
    for request in server.requests() {
        let at = ids
            .iter()
            .position(|id| request.header("sortyard-message-id") == Some(id));
        assert_eq!(at.map(order), Some(request.body));
    }
}

fn only_passing_failures_are_tried_again(site: Site) {
    let server = Server::new(|request| {
        answer(
            request.body[11..14].parse().unwrap(),
            "location: /\r\n",
            "why",
        )
    });
    let host = start(&site, format!("http://{}/", server.address), "retries = 2");
    let cases = [
        (201, 1),
        (302, 1),
        (307, 6),
        (400, 1),
        (404, 1),
        (408, 3),
        (429, 3),
        (500, 3),
    ];
    cases
        .iter()
        .for_each(|(status, _)| drop(host.publish(order(status))));
    assert_eq!(
        host.kinds(),
        [["refused"; 4].as_slice(), &["unreachable"; 3]].concat()
    );
    for (status, tries) in cases {
        assert_eq!(
            server
                .requests()
                .iter()
                .filter(|it| it.body == order(status))
                .count(),
            tries,
            "{status}"
        );
    }
}

fn retry_after_is_honoured(site: Site) {
    let first = Mutex::new(None);
    let server = Server::new(
        move |_| match first.lock().unwrap().replace(Instant::now()) {
            None => answer(503, "retry-after: 1\r\n", ""),
            Some(first) => answer(
                if first.elapsed() >= Duration::from_secs(1) {
                    200
                } else {
                    400
                },
                "",
                "",
            ),
        },
    );
    let host = start(&site, format!("http://{}/", server.address), "");
    host.publish(order(1));
    assert_eq!((host.kinds().len(), server.requests().len()), (0, 2));
}

fn a_silent_server_times_out(site: Site) {
    let server = Server::new(|_| (pause(60_000), String::new()).1);
    let host = start(
        &site,
        format!("http://{}/", server.address),
        "retries = 0, timeout = '50ms'",
    );
    host.publish(order(1));
    assert!(
        host.suspended()[0].legs[0]
            .note
            .contains("no answer within 50ms")
    );
}

fn credentials_do_not_follow_a_redirect_to_another_origin(site: Site) {
    let other = Server::accepting();
    let elsewhere = format!("location: http://{}/\r\n", other.address);
    let server = Server::new(move |request| match request.subject() {
        "/new" => answer(307, &elsewhere, ""),
        _ => answer(308, "location: new\r\n", ""),
    });
    let host = start(
        &site,
        format!("http://me:p%40ss@{}/old?key=k", server.address),
        "",
    );
    host.publish(order(1));
    host.idle();
    let credentials = |server: &Server| {
        server
            .requests()
            .iter()
            .map(|it| it.header("authorization").map(String::from))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        credentials(&server),
        vec![Some("Basic bWU6cEBzcw==".into()); 2]
    );
    assert_eq!(
        (credentials(&other), &other.requests()[0].body),
        (vec![None], &order(1))
    );
    assert_eq!(
        host.track("true")[0].legs[0].note,
        format!("http://{}/old", server.address)
    );
}
