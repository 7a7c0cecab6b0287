//! The `route` and `explain` commands, run as a user would.

#![cfg(feature = "cli")]

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

struct Run {
    status: i32,
    out: String,
    err: String,
}

impl Run {
    fn json(&self) -> Vec<Value> {
        self.out
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sortyard"));
    command.current_dir(folder).args(arguments.split(' '));
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn run(folder: impl AsRef<Path>, arguments: &str, input: &str) -> Run {
    let mut child = command(folder.as_ref(), arguments).spawn().unwrap();
    // A bad call exits without reading.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run {
        status: output.status.code().unwrap(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn contents(folder: PathBuf) -> Vec<String> {
    let files = fs::read_dir(folder)
        .unwrap()
        .map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap());
    let mut files: Vec<_> = files.collect();
    files.sort();
    files
}

const APP: (&str, &str) = (
    "sortyard.toml",
    r#"properties = { N = "int", Tag = { many = true }, Pin = { sensitive = true } }
    message = [{ root = "B", body = "." }, { root = "R", promote.N = "@n", distinguish = ["@note"] }]
    send = [{ name = "big", filter = "N > 1" }, { name = "../up", filter = "Tag == 'up'" }]"#,
);

#[test]
fn the_readme_shows_what_its_commands_print() {
    let readme = fs::read_to_string("README.md").unwrap();
    let mut shown = 0;
    for block in readme
        .split("```console\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next())
    {
        let (line, expected) = block.split_once('\n').unwrap();
        let printed = run(
            ".",
            line.strip_prefix("$ cargo run --release -- ").unwrap(),
            "",
        )
        .out;
        for part in expected.split("...\n") {
            assert!(
                printed.replace('\\', "/").contains(part),
                "{line} printed:\n{printed}"
            );
        }
        shown += 1;
    }
    assert_eq!(shown, 2);
}

#[test]
fn json_lines_report_each_message_in_input_order() {
    let folder = folder(&[
        APP,
        ("in/a.xml", "<B><R n='02' note='é'/><R/></B>"),
        ("in/b/c.xml", "<R>\n<"),
        ("in/.hidden", ""),
    ]);
    let routed = run(
        &folder,
        "route . in --json --set Tag=x --set Tag=y --set Pin=4711x",
        "",
    );
    let lines = routed.json();
    assert_eq!((routed.status, lines.len()), (1, 3));
    assert_eq!(
        (&lines[0]["status"], &lines[0]["type"], &lines[0]["to"]),
        (&json!("routed"), &json!("R"), &json!(["big"]))
    );
    assert_eq!(
        (&lines[0]["promoted"]["N"], &lines[0]["promoted"]["Tag"]),
        (&json!("2"), &json!(["x", "y"]))
    );
    assert_eq!(lines[0]["distinguished"], json!({ "note": "é" }));
    assert_eq!(
        (&lines[1]["index"], &lines[1]["status"], &lines[1]["to"]),
        (&json!(2), &json!("unrouted"), &json!([]))
    );
    assert_eq!(
        (&lines[2]["error"]["kind"], &lines[2]["error"]["line"]),
        (&json!("ill-formed"), &json!(2))
    );
    assert!(!routed.out.contains("4711x"));

    let summary = run(&folder, "route . in --json --summary", "").json();
    assert_eq!(
        summary,
        [json!({ "messages": 3, "routed": 1, "unrouted": 1, "failed": 1, "to": { "big": 1 } })]
    );
}

#[test]
fn the_exit_status_tells_routed_from_failed_from_a_bad_call() {
    let folder = folder(&[APP, ("bad.toml", "[[sned]]")]);
    for (arguments, input, status, said) in [
        ("route .", "<R n='2'/>", 0, ""),
        ("route .", "<B/>", 0, "holds no messages"),
        ("route . --threads 1025", "", 2, "1..=1024"),
        ("route .", "<R/>", 1, "sortyard explain"),
        ("explain . -", "<R/>", 1, ""),
        ("route . missing.xml", "", 2, "cannot read missing.xml"),
        ("route . --set N=x", "", 2, "is not an int"),
        ("route . --set BTS.MessageType=R", "", 2, "cannot be set"),
        ("route . --port in", "", 2, "no receive port in"),
        ("route bad.toml", "", 2, "did you mean `send`?"),
    ] {
        let run = run(&folder, arguments, input);
        assert!(
            run.status == status && run.err.contains(said),
            "{arguments}: {} {}",
            run.status,
            run.err
        );
    }
}

#[test]
fn out_keeps_every_message_and_overwrites_nothing() {
    let folder = folder(&[APP, ("in/a.xml", "<B><R n='2'/><R/></B>")]);
    for _ in 0..2 {
        assert_eq!(
            run(
                &folder,
                "route . in - --out in/out",
                "<R><broken and the rest"
            )
            .status,
            1
        );
    }
    assert_eq!(
        contents(folder.path().join("in/out/big")),
        ["<R n='2'/>"; 2]
    );
    let suspended = [
        "<R/>",
        "<R/>",
        "<R><broken and the rest",
        "<R><broken and the rest",
    ];
    assert_eq!(contents(folder.path().join("in/out/_suspended")), suspended);
}

#[test]
fn a_subscribers_name_cannot_leave_the_folder() {
    let folder = folder(&[APP]);
    assert_eq!(
        run(&folder, "route . --out out --set Tag=up", "<R/>").status,
        0
    );
    assert_eq!(contents(folder.path().join("out/%2E.%2Fup")), ["<R/>"]);
}

#[test]
fn a_senders_text_cannot_start_a_line() {
    let printed = run(folder(&[APP]), "route .", "<R xmlns='a&#10;routed'/>").out;
    assert_eq!(printed.lines().count(), 1, "{printed}");
}

#[test]
fn order_holds_at_any_thread_count() {
    let records = |count| {
        format!(
            "<B>{}</B>",
            (0..count)
                .map(|n| format!("<R n='{n}'/>"))
                .collect::<String>()
        )
    };
    let sizes: Vec<usize> = (0..60)
        .map(|n| if n % 20 == 3 { 1500 } else { 1 })
        .collect();
    let files: Vec<_> = sizes
        .iter()
        .enumerate()
        .map(|(n, &size)| (format!("in/{n:02}"), records(size)))
        .collect();
    let folder = folder(
        &files
            .iter()
            .map(|(name, text)| (&name[..], &text[..]))
            .chain([APP])
            .collect::<Vec<_>>(),
    );
    for threads in [1, 2, 5] {
        let lines = run(
            &folder,
            &format!("route . in --json --threads {threads}"),
            "",
        )
        .json();
        let numbers = lines.iter().map(|line| {
            line["promoted"]["N"]
                .as_str()
                .unwrap()
                .parse::<usize>()
                .unwrap()
        });
        assert!(numbers.eq(sizes.iter().flat_map(|&size| 0..size)));
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_costs_no_file() {
    let folder = folder(&[
        APP,
        ("in.xml", &format!("<B>{}</B>", "<R n='2'/>".repeat(2000))),
    ]);
    for arguments in [
        "route . in.xml --json",
        "explain . in.xml",
        "route . in.xml --json --out out",
    ] {
        let mut child = command(folder.path(), arguments).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(0), &b""[..]),
            "{arguments}"
        );
    }
    assert_eq!(contents(folder.path().join("out/big")).len(), 2000);
}

#[test]
fn temporary_files_never_outlive_the_command() {
    let folder = folder(&[APP, ("tmp/.keep", "")]);
    let mut command = command(folder.path(), "route . --out out");
    let mut child = command
        .env("TMPDIR", folder.path().join("tmp"))
        .spawn()
        .unwrap();
    // More than the pipe holds, so the command has taken most of it by the time this returns.
    child
        .stdin
        .as_mut()
        .unwrap()
        .write_all(format!("<B>{}", "<R n='2'/>".repeat(150_000)).as_bytes())
        .unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(contents(folder.path().join("tmp")), [""]);
}

#[test]
fn explain_gives_each_subscriptions_verdict_as_json() {
    let lines = run(folder(&[APP]), "explain . --json", "<R n='1'/>").json();
    let nearest = &lines[0]["subscriptions"][0];
    assert_eq!(
        (&nearest["subscriber"], &nearest["matches"]),
        (&json!("big"), &json!(false))
    );
    assert_eq!(
        (
            &nearest["misses"][0]["clause"],
            &nearest["misses"][0]["actual"]
        ),
        (&json!("N > 1"), &json!(["1"]))
    );
}

#[test]
fn explain_looks_in_the_body_for_what_is_absent() {
    let folder = folder(&[(
        "sortyard.toml",
        r#"properties = { N = "int", E = "int" }
        message = [{ root = "urn:p#O", promote = { N = "C/N", E = "@e", M = "@m" } }]
        send = [{ name = "w", filter = "N > 5 and E == 1 and M == 'x'" }]"#,
    )]);
    let xml = "<O xmlns='urn:p' e=''><C><N>07</N></C></O>";
    let lines = run(&folder, "explain . --json", xml).json();
    let misses = lines[0]["subscriptions"][0]["misses"].as_array().unwrap();
    let column = |key| Vec::from_iter(misses.iter().map(|miss| miss[key].as_str().unwrap()));
    assert_eq!(column("reason"), ["other-namespace", "absent", "absent"]);
    assert_eq!(
        column("detail"),
        [
            "N is absent (C/N selects nothing), but *:C/*:N, in another namespace, is 7, which would match",
            "E is absent (@e is empty or nil)",
            "M is absent (@m selects nothing)"
        ]
    );
}

#[cfg(unix)]
#[test]
fn a_broken_link_in_a_folder_fails_alone() {
    let folder = folder(&[APP, ("in/b.xml", "<R n='2'/>")]);
    for (link, target) in [
        ("in/.#b.xml", "lock"),
        ("in/a.xml", "gone"),
        ("in/loop", "."),
    ] {
        std::os::unix::fs::symlink(target, folder.path().join(link)).unwrap();
    }
    let routed = run(&folder, "route . in --json", "");
    let lines = routed.json();
    assert_eq!((routed.status, lines.len()), (1, 2));
    assert_eq!(
        (&lines[0]["source"], &lines[0]["error"]["kind"]),
        (&json!("in/a.xml"), &json!("io"))
    );
    assert_eq!(lines[1]["to"], json!(["big"]));
}

#[test]
fn a_location_name_that_two_ports_share_picks_neither() {
    let folder = folder(&[(
        "sortyard.toml",
        r#"message = [{ root = "R" }]
        receive = [{ name = "a", from.files = "file:a/*" }, { name = "b", from = { files = "file:b/*", own = "file:c/*" } }]
        send = [{ name = "from-b", filter = "BTS.ReceivePortName == 'b'" }]"#,
    )]);
    let shared = run(&folder, "route . --port files", "<R/>");
    assert_eq!(shared.status, 2);
    assert!(shared.err.contains("both a and b"), "{}", shared.err);
    assert_eq!(run(&folder, "route . --port own", "<R/>").status, 0);
}

#[test]
fn records_with_large_fields_keep_their_order_across_threads() {
    let large = format!("<R n='2' note='{}'/>", "x".repeat(400_000));
    let xml = format!(
        "<B>{}{}<R n='3'/></B>",
        "<R n='2'/>".repeat(260),
        large.repeat(4)
    );
    let lines = run(
        folder(&[APP, ("a.xml", &xml)]),
        "route . a.xml --json --threads 2",
        "",
    )
    .json();
    assert!(
        lines
            .iter()
            .map(|line| line["index"].as_u64().unwrap())
            .eq(1..=265)
    );
}

#[test]
fn with_out_a_closed_pipe_does_not_hide_an_unrouted_message() {
    let folder = folder(&[APP]);
    let mut child = command(folder.path(), "route . --out out --summary")
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(b"<R/>").unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
}
