//! `send` races demotion against the scan of the same messages.
//! `send path/to/sortyard` races the `xpath` command against `xmllint --xpath` on a 100 MB file.

#[path = "../../../support/demotion.rs"]
mod demotion;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use peers::{messages, race};

fn main() {
    match std::env::args().nth(1) {
        None => demote(),
        Some(sortyard) => xpath(&sortyard),
    }
}

fn demote() {
    println!("| input | check | scan | route | assemble | time / scan's | time / check's |");
    for case in demotion::cases() {
        let mut jobs = [case.check, case.scan, case.route, case.assemble];
        let jobs = &mut jobs.each_mut().map(|job| &mut **job as &mut dyn FnMut());
        let times = race(jobs, Duration::from_secs(1));
        let [check, scan, route, assemble] =
            [0, 1, 2, 3].map(|job| case.bytes as f64 / times[job] / 1e6);
        let (name, over_scan, over_check) = (case.name, scan / assemble, check / assemble);
        println!(
            "| {name} | {check:.0} | {scan:.0} | {route:.0} | {assemble:.0} | {over_scan:.2} | {over_check:.2} |"
        );
    }
}

fn xpath(sortyard: &str) {
    let file = std::env::temp_dir().join(format!("payments-{}.xml", std::process::id()));
    // With no namespace, xmllint can use its quickest name test.
    let xml = messages::payments(&mut fastrand::Rng::with_seed(1), 100_000_000).replacen(
        " xmlns=\"urn:bank:pain.001\"",
        "",
        1,
    );
    std::fs::write(&file, xml).unwrap();
    let best = |program: &str, arguments: &[&str], runs: usize| {
        let run = |_| {
            let (mut command, start) = (Command::new(program), Instant::now());
            let output = command
                .args(arguments)
                .arg(&file)
                .stderr(Stdio::inherit())
                .output()
                .unwrap();
            assert!(output.status.success(), "{program} failed");
            (start.elapsed(), output.stdout)
        };
        (0..runs).map(run).min().unwrap()
    };
    println!("| expression | xmllint, s | sortyard, s | ratio |");
    for expression in [
        "/Document/CstmrCdtTrfInitn/PmtInf/CdtTrfTxInf/CdtrAcct/Id/IBAN/text()",
        "//IBAN/text()",
        "string(//*[local-name()='CdtTrfTxInf'][1000]//*[@Ccy='EUR'])",
        "count(//RmtInf)",
        "string(/*[local-name()='Document']/*/*[local-name()='PmtInf']/*[local-name()='CdtTrfTxInf'][position()=1000]/*[local-name()='Amt']/*/@*[local-name()='Ccy'])",
        "count(//@Ccy)",
    ] {
        let (theirs, expected) = best("xmllint", &["--huge", "--xpath", expression], 2);
        let (ours, printed) = best(sortyard, &["xpath", expression], 2);
        assert!(
            !printed.trim_ascii().is_empty() && printed.trim_ascii() == expected.trim_ascii(),
            "{expression}"
        );
        let (theirs, ours) = (theirs.as_secs_f64(), ours.as_secs_f64());
        println!(
            "| `{expression}` | {theirs:.2} | {ours:.3} | {:.1} |",
            theirs / ours
        );
    }
    std::fs::remove_file(file).unwrap();
}
