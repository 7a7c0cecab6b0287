//! Real flat files, from the folder that `SORTYARD_CORPUS` names. The counts of messages are model-labelled.

use std::fs;
use std::path::{Path, PathBuf};

use sortyard::app::sample_flat_file;
use sortyard::{App, Router};
use walkdir::WalkDir;

use crate::command::{run, texts};
use crate::support::*;

fn corpus() -> PathBuf {
    Path::new(&std::env::var_os("SORTYARD_CORPUS").expect("SORTYARD_CORPUS is set")).join("biztalk")
}

/// An app for the schemas of a case, given as `part=file`.
fn app(case: &str, schemas: &str, port: &str) -> String {
    let key = |schema: &str| {
        let (part, file) = schema.split_once('=').unwrap_or(("document", schema));
        format!(
            "flat_file.{part} = '{}'\n",
            corpus().join(case).join(file).display()
        )
    };
    let keys: String = schemas.split(' ').map(key).collect();
    format!(
        "[[receive]]\nname = 'in'\n{keys}{port}\n[[send]]\nname = 'xml'\nfilter = 'true'\n[[send]]\nname = 'out'\n{keys}"
    )
}

fn flat(case: &str, schemas: &str, port: &str) -> Flat {
    Flat(Router::new(App::parse(&app(case, schemas, port), "app.toml").unwrap()).unwrap())
}

/// A sample with LF and with CR LF.
fn sample(case: &str, name: &str) -> [String; 2] {
    let text = fs::read_to_string(corpus().join(case).join("messages").join(name))
        .unwrap()
        .replace("\r\n", "\n");
    [text.clone(), text.replace('\n', "\r\n")]
}

/// What the command writes for one subscriber.
fn routed(app: &str, input: &str, subscriber: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    fs::write(path("sortyard.toml"), app).unwrap();
    fs::write(path("input.txt"), input).unwrap();
    let (status, said) = run(&[
        "route",
        &path("sortyard.toml"),
        &path("input.txt"),
        "--out",
        &path("out"),
    ]);
    assert_eq!(status, 0, "{said}");
    texts(folder.path().join("out").join(subscriber))
}

/// Each element's namespace, name and text.
fn tree(xml: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let describe = |node: roxmltree::Node| {
        let text = node.text().filter(|_| node.first_element_child().is_none());
        let name = node.tag_name();
        format!(
            "{} {}#{} {text:?}",
            node.ancestors().count(),
            name.namespace().unwrap_or(""),
            name.name()
        )
    };
    document
        .descendants()
        .filter(roxmltree::Node::is_element)
        .map(describe)
        .collect()
}

#[test]
#[ignore = "needs the corpus"]
fn the_xml_is_biztalks_own() {
    for (case, schemas, input, expected, count) in [
        (
            "pereira-people-csv",
            "TXT_to_XML.xsd",
            "PESSOAS.anonymised.txt",
            "PESSOAS.anonymised.expected.xml",
            1,
        ),
        (
            "docs-header-trailer",
            "header=Header.xsd Body.xsd trailer=Trailer.xsd",
            "ErrorFile.txt",
            "ErrorFile.1.expected.xml",
            2,
        ),
    ] {
        for input in sample(case, input) {
            let written = routed(&app(case, schemas, ""), &input, "xml");
            assert_eq!(
                (written.len(), tree(&written[0])),
                (count, tree(&sample(case, expected)[0]))
            );
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn an_imported_application_moves_a_header_value_into_an_envelope() {
    let case = "sdk-envelope-processing";
    let app = format!("import = ['{}']", corpus().join(case).display());
    let port = App::parse(&app, "app.toml")
        .unwrap()
        .send_ports
        .remove(0)
        .name
        .value;
    for input in sample(case, "EnvelopeProcessing_in.txt") {
        let written = routed(&app, &input, &port);
        assert_eq!(written.len(), 3);
        for (xml, date) in written
            .iter()
            .zip(["1999-10-20", "1999-10-21", "1999-10-23"])
        {
            assert_mentions(
                outline(xml),
                &[
                    "Source=Northwind Shipping",
                    &format!("purchaseOrder(@orderDate={date} shipTo(@country=US name="),
                ],
            );
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_sample_reads_and_is_written_as_it_was() {
    let table = "
        channeladam-csv 1 FlatFileInput.csv SampleBizTalkMaps/Schemas/FlatFileSchemaRequest.xsd
        channeladam-csv 1 ExpectedFlatFileOutput.csv SampleBizTalkMaps/Schemas/FlatFileSchemaResponse.xsd
        course-csv-customers 1 Customers.txt Mod2Demo2/Mod2Demo2/Customers.xsd
        course-order-approval 1 Order.txt OrderFF.xsd
        course-recoverable-interchange 3 BatchFF.txt header=Header.xsd FFOrder.xsd
        pereira-delimited 1 FF_DSYMBOL_ADDRESS.txt Demo01/Address/FF_DSYMBOL_ADDRESS.xsd
        pereira-people-csv 1 PESSOAS.anonymised.txt TXT_to_XML.xsd
        pipelinetesting 1 CSV_FF_RecvInput.txt Schema3_FF.xsd
        sdk-aggregator 1 Instance1.txt PipelinesAndSchemas/Invoice.xsd
        sdk-aggregator 1 Instance2.txt PipelinesAndSchemas/Invoice.xsd
        sdk-aggregator 1 Instance3.txt PipelinesAndSchemas/Invoice.xsd
        sdk-aggregator 1 Instance4.txt PipelinesAndSchemas/Invoice.xsd
        sdk-composed-message 3 CMPInput.txt header=PipelinesAndSchemas/POHeader.xsd PipelinesAndSchemas/PO.xsd
        sdk-composed-message 3 CMPOutput.txt header=PipelinesAndSchemas/InvoiceHeader.xsd PipelinesAndSchemas/Invoice.xsd
        sdk-envelope-processing 3 EnvelopeProcessing_in.txt header=Header.xsd PO.xsd trailer=Trailer.xsd
        sdk-flatfile-receive 1 FlatFileReceive_in.txt PO.xsd
        sdk-schema-resolver 1 POInstance.txt SchemaResolverSample/PurchaseOrder.xsd
        sdk-schema-resolver 1 PRInstance.txt SchemaResolverSample/PurchaseRequest.xsd
        sdk-schema-resolver 1 SOInstance.txt SchemaResolverSample/SalesOrder.xsd
        sdk-schema-resolver 1 SRInstance.txt SchemaResolverSample/SalesRequest.xsd";
    for row in table.trim().lines() {
        let [case, count, name, schemas] = row.trim().splitn(4, ' ').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let (reader, [lf, crlf]) = (flat(case, schemas, ""), sample(case, name));
        let read = reader.read(&crlf);
        assert_eq!(
            (read.len().to_string().as_str(), &read),
            (count, &reader.read(lf)),
            "{name}"
        );
        let writer = flat(
            case,
            schemas
                .split(' ')
                .find(|schema| !schema.contains('='))
                .unwrap(),
            "",
        );
        let written: String = reader
            .route(&crlf)
            .unwrap()
            .iter()
            .map(|seen| writer.write(seen.text()))
            .collect();
        let whole = crlf.trim_start_matches('\u{feff}');
        assert!(
            if schemas.contains('=') {
                whole.contains(&written)
            } else {
                whole == written
            },
            "{name}: {written}"
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_bad_samples_fail_where_they_are_meant_to() {
    for input in sample("pipelinetesting", "CSV_FF_RecvInput_Bad.txt") {
        assert_mentions(
            flat("pipelinetesting", "Schema3_FF.xsd", "").error(input),
            &["line 1, column 3", "`Field2`"],
        );
    }
    let (case, schemas) = (
        "course-recoverable-interchange",
        "header=Header.xsd FFOrder.xsd",
    );
    for input in sample(case, "BadBatchFF.txt") {
        assert_mentions(
            flat(case, schemas, "").error(&input),
            &["line 6, column 1", "tag `PO`"],
        );
        let read = flat(case, schemas, "recoverable = true").read(&input);
        assert_eq!(
            read.iter()
                .map(|it| it.starts_with("!line 6"))
                .collect::<Vec<_>>(),
            [false, true, false]
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_send_sample_becomes_the_receive_sample() {
    let [xml, _] = sample("sdk-flatfile-send", "FlatFileSend_in.xml");
    assert_eq!(
        flat("sdk-flatfile-send", "PO.xsd", "").write(&xml),
        sample("sdk-flatfile-receive", "FlatFileReceive_in.txt")[1]
    );
}

#[test]
#[ignore = "needs the corpus"]
fn every_schema_gives_a_sample_that_reads_back() {
    let mut count = 0;
    for entry in WalkDir::new(corpus())
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().extension().is_some_and(|end| end == "xsd"))
    {
        if let Ok(Some(text)) = sample_flat_file(entry.path(), None) {
            let app = format!(
                "[[receive]]\nname = 'in'\nflat_file = '{}'",
                entry.path().display()
            );
            assert_eq!(Flat(load(&[], &app).unwrap()).read(text).len(), 1, "{app}");
            count += 1;
        }
    }
    assert_eq!(count, 32);
}
