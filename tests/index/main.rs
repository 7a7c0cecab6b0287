//! The predicate index, through its public API.

mod memory;
mod model;
#[path = "../filter/random.rs"]
mod random;
mod shapes;
mod threads;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use sortyard::context::{Context, Property, Schema, Type};
use sortyard::filter::{Compare, Filter};
use sortyard::index::Index;

fn filter<T>(index: &Index<T>, text: &str) -> Filter {
    Filter::parse(text, index.schema(), Compare::Exact).unwrap_or_else(|error| panic!("{error}"))
}

fn context<T>(index: &Index<T>, values: &[(&str, &str)]) -> Context<'static> {
    let mut context = Context::new(index.schema());
    for &(name, value) in values {
        context.promote_all(name, value.split('|')).unwrap();
    }
    context
}

fn matches<T: Clone>(index: &Index<T>, values: &[(&str, &str)]) -> Vec<T> {
    let mut found = Vec::new();
    let context = context(index, values);
    index
        .matcher()
        .for_each_match(&context, |_, payload| found.push(payload.clone()));
    found
}

#[test]
fn agrees_with_the_plain_evaluator_through_changes() {
    for (seed, steps) in (0..60).map(|seed| (seed, 60)).chain([(60, 1500)]) {
        let mut random = fastrand::Rng::with_seed(seed);
        model::check(
            Index::new(&random::schema()),
            &mut |n| random.usize(..n),
            steps,
        );
    }
}

#[test]
fn removing_one_of_two_equal_filters_leaves_the_other() {
    let index = Index::new(&random::schema());
    let [first, _] =
        ["first", "second"].map(|name| index.subscribe(filter(&index, "I == 1"), name));
    assert_eq!(matches(&index, &[("I", "1")]), ["first", "second"]);
    assert!(index.unsubscribe(first));
    index.subscribe(filter(&index, "I == 2"), "in the same slot");
    assert!(!index.unsubscribe(first));
    assert_eq!(matches(&index, &[("I", "1")]), ["second"]);
}

#[test]
fn a_batch_that_panics_changes_nothing() {
    let index = Index::new(&random::schema());
    let payload = Arc::new(());
    let kept = index.subscribe(filter(&index, "I == 1"), ("kept", payload.clone()));
    for _ in 0..2 {
        let failed = catch_unwind(AssertUnwindSafe(|| {
            index.batch(|batch| {
                batch.unsubscribe(kept);
                let brief = batch.subscribe(filter(&index, "I > 0"), ("brief", payload.clone()));
                batch.subscribe(filter(&index, "true"), ("new", payload.clone()));
                batch.unsubscribe(brief);
                panic!("midway");
            })
        }));
        assert!(failed.is_err());
    }
    index.subscribe(filter(&index, "I < 2"), ("later", payload.clone()));
    let names: Vec<_> = matches(&index, &[("I", "1")])
        .into_iter()
        .map(|p| p.0)
        .collect();
    assert_eq!((names, index.len()), (vec!["kept", "later"], 2));
    assert_eq!(Arc::strong_count(&payload), 3);
}

#[test]
fn a_claim_takes_all_its_one_shots_or_none() {
    let index = Index::new(&random::schema());
    let standing = index.subscribe(filter(&index, "true"), 0);
    let [a, b, c] = [1, 2, 3].map(|name| index.subscribe_once(filter(&index, "true"), name));
    assert!(index.claim(&[standing, a]));
    assert!(!index.claim(&[b, a]));
    assert_eq!(matches(&index, &[]), [0, 2, 3]);
    assert!(index.claim(&[b, c]));
    assert_eq!(matches(&index, &[]), [0]);
}

#[test]
fn a_visitor_may_change_the_index() {
    let index = Index::new(&random::schema());
    let ids = index.load((0..300).map(|n| (filter(&index, "I == 1"), n.to_string())));
    let mut seen = Vec::new();
    index
        .matcher()
        .for_each_match(&context(&index, &[("I", "1")]), |_, name| {
            ids.iter().for_each(|&id| _ = index.unsubscribe(id));
            index.subscribe(filter(&index, "I == 1"), "new".into());
            seen.push(name.parse::<usize>().unwrap());
        });
    assert!(seen.into_iter().eq(0..300));
    assert_eq!(matches(&index, &[("I", "1")]), ["new"; 300]);
}

#[test]
fn filters_come_back_as_they_were_written() {
    let index = Index::new(&random::schema());
    let text =
        "S like 'A\\_%' escape '\\' and (D between -1.5 and 2 or T != 'Wa ') or not exists B";
    let id = index.subscribe(
        Filter::parse(text, index.schema(), Compare::Sql).unwrap(),
        7,
    );
    let (filter, payload) = index.get(id).unwrap();
    assert_eq!(
        (&*filter.to_string(), filter.compare(), payload),
        (text, Compare::Sql, 7)
    );
}

#[test]
fn a_context_of_another_schema_is_read_by_name() {
    let index = Index::new(&random::schema());
    index.load(["I == 1", "exists S"].map(|text| (filter(&index, text), text)));
    let other = Schema::new(["New", "S", "I"].map(|name| Property::new(name, Type::Int))).unwrap();
    let mut context = Context::new(&other);
    for name in ["New", "S", "I"] {
        context.promote(name, 1).unwrap();
    }
    let mut found = Vec::new();
    index
        .matcher()
        .for_each_match(&context, |_, text| found.push(*text));
    assert_eq!(found, ["I == 1"]);
}
