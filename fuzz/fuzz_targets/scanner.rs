//! The decoder and scanner: every vector level and chunking must agree, and so must roxmltree.
//!
//! The last four bytes choose the chunk sizes, what the visitor wants, and how far the document is
//! stretched so that its markup meets the end of a window.

#![no_main]

#[path = "../../tests/scanner/twin.rs"]
mod twin;

use std::cell::RefCell;

use libfuzzer_sys::fuzz_target;
use sortyard::xml::{Decoder, Error, Limits, to_utf8};
use twin::{Interest, Scanners, compare_with_tree};

thread_local! {
    static SCANNERS: RefCell<Scanners> = RefCell::new(warm_scanners());
}

/// Scanners that have met the greatest depth, so that no run depends on those before it.
fn warm_scanners() -> Scanners {
    let limits = Limits {
        depth: 40,
        attributes: 20,
        namespaces: 20,
        name: 100,
        ..Limits::default()
    };
    let mut scanners = Scanners::new(limits);
    scanners.agreed(
        "<a>".repeat(limits.depth).as_bytes(),
        Interest::RootOnly,
        &[],
    );
    scanners
}

fn decode_in_chunks(bytes: &[u8], size: usize) -> Result<Vec<u8>, Error> {
    let mut decoder = Decoder::new();
    let mut utf8 = Vec::new();
    for chunk in bytes.chunks(size) {
        utf8.extend(decoder.push(chunk)?);
    }
    utf8.extend(decoder.finish()?);
    Ok(utf8)
}

fuzz_target!(|data: &[u8]| {
    let Some((bytes, &[first, second, wants, stretch])) = data.split_last_chunk() else {
        return;
    };
    let sizes = [usize::from(first) + 1, usize::from(second)];
    let decoded = to_utf8(bytes).map(|utf8| utf8.into_owned());
    assert_eq!(decoded, decode_in_chunks(bytes, sizes[0]));
    let Ok(mut xml) = decoded else { return };

    if stretch >= 248
        && let Some(at) = xml.iter().position(|&byte| byte == b'>')
    {
        let padding = 8128_usize.saturating_sub(at + usize::from(first));
        xml.splice(at + 1..at + 1, std::iter::repeat_n(b' ', padding));
    }
    let interest = match wants % 4 {
        0 => Interest::All,
        1 => Interest::RootOnly,
        _ => Interest::Mixed(wants / 4),
    };
    let record = SCANNERS.with_borrow_mut(|scanners| scanners.agreed(&xml, interest, &[&sizes]));
    compare_with_tree(&xml, interest, &record);
});
