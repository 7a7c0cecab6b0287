//! Convoys and orchestrations, made durable.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sortyard::Message;
use sortyard::host::{BoxError, Selection, State};
use sortyard::orchestration::{Definition, Next, Orchestration, Receive, Step};

use crate::support::{CONVOY, Running, Site, eventually, order, payment, run, sorted};

on_each_store!(
    an_open_convoy_survives_a_restart_and_a_changed_app,
    early_late_and_surplus_followers_are_suspended_resumably,
    a_time_out_fires_after_a_restart,
    a_message_can_be_held_by_two_convoys,
    a_failed_step_is_resumed_or_ends_its_instance,
    a_failed_time_out_can_be_resumed,
    a_loop_that_multiplies_is_stopped,
    a_convoy_gathers_many_large_messages,
);

const PORTS: &str = r#"
receive = [{ name = "in" }]
send = [{ name = "out", filter = "BTS.MessageType == 'Pair'", to = "test:out" }]
"#;

fn pair(id: u32) -> String {
    format!("<Pair id=\"{id}\">{}{}</Pair>", order(id), payment(id))
}

fn an_open_convoy_survives_a_restart_and_a_changed_app(site: Site) {
    let host = site.start(&format!("{PORTS}{CONVOY}"));
    host.publish(format!(
        "<Batch>{}{}{}{}</Batch>",
        order(1),
        order(2),
        order(3),
        payment(3)
    ));
    host.idle();
    assert_eq!(host.track("Id == 1")[0].legs[0].state, State::Held);
    host.stop();

    let mut host = site.start(&format!("{PORTS}{CONVOY}"));
    host.publish(payment(1));
    host.reload(site.app(&format!("properties.Added = 'bool'\n{PORTS}{CONVOY}")));
    host.publish(payment(2));
    assert!(host.suspended().is_empty());
    assert_eq!(sorted(site.sink.arrived("out")), [1, 2, 3].map(pair));
    assert!(
        host.track("true")
            .iter()
            .all(|it| it.legs[0].state == State::Delivered && host.body(it).is_none())
    );
}

fn early_late_and_surplus_followers_are_suspended_resumably(site: Site) {
    let host = site.start(&format!("{PORTS}{CONVOY}"));
    for body in [payment(7), order(7), payment(7), payment(7)] {
        host.publish(body);
    }
    let strays = host.suspended();
    assert_eq!((strays.len(), site.sink.arrived("out")), (2, vec![pair(7)]));
    assert!(
        strays
            .iter()
            .all(|it| it.legs[0].note.contains('7') && it.legs[0].port == "settle"),
        "{strays:?}"
    );

    host.publish(order(7));
    host.resume();
    assert_eq!(
        (host.suspended().len(), site.sink.arrived("out")),
        (1, vec![pair(7); 2])
    );
}

fn a_time_out_fires_after_a_restart(site: Site) {
    let text = format!("{PORTS}{CONVOY}timeout = '1s'");
    let host = site.start(&text);
    host.publish(order(1));
    host.idle();
    host.stop();
    let host = site.start(&text);
    eventually(|| host.kinds() == ["abandoned"]);
    assert_eq!(
        host.body(&host.suspended()[0]).unwrap(),
        order(1).as_bytes()
    );
}

fn a_message_can_be_held_by_two_convoys(site: Site) {
    let host = site.start(&format!(
        "{PORTS}{CONVOY}{}",
        CONVOY.replace("settle", "audit")
    ));
    host.publish(format!(
        "<Batch>{}{}{}</Batch>",
        order(1),
        order(2),
        payment(2)
    ));
    host.idle();
    host.publish(payment(1));
    assert!(host.suspended().is_empty());
    assert_eq!(sorted(site.sink.arrived("out")), [1, 1, 2, 2].map(pair));
    assert!(
        host.track("true")
            .iter()
            .all(|it| it.legs[0].state == State::Delivered)
    );
}

fn a_convoy_gathers_many_large_messages(site: Site) {
    let host = site.start(&format!(
        "{PORTS}{}",
        CONVOY.replace("count = 2", "count = 37")
    ));
    let large = |n: usize| format!("<Payment for='1'>{}</Payment>", "x".repeat(270_000 + n));
    let all: Vec<_> = [order(1)].into_iter().chain((0..36).map(large)).collect();
    all.iter().for_each(|body| drop(host.publish(body)));
    host.idle();
    assert!(site.sink.arrived("out") == [format!("<Pair id=\"1\">{}</Pair>", all.concat())]);
}

/// Counts an order's payments until a time-out, and then tells how many there were.
#[derive(Clone)]
struct Count {
    is_broken: Arc<AtomicBool>,
    wait: Duration,
}

impl Orchestration for Count {
    type State = u32;

    fn definition(&self) -> Definition {
        Definition::new("count")
            .correlation("order", ["Id"])
            .receive(
                Receive::new("order", "BTS.MessageType == 'Order'")
                    .activating()
                    .initialising("order"),
            )
            .receive(Receive::new("payment", "BTS.MessageType == 'Payment'").following("order"))
    }

    fn on_message(
        &self,
        count: &mut u32,
        _: &Message<'_>,
        step: &mut Step<'_>,
    ) -> Result<Next, BoxError> {
        if step.receive() == Some("payment") {
            *count += 1;
            self.tell(*count, step)?;
        }
        Ok(Next::wait(["payment"]).within(self.wait))
    }

    fn on_timeout(&self, count: &mut u32, step: &mut Step<'_>) -> Result<Next, BoxError> {
        self.tell(*count, step).map(|()| Next::finish())
    }
}

impl Count {
    fn start(site: &Site, wait: Duration) -> (Running, Arc<AtomicBool>) {
        let is_broken = Arc::new(AtomicBool::new(true));
        (
            Running::start(site.builder(PORTS).orchestration(Count {
                is_broken: is_broken.clone(),
                wait,
            })),
            is_broken,
        )
    }

    fn tell(&self, count: u32, step: &mut Step<'_>) -> Result<(), BoxError> {
        if self.is_broken.load(Ordering::SeqCst) {
            return Err("it is broken".into());
        }
        let message = step
            .router()
            .new_message(format!("<Pair id='{count}'/>"))
            .build()?;
        step.send(&message);
        Ok(())
    }
}

fn a_failed_step_is_resumed_or_ends_its_instance(site: Site) {
    let (host, is_broken) = Count::start(&site, Duration::from_secs(3600));
    host.publish(format!(
        "<Batch>{}{}{}{}</Batch>",
        order(1),
        order(2),
        payment(1),
        payment(2)
    ));
    assert_eq!(host.kinds(), ["rejected"; 2]);
    is_broken.store(false, Ordering::SeqCst);
    run(host.console.terminate(&Selection::all().filter("Id == 2"))).unwrap();
    host.resume();
    host.publish(format!("<Batch>{}{}</Batch>", payment(1), payment(2)));
    assert_eq!(host.kinds(), ["no-subscriber"]);
    assert_eq!(
        sorted(site.sink.arrived("out")),
        ["<Pair id='1'/>", "<Pair id='2'/>"]
    );
}

fn a_failed_time_out_can_be_resumed(site: Site) {
    let (host, is_broken) = Count::start(&site, Duration::from_millis(10));
    host.publish(order(1));
    eventually(|| host.kinds() == ["rejected"]);
    assert_eq!((host.resume(), host.kinds().len()), (1, 1));
    is_broken.store(false, Ordering::SeqCst);
    host.resume();
    assert_eq!(
        (host.kinds().len(), site.sink.arrived("out")),
        (0, vec!["<Pair id='0'/>".into()])
    );
}

fn a_loop_that_multiplies_is_stopped(site: Site) {
    struct Double;
    impl Orchestration for Double {
        type State = ();

        fn definition(&self) -> Definition {
            Definition::new("double")
                .receive(Receive::new("order", "BTS.MessageType == 'Order'").activating())
        }

        fn on_message(
            &self,
            (): &mut (),
            message: &Message<'_>,
            step: &mut Step<'_>,
        ) -> Result<Next, BoxError> {
            step.send(message);
            step.send(message);
            Ok(Next::finish())
        }
    }
    let host = Running::start(site.builder(PORTS).orchestration(Double));
    host.publish(order(1));
    let suspended = host.suspended();
    assert!(!suspended.is_empty() && suspended.iter().all(|it| it.legs[0].note.contains("loop")));
}
