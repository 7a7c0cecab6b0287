//! Routes a large flat file on three fields: `flat [MEGABYTES [ROUNDS [FILTER]]]`.
//!
//! sortyard also checks every character, types a decimal and matches four subscriptions. The `csv`
//! crate reads byte records and takes the same three fields. It cannot read a positional file, so
//! that is set against its rate on the delimited one.

#[path = "../../../support/flat.rs"]
mod flat;

use std::fs::File;
use std::io::{Read, Write};
use std::time::Instant;

use flat::Form;
use sortyard::Body;

fn read_csv(input: impl Read) -> usize {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .buffer_capacity(64 << 10)
        .from_reader(input);
    let (mut record, mut values) = (csv::ByteRecord::new(), 0);
    while reader.read_byte_record(&mut record).unwrap() {
        values += flat::ROUTED_ON
            .iter()
            .filter(|&&at| !std::hint::black_box(&record[at]).is_empty())
            .count();
    }
    values / flat::ROUTED_ON.len()
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let number = |at: usize, default: usize| {
        arguments
            .get(at)
            .map_or(default, |text| text.parse().unwrap())
    };
    let wanted = |name: &str| {
        arguments
            .get(3)
            .is_none_or(|filter| filter.split(',').all(|word| name.contains(word)))
    };
    let mut csv_rates = [f64::NAN; 2];
    println!("{:<44} {:>6} {:>8} {:>7}", "", "MB/s", "ns/line", "to csv");
    for form in Form::ALL {
        let name = |place: &str, job: &str| format!("{form:?} {place} {job}");
        if !["memory", "file"].iter().any(|place| {
            ["csv", "route", "recoverable", "bodies"]
                .iter()
                .any(|job| wanted(&name(place, job)))
        }) {
            continue;
        }
        let (text, lines, deliveries) = flat::file(form, number(1, 500) * 1_000_000);
        let mut kept = tempfile::NamedTempFile::new().unwrap();
        kept.write_all(text.as_bytes()).unwrap();
        let file = || File::open(kept.path()).unwrap();
        let routers = [false, true].map(|recoverable| flat::router(form, recoverable));
        for (place, csv_rate) in ["memory", "file"].into_iter().zip(&mut csv_rates) {
            let body = || {
                if place == "file" {
                    Body::from_file(file()).unwrap()
                } else {
                    text.as_str().into()
                }
            };
            let csv = || {
                assert_eq!(
                    if place == "file" {
                        read_csv(file())
                    } else {
                        read_csv(text.as_bytes())
                    },
                    lines
                )
            };
            let ours = |recoverable: bool, bodies| {
                assert_eq!(
                    flat::route(
                        &mut routers[usize::from(recoverable)].worker(),
                        &body(),
                        bodies
                    ),
                    deliveries
                )
            };
            let jobs: [(&str, &dyn Fn()); 4] = [
                ("csv", &csv),
                ("route", &|| ours(false, false)),
                ("recoverable", &|| ours(true, false)),
                ("bodies", &|| ours(false, true)),
            ];
            let runs =
                |job: &str| wanted(&name(place, job)) && (job != "csv" || form != Form::Positional);
            let mut jobs: Vec<_> = jobs
                .into_iter()
                .filter(|(job, _)| runs(job))
                .map(|(job, run)| (job, run, f64::MAX))
                .collect();
            for _ in 0..number(2, 3) {
                for (_, run, best) in &mut jobs {
                    let start = Instant::now();
                    run();
                    *best = best.min(start.elapsed().as_secs_f64());
                }
            }
            for (job, _, seconds) in jobs {
                let rate = text.len() as f64 / seconds / 1e6;
                if job == "csv" {
                    *csv_rate = rate;
                }
                println!(
                    "{:<44} {rate:>6.0} {:>8.1} {:>7.2}",
                    name(place, job),
                    seconds * 1e9 / lines as f64,
                    rate / *csv_rate
                );
            }
        }
    }
}
