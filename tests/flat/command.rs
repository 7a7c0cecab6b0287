//! The command, on the example app.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::*;

/// The exit status, and all that was printed.
pub fn run(arguments: &[&str]) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_sortyard"))
        .args(arguments)
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
    )
}

/// The texts of the files in a folder, in the order of their names.
pub fn texts(folder: impl AsRef<Path>) -> Vec<String> {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths
        .iter()
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

const APP: &str = "examples/flat-file";

#[test]
fn the_example_routes_and_writes_both_forms() {
    let out = tempfile::tempdir().unwrap();
    let (status, said) = run(&[
        "route",
        APP,
        "examples/flat-file/in",
        "--out",
        out.path().to_str().unwrap(),
    ]);
    assert_eq!(status, 0, "{said}");
    let west: Vec<_> = texts(out.path().join("west"))
        .iter()
        .map(|xml| outline(xml))
        .collect();
    assert_eq!(
        west,
        [
            "Line(Id=1001 Customer=Lind, Ada State=WA Date=2031-04-09 Total=120.50)",
            "Line(Id=1003 Customer=Smith & \"Sons\" State=OR Date=2031-04-10 Total=15)"
        ]
    );
    assert_eq!(
        texts(out.path().join("large")),
        ["BATCH,Harbour Books\r\n1002,\"Chen Wu\",NY,09/04/2031,1840\r\nEND,Harbour Books\r\n"]
    );
}

#[test]
fn explain_and_check_understand_it() {
    assert_mentions(
        run(&["explain", APP, "examples/flat-file/in/orders.csv"]).1,
        &["urn:shop:flat#Order", "Harbour Books", "Total > 1000"],
    );
    let (status, said) = run(&["check", APP]);
    assert!(
        status == 0 && said.contains("flat-file") && !said.contains("never"),
        "{said}"
    );
}

#[test]
fn a_generated_sample_is_text_that_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let fixed = record(
        "P positional tag=01",
        [
            "Kind width=2",
            "Description width=3",
            "On width=6 type=xs:date datetime_format=yyMMdd",
        ],
    );
    let xsd = schema(
        "",
        &record(
            "Doc lines postfix",
            [&fixed, &record("R by=_", ["A_b", "N type=xs:int"])],
        ),
    );
    let path = folder.path().join("d.xsd");
    fs::write(&path, &xsd).unwrap();
    let (status, text) = run(&["generate", path.to_str().unwrap()]);
    assert!(status == 0 && text.starts_with("01"), "{text}");
    assert_mentions(&Flat::new(&xsd).read(text)[0], &["On=2020-10-10", "R(A_b="]);
    assert_mentions(
        run(&["generate", "--xml", path.to_str().unwrap()]).1,
        &["<Description>"],
    );
}
