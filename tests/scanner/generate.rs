//! Seeded documents that lean on the scanner's edges, and damage to do to them.

use fastrand::Rng;

const PREFIXES: &[&str] = &[
    "p",
    "q",
    "soapenv",
    "sixteen_letters_",
    "sixteen_letters_x",
    "sixteen_letters_y",
    "é",
];
const NAMESPACES: &[&str] = &[
    "urn:a",
    "urn:b",
    "http://example.org/a/namespace/that/is/longer/than/one/block/of/bytes",
    "urn:a&amp;b",
    "urn:\ta",
];
const TEXT: &[&str] = &[
    "x",
    "12.50",
    " ",
    "\n  ",
    "\r\n",
    "\t",
    "]",
    "]]x",
    "a>",
    "\"",
    "'",
    "=",
    "/",
    "-x",
    "?x",
    "&amp;",
    "&lt;",
    "&quot;",
    "&#65;",
    "&#x1F69A;",
    "&#0000000000000066;",
    "é",
    "日本語",
    "🚚",
    "\u{FFFD}",
    "\u{FEFF}",
    "a sentence of a usual length, with: marks.",
];
const DAMAGE: &[&[u8]] = &[
    b"<",
    b">",
    b"/",
    b"&",
    b";",
    b"\"",
    b"'",
    b"=",
    b" ",
    b":",
    b"]]>",
    b"--",
    b"?>",
    b"<!",
    b"1",
    b"-",
    b"a",
    b"\0",
    b"\x0B",
    b"\x19",
    b"\x7F",
    b"\x80",
    b"\xC3",
    b"\xEF\xBF\xBE",
    b"\xED\xA0\x80",
    b"&#0;",
    b"&nbsp;",
    b" a=\"1\"",
    b" a='1' a='2'",
    b" z:a=\"1\"",
    b"z:",
    b" p:a=\"1\" q:a=\"2\"",
    b" xmlns:p=\"\"",
    b" xmlns:xml=\"urn:a\"",
    b" xmlns=\"urn:a\"",
    b"<a>",
    b"</a>",
    b"<a/>",
    b"\r",
    b"\t",
    b"&#13;",
    b"&#10;",
    b"xml:",
    b"xmlns:",
    b"<?xml ",
    b"<?xml\n",
    b"<?a:b?>",
    b"<![CDATA[",
    b"<!--",
    b"-->",
    b"\xC2\xB7",
    b"\xC3\x97",
    b"\xEF\xBB\xBF",
    b"=\"",
    b"<!DOCTYPE a>",
];

pub struct Generator {
    pub rng: Rng,
    out: String,
    /// The chance in 100 of a spelling that the vector kernel leaves to the plain routine.
    oddness: u8,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            out: String::new(),
            oddness: 0,
        }
    }

    /// A well-formed document of at least `size` bytes.
    pub fn document(&mut self, size: usize) -> Vec<u8> {
        self.oddness = self.pick(&[0, 3, 25]);
        for choices in [
            &["", "", "\u{FEFF}"][..],
            &[
                "",
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>",
                "<?xml version='1.0'  standalone='no' ?>\r\n",
            ],
            &[
                "",
                "\n",
                "<!-- c --><?pi d?>",
                "",
                "",
                "<!DOCTYPE r SYSTEM 'r.dtd' [<!ELEMENT r ANY> <!-- ] -->]>",
            ],
        ] {
            self.push(choices);
        }
        self.element(&[], 0, size);
        self.push(&["", "\n", " <!-- end --> <?pi?>"]);
        std::mem::take(&mut self.out).into_bytes()
    }

    /// Makes one small change, which most often breaks the document.
    pub fn damage(&mut self, xml: &mut Vec<u8>) {
        let mut at = self.rng.usize(..=xml.len());
        if self.rng.bool() {
            at += xml[at..]
                .iter()
                .position(|byte| b"<>=\":".contains(byte))
                .unwrap_or(0);
        }
        let end = xml.len().min(at + self.rng.usize(..3));
        match self.rng.u8(..10) {
            0 => xml.truncate(at),
            1..3 => drop(xml.drain(at..end)),
            3..5 => drop(xml.splice(at..end, self.pick(DAMAGE).iter().copied())),
            _ => drop(xml.splice(at..at, self.pick(DAMAGE).iter().copied())),
        }
    }

    fn element(&mut self, outer: &[&'static str], depth: usize, size: usize) {
        let mut prefixes = outer.to_vec();
        let mut attributes = Vec::new();
        for prefix in PREFIXES {
            if self.rng.u8(..if depth == 0 { 2 } else { 40 }) == 0
                && (prefix.is_ascii() || self.odd())
            {
                prefixes.push(prefix);
                let choices = if self.odd() {
                    NAMESPACES
                } else {
                    &NAMESPACES[..3]
                };
                attributes.push((format!("xmlns:{prefix}"), self.pick(choices).to_owned()));
            }
        }
        if self.rng.u8(..10) == 0 {
            attributes.push((
                "xmlns".to_owned(),
                self.pick(&["", "urn:a", "urn:d"]).to_owned(),
            ));
        }
        for index in 0..self.pick(&[0, 0, 0, 0, 1, 1, 2, 3, 12]) {
            let name = format!(
                "{}{}",
                self.name(&prefixes),
                [
                    "", "_1", "_2", "_3", "_4", "_5", "_6", "_7", "_8", "_9", "_10", "_11"
                ][index]
            );
            attributes.push((name, self.text()));
        }
        self.rng.shuffle(&mut attributes);

        let name = self.name(&prefixes);
        self.out += &format!("<{name}");
        for (name, value) in attributes {
            self.push(&[" ", " ", " ", "\r\n\t", &" ".repeat(70)]);
            let equals = if self.odd() { " = " } else { "=" };
            let (quote, escape) = self.pick(&[("\"", "&quot;"), ("\"", "&quot;"), ("'", "&apos;")]);
            self.out += &format!(
                "{name}{equals}{quote}{}{quote}",
                value.replace(quote, escape)
            );
        }
        self.push(&["", "", "", " "]);
        if depth > 0 && self.rng.u8(..4) == 0 {
            return self.out.push_str("/>");
        }
        self.out.push('>');
        while if depth == 0 {
            self.out.len() < size
        } else {
            self.rng.usize(..3 + depth) < 3
        } {
            let text = self.text();
            match self.rng.u8(..12) {
                0 => self.out += &format!("<!--{text}<a>&-->"),
                1 => {
                    self.out += &format!(
                        "<![CDATA[{text}<a>&{}]]>",
                        self.rng.choice(["", "]"]).unwrap()
                    )
                }
                2 if self.odd() => self.out += &format!("<?pi {text}<a>?>"),
                3..7 => self.out += &text,
                _ => self.element(&prefixes, depth + 1, size),
            }
        }
        let space = if self.odd() { " " } else { "" };
        self.out += &format!("</{name}{space}>");
    }

    fn name(&mut self, prefixes: &[&str]) -> String {
        let local = match self.rng.u8(..8) {
            _ if self.odd() => self.pick(&["Größe", "名前", "a·b"]).to_owned(),
            0 => "n".repeat(self.rng.usize(1..70)),
            _ => self
                .pick(&[
                    "a",
                    "b",
                    "Id",
                    "Order",
                    "x-1.y",
                    "_",
                    "xmlnsx",
                    "InstructedAmount",
                ])
                .to_owned(),
        };
        match self.rng.choice(prefixes) {
            Some(prefix) if self.rng.bool() => format!("{prefix}:{local}"),
            _ => local,
        }
    }

    fn text(&mut self) -> String {
        if self.rng.u16(..1500) == 0 {
            return self
                .pick(&["QUJD", "é", "line\n"])
                .repeat(self.rng.usize(..6000));
        }
        (0..self.pick(&[0, 1, 1, 1, 2, 6]))
            .map(|_| self.pick(TEXT))
            .collect()
    }

    fn odd(&mut self) -> bool {
        self.rng.u8(..100) < self.oddness
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn push(&mut self, choices: &[&str]) {
        let choice = self.pick(choices);
        self.out.push_str(choice);
    }
}
