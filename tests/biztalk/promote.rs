//! Quick promotion.

use std::fs;

use sortyard::LoadError;
use sortyard::app::{Promoted, QuickPromotion};

use crate::project::*;
use crate::{assert_has, route};

const PLAIN: &str = r#"<?xml version="1.0" encoding="ENCODING"?>
<!-- Østlandet -->
<xs:schema xmlns='http://Acme.Order' targetNamespace='http://Acme.Order' xmlns:xs="http://www.w3.org/2001/XMLSchema">
  <xs:element name="Order">
    <xs:complexType>
      <xs:sequence>
        <xs:element name="Beløp" type="xs:decimal" />
        <xs:element name="Item" type="xs:string" maxOccurs="unbounded" />
      </xs:sequence>
      <xs:attribute name="id" type="xs:int" />
    </xs:complexType>
  </xs:element>
</xs:schema>"#;

const ANNOTATED: &str = r#"<?xml version="1.0" encoding="ENCODING"?>
<!-- Østlandet -->
<xs:schema xmlns:b="http://schemas.microsoft.com/BizTalk/2003" xmlns:ns0="https://Acme.PropertySchema" xmlns='http://Acme.Order' targetNamespace='http://Acme.Order' xmlns:xs="http://www.w3.org/2001/XMLSchema">
  <xs:annotation>
    <xs:appinfo>
      <b:imports>
        <b:namespace prefix="ns0" uri="https://Acme.PropertySchema" location=".\PropertySchema.xsd" />
      </b:imports>
    </xs:appinfo>
  </xs:annotation>
  <xs:element name="Order">
    <xs:annotation>
      <xs:appinfo>
        <b:properties>
          <b:property name="ns0:Beløp" xpath="/*[local-name()='Order' and namespace-uri()='http://Acme.Order']/*[local-name()='Beløp' and namespace-uri()='']" />
          <b:property name="ns0:id" xpath="/*[local-name()='Order' and namespace-uri()='http://Acme.Order']/@*[local-name()='id' and namespace-uri()='']" />
        </b:properties>
      </xs:appinfo>
    </xs:annotation>
    <xs:complexType>"#;

fn promote(
    project: &Project,
    path: &str,
    set: impl FnOnce(&mut QuickPromotion),
) -> Result<Promoted, LoadError> {
    let mut promotion = QuickPromotion::new(project.path("Order.xsd"), path);
    set(&mut promotion);
    promotion.apply()
}

#[test]
fn annotates_in_the_files_own_encoding_and_line_ends() {
    type Save = fn(&str) -> Vec<u8>;
    let forms: [(&str, &str, Save); 5] = [
        ("utf-8", "\n", |text| text.into()),
        ("utf-16", "\r\n", utf16),
        ("utf-16", "\n", |text| {
            utf16(text)
                .chunks(2)
                .flat_map(|unit| [unit[1], unit[0]])
                .collect()
        }),
        ("utf-16", "\r\n", |text| format!("\u{feff}{text}").into()),
        ("iso-8859-1", "\n", |text| {
            text.chars().map(|c| c as u8).collect()
        }),
    ];
    let annotated = ANNOTATED.to_owned() + PLAIN.split_once("<xs:complexType>").unwrap().1;
    for (label, newline, save) in forms {
        let saved = |text: &str| save(&text.replace("ENCODING", label).replace('\n', newline));
        let project = Project::new().file("Order.xsd", saved(PLAIN));
        for path in ["Beløp", "/Order/@id"] {
            assert_eq!(promote(&project, path, |_| ()).unwrap().changed.len(), 2);
        }
        assert!(
            promote(&project, "Order/Beløp", |_| ())
                .unwrap()
                .changed
                .is_empty()
        );
        assert!(
            fs::read(project.path("Order.xsd")).unwrap() == saved(&annotated),
            "{label}"
        );
        let xml = "<o:Order xmlns:o='http://Acme.Order' id='07'><Beløp>1.50</Beløp></o:Order>";
        assert_eq!(
            route(&project.load(), None, xml),
            ["http://Acme.Order#Order Beløp=1.5 id=7"]
        );
    }
}

#[test]
fn fits_any_layout_of_schema() {
    const XS: &str = "http://www.w3.org/2001/XMLSchema";
    let named_type =
        "<complexType name='T'><sequence><element name='A' type='int'/></sequence></complexType>";
    for element in [
        "<element name='Order' type='b:T'/>",
        "<element name='Order' type='b:T' ></element>",
        "<element name='Order' type='b:T'><annotation/></element>",
        "<element name='Order' type='b:T'><annotation><documentation>a > b</documentation></annotation></element>",
        "<element name='Order' type='b:T'><annotation><appinfo><properties xmlns='http://schemas.microsoft.com/BizTalk/2003'/></appinfo></annotation></element>",
    ] {
        let schema = format!(
            "<schema xmlns='{XS}' xmlns:b=\"urn:it's\" xmlns:ns0='urn:x' targetNamespace=\"urn:it's\" elementFormDefault='qualified'>{element}{named_type}</schema>"
        );
        let project = Project::new().file("Order.xsd", schema);
        promote(&project, "A", |it| {
            (it.name, it.distinguished) = (Some("Count".into()), true)
        })
        .unwrap();
        assert_eq!(
            route(
                &project.load(),
                None,
                "<Order xmlns=\"urn:it's\"><A>01</A></Order>"
            ),
            ["urn:it's#Order .A=01 Count=1"],
            "{element}"
        );
    }
}

#[test]
fn uses_an_existing_property_or_adds_a_field() {
    let project = Project::new()
        .file(
            "Order.xsd",
            schema(
                "",
                &root(
                    "Order",
                    "",
                    &(field("State", "string") + &field("Total", "int")),
                ),
            ),
        )
        .file(
            "Shared/Props.xsd",
            property_schema("urn:shared", &field("Sum", "long")),
        );
    let shared = Some(project.path("Shared/Props.xsd"));
    assert_eq!(
        promote(&project, "Total", |it| (it.existing, it.property_schema) =
            (Some("Acme.Sum".into()), shared))
        .unwrap()
        .changed
        .len(),
        1
    );
    promote(&project, "State", |it| {
        it.existing = Some("BTS.SourceParty".into())
    })
    .unwrap();
    promote(&project, "State", |it| it.distinguished = true).unwrap();
    assert_has(
        fs::read_to_string(project.path("Order.xsd")).unwrap(),
        &[
            r#"location=".\Shared\Props.xsd""#,
            r#"location="BTS.bts_system_properties""#,
            ":SourceParty",
        ],
    );
    assert_eq!(
        route(&project.load(), None, order("WA", 2)),
        ["urn:o#Order .State=WA Sum=2"]
    );
    assert!(!project.path("PropertySchema.xsd").exists());
}

#[test]
fn a_refusal_gives_the_reason_and_changes_nothing() {
    let lines = "<xs:element name='Line' maxOccurs='3'><xs:complexType><xs:attribute name='sku'/></xs:complexType></xs:element>";
    let body = field("State", "string")
        + &field("Total", "int")
        + &root("To", "", &field("State", "string"))
        + lines;
    let project = Project::new().file(
        "Order.xsd",
        schema(
            "",
            &(root("Order", "", &body) + &root("Quote", "", &field("Total", "int"))),
        ),
    );
    promote(&project, "State", |_| ()).unwrap();
    let files =
        || ["Order.xsd", "PropertySchema.xsd"].map(|name| fs::read(project.path(name)).unwrap());
    let before = files();
    for (path, existing, reason) in [
        ("Line/@sku", None, "`Line` can repeat"),
        ("To", None, "it is a record"),
        ("Stat", None, "the nearest is `State`"),
        ("Total", None, "/Order, /Quote"),
        ("//State", None, "child steps"),
        ("To/State", None, "another node"),
        (
            "/Order/Total",
            Some("State"),
            "has the type string, and the node int",
        ),
        ("To/State", Some("Stat"), "State"),
        ("To/State", Some("HTTP.InboundHttpHeaders"), "sensitive"),
    ] {
        assert_has(
            promote(&project, path, |it| it.existing = existing.map(Into::into)).unwrap_err(),
            &[reason],
        );
    }
    assert_has(
        promote(&project, "To/State", |it| it.name = Some("a\"b".into())).unwrap_err(),
        &["XML name"],
    );
    assert!(files() == before);
}

#[test]
fn a_new_property_schema_joins_the_project_and_serves_its_other_folders() {
    let listed = "<Project xmlns='http://schemas.microsoft.com/developer/msbuild/2003'>\r
  <ItemGroup>\r
    <Schema Include='Order.xsd'><Namespace>Acme</Namespace></Schema>NEW\r
    <Schema Include='Sub\\Quote.xsd'><Namespace>Acme</Namespace></Schema>\r
  </ItemGroup>\r
</Project>";
    let new = "\r
    <Schema Include=\"PropertySchema.xsd\">\r
      <TypeName>PropertySchema</TypeName>\r
      <Namespace>Acme.PropertySchema</Namespace>\r
    </Schema>";
    let fields = field("State", "string") + &field("Total", "int");
    let project = Project::new()
        .file("Acme.btproj", listed.replace("NEW", ""))
        .file("Order.xsd", schema("", &root("Order", "", &fields)))
        .file("Sub/Quote.xsd", schema("", &root("Quote", "", &fields)));
    assert_eq!(promote(&project, "State", |_| ()).unwrap().changed.len(), 3);

    let mut state = QuickPromotion::new(project.path("Sub/Quote.xsd"), "State");
    state.existing = Some("Acme.PropertySchema.State".into());
    assert_eq!(state.apply().unwrap().changed.len(), 1);
    let total = QuickPromotion::new(project.path("Sub/Quote.xsd"), "Total");
    assert_eq!(total.apply().unwrap().changed.len(), 2);

    let written = fs::read_to_string(project.path("Acme.btproj")).unwrap();
    assert_eq!(written, listed.replace("NEW", new));
    let both = filter(&[&[("Acme.PropertySchema.State", 0, "WA")]]);
    let project = project.file("b.xml", binding("", &send_port("west", &both), ""));
    assert_eq!(
        route(
            &project.load(),
            None,
            order("WA", 2).replace("Order", "Quote")
        ),
        ["urn:o#Quote State=WA Total=2 -> west"]
    );
}

#[test]
fn a_new_property_schema_has_a_namespace_of_its_own() {
    let project = Project::new()
        .file("Order.xsd", PLAIN.replace("ENCODING", "utf-8"))
        .file(
            "Old.xsd",
            property_schema("https://Acme.PropertySchema", &field("id", "string")),
        );
    let property = promote(&project, "@id", |_| ()).unwrap().property.unwrap();
    assert_eq!(property.full_name(), "https://Acme.PropertySchema_#id");
}

#[test]
fn a_lost_property_schema_is_not_replaced_by_an_empty_one() {
    let project = Project::new().file("Order.xsd", PLAIN.replace("ENCODING", "utf-8"));
    promote(&project, "@id", |_| ()).unwrap();
    fs::remove_file(project.path("PropertySchema.xsd")).unwrap();
    let error = promote(&project, "Beløp", |_| ()).unwrap_err();
    assert!(error.to_string().contains("imported but missing"));
    assert!(!project.path("PropertySchema.xsd").exists());
}
