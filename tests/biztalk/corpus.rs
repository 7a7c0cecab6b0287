//! Real applications, from the folder that `SORTYARD_CORPUS` names.
//!
//! `corpus.txt` holds what each should give. Its lines are model-labelled: no BizTalk server made them.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use sortyard::app::{ReceivePort, sample_instance};
use sortyard::{App, LoadError, Router};
use walkdir::WalkDir;

use crate::generate::{BAD_SCHEMA, xmllint};
use crate::project::{Project, btproj};
use crate::{assert_has, route};

/// A port with the plain XML pipeline, added to every application.
const PLAIN: &str = "(plain)";

fn corpus() -> PathBuf {
    Path::new(&std::env::var_os("SORTYARD_CORPUS").expect("SORTYARD_CORPUS is set")).join("biztalk")
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .map(|entry| entry.into_path());
    paths
        .filter(|path| {
            path.extension()
                .is_some_and(|found| found.eq_ignore_ascii_case(extension))
        })
        .collect()
}

fn applications() -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(corpus())
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

/// A copy of an application, with a project file made from its table of .NET names.
fn with_project_file(name: &str) -> Project {
    let folder = corpus().join(name);
    let entries = WalkDir::new(&folder)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let copy = entries.fold(Project::new(), |copy, entry| {
        copy.file(
            entry
                .path()
                .strip_prefix(&folder)
                .unwrap()
                .to_str()
                .unwrap(),
            fs::read(entry.path()).unwrap(),
        )
    });
    let table = fs::read_to_string(folder.join("types.tsv")).unwrap_or_default();
    let rows: Vec<Vec<&str>> = table
        .lines()
        .skip(1)
        .map(|line| line.split('\t').collect())
        .collect();
    copy.file(
        "App.btproj",
        btproj(rows.iter().map(|row| (row[0], row[1], row[2]))),
    )
}

/// Loads an app file that imports from an application.
fn importing(name: &str, imports: &[&str], rest: &str) -> Result<App, LoadError> {
    App::parse(
        &format!("import = {imports:?}\n{rest}"),
        corpus().join(name).join("sortyard.toml"),
    )
}

/// What becomes of each XML sample, by a plain port and by each of the application's own.
fn results(name: &str, folder: &Path) -> String {
    // Its two agencies' binding files give one port two addresses.
    let imports = if name == "sdk-party-resolution" {
        "['.', 'ShipingAgency1Binding.xml']"
    } else {
        "['.']"
    };
    let app = App::parse(&format!("import = {imports}"), folder.join("sortyard.toml"));
    let router = app
        .and_then(|app| Router::new(app.receive(ReceivePort::new(PLAIN))))
        .unwrap();
    let mut text = format!("{name}\n");
    for sample in files(&folder.join("messages"), "xml") {
        writeln!(text, "  {}", sample.file_name().unwrap().display()).unwrap();
        let xml = fs::read(&sample).unwrap();
        let plain = route(&router, Some(PLAIN), &xml);
        plain
            .iter()
            .for_each(|line| writeln!(text, "    {line}").unwrap());
        for port in router
            .app()
            .receive_ports
            .iter()
            .filter(|port| port.name.value != PLAIN)
        {
            for line in route(&router, Some(&port.name), &xml)
                .iter()
                .filter(|line| !plain.contains(line))
            {
                let fate = line
                    .rfind("failed")
                    .or(line.rfind("->"))
                    .map_or("unrouted", |at| &line[line.find("failed:").unwrap_or(at)..]);
                writeln!(text, "    by {}: {fate}", port.name).unwrap();
            }
        }
    }
    text
}

#[test]
#[ignore = "needs the corpus"]
fn every_sample_gets_its_type_values_and_subscribers() {
    let expected = include_str!("corpus.txt").replace("\r\n", "\n");
    let plain: String = applications()
        .iter()
        .map(|name| results(name, &corpus().join(name)))
        .collect();
    let named: String = applications()
        .iter()
        .map(|name| results(name, &with_project_file(name).path("")))
        .collect();
    for (label, found) in [("plain", plain), ("named", named)] {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("corpus-{label}.txt"));
        fs::write(&path, &found).unwrap();
        assert!(
            found == expected,
            "{} differs from tests/biztalk/corpus.txt",
            path.display()
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_application_loads_but_one_whose_bindings_disagree() {
    for name in applications() {
        match Router::load(corpus().join(&name)) {
            Err(error) if name == "sdk-party-resolution" => {
                assert_has(
                    error,
                    &[
                        "SP_ShipmentAgency_Ack",
                        "Agency1Binding.xml",
                        "Agency2Binding.xml",
                        "PrimaryTransport/Address",
                    ],
                );
            }
            loaded => assert_has(loaded.unwrap().check(), &["The app loads"]),
        }
    }
}

fn sample(name: &str, file: &str) -> Vec<u8> {
    fs::read(corpus().join(name).join("messages").join(file)).unwrap()
}

#[test]
#[ignore = "needs the corpus"]
fn an_app_file_adds_the_filters_that_a_binding_lacks() {
    let ports = "[[send]]\nname = 'CBRUSSendPort'\nfilter = 'CBRSample.CountryCode == 100'\n\
                 [[send]]\nname = 'CBRCANSendPort'\nfilter = 'CBRSample.CountryCode == 200'";
    let router = Router::new(importing("sdk-cbr", &["."], ports).unwrap()).unwrap();
    for (file, end) in [
        ("CBRDataUS.Xml", "=100 -> CBRUSSendPort"),
        ("CBRDataCAN.Xml", "=200 -> CBRCANSendPort"),
    ] {
        assert!(route(&router, None, sample("sdk-cbr", file))[0].ends_with(end));
    }
}

#[test]
#[ignore = "needs the corpus"]
fn output_equals_what_biztalk_wrote() {
    let name = "course-customer-routing";
    let router = Router::load(corpus().join(name)).unwrap();
    let plain = |bytes: Vec<u8>| {
        String::from_utf8(bytes)
            .unwrap()
            .trim_start_matches('\u{feff}')
            .trim_end()
            .replace("\r\n", "\n")
    };
    for category in ["GOLD", "SILVER"] {
        let (mut worker, xml) = (
            router.worker(),
            sample(name, &format!("Customers_{category}.xml")),
        );
        let outcome = worker.route(&xml).unwrap().next().unwrap();
        for port in ["SendGoldCustomer", "SendSilverCustomer"] {
            let mut out = Vec::new();
            router.assemble(port, outcome.message(), &mut out).unwrap();
            assert_eq!(
                plain(out),
                plain(sample(name, &format!("Customers_{category}.expected.xml")))
            );
        }
    }
}

#[test]
#[ignore = "needs the corpus and xmllint"]
fn xmllint_accepts_the_instance_of_every_schema_that_it_can_compile() {
    let mut accepted = 0;
    for schema in files(&corpus(), "xsd") {
        let xml = sample_instance(&schema, None);
        let xml_or_none = xml.clone().unwrap_or("<none/>".into());
        let verdict = xmllint(&schema, &xml_or_none);
        let rootless =
            xml.is_err_and(|error| error.to_string().contains("declares no global element"));
        if schema.ends_with("PipelinesAndSchemas/InvoiceEnvelope.xsd") {
            // Its strict wildcard admits no declared element but the envelope itself, without end. XML Schema
            // lets `xsi:type` stand in for a declaration and libxml2 does not, so it accepts no instance at all.
            assert_has(xml_or_none, &["xsi:type"]);
        } else if verdict.status.code() != Some(BAD_SCHEMA) && !rootless {
            assert!(
                verdict.status.success(),
                "{}: {}",
                schema.display(),
                String::from_utf8_lossy(&verdict.stderr)
            );
            accepted += 1;
        }
    }
    // Other builds of libxml2 may compile a few more or fewer.
    assert!(accepted > 140, "{accepted}");
}
