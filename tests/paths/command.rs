use std::io::{Seek, Write};
use std::process::{Command, Stdio};

const ORDER: &str =
    "<Order xmlns='urn:po'><Item sku='A'>1</Item><Item sku='B'>two\nlines</Item></Order>";

fn command(arguments: &[&str], input: &str) -> Command {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_sortyard"));
    command.arg("xpath").args(arguments).stdin(stdin);
    command
}

/// The exit status, standard output and standard error.
fn xpath(arguments: &[&str], input: &str) -> (i32, String, String) {
    let output = command(arguments, input).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

#[test]
fn prints_values_counts_and_changed_documents() {
    let pasted = "/*[local-name()='Order' and namespace-uri()='urn:po']/*[local-name()='Item'][position()='2']/@*[local-name()='sku']";
    for (arguments, expected) in [
        (&["--ns", "p=urn:po", "p:Item/@sku"][..], "A\nB\n"),
        (&[pasted], "B\n"),
        (&["count(//*)"], "3\n"),
        (&["count(Item)"], "0\n"),
        (&["-0", "*:Item"], "1\0two\nlines\0"),
        (
            &["*:Item[1]", "--set", "-5<"],
            &ORDER.replace(">1<", ">-5&lt;<"),
        ),
    ] {
        assert_eq!(xpath(arguments, ORDER), (0, expected.into(), String::new()));
    }
}

#[test]
fn a_path_that_selects_nothing_says_why_it_might() {
    let (status, out, error) = xpath(&["/Order/Item"], ORDER);
    assert_eq!((status, &*out), (1, ""));
    assert!(
        error.contains("selects nothing") && error.contains("*:Order"),
        "{error}"
    );
    let (status, out, _) = xpath(&["Nope", "--set", "x"], ORDER);
    assert_eq!((status, &*out), (1, ORDER));
}

#[test]
fn a_bad_call_is_status_two() {
    for (arguments, says) in [
        (&["Item[last()]"][..], "     ^^^^"),
        (&["p:Item"], "unknown prefix `p`"),
        (
            &["count(Item)", "--set", "1"],
            "`count()` is not supported here",
        ),
        (&["*", "--set", "\u{1}"], "U+0001"),
        (&["*", "--set", "1", "-", "-"], "one input"),
        (&["*", "--ns", "p"], "po=urn:shop:po"),
        (&["*", "no-such-file.xml"], "cannot read no-such-file.xml"),
    ] {
        let (status, out, error) = xpath(arguments, ORDER);
        assert_eq!((status, &*out), (2, ""), "{error}");
        assert!(error.contains(says), "{error}");
    }
}

#[test]
fn a_bad_file_is_named_and_the_others_are_still_read() {
    let folder = tempfile::tempdir().unwrap();
    for (name, xml) in [
        ("1.xml", "<r><a>1</a></r>"),
        ("2.xml", "<r><a>cut</b></r>"),
        ("3.xml", "<r><a>3</a></r>"),
    ] {
        std::fs::write(folder.path().join(name), xml).unwrap();
    }
    let (status, out, error) = xpath(&["a", folder.path().to_str().unwrap()], "");
    assert_eq!((status, &*out), (1, "1\ncut\n3\n"));
    assert!(error.contains("2.xml: line 1, column 10"), "{error}");
}

#[test]
fn a_closed_pipe_is_no_fault() {
    let xml = format!("<r>{}</r>", "<a>0123456789</a>".repeat(50_000));
    let mut child = command(&["a"], &xml)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}
