//! Routing flat files, small and large, with and without their XML.

#[allow(dead_code, reason = "the race against the csv crate uses the rest")]
#[path = "support/flat.rs"]
mod flat;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use flat::Form;

fn route(criterion: &mut Criterion) {
    for form in Form::ALL {
        let mut worker = flat::router(form, false).worker();
        for (name, size) in [("5 KB", 5_000), ("50 MB", 50_000_000)] {
            let (text, _, deliveries) = flat::file(form, size);
            let mut group = criterion.benchmark_group(format!("{form:?} file of {name}"));
            group
                .sample_size(10)
                .throughput(Throughput::Bytes(text.len() as u64));
            for (job, bodies) in [("route", false), ("with bodies", true)] {
                group.bench_function(job, |bencher| {
                    bencher.iter(|| {
                        assert_eq!(
                            flat::route(&mut worker, &text.as_str().into(), bodies),
                            deliveries
                        )
                    });
                });
            }
        }
    }
}

criterion_group!(benches, route);
criterion_main!(benches);
