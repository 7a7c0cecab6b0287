//! Interleaves changes and matches, and checks the index against a list of plain filters.

use std::sync::Arc;

use sortyard::context::Schema;
use sortyard::filter::Filter;
use sortyard::index::{Index, SubscriptionId};

use super::random::{self, Pick};

struct Entry {
    id: SubscriptionId,
    filter: Filter,
    once: bool,
}

/// A filter, or several that share a clause and so crowd one bucket.
fn filters(pick: Pick<'_>, schema: &Schema) -> Vec<Filter> {
    if pick(8) != 7 {
        return vec![random::filter(pick, schema)];
    }
    let properties = [(); 3].map(|()| pick(random::PROPERTIES.len()));
    let shared = random::test(pick, properties[0]);
    let crowd = (0..pick(40)).map(|_| {
        let [a, b] = [1, 2].map(|at| random::test(pick, properties[at]));
        random::parse(pick, &format!("{a} and {shared} and {b}"), schema)
    });
    crowd.collect()
}

/// Takes `steps` steps on an empty index of [`random::schema`], and panics if it errs.
pub fn check(mut index: Index<Arc<()>>, pick: Pick<'_>, steps: usize) {
    let (schema, payload) = (index.schema().clone(), Arc::new(()));
    let on_each_kernel = |index: &Index<_>| Vec::from_iter(index.matcher().on_each_kernel());
    let mut matchers = on_each_kernel(&index);
    let mut model: Vec<Entry> = Vec::new();
    for step in 0..steps {
        match pick(16) {
            0..=6 => index.batch(|batch| {
                for filter in filters(pick, &schema) {
                    let once = pick(8) == 7;
                    let id = match once {
                        true => batch.subscribe_once(filter.clone(), payload.clone()),
                        false => batch.subscribe(filter.clone(), payload.clone()),
                    };
                    assert!(model.last().is_none_or(|last| last.id < id));
                    model.push(Entry { id, filter, once });
                }
            }),
            7..=9 => {
                for _ in 0..[1, 1, 2, 20][pick(4)].min(model.len()) {
                    let id = model.remove(pick(model.len())).id;
                    assert!(index.unsubscribe(id) && !index.unsubscribe(id));
                }
            }
            // Rebuilds every filter from its compiled form, through text.
            10 if pick(8) == 7 => {
                index = index.migrate(&schema, |_, filter, payload| {
                    Some((filter.to_schema(&schema).unwrap(), payload.clone()))
                });
                matchers = on_each_kernel(&index);
            }
            // A batch that fails must leave no trace.
            11 if pick(4) == 3 => {
                let failed = index.try_batch(|batch| {
                    for filter in filters(pick, &schema) {
                        let added = batch.subscribe(filter, payload.clone());
                        batch.unsubscribe(model.get(pick(model.len() + 1)).map_or(added, |e| e.id));
                    }
                    Err::<(), ()>(())
                });
                assert!(failed.is_err());
            }
            choice => {
                let context = random::context(pick, &schema);
                let expected = model.iter().filter(|entry| entry.filter.matches(&context));
                let expected: Vec<_> = expected.map(|entry| entry.id).collect();
                let mut found = Vec::new();
                let turn = step % matchers.len();
                let matcher = &mut matchers[turn].1;
                if choice == 15 {
                    matcher.deliver(&context, |id, _| found.push(id));
                } else {
                    matcher.for_each_match(&context, |id, _| found.push(id));
                }
                for Entry { id, filter, .. } in &model {
                    let [found, expected] =
                        [&found, &expected].map(|ids| ids.binary_search(id).is_ok());
                    assert_eq!(found, expected, "{filter:?} on {context:?}");
                }
                assert_eq!(found, expected);
                model.retain(|entry| !(choice == 15 && entry.once && found.contains(&entry.id)));
            }
        }
        assert_eq!(index.len(), model.len());
    }
    drop((index, matchers));
    assert_eq!(Arc::strong_count(&payload), 1, "a payload leaked");
}
