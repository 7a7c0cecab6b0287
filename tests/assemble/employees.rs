//! `examples/employees`, through the command.

use std::fs;
use std::path::Path;
use std::process::Command;

use sortyard::xml::XPath;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/employees");
const COMPANY: &str = "Example Rail & Freight";

/// What the ports `records`, `transfers` and `archive` write, each in the order of the records.
fn route(input: &Path) -> [Vec<String>; 3] {
    let out = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_sortyard"));
    let output = command
        .args(["route", EXAMPLE])
        .arg(input)
        .arg("--out")
        .arg(out.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    ["records", "transfers", "archive"].map(|port| {
        let files = fs::read_dir(out.path().join(port)).unwrap();
        let mut texts: Vec<String> = files
            .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
            .collect();
        texts.sort_by_key(|xml| get("//*:Id", xml));
        texts
    })
}

fn get(path: &str, xml: &str) -> Vec<String> {
    roxmltree::Document::parse(xml).unwrap();
    let path = XPath::parse(path, |_| Some("urn:example:hr")).unwrap();
    path.get(xml.as_bytes()).unwrap()
}

#[test]
fn each_record_is_filled_wrapped_or_left_as_its_port_says() {
    let input = Path::new(EXAMPLE).join("in/employees.xml");
    let batch = fs::read_to_string(&input).unwrap();
    let [records, transfers, archive] = route(&input);
    assert_eq!((records.len(), transfers.len(), archive.len()), (3, 3, 3));
    for (at, id) in ["E-1001", "E-1002", "E-1003"].into_iter().enumerate() {
        let record = &records[at];
        assert_eq!(get("hr:Id", record), [id]);
        assert_eq!(get("hr:CompanyName", record), [COMPANY]);
        assert_eq!(get("hr:City", record), ["Malmö"]);
        assert!(
            get("hr:FileReceivedLocation", record)[0].ends_with(".xml"),
            "{record}"
        );

        assert_eq!(
            get("/hr:Transfer/hr:Header/hr:Company", &transfers[at]),
            [COMPANY]
        );
        assert!(transfers[at].contains(&format!("<Body>{record}</Body>")));

        let as_it_came = archive[at].replace(" xmlns=\"urn:example:hr\"", "");
        assert!(as_it_came.contains(id) && batch.contains(&as_it_came));
    }
}

#[test]
fn text_is_kept_and_nothing_is_created() {
    let batch = fs::read_to_string(format!("{EXAMPLE}/in/employees.xml")).unwrap();
    let batch = batch
        .replacen("<City/>", "<City>Lund</City>", 1)
        .replacen("<CompanyName/>", "", 1);
    let input = tempfile::NamedTempFile::new().unwrap();
    fs::write(&input, batch).unwrap();
    let [records, ..] = route(input.path());
    let all = |path| {
        records
            .iter()
            .map(|record| get(path, record).concat())
            .collect::<Vec<_>>()
    };
    assert_eq!(all("hr:City"), ["Lund", "Malmö", "Malmö"]);
    assert_eq!(all("count(hr:CompanyName)"), ["0", "1", "1"]);
}
