//! Seeded business messages for the benchmarks.

use std::fmt::Write;

use fastrand::Rng;

const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>";
const STATES: &[&str] = &["WA", "OR", "CA", "NY", "TX", "FL", "IL", "MA"];
const WORDS: &[&str] = &[
    "steel", "bracket", "north", "harbour", "cable", "blue", "supply", "market", "valve", "road",
    "mill", "oak", "&amp;", "Köln",
];

/// A few words. One in about a hundred is a reference, and as many are not ASCII.
fn words(rng: &mut Rng, most: usize) -> String {
    let mut word = || {
        WORDS[if rng.u8(..7) == 0 {
            rng.usize(..WORDS.len())
        } else {
            rng.usize(..WORDS.len() - 2)
        }]
    };
    let all: Vec<_> = (0..most).map(|_| word()).collect();
    all[..rng.usize(1..=most)].join(" ")
}

fn amount(rng: &mut Rng) -> String {
    format!("{}.{:02}", rng.u32(1..5000), rng.u8(..100))
}

fn date(rng: &mut Rng) -> String {
    format!("2025-{:02}-{:02}", rng.u8(1..=12), rng.u8(1..=28))
}

fn state(rng: &mut Rng) -> &'static str {
    STATES[rng.usize(..STATES.len())]
}

/// An indented order of about 1 KB, whose optional parts and number of lines vary.
pub fn order(rng: &mut Rng) -> String {
    let mut xml = format!(
        "{DECLARATION}\n<Order xmlns=\"urn:shop:po\" id=\"PO-{}\" date=\"{}\">\n",
        rng.u32(..),
        date(rng)
    );
    let _ = writeln!(xml, "  <Customer>\n    <Name>{}</Name>", words(rng, 3));
    if rng.bool() {
        let _ = writeln!(
            xml,
            "    <Phone>+1 555 {:07}</Phone>",
            rng.u32(..10_000_000)
        );
    }
    let _ = writeln!(
        xml,
        "    <Street>{}</Street>\n    <City>{}</City>\n    <State>{}</State>\n    <Zip>{:05}</Zip>\n  </Customer>\n  <Items>",
        words(rng, 4),
        words(rng, 2),
        state(rng),
        rng.u32(..100_000)
    );
    for _ in 0..rng.u8(2..=7) {
        let _ = writeln!(
            xml,
            "    <Item sku=\"SKU-{}\">\n      <Description>{}</Description>",
            rng.u16(..),
            words(rng, 5)
        );
        if rng.u8(..4) == 0 {
            xml += "      <GiftWrap/>\n";
        }
        let _ = writeln!(
            xml,
            "      <Quantity>{}</Quantity>\n      <Price>{}</Price>\n    </Item>",
            rng.u8(1..50),
            amount(rng)
        );
    }
    xml += "  </Items>\n";
    if rng.u8(..3) == 0 {
        let _ = writeln!(xml, "  <Note>{}</Note>", words(rng, 9));
    }
    xml + &format!("  <Total>{}</Total>\n</Order>\n", amount(rng))
}

/// An invoice of about 10 KB in the style of UBL: every name is long and has a prefix.
pub fn invoice(rng: &mut Rng) -> String {
    let mut xml = format!(
        "{DECLARATION}\n<Invoice xmlns=\"urn:billing:schema:Invoice-2\" xmlns:cac=\"urn:billing:schema:Aggregates-2\" \
         xmlns:cbc=\"urn:billing:schema:Basics-2\">\n\t<cbc:ID>INV-{}</cbc:ID>\n\t<cbc:IssueDate>{}</cbc:IssueDate>\n",
        rng.u32(..),
        date(rng)
    );
    for role in ["AccountingSupplierParty", "AccountingCustomerParty"] {
        let _ = writeln!(
            xml,
            "\t<cac:{role}>\n\t\t<cac:Party>\n\t\t\t<cbc:EndpointID schemeID=\"GLN\">G{}</cbc:EndpointID>\n\t\t\t<cac:PostalAddress>\n\
             \t\t\t\t<cbc:StreetName>{}</cbc:StreetName>\n\t\t\t\t<cbc:CountrySubentity>{}</cbc:CountrySubentity>\n\
             \t\t\t</cac:PostalAddress>\n\t\t</cac:Party>\n\t</cac:{role}>",
            rng.u32(..),
            words(rng, 3),
            state(rng)
        );
    }
    let _ = writeln!(
        xml,
        "\t<cac:LegalMonetaryTotal>\n\t\t<cbc:PayableAmount currencyID=\"EUR\">{}</cbc:PayableAmount>\n\t</cac:LegalMonetaryTotal>",
        amount(rng)
    );
    for line in 1..rng.u8(20..28) {
        let _ = writeln!(xml, "\t<cac:InvoiceLine>\n\t\t<cbc:ID>{line}</cbc:ID>");
        if rng.bool() {
            let _ = writeln!(xml, "\t\t<cbc:Note>{}</cbc:Note>", words(rng, 8));
        }
        let _ = writeln!(
            xml,
            "\t\t<cbc:InvoicedQuantity unitCode=\"C62\">{}</cbc:InvoicedQuantity>\n\
             \t\t<cbc:LineExtensionAmount currencyID=\"EUR\">{}</cbc:LineExtensionAmount>\n\t\t<cac:Item>\n\t\t\t<cbc:Name>{}</cbc:Name>\n\
             \t\t</cac:Item>\n\t\t<cac:Price>\n\t\t\t<cbc:PriceAmount currencyID=\"EUR\">{}</cbc:PriceAmount>\n\t\t</cac:Price>\n\t</cac:InvoiceLine>",
            rng.u8(1..),
            amount(rng),
            words(rng, 4),
            amount(rng)
        );
    }
    xml + "</Invoice>\n"
}

/// A payment file with no white space, in the style of ISO 20022: short names and short values.
pub fn payments(rng: &mut Rng, size: usize) -> String {
    let mut xml = format!(
        "{DECLARATION}<Document xmlns=\"urn:bank:pain.001\"><CstmrCdtTrfInitn><GrpHdr><MsgId>M{}</MsgId><CtrlSum>{}</CtrlSum>\
         <InitgPty><Nm>{}</Nm></InitgPty></GrpHdr><PmtInf><PmtMtd>TRF</PmtMtd><ReqdExctnDt>{}</ReqdExctnDt>",
        rng.u32(..),
        amount(rng),
        words(rng, 3),
        date(rng)
    );
    while xml.len() < size {
        let _ = write!(
            xml,
            "<CdtTrfTxInf><PmtId><EndToEndId>E{}</EndToEndId></PmtId><Amt><InstdAmt Ccy=\"EUR\">{}</InstdAmt></Amt>\
             <Cdtr><Nm>{}</Nm></Cdtr><CdtrAcct><Id><IBAN>DE{:020}</IBAN></Id></CdtrAcct>",
            rng.u32(..),
            amount(rng),
            words(rng, 3),
            rng.u64(..)
        );
        if rng.bool() {
            let _ = write!(xml, "<RmtInf><Ustrd>{}</Ustrd></RmtInf>", words(rng, 6));
        }
        xml += "</CdtTrfTxInf>";
    }
    xml + "</PmtInf></CstmrCdtTrfInitn></Document>"
}

/// A trade report with all its data in attributes, five to twelve on each element.
pub fn trades(rng: &mut Rng, size: usize) -> String {
    let mut xml = format!(
        "{DECLARATION}\n<Report id=\"R{}\" date=\"{}\">\n<Header sender=\"{}\" desk=\"{}\" limit=\"{}\"/>\n",
        rng.u32(..),
        date(rng),
        words(rng, 2),
        state(rng),
        amount(rng)
    );
    while xml.len() < size {
        let side = ["buy", "sell"][rng.usize(..2)];
        let _ = write!(
            xml,
            "<Trade id=\"T{}\" side=\"{side}\" qty=\"{}\" price=\"{}\" date=\"{}\"",
            rng.u32(..),
            rng.u16(..),
            amount(rng),
            date(rng)
        );
        for name in [
            "venue",
            "account",
            "trader",
            "settlementType",
            "strategy",
            "book",
            "counterparty",
        ] {
            if rng.bool() {
                let _ = write!(xml, " {name}=\"{}\"", words(rng, 2));
            }
        }
        xml += "/>\n";
    }
    xml + "</Report>\n"
}

/// A short header and a base64 attachment, in lines of 76 characters.
pub fn attachment(rng: &mut Rng, size: usize) -> String {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut xml = format!(
        "{DECLARATION}\n<Delivery xmlns=\"urn:docs\">\n<Id>D{}</Id>\n<Sent>{}</Sent>\n<State>{}</State>\n<Name>{}</Name>\n<Content>",
        rng.u32(..),
        date(rng),
        state(rng),
        words(rng, 3)
    );
    while xml.len() < size {
        xml.extend((0..76).map(|_| char::from(DIGITS[rng.usize(..64)])));
        xml.push('\n');
    }
    xml + &format!("</Content>\n<Fee>{}</Fee>\n</Delivery>\n", amount(rng))
}

/// Each kind of generated input, by name.
pub fn sets() -> Vec<(&'static str, Vec<String>)> {
    let mut rng = Rng::with_seed(1);
    vec![
        ("1 KB orders", (0..4000).map(|_| order(&mut rng)).collect()),
        (
            "10 KB invoices",
            (0..100).map(|_| invoice(&mut rng)).collect(),
        ),
        ("1 MB minified", vec![payments(&mut rng, 1 << 20)]),
        ("100 KB attributes", vec![trades(&mut rng, 100 << 10)]),
        ("1 MB base64", vec![attachment(&mut rng, 1 << 20)]),
    ]
}
