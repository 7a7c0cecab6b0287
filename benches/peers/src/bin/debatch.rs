//! Splits one large envelope and takes five values from each record: `debatch [MEGABYTES [ROUNDS]]`.
//!
//! sortyard also checks every byte, types the values and matches a hundred subscriptions. The peers
//! compare names as written, and neither resolve nor copy namespaces.

#[path = "../../../support/envelope.rs"]
mod envelope;

use std::fs::File;
use std::io::BufReader;
use std::time::Instant;

use peers::{messages, pugixml};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use sortyard::Body;

/// What is promoted from each record.
const PATHS: [&str; 5] = ["@id", "@date", "Customer/State", "Customer/Zip", "Total"];

/// Counts the values that it is shown; none may be empty.
#[derive(Default)]
struct Count(usize);

impl Count {
    fn value(&mut self, value: &[u8]) {
        self.0 += usize::from(!value.is_empty());
    }

    fn records(&self) -> usize {
        self.0 / PATHS.len()
    }

    fn attributes(&mut self, tag: &BytesStart<'_>) {
        for attribute in tag.attributes().with_checks(false).map(Result::unwrap) {
            if matches!(attribute.key.0, "id" | "date") {
                self.value(
                    attribute
                        .normalized_value(XmlVersion::Implicit1_0)
                        .unwrap()
                        .as_bytes(),
                );
            }
        }
    }
}

/// quick-xml has one set of methods for a slice and another for a reader.
macro_rules! split {
    ($reader:ident, $event:expr, $skip:expr) => {{
        let (mut count, mut wanted) = (Count::default(), false);
        loop {
            let skipped = match $event.unwrap() {
                Event::Start(tag) => match tag.name().0 {
                    "Batch" | "Orders" | "Customer" => continue,
                    "Order" => {
                        count.attributes(&tag);
                        continue;
                    }
                    "State" | "Zip" | "Total" => {
                        wanted = true;
                        continue;
                    }
                    // Only a subtree is worth the copy of its name.
                    "Items" => "Items",
                    _ => continue,
                },
                Event::Text(text) if std::mem::take(&mut wanted) => {
                    count.value(text.into_inner().as_bytes());
                    continue;
                }
                Event::Eof => break count.records(),
                _ => continue,
            };
            $skip(&mut $reader, quick_xml::name::QName(skipped));
        }
    }};
}

fn main() {
    let argument = |at: usize, default: usize| {
        std::env::args()
            .nth(at)
            .map_or(default, |text| text.parse().unwrap())
    };
    let (xml, records) = envelope::envelope(argument(1, 1000) * 1_000_000);
    let path = std::env::temp_dir().join(format!("debatch-{}.xml", std::process::id()));
    std::fs::write(&path, &xml).unwrap();
    File::open(&path).unwrap().sync_all().unwrap();
    let file = || File::open(&path).unwrap();

    let ours = |recoverable, body: Body<'_>| {
        envelope::route(envelope::router(recoverable).worker().receive(), &body)
    };
    let steps =
        |path: &str| pugixml::Path::new(&path.split('/').map(String::from).collect::<Vec<_>>());
    let pugi = |load: &dyn Fn(&mut pugixml::Document) -> bool| {
        let (mut document, mut count) = (pugixml::Document::default(), Count::default());
        assert!(load(&mut document));
        document.select_in_records(&PATHS.map(steps), |value| count.value(value));
        count.records()
    };
    let jobs: [(&str, &dyn Fn() -> usize); 8] = [
        ("memory  sortyard", &|| ours(false, xml.as_str().into())),
        ("memory  quick-xml", &|| {
            let mut reader = Reader::from_str(&xml);
            split!(
                reader,
                reader.read_event(),
                |reader: &mut Reader<&[u8]>, name| reader.read_to_end(name).unwrap()
            )
        }),
        ("memory  pugixml", &|| {
            pugi(&|document| document.load(xml.as_bytes()))
        }),
        ("file    sortyard", &|| {
            ours(false, Body::from_file(file()).unwrap())
        }),
        ("file    sortyard, recoverable", &|| {
            ours(true, Body::from_file(file()).unwrap())
        }),
        ("file    sortyard, as a pipe", &|| {
            let mut worker = envelope::router(false).worker();
            let (mut reading, mut routed) = (worker.route_reader(file()).unwrap(), 0);
            while let Some(outcome) = reading.next().unwrap() {
                routed += usize::from(outcome.is_routed());
            }
            routed
        }),
        ("file    quick-xml", &|| {
            let mut reader = Reader::from_reader(BufReader::with_capacity(64 << 10, file()));
            let (mut buffer, mut skipped) = (Vec::new(), Vec::new());
            let mut skip =
                |reader: &mut Reader<_>, name| reader.read_to_end_into(name, &mut skipped).unwrap();
            split!(
                reader,
                reader.read_event_into({
                    buffer.clear();
                    &mut buffer
                }),
                skip
            )
        }),
        ("file    pugixml", &|| {
            pugi(&|document| document.load_file(&path))
        }),
    ];

    let mut best = [f64::MAX; 8];
    for _ in 0..argument(2, 3) {
        for ((name, job), best) in jobs.iter().zip(&mut best) {
            let start = Instant::now();
            assert_eq!(job(), records, "{name}");
            *best = best.min(start.elapsed().as_secs_f64());
        }
    }
    std::fs::remove_file(&path).unwrap();
    println!(
        "{records} records, {} MB; the last column is the time over sortyard's",
        xml.len() / 1_000_000
    );
    for (at, ((name, _), seconds)) in jobs.iter().zip(best).enumerate() {
        let ratio = seconds / best[if at < 3 { 0 } else { 3 }];
        println!(
            "{name:<32} {:>6.0} MB/s {ratio:>6.2}",
            xml.len() as f64 / seconds / 1e6
        );
    }
}
