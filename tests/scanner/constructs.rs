//! Each construct of XML and each kind of fault, with the right result spelt out.

use sortyard::xml::{
    EndTag, ErrorKind, Flow, Level, Limits, Scanner, StartTag, Text, Visitor, Want,
};

use crate::twin::{Event, Interest, Record, Scanners};

/// Reads at every level: whole, a byte at a time, and in two chunks at every split.
fn read(xml: impl AsRef<[u8]>) -> Record {
    let xml = xml.as_ref();
    let mut scanners = Scanners::new(Limits::default());
    // A scanner reads its first element at each depth by the plain routine.
    scanners.agreed(b"<a><a><a><a/></a></a></a>", Interest::All, &[]);
    let splits: Vec<_> = (1..xml.len()).map(|at| [at, xml.len()]).collect();
    let chunkings: Vec<&[usize]> = splits
        .iter()
        .map(|split| &split[..])
        .chain([&[1][..]])
        .collect();
    let record = scanners.agreed(xml, Interest::All, &chunkings);
    assert_eq!(
        scanners.agreed(xml, Interest::RootOnly, &[&[1]]).result,
        record.result,
        "unwanted parts are checked alike"
    );
    record
}

/// The events in a short form: `{namespace}name[attribute=value](content)`.
fn outline(xml: &str) -> String {
    let record = read(xml);
    assert_eq!(record.result, Ok(()), "{xml}");
    let qualified = |namespace: &str, local: &str| {
        if namespace.is_empty() {
            local.to_owned()
        } else {
            format!("{{{namespace}}}{local}")
        }
    };
    let shown = record.events.iter().map(|event| match event {
        Event::Start {
            namespace,
            local,
            attributes,
            ..
        } => {
            let attributes: String = attributes
                .iter()
                .map(|[ns, local, value]| format!("[{}={value}]", qualified(ns, local)))
                .collect();
            format!("{}{attributes}(", qualified(namespace, local))
        }
        Event::Text(text) => text.clone(),
        Event::End { .. } => ")".to_owned(),
    });
    shown.collect()
}

#[test]
fn text_is_joined_through_references_cdata_and_comments() {
    assert_eq!(
        outline("<V>R &amp; D<![CDATA[ a]]><![CDATA[b]]><!--c-->&#x1F69A;</V>"),
        "V(R & D ab🚚)"
    );
    assert_eq!(
        outline("<V>]]<![CDATA[]]]]>&gt;<?pi ]]>?>] ]></V>"),
        "V(]]]]>] ]>)"
    );
    assert_eq!(outline("<V><![CDATA[<a>&amp;]]></V>"), "V(<a>&amp;)");
}

#[test]
fn line_ends_become_line_feeds() {
    assert_eq!(
        outline("<V>a\r\nb\rc\n\r\r\n&#13;\n<![CDATA[\r\n\r]]>\r</V>"),
        "V(a\nb\nc\n\n\n\r\n\n\n\n)"
    );
    assert_eq!(outline("<V>&amp;\r&amp;\r<!---->\n</V>"), "V(&\n&\n\n)");
}

#[test]
fn attribute_values_are_normalised() {
    assert_eq!(
        outline("<a b='x\r\ny\tz\n&#10;&lt;\"' c = \"]]>'\" d=''/>"),
        "a[b=x y z \n<\"][c=]]>'][d=]()"
    );
}

#[test]
fn names_go_by_namespace_not_prefix() {
    assert_eq!(
        outline(
            r#"<D xmlns:b="urn:buy" xmlns:s="urn:sell"><s:Id>2</s:Id><b:Id>1</b:Id><s:Id xmlns:s="urn:buy"/><s:Id/></D>"#
        ),
        "D({urn:sell}Id(2){urn:buy}Id(1){urn:buy}Id(){urn:sell}Id())"
    );
    assert_eq!(
        outline(
            r#"<a p:x="1" x="2" xml:lang="en" xmlns="urn:d" xmlns:p="urn:p"><b xmlns=""/><c/></a>"#
        ),
        "{urn:d}a[{urn:p}x=1][x=2][{http://www.w3.org/XML/1998/namespace}lang=en](b(){urn:d}c())"
    );
}

#[test]
fn a_child_knows_the_namespaces_it_inherits() {
    let record = read(
        r#"<L xmlns="urn:l" xmlns:p="urn:old" xmlns:t="urn:t"><M xmlns:p="urn:p"><p:I xmlns:t="urn:own"/></M></L>"#,
    );
    let inherited: Vec<_> = record.inherited[2]
        .iter()
        .map(|(prefix, uri)| format!("{prefix}={uri}"))
        .collect();
    assert_eq!(inherited, ["=urn:l", "p=urn:p"]);
}

#[test]
fn a_doctype_is_accepted_and_skipped() {
    assert_eq!(
        outline("<!DOCTYPE cXML SYSTEM 'http://example.org/a>[.dtd'><cXML/>"),
        "cXML()"
    );
    assert_eq!(
        outline(
            "<?xml\nversion='1.0'?><!DOCTYPE a [<!ELEMENT a ANY><!NOTATION n SYSTEM '>]'><!--<!ENTITY--><?p ]>?>] ><a/>"
        ),
        "a()"
    );
}

#[test]
fn what_needs_a_dtd_is_unsupported() {
    for xml in [
        "<!DOCTYPE a [<!ENTITY e 'x'>]><a/>",
        "<!DOCTYPE a [<!ATTLIST a b CDATA 'x'>]><a/>",
        "<!DOCTYPE a SYSTEM 'a.dtd' [%p;]><a/>",
        "<!DOCTYPE a SYSTEM 'a.dtd'><a>&nbsp;</a>",
        "<!DOCTYPE a SYSTEM 'a.dtd'><a b='&nbsp;'/>",
    ] {
        assert_eq!(
            read(xml).result.unwrap_err().kind(),
            ErrorKind::Unsupported,
            "{xml}"
        );
    }
}

#[test]
fn faults_are_named_and_placed() {
    let cases: &[(&[u8], &str)] = &[
        (b"", "1, column 1: the input is empty"),
        (b" <!-- -->", "1, column 10: the input has no root element"),
        (
            b"<Pay><To>7</To>",
            "1, column 16: the input ends inside the element `Pay`",
        ),
        (b"<Pay><To a='", "1, column 13: the input ends inside a tag"),
        (
            b"<Pay/><!-- ",
            "1, column 12: the input ends inside a comment",
        ),
        (
            b"<Pay>\xC3",
            "1, column 7: the input ends inside a UTF-8 character",
        ),
        (
            b"<Pay/><Pay/>",
            "1, column 7: a document has one root element",
        ),
        (
            b"<Pay/>junk",
            "1, column 7: expected nothing more after the root element, found 'j'",
        ),
        (b"<Pay/></Pay>", "1, column 7: `</Pay>` closes nothing"),
        (
            b"{\"a\":1}",
            "1, column 1: expected `<` to begin an XML document, found '{'",
        ),
        (
            b"\n<?xml version='1.0'?><a/>",
            "2, column 1: an XML declaration must be",
        ),
        (
            b"<?xml version='2.0'?><a/>",
            "1, column 1: the XML declaration must be",
        ),
        (
            b"<\0a\0/\0>\0",
            "1, column 2: a NUL byte is not allowed in XML; if this is UTF-16",
        ),
        (
            "\u{FEFF}<a>\r\n\ré🚚<b></a>".as_bytes(),
            "3, column 6: expected `</b>`, found `</a>`",
        ),
        (
            b"<a><bb></b></a>",
            "1, column 8: expected `</bb>`, found `</b>`",
        ),
        (
            b"<a><b></bb></a>",
            "1, column 7: expected `</b>`, found `</bb>`",
        ),
        (
            b"<a><b>1 < 2</b></a>",
            "1, column 10: expected a name after `<`",
        ),
        (b"<a><1b/></a>", "1, column 5: expected a name"),
        (
            b"<a><b>R & D</b></a>",
            "1, column 9: `&` must begin a reference",
        ),
        (
            b"<a><b>&nbsp;</b></a>",
            "1, column 7: the entity `&nbsp;` is not defined",
        ),
        (
            b"<a><b>&#xD800;</b></a>",
            "1, column 7: `&#xD800;` is not the number",
        ),
        (
            b"<a><b>&#4294967361;</b></a>",
            "1, column 7: `&#4294967361;` is not the number",
        ),
        (b"<a><b>x]]></b></a>", "1, column 8: text cannot hold `]]>`"),
        (
            b"<a><b>\x1B</b></a>",
            "1, column 7: the character U+001B is not allowed",
        ),
        (
            b"<a><!--\xEF\xBF\xBF--></a>",
            "1, column 8: the character U+FFFF is not allowed",
        ),
        (
            b"<a><b>K\xF6ln</b></a>",
            "1, column 8: the byte 0xF6 is not valid UTF-8",
        ),
        (
            b"<a><!-- a -- b --></a>",
            "1, column 11: a comment cannot hold `--`",
        ),
        (b"<a><b c=1/></a>", "1, column 9: expected a quote"),
        (b"<a><b c/></a>", "1, column 8: expected `=`"),
        (b"<a><b c='1'd='2'/></a>", "1, column 12: expected a space"),
        (
            b"<a><b c=\"<\"/></a>",
            "1, column 10: an attribute's value cannot hold `<`",
        ),
        (
            b"<a><b c=\"&\"/></a>",
            "1, column 10: `&` must begin a reference",
        ),
        (
            b"<a><b c=\"1\" d=\"\" c=\"2\"/></a>",
            "1, column 18: the attribute `c` is given twice",
        ),
        (
            b"<a xmlns:p='u' xmlns:q='u'><b p:c='' q:c=''/></a>",
            "1, column 38: the attribute `q:c` is given twice",
        ),
        (
            b"<a><b xmlns:p='u' xmlns:p='v'/></a>",
            "1, column 19: the attribute `xmlns:p` is given twice",
        ),
        (
            b"<a><b xmlns='u' xmlns='u'/></a>",
            "1, column 17: the attribute `xmlns` is given twice",
        ),
        (
            b"<a><b xmlns:p='u'/><p:b/></a>",
            "1, column 21: the prefix `p` is not declared",
        ),
        (
            b"<a><b p:c=''/></a>",
            "1, column 7: the prefix `p` is not declared",
        ),
        (
            b"<a xmlns:p='u'><p:b:c/></a>",
            "1, column 20: a name cannot hold two colons",
        ),
        (
            b"<a><b xmlns:p=''/></a>",
            "1, column 7: a prefix cannot be bound to an empty namespace",
        ),
        (
            b"<a><b xmlns:xml='u'/></a>",
            "1, column 7: the prefix `xml`",
        ),
        (
            b"<a><b xmlns:xmlns='u'/></a>",
            "1, column 7: the prefix `xmlns`",
        ),
        (
            b"<a><!DOCTYPE a></a>",
            "1, column 4: a DOCTYPE can come only once",
        ),
        (b"<![CDATA[]]><a/>", "1, column 1: `<!` must begin"),
    ];
    for (xml, expected) in cases {
        let error = read(xml).result.expect_err(expected);
        assert!(
            error.to_string().starts_with(&format!("line {expected}")),
            "{error}; expected {expected}"
        );
        assert_eq!(error.kind(), ErrorKind::IllFormed);
    }
}

#[test]
fn every_byte_is_judged_alike_in_every_place() {
    let mut scanners = Scanners::new(Limits::default());
    let long = "x".repeat(9000);
    let places = [
        ("<a><", "b/></a>"),
        ("<a><b", "/></a>"),
        ("<a><b c", "=\"\"/></a>"),
        ("<a><b c=\"\" ", "d=\"\"/></a>"),
        ("<a>", "</a>"),
    ];
    for byte in 0..=255 {
        for (before, after) in places {
            let xml = [before.as_bytes(), &[byte], after.as_bytes()].concat();
            crate::twin::compare_with_tree(
                &xml,
                Interest::All,
                &scanners.agreed(&xml, Interest::All, &[]),
            );
        }
    }
    for byte in [0, 0x19, b'<', b'&', 0x80] {
        let xml = [
            b"<a>",
            long.as_bytes(),
            long.as_bytes(),
            &[byte],
            b" ",
            long.as_bytes(),
            b"</a>",
        ]
        .concat();
        assert!(
            scanners
                .agreed(&xml, Interest::RootOnly, &[])
                .result
                .is_err()
        );
    }
}

#[test]
fn all_before_a_fault_is_reported() {
    let record = read("<a><b>1</b><c>2\u{1}</c></a>");
    assert_eq!(record.events.len(), 6);
    assert_eq!(record.events[5], Event::Text("2".to_owned()));
}

/// Wants the root's children called `Id`, and stops after the first if told to.
#[derive(Default)]
struct Ids {
    stop: bool,
    starts: usize,
    pieces: Vec<(String, Option<u64>)>,
}

impl Visitor for Ids {
    fn start(&mut self, tag: &StartTag<'_>) -> Want {
        self.starts += 1;
        match tag.local() {
            _ if tag.depth() == 1 => Want::child(b"Id") | Want::child(b"Halt"),
            b"Id" => Want::TEXT,
            b"Halt" => Want::STOP,
            _ => Want::NOTHING,
        }
    }

    fn text(&mut self, text: Text<'_>) {
        self.pieces.push((text.as_str().to_owned(), text.offset()));
    }

    fn end(&mut self, _: &EndTag<'_>) -> Flow {
        if self.stop {
            Flow::Stop
        } else {
            Flow::Continue
        }
    }
}

#[test]
fn a_named_want_spares_the_visitor_other_children() {
    let long = "x]".repeat(9000);
    let xml = format!(
        "<a xmlns:p='u'><Note><Id>0</Id></Note><Qty/><p:Id>1</p:Id><Total/><Id>{long}</Id></a>"
    );
    for level in Level::available() {
        let mut ids = Ids::default();
        Scanner::with_level(Limits::default(), level)
            .scan(xml.as_bytes(), &mut ids)
            .unwrap();
        assert_eq!(ids.starts, 3);
        assert_eq!(
            ids.pieces,
            [("1".to_owned(), Some(50)), (long.clone(), Some(70))]
        );
    }
}

#[test]
fn a_stop_leaves_the_rest_unread() {
    for level in Level::available() {
        let mut scanner = Scanner::with_level(Limits::default(), level);
        for xml in ["<a><Id>1</Id><Id>2</Oops>", "<a><Halt/><Id>2</Oops>"] {
            let mut ids = Ids {
                stop: true,
                ..Ids::default()
            };
            assert_eq!(scanner.scan(xml.as_bytes(), &mut ids), Ok(()));
            assert_eq!(ids.starts, 2);

            scanner.reset();
            assert_eq!(scanner.push(xml.as_bytes(), &mut ids), Ok(Flow::Stop));
            assert_eq!(scanner.push(b"<Id>", &mut ids), Ok(Flow::Stop));
            assert_eq!(scanner.finish(&mut ids), Ok(()));
            assert_eq!(ids.starts, 4);
        }
    }
}
