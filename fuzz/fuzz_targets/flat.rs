//! Reads the input as a flat file of one of a dozen layouts, which its first byte picks.
//!
//! Whole with vectors and in chunks without, it must give the same messages and errors. Each body must
//! be XML with the promoted values of the text, and must be written as text or refused without a panic.

#![no_main]

#[path = "../../tests/flat/schemas.rs"]
mod schemas;

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use schemas::{group, line, record, schema};
use sortyard::xml::Level;
use sortyard::{App, Error, Outcome, Router};

/// Every layout has the root `Doc`, and promotes each `R/A`.
fn layouts() -> Vec<[Option<String>; 3]> {
    let part = |name: &str, inside: &str| {
        Some(schema(
            "",
            &record(&format!("{name} lines postfix"), [inside]),
        ))
    };
    let alone = |document: String| [None, Some(document), None];
    let early = "allow_early_termination=true early_terminate_optional_fields=true count_positions_by_byte=true";
    let rows = record("R + by=,", ["A", "B wrap=\""]);
    let kinds = [
        record("R tag=R by=, escape=^", ["A", "B ?"]),
        record("P positional tag=P", ["K width=1", "V width=2"]),
    ];
    vec![
        alone(line("", &record("R by=,", ["A wrap=\"", "B wrap=\"", "C"]))),
        alone(line("", &rows)),
        alone(line(
            "",
            &record(
                "R positional",
                [
                    "A width=2",
                    "B width=3 pos_offset=1 justification=right pad=0",
                ],
            ),
        )),
        alone(line(
            early,
            &record("R positional", ["A width=3", "B ? width=2", "C ? width=2"]),
        )),
        alone(line(
            "codepage=932",
            &record(
                "R by=; tag=T",
                ["@x n=2", "A n=1", "D n=3 datetime_format=yyMMdd"],
            ),
        )),
        alone(schema("", &record("Doc lines infix", [&rows]))),
        alone(schema(
            "",
            &record(
                "Doc tag=H lines postfix",
                ["Id", "Note ?", &group("choice ? +", &kinds)],
            ),
        )),
        alone(schema(
            "suppress_empty_nodes=true",
            &record(
                "Doc by=~ postfix",
                [
                    &record("S tag=S by=*", ["V ?"]),
                    &record("R + ? tag=R by=*", ["A", "B + ?"]),
                ],
            ),
        )),
        alone(line(
            "parser_optimization=complexity",
            &record(
                "R + by=; repeating_delimiter=~",
                ["X ?", "A +", &record("S by=,", ["Y", "Z ?"])],
            ),
        )),
        [
            part("Head", &record("H tag=H by=,", ["Id"])),
            Some(line("", &record("R by=,", ["A", "B"]))),
            part("Tail", &record("T tag=T by=,", ["N"])),
        ],
        [None, Some(line("", &rows)), part("Tail", "N")],
        [
            part("Head", "Id"),
            Some(line("", &rows)),
            part("Tail", &record("T by=,", ["M", "N"])),
        ],
    ]
}

fn router([header, document, trailer]: [Option<String>; 3]) -> Router {
    let folder = tempfile::tempdir().unwrap();
    let mut keys = String::new();
    for (part, xsd) in [
        ("header", header),
        ("document", document),
        ("trailer", trailer),
    ] {
        if let Some(xsd) = xsd {
            std::fs::write(folder.path().join(format!("{part}.xsd")), xsd).unwrap();
            keys += &format!("flat_file.{part} = '{part}.xsd'\n");
        }
    }
    let app = format!(
        "properties.A = {{ many = true }}\nmessage = [{{ root = 'Doc', promote.A = 'R/A' }}]\n\
         [[receive]]\nname = 'whole'\n{keys}[[receive]]\nname = 'each'\nrecoverable = true\n{keys}\
         [[receive]]\nname = 'xml'\n[[send]]\nname = 'out'\nfilter = 'true'\n{keys}"
    );
    Router::new(App::parse(&app, folder.path().join("app.toml")).unwrap()).unwrap()
}

static ROUTERS: LazyLock<Vec<Router>> =
    LazyLock::new(|| layouts().into_iter().map(router).collect());

#[derive(Debug, PartialEq)]
struct Seen {
    error: Option<Error>,
    values: Vec<String>,
    body: Vec<u8>,
}

fn seen(outcome: &Outcome<'_>) -> Seen {
    let message = outcome.message();
    Seen {
        error: if let Outcome::Failed(failure) = outcome {
            Some(failure.error().clone())
        } else {
            None
        },
        values: message
            .context()
            .get_all("A")
            .map(|value| value.to_string())
            .collect(),
        body: message.body().bytes().unwrap().into(),
    }
}

fn in_chunks(router: &Router, port: &str, text: &[u8], size: usize) -> Result<Vec<Seen>, Error> {
    let mut worker = router.worker();
    let (mut stream, mut all) = (worker.receive().port(port).stream()?, Vec::new());
    for chunk in text.chunks(size).map(Some).chain([None]) {
        match chunk {
            Some(chunk) => stream.push(chunk)?,
            None => stream.finish()?,
        }
        while let Some(outcome) = stream.next()? {
            all.push(seen(&outcome));
        }
    }
    Ok(all)
}

fuzz_target!(|input: &[u8]| {
    let [layout, options, text @ ..] = input else {
        return;
    };
    let router = &ROUTERS[usize::from(*layout) % ROUTERS.len()];
    let (port, size) = (
        ["whole", "each"][usize::from(options & 1)],
        usize::from(options >> 2) + 1,
    );
    let mut worker = router.worker();
    let whole = worker.receive().port(port).route(text).map(|outcomes| {
        let send = |outcome: &Outcome<'_>| {
            drop(router.assemble("out", outcome.message(), std::io::sink()))
        };
        outcomes
            .inspect(send)
            .map(|outcome| seen(&outcome))
            .collect::<Vec<_>>()
    });
    let level = if options & 2 == 0 {
        Level::Portable
    } else {
        Level::best()
    };
    assert_eq!(
        whole,
        in_chunks(&router.clone().with_level(level), port, text, size)
    );
    for message in whole
        .iter()
        .flatten()
        .filter(|message| message.error.is_none())
    {
        let as_xml = worker
            .receive()
            .port("xml")
            .route(&message.body)
            .unwrap()
            .next()
            .unwrap();
        assert_eq!(&seen(&as_xml), message);
    }
});
