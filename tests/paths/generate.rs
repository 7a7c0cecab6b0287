//! Random documents and paths over so few names that they often meet.

use fastrand::Rng;
use sortyard::xml::Path;

pub fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

pub fn document(rng: &mut Rng) -> String {
    let mut xml = pick(rng, &["", "<?xml version='1.0'?>\n<!-- é -->", "\u{feff}"]).to_owned();
    let bindings = " xmlns:p='urn:p' xmlns:q='urn:q' \
                    xmlns:i='http://www.w3.org/2001/XMLSchema-instance'";
    element(rng, bindings, 4, &mut xml);
    xml + pick(rng, &["", "\n<?after?>"])
}

fn element(rng: &mut Rng, bindings: &str, depth: u32, xml: &mut String) {
    let name = pick(rng, &["a", "a", "a", "b", "b", "p:a", "q:a", "é"]);
    *xml += &format!("<{name}{bindings}");
    if rng.u8(..8) == 0 {
        *xml += pick(rng, &[" xmlns='urn:p'", " xmlns=''"]);
    }
    for (attribute, one_in) in [("k", 2), ("p:k", 4), ("i:nil", 9), ("n", 3)] {
        if rng.u8(..one_in) == 0 {
            let value = pick(rng, &["''", "'1'", "\"1\"", "'&#49;'", "'x\ty'", "\"'>\""]);
            *xml += &format!(" {attribute}{}{value}", pick(rng, &["=", " = "]));
        }
    }
    if rng.u8(..6) == 0 {
        return *xml += pick(rng, &["/>", " />"]);
    }
    xml.push('>');
    for _ in 0..rng.u8(..7) {
        if depth > 0 && rng.bool() {
            element(rng, "", depth - 1, xml);
        } else {
            let pieces = [
                "text",
                " ",
                "ü€",
                "&amp;",
                "&#x1F69A;",
                "\r\n",
                "<![CDATA[<c>]]>",
                "<![CDATA[]]>",
                "<!--c-->",
                "<?pi x?>",
            ];
            *xml += pick(rng, &pieces);
        }
    }
    *xml += &format!("</{name}{}>", pick(rng, &["", "", " "]));
}

pub fn path(rng: &mut Rng) -> Path {
    let mut text = pick(rng, &[".", ".", ".", "/*", "/a", "//a", "//*[1]"]).to_owned();
    for _ in 0..rng.u8(..3) {
        text += pick(rng, &["/", "/", "//"]);
        text += pick(rng, &["a", "a", "b", "p:a", "*:a", "*", "*", "p:*", "é"]);
        while rng.u8(..4) == 0 {
            let tests = [
                "[1]",
                "[2]",
                "[@k]",
                "[@k='1']",
                "[@*='1']",
                "[@*:k='']",
                "[@n='x y']",
            ];
            text += pick(rng, &tests);
        }
    }
    if rng.bool() {
        text += pick(rng, &["/", "/", "//"]);
        text += pick(rng, &["@k", "@p:k", "@*:k", "@*", "text()", "text()"]);
    }
    Path::parse(&text, |_| Some("urn:p")).unwrap()
}
