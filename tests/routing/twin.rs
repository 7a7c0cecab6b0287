//! Random nested batches against a tree and the plain evaluator.

use std::collections::BTreeMap;

use fastrand::Rng;
use roxmltree::{Document, Node};
use sortyard::filter::{Compare, Filter};

use crate::support::*;

const FILTERS: [&str; 3] = [
    "Site == 'a'",
    "Site != 'a' and exists Tag",
    "not exists Site or Tag like '%&%'",
];

fn fields(rng: &mut Rng, out: &mut String, site: bool) {
    let text = |rng: &mut Rng| {
        *rng.choice(&["", "a", "b&amp;", "<![CDATA[a]]>", "é<!--x-->ß"])
            .unwrap()
    };
    if site {
        *out += &format!("<e:Site>{}</e:Site>", text(rng));
    }
    for _ in 0..rng.usize(..3) {
        let name = rng.choice(["e:Tag", "p:Tag", "Other"]).unwrap();
        *out += &format!("<{name}>{}</{name}>", text(rng));
    }
}

fn element(rng: &mut Rng, out: &mut String, depth: u32) {
    let declarations = |rng: &mut Rng| {
        *rng.choice(&[
            "",
            "",
            " xmlns:p='urn:e'",
            " xmlns:p='urn:p2' xmlns='urn:d'",
            " xmlns=''",
        ])
        .unwrap()
    };
    let name = if depth > 0 && rng.bool() {
        "e:Batch"
    } else {
        "e:Item"
    };
    *out += &format!("<{name}{}>", declarations(rng));
    let site = rng.u8(..3);
    fields(rng, out, site == 0);
    if name == "e:Batch" {
        *out += &format!("<e:Items{}>", declarations(rng));
        (0..rng.usize(..4)).for_each(|_| element(rng, out, depth - 1));
        *out += "</e:Items>";
    }
    fields(rng, out, site == 1);
    *out += &format!("</{name}>\n");
}

type Values = BTreeMap<&'static str, Vec<String>>;

fn split<'a>(node: Node<'a, 'a>, mut values: Values, out: &mut Vec<(Node<'a, 'a>, Values)>) {
    let named = |name| {
        node.children()
            .filter(move |child| child.has_tag_name(("urn:e", name)))
    };
    for name in ["Site", "Tag"] {
        let text = |child: Node| {
            child
                .children()
                .filter(Node::is_text)
                .filter_map(|text| text.text())
                .collect::<String>()
        };
        let own: Vec<String> = named(name).map(text).collect();
        if own.iter().any(|text| !text.is_empty()) || !own.is_empty() && !values.contains_key(name)
        {
            values.insert(name, own);
        }
    }
    match named("Items").next() {
        Some(items) => items
            .children()
            .filter(Node::is_element)
            .for_each(|child| split(child, values.clone(), out)),
        None => out.push((node, values)),
    }
}

/// Each element's name and the namespaces in scope there.
fn outline(node: Node) -> Vec<String> {
    let describe = |node: Node| {
        let scope: BTreeMap<_, _> = node
            .namespaces()
            .filter(|it| !it.uri().is_empty())
            .map(|it| (it.name(), it.uri()))
            .collect();
        format!(
            "{} {} {scope:?}",
            node.tag_name().namespace().unwrap_or(""),
            node.tag_name().name()
        )
    };
    node.descendants()
        .filter(Node::is_element)
        .map(describe)
        .collect()
}

#[test]
fn splitting_and_matching_agree_with_a_tree() {
    let promote = r#"promote = { Site = "e:Site", Tag = "e:Tag" }"#;
    let ports: String = FILTERS
        .map(|filter| format!("[[send]]\nname = {filter:?}\nfilter = {filter:?}\n"))
        .concat();
    let router = router(&format!(
        r#"namespaces.e = "urn:e"
        properties.Tag.many = true
        message = [{{ root = "e:Batch", body = "e:Items", {promote} }}, {{ root = "e:Item", {promote} }}]
        {ports}"#
    ));
    let mut messages = 0;
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let mut xml = "<e:Batch xmlns:e='urn:e' xmlns:p='urn:p'><e:Items>".to_owned();
        (0..3).for_each(|_| element(rng, &mut xml, 3));
        xml += "</e:Items></e:Batch>";
        let tree = Document::parse(&xml).unwrap();
        let mut expected = Vec::new();
        split(tree.root_element(), Values::new(), &mut expected);

        let seen = route(&router, &xml).unwrap();
        assert_eq!(seen.len(), expected.len(), "{xml}");
        messages += seen.len();
        for (seen, (node, values)) in seen.iter().zip(expected) {
            let joined = values
                .iter()
                .map(|(name, values)| (name.to_string(), values.join("|")));
            assert_eq!(seen.values, joined.collect(), "{xml}");
            assert_eq!(
                outline(Document::parse(seen.text()).unwrap().root_element()),
                outline(node),
                "{xml}"
            );
            let mut context = router.context();
            values
                .iter()
                .for_each(|(name, values)| context.promote_all(name, values).unwrap());
            let matches = |text: &&str| {
                Filter::parse(text, &router.schema(), Compare::Exact)
                    .unwrap()
                    .matches(&context)
            };
            assert!(FILTERS.into_iter().filter(matches).eq(&seen.to), "{xml}");
        }
    }
    assert!(messages > 1000);
}
