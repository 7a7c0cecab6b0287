//! Races whole routing against peers that only extract the same five values, and prints a table.
//!
//! ```text
//! route [--seconds N] [--only JOB,JOB...] [--pool] [PART-OF-AN-INPUT'S-NAME...]
//! ```
//!
//! `--seconds` is the time for each input. `--only` runs just those columns, for profiling.
//! `--pool` compares the worker pool on one and two threads instead.

mod ours;
mod rivals;
mod workload;

use std::time::Duration;

use rivals::Job;
use sortyard::xml::Level;
use workload::Workload;

const FAST_PEERS: &[&str] = &["pugixml", "pugi-xpath", "quick-xml", "simdxml"];

/// The ratios shown: a job's speed over the fastest of some others.
const RATIOS: &[(&str, &str, &[&str])] = &[
    ("/fastest", "route", FAST_PEERS),
    ("avx2/fastest", "avx2", FAST_PEERS),
    ("/roxmltree", "route", &["roxmltree"]),
    ("reader/route", "reader", &["route"]),
    ("two/one", "two threads", &["one thread"]),
];

#[derive(Default)]
struct Options {
    seconds: Option<f64>,
    only: Option<String>,
    pool: bool,
    inputs: Vec<String>,
}

fn options() -> Options {
    let mut options = Options::default();
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--seconds" => {
                options.seconds = Some(
                    arguments
                        .next()
                        .and_then(|n| n.parse().ok())
                        .expect("--seconds takes a number"),
                )
            }
            "--only" => {
                options.only = Some(arguments.next().expect("--only takes names of columns"))
            }
            "--pool" => options.pool = true,
            _ => options.inputs.push(argument),
        }
    }
    options
}

fn main() {
    let options = options();
    let workloads = Workload::all(|name| {
        options.inputs.is_empty() || options.inputs.iter().any(|part| name.contains(part))
    });
    println!("MB/s; sortyard at {}\n", Level::best());
    for (row, workload) in workloads.leak().iter().enumerate() {
        let apps = ours::compile(workload);
        let mut bytes: usize = workload.messages().map(|message| message.xml.len()).sum();
        let mut jobs: Vec<(&str, Job<'_>)> = if options.pool {
            let rounds = (256 << 20) / bytes;
            bytes *= rounds;
            vec![
                ("one thread", ours::pool(&apps, 1, rounds)),
                ("two threads", ours::pool(&apps, 2, rounds)),
            ]
        } else {
            vec![
                ("check", ours::check(workload, Level::best())),
                ("route", ours::route(&apps, Level::best())),
                ("avx2", ours::route(&apps, Level::Avx2)),
                ("reader", ours::reader(&apps, Level::best())),
                ("pugixml", rivals::pugixml(workload)),
                ("pugi-xpath", rivals::pugixml_xpath(workload)),
                ("quick-xml", rivals::quick_xml(workload)),
                ("simdxml", rivals::simdxml(workload)),
                ("roxmltree", rivals::roxmltree(workload)),
            ]
        };
        jobs.retain(|(name, _)| {
            *name != "avx2" || Level::available().any(|level| level == Level::Avx2)
        });
        jobs.retain(|(name, _)| {
            options
                .only
                .as_ref()
                .is_none_or(|only| only.split(',').any(|wanted| wanted == *name))
        });

        let mut work: Vec<&mut dyn FnMut()> =
            jobs.iter_mut().map(|(_, job)| &mut **job as _).collect();
        let times = peers::race(
            &mut work,
            Duration::from_secs_f64(options.seconds.unwrap_or(0.3)),
        );
        let speeds: Vec<_> = jobs
            .iter()
            .zip(times)
            .map(|((name, _), time)| (*name, bytes as f64 / time / 1e6))
            .collect();
        print_row(&workload.name, &speeds, row == 0);
    }
}

fn print_row(input: &str, speeds: &[(&str, f64)], with_heading: bool) {
    let fastest = |names: &[&str]| {
        speeds
            .iter()
            .filter(|(name, _)| names.contains(name))
            .map(|job| job.1)
            .reduce(f64::max)
    };
    let mut cells: Vec<_> = speeds
        .iter()
        .map(|(name, speed)| (*name, format!("{speed:.0}")))
        .collect();
    for (heading, job, others) in RATIOS {
        cells.extend(
            fastest(&[job])
                .zip(fastest(others))
                .map(|(ours, theirs)| (*heading, format!("{:.2}", ours / theirs))),
        );
    }
    let line = |first: &str, cell: &dyn Fn(&str, &str) -> String| {
        let rest: String = cells
            .iter()
            .map(|(heading, value)| {
                format!(" {:>1$} |", cell(heading, value), heading.len().max(6))
            })
            .collect();
        println!("| {first:17} |{rest}");
    };
    if with_heading {
        line("input", &|heading, _| heading.to_owned());
        line("---", &|_, _| "--:".to_owned());
    }
    line(input, &|_, value| value.to_owned());
}
