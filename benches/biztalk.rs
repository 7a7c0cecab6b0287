//! Loads generated BizTalk projects, and routes with one beside the same app written in TOML.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use sortyard::Router;
use tempfile::TempDir;

#[allow(dead_code)]
#[path = "../tests/biztalk/project.rs"]
mod project;
use project::*;

const RECORDS: usize = 8;
const FIELDS: usize = 10;
const REGIONS: [&str; 4] = ["north", "south", "east", "west"];

/// A project of `count` UTF-16 schemas that import a shared one, each with three promotions and a send
/// port; and beside it `app.toml`, which says the same.
fn write_project(count: usize) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    };
    let header = field("Region", "string") + &field("Total", "decimal") + &field("Id", "int");
    write(
        "Schemas/Props.xsd",
        &utf16(&property_schema("urn:p", &header)),
    );
    let shared = format!(
        "<xs:complexType name='Header'><xs:sequence>{header}</xs:sequence></xs:complexType>"
    );
    write("Common.xsd", &utf16(&schema_in("urn:common", "", &shared)));

    let mut toml = "[properties]\nTotal = 'decimal'\nId = 'int'\n[[receive]]\nname = 'in'\nfrom = 'file:C:\\In\\*.xml'\n".to_owned();
    let (mut ports, mut names) = (String::new(), Vec::new());
    for n in 0..count {
        let noted = |name: String| {
            format!(
                "\n      <xs:element name='{name}' type='xs:string'>{}</xs:element>",
                annotation("<b:fieldInfo notes='text'/>")
            )
        };
        let records: String = (0..RECORDS)
            .map(|r| {
                root(
                    &format!("Record{r}"),
                    "",
                    &(0..FIELDS)
                        .map(|f| noted(format!("Field{f}")))
                        .collect::<String>(),
                )
            })
            .collect();
        let step = |name: &str, namespace: &str| {
            format!("/*[local-name()='{name}' and namespace-uri()='{namespace}']")
        };
        let promotions = ["Region", "Total", "Id"].map(|name| {
            let path = step("Doc", &format!("urn:t{n}")) + &step("Header", "") + &step(name, "");
            format!("<b:property name='p:{name}' xpath=\"{path}\"/>")
        });
        let body = root(
            "Doc",
            &promoted(&promotions.concat()),
            &format!("<xs:element name='Header' type='c:Header' xmlns:c='urn:common'/>{records}"),
        );
        let imports =
            r"<b:imports><b:namespace prefix='p' uri='urn:p' location='.\props.xsd'/></b:imports>";
        let body =
            format!(r"<xs:import namespace='urn:common' schemaLocation='..\Common.xsd'/>{body}");
        names.push((format!("Schemas/T{n}.xsd"), format!("T{n}")));
        write(
            &names[n].0,
            &utf16(&schema_in(&format!("urn:t{n}"), imports, &body)),
        );

        let kind = format!("urn:t{n}#Doc");
        ports += &send_port(
            &format!("p{n}"),
            &filter(&[&[
                ("BTS.MessageType", 0, &kind),
                ("Acme.Region", 5, "north"),
                ("Acme.Total", 3, "100"),
            ]]),
        );
        writeln!(
            toml,
            "[[message]]\nroot = '{kind}'\npromote = {{ Region = 'Header/Region', Total = 'Header/Total', Id = 'Header/Id' }}\n\
             [[send]]\nname = 'p{n}'\ncompare = 'sql'\nfilter = \"BTS.MessageType == '{kind}' and Region != 'north' and Total > 100\""
        )
        .unwrap();
    }
    let items = names
        .iter()
        .map(|(file, name)| (file.as_str(), "Acme", name.as_str()));
    write(
        "Acme.btproj",
        btproj(items.chain([("Schemas/Props.xsd", "Acme", "Props")])).as_bytes(),
    );
    write(
        "Bindings.xml",
        binding(&receive_port("in", XML_RECEIVE, "", ""), &ports, "").as_bytes(),
    );
    write("app.toml", toml.as_bytes());
    folder
}

fn load(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("biztalk");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    group
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(2));
    for count in [100, 1_000, 10_000] {
        let project = std::cell::LazyCell::new(|| write_project(count));
        group.bench_function(format!("load/{count}"), |bencher| {
            let folder = project.path();
            bencher.iter(|| assert_eq!(Router::load(folder).unwrap().app().messages.len(), count));
        });
        group.bench_function(format!("check/{count}"), |bencher| {
            let router = Router::load(project.path()).unwrap();
            bencher.iter(|| {
                assert!(
                    router
                        .check()
                        .subscriptions
                        .iter()
                        .all(|it| it.types.len() == 1)
                )
            });
        });
    }
}

fn route(criterion: &mut Criterion) {
    const TYPES: usize = 1_000;
    let mut random = fastrand::Rng::with_seed(5);
    let mut expected = 0;
    let mut message = |id| {
        let (n, region, total) = (
            random.usize(..TYPES),
            REGIONS[random.usize(..4)],
            random.u32(..400),
        );
        expected += usize::from(region != "north" && total > 100);
        let fields: String = (0..FIELDS)
            .map(|f| format!("<Field{f}>{}</Field{f}>", random.u32(..)))
            .collect();
        let records: String = (0..3)
            .map(|r| format!("<Record{r}>{fields}</Record{r}>"))
            .collect();
        format!(
            "<t:Doc xmlns:t='urn:t{n}'><Header><Region>{region}</Region><Total>{total}</Total><Id>{id}</Id></Header>{records}</t:Doc>"
        )
    };
    let messages: Vec<String> = (0..4_000).map(&mut message).collect();
    let project = std::cell::LazyCell::new(|| write_project(TYPES));
    let mut group = criterion.benchmark_group("biztalk");
    group.throughput(Throughput::Elements(messages.len() as u64));
    group
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2));
    for (name, app) in [("imported", Path::new("")), ("toml", Path::new("app.toml"))] {
        let router = std::cell::LazyCell::new(|| Router::load(project.path().join(app)).unwrap());
        group.bench_function(format!("route/{name}"), |bencher| {
            let mut worker = router.worker();
            bencher.iter(|| {
                let routed = messages.iter().filter(|xml| {
                    worker
                        .route(xml.as_bytes())
                        .unwrap()
                        .all(|it| it.is_routed())
                });
                assert_eq!(routed.count(), expected);
            });
        });
    }
}

criterion_group!(benches, load, route);
criterion_main!(benches);
