//! Changes and matches, interleaved as the input says, against the plain evaluator.

#![no_main]

#[path = "../../tests/index/model.rs"]
mod model;
#[path = "../../tests/filter/random.rs"]
mod random;

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use sortyard::context::Schema;
use sortyard::index::Index;

static SCHEMA: LazyLock<Schema> = LazyLock::new(random::schema);

fuzz_target!(|choices: &[u8]| {
    // Each choice takes a byte. Once they run out, the input is read again from the start.
    let mut bytes = choices.iter().cycle();
    let mut pick = |n: usize| bytes.next().map_or(0, |&byte| usize::from(byte) % n);
    model::check(Index::new(&SCHEMA), &mut pick, (choices.len() / 12).min(60));
});
