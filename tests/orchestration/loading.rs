//! Definitions that cannot work, imported orchestrations, and `check`.

use sortyard::orchestration::{Definition, Next, Receive, Registry};
use sortyard::{App, Engine, Router};

use crate::support::{PAIR, Rig, app, assert_has, convoy, keyed, of, script};

#[test]
fn a_faulty_convoy_is_refused_with_its_place() {
    let good = convoy("pair", PAIR);
    for (old, new, reason) in [
        ("count = 2", "", "would never be complete"),
        ("count = 2", "count = 0", "at least 1"),
        ("count = 2", "each = ['true']", "`each`, which stands alone"),
        ("\"1m\"", "'0s'", "leave it out to wait for ever"),
        ("['Key']", "[]", "at least one property in `on`"),
        ("['Key']", "['Kye']", "did you mean Key?"),
        ("['Key']", "['Tags']", "it takes many values"),
        ("['Key']", "['Pin']", "it is sensitive"),
        ("= 'Batch'", "= 'Open'", "Open is not an envelope"),
        ("= 'Batch'", "= 'Btach'", "did you mean Batch?"),
        (
            "== 'Item'",
            "== 'Item' and N > 'x'",
            "in the filter of pair",
        ),
        ("start =", "# ", "needs a `start` filter"),
        (
            "'pair'",
            "'out'",
            "a subscriber named out is already declared",
        ),
    ] {
        let error = Router::new(app(&good.replace(old, new))).unwrap_err();
        assert_has(&error, reason);
        assert!(error.problems()[0].origin.line().is_some(), "{error}");
    }
    for (text, reason) in [
        (good.replace("count", "cuont"), "did you mean `count`?"),
        (good.replace("\"1m\"", "60"), "a length of time"),
        (good.replace("on = ['Key']", ""), "needs an `on`"),
        (good.replace("envelope = 'Batch'", ""), "needs a `envelope`"),
    ] {
        assert_has(App::parse(&text, "app.toml").unwrap_err(), reason);
    }
}

#[test]
fn a_faulty_definition_is_refused() {
    for (definition, reason) in [
        (Definition::new("o"), "would never start"),
        (keyed("o").receive(of("Out")), "that no message would reach"),
        (
            keyed("o").receive(of("Open").activating()),
            "two receives named Open",
        ),
        (
            keyed("o").correlation("key", ["N"]),
            "two correlation sets named key",
        ),
        (
            keyed("o").receive(of("Out").following("kye")),
            "did you mean key?",
        ),
        (
            keyed("o").receive(of("Out").following("key").initialising("key")),
            "a set that it initialises",
        ),
        (
            keyed("o").receive(Receive::imported("first")),
            "not the name of an imported orchestration",
        ),
    ] {
        let registry = Registry::new().with(script(definition, |_, _, _| Ok(Next::finish())));
        assert_has(Engine::new(app(""), &registry).unwrap_err(), reason);
    }
}

#[test]
fn code_or_a_convoy_takes_the_place_of_an_imported_orchestration() {
    let imported = |more: &str| {
        let mut app = app(more);
        let mut activation = sortyard::app::Activation::default();
        (activation.orchestration, activation.filter) = ("Shop.Take".into(), "N == 1".into());
        app.activations.push(activation);
        app
    };
    let engine = |more: &str, registry| Rig::of(Engine::new(imported(more), &registry).unwrap());

    let mut bare = engine("", Registry::new());
    assert_eq!(bare.route("<Open n='1'/>"), ["<Open n='1'/> -> Shop.Take"]);
    let mut takers = bare.log.outcomes[0].message().subscribers();
    assert!(takers.all(|it| !it.is_orchestration()));

    let definition = Definition::new("Shop.Take").receive(Receive::imported("first"));
    let mut coded = engine(
        "",
        Registry::new().with(script(definition, |_, _, _| Err("it ran".into()))),
    );
    assert_has(&coded.route("<Open n='1'/>")[1], "it ran");

    let mut gathering = engine(&convoy("Shop.Take", "count = 1"), Registry::new());
    assert_has(
        &gathering.route("<Open k='a' n='1'/>")[1],
        "</Batch> -> out",
    );

    let mut replaced = engine(&convoy("Shop.Take", PAIR), Registry::new());
    assert_eq!(
        replaced.route("<Close k='a' n='1'/>"),
        ["<Close k='a' n='1'/> -> "]
    );
}

#[test]
fn check_lists_convoys_and_finds_those_that_cannot_work() {
    let check = |more: &str| Router::new(app(more)).unwrap().check().to_string();
    let report = check(&convoy("pair", PAIR));
    assert_has(&report, "pair  (convoy, follow)");
    assert_has(
        &report,
        "takes     Item\n    on        Key\n    makes     Batch",
    );
    assert_has(&report, "takes     Out\n              Batch");
    assert!(!report.contains("`Key` is promoted, but"), "{report}");

    let unkeyed = "[[message]]\nroot = 'Bare'\n[[message]]\nroot = 'Box'\nbody = '.'";
    let keys = convoy("pair", &PAIR.replace("'Item'", "'Bare'")).replace("'Key'", "'N'");
    let report = check(&(keys.replace("'Batch'", "'Box'") + unkeyed));
    assert_has(&report, "the filter of `pair` can never match");
    assert_has(&report, "nothing subscribes to the envelope of `pair`");
}
