//! The app file and its errors.

use sortyard::Router;

use crate::support::*;

#[test]
fn each_mistake_is_named_and_placed() {
    for (app, parts) in [
        (
            "[[send]]\nname = 'a'\nfliter = 'true'",
            &["app.toml:3:1", "did you mean `filter`?"][..],
        ),
        ("[[message]]\npromote = {}", &["needs a `root`"]),
        ("allow_unknown = 'yes'", &["app.toml:1:17", "boolean"]),
        ("properties.A = 'money'", &["money", "decimal"]),
        ("import = \"C:\\BizTalk\"", &["single quotes"]),
        ("timezone = 'Mars/Base'", &["unknown time zone"]),
        ("[[message]]\nroot = 'p:A'", &["prefix p is not declared"]),
        ("[[message]]\nroot = 'A/B'", &["one element name"]),
        ("[[message]]\nroot = 'A[1]'", &["one element name"]),
        ("[[message]]\nroot = 'urn:a#'", &["one element name"]),
        ("<?xml version='1.0'?><A/>", &["this is XML"]),
        ("\n\nimport = [\n", &["app.toml:3", "3 | import = ["]),
        (
            "trusted = true\n[[receive]]\nname = 'a'\ntrusted = false",
            &[
                "app.toml:4:11",
                "4 | trusted = false",
                "holds for this port too",
            ],
        ),
        (
            "allow_unknown = true\nreceive = [{ name = 'a', allow_unknown = false }]",
            &["`allow_unknown = true` at the top"],
        ),
        (
            "[[message]]\nroot = 'A'\ndistinguish = ['P/@z', 'P/z']",
            &["P.z takes one value", "a name of its own"],
        ),
        (
            "[[message]]\nroot = 'A'\n[[message]]\nroot = 'A'",
            &["app.toml:4:8", "already declared in app.toml:2"],
        ),
        (
            "[[message]]\nroot = 'A'\npromote.X = 'b/q:c'",
            &["app.toml:3:16", "q"],
        ),
        (
            "[[message]]\nroot = 'A'\npromote.X = './/c'",
            &["only named child steps"],
        ),
        (
            "[[message]]\nroot = 'urn:new#A'\nbody = '/A/B'",
            &["can never match"],
        ),
        (
            "[[message]]\nroot = 'A'\nbody = '@b'",
            &["not an attribute"],
        ),
        (
            "[[message]]\nroot = 'A'\npromote.'BTS.SourcePart' = 'b'",
            &["did you mean BTS.SourceParty?"],
        ),
        (
            "properties.X.sensitive = true\n[[message]]\nroot = 'A'\npromote.X = 'b'",
            &["cannot be promoted"],
        ),
        (
            "properties.X = 'int'\n[[message]]\nroot = 'A'\npromote.X = { path = 'b', default = 'x' }",
            &["default of X"],
        ),
        (
            "[[message]]\nroot = 'A'\ndistinguish = ['b', '@b']",
            &["b takes one value"],
        ),
        (
            "[[send]]\nname = 'a'\n[[send]]\nname = 'a'",
            &["already declared in app.toml:2"],
        ),
        ("[[send]]\nname = 'a'\npriority = 11", &["from 1"]),
        (
            "[[send]]\nname = 'a'\nretry_interval = 'soon'",
            &["length of time"],
        ),
        ("[[group]]\nname = 'g'\nports = ['a']", &["not a send port"]),
        (
            "properties.N = 'int'\n[[send]]\nname = 'a'\nfilter = \"N > 'high'\"",
            &["app.toml:4:15", "^^^^^^", "filter of a"],
        ),
        (
            "[[message]]\nroot = 'A'\ndistinguish = ['B/C']\n[[send]]\nname = 'a'\nfilter = 'exists B.C'",
            &["B.C is a distinguished field", "never route"],
        ),
    ] {
        assert_mentions(load(app).expect_err(app), parts);
    }
}

#[test]
fn all_errors_are_reported_together() {
    let error = load("[[send]]\nname = 'a'\nfilter = 'X == 1'\n[[send]]\nname = 'b'\nfilter = '('")
        .unwrap_err();
    assert_mentions(error, &["filter of a", "filter of b"]);
}

#[test]
fn the_time_zone_places_datetimes_that_have_none() {
    let router = router(
        "timezone = 'Asia/Tokyo'\nproperties.At = 'datetime'\n[[message]]\nroot = 'A'\npromote.At = '.'",
    );
    assert_eq!(
        one(&router, "<A>2031-04-09T09:00:00</A>").get("At"),
        Some("2031-04-09T00:00:00Z")
    );
}

#[test]
fn an_app_file_loads_as_windows_editors_save_it() {
    let text = "\u{feff}[[message]]\r\nroot = 'Å'\r\n";
    let folder = tempfile::tempdir().unwrap();
    for bytes in [
        text.as_bytes().to_vec(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        std::fs::write(folder.path().join("sortyard.toml"), bytes).unwrap();
        assert_eq!(
            one(&Router::load(folder.path()).unwrap(), "<Å/>")
                .kind
                .unwrap(),
            "Å"
        );
    }
    std::fs::write(folder.path().join("sortyard.toml"), b"# \xc5").unwrap();
    assert_mentions(Router::load(folder.path()).unwrap_err(), &["not UTF-8"]);
}
