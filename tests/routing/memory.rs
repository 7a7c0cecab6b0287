//! Allocation counts and peak memory.

use std::io::{self, Read};

use allocation_counter::measure;
use sortyard::{Router, Worker};

use crate::support::*;

fn drain(worker: &mut Worker, reader: impl Read) -> usize {
    let mut reading = worker.route_reader(reader).unwrap();
    let mut routed = 0;
    while let Some(outcome) = reading.next().unwrap() {
        routed += usize::from(outcome.is_routed());
    }
    routed
}

#[test]
fn a_warm_worker_allocates_nothing() {
    let plain = Router::load("examples/orders").unwrap();
    plain.subscribe("added", "Total > 1").unwrap();
    let hooked = plain
        .clone()
        .with_hook(|context, _| Ok(context.promote("Company", "Hooked")?));
    let read = |name| std::fs::read_to_string(format!("examples/orders/in/{name}.xml")).unwrap();
    let utf16 = format!("\u{feff}{}", read("order-2"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        read("order-1"),
        read("invoice-1"),
        read("batch"),
        read("order-1").replace("WA", "&#87;A"),
    ];
    let inputs: Vec<bytes::Bytes> = texts
        .map(String::into_bytes)
        .into_iter()
        .chain([utf16])
        .map(Into::into)
        .collect();
    for router in [plain, hooked] {
        let mut worker = router.worker();
        let mut round = || {
            let mut routed = 0;
            for input in &inputs {
                routed += worker
                    .route(input)
                    .unwrap()
                    .filter(|outcome| outcome.is_routed())
                    .count();
                routed += worker
                    .route_bytes(input)
                    .unwrap()
                    .filter(|outcome| outcome.is_routed())
                    .count();
                routed += drain(&mut worker, &input[..]);
            }
            assert_eq!(routed, 18);
        };
        (0..2).for_each(|_| round());
        assert_eq!(measure(round).count_total, 0);
    }
}

/// `piece` so many times, without the memory.
fn repeated(piece: &str, times: usize) -> impl Read {
    struct Repeated(Vec<u8>, usize, usize);
    impl Read for Repeated {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let Repeated(block, at, end) = self;
            let count = (&block[*at % block.len()..])
                .take((*end - *at) as u64)
                .read(buffer)?;
            *at += count;
            Ok(count)
        }
    }
    Repeated(piece.repeat(1000).into(), 0, piece.len() * times)
}

#[test]
fn peak_memory_does_not_grow_with_the_number_of_records() {
    for recoverable in [false, true] {
        let router = router(&format!(
            r#"receive = [{{ name = "in", recoverable = {recoverable} }}]
            message = [{{ root = "B", body = "." }}, {{ root = "R", promote.K = "@k" }}]
            send = [{{ name = "all", filter = "exists K" }}]"#
        ));
        let peak = |records| {
            let record =
                "<R k='a value of middling length, so that the bytes need a temporary file too'/>";
            let input = b"<B>".chain(repeated(record, records)).chain(&b"</B>"[..]);
            measure(|| assert_eq!(drain(&mut router.worker(), input), records)).bytes_max
        };
        let (small, large) = (peak(20_000), peak(120_000));
        assert!(
            large <= small + small / 10 && large < 12 << 20,
            "{small} then {large}"
        );
    }
}
