//! Send pipelines: whatever the options, the output is well-formed and says what the message said.
//!
//! The first byte chooses the port. The rest is a value to demote, a line feed and a document.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use sortyard::app::{MessageType, ProcessingInstructions, SendPort};
use sortyard::xml::{Extractor, Path, XPath};
use sortyard::{App, ErrorKind, Router};

const CHARSETS: [&str; 8] = [
    "utf-8", "utf-16", "utf-16be", "ascii", "latin1", "cp1251", "sjis", "gb18030",
];

static ROUTER: LazyLock<Router> = LazyLock::new(|| {
    let mut envelope = MessageType::new("urn:e#E").body("*:B").promote("V", "@v");
    envelope.template = Some("<E xmlns='urn:e' v=''><B/></E>".into());
    let mut app = App::new()
        .message(envelope)
        .message(MessageType::new("r").promote("V", "v[1]"));
    app.allow_unknown = true;
    for number in 0..=u8::MAX {
        let (mut port, bit) = (SendPort::new(number.to_string()), |at: u8| {
            number >> at & 1 == 1
        });
        let pipeline = &mut port.pipeline;
        pipeline.charset = Some(CHARSETS[usize::from(number % 8)].into());
        pipeline.declaration = bit(3).then_some(bit(4));
        pipeline.bom = bit(4).then_some(bit(5));
        if bit(6) {
            pipeline.instructions = ProcessingInstructions::Replace("<?new?>".into());
        }
        pipeline.envelopes.extend(bit(7).then(|| "urn:e#E".into()));
        app = app.send(port);
    }
    Router::new(app).unwrap()
});

fn get(path: &str, xml: &[u8]) -> Vec<String> {
    path.parse::<XPath>()
        .unwrap()
        .get(xml)
        .expect("it is well-formed")
}

fuzz_target!(|data: &[u8]| {
    let Some((&port, data)) = data.split_first() else {
        return;
    };
    let Some(end) = data.iter().position(|&byte| byte == b'\n') else {
        return;
    };
    let (value, xml) = (String::from_utf8_lossy(&data[..end]), &data[end + 1..]);
    let Ok(bare) = ROUTER.new_message("").untyped().write("V", &*value).build() else {
        return;
    };
    let Ok(message) = ROUTER.new_message(xml).copy_context_from(&bare).build() else {
        return;
    };
    let mut out = Vec::new();
    if let Err(error) = ROUTER.assemble(&port.to_string(), &message, &mut out) {
        return assert_eq!(error.kind(), ErrorKind::BadValue, "{error}");
    }
    let root = if port < 128 { "/*" } else { "/*/*/*" };
    let same = |path: &str| {
        assert_eq!(
            get(&format!("{root}{path}"), &out),
            get(&format!("/*{path}"), xml)
        )
    };
    if message.message_type() == Some("urn:e#E") {
        return same("/*");
    }
    same("//@*");
    assert_eq!(
        get(&format!("count({root}//Q{{}}*)"), &out),
        get("count(/*//Q{}*)", xml)
    );

    let mut first =
        Extractor::new(["/r/v[1]", "/r/v[1]/*"].map(|path| path.parse::<Path>().unwrap()));
    let values: Vec<_> = first.extract(xml).unwrap().iter().collect();
    match values[..] {
        [only] if only.text.is_empty() && !only.nil => {
            assert_eq!(get(&format!("{root}/v[1]"), &out), [value])
        }
        _ => same(""),
    }
});
