use sortyard::context::Part;
use sortyard::router::MessageBuilder;
use sortyard::{ErrorKind, Message, Router};

use crate::{body, one, receive, router, sent};

const APP: &str = r#"
namespaces.p = "urn:p"

[properties]
Total = "decimal"
Sku = { type = "string", many = true }
Note = { type = "string", base = "context" }
Token = { type = "string", base = "context", sensitive = true }
Mime = { type = "string", base = "part" }

[[message]]
root = "p:Order"
promote = { State = "To/@state", Total = "Total", Sku = "Item/@sku", Shop = "Shop", Gift = "Gift" }
distinguish = ["To/Zip", "Total"]

[[message]]
root = "Receipt"
promote = { Shop = "Shop", Total = "Paid" }

[[message]]
root = "Batch"
body = "."
promote = { Shop = "@shop" }
distinguish = ["@run"]

[[send]]
name = "west"
filter = "State == 'OR'"
"#;

const ORDER: &str = "<?xml version='1.0'?>\n<x:Order xmlns:x='urn:p'><To state='WA'><Zip>98052</Zip></To>\
                     <!-- kept --><Item sku='A'>&#49;</Item><Item sku='B'/><Shop/><Total>10.00</Total></x:Order>";

fn order(router: &Router) -> Message<'static> {
    one(router, ORDER, &[("Note", "n"), ("Token", "t")])
}

/// The app's properties as `name=value` if promoted or `name~value` if written, then the fields.
fn shown(message: &Message<'_>) -> String {
    let context = message.context();
    let own = context.entries().filter(|entry| !entry.id.is_system());
    let mut values: Vec<String> = own
        .map(|e| format!("{}{}{}", e.key, if e.promoted { '=' } else { '~' }, e.value))
        .collect();
    values.sort();
    values.extend(
        context
            .fields()
            .map(|(name, value)| format!("[{name}={value}]")),
    );
    values.join(" ")
}

#[test]
fn a_copied_context_arrives_written_and_the_body_promotes_afresh() {
    let router = router(APP);
    let old = order(&router);
    let from_body = "Shop= Sku=A Sku=B State=WA Total=10 [To.Zip=98052] [Total=10.00]";
    let bare = router.edit(&old).build().unwrap();
    assert_eq!(
        (shown(&bare), body(&bare), bare.interchange()),
        (from_body.into(), ORDER.into(), None)
    );
    assert_ne!(bare.id(), old.id());

    let copy = router.edit(&old).copy_context().build().unwrap();
    assert_eq!(
        shown(&copy),
        "Note~n Shop= Sku=A Sku=B State=WA Token~t Total=10 [To.Zip=98052] [Total=10.00]"
    );
    assert_eq!(copy.interchange(), old.interchange());
    assert!(copy.context().is_promoted("BTS.MessageType"));
    assert!(!copy.context().is_promoted("BTS.InterchangeSequenceNumber"));

    let single = router.edit(&old).copy("Note").build().unwrap();
    assert_eq!(shown(&single), format!("Note~n {from_body}"));
}

#[test]
fn setting_a_property_a_field_or_a_path_changes_body_and_context_alike() {
    type Step = fn(MessageBuilder<'_>) -> MessageBuilder<'_>;
    type Swap = (&'static str, &'static str);
    let router = router(APP);
    let old = order(&router);
    let cases: [(Step, Swap, &[Swap]); 9] = [
        (
            |m| m.promote("State", "O'R"),
            ("'WA'", "'O&apos;R'"),
            &[("State=WA", "State=O'R")],
        ),
        (
            |m| m.write("State", "OR"),
            ("'WA'", "'OR'"),
            &[("State=WA", "State~OR")],
        ),
        (|m| m.remove("State"), ("'WA'", "''"), &[("State=WA ", "")]),
        (
            |m| m.set("To/@state", ""),
            ("'WA'", "''"),
            &[("State=WA", "State=")],
        ),
        (
            |m| m.set_field("To.Zip", "<1>"),
            ("98052", "&lt;1&gt;"),
            &[("98052", "<1>")],
        ),
        (
            |m| m.set_field("Total", "7.50"),
            ("10.00", "7.50"),
            &[("10.00", "7.50"), ("=10", "=7.5")],
        ),
        (
            |m| m.promote("Total", 3).set("/p:Order/Total", ""),
            ("10.00", ""),
            &[("10.00", ""), ("Total=10 ", "")],
        ),
        (
            |m| m.promote_all("Sku", ["A", "C"]),
            ("'B'", "'C'"),
            &[("Sku=B", "Sku=C")],
        ),
        (
            |m| m.set("//Item[2]/@sku", "C"),
            ("'B'", "'C'"),
            &[("Sku=B", "Sku=C")],
        ),
    ];
    for (step, (before, after), changes) in cases {
        let new = step(router.edit(&old).copy_context()).build().unwrap();
        assert_eq!(body(&new), ORDER.replace(before, after));
        let expected = changes
            .iter()
            .fold(shown(&old), |text, (from, to)| text.replace(from, to));
        assert_eq!(shown(&new), expected);
    }
    assert_eq!(body(&old), ORDER);
}

#[test]
fn any_run_of_edits_leaves_what_receiving_the_body_would_find() {
    let router = router(APP);
    for seed in 0..200 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut message = one(&router, ORDER, &[]);
        for _ in 0..3 {
            let mut builder = router.edit(&message).copy_context();
            for _ in 0..rng.u8(..4) {
                let (text, number) = (
                    rng.choice(["", "a", "<&\"'>", "\r\n"]).unwrap(),
                    rng.choice(["1", "2.50"]).unwrap(),
                );
                builder = match rng.u8(..7) {
                    0 => builder.promote("State", text),
                    1 => builder.promote("Shop", text),
                    2 => builder.promote("Total", number),
                    3 => builder.promote_all("Sku", [text, number]),
                    4 => builder.set_field("To.Zip", text),
                    5 => builder.set("Total", rng.choice(["", number]).unwrap()),
                    _ => builder.set(rng.choice(["//@*", "Shop", "To/*"]).unwrap(), text),
                };
            }
            message = builder.build().unwrap();
            assert_eq!(
                shown(&message),
                shown(&one(&router, body(&message), &[])),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_new_body_is_typed_afresh_and_filled_when_sent() {
    let router = router(APP);
    let batch =
        "<Batch shop='Oslo' run='4'><Order xmlns='urn:p'><Total xmlns=''>5</Total></Order></Batch>";
    let [record] = receive(&router, batch, &[]).try_into().unwrap();
    let receipt = router
        .edit(&record)
        .copy_context()
        .body("<Receipt><Shop/><Paid>4</Paid></Receipt>")
        .build()
        .unwrap();
    assert_eq!(receipt.message_type(), Some("Receipt"));
    assert_eq!(shown(&receipt), "Shop~Oslo Total=4 [run=4]");
    assert_eq!(
        sent(&router, "west", &receipt),
        "<Receipt><Shop>Oslo</Shop><Paid>4</Paid></Receipt>"
    );

    let latin = b"<?xml version='1.0' encoding='latin1'?><Receipt><Shop>\xC5</Shop></Receipt>";
    let converted = router.new_message(&latin[..]).build().unwrap();
    assert_eq!(
        body(&converted),
        "<?xml version='1.0' encoding='UTF-8'?><Receipt><Shop>Å</Shop></Receipt>"
    );
}

#[test]
fn only_a_promoted_value_routes_the_new_message() {
    let router = router(APP);
    let old = order(&router);
    let routes = |builder: MessageBuilder| {
        router
            .worker()
            .publish(&builder.build().unwrap())
            .unwrap()
            .is_routed()
    };
    assert!(routes(router.edit(&old).promote("State", "OR")));
    assert!(routes(router.edit(&old).set("To/@state", "OR")));
    assert!(!routes(router.edit(&old).write("State", "OR")));
}

#[test]
fn what_would_part_body_from_context_is_refused() {
    let router = router(APP);
    let old = order(&router);
    let edit = || router.edit(&old);
    for (builder, says) in [
        (
            edit().promote("Gift", "yes"),
            "Gift stands for Gift, which the body lacks",
        ),
        (
            edit().promote_all("Sku", ["A"]),
            "given 1 values, but the body has 2",
        ),
        (edit().set("Nope", "x"), "Nope selects nothing"),
        (edit().set("To/..", "x"), "parent step"),
        (edit().set("Total", "lots"), "Total: "),
        (edit().set("Shop", &"x".repeat(257)), "257 characters"),
        (edit().set("Shop", "\u{1}"), "U+0001"),
        (edit().set_field("To.Zap", "x"), "did you mean To.Zip?"),
        (
            edit().write("BTS.MessageType", "x"),
            "follows from the body",
        ),
        (
            edit().promote("Token", "x").write("Note", "fine"),
            "sensitive",
        ),
        (edit().write("Mime", "x"), "set it on the part"),
        (
            edit().write_part(Part::BODY, "Note", "x"),
            "belongs to the whole message",
        ),
        (edit().write_part("nope", "Mime", "x"), "no part nope"),
        (
            edit().remove_part(Part::BODY),
            "no part body that can be removed",
        ),
    ] {
        let error = builder.build().unwrap_err();
        assert!(error.message().contains(says), "{error}");
    }
    assert_eq!(
        edit().body("<a>").build().unwrap_err().kind(),
        ErrorKind::IllFormed
    );
}

#[test]
fn parts_travel_unread_with_their_own_properties() {
    let router = router(APP);
    let old = order(&router);
    assert!(old.parts().map(|part| part.name()).eq([Part::BODY]));
    let with_parts = router
        .edit(&old)
        .part("scan", &b"\xFF\xD8 not XML"[..])
        .part("other", "<Receipt><Shop>unread</Shop></Receipt>")
        .write_part("scan", "Mime", "image/jpeg")
        .write_part(Part::BODY, "Mime", "text/xml")
        .build()
        .unwrap();
    assert_eq!(with_parts.context().get("Mime"), None);
    assert_eq!(with_parts.context().get("Shop").unwrap().to_string(), "");

    let edited = router
        .edit(&with_parts)
        .promote("State", "OR")
        .remove_part("other")
        .build()
        .unwrap();
    let published = Message::to_static(router.worker().publish(&edited).unwrap().message());
    let parts: Vec<_> = published
        .parts()
        .map(|part| (part.name(), part.get("Mime").unwrap().to_string()))
        .collect();
    assert_eq!(
        parts,
        [("body", "text/xml".into()), ("scan", "image/jpeg".into())]
    );
    assert_eq!(
        &*published.part("scan").unwrap().body().bytes().unwrap(),
        b"\xFF\xD8 not XML"
    );
    assert_eq!(with_parts.parts().count(), 3);
}

#[test]
fn an_untyped_body_is_never_read() {
    let router = router(APP);
    let bytes = router
        .new_message("not XML")
        .untyped()
        .promote("State", "OR")
        .build()
        .unwrap();
    let copy = router.edit(&bytes).copy_context().build().unwrap();
    assert_eq!(
        (copy.message_type(), shown(&copy), body(&copy)),
        (None, "State~OR".into(), "not XML".into())
    );
}

#[test]
fn a_clone_and_an_unchanged_body_copy_no_bytes() {
    let router = router(APP);
    let old = order(&router);
    assert_eq!(
        allocation_counter::measure(|| drop(old.clone())).count_total,
        0
    );
    let new = router.edit(&old).write("Note", "x").build().unwrap();
    assert!(std::ptr::eq(
        old.body().as_slice().unwrap(),
        new.body().as_slice().unwrap()
    ));
}
