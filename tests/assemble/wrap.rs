use sortyard::app::{MessageType, SendPort};
use sortyard::xml::XPath;
use sortyard::{App, ErrorKind, LoadError, Message, Router};

use crate::{body, bytes, load_error, one, receive, router, sent};

const APP: &str = r#"
allow_unknown = true
namespaces = { e = "urn:e", h = "urn:h&'" }
properties.Sku = { type = "string", many = true }

[[message]]
root = "Order"
promote = { Shop = "Shop", Sku = "Sku" }

[[message]]
root = "e:Inner"
body = "e:Body"
promote = { 'BTS.MessageType' = "e:Head/h:Type", Shop = "e:Head/Shop", Id = "@h:id" }

[[message]]
root = "Outer"
name = "Acme.Outer"
body = "."
promote = { Shop = "@shop" }

[[message]]
root = "Odd"
body = "In/Box[@n='1']"
promote = { Shop = "Party[@role='seller']/*:Name", Id = "Line[2]/@xml:lang", Sku = "Skus/Sku" }

[[send]]
name = "plain"

[[send]]
name = "nested"
envelope = ["Outer", "e:Inner"]
charset = "us-ascii"
"#;

const INNER: &str = r#"<ns0:Inner xmlns:ns0="urn:e" xmlns:ns1="urn:h&amp;&apos;" ns1:id="">"#;

fn templated(template: &str) -> Result<Router, LoadError> {
    let mut envelope = MessageType::new("urn:e#Env")
        .body("*:Body")
        .promote("Shop", "*:Shop");
    envelope.template = Some(template.into());
    let mut port = SendPort::new("out");
    port.pipeline.envelopes.push("urn:e#Env".into());
    let mut app = App::new().message(envelope).send(port);
    app.allow_unknown = true;
    Router::new(app)
}

#[test]
fn envelopes_nest_and_each_header_is_filled() {
    let router = router(APP);
    let order = one(&router, "<Order><Shop/></Order>", &[("Shop", "Å&B")]);
    assert_eq!(
        sent(&router, "nested", &order),
        format!(
            "<?xml version=\"1.0\" encoding=\"US-ASCII\"?><Outer shop=\"&#xC5;&amp;B\">{INNER}<ns0:Head>\
             <ns1:Type>Order</ns1:Type><Shop>&#xC5;&amp;B</Shop></ns0:Head><ns0:Body>\
             <Order><Shop>&#xC5;&amp;B</Shop></Order></ns0:Body></ns0:Inner></Outer>"
        )
    );
}

#[test]
fn what_is_wrapped_splits_back_into_the_same_messages() {
    let router = router(APP);
    let orders = ["Oslo", "Rome"].map(|shop| {
        one(
            &router,
            format!("<Order><Shop>{shop}</Shop></Order>"),
            &[("Id", "7")],
        )
    });
    let inner = router.wrap("e:Inner", &orders).unwrap();
    assert_eq!(inner.message_type(), Some("urn:e#Inner"));
    assert!(inner.context().is_promoted("Shop") && inner.context().is_promoted("Id"));
    let outer = router.wrap("Acme.Outer", [&inner, &orders[1]]).unwrap();

    let back = receive(&router, body(&outer), &[]);
    let value =
        |message: &Message, name| message.context().get(name).map(|value| value.to_string());
    let values: Vec<_> = back
        .iter()
        .map(|order| (value(order, "Shop").unwrap(), value(order, "Id")))
        .collect();
    let id = Some("7".to_owned());
    assert_eq!(
        values,
        [
            ("Oslo".into(), id.clone()),
            ("Rome".into(), id),
            ("Rome".into(), None)
        ]
    );
}

#[test]
fn a_made_envelope_satisfies_its_own_paths() {
    let router = router(APP);
    let order = one(
        &router,
        "<Order><Sku>A</Sku><Sku>B</Sku></Order>",
        &[("Shop", "Oslo"), ("Id", "nb")],
    );
    assert_eq!(
        body(&router.wrap("Odd", [order]).unwrap()),
        "<Odd><Party role=\"seller\"><Name>Oslo</Name></Party><Line/><Line xml:lang=\"nb\"/>\
         <Skus><Sku>A</Sku><Sku>B</Sku></Skus><In><Box n=\"1\"><Order><Sku>A</Sku><Sku>B</Sku></Order></Box></In></Odd>"
    );
    let nothing: [Message; 0] = [];
    assert_eq!(
        body(&router.wrap("Outer", nothing).unwrap()),
        "<Outer shop=\"\"></Outer>"
    );
}

#[test]
fn a_child_loses_its_prolog_and_keeps_its_namespaces() {
    let template = |shop, inside| {
        format!(
            "<?xml version='1.0'?>\n<Env xmlns='urn:e'><Shop>{shop}</Shop><Body>\n{inside}</Body><End/></Env>"
        )
    };
    let router = templated(&template("", "")).unwrap();
    for (child, embedded) in [
        ("<a><b/></a>", "<a xmlns=\"\"><b/></a>"),
        (
            "<p:a xmlns:p='u'><b/></p:a>",
            "<p:a xmlns=\"\" xmlns:p='u'><b/></p:a>",
        ),
        ("<p:a xmlns:p='u' xmlns=''/>", "<p:a xmlns:p='u' xmlns=''/>"),
        ("<a xmlns='u'/>", "<a xmlns='u'/>"),
        (
            "\u{feff}<?xml version='1.0'?>\n<!DOCTYPE a SYSTEM 'a>.dtd' [<!-- ]> -->]>\n<!--c--><?pi?><a/>",
            "<!--c--><?pi?><a xmlns=\"\"/>",
        ),
    ] {
        let message = one(&router, child, &[("Shop", "Oslo")]);
        assert_eq!(sent(&router, "out", &message), template("Oslo", embedded));
    }
}

#[test]
fn a_template_is_checked_at_load() {
    for (template, says) in [
        ("<Env xmlns='urn:e'><Body></Env>", "cannot be read: line 1"),
        ("<Env><Body/></Env>", "another root"),
        ("<Env xmlns='urn:e'/>", "no body element *:Body"),
        (
            "<Env xmlns='urn:e'><Body><Sample/></Body></Env>",
            "<Sample> in its body",
        ),
    ] {
        let error = templated(template).unwrap_err().to_string();
        assert!(error.contains(says), "{error}");
    }
    let error = load_error(
        "message = [{ root = 'E', body = 'B[5000]' }]\nsend = [{ name = 'out', envelope = 'E' }]",
    );
    assert!(error.contains("needs a `template`"), "{error}");
}

#[test]
fn the_context_can_name_the_envelopes() {
    let router = router(APP);
    let spec = |names| one(&router, "<Order/>", &[("XMLNORM.EnvelopeSpecName", names)]);
    let wrapped = sent(
        &router,
        "plain",
        &spec("Acme.Outer, Acme.Schemas, Version=1.0.0.0|Outer"),
    );
    assert_eq!(
        wrapped,
        "<Outer shop=\"\"><Outer shop=\"\"><Order/></Outer></Outer>"
    );
    assert_eq!(
        bytes(&router, "plain", &spec("Nope")).unwrap_err().kind(),
        ErrorKind::UnknownType
    );
}

#[test]
fn only_xml_can_be_wrapped_and_only_in_an_envelope() {
    let router = router(APP);
    let order = one(&router, "<Order/>", &[]);
    assert!(
        router
            .wrap("Order", [&order])
            .unwrap_err()
            .message()
            .contains("not an envelope")
    );
    let text = router.new_message("</Outer>").untyped().build().unwrap();
    assert_eq!(
        router.wrap("Outer", [&order, &text]).unwrap_err().kind(),
        ErrorKind::IllFormed
    );
}

#[test]
fn a_large_envelope_is_made_in_flat_memory() {
    let router = router(APP);
    let order = one(
        &router,
        format!("<Order><Note>{}</Note></Order>", "x".repeat(4000)),
        &[],
    );
    let mut batch = None;
    let memory = allocation_counter::measure(|| {
        batch = router.wrap("Outer", std::iter::repeat_n(&order, 3000)).ok()
    });
    assert!(memory.bytes_max < 4 << 20, "{memory:?}");
    let batch = batch.unwrap();
    let count = "count(Order)"
        .parse::<XPath>()
        .unwrap()
        .get(std::io::BufReader::new(batch.body().reader()));
    assert_eq!(count.unwrap(), ["3000"]);
}
