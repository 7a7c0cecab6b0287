//! What is refused when an app is loaded, and imported pipelines.

use std::fs;

use sortyard::Router;
use sortyard::app::{App, FlatFile, MessageType, ReceivePort, SendPort};

use crate::support::*;

#[test]
fn what_is_not_understood_is_a_load_error() {
    let row = |spec: &str, first: &str| line("", &record(spec, [first, "B"]));
    for (xsd, expected) in [
        (
            row("R by=, child_delimter=x", "A"),
            "did you mean `child_delimiter`",
        ),
        (
            row("R by=,", "A count_ignore=yes"),
            "`count_ignore` on `fieldInfo` is not supported",
        ),
        (
            row("R by=, child_order=suffix", "A"),
            "prefix, infix, postfix",
        ),
        (
            row("R child_delimiter_type=default", "A"),
            "no `default_child_delimiter`",
        ),
        (
            row("R child_delimiter_type=hex child_delimiter=,", "A"),
            "0x0D 0x0A",
        ),
        (row("R", "A"), "where the field `A` ends"),
        (row("R positional", "A"), "pos_length"),
        (row("R positional", "A + width=1"), "maxOccurs"),
        (
            row("R positional", &record("S by=,", ["X"])),
            "only fields and positional records",
        ),
        (row("R by=,", "A wrap=ab"), "one character"),
        (
            row("R by=,", "A datetime_format=yyyyDDD"),
            "`D` is not supported",
        ),
        (row("R by=,", "<xs:any/>"), "xs:any"),
        (row("R by=,", "<xs:element ref='Doc'/>"), "recursive"),
        (line("codepage=37", "A"), "code page 37"),
        (
            line("", "A").replace("Flat File", "EDI"),
            "no flat-file schema",
        ),
        (schema("", &field("A")), "must be a record"),
    ] {
        assert_mentions(
            Flat::try_with(&[("document", &xsd)], "", "")
                .err()
                .expect(expected),
            &[expected, "document.xsd"],
        );
    }
}

#[test]
fn mistakes_in_the_app_file_are_named() {
    let xsd = line("", &record("R by=,", ["Name", "Qty"]));
    for (app, expected) in [
        (
            "[[receive]]\nname = 'in'\nflat_file = 'nope.xsd'",
            "nope.xsd",
        ),
        (
            "[[receive]]\nname = 'in'\nflat_file = { documnet = 'd.xsd' }",
            "did you mean `document`",
        ),
        (
            "[[receive]]\nname = 'in'\nflat_file = { header = 'd.xsd' }",
            "needs a `document`",
        ),
        (
            "[[receive]]\nname = 'in'\npipeline = 'flat-file'",
            "needs `flat_file",
        ),
        (
            "[[receive]]\nname = 'in'\npipeline = 'xml'\nflat_file = 'd.xsd'",
            "goes with",
        ),
        (
            "[[receive]]\nname = 'in'\nflat_file = 'd.xsd'\n[[message]]\nroot = 'Doc'\npromote = { N = 'Name' }",
            "did you mean R/Name?",
        ),
        (
            "[[send]]\nname = 'out'\nflat_file = 'd.xsd'\ndeclaration = true",
            "writes flat files",
        ),
    ] {
        assert_mentions(
            load(&[("d.xsd", &xsd)], app).expect_err(expected),
            &[expected],
        );
    }
}

#[test]
fn code_can_say_all_that_the_file_does() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("d.xsd");
    fs::write(&path, line("", &record("R by=,", ["Name", "Qty"]))).unwrap();
    let file = FlatFile::new(path.to_str().unwrap());
    let app = App::new()
        .message(MessageType::new("Doc").promote("Name", "R/Name"))
        .receive(ReceivePort::new("in").flat_file(file.clone()))
        .send(SendPort::new("out").filter("Name == 'ant'").flat_file(file));
    let router = Router::new(app).unwrap();
    let again = Flat(Router::new(App::clone(&router.app())).unwrap());
    assert_eq!(
        again
            .route("ant,1\nbee,2")
            .unwrap()
            .iter()
            .map(|it| it.to.len())
            .collect::<Vec<_>>(),
        [1, 0]
    );
    assert_eq!(again.copy("ant,1"), b"ant,1\r\n");
}

#[test]
fn names_take_their_namespaces() {
    let row =
        record("R by=,", ["A n=1", "@b n=2"]).replace("name='b'", "name='b' form='qualified'");
    let flat = Flat::new(
        &line("", &row).replace("<xs:schema ", "<xs:schema targetNamespace='urn:a&amp;b' "),
    );
    let [seen] = &flat.route("1,2").unwrap()[..] else {
        panic!("one message")
    };
    let tree = roxmltree::Document::parse(seen.text()).unwrap();
    let row = tree.root_element().first_child().unwrap();
    assert_eq!(seen.kind.as_deref(), Some("urn:a&b#Doc"));
    assert_eq!(
        (
            row.tag_name().namespace().unwrap_or(""),
            row.attribute(("urn:a&b", "b"))
        ),
        ("", Some("2"))
    );
    assert_eq!(flat.copy("1,2"), b"1,2\r\n");
}

fn pipeline(components: &[(&str, &[(&str, &str)])]) -> String {
    let component = |(name, settings): &(&str, &[(&str, &str)])| {
        let settings: String = settings
            .iter()
            .map(|(name, value)| {
                format!("<Property Name='{name}'><Value>{value}</Value></Property>")
            })
            .collect();
        format!(
            "<Component><Name>Microsoft.BizTalk.Component.{name}</Name><Properties>{settings}</Properties></Component>"
        )
    };
    let components: String = components.iter().map(component).collect();
    format!(
        "<Document PolicyFilePath='Policy.xml'><Stages><Stage><Components>{components}</Components></Stage></Stages></Document>"
    )
}

#[test]
fn an_imported_pipeline_tries_its_disassemblers_in_turn() {
    let receive = pipeline(&[
        (
            "FFDasmComp",
            &[
                ("DocumentSpecName", "Shop.Semi"),
                ("HeaderSpecName", "Shop.Head"),
                ("PreserveHeader", "true"),
            ],
        ),
        ("XmlDasmComp", &[]),
        ("FFDasmComp", &[("DocumentSpecName", "Shop.Plain")]),
    ]);
    let send = pipeline(&[(
        "FFAsmComp",
        &[("DocumentSpecName", " "), ("PreserveBom", "true")],
    )]);
    let bindings = "<BindingInfo><SendPortCollection><SendPort Name='out'><TransmitPipeline Name='Shop.Out'/></SendPort></SendPortCollection>\
        <ReceivePortCollection><ReceivePort Name='in'><ReceiveLocations><ReceiveLocation Name='l'><ReceivePipeline Name='Shop.In'/>\
        </ReceiveLocation></ReceiveLocations></ReceivePort></ReceivePortCollection></BindingInfo>";
    let files = [
        (
            "Semi.xsd",
            &*schema(
                "",
                &record("Semi lines postfix", [&record("R by=;", ["A", "B"])]),
            ),
        ),
        (
            "Head.xsd",
            &schema("", &record("Head tag=# lines postfix", ["Id"])),
        ),
        (
            "Plain.xsd",
            &schema("", &record("Plain lines postfix", ["Text"])),
        ),
        ("In.btp", &receive),
        ("Out.btp", &send),
        ("Bindings.xml", bindings),
    ];
    let flat = Flat(load(&files, "import = ['.']").unwrap());
    for (input, kind, sent) in [
        ("#7\na;b\n", "Semi", "#7\r\na;b\r\n"),
        ("<Semi><R><A>a</A><B>b</B></R></Semi>", "Semi", "a;b\r\n"),
        ("a;b", "Plain", "a;b\r\n"),
    ] {
        assert_eq!(flat.route(input).unwrap()[0].kind.as_deref(), Some(kind));
        assert_eq!(flat.copy(input), format!("\u{feff}{sent}").as_bytes());
    }
}
