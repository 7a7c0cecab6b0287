//! What only the inside can test: tiny nodes, forced collisions, and every interleaving.

#[cfg(not(sortyard_loom))]
#[path = "../../tests/index/model.rs"]
mod model;
#[cfg(not(sortyard_loom))]
#[path = "../../tests/filter/random.rs"]
mod random;

#[cfg(not(sortyard_loom))]
#[test]
fn deep_trees_and_colliding_hashes_give_no_wrong_match() {
    use super::{Index, Tokens};

    for (seed, kept) in [u64::MAX, 0x3F << 26, 0x1F << 26 | 1]
        .into_iter()
        .enumerate()
    {
        let mut tokens = Tokens::new();
        tokens.kept = kept;
        let index = Index::with_tokens(&random::schema(), tokens);
        let mut random = fastrand::Rng::with_seed(seed as u64);
        model::check(index, &mut |n| random.usize(..n), 250);
    }
}

/// Run with `RUSTFLAGS="--cfg sortyard_loom" cargo test --release --no-default-features --lib index::tests`.
#[cfg(sortyard_loom)]
mod interleavings {
    use loom::cell::UnsafeCell;
    use loom::sync::Arc;
    use loom::sync::atomic::{AtomicBool, Ordering};
    use loom::thread;

    use crate::context::{Context, Property, Schema, Type};
    use crate::filter::{Compare, Filter};
    use crate::index::Index;

    /// The checker reports a read of this that is not ordered before its drop.
    struct Payload(UnsafeCell<u8>);

    // SAFETY: the only write is in `drop`.
    #[allow(unsafe_code)]
    unsafe impl Sync for Payload {}

    impl Payload {
        fn new(name: u8) -> Payload {
            Payload(UnsafeCell::new(name))
        }

        #[allow(unsafe_code)]
        fn name(&self) -> u8 {
            // SAFETY: as above.
            self.0.with(|name| unsafe { *name })
        }
    }

    impl Drop for Payload {
        fn drop(&mut self) {
            self.0.with_mut(|_| ());
        }
    }

    fn explore(test: fn(Index<Payload>, Context<'static>)) {
        let schema = Schema::new(["A", "B"].map(|name| Property::new(name, Type::Int))).unwrap();
        let mut context = Context::new(&schema);
        context.promote("A", 1).unwrap();
        context.promote("B", 1).unwrap();
        let mut model = loom::model::Builder::new();
        model.preemption_bound = model.preemption_bound.or(Some(2));
        model.max_branches = 100_000;
        model.check(move || {
            // The first groups are not filed, so these see to it that the test's own are.
            let index = Index::new(&schema);
            index.load([0, 0].map(|name| (filter(&index, "B == 9"), Payload::new(name))));
            test(index, context.clone());
        });
    }

    fn filter(index: &Index<Payload>, text: &str) -> Filter {
        Filter::parse(text, index.schema(), Compare::Exact).unwrap()
    }

    fn names(
        index: &Index<Payload>,
        context: Context<'static>,
    ) -> impl FnOnce() -> Vec<u8> + use<> {
        let mut matcher = index.matcher();
        move || {
            let mut names = Vec::new();
            matcher.for_each_match(&context, |_, payload| names.push(payload.name()));
            names
        }
    }

    #[test]
    fn a_match_sees_all_of_a_batch_or_none() {
        explore(|index, context| {
            let old = index.subscribe(filter(&index, "A == 1"), Payload::new(1));
            let reader = thread::spawn(names(&index, context));
            index.batch(|batch| {
                batch.unsubscribe(old);
                batch.subscribe(filter(&index, "B == 1"), Payload::new(2));
            });
            assert!(matches!(reader.join().unwrap()[..], [1] | [2]));
        });
    }

    #[test]
    fn a_match_that_starts_after_unsubscribe_misses() {
        explore(|index, context| {
            let id = index.subscribe(filter(&index, "A == 1"), Payload::new(1));
            let returned = Arc::new(AtomicBool::new(false));
            let (names, seen) = (names(&index, context), returned.clone());
            let reader = thread::spawn(move || {
                let is_late = seen.load(Ordering::Acquire);
                assert!(names().is_empty() || !is_late);
            });
            index.unsubscribe(id);
            returned.store(true, Ordering::Release);
            reader.join().unwrap();
        });
    }

    #[test]
    fn a_match_survives_a_growing_table_and_a_new_hub() {
        explore(|index, context| {
            for text in ["A == 1", "A == 1", "A == 2", "A == 3"] {
                index.subscribe(filter(&index, text), Payload::new(1));
            }
            let reader = thread::spawn(names(&index, context));
            index.subscribe(filter(&index, "A == 1 and exists B"), Payload::new(2));
            assert!(matches!(reader.join().unwrap()[..], [1, 1] | [1, 1, 2]));
        });
    }

    #[test]
    fn one_of_two_racers_claims() {
        explore(|index, context| {
            index.subscribe_once(filter(&index, "A == 1"), Payload::new(1));
            let racer = || {
                let (mut matcher, context) = (index.matcher(), context.clone());
                move || {
                    let mut won = 0;
                    matcher.deliver(&context, |_, payload| won += payload.name());
                    won
                }
            };
            let (mut here, other) = (racer(), racer());
            let other = thread::spawn(other);
            assert_eq!(here() + other.join().unwrap(), 1);
        });
    }
}
