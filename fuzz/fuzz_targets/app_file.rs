//! Any text loads as an app or gives errors that can be shown, and any app routes without a panic.

#![no_main]

use libfuzzer_sys::fuzz_target;
use sortyard::{App, Router};

fuzz_target!(|text: &str| {
    // These keys name files, and the fuzzer has no business reading the machine's.
    if ["import", "template", "flat_file", "\\u", "\\U", "\\x"]
        .iter()
        .any(|key| text.contains(key))
    {
        return;
    }
    let router = match App::parse(text, "app.toml").and_then(Router::new) {
        Ok(router) => router,
        Err(error) => {
            return assert!(!error.problems().is_empty() && !error.to_string().is_empty());
        }
    };
    let xml = b"<B n='1'><h>2031-04-09</h><L><I k='a'><v>1.5</v><v/></I><I/></L></B>";
    for outcome in router.worker().route(xml).into_iter().flatten() {
        let explanation = outcome.message().explain();
        let matches = explanation
            .verdicts()
            .iter()
            .any(|verdict| verdict.explanation.is_match());
        assert!(matches == outcome.is_routed() || matches!(outcome, sortyard::Outcome::Failed(_)));
    }
});
