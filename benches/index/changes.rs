//! Loading, memory, and matching beside a writer.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use sortyard::index::Index;

use crate::mixed::{self, Mixed};
use crate::parse;

/// The process's resident bytes, so that the allocator's own overhead counts. Linux only.
fn resident() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<f64>().ok()? * 1024.0)
}

fn texts(mixed: &mut Mixed, count: usize) -> Vec<String> {
    (0..count).map(|_| mixed::text(&mixed.filter())).collect()
}

pub fn loading() {
    // Nothing is freed between sizes, so none can reuse the memory of another.
    let mut kept = Vec::new();
    for size in [10_000, 100_000, 1_000_000] {
        let mut mixed = Mixed::new(size);
        let texts = texts(&mut mixed, size);
        let (before, start) = (resident(), Instant::now());
        let index = Index::new(&mixed.schema);
        index.batch(|batch| {
            for (text, subscriber) in texts.iter().zip(0_u32..) {
                batch.subscribe(parse(text, &mixed.schema), subscriber);
            }
        });
        let took = start.elapsed();
        let bytes = resident()
            .zip(before)
            .map_or(f64::NAN, |(now, then)| now - then);
        assert_eq!(index.len(), size);
        println!(
            "{size} filters from text: {took:.2?}, {:.0} bytes each",
            bytes / size as f64
        );
        kept.push((mixed, texts, index));
    }
}

pub fn churn() {
    const ROUND: Duration = Duration::from_millis(250);
    const CHANGES_A_MILLISECOND: usize = 10;
    for size in [10_000, 1_000_000] {
        let mut mixed = Mixed::new(size);
        let (index, texts) = (Index::new(&mixed.schema), texts(&mut mixed, size));
        let mut ids = index.load(texts.iter().map(|text| (parse(text, &mixed.schema), ())));
        let events: Vec<_> = (0..size.min(65_536)).map(|_| mixed.event()).collect();
        let events: Vec<_> = events.iter().map(|event| mixed.context(event)).collect();

        let (mut matcher, mut events) = (index.matcher(), events.iter().cycle());
        let mut read = |times: &mut Vec<Duration>| {
            let start = Instant::now();
            let mut last = start;
            while last < start + ROUND {
                matcher.for_each_match(events.next().unwrap(), |id, ()| _ = black_box(id));
                let now = Instant::now();
                times.push(now - last);
                last = now;
            }
        };
        let (mut rng, mut changes) = (fastrand::Rng::with_seed(1), 0);
        let mut write = |done: &AtomicBool| {
            let mut due = Instant::now();
            while !done.load(Ordering::Relaxed) {
                for _ in 0..CHANGES_A_MILLISECOND / 2 {
                    let at = rng.usize(..size);
                    assert!(index.unsubscribe(ids[at]));
                    ids[at] = index.subscribe(parse(&texts[at], &mixed.schema), ());
                    changes += 2;
                }
                due += Duration::from_millis(1);
                thread::sleep(due.saturating_duration_since(Instant::now()));
            }
        };

        // Quiet and busy rounds alternate, so that both meet the same noise.
        const ROUNDS: u32 = 6;
        let (mut quiet, mut busy) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            read(&mut quiet);
            let done = AtomicBool::new(false);
            thread::scope(|scope| {
                scope.spawn(|| write(&done));
                read(&mut busy);
                done.store(true, Ordering::Relaxed);
            });
        }
        let [quiet_tail, busy_tail] = [&mut quiet, &mut busy].map(|times| {
            times.sort_unstable();
            times[times.len() * 999 / 1000]
        });
        println!(
            "{size} filters, {:.0} changes a second: {:.0}% of the quiet speed; p99.9 {busy_tail:.1?}, quiet {quiet_tail:.1?}",
            f64::from(changes) / (ROUND * ROUNDS).as_secs_f64(),
            100.0 * busy.len() as f64 / quiet.len() as f64,
        );
    }
}
