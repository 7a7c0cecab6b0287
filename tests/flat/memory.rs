//! Memory does not grow with the file, and nothing is allocated for a message.

use std::io;

use crate::routing::in_file;
use crate::support::*;

/// The peak bytes and the number of allocations for routing `lines` lines from a file and reading every body.
fn cost(flat: &Flat, line: &str, lines: usize) -> (u64, u64) {
    let body = in_file(line.repeat(lines).as_bytes());
    let mut worker = flat.0.worker();
    let mut written = 0;
    let info = allocation_counter::measure(|| {
        let mut reading = worker.receive().route_body(&body).unwrap();
        while let Some(outcome) = reading.next().unwrap() {
            assert!(outcome.is_routed());
            outcome.message().body().write_to(&mut io::sink()).unwrap();
            written += 1;
        }
    });
    assert!(written == lines || written == 1);
    (info.bytes_max, info.count_total)
}

#[test]
fn ten_times_the_lines_take_no_more_memory() {
    let paths = "[[message]]\nroot = 'Doc'\npromote = { B = 'R/B' }";
    for (spec, line_, port, paths) in [
        ("R by=,", "some words here,and there\r\n", "", paths),
        (
            "R by=,",
            "some words here,and there\r\n",
            "recoverable = true",
            paths,
        ),
        ("R by=¤", "some words here¤and there\r\n", "", paths),
        ("R + by=,", "some words here,and there\r\n", "", ""),
    ] {
        let flat = Flat::with(
            &[("document", &line("", &record(spec, ["A", "B"])))],
            port,
            paths,
        );
        let (small, large) = (cost(&flat, line_, 15_000), cost(&flat, line_, 150_000));
        assert!(
            large.0 <= small.0 * 5 / 4 && large.1 < small.1 + 500,
            "{spec} {port}: {small:?}, then {large:?}"
        );
    }
}

#[test]
fn a_warm_worker_allocates_nothing() {
    let order = record(
        "Doc tag=PO lines postfix",
        [
            "Id",
            "Note ?",
            &record(
                "L + tag=L by=|",
                ["Sku wrap=\"", "On datetime_format=yyMMdd"],
            ),
        ],
    );
    let flat = Flat::with(
        &[("document", &schema("", &order))],
        "",
        "[[message]]\nroot = 'Doc'\npromote = { Id = 'Id' }",
    );
    let (mut worker, input) = (
        flat.0.worker(),
        "PO1\nhi\nL|\"a\"\"b\"|240102\nL|c|\nPO2\nL|d|\n".repeat(20),
    );
    let mut route = || {
        for outcome in worker.route(input.as_bytes()).unwrap() {
            outcome.message().body().write_to(&mut io::sink()).unwrap();
        }
    };
    route();
    assert_eq!(allocation_counter::measure(route).count_total, 0);
}
