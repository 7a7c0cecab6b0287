//! Ports, filters and pipelines.

use std::time::Duration;

use sortyard::app::{CopyMode, ProcessingInstructions};

use crate::project::*;
use crate::{assert_has, assert_reports, route};

const DISASSEMBLER: &str = "Microsoft.BizTalk.Component.XmlDasmComp";

fn with_ports(receive_ports: &str, send_ports: &str) -> Project {
    Project::with_orders().file("bindings.xml", binding(receive_ports, send_ports, ""))
}

/// Who takes an order.
fn takers(project: &Project, state: &str, total: u32) -> String {
    let line = route(&project.load(), None, order(state, total)).remove(0);
    line.split_once("-> ")
        .map_or("", |(_, names)| names)
        .to_owned()
}

#[test]
fn every_operator_has_its_code() {
    let names = ["eq", "lt", "le", "gt", "ge", "ne", "exists", "mask"];
    let ports: String = (0..)
        .zip(names)
        .map(|(code, name)| send_port(name, &filter(&[&[("Acme.Total", code, "4")]])))
        .collect();
    let project = with_ports("", &ports);
    assert_eq!(takers(&project, "", 3), "lt le ne exists");
    assert_eq!(takers(&project, "", 4), "eq le ge exists mask");
    assert_eq!(takers(&project, "", 8), "gt ge ne exists");
}

#[test]
fn groups_are_ored_and_strings_compare_as_in_the_database() {
    let groups = filter(&[
        &[("A.State", 0, "wa  "), ("A.Total", 3, "9.5")],
        &[],
        &[("A.State", 0, "x' or true or 'y")],
    ]);
    let project = with_ports("", &send_port("p", &groups));
    assert_eq!(
        [("WA", 11), ("WA", 10), ("OR", 11), ("x' or true or 'y", 0)]
            .map(|(state, total)| takers(&project, state, total)),
        ["p", "", "", "p"]
    );
}

#[test]
fn a_filter_with_no_statement_takes_nothing() {
    let filters = [
        String::new(),
        "<Filter/>".into(),
        filter(&[]),
        filter(&[&[]]),
    ];
    let ports: String = filters
        .iter()
        .enumerate()
        .map(|(n, filter)| send_port(&format!("p{n}"), filter))
        .collect();
    assert_eq!(takers(&with_ports("", &ports), "WA", 1), "");
}

#[test]
fn a_filter_may_be_elements_or_cdata() {
    let document =
        "<Filter><Group><Statement Property='A.State' Operator='0' Value='WA'/></Group></Filter>";
    let ports = send_port("a", &format!("<Filter>{document}</Filter>"))
        + &send_port("b", &format!("<Filter><![CDATA[{document}]]></Filter>"));
    assert_eq!(takers(&with_ports("", &ports), "WA", 1), "a b");
}

#[test]
fn an_unreadable_filter_is_an_error_until_the_app_file_replaces_it() {
    for broken in [
        "<Filter>&lt;Filter>&lt;Group></Filter>".to_owned(),
        "<Filter>State = WA</Filter>".to_owned(),
        "<Filter>&lt;Query/></Filter>".to_owned(),
        filter(&[&[("A.State", 9, "WA")]]),
        filter(&[&[("A.Total", 0, "${Limit}")]]),
        filter(&[&[("A.State", 7, "1")]]),
    ] {
        let project = with_ports("", &send_port("West", &broken));
        assert_has(project.errors(), &["bindings.xml:1", "West"]);
        let project = project.file(
            "sortyard.toml",
            "import = ['.']\n[[send]]\nname = 'West'\nfilter = \"State == 'wa'\"",
        );
        assert_eq!(takers(&project, "WA", 1), "West");
    }
}

#[test]
fn a_property_that_no_schema_declares_is_reported_and_can_be_declared() {
    let project = with_ports(
        "",
        &(send_port("esb", &filter(&[&[("Esb.Step", 3, "9")]]))
            + &send_port("ack", &filter(&[&[("BTS.AckFailureCode", 6, "")]]))),
    );
    assert_reports(
        &project.load(),
        "no property schema here declares `Esb.Step`",
    );
    assert_reports(&project.load(), "nothing promotes BTS.AckFailureCode");
    let project = project.file(
        "sortyard.toml",
        "import = ['.']\n[properties]\n'Esb.Step' = { type = 'int', base = 'context' }",
    );
    let router = project
        .load()
        .with_hook(|context, _| Ok(context.promote("Esb.Step", 10)?));
    assert_has(&route(&router, None, order("WA", 1))[0], &["-> esb"]);
}

#[test]
fn a_group_delivers_to_its_members() {
    let group = format!(
        "<DistributionListCollection><DistributionList Name='g'><SendPorts><SendPortRef Name='a'/><SendPortRef Name='b'/>\
         <SendPortRef Name='gone'/></SendPorts>{}</DistributionList></DistributionListCollection>",
        filter(&[&[("A.State", 0, "WA")]])
    );
    let project = Project::with_orders().file(
        "b.xml",
        binding(
            "",
            &(send_port("a", "") + &send_port("b", "") + &send_port("c", "")),
            &group,
        ),
    );
    assert_eq!(takers(&project, "WA", 1), "a b");
    assert_reports(&project.load(), "delivers nothing to `gone`");
}

fn transport(element: &str, adapter: &str, address: &str, settings: &str, rest: &str) -> String {
    let data = escape(&format!("<CustomProps>{settings}</CustomProps>"));
    format!(
        "<{element}><Address>{address}</Address><TransportType Name='{adapter}'/><TransportTypeData>{data}</TransportTypeData>{rest}</{element}>"
    )
}

#[test]
fn a_send_port_keeps_its_addresses_and_settings() {
    let inside = [
        transport("PrimaryTransport", "file", r"$(Out)\%messageid%.xml", "<CopyMode vt='19'>2</CopyMode>", "<RetryCount>7</RetryCount><RetryInterval>2</RetryInterval>"),
        transport("SecondaryTransport", "HTTP", "https://partner.invalid/in", "<ContentType>text/plain</ContentType><RequestTimeout>9</RequestTimeout>", ""),
        "<OrderedDelivery>true</OrderedDelivery><Priority>2</Priority><StopSendingOnFailure>true</StopSendingOnFailure>\
         <RouteFailedMessage>true</RouteFailedMessage><TransmitPipeline Name='Microsoft.BizTalk.DefaultPipelines.XMLTransmit'/>".into(),
    ];
    let app = with_ports("", &send_port("p", &inside.concat()))
        .load()
        .app();
    let port = &app.send_ports[0];
    let (to, backup) = (port.to.as_ref().unwrap(), port.backup.as_ref().unwrap());
    assert_eq!(
        (to.address.as_str(), to.copy_mode),
        (r"file:${Out}\%messageid%.xml", CopyMode::Overwrite)
    );
    assert_eq!(
        (to.retries, to.retry_interval),
        (7, Some(Duration::from_secs(120)))
    );
    assert_eq!(
        (backup.content_type.as_deref(), backup.timeout),
        (Some("text/plain"), Some(Duration::from_secs(9)))
    );
    assert_eq!(
        (
            port.ordered,
            port.stop_on_failure,
            port.route_failed,
            port.priority
        ),
        (true, true, true, 2)
    );
    assert_eq!(
        (port.pipeline.declaration, port.pipeline.bom),
        (Some(true), Some(true))
    );
}

#[test]
fn a_filter_sees_a_location_as_the_binding_wrote_it() {
    for (adapter, address) in [
        ("FILE", r"C:\In\*.xml"),
        ("HTTP", "/Shop/BTSHTTPReceive.dll?in"),
        ("MSMQ", r"FORMATNAME:DIRECT=OS:.\q"),
    ] {
        let port = receive_port("in", XML_RECEIVE, "", "")
            .replace("'FILE'", &format!("'{adapter}'"))
            .replace(r"C:\In\*.xml", address);
        let tests = filter(&[&[
            ("BTS.InboundTransportType", 0, adapter),
            ("BTS.InboundTransportLocation", 0, address),
        ]]);
        assert_eq!(
            takers(&with_ports(&port, &send_port("p", &tests)), "WA", 1),
            "p",
            "{adapter}"
        );
    }
}

#[test]
fn what_a_port_lacks_is_reported_and_the_rest_still_routes() {
    let map = "<Transforms><Transform FullName='Acme.ToCanonical'/></Transforms>";
    let receive_ports = [
        receive_port("plain", XML_RECEIVE, "", ""),
        receive_port("mapped", XML_RECEIVE, "", map),
        receive_port("custom", "Acme.Unzip", "", ""),
        receive_port("checked", "Acme.Check_It", "", ""),
        receive_port("absent", "Acme.Elsewhere", "", ""),
    ];
    let queue =
        transport("PrimaryTransport", "MSMQ", "q", "", "") + &filter(&[&[("A.State", 6, "")]]);
    let project = with_ports(&receive_ports.concat(), &send_port("queue", &queue))
        .file(
            "Unzip.btp",
            pipeline("Receive", &[("Acme.Zip.Decoder", &[]), (DISASSEMBLER, &[])]),
        )
        .file(
            "Check It.btp",
            pipeline(
                "Receive",
                &[(DISASSEMBLER, &[("ValidateDocument", "true")])],
            ),
        )
        .file("Spare.btp", pipeline("Transmit", &[("Acme.Signer", &[])]));
    let router = project.load();
    assert_eq!(
        route(&router, Some("plain"), order("WA", 1)),
        ["urn:o#Order State=WA Total=1 -> queue"]
    );
    for port in ["mapped", "custom", "checked", "absent"] {
        assert_eq!(
            route(&router, Some(port), order("WA", 1)),
            ["failed:unsupported"]
        );
    }
    for words in [
        "`mapped`: the map `Acme.ToCanonical`",
        "`Acme.Zip.Decoder`",
        "ValidateDocument",
        "`Acme.Elsewhere`",
        "`queue`: the transport `MSMQ`",
        "`Acme.Signer`",
    ] {
        assert_reports(&router, words);
    }
    let project = project.file(
        "sortyard.toml",
        "import = ['.']\n[[receive]]\nname = 'mapped'\npipeline = 'xml'",
    );
    assert_has(
        &route(&project.load(), Some("mapped"), order("WA", 1))[0],
        &["-> queue"],
    );
}

fn pipeline_data(element: &str, class: &str, settings: &str) -> String {
    let data = format!(
        "<Root><Stages><Stage><Components><Component Name='{class}'><Properties>{settings}</Properties></Component></Components></Stage></Stages></Root>"
    );
    format!("<{element}>{}</{element}>", escape(&data))
}

#[test]
fn a_port_changes_the_settings_of_its_pipeline() {
    let data = |settings| pipeline_data("ReceivePipelineData", DISASSEMBLER, settings);
    let ports = [
        receive_port("strict", "A.Only", "", ""),
        receive_port(
            "open",
            "A.Only",
            &data(
                "<DocumentSpecNames vt='8'/><AllowUnrecognizedMessage vt='11'>-1</AllowUnrecognizedMessage>",
            ),
            "",
        ),
        receive_port(
            "raw",
            "Microsoft.BizTalk.DefaultPipelines.PassThruReceive",
            &data("<DocumentSpecNames>A.Order</DocumentSpecNames>"),
            "",
        ),
    ];
    let project = with_ports(&ports.concat(), "")
        .file("Note.xsd", schema("", &field("Note", "string")))
        .file(
            "Only.btp",
            pipeline(
                "Receive",
                &[(DISASSEMBLER, &[("DocumentSpecNames", "A.Order|A.Gone")])],
            ),
        );
    let router = project.load();
    let outcomes =
        |xml| ["strict", "open", "raw"].map(|port| route(&router, Some(port), xml).remove(0));
    assert_eq!(
        outcomes("<Note xmlns='urn:o'/>"),
        ["failed:unknown-type", "urn:o#Note", "untyped"]
    );
    assert_eq!(
        outcomes("<Other/>"),
        ["failed:unknown-type", "Other", "untyped"]
    );
    assert_reports(&router, "the schema `A.Gone` is not among");
}

#[test]
fn an_assembler_keeps_its_settings() {
    let settings = [
        ("AddXmlDeclaration", "false"),
        ("TargetCharset", "Big-Endian-UTF 16"),
        ("TargetCodePage", "1201"),
    ];
    let class = "Microsoft.BizTalk.Component.XmlAsmComp";
    let data = pipeline_data(
        "SendPipelineData",
        class,
        "<ProcessingInstructionsOptions>1</ProcessingInstructionsOptions><XmlAsmProcessingInstructions>&lt;?form a?></XmlAsmProcessingInstructions>",
    );
    let project = with_ports(
        "",
        &send_port("p", &format!("<TransmitPipeline Name='A.Out'/>{data}")),
    )
    .file("Out.btp", pipeline("Transmit", &[(class, &settings)]));
    let app = project.load().app();
    let pipeline = &app.send_ports[0].pipeline;
    assert_eq!(
        (
            pipeline.declaration,
            pipeline.charset.as_ref().unwrap().as_str()
        ),
        (Some(false), "utf-16be")
    );
    assert!(
        matches!(&pipeline.instructions, ProcessingInstructions::Replace(text) if text.value == "<?form a?>")
    );
}

#[test]
fn an_assembler_wraps_the_types_that_it_lists_and_refuses_others() {
    let notes = format!(
        "<b:recordInfo body_xpath=\"{}\"/>{}",
        xpath("Batch"),
        promoted(&promotion("p:State", "Batch").replace("\"/>", "/@state\"/>"))
    );
    let batch = root("Batch", &notes, "<xs:any/>").replace(
        "</xs:sequence>",
        "</xs:sequence><xs:attribute name='state'/>",
    );
    let settings = [
        ("EnvelopeDocSpecNames", "A.Batch"),
        ("DocumentSpecNames", "A.Order"),
        ("PreserveBom", "false"),
        ("AddXmlDeclaration", "false"),
    ];
    let router = with_ports("", &send_port("p", "<TransmitPipeline Name='A.Wrap'/>"))
        .file("Note.xsd", schema("", &field("Note", "string")))
        .file(
            "Batch.xsd",
            schema("<b:schemaInfo is_envelope='yes'/>", &batch),
        )
        .file(
            "Wrap.btp",
            pipeline(
                "Transmit",
                &[("Microsoft.BizTalk.Component.XmlAsmComp", &settings)],
            ),
        )
        .load();
    let sent = |xml: &str| {
        let (mut worker, mut out) = (router.worker(), Vec::new());
        let outcome = worker.route(xml.as_bytes()).unwrap().next().unwrap();
        router
            .assemble("p", outcome.message(), &mut out)
            .map(|()| String::from_utf8(out).unwrap())
    };
    let order = order("WA", 1);
    assert_eq!(
        sent(&order).unwrap(),
        format!("<ns0:Batch xmlns:ns0=\"urn:o\" state=\"WA\">{order}</ns0:Batch>")
    );
    assert_has(
        sent("<Note xmlns='urn:o'/>").unwrap_err(),
        &["urn:o#Note is not among"],
    );
}

#[test]
fn a_failure_is_routed_only_on_its_report() {
    let ports = send_port(
        "errors",
        &filter(&[&[
            ("ErrorReport.FailureCode", 0, "0xC0C01657"),
            ("ErrorReport.ReceivePortName", 0, "in"),
        ]]),
    ) + &send_port("west", &filter(&[&[("A.State", 0, "WA")]]));
    let router = with_ports(
        &receive_port(
            "in",
            XML_RECEIVE,
            "",
            "<RouteFailedMessage>true</RouteFailedMessage>",
        ),
        &ports,
    )
    .load();
    assert_eq!(
        route(&router, None, order("OR", 1)),
        ["urn:o#Order State=OR Total=1 failed-> errors"]
    );
    assert_eq!(
        route(&router, None, order("WA", 1).replace('1', "one")),
        ["failed:bad-value failed-> errors"]
    );
    assert_eq!(
        route(&router, None, "not XML"),
        ["failed:ill-formed failed-> errors"]
    );
}

#[test]
fn binding_files_merge_unless_they_disagree() {
    let west = |state, rest| send_port("west", &(filter(&[&[("A.State", 0, state)]]) + rest));
    let project = with_ports("", &west("WA", "")).file(
        "more.xml",
        binding(
            "",
            &(west(
                "WA",
                "<Description>again</Description><OrderedDelivery>false</OrderedDelivery>",
            ) + &send_port("all", &filter(&[&[("A.State", 6, "")]]))),
            "",
        ),
    );
    assert_eq!(takers(&project, "WA", 1), "west all");

    let project = project.file("prod.xml", binding("", &west("OR", ""), ""));
    assert_has(
        project.errors(),
        &[
            "bindings.xml:1",
            "prod.xml:1",
            "`west`",
            "Filter",
            "`import`",
        ],
    );
    let project = project.file("sortyard.toml", "import = ['.', 'prod.xml']");
    assert_eq!(takers(&project, "OR", 1), "west");
    assert_eq!(
        project
            .load()
            .check()
            .to_string()
            .matches("this file was skipped")
            .count(),
        2
    );
}

#[test]
fn a_template_loads_and_says_what_was_not_filled_in() {
    let primary = "<PrimaryTransport><Address>${Out}</Address><TransportType Name='FILE'/><RetryCount>${Retries}</RetryCount>\
                   <TransportTypeData><CustomProps><CopyMode>0</CopyMode></CustomProps></TransportTypeData></PrimaryTransport>";
    let port = send_port("p", &(filter(&[&[("A.State", 0, "${State}")]]) + primary));
    let router = with_ports("", &format!("<!-- ifdef ${{Test}} -->{port}<!-- endif -->")).load();
    assert_eq!(
        router.app().send_ports[0]
            .to
            .as_ref()
            .map(|to| (to.retries, to.copy_mode)),
        Some((3, CopyMode::Append))
    );
    for words in [
        "`${Retries}` is not a number",
        "`${State}` looks like a placeholder",
        "directives are not run",
    ] {
        assert_reports(&router, words);
    }
}

#[test]
fn a_name_of_biztalks_own_is_not_a_property_of_the_project() {
    let port = |name, property| send_port(name, &filter(&[&[(property, 0, "WA")]]));
    let ports = [
        port("wcf", "WCF.State"),
        port("edi", "EDI.State"),
        port("own", "Acme.EDI.State"),
        port("again", "WCF.State"),
    ];
    assert_eq!(takers(&with_ports("", &ports.concat()), "WA", 1), "own");
}

#[test]
fn the_app_file_replaces_a_groups_unreadable_filter() {
    let group = format!(
        "<DistributionListCollection><DistributionList Name='all'><SendPorts><SendPortRef Name='a'/></SendPorts>{}\
         </DistributionList></DistributionListCollection>",
        filter(&[&[("Acme.Total", 0, "${Limit}")]])
    );
    let project = Project::with_orders().file("b.xml", binding("", &send_port("a", ""), &group));
    assert_has(
        project.errors(),
        &["the send port group `all` cannot be read"],
    );
    let app = "import = ['.']\n[[group]]\nname = 'all'\nfilter = 'Total == 7'";
    let project = project.file("sortyard.toml", app);
    assert_eq!([7, 8].map(|total| takers(&project, "WA", total)), ["a", ""]);
}

#[test]
fn a_report_shows_no_secret_of_an_address() {
    for (address, shown) in [
        ("sql://db/a;User ID=u;Password=SECRET", "sql://db/a"),
        ("sql://db;Password=a@SECRET", "sql://db"),
        ("https://h/x?sig=SECRET", "https://h/x"),
        ("https://u:a/SECRET@h/x", "https://h/x"),
        ("https://u:a;SECRET=@h:81/x", "https://h:81/x"),
        ("https://h/people/a@b", "https://h/people/a@b"),
        ("oracledb://u/SECRET@h", "oracledb://h"),
        (
            "Endpoint=sb://h/;SharedAccessKey=SECRET",
            "Endpoint=sb://h/",
        ),
        ("Password=SECRET;Server=h", "Password"),
    ] {
        let to = format!("<PrimaryTransport><Address>{address}</Address></PrimaryTransport>");
        let from = format!(
            "<ReceivePort Name='in'><ReceiveLocations><ReceiveLocation Name='l'><Address>{address}</Address>\
             </ReceiveLocation></ReceiveLocations></ReceivePort>"
        );
        let report = with_ports(&from, &send_port("out", &to)).load().check();
        assert_eq!(report.subscriptions[0].address.as_deref(), Some(shown));
        assert_eq!(report.receive_ports[0].addresses, [shown]);
    }
}

#[test]
fn an_error_does_not_quote_a_binding_file() {
    for inside in [
        "<Password>SECRET&</Password>",
        "<Password>SECRET</Password><Filter>?</Filter>",
    ] {
        let error = with_ports("", &send_port("a", inside))
            .try_load()
            .unwrap_err();
        assert_has(&error, &["bindings.xml:1"]);
        assert!(!error.to_string().contains("SECRET"), "{error}");
    }
}
