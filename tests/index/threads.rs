//! The promises that hold while other threads change the index.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use sortyard::index::Index;

use crate::{context, filter, random};

/// Each goes to a different part of the index, and all match one event.
const FILTERS: [&str; 6] = [
    "S == 'a'",
    "S == 'a' and I > 0",
    "I between 1 and 9",
    "S like 'a%' or I & 1",
    "not exists T",
    "I in (1, 2, 3) and S != 'b'",
];

#[test]
fn a_match_sees_one_version_and_nothing_unsubscribed() {
    let index = Index::new(&random::schema());
    // A crowd that never matches, so that the changes pass through hubs and trees.
    let crowd = (0..400).map(|n| format!("S == 'a' and I == {} or I < -{n}", n + 2));
    index.load(crowd.map(|text| (filter(&index, &text), Box::new(0))));
    let filters = FILTERS.map(|text| filter(&index, text));
    let mut ids = index.load(filters.clone().map(|filter| (filter, Box::new(1))));
    let (oldest, seen) = (AtomicUsize::new(1), AtomicUsize::new(0));
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let read = || {
            let (mut matcher, context) =
                (index.matcher(), context(&index, &[("S", "a"), ("I", "1")]));
            while !done.load(SeqCst) {
                let (floor, mut rounds) = (oldest.load(SeqCst), Vec::new());
                matcher.for_each_match(&context, |_, round| rounds.push(**round));
                assert_eq!(rounds, [rounds[0]; FILTERS.len()]);
                assert!(rounds[0] >= floor);
                seen.fetch_add(1, SeqCst);
            }
        };
        let readers = [(); 3].map(|()| scope.spawn(read));
        for round in 2.. {
            index.batch(|batch| {
                for (id, filter) in ids.iter_mut().zip(&filters) {
                    assert!(batch.unsubscribe(*id));
                    *id = batch.subscribe(filter.clone(), Box::new(round));
                }
            });
            oldest.store(round, SeqCst);
            let has_failed = readers.iter().any(|reader| reader.is_finished());
            if has_failed || (round > 600 && seen.load(SeqCst) > 5000) {
                break;
            }
        }
        done.store(true, SeqCst);
    });
}

#[test]
fn racing_workers_claim_each_one_shot_exactly_once() {
    const KEYS: usize = 3000;
    let index = Index::new(&random::schema());
    let standing = index.subscribe(filter(&index, "exists I"), KEYS);
    for key in 0..KEYS {
        index.subscribe_once(filter(&index, &format!("I == {key}")), key);
    }
    let counts: Vec<_> = (0..=KEYS).map(|_| AtomicUsize::new(0)).collect();
    let start = Barrier::new(3);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let mut matcher = index.matcher();
                for key in 0..KEYS {
                    let context = context(&index, &[("I", &key.to_string())]);
                    if key % 100 == 0 {
                        start.wait();
                    }
                    matcher.deliver(&context, |_, &key| _ = counts[key].fetch_add(1, SeqCst));
                }
            });
        }
    });
    assert!(counts[..KEYS].iter().all(|count| count.load(SeqCst) == 1));
    assert_eq!(counts[KEYS].load(SeqCst), 3 * KEYS);
    assert!(index.unsubscribe(standing) && index.is_empty());
}

#[test]
fn matching_does_not_wait_for_an_open_batch() {
    let index = Index::new(&random::schema());
    let old = index.subscribe(filter(&index, "true"), "old");
    index.batch(|batch| {
        batch.unsubscribe(old);
        batch.subscribe(filter(&index, "true"), "new");
        let found = thread::scope(|scope| scope.spawn(|| crate::matches(&index, &[])).join());
        assert_eq!(found.unwrap(), ["old"]);
    });
    assert_eq!(crate::matches(&index, &[]), ["new"]);
}
