//! Convoys in `route` and `explain`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::assert_has;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/convoy");

/// The exit status and the output of `sortyard VERB EXAMPLE ARGUMENTS` in `folder`.
fn run(folder: &Path, verb: &str, arguments: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sortyard"));
    command
        .current_dir(folder)
        .args([verb, EXAMPLE])
        .args(arguments.split(' '));
    let output = command.output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

fn order(id: u32) -> String {
    format!("<Order xmlns='urn:shop:po' id='{id}'/>")
}

fn payment(id: u32) -> String {
    format!("<Payment xmlns='urn:shop:po'><For>{id}</For></Payment>")
}

fn inputs(files: impl IntoIterator<Item = String>) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("in")).unwrap();
    for (number, xml) in files.into_iter().enumerate() {
        fs::write(folder.path().join(format!("in/{number:03}.xml")), xml).unwrap();
    }
    folder
}

fn contents(folder: &Path) -> Vec<String> {
    let files = fs::read_dir(folder).unwrap();
    let mut texts: Vec<_> = files
        .map(|it| fs::read_to_string(it.unwrap().path()).unwrap())
        .collect();
    texts.sort();
    texts
}

#[test]
fn the_example_settles_both_orders() {
    let (status, out) = run(Path::new(EXAMPLE), "route", "in --summary");
    assert_eq!(
        out,
        "6 messages: 6 routed, 0 unrouted, 0 failed\n  2  ledger\n  4  settle\n"
    );
    assert_eq!(status, 0);
}

#[test]
fn open_convoys_are_reported_at_the_end_and_counted_once() {
    let folder = inputs([payment(1), order(1), order(2), "<Order".into(), payment(1)]);
    let (status, out) = run(folder.path(), "route", "in --out out");
    let lines: Vec<_> = out
        .lines()
        .map(|line| line.replace("urn:shop:po#", "").replace('\\', "/"))
        .collect();
    assert_eq!(
        lines[0],
        "unrouted  in/000.xml #1  Payment  no-subscriber: no instance of settle waits for OrderId == '1'"
    );
    assert!(lines[3].starts_with("failed    in/003.xml"));
    assert_eq!(
        lines[4..6],
        [
            "routed    in/004.xml #1  Payment  -> settle",
            "routed    settle #1  Settlement  -> ledger"
        ]
    );
    assert_has(
        &lines[6],
        "unrouted  in/002.xml #1  Order  abandoned: still open at the end",
    );
    assert_eq!((status, lines.len()), (1, 7));

    let out = folder.path().join("out");
    assert_eq!(
        contents(&out.join("_suspended")),
        ["<Order".into(), order(2), payment(1)]
    );
    assert_has(&contents(&out.join("ledger"))[0], &(order(1) + &payment(1)));
    assert!(!out.join("settle").exists());
    assert_has(
        run(folder.path(), "route", "in --summary --json").1,
        r#""messages":6,"routed":3,"unrouted":2,"failed":1"#,
    );
}

#[test]
fn the_result_is_the_same_at_any_thread_count() {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut message = || match rng.u8(..9) {
        0 => "<Payment xmlns='urn:shop:po'/>".into(),
        1..5 => order(rng.u32(..40)),
        _ => payment(rng.u32(..40)),
    };
    // A few inputs are envelopes with enough records to be shared between threads.
    let folder = inputs((0..200).map(|number| match number % 70 {
        0 => {
            let records: String = (0..700).map(|_| message()).collect();
            format!("<Settlement xmlns='urn:shop:po'><Documents>{records}</Documents></Settlement>")
        }
        _ => message(),
    }));
    let results = [1, 2, 5].map(|threads| {
        let arguments = format!("in --threads {threads} --out out{threads}");
        let report = run(folder.path(), "route", &arguments);
        let files = ["ledger", "_suspended"]
            .map(|it| contents(&folder.path().join(format!("out{threads}/{it}"))));
        (report, files)
    });
    assert!(results[0].1[0].len() > 300);
    assert!(results[0] == results[1] && results[0] == results[2]);
    assert!(run(folder.path(), "route", "in --threads 3") == results[0].0);
}

#[test]
fn explain_covers_a_convoy_s_filters() {
    let folder = inputs(["<Payment xmlns='urn:shop:po'/>".into()]);
    let (_, out) = run(folder.path(), "explain", "in");
    assert_has(
        &out,
        "settle: BTS.MessageType == 'urn:shop:po#Payment' and exists OrderId\n    exists OrderId: OrderId is absent",
    );
    assert_has(&out, "settle: BTS.MessageType == 'urn:shop:po#Order'");
}
