use std::collections::HashMap;

use roxmltree::{Document, Node, ParsingOptions};
use sortyard::xml::{
    Error, ErrorKind, Extractor, Flow, Limits, NameTest, Path, Scanner, Step, Target, Values,
    to_utf8,
};

use crate::{generate, path, tree, utf16};

type Owned = Result<Vec<(usize, String, bool)>, Error>;

fn owned(values: Result<Values<'_>, Error>) -> Owned {
    let values = values?.iter();
    Ok(values.map(|v| (v.path, v.text.to_owned(), v.nil)).collect())
}

/// The result for a slice, after checking that chunks of any of a few sizes give the same.
fn every_way(extractor: &mut Extractor, xml: &[u8]) -> Owned {
    let whole = owned(extractor.extract(xml));
    for size in [1, 7, 4096] {
        for chunk in xml.chunks(size) {
            if extractor.push(chunk) != Ok(Flow::Continue) {
                break;
            }
        }
        assert_eq!(owned(extractor.finish()), whole, "chunks of {size}");
    }
    let read = extractor.read(xml).map(|values| owned(Ok(values)).unwrap());
    assert_eq!(
        read.map_err(|error| error.to_string()),
        whole.clone().map_err(|error| error.to_string())
    );
    whole
}

fn texts(text: &str, xml: impl AsRef<[u8]>) -> Vec<String> {
    let values = every_way(&mut Extractor::new([path(text)]), xml.as_ref()).unwrap();
    values.into_iter().map(|value| value.1).collect()
}

#[test]
fn many_paths_at_once_agree_with_the_tree() {
    let mut found = 0;
    for seed in 0..400 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let paths: Vec<Path> = (0..rng.u8(1..30)).map(|_| generate::path(rng)).collect();
        let mut extractor = Extractor::new(&paths);
        for xml in [generate::document(rng), generate::document(rng)] {
            let document = Document::parse(&xml).unwrap();
            let values = every_way(&mut extractor, xml.as_bytes()).unwrap();
            for (index, path) in paths.iter().enumerate() {
                let mut expected = tree::select(path, &document);
                if *path.target() == Target::Element {
                    expected.sort_by_key(|selected| selected.node.range().end);
                }
                let expected: Vec<_> = expected.iter().map(tree::Selected::value).collect();
                let ours = values.iter().filter(|value| value.0 == index);
                let ours: Vec<_> = ours.map(|value| value.1.clone()).collect();
                assert_eq!(ours, expected, "seed {seed}: {path} in {xml}");
                found += ours.len();
            }
        }
    }
    assert!(found > 10_000, "only {found} values were compared");
}

#[test]
fn a_value_in_several_pieces_is_joined() {
    let xml = "<V>R &amp; D<![CDATA[ a]]><![CDATA[b]]><!--c-->&#x1F69A;</V>";
    assert_eq!(texts(".", xml), ["R & D ab\u{1F69A}"]);
    assert_eq!(texts("text()", xml), ["R & D ab", "\u{1F69A}"]);
}

#[test]
fn names_are_matched_by_namespace_not_prefix() {
    let xml = "<D xmlns:b='urn:buy' xmlns:s='urn:sell'><s:Id>2</s:Id><b:Id>1</b:Id></D>";
    assert_eq!(texts("Q{urn:buy}Id", xml), ["1"]);
    assert_eq!(texts("*:Id", xml), ["2", "1"]);
    assert_eq!(texts("Id", xml), [""; 0]);
}

#[test]
fn any_encoding_gives_the_same_value() {
    assert_eq!(texts(".", "\u{feff}<C>Åre</C>"), ["Åre"]);
    assert_eq!(texts(".", utf16("<C>Åre</C>")), ["Åre"]);
    let latin = b"<?xml version='1.0' encoding='ISO-8859-1'?><C>\xC5re</C>";
    assert_eq!(texts(".", latin), ["Åre"]);
}

#[test]
fn nil_is_known_by_its_namespace() {
    let xml = "<r xmlns:i='http://www.w3.org/2001/XMLSchema-instance' xmlns:xsi='urn:x'>\
               <a i:nil='true'/><a i:nil=' 1 '/><a i:nil='false'/><a xsi:nil='true'/><a nil='1'/></r>";
    let values = every_way(&mut Extractor::new([path("a")]), xml.as_bytes()).unwrap();
    let nil: Vec<bool> = values.iter().map(|value| value.2).collect();
    assert_eq!(nil, [true, true, false, false, false]);
}

#[test]
fn verbatim_values_are_borrowed() {
    let xml = b"<r k='key'><a>plain</a><a><![CDATA[<c>]]></a><a>x&amp;y</a></r>";
    let mut extractor = Extractor::new([path("@k"), path("a")]);
    let values = extractor.extract(xml).unwrap().iter();
    let borrowed = values.map(|value| xml.as_ptr_range().contains(&value.text.as_ptr()));
    assert_eq!(borrowed.collect::<Vec<_>>(), [true, true, true, false]);
}

#[test]
fn a_warm_extractor_allocates_nothing() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut extractor = Extractor::new((0..40).map(|_| generate::path(rng)));
    let documents: Vec<String> = (0..20).map(|_| generate::document(rng)).collect();
    let mut round = || {
        for xml in &documents {
            let found = extractor.extract(xml.as_bytes()).unwrap().iter().len();
            for chunk in xml.as_bytes().chunks(50) {
                extractor.push(chunk).unwrap();
            }
            assert_eq!(extractor.finish().unwrap().iter().len(), found);
        }
    };
    round();
    assert_eq!(allocation_counter::measure(round).count_total, 0);
}

#[test]
fn the_value_limit_binds_only_what_is_selected() {
    let limits = Limits {
        value: 4,
        ..Limits::default()
    };
    let paths = [path("a"), path("a/b"), path("@k"), path("t/text()")];
    let mut extractor = Extractor::with_scanner(&paths, Scanner::new(limits));
    let fits = "<r k='12&amp;4' n='12345'><a>12<b>34</b></a><a>1234</a><c>12345</c></r>";
    assert_eq!(every_way(&mut extractor, fits.as_bytes()).unwrap().len(), 4);
    for xml in [
        "<r k='12345'/>",
        "<r><a>12345</a></r>",
        "<r><a>12<b>345</b></a></r>",
        "<r><t>12345<u/></t></r>",
    ] {
        let error = every_way(&mut extractor, xml.as_bytes()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert!(error.message().contains("`limits.value`"), "{error}");
    }
}

#[test]
fn only_the_early_stop_overlooks_a_later_fault() {
    let xml = b"<r><a>1</a><a>2</a><b>3</b><b>4</b></wrong>";
    let mut extractor = Extractor::new([path("a"), path("b")]);
    let error = every_way(&mut extractor, xml).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::IllFormed);
    let values = every_way(&mut extractor.stop_early(true), xml).unwrap();
    assert_eq!(values.iter().map(|v| &*v.1).collect::<String>(), "123");
}

#[test]
fn thousands_of_sibling_paths_each_find_their_own_value() {
    let forms: [fn(usize) -> String; 4] = [
        |n| format!("f{n}"),
        |n| format!("*[{}]", n + 1),
        |n| format!("*[@k='{n}']"),
        |n| format!("*/Q{{urn:{n}}}v"),
    ];
    let field = |n| format!("<f{n} k='{n}'><v xmlns='urn:{n}'>{n}</v></f{n}>");
    let xml = format!("<r>{}</r>", (0..2000).map(field).collect::<String>());
    for form in forms {
        let mut extractor = Extractor::new((0..2000).map(|n| path(&form(n))));
        let values = extractor.extract(xml.as_bytes()).unwrap();
        assert_eq!(values.iter().len(), 2000);
        assert!((0..2000).all(|n| values.first(n) == Some(&n.to_string())));
    }
}

/// Each element's and attribute's path, with how often it occurs.
fn census(document: &Document<'_>) -> HashMap<Path, usize> {
    let name = |namespace: Option<&str>, local| NameTest::new(namespace.unwrap_or(""), local);
    let mut counts = HashMap::new();
    for element in document.descendants().filter(Node::is_element) {
        let below_root = element.ancestors().filter(|a| a.parent_element().is_some());
        let mut steps: Vec<Step> = below_root
            .map(|a| Step::child(name(a.tag_name().namespace(), a.tag_name().name())))
            .collect();
        steps.reverse();
        let attributes = element.attributes();
        let attributes = attributes.map(|a| Target::Attribute(name(a.namespace(), a.name())));
        for target in attributes.chain([Target::Element]) {
            *counts.entry(Path::new(steps.clone(), target)).or_default() += 1;
        }
    }
    counts
}

#[test]
#[ignore = "needs SORTYARD_CORPUS"]
fn real_messages_give_the_values_that_roxmltree_gives() {
    let corpus = std::env::var("SORTYARD_CORPUS").unwrap();
    let (mut files, mut single) = (0, 0);
    for entry in walkdir::WalkDir::new(format!("{corpus}/messages")) {
        let file = entry.unwrap().into_path();
        if file.extension().is_none_or(|extension| extension != "xml") {
            continue;
        }
        let bytes = std::fs::read(&file).unwrap();
        let text = String::from_utf8(to_utf8(&bytes).unwrap().into_owned()).unwrap();
        let options = ParsingOptions {
            allow_dtd: true,
            ..ParsingOptions::default()
        };
        let document = Document::parse_with_options(&text, options).unwrap();
        let (paths, counts): (Vec<Path>, Vec<usize>) = census(&document).into_iter().unzip();
        let mut ours = vec![Vec::new(); paths.len()];
        for (index, text, _) in every_way(&mut Extractor::new(&paths), &bytes).unwrap() {
            ours[index].push(text);
        }
        for ((path, count), ours) in paths.iter().zip(counts).zip(ours) {
            assert_eq!(ours.len(), count, "{}: {path}", file.display());
            let expected = tree::values(path, &document);
            assert_eq!(ours, expected, "{}: {path}", file.display());
            single += usize::from(count == 1);
        }
        files += 1;
    }
    println!("{files} files, {single} paths that occur once");
    assert!(files >= 100 && single > 1000);
}
