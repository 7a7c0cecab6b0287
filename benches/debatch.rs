//! Splitting and routing an envelope of 1 KB orders, small and large, through each interface.

#[path = "support/envelope.rs"]
mod envelope;
#[allow(dead_code, reason = "other benchmarks use the rest")]
#[path = "support/messages.rs"]
mod messages;

use std::io::Write;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use sortyard::{Body, Outcome};

fn debatch(criterion: &mut Criterion) {
    for (name, size) in [
        ("envelope of 10 KB", 10_000),
        ("envelope of 50 MB", 50_000_000),
    ] {
        let (xml, records) = envelope::envelope(size);
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(xml.as_bytes()).unwrap();
        let file = Body::from_file(file).unwrap();

        let mut group = criterion.benchmark_group(name);
        group
            .sample_size(10)
            .throughput(Throughput::Bytes(xml.len() as u64));
        for (mode, recoverable) in [("whole", false), ("recoverable", true)] {
            let mut worker = envelope::router(recoverable).worker();
            group.bench_function(format!("{mode}, slice"), |bencher| {
                bencher.iter(|| {
                    let outcomes = worker.route(xml.as_bytes()).unwrap();
                    assert_eq!(outcomes.filter(Outcome::is_routed).count(), records);
                });
            });
            group.bench_function(format!("{mode}, file"), |bencher| {
                bencher.iter(|| assert_eq!(envelope::route(worker.receive(), &file), records));
            });
        }
    }
}

criterion_group!(benches, debatch);
criterion_main!(benches);
