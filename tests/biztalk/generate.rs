//! Sample instances, checked by `xmllint`.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use sortyard::app::sample_instance;

use crate::assert_has;
use crate::project::*;

/// The exit status by which `xmllint` says that it cannot compile the schema.
pub const BAD_SCHEMA: i32 = 5;

pub fn xmllint(schema: &Path, xml: &str) -> Output {
    let mut command = Command::new("xmllint");
    command
        .args(["--noout", "--nonet", "--schema"])
        .arg(schema)
        .arg("-");
    let mut child = command
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("xmllint is installed");
    // It does not read its input if it refuses the schema.
    let _ = child.stdin.take().unwrap().write_all(xml.as_bytes());
    child.wait_with_output().unwrap()
}

fn restricted(base: &str, facets: &[(&str, &str)]) -> String {
    let facets: String = facets
        .iter()
        .map(|(name, value)| format!("<xs:{name} value=\"{}\"/>", escape(value)))
        .collect();
    format!(
        "<xs:simpleType><xs:restriction base='xs:{base}'>{facets}</xs:restriction></xs:simpleType>"
    )
}

/// A schema whose root needs most of what XML Schema can ask for.
fn demanding() -> Project {
    let built_in = "string boolean decimal float duration dateTime time date gYearMonth gYear gMonthDay gDay gMonth hexBinary \
                    base64Binary anyURI QName language NMTOKENS NCName ID negativeInteger positiveInteger unsignedByte anyType";
    let types = [
        restricted("string", &[("length", "12")]),
        restricted("string", &[("maxLength", "1")]),
        restricted("token", &[("enumeration", "a<b"), ("enumeration", "c")]),
        restricted("string", &[("pattern", r"[A-Z]{2}\d{2}[a-zA-Z0-9]{1,30}"), ("minLength", "15")]),
        restricted("string", &[("pattern", r"\i\c*-[a-z-[a-x]]$^(\p{Lu}|x)\p{IsBasicLatin}")]),
        restricted("int", &[("minExclusive", "99"), ("maxInclusive", "200")]),
        restricted("int", &[("pattern", r"\d{3}"), ("minInclusive", "500")]),
        restricted("decimal", &[("minExclusive", "0"), ("maxExclusive", "1"), ("fractionDigits", "2")]),
        restricted("long", &[("maxExclusive", "-5")]),
        restricted("date", &[("minExclusive", "2040-12-31")]),
        restricted("dateTime", &[("maxInclusive", "1999-01-01T00:00:00Z")]),
        restricted("base64Binary", &[("length", "4")]),
        "<xs:simpleType><xs:restriction><xs:simpleType><xs:list itemType='xs:int'/></xs:simpleType><xs:length value='3'/></xs:restriction></xs:simpleType>".into(),
        "<xs:simpleType><xs:union memberTypes='xs:date xs:int'/></xs:simpleType>".into(),
    ];
    let fields: String = (built_in.split_whitespace().map(|kind| field(kind, kind)))
        .chain(
            types
                .iter()
                .enumerate()
                .map(|(n, kind)| format!("<xs:element name='Restricted{n}'>{kind}</xs:element>")),
        )
        .collect();
    let structure = "<xs:element ref='Expr' minOccurs='2' maxOccurs='9'/><xs:element ref='Shape'/><xs:element name='Party' type='Party'/>
        <xs:element name='Fixed' type='xs:int' fixed='7'/><xs:element name='Never' minOccurs='0' maxOccurs='0'/>
        <xs:any namespace='##other' processContents='lax'/><xs:any namespace='##targetNamespace'/>";
    let globals = "<xs:element name='Expr'><xs:complexType><xs:choice><xs:element ref='Expr' minOccurs='2' maxOccurs='2'/>
          <xs:element name='Leaf'/></xs:choice></xs:complexType></xs:element>
        <xs:element name='Shape' abstract='true' type='xs:int'/><xs:element name='Circle' substitutionGroup='Shape'/>
        <xs:complexType name='Party' abstract='true'><xs:attribute name='id' type='xs:ID' use='required' form='qualified'/></xs:complexType>
        <xs:complexType name='Firm'><xs:complexContent><xs:extension base='Party'>
          <xs:all><xs:element name='Parent' type='Firm' minOccurs='0'/></xs:all><xs:attribute name='owner' type='xs:IDREF'/>
        </xs:extension></xs:complexContent></xs:complexType>";
    Project::new().file(
        "S.xsd",
        schema(
            "",
            &(globals.to_owned() + &root("Root", "<b:recordInfo/>", &(fields + structure))),
        ),
    )
}

#[test]
#[ignore = "needs xmllint"]
fn a_demanding_schema_gets_a_valid_instance() {
    let project = demanding();
    let xml = sample_instance(project.path("S.xsd"), Some("Root")).unwrap();
    let verdict = xmllint(&project.path("S.xsd"), &xml);
    assert!(
        verdict.status.success(),
        "{}\n{xml}",
        String::from_utf8_lossy(&verdict.stderr)
    );
}

#[test]
fn an_instance_routes_as_its_type() {
    let project = Project::with_orders();
    let xml = sample_instance(project.path("Order.xsd"), None).unwrap();
    assert_eq!(
        xml,
        "<ns0:Order xmlns:ns0=\"urn:o\">\n  <State>State</State>\n  <Total>1</Total>\n</ns0:Order>\n"
    );
    assert_eq!(
        crate::route(&project.load(), None, xml),
        ["urn:o#Order State=State Total=1"]
    );
}

#[test]
fn a_schema_with_no_instance_is_refused() {
    let twice = |n: u32| {
        root(
            &format!("E{n}"),
            "",
            &format!("<xs:element ref='E{}' minOccurs='9' maxOccurs='9'/>", n + 1),
        )
    };
    for (body, reason) in [
        (root("R", "", "<xs:element ref='R'/>"), "must hold itself"),
        (
            (0..40).map(twice).collect::<String>() + &field("E40", "int"),
            "too large",
        ),
        (
            root("R", "", "<xs:element name='A' type='Gone'/>"),
            "the type `Gone`",
        ),
        (
            format!(
                "<xs:element name='R'>{}</xs:element>",
                restricted("int", &[("minExclusive", "2"), ("maxExclusive", "1")])
            ),
            "no value was found",
        ),
        (root("R", "", &field("a b", "int")), "not an XML name"),
        (String::new(), "declares no global element"),
    ] {
        assert_has(
            sample_instance(
                Project::new()
                    .file("S.xsd", schema("", &body))
                    .path("S.xsd"),
                None,
            )
            .unwrap_err(),
            &[reason],
        );
    }
    assert_has(
        sample_instance(Project::with_orders().path("Props.xsd"), Some("Nope")).unwrap_err(),
        &["it has State, Total"],
    );
}

#[test]
fn a_value_fits_its_type_as_well_as_its_pattern() {
    for (base, pattern, value) in [
        ("dateTime", ".*Z", "2031-04-09T08:15:02Z"),
        ("dateTime", r".{19}\.\d{3}Z", "2031-04-09T08:15:02.000Z"),
        ("date", "[^:Z]*", "2031-04-09"),
        ("time", ".+(Z|[+-].+)", "08:15:02Z"),
        ("gYear", r"\d+", "2031"),
        ("duration", "P.*", "P1D"),
        ("hexBinary", "[0-9A-F]+", "00"),
        ("unsignedByte", r"\d{5}", "00000"),
    ] {
        let kind = restricted(base, &[("pattern", pattern)]);
        let body = format!("<xs:element name='R'>{kind}</xs:element>");
        let project = Project::new().file("S.xsd", schema("", &body));
        assert_eq!(
            sample_instance(project.path("S.xsd"), None).unwrap(),
            format!("<ns0:R xmlns:ns0=\"urn:o\">{value}</ns0:R>\n")
        );
    }
}
