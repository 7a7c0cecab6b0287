//! Retries, backups, order, priority and the rest of what a send port promises.

use std::sync::atomic::{AtomicU32, Ordering};

use sortyard::host::{
    BoxError, Inbox, Input, Outgoing, Refusal, Response, Selection, SendError, State, Transport,
    async_trait,
};

use crate::support::{Running, Site, eventually, order, run, sorted};

on_each_store!(
    retries_then_the_backup_then_suspension,
    a_dead_destination_delays_no_other,
    an_ordered_port_keeps_order_through_retries_and_large_batches,
    an_ordered_port_goes_on_without_a_message_that_fails,
    a_halting_port_waits_for_its_suspended_message,
    a_backlog_of_higher_priority_goes_first,
    a_stopped_port_sends_once_it_is_started,
    a_dynamic_port_sends_only_where_the_app_allows,
    a_failed_send_can_be_published_as_a_failed_message,
    a_backlog_past_its_limit_refuses_input,
    a_panic_in_the_users_code_fails_one_message,
    pipeline_steps_rewrite_bytes,
    a_transport_can_listen,
);

fn app(ports: &str) -> String {
    format!("receive = [{{ name = 'in' }}]\nsend = [{ports}]")
}

fn batch(ids: std::ops::Range<u32>) -> String {
    format!("<Batch>{}</Batch>", ids.map(order).collect::<String>())
}

fn retries_then_the_backup_then_suspension(site: Site) {
    site.sink.fail(|_| Some(SendError::passing("down")));
    let host = site.start(&app(
        "{ name = 'out', filter = 'true', to = 'test:first', retries = 2, retry_interval = '10ms', \
           backup = { to = 'test:second', retries = 1, retry_interval = '10ms' } }",
    ));
    let id = host.publish(order(1)).ids[0];
    assert_eq!(host.kinds(), ["unreachable"]);
    site.sink.mend();
    host.resume();

    let tries = site.sink.tries();
    assert!(
        tries
            .iter()
            .map(|it| &it.address)
            .eq(["first", "first", "first", "second", "second", "first"])
    );
    assert!(tries.iter().all(|it| it.message.id() == id));
    assert_eq!(
        (site.sink.arrived("first"), host.kinds()),
        (vec![order(1)], vec![])
    );
}

fn a_dead_destination_delays_no_other(site: Site) {
    let host = site.start(&app(
        "{ name = 'dead', filter = 'true', to = 'test:hang', priority = 1, timeout = '1h' },
         { name = 'alive', filter = 'true', to = 'test:out', priority = 10 }",
    ));
    host.publish(batch(0..900));
    eventually(|| site.sink.arrived("out").len() == 900);
}

fn an_ordered_port_keeps_order_through_retries_and_large_batches(site: Site) {
    let tries = AtomicU32::new(0);
    site.sink.fail(move |_| {
        tries
            .fetch_add(1, Ordering::Relaxed)
            .is_multiple_of(7)
            .then(|| SendError::passing("later"))
    });
    let host = site.start(&app(
        "{ name = 'out', filter = 'Id < 20 or Id > 1190', to = 'test:out', ordered = true, retry_interval = '5ms' },
         { name = 'rest', filter = 'true', to = 'test:rest', retries = 99, retry_interval = '5ms' }",
    ));
    assert!(
        host.publish(batch(0..1200)).ids.is_empty(),
        "it is to be too large for one commit"
    );
    host.publish(order(1200));
    host.idle();
    assert_eq!(
        site.sink.arrived("out"),
        (0..20).chain(1191..=1200).map(order).collect::<Vec<_>>()
    );
    assert_eq!(
        sorted(site.sink.arrived("rest")),
        sorted((0..=1200).map(order))
    );
}

fn refuse_the_second(site: &Site, settings: &str) -> Running {
    site.sink
        .fail(|it| (it.body == order(2)).then(|| SendError::permanent("no")));
    let host = site.start(&app(&format!(
        "{{ name = 'out', filter = 'true', to = 'test:out', ordered = true, {settings} }}"
    )));
    host.publish(batch(1..5));
    assert_eq!(host.kinds(), ["refused"]);
    site.sink.mend();
    host
}

fn an_ordered_port_goes_on_without_a_message_that_fails(site: Site) {
    let host = refuse_the_second(&site, "");
    assert_eq!(host.resume(), 0);
    assert_eq!(
        run(host.console.resume(&Selection::all().force()))
            .unwrap()
            .changed,
        1
    );
    host.idle();
    assert_eq!(site.sink.arrived("out"), [1, 3, 4, 2].map(order));
}

fn a_halting_port_waits_for_its_suspended_message(site: Site) {
    refuse_the_second(&site, "stop_on_failure = true").stop();
    let host = site.start(&app("{ name = 'out', filter = 'true', to = 'test:out', ordered = true, stop_on_failure = true }"));
    host.publish(order(5));
    host.idle();
    assert_eq!(site.sink.arrived("out"), [order(1)]);
    host.resume();
    assert_eq!(site.sink.arrived("out"), [1, 2, 3, 4, 5].map(order));
}

fn a_backlog_of_higher_priority_goes_first(site: Site) {
    let ports = |low, high| {
        app(&format!(
            "{{ name = 'low', filter = 'true', to = 'test:{low}', priority = 9 }},
             {{ name = 'high', filter = 'true', to = 'test:{high}', priority = 2 }}"
        )) + "\nhost.grace = '0s'"
    };
    let host = site.start(&ports("hang", "hang"));
    host.publish(batch(0..900));
    host.stop();
    site.start(&ports("low", "high")).idle();
    let tries = site.sink.tries();
    let place = |name| {
        tries
            .iter()
            .enumerate()
            .filter(|(_, it)| it.address == name)
            .map(|(at, _)| at)
            .sum::<usize>()
    };
    assert_eq!(tries.len(), 1800);
    assert!(
        place("high") * 5 < place("low") * 4,
        "{} and {}",
        place("high"),
        place("low")
    );
}

fn a_stopped_port_sends_once_it_is_started(site: Site) {
    let mut host = site.start(&app("{ name = 'out', filter = 'true', enabled = false }"));
    host.publish(batch(1..4));
    assert_eq!(host.kinds(), ["stopped"; 3]);
    host.reload(site.app(&app(
        "{ name = 'out', filter = 'true', to = 'test:out', ordered = true }",
    )));
    eventually(|| site.sink.arrived("out").len() == 3);
    assert_eq!(
        (site.sink.arrived("out"), host.kinds()),
        ([1, 2, 3].map(order).into(), vec![])
    );
}

fn a_dynamic_port_sends_only_where_the_app_allows(site: Site) {
    let host = site.start(&app("{ name = 'out', filter = 'true', dynamic = true, allow = ['file:out/', 'test:partners/'] }"));
    let inbox = host.host.inbox("in");
    for (id, address) in [
        "file:out/a/1.xml",
        "test:partners/b",
        "file:out/../2.xml",
        "test:strangers/c",
    ]
    .into_iter()
    .enumerate()
    {
        let mut context = inbox.context();
        context
            .write("BTS.OutboundTransportLocation", address)
            .unwrap();
        run(inbox.submit(Input::new(order(id)).context(context))).unwrap();
    }
    host.publish(order(4));
    assert_eq!(host.kinds(), ["rejected"; 3]);
    assert_eq!(
        (site.contents("out/a"), site.sink.arrived("partners/b")),
        (vec![order(0)], vec![order(1)])
    );
    assert!(!site.path("2.xml").exists() && site.sink.tries().len() == 1);
}

fn a_failed_send_can_be_published_as_a_failed_message(site: Site) {
    site.sink
        .fail(|it| (it.address != "errors").then(|| SendError::permanent("no")));
    let host = site.start(&app(
        r#"{ name = 'out', filter = 'Id == 1', to = 'test:out', route_failed = true },
           { name = 'errors', filter = "ErrorReport.SendPortName == 'out'", to = 'test:errors' },
           { name = 'again', filter = "exists ErrorReport.ErrorType", to = 'test:again', route_failed = true }"#,
    ));
    host.publish(order(1));
    let [looping] = &host.suspended()[..] else {
        panic!()
    };
    assert_eq!(looping.legs[0].port, "again");
    assert_eq!(host.track("Id == 1")[0].legs[0].state, State::Reported);
    let [report] = &site
        .sink
        .tries()
        .into_iter()
        .filter(|it| it.arrived)
        .collect::<Vec<_>>()[..]
    else {
        panic!()
    };
    let context = report.message.context();
    assert_eq!(
        context.get("ErrorReport.OutboundTransportLocation"),
        Some("test:out".into())
    );
    assert_eq!(
        (context.get("Id"), context.is_promoted("Id")),
        (Some(1.into()), false)
    );
}

fn a_backlog_past_its_limit_refuses_input(site: Site) {
    let host = site.start(
        &(app("{ name = 'out', filter = 'true', to = 'test:hang' }") + "\nhost.max_backlog = 3"),
    );
    host.publish(batch(0..3));
    assert!(matches!(
        run(host.host.inbox("in").publish(order(3))),
        Err(Refusal::Busy)
    ));
}

fn a_panic_in_the_users_code_fails_one_message(site: Site) {
    let ports = "{ name = 'bad', filter = 'Id == 1', to = 'test:panic' }, { name = 'out', filter = 'true', to = 'test:out' }";
    let host = Running::start(site.builder(&app(ports)).hook(|context, _| {
        assert_ne!(context.get("Id"), Some(2.into()), "as the test asked");
        Ok(())
    }));
    host.publish(batch(1..4));
    assert_eq!(host.kinds(), ["refused", "rejected"]);
    assert_eq!(sorted(site.sink.arrived("out")), [1, 3].map(order));
}

fn pipeline_steps_rewrite_bytes(site: Site) {
    let builder = site.builder(&app(
        "{ name = 'out', filter = 'Id == 1', to = 'test:out' }",
    ));
    let builder = builder.decode("in", |_, from, to| {
        let text = std::io::read_to_string(from)?;
        Ok(to.write_all(
            text.strip_prefix("sealed ")
                .ok_or("it is not sealed")?
                .as_bytes(),
        )?)
    });
    let host = Running::start(builder.encode("out", |context, from, to| {
        Ok(write!(
            to,
            "{}: {}",
            context.get("Id").unwrap(),
            std::io::read_to_string(from)?
        )?)
    }));
    host.publish(format!("sealed {}", order(1)));
    for bad in ["plain", "sealed <Order"] {
        run(host.host.inbox("in").submit(Input::new(bad).suspend_bad())).unwrap();
    }
    host.resume();
    let bodies: Vec<_> = host
        .suspended()
        .iter()
        .map(|it| host.body(it).unwrap())
        .collect();
    assert_eq!(bodies, [&b"plain"[..], b"sealed <Order"]);
    assert_eq!(site.sink.arrived("out"), [format!("1: {}", order(1))]);
}

fn a_transport_can_listen(site: Site) {
    struct Twice;
    #[async_trait]
    impl Transport for Twice {
        async fn send(&self, _: &Outgoing<'_>) -> Result<Option<Response>, SendError> {
            unreachable!()
        }

        async fn listen(&self, address: &str, inbox: Inbox) -> Result<(), BoxError> {
            let id = address.trim_start_matches("twice:");
            for input in [
                Input::new(order(id)).key("a"),
                Input::new(order(id)).key("a"),
                Input::new(order(0)),
            ] {
                inbox.submit(input).await?;
            }
            Ok(())
        }
    }
    let text = "receive = [{ name = 'in', from = 'twice:7' }]
                send = [{ name = 'out', filter = 'true', to = 'test:out', ordered = true }]";
    let _host = Running::start(site.builder(text).transport("twice", Twice));
    eventually(|| site.sink.arrived("out").len() >= 2);
    assert_eq!(site.sink.arrived("out"), [7, 0].map(order));
}
