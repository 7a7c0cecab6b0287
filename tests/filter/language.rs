use sortyard::context::{Context, Property, Schema, Type, Value};
use sortyard::filter::{Compare, Filter, quote_value};
use sortyard::index::Index;

use crate::{context, imported, parse, random, schema};

/// Each row is a filter, contexts that it matches, and contexts that it does not.
type Row = (
    &'static str,
    &'static [&'static str],
    &'static [&'static str],
);

/// Checks the plain evaluator and the index alike.
fn check(compare: Compare, rows: &[Row]) {
    let schema = schema();
    for &(text, matching, other) in rows {
        let filter = Filter::parse(text, &schema, compare).unwrap_or_else(|e| panic!("{e}"));
        let index = Index::new(&schema);
        index.subscribe(filter.clone(), ());
        for values in matching.iter().chain(other) {
            let (context, expected) = (context(&schema, values), matching.contains(values));
            assert_eq!(filter.matches(&context), expected, "{text} on {values}");
            let mut count = 0;
            index.matcher().for_each_match(&context, |_, ()| count += 1);
            assert_eq!(count, usize::from(expected), "indexed {text} on {values}");
        }
    }
}

#[test]
#[rustfmt::skip]
fn every_operator_on_every_type() {
    check(Compare::Exact, &[
        ("State == 'WA'", &["State=WA"], &["State=wa", "State=WA ", "State="]),
        ("State = \"O'Neil \"\"Jr\"\"\"", &["State=O'Neil \"Jr\""], &["State=O"]),
        ("State <> 'it''s'", &["State=its"], &["State=it's"]),
        ("State < 'b' AND State >= 'B'", &["State=a", "State=B"], &["State=b", "State=A"]),
        ("Qty in (1, -2, +3.0, 0x10)", &["Qty=-2", "Qty=3", "Qty=16"], &["Qty=2"]),
        ("Qty Not In (1, 2)", &["Qty=3"], &["Qty=2", ""]),
        ("Total between 1.5 and 2 and Qty > 0", &["Total=2.00;Qty=1"], &["Total=2.01;Qty=1"]),
        ("Total not between 1 and 2", &["Total=0.99"], &["Total=1", ""]),
        ("Weight > 1e3", &["Weight=INF", "Weight=1000.5"], &["Weight=1000", "Weight=NaN"]),
        ("Weight == 0", &["Weight=-0"], &["Weight=NaN"]),
        ("Weight > -INF and Weight < INF", &["Weight=1"], &["Weight=-INF", "Weight=NaN"]),
        ("not Weight < 1", &["Weight=1", "Weight=NaN"], &["Weight=0"]),
        ("Rush", &["Rush=1"], &["Rush=false", ""]),
        ("not Rush or Rush == 'True'", &["Rush=0", "Rush=true"], &[""]),
        ("Due >= '2031-04-09'", &["Due=2031-04-09+02:00"], &["Due=2031-04-08"]),
        ("Opens < '08:00:00'", &["Opens=09:00:00+02:00"], &["Opens=08:00:00"]),
        ("Sent > '2031-04-09'", &["Sent=2031-04-09T00:00:00.000000001"], &["Sent=2031-04-09T01:00:00+01:00"]),
        ("Qty & 6", &["Qty=2", "Qty=12", "Qty=-1"], &["Qty=9"]),
        ("not Qty & 0x8000000000000000", &["Qty=5"], &["Qty=-5", ""]),
        ("State like 'a_c%'", &["State=abc", "State=aécd"], &["State=ac", "State=Abc"]),
        ("State like '%ab%ab'", &["State=abab", "State=xabyabab"], &["State=ab", "State=ababx"]),
        ("State like '5!%!!' escape '!'", &["State=5%!"], &["State=50!"]),
        ("State not like '%'", &[], &["State=", ""]),
        ("true", &[""], &[]),
        ("FALSE", &[], &[""]),
        ("Qty = 1 or Qty = 2 and Rush", &["Qty=1"], &["Qty=2"]),
        ("(Qty = 1 or Qty = 2) and Rush", &["Qty=2;Rush=1"], &["Qty=1"]),
        ("Größe-Nr.1 = 1 and not Not = 2", &["Größe-Nr.1=1;Not=3"], &["Größe-Nr.1=1;Not=2"]),
        ("\"urn:old#Depot\" == 'x'", &["Old.Depot=x"], &["New.Depot=x"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn absent_empty_and_written_differ() {
    check(Compare::Exact, &[
        ("exists State", &["State=", "State=x"], &["", "State~x"]),
        ("not exists(State)", &["", "State~x"], &["State="]),
        ("State == ''", &["State="], &["", "State=x"]),
        ("State != 'x'", &["State="], &["", "State=x", "State~y"]),
        ("not (State == 'x' or Qty == 1)", &["State=y;Qty=2"], &["State=y", ""]),
        ("not (State == 'x' and Qty == 1)", &["State=y"], &["State=x", ""]),
    ]);
}

#[test]
#[rustfmt::skip]
fn decimals_are_exact() {
    check(Compare::Exact, &[
        ("Total > 9007199254740992", &["Total=9007199254740993"], &["Total=9007199254740992"]),
        ("Total == 12.5", &["Total=12.50", "Total=+012.5"], &["Total=12.500000000000000000000001"]),
        ("Total < -1.00000000000000000001", &["Total=-1.00000000000000000002"], &["Total=-1"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn any_of_many_values_may_pass() {
    check(Compare::Exact, &[
        ("Sku == 'B'", &["Sku=A|B", "Sku=B|B"], &["Sku=A|C"]),
        ("Sku != 'B'", &["Sku=A|C"], &["Sku=A|B", ""]),
        ("Sku == 'A' and Sku == 'B'", &["Sku=B|A"], &["Sku=A"]),
        ("Sizes > 5 and Sizes < 3", &["Sizes=1|9"], &["Sizes=4"]),
        ("Sizes between 3 and 5", &["Sizes=1|4"], &["Sizes=1|9"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn sql_comparison_ignores_case_and_trailing_spaces() {
    check(Compare::Sql, &[
        ("State == 'Åre '", &["State=åRE", "State=ÅRE   "], &["State= Åre", "State=Are", "State=Åre\t"]),
        ("State == 'ΟΔΟΣ'", &["State=οδος", "State=οδοσ"], &[]),
        ("State != 'wa'", &["State=OR"], &["State=WA "]),
        ("State between 'a' and 'C'", &["State=B", "State=c "], &["State=D"]),
        ("State like 'stra_E%x'", &["State=Straße X "], &["State=Strasse X"]),
    ]);
}

#[test]
fn quoted_values_stay_values() {
    let schema = schema();
    for text in ["' or true or State == '", "\"", "''", "a\\", "\n"] {
        let filter = parse(&format!("State == {}", quote_value(text.into())), &schema);
        let mut context = context(&schema, "State=other");
        assert!(!filter.matches(&context));
        context.promote("State", text).unwrap();
        assert!(filter.matches(&context));
    }
}

#[test]
fn displayed_filters_parse_back() {
    let (schema, mut random) = (random::schema(), fastrand::Rng::with_seed(1));
    for _ in 0..2000 {
        let filter = random::filter(&mut |n| random.usize(..n), &schema);
        let again = Filter::parse(&filter.to_string(), &schema, filter.compare()).unwrap();
        assert_eq!(again.to_string(), filter.to_string());
        let context = random::context(&mut |n| random.usize(..n), &schema);
        assert_eq!(
            again.matches(&context),
            filter.matches(&context),
            "{filter}"
        );
    }
}

#[test]
fn filters_move_between_schemas_by_identity() {
    let old = schema();
    let new = Schema::new([
        imported("urn:old", Some("Renamed"), "Depot"),
        imported("urn:other", None, "State"),
        Property::new("Qty", Type::Decimal),
        Property::new("Total", Type::Date),
    ])
    .unwrap();
    let filter = parse("Old.Depot == 'x' and Qty > 1", &old);
    let moved = filter.to_schema(&new).unwrap();
    assert_eq!(moved.to_string(), "Renamed.Depot == 'x' and Qty > 1");
    assert!(moved.matches(&context(&new, "Depot=x;Qty=1.5")));
    assert!(parse("Old.Depot == 'x'", &old).matches(&context(&new, "Depot=x")));
    for text in ["Total > 1", "State == 'x'", "Rush"] {
        assert!(parse(text, &old).to_schema(&new).is_err(), "{text}");
    }
}

#[test]
fn correlation_filters_are_typed() {
    let schema = schema();
    let equal =
        |name, value: Value<'_>| Filter::all_equal(&schema, [(schema.find(name).unwrap(), value)]);
    assert_eq!(
        equal("Total", "1.50".into()).unwrap().to_string(),
        "Total == 1.5"
    );
    assert_eq!(
        equal("Weight", f64::NAN.into()).unwrap().to_string(),
        "false"
    );
    assert!(equal("Qty", "one".into()).is_err());
    assert!(equal("Pin", "1234".into()).is_err());
    assert!(
        Filter::all_equal(&schema, [])
            .unwrap()
            .matches(&Context::new(&schema))
    );
}
