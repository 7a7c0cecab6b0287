//! What the index allocates, holds and gives back.

use allocation_counter::measure;
use sortyard::index::Index;

use crate::{context, filter, random};

#[test]
fn a_warm_matcher_allocates_nothing() {
    let (schema, mut random) = (random::schema(), fastrand::Rng::with_seed(1));
    let mut pick = |n| random.usize(..n);
    let index = Index::new(&schema);
    index.load((0..1000).map(|_| (random::filter(&mut pick, &schema), ())));
    let contexts: Vec<_> = (0..50)
        .map(|_| random::context(&mut pick, &schema))
        .collect();
    let mut matcher = index.matcher();
    let mut pass = || {
        for context in &contexts {
            matcher.for_each_match(context, |_, ()| {});
        }
    };
    assert!(measure(&mut pass).count_total > 0);
    assert_eq!(measure(&mut pass).count_total, 0);
}

#[test]
fn an_idle_matcher_holds_nothing_back() {
    let index = Index::new(&random::schema());
    let mut idle = index.matcher();
    let mut round = |round: usize| {
        let text = |n| format!("S == '{round}-{n}' or I > {n} and T like 'a{round}%'");
        let ids = index.load((0..1000).map(|n| (filter(&index, &text(n)), vec![0_u8; 1000])));
        idle.for_each_match(&context(&index, &[("I", "5")]), |_, _| {});
        let emptying = measure(|| ids.iter().for_each(|&id| assert!(index.unsubscribe(id))));
        assert!(emptying.bytes_current < -1_100_000);
    };
    round(0);
    let kept = measure(|| (1..8).for_each(round)).bytes_current;
    assert!(kept < 50_000, "{kept}");
}

#[test]
fn dropping_the_index_frees_everything() {
    let (schema, mut random) = (random::schema(), fastrand::Rng::with_seed(2));
    // The first index sets up the process's hash seeds.
    drop(Index::<()>::new(&schema));
    let life = || crate::model::check(Index::new(&schema), &mut |n| random.usize(..n), 600);
    assert_eq!(measure(life).bytes_current, 0);
}

#[test]
fn lists_take_linear_room() {
    let room = |len: usize| {
        let list: Vec<_> = (0..len).map(|n| format!("'{n}'")).collect();
        let text = ["S", "T", "Ss"].map(|name| format!("{name} in ({})", list.join(",")));
        let index = Index::new(&random::schema());
        let filter = filter(&index, &text.join(" and "));
        measure(|| drop(index.load((0..200).map(|_| (filter.clone(), ()))))).bytes_current
    };
    assert!(room(40) < 6 * room(10));
}
