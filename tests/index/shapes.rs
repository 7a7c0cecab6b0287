//! Shapes of filter that make other matchers blow up.

use sortyard::index::Index;

use crate::{filter, matches, random};

fn index(texts: impl Iterator<Item = String>) -> Index<usize> {
    let index = Index::new(&random::schema());
    index.load(
        texts
            .enumerate()
            .map(|(n, text)| (filter(&index, &text), n)),
    );
    index
}

#[test]
fn a_thousand_infix_patterns() {
    let index = index((0..1000).map(|n| format!("S like '%x{n}y%'")));
    assert_eq!(matches(&index, &[("S", "-x12y-x7y-")]), [7, 12]);
}

#[test]
fn a_pattern_with_many_wildcards_does_not_backtrack() {
    let index = index([format!("S like '{}b'", "%a_".repeat(60))].into_iter());
    let context = crate::context(&index, &[("S", &"a".repeat(250))]);
    index.for_each(|_, filter, _| assert!(!filter.matches(&context)));
    assert_eq!(matches(&index, &[("S", &("a".repeat(250) + "b"))]), [0]);
}

#[test]
fn an_and_of_ors_is_not_multiplied_out() {
    let clauses = |n| (0..60).map(move |k| format!("(Is == {k} or Ss == '{n}-{k}')"));
    let index = index((0..200).map(|n| clauses(n).collect::<Vec<_>>().join(" and ")));
    let ints: Vec<_> = (0..59).map(|k| k.to_string()).collect();
    assert_eq!(
        matches(&index, &[("Is", &ints.join("|")), ("Ss", "3-59|9-58")]),
        [3]
    );
}

#[test]
fn crowded_buckets_are_filed_further_and_emptied_again() {
    let text = |n: usize| {
        format!(
            "S == 'hot' and I == {} and T == '{}' and D > {n}",
            n % 2,
            n % 3
        )
    };
    let index = index((0..3000).map(text));
    let event = [("S", "hot"), ("I", "1"), ("T", "2"), ("D", "2000")];
    assert!(matches(&index, &event).into_iter().eq((5..2000).step_by(6)));
    index.for_each(|id, _, &n| assert!(n == 1997 || index.unsubscribe(id)));
    assert_eq!(matches(&index, &event), [1997]);
}

#[test]
fn ranges_of_strings_with_a_long_common_start() {
    let name = |n: usize| format!("urn:shop:orders:2031:{n:05}");
    let index = index((0..2000).map(|n| format!("S >= '{}' and S < '{}'", name(n), name(n + 3))));
    assert_eq!(matches(&index, &[("S", &name(1000))]), [998, 999, 1000]);
}

#[test]
fn many_values_report_a_subscriber_once() {
    let index = index((0..500).map(|n| format!("Is between {n} and {} or Is == {n}", n + 1)));
    assert_eq!(matches(&index, &[("Is", "7|300|7|8")]), [6, 7, 8, 299, 300]);
}
