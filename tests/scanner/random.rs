//! Seeded documents, whole and damaged, at every level and in many chunkings, against roxmltree.

use sortyard::xml::Limits;

use crate::generate::Generator;
use crate::twin::{Interest, Scanners, compare_with_tree};

/// `SORTYARD_ROUNDS=100` makes each test that many times longer.
fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("SORTYARD_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

fn check(scanners: &mut Scanners, generator: &mut Generator, xml: &[u8]) -> bool {
    let rng = &mut generator.rng;
    let interest = [
        Interest::All,
        Interest::RootOnly,
        Interest::Mixed(rng.u8(..)),
    ][rng.usize(..3)];
    let sizes = [
        rng.usize(1..8),
        rng.usize(..100),
        rng.usize(..xml.len() + 1),
    ];
    let record = scanners.agreed(xml, interest, &[&sizes]);
    compare_with_tree(xml, interest, &record);
    record.result.is_ok()
}

#[test]
fn generated_documents_read_as_their_trees() {
    let mut scanners = Scanners::new(Limits::default());
    for seed in seeds(120) {
        let mut generator = Generator::new(seed);
        let xml = generator.document(if seed % 20 == 0 { 20_000 } else { 600 });
        assert!(
            check(&mut scanners, &mut generator, &xml),
            "refused {:?}",
            String::from_utf8_lossy(&xml)
        );
    }
}

#[test]
fn damaged_documents_get_the_verdict_of_the_tree() {
    let mut scanners = Scanners::new(Limits::default());
    let mut verdicts = [0; 2];
    for seed in seeds(600) {
        let mut generator = Generator::new(seed);
        let mut xml = generator.document(if seed % 100 == 0 { 9_000 } else { 300 });
        for _ in 0..=seed % 3 / 2 {
            generator.damage(&mut xml);
        }
        verdicts[usize::from(check(&mut scanners, &mut generator, &xml))] += 1;
    }
    assert!(
        verdicts.iter().all(|&count| count > 50),
        "both verdicts are tried: {verdicts:?}"
    );
}

#[test]
fn tight_limits_trip_alike_at_every_level_and_split() {
    for seed in seeds(100) {
        let mut generator = Generator::new(seed);
        let xml = generator.document(400);
        let mut limits = Limits::default();
        let rng = &mut generator.rng;
        match seed % 5 {
            0 => limits.depth = rng.usize(..5),
            1 => limits.attributes = rng.usize(..14),
            2 => limits.namespaces = rng.usize(..6),
            3 => limits.name = rng.usize(..80),
            _ => limits.tag = rng.usize(..400),
        }
        Scanners::new(limits).agreed(&xml, Interest::All, &[&[1], &[rng.usize(1..50)]]);
    }
}

#[test]
fn every_item_reads_alike_across_the_end_of_a_window() {
    let items =
        "<p:b c=\"1&amp;\" xmlns:p='urn:p'>é]]&gt;</p:b><!-- c --><![CDATA[]]]]><?p?>\r\n<d/>";
    let mut scanners = Scanners::new(Limits::default());
    for padding in 8128 - items.len() - 8..8128 {
        let tail = ["", "]]>", "\u{FFFF}"][padding % 3];
        let xml = format!("<a>{}{items}{tail}</a>", "x".repeat(padding));
        let interest = if padding % 2 == 0 {
            Interest::RootOnly
        } else {
            Interest::All
        };
        let record = scanners.agreed(xml.as_bytes(), interest, &[]);
        assert_eq!(record.result.is_ok(), tail.is_empty());
    }
}
