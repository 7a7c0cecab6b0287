use sortyard::filter::{Compare, Filter};

use crate::schema;

#[test]
#[rustfmt::skip]
fn errors_point_at_the_fault_and_say_how_to_mend_it() {
    let schema = schema();
    for (text, marked, message) in [
        (" ", "", "write `true`"),
        ("Totl > 1", "Totl", "did you mean Total?"),
        ("Depot == 'x'", "Depot", "ambiguous"),
        ("Pin == '1'", "Pin", "it is sensitive"),
        ("exists Charset", "Charset", "belongs to a message part"),
        ("State == WA", "WA", "write 'WA' in quotes"),
        ("State == 98052", "98052", "declare State as an int"),
        ("State == Sku", "Sku", "not with another property"),
        ("State == null", "null", "not exists State"),
        ("State is null", "is", "not exists State"),
        ("State == 'WA", "'WA", "no closing '"),
        ("State == ‘WA’", "‘", "straight"),
        ("State in ['a']", "[", "round brackets"),
        ("State in ()", ")", "expected a value"),
        ("State in ('a' 'b')", "'b'", "`,` or `)`"),
        ("State like 'a!' escape '!'", "'a!'", "only stand before"),
        ("State like 'a' escape ''", "''", "one character"),
        ("State", "", "expected an operator"),
        ("State not == 'a'", "==", "after `not`"),
        ("Qty > 9.5", "9.5", "a whole number"),
        ("Qty > 9223372036854775808", "9223372036854775808", "fits in 64 bits"),
        ("Qty like '1%'", "like", "Qty is an int, and `like` works on strings"),
        ("Qty & 4 == 4", "==", "any of the bits"),
        ("Qty between 1, 2", ",", "upper end"),
        ("Total & 4", "&", "works on ints"),
        ("Weight == NaN", "NaN", "neither equal"),
        ("Rush == yes", "yes", "true or false"),
        ("Due > 2031-04-09", "2031-04-09", "write '2031-04-09' in quotes"),
        ("Due > '9/4/2031'", "'9/4/2031'", "such as 2031-04-09"),
        ("Sent > '0000-01-01+01:00'", "'0000-01-01+01:00'", "before the year"),
        ("100 < Total", "100", "starts with a property"),
        ("Order/Total > 1", "/", "not paths"),
        ("Rush && Rush", "&&", "write `and`"),
        ("Rush and", "", "the filter ends here"),
        ("Rush and or Rush", "or", "expected a test"),
        ("Qty = 1 Rush", "Rush", "`and`, `or`"),
        ("(Rush or (Rush)", "(", "never closed"),
        ("Rush)", ")", "closes nothing"),
    ] {
        let error = Filter::parse(text, &schema, Compare::Exact).unwrap_err();
        assert_eq!(&text[error.span()], marked, "{error}");
        assert!(error.message().contains(message), "{error}");
        assert!(error.to_string().contains('^'), "{error}");
    }
}

#[test]
fn the_caret_stands_under_the_fault() {
    let error = Filter::parse("Total > \"high\"", &schema(), Compare::Exact).unwrap_err();
    let lines = [
        "Total is a decimal; compare it with a number",
        "  |",
        "1 | Total > \"high\"",
        "  |         ^^^^^^",
    ];
    assert_eq!(error.to_string(), lines.join("\n"));
}

#[test]
fn nesting_is_limited_and_length_is_not() {
    let schema = schema();
    let nested = |depth| format!("{}Rush{}", "(".repeat(depth), ")".repeat(depth));
    let parse = |text: &str| Filter::parse(text, &schema, Compare::Exact);
    assert!(parse(&nested(64)).is_ok());
    for text in [nested(65), nested(200_000), "not ".repeat(200_000)] {
        assert!(parse(&text).unwrap_err().message().contains("limit of 64"));
    }
    let raised = |depth| Filter::parse_with_nesting(&nested(depth), &schema, Compare::Exact, 9999);
    assert!(raised(Filter::MAX_NESTING).is_ok());
    assert!(raised(Filter::MAX_NESTING + 1).is_err());
    assert!(parse(&["Qty = 1"; 20_000].join(" or ")).is_ok());
}
