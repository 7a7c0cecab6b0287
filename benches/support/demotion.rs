//! Messages with empty nodes, and four jobs on them that each check their answers.

use fastrand::Rng;
use sortyard::xml::{Extractor, Path};
use sortyard::{App, Message, Router};

use super::messages;

pub struct Case {
    pub name: &'static str,
    pub bytes: u64,
    /// Only checks each message.
    pub check: Box<dyn FnMut()>,
    /// Checks each message and extracts its five paths.
    pub scan: Box<dyn FnMut()>,
    /// Receives each message: the scan, its context, and matching.
    pub route: Box<dyn FnMut()>,
    /// Sends each message through an XML pipeline into a buffer, filling three of those five.
    pub assemble: Box<dyn FnMut()>,
}

/// The three empty nodes that each message gets at its end, where they cost most to find.
const EMPTY: &str = "<Trace site=\"\"><Company/><Received></Received></Trace>";
const FILLED: &str = "<Trace site=\"Oslo\"><Company>Rail &amp; Freight</Company>\
                      <Received>2031-04-09T08:15:02.0000000Z</Received></Trace>";

pub fn cases() -> Vec<Case> {
    let rng = &mut Rng::with_seed(4);
    let orders = (0..1000).map(|_| messages::order(rng)).collect();
    let invoices = (0..100).map(|_| messages::invoice(rng)).collect();
    let payments = vec![messages::payments(rng, 1 << 20)];
    let header = "*:CstmrCdtTrfInitn/*:GrpHdr";
    vec![
        case("1 KB orders", orders, ["*:Customer/*:State", "*:Total"]),
        case("10 KB invoices", invoices, ["*:ID", "*:IssueDate"]),
        case(
            "1 MB payments",
            payments,
            [&format!("{header}/*:MsgId"), &format!("{header}/*:CtrlSum")],
        ),
    ]
}

fn case(name: &'static str, mut documents: Vec<String>, own: [&str; 2]) -> Case {
    for xml in &mut documents {
        xml.insert_str(xml.rfind("</").unwrap(), EMPTY);
    }
    let paths = [
        own[0],
        own[1],
        "*:Trace/@site",
        "*:Trace/*:Company",
        "*:Trace/*:Received",
    ];
    let tree = roxmltree::Document::parse(&documents[0]).unwrap();
    let root = tree.root_element().tag_name();
    let (namespace, root, [a, b, site, company, received]) =
        (root.namespace().unwrap(), root.name(), paths);
    let app = format!(
        "properties.Received = 'datetime'
         send = [{{ name = 'out', filter = 'true' }}]
         [[message]]
         root = '{namespace}#{root}'
         promote = {{ A = '{a}', B = '{b}', Site = '{site}', Company = '{company}', Received = '{received}' }}"
    );
    let router = Router::new(App::parse(&app, "sortyard.toml").unwrap()).unwrap();
    let mut context = router.context();
    for (property, value) in [
        ("Site", "Oslo"),
        ("Company", "Rail & Freight"),
        ("Received", "2031-04-09T08:15:02Z"),
    ] {
        context.promote(property, value).unwrap();
    }

    let mut worker = router.worker();
    let mut out = Vec::new();
    let mut sendable = Vec::new();
    for xml in &documents {
        let outcome = worker
            .receive()
            .context(&context)
            .route(xml.as_bytes())
            .unwrap()
            .next()
            .unwrap();
        let message = Message::to_static(outcome.message());
        out.clear();
        router.assemble("out", &message, &mut out).unwrap();
        assert!(out == xml.replace(EMPTY, FILLED).as_bytes());
        sendable.push((message, out.len()));
    }

    let mut extractor = Extractor::new(paths.map(|path| path.parse::<Path>().unwrap()));
    let mut checker = Extractor::new(std::iter::empty::<Path>());
    let (checked, scanned) = (documents.clone(), documents.clone());
    Case {
        name,
        bytes: documents.iter().map(|xml| xml.len() as u64).sum(),
        check: Box::new(move || {
            for xml in &checked {
                checker.extract(xml.as_bytes()).unwrap();
            }
        }),
        scan: Box::new(move || {
            for xml in &scanned {
                assert_eq!(extractor.extract(xml.as_bytes()).unwrap().iter().len(), 5);
            }
        }),
        route: Box::new(move || {
            for xml in &documents {
                assert!(
                    worker
                        .route(xml.as_bytes())
                        .unwrap()
                        .all(|outcome| outcome.is_routed())
                );
            }
        }),
        assemble: Box::new(move || {
            for (message, length) in &sendable {
                out.clear();
                router.assemble("out", message, &mut out).unwrap();
                assert_eq!(out.len(), *length);
            }
        }),
    }
}
