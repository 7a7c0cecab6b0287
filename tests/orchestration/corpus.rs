//! A real convoy, from the folder that `SORTYARD_CORPUS` names.

use std::fs;
use std::path::Path;

use sortyard::orchestration::Registry;
use sortyard::{App, Engine};

use crate::support::{Rig, body, value};

/// The project's orchestration gathers flat-file invoices for one partner into an XML envelope.
const AGGREGATOR: &str = r#"
    import = ["."]

    [[convoy]]
    name = "Aggregator.Aggregate.AggregatorOrchestration"
    on = ["DestinationPartnerURI"]
    count = 2
    envelope = "http://Aggregator.PipelinesAndSchemas.InvoiceEnvelope#InvoiceEnvelope"

    [[send]]
    name = "Aggregator_SendPort_FILE"
    filter = "exists Sortyard.Sender"
"#;

#[test]
#[ignore = "needs the corpus"]
fn the_aggregator_s_four_samples_give_two_envelopes() {
    let corpus = std::env::var_os("SORTYARD_CORPUS").expect("SORTYARD_CORPUS is set");
    let folder = Path::new(&corpus).join("biztalk/sdk-aggregator");
    let app = App::parse(AGGREGATOR, folder.join("sortyard.toml")).unwrap();
    let mut rig = Rig::of(Engine::new(app, &Registry::new()).unwrap());
    for (number, events) in [(1, 1), (3, 1), (2, 2), (4, 2)] {
        let sample = fs::read_to_string(folder.join(format!("messages/Instance{number}.txt")));
        let lines = rig.route(&sample.unwrap());
        assert_eq!(lines.len(), events, "{lines:?}");
    }
    assert!(rig.close().is_empty());

    let mut partners = Vec::new();
    for envelope in [3, 5].map(|at| rig.log.outcomes[at].message()) {
        assert!(envelope.subscribers().eq(["Aggregator_SendPort_FILE"]));
        let (xml, partner) = (body(envelope), value(envelope, "DestinationPartnerURI"));
        let tree = roxmltree::Document::parse(&xml).unwrap();
        let named = |name| {
            tree.descendants()
                .filter(move |it| it.tag_name().name() == name)
        };
        assert_eq!(tree.root_element().tag_name().name(), "InvoiceEnvelope");
        assert_eq!(named("Invoice").count(), 2);
        assert!(
            named("DestinationPartnerURI")
                .map(|it| it.text())
                .eq([Some(&*partner); 2])
        );
        partners.push(partner);
    }
    assert_ne!(partners[0], partners[1]);
}
