//! Large flat files of order lines, and apps that route them on three fields.

use std::fmt::Write;

use fastrand::Rng;
use sortyard::{App, Body, Router, Worker};

/// Each field's name and its width in a positional file.
const FIELDS: [(&str, usize); 12] = [
    ("Id", 9),
    ("State", 2),
    ("Channel", 6),
    ("Total", 8),
    ("Date", 10),
    ("Customer", 18),
    ("Street", 20),
    ("City", 12),
    ("Zip", 5),
    ("Sku", 8),
    ("Qty", 2),
    ("Note", 16),
];
/// The columns that are promoted.
pub const ROUTED_ON: [usize; 3] = [1, 2, 3];

/// How the lines of a file look.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// Twelve fields between commas.
    Delimited,
    /// The same with the names and notes in quotes, some of which hold commas or quotes.
    Quoted,
    /// Only the first five.
    Short,
    Positional,
}

impl Form {
    pub const ALL: [Form; 4] = [Form::Delimited, Form::Positional, Form::Quoted, Form::Short];

    fn fields(self) -> &'static [(&'static str, usize)] {
        &FIELDS[..if self == Form::Short { 5 } else { 12 }]
    }
}

/// A file of about `size` bytes, its number of lines, and how many deliveries they should give.
pub fn file(form: Form, size: usize) -> (String, usize, usize) {
    let mut rng = Rng::with_seed(6);
    let mut text = String::with_capacity(size + 256);
    let (mut lines, mut deliveries) = (0, 0);
    let mut values: [String; 12] = Default::default();
    while text.len() < size {
        let mut pick = |words: &[&'static str]| words[rng.usize(..words.len())];
        let (state, channel) = (
            pick(&["WA", "OR", "CA", "NY", "TX", "FL", "IL", "OH"]),
            pick(&["web", "phone", "retail"]),
        );
        let customer = pick(&[
            "Ada Lind",
            "Bartholomew Okafor",
            "Chen Wu",
            "Dana Petrov",
            "Smith & Sons",
        ]);
        let (street, city) = (
            pick(&["Elm Street", "Harbour Road", "Long Meadow Way"]),
            pick(&["Salem", "Springfield", "Riverside"]),
        );
        let note = match pick(&[
            "",
            "gift",
            "leave at door",
            "call first",
            "ring, then wait",
            "the \"blue\" one",
        ]) {
            note if form != Form::Quoted && note.contains([',', '"']) => "fragile",
            note => note,
        };
        let cents = rng.u32(100..200_000);
        let numbers = [
            rng.u32(1..13),
            rng.u32(1..29),
            rng.u32(1..2000),
            rng.u32(10_000..100_000),
            rng.u32(..10_000),
            rng.u32(1..40),
        ];
        let [month, day, house, zip, sku, quantity] = numbers;
        let made = [
            format_args!("{}", 10_000_000 + lines),
            format_args!("{state}"),
            format_args!("{channel}"),
            format_args!("{}.{:02}", cents / 100, cents % 100),
            format_args!("2031-{month:02}-{day:02}"),
            format_args!("{customer}"),
            format_args!("{house} {street}"),
            format_args!("{city}"),
            format_args!("{zip}"),
            format_args!("SKU-{sku:04}"),
            format_args!("{quantity}"),
            format_args!("{note}"),
        ];
        for (at, ((value, made), &(name, width))) in
            values.iter_mut().zip(made).zip(form.fields()).enumerate()
        {
            value.clear();
            value.write_fmt(made).unwrap();
            let comma = if at == 0 { "" } else { "," };
            match form {
                Form::Positional => write!(text, "{value:width$}"),
                Form::Quoted if is_quoted(name) => {
                    write!(text, "{comma}\"{}\"", value.replace('"', "\"\""))
                }
                _ => write!(text, "{comma}{value}"),
            }
            .unwrap();
        }
        text += "\r\n";
        lines += 1;
        let west = matches!(state, "WA" | "OR" | "CA");
        deliveries += 1
            + usize::from(channel == "web" && cents > 150_000)
            + usize::from(west && channel == "phone");
    }
    (text, lines, deliveries)
}

fn is_quoted(name: &str) -> bool {
    matches!(name, "Customer" | "Note")
}

/// Promotes two strings and a decimal, for four subscriptions.
pub fn router(form: Form, recoverable: bool) -> Router {
    let note = |kind: &str, settings: &str| {
        format!("<xs:annotation><xs:appinfo><b:{kind} {settings}/></xs:appinfo></xs:annotation>")
    };
    let record = |name: &str, settings: &str, inside: &str| {
        format!(
            "<xs:element name='{name}'>{}<xs:complexType><xs:sequence>{inside}</xs:sequence></xs:complexType></xs:element>",
            note("recordInfo", settings)
        )
    };
    let field = |&(name, width): &(&str, usize)| {
        let settings = match form {
            Form::Positional => format!("pos_length='{width}'"),
            Form::Quoted if is_quoted(name) => "wrap_char_type='char' wrap_char='\"'".into(),
            _ => String::new(),
        };
        format!(
            "<xs:element name='{name}' type='xs:string'>{}</xs:element>",
            note("fieldInfo", &settings)
        )
    };
    let structure = if form == Form::Positional {
        "structure='positional'"
    } else {
        "child_delimiter_type='char' child_delimiter=','"
    };
    let line = record(
        "Line",
        structure,
        &form.fields().iter().map(field).collect::<String>(),
    );
    let schema = format!(
        "<xs:schema xmlns:xs='http://www.w3.org/2001/XMLSchema' xmlns:b='http://schemas.microsoft.com/BizTalk/2003' \
         targetNamespace='urn:shop:lines'>{}{}</xs:schema>",
        note("schemaInfo", "standard='Flat File'"),
        record(
            "Order",
            "child_order='postfix' child_delimiter_type='hex' child_delimiter='0xD 0xA'",
            &line
        )
    );
    let app = format!(
        r#"properties.Total = "decimal"
        receive = [{{ name = "in", flat_file = "Order.xsd", recoverable = {recoverable} }}]
        message = [{{ root = "urn:shop:lines#Order", promote = {{ State = "Line/State", Channel = "Line/Channel", Total = "Line/Total" }} }}]
        send = [
            {{ name = "west", filter = "State in ('WA', 'OR', 'CA')" }},
            {{ name = "east", filter = "State in ('NY', 'TX', 'FL', 'IL', 'OH')" }},
            {{ name = "review", filter = "Channel == 'web' and Total > 1500" }},
            {{ name = "callback", filter = "Channel == 'phone' and State in ('WA', 'OR', 'CA')" }},
        ]"#
    );
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("Order.xsd"), schema).unwrap();
    Router::new(App::parse(&app, folder.path().join("bench.toml")).unwrap()).unwrap()
}

/// How many deliveries `body` gives. With `bodies`, each message's XML is written to a buffer.
pub fn route(worker: &mut Worker, body: &Body<'_>, bodies: bool) -> usize {
    let mut reading = worker.receive().route_body(body).unwrap();
    let (mut deliveries, mut xml) = (0, Vec::new());
    while let Some(outcome) = reading.next().unwrap() {
        deliveries += outcome.message().subscribers().len();
        if bodies {
            xml.clear();
            outcome.message().body().write_to(&mut xml).unwrap();
            assert!(xml.ends_with(b"</Line></Order>"));
        }
    }
    deliveries
}
