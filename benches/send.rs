//! The way out: demoting, against scanning the same bytes; and paths in a large document.

#[path = "support/messages.rs"]
#[allow(dead_code, reason = "other benchmarks use the rest")]
mod messages;

use std::io;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use sortyard::xml::XPath;

#[path = "support/demotion.rs"]
mod demotion;

fn demote(criterion: &mut Criterion) {
    for mut case in demotion::cases() {
        let mut group = criterion.benchmark_group(format!("demote/{}", case.name));
        group.throughput(Throughput::Bytes(case.bytes));
        group.bench_function("check", |bencher| bencher.iter(&mut case.check));
        group.bench_function("scan", |bencher| bencher.iter(&mut case.scan));
        group.bench_function("route", |bencher| bencher.iter(&mut case.route));
        group.bench_function("assemble", |bencher| bencher.iter(&mut case.assemble));
    }
}

fn xpath(criterion: &mut Criterion) {
    let xml = messages::payments(&mut fastrand::Rng::with_seed(1), 10 << 20);
    let payments = xml.matches("<CdtTrfTxInf>").count() as u64;
    let mut group = criterion.benchmark_group("xpath");
    group.throughput(Throughput::Bytes(xml.len() as u64));
    for (name, text) in [
        ("child steps", "*/*:PmtInf/*:CdtTrfTxInf/*:Amt/*/@Ccy"),
        ("descendants", "//*:IBAN"),
    ] {
        let xpath: XPath = text.parse().unwrap();
        group.bench_function(format!("get/{name}"), |bencher| {
            bencher.iter(|| {
                assert_eq!(
                    xpath.print(xml.as_bytes(), b'\n', io::sink()).unwrap(),
                    payments
                )
            });
        });
        group.bench_function(format!("set/{name}"), |bencher| {
            bencher.iter(|| {
                assert_eq!(
                    xpath.set(xml.as_bytes(), "new", io::sink()).unwrap(),
                    payments
                )
            });
        });
    }
}

criterion_group!(benches, demote, xpath);
criterion_main!(benches);
