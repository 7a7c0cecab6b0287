//! Suspending, resuming, tracking, reloading and watching.

use sortyard::App;
use sortyard::host::{Input, Selection, State};

use crate::support::{Running, Site, eventually, order, run, sorted};
use crate::web::{get, post};

on_each_store!(
    an_unrouted_message_is_explained_and_resumed_under_the_current_app,
    a_failed_record_is_resumed_alone,
    a_broken_batch_is_resumed_after_the_records_that_it_gave,
    a_failure_is_published_where_the_port_asks,
    selections_narrow_what_is_terminated,
    tracking_says_where_each_copy_went,
    tracking_has_a_limit_that_spares_open_messages,
    nothing_is_lost_while_the_app_changes,
    a_bad_app_leaves_the_old_one_running,
    a_lost_ports_messages_are_suspended,
    metrics_and_health_tell_the_state,
);

fn app(receive: &str, filter: &str) -> String {
    format!(
        "receive = [{{ name = 'in', {receive} }}]\nsend = [{{ name = 'out', filter = \"{filter}\", to = 'test:out' }}]\n"
    )
}

/// The app, with a piece of the common types replaced.
fn altered(site: &Site, text: &str, from: &str, to: &str) -> App {
    site.write_app(text);
    let path = site.path("sortyard.toml");
    App::parse(
        &std::fs::read_to_string(&path).unwrap().replace(from, to),
        path,
    )
    .unwrap()
}

fn an_unrouted_message_is_explained_and_resumed_under_the_current_app(site: Site) {
    let mut host = site.start(&app("", "State == 'WA'"));
    let id = host
        .publish("<Batch><Order state='WA'/><Order state='OR' town='Bend'/></Batch>")
        .ids[1];
    let explanation = host
        .console
        .explain(&host.suspended()[0])
        .unwrap()
        .to_string();
    assert!(
        explanation.contains("out: State == 'WA'") && explanation.contains("OR"),
        "{explanation}"
    );

    host.reload(altered(
        &site,
        &app("", "Town == 'Bend'"),
        "State =",
        "Town = '@town', State =",
    ));
    assert_eq!((host.resume(), host.kinds()), (1, vec![]));
    let resumed = &site.sink.tries()[1].message;
    assert_eq!((resumed.id(), resumed.index()), (id, 2));
}

fn a_failed_record_is_resumed_alone(site: Site) {
    let text = app("recoverable = true", "exists Id");
    let mut host = site.start(&text);
    let ids = host
        .publish(format!(
            "<Batch>{}{}{}</Batch>",
            order(1),
            order("two"),
            order(3)
        ))
        .ids;
    assert_eq!(
        host.body(&host.suspended()[0]).unwrap(),
        order("two").as_bytes()
    );
    host.reload(altered(&site, &text, "\"int\"", "'string'"));
    host.resume();
    assert_eq!(
        sorted(site.sink.tries().iter().map(|it| it.message.id())),
        sorted(ids)
    );
}

fn a_broken_batch_is_resumed_after_the_records_that_it_gave(site: Site) {
    let text = app("recoverable = true", "exists Id");
    let mut host = site.start(&format!("{text}limits.depth = 3"));
    let deep = "<Order id='2'><a><b/></a></Order>";
    run(host.host.inbox("in").submit(
        Input::new(format!("<Batch>{}{deep}{}</Batch>", order(1), order(3))).suspend_bad(),
    ))
    .unwrap();
    assert_eq!((host.resume(), host.kinds()), (1, vec!["limit".into()]));
    host.reload(site.app(&text));
    host.resume();
    assert_eq!(
        sorted(site.sink.arrived("out")),
        [order(1), deep.into(), order(3)]
    );
}

fn a_failure_is_published_where_the_port_asks(site: Site) {
    let host = site.start(&app(
        "route_failed = true",
        "ErrorReport.FailureCode == '0xc0c01657'",
    ));
    host.publish("<Order");
    host.publish(order(1));
    assert!(host.suspended().is_empty());
    assert_eq!(
        sorted(site.sink.arrived("out")),
        ["<Order".into(), order(1)]
    );
    assert_eq!(host.track("Id == 1")[0].legs[0].state, State::Reported);
}

fn selections_narrow_what_is_terminated(site: Site) {
    let host = site.start(&app("", "Id < 0"));
    let ids = host
        .publish(format!(
            "<Batch>{}</Batch>",
            (0..700).map(order).collect::<String>()
        ))
        .ids;
    let first = host.suspended().remove(0);
    let terminate = |selection| run(host.console.terminate(&selection)).unwrap().changed;
    assert_eq!(
        terminate(Selection::all().port("out")) + terminate(Selection::all().kind("limit")),
        0
    );
    assert_eq!(terminate(Selection::all().id(ids[0]).id(ids[1])), 2);
    assert_eq!(
        terminate(
            Selection::all()
                .filter("Id < 650")
                .port("in")
                .kind("no-subscriber")
        ),
        648
    );
    assert_eq!((host.suspended().len(), host.body(&first)), (50, None));
    assert_eq!(host.track("Id == 0")[0].legs[0].state, State::Terminated);
}

fn tracking_says_where_each_copy_went(site: Site) {
    let host = site.start(
        "receive = [{ name = 'in' }]
         send = [{ name = 'a', filter = 'true', to = 'test:a' }, { name = 'b', filter = 'Id > 1', enabled = false }]",
    );
    (1..=3).for_each(|id| drop(host.publish(order(id))));
    host.idle();
    let [message] = &host.track("Id between 2 and 2")[..] else {
        panic!()
    };
    let legs: Vec<_> = message
        .legs
        .iter()
        .map(|leg| (&*leg.port, leg.state, leg.time >= message.published))
        .collect();
    assert_eq!(
        legs,
        [("a", State::Delivered, true), ("b", State::Suspended, true)]
    );
    assert_eq!(host.body(message).unwrap(), order(2).as_bytes());
    assert_eq!(host.body(&host.track("Id == 1")[0]), None);
}

fn tracking_has_a_limit_that_spares_open_messages(site: Site) {
    let mut host = site.start(&(app("", "Id > 0") + "host.tracking_limit = 3"));
    host.publish(format!(
        "<Batch>{}</Batch>",
        (0..10).map(order).collect::<String>()
    ));
    let ids = |host: &Running| {
        host.track("true")
            .iter()
            .map(|it| it.context.get("Id").unwrap().to_string())
            .collect::<Vec<_>>()
    };
    eventually(|| ids(&host) == ["0", "7", "8", "9"]);
    host.reload(site.app(&(app("", "Id > 0") + "host.tracking = '0s'")));
    eventually(|| ids(&host) == ["0", "9"]);
}

fn nothing_is_lost_while_the_app_changes(site: Site) {
    let version = |n: usize| {
        let text = app(
            "from = { web = 'http://127.0.0.1:0/', drop = 'file:in/' }, settle = '20ms'",
            "exists Id",
        );
        // Each version moves the other properties' ids.
        altered(
            &site,
            &text,
            "properties.Id",
            &format!(
                "{}properties.Id",
                (0..n)
                    .map(|n| format!("properties.P{n} = 'int'\n"))
                    .collect::<String>()
            ),
        )
    };
    let mut host = Running::start(
        sortyard::host::Host::builder(version(0)).transport("test", site.sink.clone()),
    );
    let address = host.address();
    std::thread::scope(|scope| {
        let sender = scope.spawn(|| {
            for id in 0..100 {
                assert_eq!(post(address, "", &order(id)).subject(), "202");
                site.put(&format!("in/{id}.xml"), order(100 + id));
            }
        });
        (1..)
            .take_while(|_| !sender.is_finished())
            .for_each(|n| host.reload(version(n % 4)));
    });
    assert!(host.suspended().is_empty());
    assert_eq!(
        sorted(site.sink.arrived("out")),
        sorted((0..200).map(order))
    );
    assert!(
        site.sink
            .tries()
            .iter()
            .all(|it| order(it.message.context().get("Id").unwrap()) == it.body)
    );
}

fn a_bad_app_leaves_the_old_one_running(site: Site) {
    let host = site.start(&app("", "true"));
    let taken = crate::web::Server::accepting();
    for (bad, reason) in [
        (app("", "Nothing == 1"), "no property"),
        (
            app(&format!("from = 'http://{}/'", taken.address), "Id < 0"),
            "cannot listen",
        ),
    ] {
        let error = run(host.host.reload(site.app(&bad)))
            .unwrap_err()
            .to_string();
        assert!(error.contains(reason), "{error}");
    }
    host.publish(order(1));
    host.idle();
    assert_eq!(site.sink.arrived("out"), [order(1)]);
}

fn a_lost_ports_messages_are_suspended(site: Site) {
    let host =
        site.start(&(app("", "true").replace("test:out", "test:hang") + "host.grace = '0s'"));
    host.publish(order(1));
    host.stop();
    let mut host = site.start("");
    assert_eq!(host.kinds(), ["unknown-port"]);
    host.reload(site.app(&app("", "true")));
    host.resume();
    assert_eq!(site.sink.arrived("out"), [order(1)]);
}

fn metrics_and_health_tell_the_state(site: Site) {
    let host = site.start(
        &(app("from = 'file:in/', poll = '20ms'", "Id > 0") + "host.metrics = '127.0.0.1:0'"),
    );
    let address = run(host.host.metrics_address()).unwrap();
    (0..3).for_each(|id| drop(host.publish(order(id))));
    host.idle();
    let figures = get(address, "/metrics").body;
    for line in [
        r#"sortyard_received_total{port="in"} 3"#,
        r#"sortyard_delivered_total{port="out"} 2"#,
        r#"sortyard_messages{stage="receive",port="in",state="suspended"} 1"#,
        r#"sortyard_messages{stage="send",port="out",state="waiting"} 0"#,
    ] {
        assert!(
            figures.lines().any(|it| it == line),
            "{line} is not in {figures}"
        );
    }
    assert_eq!(get(address, "/health").subject(), "200");
    std::fs::remove_dir(site.path("in")).unwrap();
    eventually(|| get(address, "/health").subject() == "503");
    std::fs::create_dir(site.path("in")).unwrap();
    eventually(|| get(address, "/health").subject() == "200");
}
