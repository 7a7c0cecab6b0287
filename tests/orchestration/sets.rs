//! What sends and receives do with correlation sets.

use sortyard::context::Value;
use sortyard::orchestration::{Definition, Next, Receive, Registry, Step};
use sortyard::{Message, Router};

use crate::support::{Rig, assert_has, keyed, of, script, value, xml};

/// Runs `act` on `<Open k='a'/>`, in an orchestration that also has the set `talk`.
fn open(act: fn(&Message, &mut Step)) -> (Rig, Vec<String>) {
    let definition = keyed("o").correlation("talk", ["Token", "N"]);
    let mut rig = Rig::with(script(definition, move |_, message, step| {
        act(message.unwrap(), step);
        Ok(Next::finish())
    }));
    let lines = rig.route("<Open k='a'/>");
    (rig, lines)
}

fn with_token(router: &Router, body: &'static str, token: &str) -> Message<'static> {
    router
        .new_message(body)
        .write("Token", token)
        .build()
        .unwrap()
}

#[test]
fn a_send_with_no_set_leaves_written_properties_written() {
    let (rig, _) = open(|_, step| _ = step.send(&with_token(step.router(), "<Out/>", "t")));
    assert_eq!(value(&rig.last(), "Token"), "t");
    assert!(!rig.last().context().is_promoted("Token"));
}

#[test]
fn an_initialising_send_promotes_and_a_following_one_fills_in() {
    let (rig, lines) = open(|_, step| {
        step.send(&with_token(step.router(), "<Out n='5'/>", "t"))
            .initialising("talk");
        assert_eq!(step.value("talk", "N"), Some(Value::Int(5)));
        step.send(&xml(step, "<Out k=''/>"))
            .following("talk")
            .following("key");
    });
    assert_eq!(lines.len(), 3);
    assert!(rig.log.outcomes[1].message().context().is_promoted("Token"));
    for (property, expected) in [("Token", "t"), ("N", "5"), ("Key", "a")] {
        assert_eq!(value(&rig.last(), property), expected);
        assert!(rig.last().context().is_promoted(property));
    }
    let mut sent = Vec::new();
    rig.engine
        .router()
        .assemble("out", &rig.last(), &mut sent)
        .unwrap();
    assert_eq!(sent, b"<Out k='a'/>");
}

#[test]
fn a_mistake_with_a_set_fails_the_step_and_nothing_is_sent() {
    type Mistake = fn(&Message, &mut Step);
    let cases: [(Mistake, &str); 6] = [
        (
            |_, step| _ = step.send(&xml(step, "<Out k='b'/>")).following("key"),
            "where Key is 'a', but its message has 'b'",
        ),
        (
            |_, step| _ = step.send(&xml(step, "<Out k='a'/>")).initialising("key"),
            "is initialised once, and already has Key == 'a'",
        ),
        (
            |_, step| _ = step.send(&xml(step, "<Out n='1'/>")).initialising("talk"),
            "there is no value for Token",
        ),
        (
            |_, step| _ = step.send(&xml(step, "<Out/>")).following("talk"),
            "before it is initialised",
        ),
        (
            |_, step| _ = step.send(&xml(step, "<Out/>")).following("tlak"),
            "did you mean talk?",
        ),
        (
            |_, step| _ = step.send(&xml(step, "<Out/>")).to("uot"),
            "there is no send port uot; did you mean out?",
        ),
    ];
    for (act, reason) in cases {
        let (rig, lines) = open(act);
        assert_has(&lines[1], reason);
        assert_eq!((lines.len(), rig.log.outcomes.len()), (2, 1));
    }
}

#[test]
fn a_set_can_be_assigned_directly() {
    let definition = Definition::new("o")
        .correlation("next", ["N", "Key"])
        .receive(of("Open").activating())
        .receive(of("Item").following("next"));
    let mut rig = Rig::with(script(definition, |_, _, step| {
        if step.receive() == Some("Item") {
            return Ok(Next::finish());
        }
        assert_has(
            step.assign("next", [("N", "x")]).unwrap_err(),
            "is not an int",
        );
        assert_has(
            step.assign("next", [("N", 8)]).unwrap_err(),
            "no value for Key",
        );
        assert_has(
            step.assign("next", [("Token", "t")]).unwrap_err(),
            "not in the set",
        );
        step.assign("next", [("N", "8"), ("Key", "z")])?;
        Ok(Next::wait(["Item"]))
    }));
    assert_eq!(rig.route("<Open/>"), ["<Open/> -> o"]);
    assert_has(&rig.route("<Item k='z' n='7'/>")[0], "no instance");
    assert_eq!(
        rig.route("<Item k='z' n='8'/>"),
        ["<Item k='z' n='8'/> -> o"]
    );
}

#[test]
fn a_set_may_have_any_number_of_properties() {
    let properties = [
        "Key",
        "N",
        "Amount",
        "BTS.MessageType",
        "BTS.InterchangeSequenceNumber",
    ];
    let definition = Definition::new("o")
        .correlation("all", properties)
        .receive(of("Item").activating().following("all"));
    let mut rig = Rig::with(script(definition, |_, _, _| Ok(Next::wait(["Item"]))));
    for amount in ["1", "1.0", "2"] {
        rig.route(&format!("<Item k='a' n='1' d='{amount}'/>"));
    }
    assert_eq!(rig.engine.instances().len(), 2);
}

#[test]
fn a_following_receive_can_initialise_a_second_set() {
    let definition = Definition::new("o")
        .correlation("key", ["Key"])
        .correlation("number", ["N"])
        .receive(of("Open").activating().initialising("key"))
        .receive(of("Item").following("key").initialising("number"))
        .receive(of("Close").following("number"));
    let mut rig = Rig::with(script(definition, |_, _, step| {
        Ok(match step.receive() {
            Some("Open") => Next::wait(["Item"]),
            Some("Item") => Next::wait(["Close"]),
            _ => Next::finish(),
        })
    }));
    for xml in ["<Open k='a'/>", "<Item k='a' n='1'/>", "<Open k='b'/>"] {
        assert_eq!(rig.route(xml), [format!("{xml} -> o")]);
    }
    assert_has(
        &rig.route("<Item k='a' n='2'/>")[0],
        "waits for `Close`, not for this message",
    );
    assert_has(
        &rig.route("<Item k='b' n='1'/>")[1],
        "another instance already has N == '1'",
    );
    assert_eq!(rig.route("<Close n='1'/>"), ["<Close n='1'/> -> o"]);
    // Both of the first instance's keys are free now.
    assert!(rig.resume(0).is_empty());
    assert_eq!(rig.route("<Open k='a'/>"), ["<Open k='a'/> -> o"]);
}

#[test]
fn a_written_value_does_not_reach_an_instance() {
    let definition = Definition::new("o")
        .correlation("talk", ["Token"])
        .receive(of("Open").activating().initialising("talk"))
        .receive(of("Item").following("talk"));
    let mut rig = Rig::with(script(definition, |_, _, _| Ok(Next::wait(["Item"]))));
    let router = rig.engine.router().clone();
    assert_eq!(
        rig.publish(&with_token(&router, "<Open/>", "t")),
        ["<Open/> -> o"]
    );
    assert_eq!(
        rig.publish(&with_token(&router, "<Item/>", "t")),
        ["<Item/> -> "]
    );
    let promoted = router
        .new_message("<Item/>")
        .promote("Token", "t")
        .build()
        .unwrap();
    assert_eq!(rig.publish(&promoted), ["<Item/> -> o"]);
}

#[test]
fn a_message_that_no_instance_wants_still_reaches_a_port() {
    let port = "[[send]]\nname = 'items'\nfilter = \"BTS.MessageType == 'Item'\"";
    let waiter = script(keyed("o"), |_, _, _| Ok(Next::wait(["Item"])));
    let mut rig = Rig::new(port, Registry::new().with(waiter));
    assert_eq!(rig.route("<Item k='a'/>"), ["<Item k='a'/> -> items"]);
    rig.route("<Open k='a'/>");
    assert_eq!(rig.route("<Item k='a'/>"), ["<Item k='a'/> -> items, o"]);
}

#[test]
fn a_set_can_be_handed_to_another_orchestration() {
    let front = Definition::new("front")
        .correlation("talk", ["Token"])
        .receive(of("Open").activating());
    let front = script(front, |_, message, step| {
        step.send(&with_token(step.router(), "<Item/>", "t"))
            .initialising("talk");
        step.send(message.unwrap())
            .following("talk")
            .handing_to("back");
        Ok(Next::finish())
    });
    let back = Definition::new("back")
        .correlation("talk", ["Token"])
        .receive(Receive::handed("work").initialising("talk"))
        .receive(of("Item").following("talk"));
    let back = script(back, |_, _, step| {
        Ok(match step.receive() {
            Some("work") => Next::wait(["Item"]),
            _ => Next::finish(),
        })
    });
    let mut rig = Rig::new("", Registry::new().with(front).with(back));
    assert_eq!(
        rig.route("<Open/>"),
        ["<Open/> -> front", "<Open/> -> back", "<Item/> -> back"]
    );
}

#[test]
fn a_forwarded_message_does_not_come_back_by_its_port() {
    let more = "[[receive]]\nname = 'in'\n[[send]]\nname = 'archive'";
    let definition = Definition::new("o")
        .receive(Receive::new("any", "BTS.ReceivePortName == 'in'").activating());
    let forward = script(definition, |_, message, step| {
        step.send(message.unwrap()).to("archive");
        Ok(Next::finish())
    });
    let mut rig = Rig::new(more, Registry::new().with(forward));
    assert_eq!(
        rig.route("<Open k='a'/>"),
        ["<Open k='a'/> -> o", "<Open k='a'/> -> archive"]
    );
    assert!(rig.last().context().is_promoted("Key"));
    assert_ne!(rig.last().id(), rig.log.outcomes[0].message().id());
}

#[test]
fn a_response_finds_the_caller_of_a_two_way_port() {
    let definition = Definition::new("o")
        .correlation("caller", ["BTS.EpmRRCorrelationToken"])
        .receive(of("Open").activating().initialising("caller"));
    let mut rig = Rig::with(script(definition, |_, _, step| {
        let response = step
            .router()
            .new_message("<Close/>")
            .promote("BTS.RouteDirectToTP", true);
        step.send(&response.build()?).following("caller");
        Ok(Next::finish())
    }));
    let router = rig.engine.router().clone();
    let waiting = "BTS.EpmRRCorrelationToken == 'c7' and BTS.RouteDirectToTP == true";
    router.subscribe("caller", waiting).unwrap();
    let request = router
        .new_message("<Open/>")
        .promote("BTS.EpmRRCorrelationToken", "c7");
    assert_eq!(
        rig.publish(&request.build().unwrap()),
        ["<Open/> -> o", "<Close/> -> caller"]
    );
}
