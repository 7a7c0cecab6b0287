use sortyard::filter::Reason;

use crate::{context, parse, random, schema};

#[test]
#[rustfmt::skip]
fn each_kind_of_miss_is_told_apart() {
    let schema = schema();
    for (filter, values, reason, detail) in [
        ("State in ('WA', 'OR')", "State=CA", Reason::Different, "State is 'CA'"),
        ("Sku == 'C'", "Sku=A|B", Reason::Different, "Sku has 'A', 'B'"),
        ("Sku != 'B'", "Sku=A|B", Reason::Different, "Sku has 'A', 'B', and none may be 'B'"),
        ("State == 'WA'", "State=", Reason::Empty, "State is empty"),
        ("State == 'WA'", "", Reason::Absent, "State is absent"),
        ("State != 'WA'", "", Reason::Absent, "State is absent, and an absent property fails `!=` and `not` too"),
        ("Qty > 1", "Qty~2", Reason::NotPromoted, "Qty is written but not promoted; it is 2, which would match"),
        ("Qty > 1", "Qty~1", Reason::NotPromoted, "Qty is written but not promoted; it is 1, which would not match either"),
        ("Old.Depot == 'x'", "New.Depot=x", Reason::OtherNamespace, "Old.Depot is absent, but New.Depot, in another namespace, is 'x', which would match"),
        ("State == 'WA'", "State=wa", Reason::CaseOrSpaces, "State is 'wa', which would match but for case"),
        ("State == 'WA '", "State=WA", Reason::CaseOrSpaces, "State is 'WA', which would match but for white space"),
        ("State like 'W_'", "State=\nwa\u{a0}", Reason::CaseOrSpaces, "State is '\\nwa\\u{a0}', which would match but for case and white space"),
        ("State > '9'", "State=10", Reason::Different, "State is '10', and strings are ordered letter by letter; declare State as a number"),
        ("BTS.MessageType == 'urn:v1#Order'", "BTS.MessageType=urn:v2#Order", Reason::Different, "BTS.MessageType is 'urn:v2#Order': the same root element in another namespace"),
        ("not exists Rush", "Rush=0", Reason::Present, "Rush is false"),
        ("false", "", Reason::Never, "no message matches this"),
    ] {
        let explanation = parse(filter, &schema).explain(&context(&schema, values));
        assert_eq!(explanation.to_string(), format!("{filter}: {detail}"));
        assert_eq!(explanation.misses()[0].reason, reason, "{filter}");
    }
}

#[test]
fn alternatives_are_listed_nearest_first() {
    let schema = schema();
    let text = "Rush and not (Qty < 5 or Qty > 9) and (Total > 9 and exists Due or State == 'WA')";
    let context = context(&schema, "Rush=1;Qty=2;Total=3;State=wa");
    let explanation = parse(text, &schema).explain(&context);
    let lines = [
        "not Qty < 5: Qty is 2",
        "either State == 'WA': State is 'wa', which would match but for case",
        "    or Total > 9: Total is 3",
        "       exists Due: Due is absent",
    ];
    assert_eq!(explanation.to_string(), lines.join("\n"));
    assert_eq!(explanation.misses().len(), 2);
    assert_eq!(explanation.all_misses().len(), 4);
    let json = serde_json::to_value(explanation.misses()[1]).unwrap();
    assert_eq!(json["reason"], "case-or-spaces");
    assert_eq!(json["actual"][0], "wa");
}

#[test]
fn distance_ranks_slips_before_real_differences() {
    let schema = schema();
    let context = context(&schema, "BTS.MessageType=Order;State=wa;Qty=1");
    let distances = [
        "Qty == 1",
        "State == 'WA'",
        "State == 'wa' and Qty == 2",
        "Qty == 2",
        "Total == 2",
        "Qty == 2 and State == 'OR'",
        "BTS.MessageType == 'Invoice' and Qty == 1",
        "false",
    ]
    .map(|text| parse(text, &schema).explain(&context).distance());
    assert_eq!(distances[0], 0);
    assert!(distances.is_sorted_by(|a, b| a < b), "{distances:?}");
}

#[test]
fn a_value_that_has_become_sensitive_is_not_shown() {
    use sortyard::context::{Property, Schema, Type};
    let open = Schema::new([Property::new("Pin", Type::String)]).unwrap();
    let explanation = parse("Pin == '1'", &open).explain(&context(&schema(), "Pin~4711"));
    assert_eq!(explanation.misses()[0].reason, Reason::NotPromoted);
    assert!(!format!("{explanation} {explanation:?}").contains("4711"));
}

#[test]
fn explanations_agree_with_the_evaluator() {
    let (schema, mut random) = (random::schema(), fastrand::Rng::with_seed(2));
    let mut pick = |n| random.usize(..n);
    for _ in 0..4000 {
        let filter = random::filter(&mut pick, &schema);
        let context = random::context(&mut pick, &schema);
        let (explanation, matches) = (filter.explain(&context), filter.matches(&context));
        assert_eq!(explanation.is_match(), matches, "{filter} on {context:?}");
        assert_eq!(explanation.distance() == 0, matches);
        assert_eq!(explanation.misses().is_empty(), matches);
    }
}
