//! The predicate index against plainer matchers. Every workload checks its answers before it is timed.

mod changes;
mod keys;
#[path = "../support/mixed.rs"]
mod mixed;
mod rivals;
mod shapes;

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{Bencher, BenchmarkId, Criterion};
use sortyard::context::{Context, Schema};
use sortyard::filter::{Compare, Filter};
use sortyard::index::{Index, Matcher};

use mixed::{Mixed, Op};
use rivals::{Baseline, Linear};

fn parse(text: &str, schema: &Schema) -> Filter {
    Filter::parse(text, schema, Compare::Exact).unwrap_or_else(|error| panic!("{error}"))
}

fn finder(mut matcher: Matcher<u32>) -> impl FnMut(&Context<'_>, &mut Vec<u32>) {
    move |context, found| matcher.for_each_match(context, |_, &subscriber| found.push(subscriber))
}

/// Times one event at a time, going round `events`.
fn time<E>(bencher: &mut Bencher<'_>, events: &[E], mut find: impl FnMut(&E, &mut Vec<u32>)) {
    let mut found = Vec::new();
    // Each sample starts somewhere else, or a short one would find all its rows in the cache.
    let mut events = events.iter().cycle().skip(fastrand::usize(..events.len()));
    bencher.iter(|| {
        found.clear();
        find(events.next().unwrap(), &mut found);
        found.len()
    });
}

struct Contest {
    events: Vec<Context<'static>>,
    index: Index<u32>,
    baseline: Baseline,
    linear: Linear,
}

impl Contest {
    fn new(size: usize) -> Contest {
        let mut mixed = Mixed::new(size);
        let filters: Vec<_> = (0..size).map(|_| mixed.filter()).collect();
        let events: Vec<_> = (0..size.clamp(4096, 65_536))
            .map(|_| mixed.event())
            .collect();
        let contest = Contest {
            events: events.iter().map(|event| mixed.context(event)).collect(),
            index: Index::new(&mixed.schema),
            baseline: Baseline::new(&mixed.schema, &filters),
            linear: Linear::new(&mixed.schema, &filters),
        };
        let parsed = filters
            .iter()
            .map(|filter| parse(&mixed::text(filter), &mixed.schema));
        contest.index.load(parsed.zip(0..));

        let (mut find, mut matches) = (finder(contest.index.matcher()), 0);
        for (at, context) in contest.events[..4096].iter().enumerate() {
            let [mut ours, mut baseline, mut linear] = Default::default();
            find(context, &mut ours);
            contest.baseline.find(context, &mut baseline);
            assert_eq!(ours, baseline);
            if at * size < 20_000_000 {
                contest.linear.find(context, &mut linear);
                assert_eq!(ours, linear);
            }
            matches += ours.len();
        }
        let mut mix = [0.0; 4];
        for test in filters.iter().flatten().flatten() {
            mix[match test.op {
                Op::Equal(_) => 0,
                Op::Range(..) => 1,
                Op::NotEqual(_) => 2,
                Op::Exists => 3,
            }] += 1.0;
        }
        let tests: f64 = mix.iter().sum();
        println!(
            "\n{size} filters: {:.1} tests each, {:.0?}% ==, range, !=, exists; {:.2} matches an event",
            tests / size as f64,
            mix.map(|count| 100.0 * count / tests),
            matches as f64 / 4096.0,
        );
        contest
    }
}

fn mixed(criterion: &mut Criterion) {
    let any = Index::<()>::new(&Schema::builder().build()).matcher();
    let mut lesser: Vec<_> = any.on_each_kernel().map(|(name, _)| name).collect();
    lesser.pop();
    let mut group = criterion.benchmark_group("mixed");
    for size in [1, 3, 10, 30, 100, 1000, 10_000, 100_000, 1_000_000] {
        let contest = LazyCell::new(|| Contest::new(size));
        group.bench_function(BenchmarkId::new("index", size), |bencher| {
            time(bencher, &contest.events, finder(contest.index.matcher()));
        });
        for kernel in lesser.iter().filter(|_| size >= 100) {
            group.bench_function(BenchmarkId::new(kernel, size), |bencher| {
                let matcher = contest.index.matcher();
                let mut kernels = matcher.on_each_kernel();
                let (_, matcher) = kernels.find(|(name, _)| name == kernel).unwrap();
                time(bencher, &contest.events, finder(matcher));
            });
        }
        if size >= 1000 {
            group.bench_function(BenchmarkId::new("baseline", size), |bencher| {
                time(bencher, &contest.events, |event, found| {
                    contest.baseline.find(event, found)
                });
            });
        }
        if size <= 10_000 {
            group.bench_function(BenchmarkId::new("linear", size), |bencher| {
                time(bencher, &contest.events, |event, found| {
                    contest.linear.find(event, found)
                });
            });
        }
    }
}

fn main() {
    // These two measure more than a mean time, so they print their own results.
    match std::env::args().nth(1).as_deref() {
        Some("loading") => return changes::loading(),
        Some("churn") => return changes::churn(),
        _ => {}
    }
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .sample_size(20)
        .nresamples(2000)
        .configure_from_args();
    mixed(&mut criterion);
    keys::keys(&mut criterion);
    shapes::shapes(&mut criterion);
    criterion.final_summary();
}
