use sortyard::xml::XPath;
use sortyard::{Error, ErrorKind};

use crate::{bytes, load_error, one, router};

fn app(options: &str) -> String {
    format!("[[message]]\nroot = 'R'\npromote.V = 'V'\n[[send]]\nname = 'out'\n{options}")
}

fn framed(options: &str, xml: impl AsRef<[u8]>, values: &[(&str, &str)]) -> Result<Vec<u8>, Error> {
    let router = router(&app(options));
    bytes(&router, "out", &one(&router, xml, values))
}

fn text(options: &str, xml: &str, values: &[(&str, &str)]) -> String {
    String::from_utf8(framed(options, xml, values).unwrap()).unwrap()
}

fn declaration(charset: &str) -> String {
    format!("<?xml version=\"1.0\" encoding=\"{charset}\"?>")
}

#[test]
fn the_declaration_and_the_mark_follow_their_options() {
    let (own, new) = ("\u{feff}<?xml version='1.0'?>\n<R/>", declaration("UTF-8"));
    for (options, xml, expected) in [
        ("", "<R/>", "<R/>"),
        ("", own, own),
        ("declaration = true", "<R/>", &format!("{new}<R/>")),
        ("declaration = true", own, &format!("\u{feff}{new}\n<R/>")),
        ("declaration = false", own, "\u{feff}<R/>"),
        ("bom = true", "<R/>", "\u{feff}<R/>"),
        ("bom = true", own, own),
        ("bom = false", own, &own[3..]),
        ("charset = 'utf8'", own, own),
        (
            "declaration = true",
            "<?xml\nversion='1.0' standalone='yes'?><R/>",
            "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?><R/>",
        ),
    ] {
        assert_eq!(text(options, xml, &[]), expected, "{options}");
    }
}

#[test]
fn bytes_agree_with_their_declaration_in_every_charset() {
    let xml = "<?xml version='1.0' encoding='UTF-8'?>\
               <R a='Å€¥\u{1F69A}'><!-- \" --><C><![CDATA[<]€]]>日本\u{80}</C><V/></R>";
    let all = "//@*".parse::<XPath>().unwrap();
    let read = |xml: &[u8]| {
        (
            all.get(xml).unwrap(),
            ".".parse::<XPath>().unwrap().get(xml).unwrap(),
        )
    };
    let expected = read(xml.replace("<V/>", "<V>ñ&lt;я</V>").as_bytes());
    for label in [
        "utf-16",
        "utf-16be",
        "us-ascii",
        "iso-8859-1",
        "windows-1252",
        "koi8-r",
        "shift_jis",
        "gb18030",
    ] {
        for options in [
            "",
            "declaration = false\nbom = false",
            "declaration = true\nbom = true",
        ] {
            let out = framed(
                &format!("charset = '{label}'\n{options}"),
                xml,
                &[("V", "ñ<я")],
            )
            .unwrap();
            assert_eq!(read(&out), expected, "{label}, {options}");
        }
    }
}

#[test]
fn each_charset_has_its_own_bytes() {
    let out = |label| framed(&format!("charset = '{label}'"), "<R>Å€</R>", &[]).unwrap();
    let declared =
        |name, text: &[u8]| [declaration(name).as_bytes(), b"<R>", text, b"</R>"].concat();
    assert_eq!(out("ascii"), declared("US-ASCII", b"&#xC5;&#x20AC;"));
    assert_eq!(out("latin1"), declared("ISO-8859-1", b"\xC5&#x20AC;"));
    assert_eq!(out("cp1252"), declared("windows-1252", b"\xC5\x80"));
    let units = || "\u{feff}<R>Å€</R>".encode_utf16();
    assert_eq!(
        out("utf-16"),
        units().flat_map(u16::to_le_bytes).collect::<Vec<_>>()
    );
    assert_eq!(
        out("utf-16be"),
        units().flat_map(u16::to_be_bytes).collect::<Vec<_>>()
    );
}

#[test]
fn a_character_that_can_be_neither_written_nor_referred_to_is_an_error() {
    for (xml, place) in [
        ("<R><é/></R>", "a name"),
        ("<R a='>' é=''/>", "a name"),
        ("<R><!-- -> é --></R>", "a comment"),
        ("<R><?pi > é?></R>", "a processing instruction"),
        ("<!DOCTYPE R SYSTEM '>é'><R/>", "the DOCTYPE"),
    ] {
        let error = framed("charset = 'us-ascii'", xml, &[]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadValue);
        assert!(
            error.message().contains("US-ASCII has no `é`") && error.message().contains(place),
            "{error}"
        );
    }
}

#[test]
fn a_converted_message_goes_back_to_its_charset_only_under_a_declaration() {
    let xml = b"<?xml version='1.0' encoding='windows-1252'?><R>\xC5</R>";
    assert_eq!(
        framed("", xml, &[]).unwrap(),
        "<?xml version='1.0' encoding='UTF-8'?><R>Å</R>".as_bytes()
    );
    let back = [declaration("windows-1252").as_bytes(), b"<R>\xC5</R>"].concat();
    assert_eq!(framed("declaration = true", xml, &[]).unwrap(), back);
}

#[test]
fn leading_instructions_are_kept_added_to_or_replaced() {
    let doctype = "<!DOCTYPE R [<?in subset]>?><!-- ]> -->]>";
    let xml = |before, after| {
        format!("<?xml version='1.0'?>{before}<!--<?c?>-->{doctype}{after}<R><?inner?></R><?last?>")
    };
    let old = xml("<?old a>b?>", "");
    assert_eq!(
        text("append_instructions = '<?new?>'", &old, &[]),
        xml("<?old a>b?>", "<?new?>")
    );
    assert_eq!(
        text("replace_instructions = '<?new?>'", &old, &[]),
        xml("", "<?new?>")
    );
    assert_eq!(text("replace_instructions = ''", &old, &[]), xml("", ""));
}

#[test]
fn the_context_overrides_the_port() {
    let port = "declaration = false\nappend_instructions = '<?port?>'";
    let out = |values: &[(&str, &str)]| text(port, "<?old?><R>é</R>", values);
    let instruction = ("XMLNORM.ProcessingInstruction", "<?own?>");
    let option = |number| ("XMLNORM.ProcessingInstructionOption", number);
    assert_eq!(out(&[instruction]), "<?old?><?port?><R>é</R>");
    assert_eq!(out(&[instruction, option("0")]), "<?old?><?own?><R>é</R>");
    assert_eq!(out(&[instruction, option("1")]), "<?own?><R>é</R>");
    assert_eq!(out(&[instruction, option("2")]), "<R>é</R>");
    assert_eq!(
        out(&[option("2"), ("XMLNORM.AddXMLDeclaration", "true")]),
        declaration("UTF-8") + "<R>é</R>"
    );
    assert_eq!(
        out(&[option("2"), ("XMLNORM.TargetCharset", "ascii")]),
        declaration("US-ASCII") + "<R>&#xE9;</R>"
    );

    for values in [
        &[("XMLNORM.TargetCharset", "ebcdic")][..],
        &[option("3")],
        &[
            option("0"),
            ("XMLNORM.ProcessingInstruction", "<?a?><Other/><?b?>"),
        ],
    ] {
        let error = framed("", "<R/>", values).unwrap_err();
        assert!(
            error.message().starts_with(values[values.len() - 1].0),
            "{error}"
        );
    }
}

#[test]
fn bad_options_are_load_errors() {
    for (options, says) in [
        (
            "charset = 'iso-2022-jp'",
            "cannot write in the character set",
        ),
        (
            "append_instructions = 'xml-stylesheet'",
            "not a list of processing instructions",
        ),
        (
            "append_instructions = '<?open'",
            "not a list of processing instructions",
        ),
        (
            "append_instructions = '<?xml version=\"1.0\"?>'",
            "not a list of processing instructions",
        ),
        (
            "replace_instructions = '<!DOCTYPE a>'",
            "not a list of processing instructions",
        ),
        ("envelope = 'R'", "not an envelope"),
        ("envelope = 'Q'", "no message type Q"),
        ("pipeline = 'pass-through'\nbom = true", "changes nothing"),
    ] {
        let error = load_error(&app(options));
        assert!(error.contains(says), "{options}: {error}");
    }
}
