//! A worker remembers the index's answers for a small app. Each filter, evaluated plainly, is its twin.

use fastrand::Rng;
use sortyard::filter::{Compare, Filter};

use crate::support::*;

fn test(rng: &mut Rng) -> String {
    let number = ["-1", "0", "2.5", "10"][rng.usize(..4)];
    let word = ["", "ab", "AB", "b"][rng.usize(..4)];
    let operator = ["==", "!=", "<", "<=", ">", ">="][rng.usize(..6)];
    match rng.u8(..8) {
        0 => "not exists N".into(),
        1 => format!("S in ('{word}', 'axb')"),
        2 => format!("S != '{word}'"),
        3 if rng.bool() => "S like 'a%'".into(),
        3 => format!("S {operator} '{word}'"),
        4 => format!("N between -2 and {number}"),
        _ => format!("N {operator} {number}"),
    }
}

#[test]
fn remembered_answers_are_those_of_the_filters() {
    let xsd = line("", &record("R by=,", ["S pad_char_type=none", "N"]));
    let words = ["", "ab", "AB", "ab ", "axb", "ayb", "b", "c"];
    let numbers = ["", "-3", "-1", "-0.5", "0", "1", "2.50", "3", "10", "11"];
    let lines: String = words
        .iter()
        .flat_map(|word| numbers.map(|number| format!("{word},{number}\n")))
        .collect();
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let (compare, label) = if seed % 4 == 0 {
            (Compare::Sql, "sql")
        } else {
            (Compare::Exact, "exact")
        };
        let filters: Vec<_> = (0..3)
            .map(|_| {
                format!(
                    "{} {} {}",
                    test(rng),
                    if rng.bool() { "and" } else { "or" },
                    test(rng)
                )
            })
            .collect();
        let mut app = "properties.N = 'decimal'\nmessage = [{ root = 'Doc', promote = { S = 'R/S', N = 'R/N' } }]\n\
                       receive = [{ name = 'in', flat_file = 'd.xsd' }]\n"
            .to_owned();
        for (name, filter) in filters.iter().enumerate() {
            app +=
                &format!("[[send]]\nname = '{name}'\ncompare = '{label}'\nfilter = \"{filter}\"\n");
        }
        let router = load(&[("d.xsd", &xsd)], &app).unwrap();
        let mut filters: Vec<_> = filters
            .iter()
            .map(|text| Filter::parse(text, &router.schema(), compare).unwrap())
            .collect();
        let mut worker = router.worker();
        for round in 0..3 {
            if round == 2 {
                router.subscribe("3", "S == 'c'").unwrap();
                filters.push(Filter::parse("S == 'c'", &router.schema(), Compare::Exact).unwrap());
            }
            for outcome in worker.route(lines.as_bytes()).unwrap() {
                let message = outcome.message();
                let expected: Vec<_> = (0..filters.len())
                    .filter(|&at| filters[at].matches(message.context()))
                    .collect();
                let found: Vec<usize> = message
                    .subscribers()
                    .map(|it| it.name().parse().unwrap())
                    .collect();
                assert_eq!(found, expected, "{app}\n{:?}", message.context());
            }
        }
    }
}
