//! Draws filters and contexts from small sets of awkward values, so that they often meet.
//!
//! Every choice comes from `pick(n)`, which gives a number below `n`: a seeded generator in the
//! tests, and the input in the fuzz targets.

use sortyard::context::{Context, Property, Schema, Type};
use sortyard::filter::{Compare, Filter};

pub type Pick<'a> = &'a mut dyn FnMut(usize) -> usize;

/// Each property's name and type, and whether it has many values.
pub const PROPERTIES: [(&str, Type, bool); 12] = [
    ("S", Type::String, false),
    ("T", Type::String, false),
    ("Ss", Type::String, true),
    ("I", Type::Int, false),
    ("Is", Type::Int, true),
    ("D", Type::Decimal, false),
    ("F", Type::Double, false),
    ("Fs", Type::Double, true),
    ("B", Type::Bool, false),
    ("Day", Type::Date, false),
    ("At", Type::Time, false),
    ("When", Type::DateTime, false),
];

#[rustfmt::skip]
fn values(kind: Type) -> &'static [&'static str] {
    match kind {
        Type::String => &[
            "", " ", "a", "A ", "a\0", "ab", "aB", "abab", "b", "é", "Éa", "\u{212a}", "k", "a%", "abababab",
            "abababab\0", "ababababa", "ababababB", "abababababababab", "ababababababababa",
            "abababababababababababababababababababababababababababababababababababab",
            "ababababababababababababababababababababababababababababababababababababé",
        ],
        Type::Int => &[
            "-9223372036854775808", "-2", "-1", "0", "1", "2", "3", "6", "1000000", "1000001",
            "9223372036854775807",
        ],
        Type::Decimal => &[
            "-79228162514264337593543950335", "-1.00000000000000000001", "-1", "-0.5", "0",
            "0.0000000000000000000000000001", "0.5", "1", "1.00000000000000000001",
            "1.00000000000000000002", "10", "9999999999999999", "10000000000000001",
            "79228162514264337593543950335",
        ],
        Type::Double => &["-INF", "-1.5", "-0", "0", "5e-324", "1.5", "1e300", "INF"],
        Type::Bool => &["false", "true"],
        Type::Date => &["0000-01-01", "2030-12-31", "2031-01-01", "2031-01-02", "9999-12-31"],
        Type::Time => &["00:00:00", "00:00:00.000000001", "12:30:00", "23:59:59.999999999"],
        Type::DateTime => &[
            "0000-01-01T00:00:00", "2031-04-09T08:15:02", "2031-04-09T08:15:02.000000001",
            "2031-04-09T08:15:02.5", "2031-04-09T08:15:03", "9999-12-31T23:59:59.9999999",
        ],
    }
}

fn one_of(pick: Pick<'_>, choices: &[&'static str]) -> &'static str {
    choices[pick(choices.len())]
}

pub fn schema() -> Schema {
    let properties = PROPERTIES.map(|(name, kind, many)| {
        let property = Property::new(name, kind);
        if many { property.many() } else { property }
    });
    Schema::new(properties).unwrap()
}

pub fn context(pick: Pick<'_>, schema: &Schema) -> Context<'static> {
    let mut context = Context::new(schema);
    for (name, kind, many) in PROPERTIES {
        let count = if many { 1 + pick(3) } else { 1 };
        let mut chosen: Vec<_> = (0..count).map(|_| one_of(pick, values(kind))).collect();
        if kind == Type::Double && pick(6) == 5 {
            chosen[0] = "NaN";
        }
        match pick(8) {
            0 => {}
            1 => context.write_all(name, chosen).unwrap(),
            _ => context.promote_all(name, chosen).unwrap(),
        }
    }
    context
}

pub fn test(pick: Pick<'_>, property: usize) -> String {
    let (name, kind, _) = PROPERTIES[property];
    let value = |pick: Pick<'_>| format!("'{}'", one_of(pick, values(kind)));
    let not = one_of(pick, &["", "", "", "not "]);
    match (pick(10), kind) {
        (0, _) => format!("{not}exists {name}"),
        (1, _) => {
            let list: Vec<_> = (0..1 + pick(5)).map(|_| value(pick)).collect();
            format!("{name} {not}in ({})", list.join(", "))
        }
        (2, _) => format!("{name} {not}between {} and {}", value(pick), value(pick)),
        (3 | 4, _) => {
            let order = one_of(pick, &["<", "<=", ">", ">="]);
            format!("{not}{name} {order} {}", value(pick))
        }
        (5..=7, Type::String) => {
            let pieces = ["%", "%", "_", "a", "B", "ab", "é", " ", "!%", "ababababab"];
            let pattern: String = (0..pick(5)).map(|_| one_of(pick, &pieces)).collect();
            format!("{name} {not}like '{pattern}' escape '!'")
        }
        (5 | 6, Type::Int) => format!("{not}{name} & {}", one_of(pick, values(kind))),
        _ => format!("{not}{name} == {}", value(pick)),
    }
}

fn expression(pick: Pick<'_>, depth: usize) -> String {
    match pick(if depth == 0 { 1 } else { 12 }) {
        0..=3 => {
            let property = pick(PROPERTIES.len());
            test(pick, property)
        }
        4 if pick(3) == 0 => one_of(pick, &["true", "false"]).into(),
        4 => format!("not ({})", expression(pick, depth - 1)),
        choice => {
            let parts = (0..2 + pick(3)).map(|_| expression(pick, depth - 1));
            let joint = if choice < 10 { " and " } else { " or " };
            format!("({})", parts.collect::<Vec<_>>().join(joint))
        }
    }
}

pub fn parse(pick: Pick<'_>, text: &str, schema: &Schema) -> Filter {
    let compare = [Compare::Exact, Compare::Exact, Compare::Sql][pick(3)];
    Filter::parse(text, schema, compare).unwrap_or_else(|error| panic!("{error}"))
}

pub fn filter(pick: Pick<'_>, schema: &Schema) -> Filter {
    let depth = pick(4);
    let text = expression(pick, depth);
    parse(pick, &text, schema)
}
