//! The scanner alone: checking at each vector level, in chunks, and reporting everything.

#[path = "support/messages.rs"]
mod messages;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use sortyard::xml::{EndTag, Flow, Level, Limits, Scanner, StartTag, Text, Visitor, Want};

/// Counts the elements that it hears of, and wants the same of each.
struct Count(usize, Want);

impl Visitor for Count {
    fn start(&mut self, _: &StartTag<'_>) -> Want {
        self.0 += 1;
        self.1
    }

    fn text(&mut self, _: Text<'_>) {}

    fn end(&mut self, _: &EndTag<'_>) -> Flow {
        Flow::Continue
    }
}

fn scanner(criterion: &mut Criterion) {
    for (name, documents) in messages::sets() {
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Bytes(
            documents.iter().map(|xml| xml.len() as u64).sum(),
        ));
        let mut bench =
            |name: &str, level: Level, want: Want, chunk: Option<usize>, expected: usize| {
                let mut scanner = Scanner::with_level(Limits::default(), level);
                group.bench_function(name, |bencher| {
                    bencher.iter(|| {
                        let mut count = Count(0, want);
                        for xml in documents.iter().map(String::as_bytes) {
                            let Some(size) = chunk else {
                                scanner.scan(xml, &mut count).unwrap();
                                continue;
                            };
                            for chunk in xml.chunks(size) {
                                scanner.push(chunk, &mut count).unwrap();
                            }
                            scanner.finish(&mut count).unwrap();
                        }
                        assert_eq!(count.0, expected);
                    });
                });
            };

        for level in Level::available() {
            bench(
                &format!("check/{level}"),
                level,
                Want::NOTHING,
                None,
                documents.len(),
            );
        }
        bench(
            "check/64 KB chunks",
            Level::best(),
            Want::NOTHING,
            Some(64 << 10),
            documents.len(),
        );
        let elements = |xml: &String| {
            roxmltree::Document::parse(xml)
                .unwrap()
                .descendants()
                .filter(|node| node.is_element())
                .count()
        };
        bench(
            "report all",
            Level::best(),
            Want::CHILDREN | Want::TEXT,
            None,
            documents.iter().map(elements).sum(),
        );
    }
}

criterion_group!(benches, scanner);
criterion_main!(benches);
