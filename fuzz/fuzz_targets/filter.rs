//! The filter parser. An error must point into the text; a filter must display as text that means
//! the same, and every other reading of it must agree with the plain evaluator.

#![no_main]

#[allow(dead_code)]
#[path = "../../tests/filter/random.rs"]
mod random;

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use sortyard::context::{Context, Schema};
use sortyard::filter::{Compare, Filter};
use sortyard::index::{Index, Matcher};

static SCHEMA: LazyLock<Schema> = LazyLock::new(random::schema);

/// A few fixed contexts, which between them hold many of the awkward values.
static CONTEXTS: LazyLock<Vec<Context<'static>>> = LazyLock::new(|| {
    let mut turn = 0_usize;
    let mut pick = |n: usize| {
        turn += 1;
        (turn * turn / 7) % n
    };
    (0..8)
        .map(|_| random::context(&mut pick, &SCHEMA))
        .collect()
});

fn count(matcher: &mut Matcher<()>, context: &Context<'_>) -> usize {
    let mut count = 0;
    matcher.for_each_match(context, |_, ()| count += 1);
    count
}

fuzz_target!(|text: &str| {
    let compare = [Compare::Exact, Compare::Sql][text.len() % 2];
    let filter = match Filter::parse(text, &SCHEMA, compare) {
        Ok(filter) => filter,
        Err(error) => {
            assert!(text.get(error.span()).is_some());
            assert!(!error.to_string().is_empty());
            return;
        }
    };
    let again = Filter::parse(&filter.to_string(), &SCHEMA, compare).unwrap();
    assert_eq!(again.to_string(), filter.to_string());

    let index = Index::new(&SCHEMA);
    let (compiled, ()) = index.get(index.subscribe(again, ())).unwrap();
    let mut matcher = index.matcher();
    let is_refuted = filter.can_match(|_| true).is_err();
    for context in CONTEXTS.iter() {
        let (matches, explanation) = (filter.matches(context), filter.explain(context));
        assert_eq!(explanation.is_match(), matches, "{explanation}");
        assert_eq!(compiled.matches(context), matches);
        assert_eq!(count(&mut matcher, context), usize::from(matches));
        assert!(!(matches && is_refuted));
    }
});
