//! `[[convoy]]`, through the engine.

use std::io::Write;

use sortyard::Body;
use sortyard::orchestration::Registry;

use crate::support::{PAIR, Rig, app, assert_has, convoy, value};

fn rig(more: &str) -> Rig {
    Rig::new(more, Registry::new())
}

fn batch(key: &str, items: &str) -> String {
    format!("<Batch><Head>{key}</Head><Items>{items}</Items></Batch> -> out")
}

#[test]
fn early_late_and_surplus_followers_are_refused_with_the_key() {
    let mut rig = rig(&convoy("pair", PAIR));
    let refused =
        |n| format!("<Item k='a' n='{n}'/> -> (no instance of pair waits for Key == 'a')");
    assert_eq!(rig.route("<Item k='a' n='1'/>"), [refused(1)]);
    let early = rig.last();
    assert_has(
        rig.log.outcomes[0].message().explain(),
        "but no instance takes it",
    );
    assert_eq!(rig.route("<Open k='a'/>"), ["<Open k='a'/> -> pair"]);
    assert_eq!(
        rig.route("<Item k='a' n='2'/>"),
        [
            "<Item k='a' n='2'/> -> pair",
            &batch("a", "<Open k='a'/><Item k='a' n='2'/>")
        ]
    );
    assert_eq!(rig.route("<Item k='a' n='3'/>"), [refused(3)]);

    rig.route("<Open k='a'/>");
    assert_eq!(
        rig.publish(&early)[1],
        batch("a", "<Open k='a'/><Item k='a' n='1'/>")
    );
    assert!(rig.engine.instances().is_empty());
}

#[test]
fn the_envelope_routes_on_the_set_and_is_not_split_again() {
    let more = "[[send]]\nname = 'seven'\nfilter = \"N == 7 and Sortyard.Sender == 'pair'\"";
    let mut rig = rig(&(convoy("pair", PAIR).replace("['Key']", "['N', 'Key']") + more));
    rig.route("<Open k='a&amp;' n='07'/>");
    assert_has(
        &rig.route("<Item k='a&amp;' n='8'/>")[0],
        "waits for Key == 'a&' and N == '8'",
    );
    let lines = rig.route("<Item k='a&amp;' n='7'/>");
    assert_eq!(lines.len(), 2);
    assert!(
        lines[1].starts_with("<Batch><Head>a&amp;</Head>") && lines[1].ends_with("-> out, seven")
    );
    assert!(
        !rig.last()
            .context()
            .is_promoted("BTS.InterchangeSequenceNumber")
    );
}

#[test]
fn keys_are_exact_even_if_filters_are_not() {
    let mut rig = rig(&convoy(
        "pair",
        &format!(
            "{}compare = 'sql'",
            PAIR.to_lowercase()
                .replace("bts.messagetype", "BTS.MessageType")
        ),
    ));
    assert_eq!(rig.route("<Open k='a'/>"), ["<Open k='a'/> -> pair"]);
    for other in ["<Item k='A'/>", "<Item k='a '/>"] {
        assert_has(&rig.route(other)[0], "no instance of pair");
    }
}

#[test]
fn the_values_of_a_key_do_not_run_together() {
    let mut rig = rig(&convoy("pair", PAIR).replace("['Key']", "['Key', 'N', 'Amount']"));
    rig.route("<Open k='a1' n='2' d='12.50'/>");
    assert_has(
        &rig.route("<Item k='a' n='12' d='12.5'/>")[0],
        "no instance",
    );
    assert_eq!(rig.route("<Item k='a1' n='+2' d='+012.5'/>").len(), 2);
}

#[test]
fn with_no_follow_every_message_may_be_the_first() {
    let mut rig = rig(&convoy("three", "start = 'exists Key'\ncount = 3"));
    let input: String = (1..=7).map(|n| format!("<Item n='{n}'/>")).collect();
    let lines = rig.route(&format!(
        "<Batch><Head>a</Head><Items>{input}</Items></Batch>"
    ));
    assert_eq!(lines.len(), 9);
    // Its own envelope has a `Key` too, and does not join the next convoy.
    assert_eq!(
        lines[7],
        batch("a", "<Item n='4'/><Item n='5'/><Item n='6'/>")
    );
    assert_eq!(rig.engine.instances()[0].held(), 1);
}

#[test]
fn until_completes_it_whether_or_not_the_message_follows() {
    let keys = PAIR.replace(
        "count = 2",
        "until = \"BTS.MessageType == 'Close' or N == 0\"",
    );
    let mut rig = rig(&convoy("run", &keys));
    for xml in [
        "<Open k='a'/>",
        "<Open k='b'/>",
        "<Item k='a'/>",
        "<Item k='a'/>",
    ] {
        assert_eq!(rig.route(xml).len(), 1);
    }
    assert_eq!(
        rig.route("<Close k='a'/>")[1],
        batch("a", "<Open k='a'/><Item k='a'/><Item k='a'/><Close k='a'/>")
    );
    assert_eq!(
        rig.route("<Item k='b' n='0'/>")[1],
        batch("b", "<Open k='b'/><Item k='b' n='0'/>")
    );
    assert_eq!(
        rig.route("<Open k='c' n='0'/>")[1],
        batch("c", "<Open k='c' n='0'/>")
    );
}

#[test]
fn each_takes_one_of_each_in_any_order() {
    let each = r#"each = ["BTS.MessageType == 'Open'", "BTS.MessageType == 'Item'", "BTS.MessageType == 'Close'"]"#;
    let mut rig = rig(&convoy("all", each));
    let messages = ["<Open k='a'/>", "<Item k='a'/>", "<Close k='a'/>"];
    for order in [
        [0, 1, 2],
        [0, 2, 1],
        [1, 0, 2],
        [1, 2, 0],
        [2, 0, 1],
        [2, 1, 0],
    ] {
        let [first, second, third] = order.map(|at| messages[at]);
        rig.route(first);
        assert_has(&rig.route(first)[0], "would start a second instance");
        rig.route(second);
        assert_eq!(
            rig.route(third)[1],
            batch("a", &[first, second, third].concat())
        );
    }
}

#[test]
fn a_time_out_runs_from_the_first_message_and_suspends_them_all() {
    let mut rig = rig(&convoy("three", &PAIR.replace("count = 2", "count = 3")));
    rig.route("<Open k='a'/>");
    assert!(rig.advance_to(59).is_empty());
    rig.route("<Item k='a'/>");
    let reason = "suspended: three gave up for Key == 'a': it timed out with 2 of 3 messages";
    assert_eq!(
        rig.advance_to(60),
        [
            format!("<Open k='a'/> {reason}"),
            format!("<Item k='a'/> {reason}")
        ]
    );
    assert!(rig.engine.instances().is_empty() && rig.engine.next_deadline().is_none());

    assert_has(
        &rig.resume(1)[0],
        "suspended: no instance of three waits for Key == 'a'",
    );
    assert!(rig.resume(0).is_empty() && rig.resume(1).is_empty());
    assert_eq!(rig.route("<Item k='a'/>").len(), 2);
}

#[test]
fn a_copy_at_a_send_port_does_not_hide_a_stray() {
    let audit = "[[send]]\nname = 'audit'\nfilter = 'true'";
    let mut rig = rig(&(convoy("pair", PAIR) + audit));
    assert_eq!(
        rig.route("<Item k='a'/>"),
        [
            "<Item k='a'/> -> audit",
            "<Item k='a'/> suspended: no instance of pair waits for Key == 'a'"
        ]
    );
    assert_has(
        &rig.route("<Open/>")[1],
        "would start pair, but has no Key to correlate on",
    );
}

#[test]
fn a_follower_that_one_convoy_takes_is_no_stray_for_another() {
    let small = convoy("small", &PAIR.replace("'Open'", "'Open' and N < 10"));
    let large = convoy("large", &PAIR.replace("'Open'", "'Open' and N >= 10"));
    let mut rig = rig(&(small + &large));
    rig.route("<Open k='a' n='10'/>");
    assert_eq!(rig.route("<Item k='a'/>")[0], "<Item k='a'/> -> large");
    assert!(rig.log.suspensions.is_empty());
}

#[test]
fn a_port_that_routes_failures_reports_a_refused_follower() {
    let more = "[[receive]]\nname = 'in'\nroute_failed = true\n\
                [[send]]\nname = 'errors'\nfilter = 'exists ErrorReport.ErrorType'";
    let mut rig = rig(&(convoy("pair", PAIR) + more));
    assert_has(&rig.route("<Item k='a'/>")[0], "-> errors(no instance");
    let failed = rig.log.outcomes[0].delivery().unwrap();
    assert_has(value(failed, "ErrorReport.Description"), "Key == 'a'");
    assert!(!rig.log.outcomes[0].is_routed() && !failed.context().is_promoted("Key"));
}

#[test]
fn one_convoy_can_gather_the_envelopes_of_another() {
    let outer = convoy("outer", "start = \"Sortyard.Sender == 'inner'\"\ncount = 2");
    let inner = convoy("inner", "start = \"BTS.MessageType == 'Item'\"\ncount = 1");
    let mut rig = rig(&(outer + &inner));
    rig.route("<Item k='a'/>");
    let one = batch("a", "<Item k='a'/>").replace(" -> out", "");
    assert_eq!(rig.route("<Item k='a'/>")[2], batch("a", &one.repeat(2)));
}

#[test]
fn messages_that_cannot_be_wrapped_are_suspended() {
    let more = "[[receive]]\nname = 'in'\npipeline = 'pass-through'";
    let keys = convoy("two", "start = 'true'\ncount = 2").replace("'Key'", "'BTS.ReceivePortName'");
    let mut rig = rig(&(keys + more));
    rig.route("%PDF <1");
    let lines = rig.route("%PDF <2");
    assert_has(&lines[1], "%PDF <1 suspended: two gave up");
    assert_has(&lines[2], "its envelope cannot be made");
    assert!(lines.len() == 3 && rig.engine.instances().is_empty());
}

#[test]
fn closing_gives_back_what_is_held_in_order_of_arrival() {
    let mut rig = rig(&convoy("many", "start = 'exists N'\ncount = 99"));
    let messages: Vec<_> = (0..40)
        .map(|n| format!("<Item k='{}' n='{n}'/>", n % 7))
        .collect();
    for xml in &messages {
        rig.route(xml);
    }
    let lines = rig.close();
    assert!(
        lines
            .iter()
            .map(|line| line.split_once(" suspended: still open").unwrap().0)
            .eq(&messages)
    );
    assert!(rig.engine.instances().is_empty());
}

#[test]
fn open_convoys_go_on_under_a_reloaded_app() {
    let mut rig = rig(&convoy("pair", &PAIR.replace("count = 2", "count = 9")));
    rig.route("<Open k='a'/>");
    let closes = convoy(
        "closes",
        "start = \"BTS.MessageType == 'Close'\"\ncount = 1",
    );
    let mut renumbered = app(&(closes + &convoy("pair", PAIR)));
    renumbered.properties.reverse();
    rig.engine.reload(renumbered).unwrap();
    assert_eq!(
        rig.route("<Item k='a'/>")[1],
        batch("a", "<Open k='a'/><Item k='a'/>")
    );
    assert_eq!(rig.route("<Close k='a'/>")[1], batch("a", "<Close k='a'/>"));

    // What a convoy that is gone still holds comes back when the engine closes.
    rig.route("<Open k='b'/>");
    rig.engine.reload(app("")).unwrap();
    assert_has(
        &rig.advance_to(60)[0],
        "no orchestration or convoy named pair",
    );
    assert_has(&rig.close()[0], "<Open k='b'/> suspended");
}

#[test]
fn a_small_held_message_does_not_need_its_file() {
    let mut rig = rig(&convoy("pair", PAIR));
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(b"<Open k='a'/>").unwrap();
    let input = Body::from_file(file.try_clone().unwrap()).unwrap();
    let mut reader = rig.engine.router().worker();
    let mut reading = reader.receive().route_body(&input).unwrap();
    rig.worker
        .dispatch(reading.next().unwrap().unwrap(), rig.now, |_| {});
    file.set_len(0).unwrap();
    assert_eq!(
        rig.route("<Item k='a'/>")[1],
        batch("a", "<Open k='a'/><Item k='a'/>")
    );
}
