//! Finding a project's files, and reading its schemas.

use sortyard::context::{Base, Type};

use crate::project::*;
use crate::{assert_has, assert_reports, route};

#[test]
fn files_are_known_by_content_and_build_folders_are_skipped() {
    let other = |name| schema("", &field(name, "string"));
    let project = Project::new()
        .file(
            "deep/Å schema.TXT",
            utf16(&format!(
                "<?xml version='1.0' encoding='utf-16'?><!-- <a> -->{}",
                other("A")
            )),
        )
        .file("bin/Debug/B.xsd", other("B"))
        .file("Obj/C.xsd", other("C"))
        .file("payment.xml", "<Document xmlns='urn:iso'><cut")
        .file("schema.xml", "<schema xmlns='urn:other'>")
        .file("notes.bin", [0xff, 0xfe, 0, 1]);
    let report = project.load().check();
    assert_eq!(
        report
            .types
            .iter()
            .map(|kind| &kind.name)
            .collect::<Vec<_>>(),
        ["urn:o#A"]
    );
    assert!(report.problems.is_empty(), "{report}");
}

#[test]
fn a_damaged_artefact_is_an_error_at_its_line() {
    assert_has(
        Project::with_orders()
            .file("ports.xml", "<BindingInfo>\n<a>\n</b>")
            .errors(),
        &["ports.xml:3", "well-formed"],
    );
    assert_has(
        Project::with_orders()
            .file("ports.xml", "\n<?xml version='1.0'?><BindingInfo/>")
            .errors(),
        &["ports.xml:2"],
    );
    assert_has(
        Project::with_orders().file("Empty.xsd", "").errors(),
        &["Empty.xsd"],
    );
    assert_reports(
        &Project::with_orders().file("ports.xml", "").load(),
        "this file is empty",
    );
    assert_has(Project::new().errors(), &["no BizTalk artefacts"]);
}

#[test]
fn properties_keep_their_types_bases_and_sensitivity() {
    let noted = |name, info| {
        format!(
            "<xs:element name='{name}' type='xs:string'>{}</xs:element>",
            annotation(&format!("<b:fieldInfo {info}/>"))
        )
    };
    let body = [
        field("Count", "unsignedLong"),
        field("When", "dateTime"),
        "<xs:element name='Small' type='Tiny'/><xs:simpleType name='Tiny'><xs:restriction base='xs:byte'/></xs:simpleType>".into(),
        noted("Token", "propSchFieldBase='MessageContextPropertyBase' isSensitive='true'"),
        noted("Label", "propSchFieldBase='PartContextPropertyBase'"),
    ];
    let schema = Project::new()
        .file("P.xsd", property_schema("urn:p", &body.concat()))
        .load()
        .schema();
    let of = |name| {
        let property = &schema[schema.find(name).unwrap()];
        (property.kind, property.base, property.sensitive)
    };
    assert_eq!(of("urn:p#Count"), (Type::Decimal, Base::Data, false));
    assert_eq!(of("When"), (Type::DateTime, Base::Data, false));
    assert_eq!(of("Small"), (Type::Int, Base::Data, false));
    assert_eq!(of("Token"), (Type::String, Base::Context, true));
    assert_eq!(of("Label"), (Type::String, Base::Part, false));
}

#[test]
fn a_promotion_finds_its_property_schema_however_it_is_named() {
    for (uri, location) in [
        ("urn:real", r"..\SHARED\props.XSD"),
        ("urn:real", "Acme.Props"),
        ("urn:stale", r"..\Shared\Props.xsd"),
    ] {
        // The annotations have no prefix, and `xmlns:p` disagrees with the import.
        let imports = format!(
            "<imports xmlns='http://schemas.microsoft.com/BizTalk/2003'><namespace prefix='p' uri='{uri}' location='{location}'/></imports>\
             <x:schemaInfo xmlns:x='urn:editor' schema_type='property'/>"
        );
        let body = root(
            "Order",
            &promoted(&promotion("p:Total", "Order/Total")),
            &field("Total", "string"),
        );
        let project = Project::new()
            .file(
                "Shared/Props.xsd",
                utf16(&property_schema("urn:real", &field("Total", "int"))),
            )
            .file("App/Order.xsd", schema(&imports, &body));
        assert_eq!(
            route(
                &project.load(),
                None,
                "<Order xmlns='urn:o'><Total>007</Total></Order>"
            ),
            ["urn:o#Order Total=7"]
        );
    }
}

#[test]
fn a_promotion_with_no_property_schema_takes_the_type_of_its_node() {
    let body = root(
        "Order",
        &promoted(&promotion("p:Total", "Order/Total")),
        &field("Total", "int"),
    );
    let router = Project::new().file("Order.xsd", schema("", &body)).load();
    assert_eq!(
        route(
            &router,
            None,
            "<Order xmlns='urn:o'><Total>007</Total></Order>"
        ),
        ["urn:o#Order Total=7"]
    );
    assert_reports(&router, "no property schema here declares `urn:p#Total`");
}

#[test]
fn one_node_may_have_a_default_two_properties_and_a_field() {
    let distinguished = format!(
        "<b:property distinguished='true' xpath=\"{}\"/>",
        xpath("Order/State")
    );
    let notes = promoted(
        &[
            promotion("p:A", "Order/State"),
            promotion("p:B", "Order/State"),
            distinguished,
        ]
        .concat(),
    );
    let body = root(
        "Order",
        &notes,
        "<xs:element name='State' type='xs:string' default='WA'/>",
    );
    let router = Project::new().file("Order.xsd", schema("", &body)).load();
    assert_eq!(
        route(&router, None, order("", 1)),
        ["urn:o#Order .State=WA A=WA B=WA"]
    );
    assert_eq!(
        route(&router, None, "<Order xmlns='urn:o'/>"),
        ["urn:o#Order"]
    );
}

#[test]
fn a_body_cannot_forge_a_system_property() {
    let imports = "<b:imports><b:namespace prefix='s' uri='http://schemas.microsoft.com/BizTalk/2003/system-properties' \
                   location='BTS.bts_system_properties'/></b:imports>";
    let notes = promoted(
        &[
            promotion("s:MessageType", "Order/State"),
            promotion("s:SourcePartyID", "Order/Total"),
        ]
        .concat(),
    );
    let project = Project::new()
        .file(
            "Order.xsd",
            schema(
                imports,
                &root(
                    "Order",
                    &notes,
                    &(field("State", "string") + &field("Total", "string")),
                ),
            ),
        )
        .file(
            "b.xml",
            binding(
                "",
                &send_port("party", &filter(&[&[("BTS.SourcePartyID", 0, "7")]])),
                "",
            ),
        );
    assert_eq!(
        route(&project.load(), None, order("forged", 7)),
        ["urn:o#Order SourcePartyID=7 -> party"]
    );
}

#[test]
fn every_global_element_is_a_type_unless_one_is_the_root_reference() {
    let body = field("A", "string") + &field("B", "string");
    let types = |project: Project| {
        project
            .load()
            .check()
            .types
            .into_iter()
            .map(|kind| kind.name)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        types(Project::new().file("S.xsd", schema("", &body))),
        ["urn:o#A", "urn:o#B"]
    );
    assert_eq!(
        types(Project::new().file("S.xsd", schema("<b:schemaInfo root_reference='B'/>", &body))),
        ["urn:o#B"]
    );
    assert_eq!(
        types(Project::new().file(
            "S.xsd",
            schema("", &body).replace("targetNamespace='urn:o'", "")
        )),
        ["A", "B"]
    );
    // What a schema reaches through an import is not its own, even in its own namespace.
    let circle = Project::new()
        .file(
            "A.xsd",
            schema(
                "",
                "<xs:import namespace='urn:x' schemaLocation='X%20(1%29.xsd'/>",
            ),
        )
        .file(
            "X (1).xsd",
            schema_in(
                "urn:x",
                "",
                "<xs:import namespace='urn:o' schemaLocation='S.xsd'/>",
            ),
        )
        .file("S.xsd", schema("<b:schemaInfo root_reference='B'/>", &body));
    assert!(circle.load().check().problems.is_empty());
    assert_eq!(types(circle), ["urn:o#B"]);
    let including = schema("", "<xs:include schemaLocation='s.xsd'/>");
    assert_eq!(
        types(
            Project::new()
                .file("S.xsd", schema("", &body))
                .file("All.xsd", including)
        ),
        ["urn:o#A", "urn:o#B"]
    );
}

fn batch(info: &str, body: &str, sequence: &str) -> Project {
    let notes = format!(
        "<b:recordInfo body_xpath=\"{body}\"/>{}",
        promoted(&promotion("p:Depot", "Batch/Depot"))
    );
    Project::with_orders().file(
        "Batch.xsd",
        schema(
            &format!("<b:schemaInfo {info}/>"),
            &root("Batch", &notes, sequence),
        ),
    )
}

#[test]
fn only_a_root_of_an_envelope_schema_that_has_a_body_is_split() {
    let sequence = field("Depot", "string") + &root("Items", "", "<xs:any/>");
    let xml = format!(
        "<o:Batch xmlns:o='urn:o'><Depot>D</Depot><Items>{}</Items></o:Batch>",
        order("WA", 1)
    );
    let body = xpath("Batch/Items");
    assert_eq!(
        route(
            &batch("is_envelope='yes'", &body, &sequence).load(),
            None,
            &xml
        ),
        ["urn:o#Order Depot=D State=WA Total=1"]
    );
    assert_eq!(
        route(
            &batch("is_envelope='no'", &body, &sequence).load(),
            None,
            &xml
        ),
        ["urn:o#Batch Depot=D"]
    );
    let bodiless = batch("is_envelope='yes'", "", &sequence).load();
    assert_eq!(route(&bodiless, None, &xml), ["urn:o#Batch Depot=D"]);
    assert_reports(&bodiless, "has no body_xpath");
    let stale = "/*[local-name()='Batch' and namespace-uri()='urn:old']";
    assert_has(
        batch("is_envelope='yes'", stale, &sequence).errors(),
        &["Batch.xsd:1", "can never match"],
    );
    assert_reports(
        &batch("is_envelope='yes'", &xpath("Batch/Itemz"), &sequence).load(),
        "the nearest is `Items`",
    );
}

#[test]
fn an_envelope_has_its_template_and_knows_which_fields_come_late() {
    let sequence = [
        "<xs:element name='Version' fixed='2'/><xs:element name='Note' minOccurs='0'/>",
        &root("Items", "", &field("Placeholder", "string")),
        "<xs:element name='Depot' minOccurs='0'/>",
    ];
    let project = batch(
        "is_envelope='yes'",
        &xpath("Batch/Items"),
        &sequence.concat(),
    );
    assert_eq!(
        project.load().app().messages[0]
            .template
            .as_ref()
            .unwrap()
            .value,
        "<ns0:Batch xmlns:ns0=\"urn:o\"><Version>2</Version><Items></Items><Depot></Depot></ns0:Batch>"
    );
    let project = project.file(
        "sortyard.toml",
        "import = ['.']\n[[receive]]\nname = 'in'\nrecoverable = true",
    );
    assert_has(project.errors(), &["Batch.xsd", "comes after the body"]);
}

#[test]
fn a_promoted_node_that_can_repeat_is_reported() {
    let item = field("Item", "string");
    for (sequence, repeats) in [
        ("<xs:element name='Item' maxOccurs='2'/>".to_owned(), true),
        (
            format!("<xs:choice maxOccurs='unbounded'>{item}</xs:choice>"),
            true,
        ),
        (format!("{item}<xs:element name='Gap'/>{item}"), true),
        (
            format!(
                "<xs:choice>{item}<xs:sequence><xs:element name='Gap'/>{item}</xs:sequence></xs:choice>"
            ),
            false,
        ),
    ] {
        let body = root(
            "Order",
            &promoted(&promotion("p:Item", "Order/Item")),
            &sequence,
        );
        let report = Project::new()
            .file("Order.xsd", schema("", &body))
            .load()
            .check();
        assert_eq!(
            report.to_string().contains("lets `Item` repeat"),
            repeats,
            "{sequence}"
        );
    }
}

#[test]
fn paths_and_imports_that_cannot_be_used_are_reported() {
    let paths = [
        "//State",
        "/*[local-name()='Order']/*[. = 'x']",
        "/*[local-name()='Old']/State",
    ];
    let promotions: String = paths
        .iter()
        .map(|path| format!("<b:property name='p:A' xpath=\"{path}\"/>"))
        .collect();
    let import = "<xs:import namespace='urn:x' schemaLocation='http://schemas.invalid/x.xsd'/>";
    let router = Project::new()
        .file(
            "O.xsd",
            schema(
                "",
                &(import.to_owned() + &root("Order", &promoted(&promotions), "")),
            ),
        )
        .load();
    assert_eq!(router.check().problems.len(), 4);
    assert_reports(&router, "it has `//`");
    assert_eq!(route(&router, None, order("WA", 1)), ["failed:unsupported"]);
    assert_reports(&router, "does not start at the root `urn:o#Order`");
    assert_reports(&router, "is not fetched");
}

#[test]
fn groups_that_double_at_every_level_load_at_once() {
    let group = |n: u32| {
        format!(
            "<xs:group name='G{n}'><xs:sequence><xs:group ref='G{0}'/><xs:group ref='G{0}'/></xs:sequence></xs:group>",
            n + 1
        )
    };
    let groups = (0..60).map(group).collect::<String>()
        + "<xs:group name='G60'><xs:sequence><xs:element name='Item'/></xs:sequence></xs:group>";
    let body = root(
        "Order",
        &promoted(&promotion("p:Item", "Order/Item")),
        "<xs:group ref='G0'/>",
    ) + &groups;
    assert_reports(
        &Project::new().file("O.xsd", schema("", &body)).load(),
        "lets `Item` repeat",
    );
}

#[test]
fn two_schemas_for_one_type_need_a_pipeline_to_choose() {
    let second = schema(
        "",
        &root(
            "Order",
            &promoted(&promotion("p:State", "Order/Total")),
            &field("Total", "string"),
        ),
    );
    let project = Project::with_orders().file("v2/Order.xsd", second);
    assert_has(
        project.errors(),
        &[
            "v2/Order.xsd:1",
            "/Order.xsd:1",
            "urn:o#Order is already declared",
        ],
    );

    let choosing = |name| {
        pipeline(
            "Receive",
            &[(
                "Microsoft.BizTalk.Component.XmlDasmComp",
                &[("DocumentSpecNames", name)],
            )],
        )
    };
    let ports = [
        ("old", "Acme.Old"),
        ("new", "Acme.New"),
        ("any", XML_RECEIVE),
    ]
    .map(|(name, pipeline)| receive_port(name, pipeline, "", ""));
    let project = project
        .file("Old.btp", choosing("Acme.V1.Order, Acme, Version=1.0.0.0"))
        .file("New.btp", choosing("Acme.V2.Renamed+Order"))
        .file("b.xml", binding(&ports.concat(), "", ""))
        .file(
            "Acme.btproj",
            btproj([
                ("order.xsd", "Acme.V1", "Order"),
                (r"v2\Order.xsd", "Acme.V2", "Renamed"),
            ]),
        );
    let router = project.load();
    assert_eq!(
        route(&router, Some("old"), order("WA", 1)),
        ["urn:o#Order State=WA Total=1"]
    );
    assert_eq!(
        route(&router, Some("new"), order("WA", 1)),
        ["urn:o#Order State=1"]
    );
    assert_eq!(
        route(&router, Some("any"), order("WA", 1)),
        ["failed:unknown-type"]
    );
}

#[test]
fn a_property_name_that_fits_two_schemas_needs_the_project_file() {
    let project = Project::with_orders()
        .file(
            "Other/Props.xsd",
            property_schema("urn:q", &field("State", "string")),
        )
        .file(
            "b.xml",
            binding(
                "",
                &[("ours", "Acme.State"), ("theirs", "Acme.Other.State")]
                    .map(|(port, name)| send_port(port, &filter(&[&[(name, 0, "WA")]])))
                    .concat(),
                "",
            ),
        );
    assert_has(
        project.errors(),
        &["send port `ours`", "urn:p#State", "urn:q#State", ".btproj"],
    );
    // An item with no namespace of its own has the project's, and then its folder's name.
    let items = r"<Schema Include='Props.xsd'/><Schema Include='Other\Props.xsd'/>";
    let project = project.file("A.btproj", format!("<Project><PropertyGroup><RootNamespace>Acme</RootNamespace></PropertyGroup><ItemGroup>{items}</ItemGroup></Project>"));
    assert_eq!(
        route(&project.load(), None, order("WA", 1)),
        ["urn:o#Order State=WA Total=1 -> ours"]
    );
}

#[test]
fn importing_a_project_file_brings_just_its_items() {
    let project = Project::with_orders()
        .file("Leftover.xsd", schema("", &field("Order", "string")))
        .file(
            "A.btproj",
            btproj([
                ("Order.xsd", "A", "Order"),
                ("Props.xsd", "A", "Props"),
                ("Gone.xsd", "A", "Gone"),
            ]),
        )
        .file(
            "sortyard.toml",
            "import = ['A.btproj']\n[[send]]\nname = 'big'\nfilter = 'A.Total > 5'",
        );
    assert_eq!(
        route(&project.load(), None, order("WA", 9)),
        ["urn:o#Order State=WA Total=9 -> big"]
    );
    assert_reports(&project.load(), "the project lists `Gone.xsd`");
}

#[test]
fn a_second_declaration_cannot_undo_sensitivity() {
    let notes = annotation("<b:fieldInfo isSensitive='true'/>");
    let state = format!("<xs:element name='State' type='xs:string'>{notes}</xs:element>");
    let project = Project::with_orders().file("Secrets.xsd", property_schema("urn:p", &state));
    assert_has(
        project.errors(),
        &["`urn:p#State`", "sensitive in only one"],
    );
}

#[test]
fn entities_are_read_unless_they_multiply_the_file() {
    let project = |value: &str, uses: usize| {
        let body = field(&"&e;".repeat(uses), "string");
        let text = format!("<!DOCTYPE s [<!ENTITY e '{value}'>]>{}", schema("", &body));
        Project::new().file("S.xsd", text)
    };
    assert_eq!(project("Ab", 2).load().check().types[0].name, "urn:o#AbAb");
    assert_has(project(&"x".repeat(10_000), 10_000).errors(), &["64 MiB"]);
}
