use crate::{parse, random, schema};

#[test]
#[rustfmt::skip]
fn contradictions_are_named() {
    let schema = schema();
    let due = schema.find("Due").unwrap();
    for (text, reason) in [
        ("State == 'WA' and Rush and State == 'OR'", "`State == 'WA'` and `State == 'OR'` cannot both hold, as State has one value; did you mean `or`?"),
        ("Qty between 5 and 1", "no value passes `Qty between 5 and 1`"),
        ("Qty > 1 and Qty != 7 and Qty < 2", "`Qty > 1` and `Qty < 2` cannot both hold"),
        ("Qty in (1, 2) and Qty != 1 and Qty != 2", "`Qty in (1, 2)`, `Qty != 1`, `Qty != 2` cannot all hold"),
        ("Total != 1 and not exists Total", "`Total != 1` and `not exists Total` cannot both hold"),
        ("Sku == 'A' and Sku not like '_'", "`Sku == 'A'` and `Sku not like '_'` cannot both hold"),
        ("State like 'ab%' and State like 'ac%'", "`State like 'ab%'` and `State like 'ac%'` cannot both hold"),
        ("Qty & 2 and not Qty & 6", "`Qty & 2` and `not Qty & 6` cannot both hold"),
        ("Rush != true and Rush != false", "`Rush != true` and `Rush != false` cannot both hold"),
        ("Due != '2031-01-01'", "`Due != '2031-01-01'` cannot hold, as nothing promotes Due"),
        ("Qty > 5 and (Qty == 1 or not true)", "`Qty > 5` and `Qty == 1` cannot both hold; `false` never holds"),
    ] {
        let error = parse(text, &schema).can_match(|id| id != due).expect_err(text);
        assert_eq!(error.to_string(), reason);
    }
    for text in [
        "Sku == 'A' and Sku == 'B'",
        "Total > 1 and Total < 2",
        "not exists Due",
        "exists Due or Rush",
        "not Weight < 1 and not Weight >= 1",
    ] {
        assert_eq!(parse(text, &schema).can_match(|id| id != due), Ok(()), "{text}");
    }
}

#[test]
fn a_search_too_large_to_finish_is_given_up() {
    let text = "(Rush and Rush != true or false) and ".to_owned()
        + &["(Sizes = 1 or Sizes = 2)"; 30].join(" and ");
    assert_eq!(parse(&text, &schema()).can_match(|_| true), Ok(()));
}

#[test]
fn no_refuted_filter_ever_matches() {
    let (schema, mut random) = (random::schema(), fastrand::Rng::with_seed(3));
    let mut pick = |n| random.usize(..n);
    let contexts: Vec<_> = (0..300)
        .map(|_| random::context(&mut pick, &schema))
        .collect();
    let mut refuted = 0;
    for _ in 0..3000 {
        // Clauses on one property are the ones that can conflict.
        let property = pick(random::PROPERTIES.len());
        let tests = [(); 3].map(|()| random::test(&mut pick, property));
        let filter = random::parse(&mut pick, &tests.join(" and "), &schema);
        if filter.can_match(|_| true).is_err() {
            refuted += 1;
            let witness = contexts.iter().find(|context| filter.matches(context));
            assert!(witness.is_none(), "{filter:?} matches {witness:?}");
        }
    }
    assert!(refuted > 500, "{refuted}");
}
