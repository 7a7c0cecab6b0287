//! HTTP receive locations.

use std::io::Read;
use std::net::TcpStream;

use crate::support::{Running, Site, eventually, order, run};
use crate::web::{Server, answer, exchange, get, post, request};

on_each_store!(
    a_message_is_in_the_store_by_the_time_of_its_202,
    a_bad_message_gets_400_with_its_position,
    a_bad_message_can_be_suspended_too,
    requests_that_cannot_be_messages_are_refused,
    slow_clients_are_cut_off,
    back_pressure_gives_503,
    an_idempotency_key_outlives_a_restart,
    a_token_is_demanded_and_not_kept,
    an_open_address_needs_a_token,
    locations_share_a_socket,
    a_request_gets_its_own_response,
    a_caller_is_told_of_a_failure,
    a_late_response_is_suspended,
    tls_carries_a_message_between_two_hosts,
);

fn app(receive: &str, send: &str) -> String {
    format!(
        "receive = [{{ name = 'in', from = 'http://127.0.0.1:0/', {receive} }}]
         send = [{{ name = 'out', filter = \"BTS.MessageType == 'Order'\", {send} }}]\n"
    )
}

fn start(site: &Site, receive: &str) -> Running {
    site.start(&app(receive, "to = 'test:out'"))
}

fn a_message_is_in_the_store_by_the_time_of_its_202(site: Site) {
    let host = start(&site, "");
    let reply = post(
        host.address(),
        "",
        "<Batch><Order id='1'/><Payment for='2'/></Batch>",
    );
    assert_eq!(
        (reply.subject(), &reply.json()["suspended"]),
        ("202", &1.into())
    );
    assert_eq!(
        reply.json()["ids"][0],
        host.track("Id == 1")[0].id.to_string()
    );

    let large = format!("<Order id='3'>{}</Order>", "x".repeat(600_000));
    let chunked = format!(
        "POST / HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n{:x}\r\n{large}\r\n0\r\n\r\n",
        large.len()
    );
    assert_eq!(exchange(host.address(), &chunked).unwrap().subject(), "202");
    assert_eq!(host.kinds(), ["no-subscriber"]);
    assert!(site.sink.arrived("out") == [order(1), large]);
}

fn a_bad_message_gets_400_with_its_position(site: Site) {
    let host = start(&site, "");
    for (body, kind, line) in [
        ("<Order>\n</Ordre>", "ill-formed", 2),
        ("", "ill-formed", 1),
        ("\n\n<Order id='x'/>", "bad-value", 3),
    ] {
        let reply = post(host.address(), "", body);
        let error = &reply.json()["error"];
        assert_eq!(
            (reply.subject(), &error["kind"], &error["line"]),
            ("400", &kind.into(), &line.into())
        );
    }
    assert!(host.track("true").is_empty());
}

fn a_bad_message_can_be_suspended_too(site: Site) {
    let host = start(&site, "suspend_rejected = true");
    assert_eq!(post(host.address(), "", "<Other/>").subject(), "400");
    assert_eq!(host.kinds(), ["unknown-type"]);
}

fn requests_that_cannot_be_messages_are_refused(site: Site) {
    let host = start(&site, "max_body = 15");
    let chunked = "POST / HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n8\r\n<Order> \r\n8\r\n</Order>\r\n0\r\n\r\n";
    for (request, status) in [
        (request("/", "", &order(1)), "202"),
        (request("/", "", &order(10)), "413"),
        (chunked.into(), "413"),
        (
            "POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 99999999999\r\n\r\n".into(),
            "413",
        ),
        (request("/other", "", &order(1)), "404"),
        (request("/", "content-encoding: gzip\r\n", &order(1)), "415"),
        (
            request("/", "origin: https://shop.example\r\n", &order(1)),
            "403",
        ),
    ] {
        assert_eq!(
            exchange(host.address(), &request).unwrap().subject(),
            status,
            "{request}"
        );
    }
    assert_eq!(get(host.address(), "/").header("allow"), Some("POST"));
    assert_eq!(host.track("true").len(), 1);
}

fn slow_clients_are_cut_off(site: Site) {
    let host = start(&site, "timeout = '500ms'");
    let mut silent = TcpStream::connect(host.address()).unwrap();
    let stalled = exchange(
        host.address(),
        "POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 20\r\n\r\n<Order/>",
    );
    assert_eq!(stalled.unwrap().subject(), "408");
    silent.read_to_end(&mut Vec::new()).unwrap();
    assert!(host.track("true").is_empty());
}

fn back_pressure_gives_503(site: Site) {
    let host = site.start(&(app("", "to = 'test:hang'") + "host.max_backlog = 1"));
    assert_eq!(post(host.address(), "", &order(1)).subject(), "202");
    let reply = post(host.address(), "", &order(2));
    assert_eq!(
        (reply.subject(), reply.header("retry-after")),
        ("503", Some("1"))
    );
}

fn an_idempotency_key_outlives_a_restart(site: Site) {
    let host = start(&site, "");
    let first = post(host.address(), "idempotency-key: k\r\n", &order(1)).json();
    host.stop();

    let host = start(&site, "");
    let second = post(host.address(), "idempotency-key: k\r\n", &order(1)).json();
    assert_eq!(
        (&second["ids"], &second["repeat"]),
        (&first["ids"], &true.into())
    );
    assert_eq!(
        post(host.address(), "idempotency-key: k\r\n", &order(2)).subject(),
        "422"
    );
    assert_eq!(
        post(host.address(), "idempotency-key: l\r\n", &order(1)).subject(),
        "202"
    );
    host.idle();
    assert_eq!(site.sink.arrived("out"), [1, 1].map(order));
}

fn a_token_is_demanded_and_not_kept(site: Site) {
    let host = start(&site, "token = 'sesame'");
    for wrong in [
        "",
        "authorization: Bearer\r\n",
        "authorization: Bearer sesam\r\n",
        "authorization: Basic sesame\r\n",
    ] {
        assert_eq!(post(host.address(), wrong, &order(1)).subject(), "401");
    }
    assert_eq!(
        post(
            host.address(),
            "authorization: bearer sesame\r\nx-shop: 7\r\n",
            &order(2)
        )
        .subject(),
        "202"
    );
    host.idle();
    let [only] = &site.sink.tries()[..] else {
        panic!()
    };
    let headers = only
        .message
        .context()
        .get("HTTP.InboundHttpHeaders")
        .unwrap()
        .to_string();
    assert!(headers.contains("x-shop: 7") && !headers.contains("sesame"));
}

fn an_open_address_needs_a_token(site: Site) {
    // Each is refused while the app is checked, before any socket is opened.
    assert!(
        site.refusal("receive = [{ name = 'in', from = 'http://0.0.0.0:0/' }]")
            .contains("`token`")
    );
    assert!(
        site.refusal("host.metrics = '0.0.0.0:0'")
            .contains("loopback only")
    );
    assert!(
        site.refusal("receive = [{ name = 'in', from = 'https://127.0.0.1:0/' }]")
            .contains("`certificate`")
    );
}

fn locations_share_a_socket(site: Site) {
    let host = site.start(
        "receive = [{ name = 'in', from = { a = 'http://127.0.0.1:0/Receive.dll?a', b = 'http://127.0.0.1:0/Receive.dll?b' } }]
         send = [{ name = 'out', filter = 'true', to = 'test:out' }]",
    );
    assert_eq!(
        exchange(host.address(), &request("/receive.dll?b", "", &order(1)))
            .unwrap()
            .subject(),
        "202"
    );
    host.idle();
    assert_eq!(
        site.sink.tries()[0]
            .message
            .context()
            .get("BTS.ReceiveLocationName"),
        Some("b".into())
    );
}

fn two_way(site: &Site, receive: &str, service: &Server) -> Running {
    site.start(&app(
        &format!("two_way = true, {receive}"),
        &format!("two_way = true, to = 'http://{}/'", service.address),
    ))
}

fn a_request_gets_its_own_response(site: Site) {
    let service =
        Server::new(|request| answer(200, "", &request.body.replace("Order id", "Payment for")));
    let host = two_way(&site, "", &service);
    let address = host.address();
    let callers: Vec<_> = (0..20)
        .map(|id| std::thread::spawn(move || post(address, "", &order(id))))
        .collect();
    for (id, caller) in callers.into_iter().enumerate() {
        let reply = caller.join().unwrap();
        assert_eq!(
            (reply.subject(), &*reply.body),
            ("200", &*crate::support::payment(id))
        );
    }
    assert!(host.suspended().is_empty());
}

fn a_caller_is_told_of_a_failure(site: Site) {
    let service = Server::new(|request| {
        if request.body == order(1) {
            answer(403, "", "")
        } else {
            answer(200, "", "<oops")
        }
    });
    let host = two_way(&site, "", &service);
    for body in [order(1), order(2), "<Payment/>".into()] {
        assert_eq!(post(host.address(), "", &body).subject(), "502", "{body}");
    }
    assert_eq!(post(host.address(), "", "<oops").subject(), "400");
    assert_eq!(host.kinds(), ["ill-formed", "no-subscriber", "refused"]);
}

fn a_late_response_is_suspended(site: Site) {
    let gate = std::sync::Arc::new(std::sync::Barrier::new(2));
    let service = Server::new({
        let gate = gate.clone();
        move |_| (gate.wait(), answer(200, "", "<Payment/>")).1
    });
    let host = two_way(&site, "response_timeout = '20ms'", &service);
    assert_eq!(post(host.address(), "", &order(1)).subject(), "504");
    gate.wait();
    assert_eq!((host.kinds(), host.resume()), (vec!["no-caller".into()], 0));
}

fn tls_carries_a_message_between_two_hosts(site: Site) {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    site.put("certificate.pem", identity.cert.pem());
    site.put("key.pem", identity.signing_key.serialize_pem());
    let settings = "certificate = 'certificate.pem', key = 'key.pem', token = 'sesame'";
    let server = site.start(&app(settings, "to = 'test:out'").replace("http:", "https:"));

    let sender = Site::sqlite();
    let client = sender.start(&format!(
        "receive = [{{ name = 'in' }}]
         send = [
             {{ name = 'trusting', filter = 'Id == 1', to = 'https://{0}/', token = 'sesame', ca = '{1}' }},
             {{ name = 'wary', filter = 'Id == 2', to = 'https://{0}/', token = 'sesame', retries = 0 }},
         ]",
        server.address(),
        site.path("certificate.pem").display()
    ));
    run(client
        .host
        .inbox("in")
        .publish(format!("<Batch>{}{}</Batch>", order(1), order(2))))
    .unwrap();
    let [untrusted] = &client.suspended()[..] else {
        panic!()
    };
    assert!(
        untrusted.legs[0].note.contains("certificate"),
        "{untrusted:?}"
    );
    eventually(|| site.sink.arrived("out") == [order(1)]);
}
