//! Seeded random layouts and texts. The twin makes a text and its tree together, with no parser.

use fastrand::Rng;

use crate::support::*;

/// Makes one occurrence: its text and its outline.
type Make = Box<dyn Fn(&mut Rng) -> (String, String)>;

struct Node {
    xsd: String,
    make: Make,
}

struct Maker {
    rng: Rng,
    names: usize,
}

fn word(rng: &mut Rng, alphabet: &str, most: usize) -> String {
    let letters: Vec<char> = alphabet.chars().collect();
    let word: String = (0..rng.usize(..=most))
        .map(|_| letters[rng.usize(..letters.len())])
        .collect();
    word.trim_end_matches(' ').into()
}

impl Maker {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("N{}", self.names)
    }

    /// `special` has the delimiters around it.
    fn field(&mut self, special: String, escaped: bool) -> Node {
        let (name, wrapped) = (self.name(), self.rng.u8(..3) == 0);
        let xsd = field(&format!("{name} {}", if wrapped { "wrap=\"" } else { "" }));
        let make = move |rng: &mut Rng| {
            let extra = if (wrapped || escaped) && rng.bool() {
                format!("{special}\n\"^")
            } else {
                String::new()
            };
            let value = word(rng, &format!("abcdefg é€<&'{extra}"), 12);
            let protect = |c: char| match c {
                '^' if escaped => "^^".into(),
                '"' if wrapped => if escaped { "^\"" } else { "\"\"" }.into(),
                _ if !wrapped && (special.contains(c) || c == '\n') => format!("^{c}"),
                _ => c.to_string(),
            };
            let text: String = value.chars().map(protect).collect();
            (
                if wrapped { format!("\"{text}\"") } else { text },
                format!("{name}={value}"),
            )
        };
        Node {
            xsd,
            make: Box::new(make),
        }
    }

    fn positional(&mut self, name: String, occurs: &str, tag: String) -> Node {
        let columns: Vec<_> = (0..self.rng.usize(1..5))
            .map(|_| (self.name(), self.rng.usize(2..12), self.rng.bool()))
            .collect();
        let spec = |(at, (name, width, right)): (usize, &(String, usize, bool))| {
            let offset = if at == 0 { tag.len() } else { 0 };
            format!(
                "{name} width={width} pos_offset={offset} {}",
                if *right {
                    "justification=right pad=0"
                } else {
                    ""
                }
            )
        };
        let xsd = record_of(
            &format!("{name} positional tag={tag} {occurs}"),
            &columns.iter().enumerate().map(spec).collect::<Vec<_>>(),
        );
        let make = move |rng: &mut Rng| {
            let (mut text, mut parts) = (tag.clone(), Vec::new());
            for (name, width, right) in &columns {
                let alphabet = if rng.u8(..8) == 0 { "é\"<" } else { "abc123" };
                let value = format!("x{}", word(rng, alphabet, width - 1));
                text += &if *right {
                    format!("{value:0>width$}")
                } else {
                    format!("{value:width$}")
                };
                parts.push(format!("{name}={value}"));
            }
            (text, format!("{name}({})", parts.join(" ")))
        };
        Node {
            xsd,
            make: Box::new(make),
        }
    }

    /// A record at `depth` 0 is a root, whose children are lines.
    fn record(&mut self, depth: usize, occurs: &str, tagged: bool) -> Node {
        let name = self.name();
        let tag = if tagged {
            format!("T{name}:")
        } else {
            String::new()
        };
        if depth > 0 && self.rng.u8(..4) == 0 {
            return self.positional(name, occurs, tag);
        }
        let (delimiter, setting) = [
            ("\r\n", "lines"),
            (",", "by=,"),
            ("¤", "by=¤"),
            ("|", "by=|"),
        ][depth];
        let order = if depth == 0 {
            "postfix"
        } else {
            ["prefix", "infix", "infix", "postfix"][self.rng.usize(..4)]
        };
        let escaped = depth > 0 && self.rng.u8(..4) == 0;
        let one_row = depth == 0 && !tagged;
        let count = if one_row { 1 } else { self.rng.usize(2..6) };
        let mut children = Vec::new();
        for index in 0..count {
            let nests = depth == 0 || (depth < 3 && self.rng.u8(..6) == 0);
            let varies = nests && index > 0 && self.rng.bool();
            let last_rows = depth == 0 && index + 1 == count && self.rng.bool();
            let child = match () {
                () if varies => (self.record(depth + 1, "? +", true), 0..=3),
                () if last_rows && one_row => (self.record(1, "+", false), 1..=9),
                () if nests => {
                    let tagged = depth == 0 && self.rng.bool();
                    (self.record(depth + 1, "", tagged), 1..=1)
                }
                () => (
                    self.field([",", ",¤", ",¤|"][depth - 1].into(), escaped),
                    1..=1,
                ),
            };
            children.push(child);
        }
        let spec = format!(
            "{name} {setting} {order} tag={tag} {occurs} {}",
            if escaped { "escape=^" } else { "" }
        );
        let xsd = record_of(
            &spec,
            &children
                .iter()
                .map(|(child, _)| &child.xsd)
                .collect::<Vec<_>>(),
        );
        let make = move |rng: &mut Rng| {
            let (mut texts, mut parts) = (Vec::new(), Vec::new());
            for (child, occurs) in &children {
                for _ in 0..rng.usize(occurs.clone()) {
                    let (text, part) = (child.make)(rng);
                    texts.push(text);
                    parts.push(part);
                }
            }
            let (before, after) = (
                if order == "prefix" { delimiter } else { "" },
                if order == "postfix" { delimiter } else { "" },
            );
            let parts = parts.join(" ");
            (
                format!("{tag}{before}{}{after}", texts.join(delimiter)),
                if depth == 0 {
                    parts
                } else {
                    format!("{name}({parts})")
                },
            )
        };
        Node {
            xsd,
            make: Box::new(make),
        }
    }
}

/// A schema, a file and its documents.
fn case(seed: u64) -> (String, String, Vec<String>) {
    let mut maker = Maker {
        rng: Rng::with_seed(seed),
        names: 0,
    };
    let root = maker.record(0, "", seed.is_multiple_of(3));
    let is_one_document = !seed.is_multiple_of(3)
        && root
            .xsd
            .lines()
            .nth(2)
            .is_some_and(|child| child.contains("unbounded"));
    let count = if is_one_document {
        1
    } else {
        maker.rng.usize(1..8)
    };
    let (texts, outlines): (Vec<_>, _) = (0..count).map(|_| (root.make)(&mut maker.rng)).unzip();
    (
        schema(
            if seed.is_multiple_of(5) {
                "parser_optimization=complexity"
            } else {
                ""
            },
            &root.xsd,
        ),
        texts.concat(),
        outlines,
    )
}

#[test]
fn text_to_xml_to_text_changes_nothing() {
    for seed in 0..120 {
        let (xsd, text, outlines) = case(seed);
        let flat = Flat::new(&xsd);
        assert_eq!(flat.read(&text), outlines, "seed {seed}: {text}");
        assert_eq!(
            flat.read(text.replace("\r\n", "\n").strip_suffix('\n').unwrap()),
            outlines,
            "seed {seed}: {text}"
        );
        assert_eq!(
            String::from_utf8(flat.copy(&text)).unwrap(),
            text,
            "seed {seed}"
        );
    }
}

#[test]
fn damaged_text_reads_alike_in_every_way() {
    let (mut failed, mut whole) = (0, 0);
    for seed in 1000..1100 {
        let (xsd, text, _) = case(seed);
        let flat = Flat::with(
            &[("document", &xsd)],
            &format!("recoverable = {}", seed % 2 == 0),
            "",
        );
        let (mut rng, mut bytes) = (Rng::with_seed(seed), text.into_bytes());
        for _ in 0..3 {
            let at = rng.usize(..bytes.len());
            bytes.splice(at..at + rng.usize(..2), rng.choice(*b",\"\r\n^|\xC2\x01 x"));
            for seen in flat.route(&bytes).unwrap_or_default() {
                match seen.error {
                    Some(_) => failed += 1,
                    None => whole += usize::from(!outline(seen.text()).is_empty()),
                }
            }
        }
    }
    assert!(
        failed > 50 && whole > 50,
        "{failed} failed and {whole} did not"
    );
}
