//! Imports a folder of arbitrary artefacts, and generates from and promotes in the first.
//!
//! The input is up to five files, separated by a line of `====`.

#![no_main]

use std::fs;

use libfuzzer_sys::fuzz_target;
use sortyard::Router;
use sortyard::app::{QuickPromotion, sample_instance};

const NAMES: [&str; 5] = [
    "Order.xsd",
    "Props.xsd",
    "Ports.xml",
    "Pipe.btp",
    "Flow.odx",
];

fuzz_target!(|text: &str| {
    // An import could otherwise name a file outside the folder.
    if text.contains("..") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    for (name, contents) in NAMES
        .iter()
        .zip(text.split("\n====\n"))
        .filter(|(_, contents)| !contents.is_empty())
    {
        fs::write(folder.path().join(name), contents).unwrap();
    }
    let schema = folder.path().join(NAMES[0]);
    if let Err(error) = sample_instance(&schema, None) {
        assert!(!error.to_string().is_empty());
    }
    match Router::load(folder.path()) {
        Ok(router) => {
            let report = router.check();
            assert!(
                report.to_string().contains("The app loads")
                    && report.graph().starts_with("flowchart")
            );
            report
                .problems
                .iter()
                .for_each(|problem| drop(problem.to_string()));
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
    let mut promotion = QuickPromotion::new(&schema, "Id");
    promotion.property_schema = Some(folder.path().join(NAMES[1]));
    if promotion.apply().is_ok() {
        assert!(promotion.apply().unwrap().changed.is_empty());
    }
});
