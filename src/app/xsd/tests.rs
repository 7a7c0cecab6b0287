use std::fs;

use super::*;

/// Opens the first of some schemas, each given as its file name, attributes and body.
pub(crate) fn open(files: &[(&str, &str, &str)]) -> Schemas {
    let folder = tempfile::tempdir().unwrap();
    for (name, attributes, body) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(
            path,
            format!(
                "<xs:schema xmlns:xs='{XS}' xmlns:b='{BIZTALK}' {attributes}>{body}</xs:schema>"
            ),
        )
        .unwrap();
    }
    Schemas::open(&folder.path().join(files[0].0)).unwrap()
}

fn outline(particle: Particle) -> String {
    let all = |particles: Vec<Particle>| {
        particles
            .into_iter()
            .map(outline)
            .collect::<Vec<_>>()
            .join(" ")
    };
    let text = match particle {
        Particle::Any(_) => "any".to_owned(),
        Particle::Group(group) => format!(
            "{:?}({})",
            group.compositor(),
            all(group.particles().unwrap())
        ),
        Particle::Element(element) => {
            let content = element.content().unwrap();
            let attributes: String = content
                .attributes
                .iter()
                .map(|it| format!("@{} ", it.name()))
                .collect();
            let inner = content
                .value
                .map_or(all(content.particles), |value| value.base.to_owned());
            format!(
                "{}#{}[{attributes}{inner}]",
                element.namespace(),
                element.name()
            )
        }
    };
    if particle.occurs().repeats() {
        text + "*"
    } else {
        text
    }
}

fn first_root(schemas: &Schemas) -> Element<'_> {
    schemas.first().roots()[0]
}

#[test]
fn resolves_across_imports_includes_groups_and_extensions() {
    let schemas = open(&[
        (
            "App/Order.xsd",
            "targetNamespace='urn:o' xmlns='urn:o' xmlns:c='urn:c'",
            r"<xs:import namespace='urn:c' schemaLocation='..\SHARED\common.XSD'/>
              <xs:include schemaLocation='Acme.Schemas.Parts'/>
              <xs:element name='Order'><xs:complexType><xs:complexContent><xs:extension base='c:Base'>
                <xs:group ref='Lines' maxOccurs='unbounded'/><xs:attribute name='own'/>
              </xs:extension></xs:complexContent></xs:complexType></xs:element>",
        ),
        (
            "Shared/Common.xsd",
            "targetNamespace='urn:c' xmlns='urn:c' elementFormDefault='qualified'",
            "<xs:complexType name='Base'><xs:sequence><xs:element name='Id' type='xs:int'/></xs:sequence>
               <xs:attributeGroup ref='Stamp'/></xs:complexType>
             <xs:attributeGroup name='Stamp'><xs:attribute ref='xml:lang'/></xs:attributeGroup>",
        ),
        (
            "App/Parts.xsd",
            "",
            "<xs:group name='Lines'><xs:choice><xs:element ref='Sku'/><xs:any/></xs:choice></xs:group>
             <xs:element name='Sku' type='xs:token'/>",
        ),
    ]);
    assert_eq!(
        outline(Particle::Element(first_root(&schemas))),
        "urn:o#Order[@lang @own Sequence(urn:c#Id[int]) Choice(urn:o#Sku[token] any)*]"
    );
}

#[test]
fn the_use_of_an_element_overrides_the_annotations_of_its_declaration() {
    let note = |settings| {
        format!("<xs:annotation><xs:appinfo><b:fieldInfo {settings}/></xs:appinfo></xs:annotation>")
    };
    let body = format!(
        "<xs:element name='R'><xs:complexType><xs:all><xs:element ref='F'>{}</xs:element></xs:all></xs:complexType>
         </xs:element><xs:element name='F'>{}</xs:element>",
        note("a='use'"),
        note("a='declaration' b='declaration'")
    );
    let schemas = open(&[("R.xsd", "", &body)]);
    let Particle::Group(group) = first_root(&schemas).content().unwrap().particles[0] else {
        panic!()
    };
    let Particle::Element(field) = group.particles().unwrap()[0] else {
        panic!()
    };
    assert_eq!(field.annotations().get("fieldInfo", "a"), Some("use"));
    assert_eq!(
        field.annotations().get("fieldInfo", "b"),
        Some("declaration")
    );
}

#[test]
fn circles_and_missing_names_are_errors() {
    for (types, expected) in [
        (
            "<xs:simpleType name='T'><xs:restriction base='T'/></xs:simpleType>",
            "derived from itself",
        ),
        (
            "<xs:complexType name='T'><xs:complexContent><xs:extension base='T'/></xs:complexContent></xs:complexType>",
            "derived from itself",
        ),
        ("", "the type `T`"),
    ] {
        let schemas = open(&[(
            "R.xsd",
            "",
            &format!("<xs:element name='R' type='T'/>{types}"),
        )]);
        let problem = first_root(&schemas).content().err().unwrap();
        assert!(problem.message.contains(expected), "{problem}");
    }
}
