//! Writes small BizTalk projects.

use std::fs;
use std::path::PathBuf;

use sortyard::{LoadError, Router};
use tempfile::TempDir;

pub struct Project(TempDir);

impl Project {
    pub fn new() -> Project {
        Project(tempfile::tempdir().unwrap())
    }

    /// `urn:o#Order`, whose `State` and `Total` are promoted.
    pub fn with_orders() -> Project {
        let promotions = [
            promotion("p:State", "Order/State"),
            promotion("p:Total", "Order/Total"),
        ]
        .concat();
        let fields = field("State", "string") + &field("Total", "int");
        Project::new()
            .file("Props.xsd", property_schema("urn:p", &fields))
            .file(
                "Order.xsd",
                schema("", &root("Order", &promoted(&promotions), &fields)),
            )
    }

    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Project {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn try_load(&self) -> Result<Router, LoadError> {
        Router::load(self.0.path())
    }

    #[track_caller]
    pub fn load(&self) -> Router {
        self.try_load().unwrap()
    }

    /// The messages of the load's errors.
    #[track_caller]
    pub fn errors(&self) -> String {
        let error = self.try_load().unwrap_err();
        error
            .problems()
            .iter()
            .map(|problem| format!("{}: {}\n", problem.origin, problem.message))
            .collect()
    }
}

pub fn utf16(text: &str) -> Vec<u8> {
    "\u{feff}"
        .encode_utf16()
        .chain(text.encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect()
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('"', "&quot;")
}

pub fn order(state: &str, total: u32) -> String {
    format!("<o:Order xmlns:o='urn:o'><State>{state}</State><Total>{total}</Total></o:Order>")
}

pub fn schema_in(namespace: &str, notes: &str, body: &str) -> String {
    format!(
        "<xs:schema xmlns:xs='http://www.w3.org/2001/XMLSchema' xmlns:b='http://schemas.microsoft.com/BizTalk/2003' \
         xmlns='{namespace}' xmlns:p='urn:p' targetNamespace='{namespace}'>{}{body}</xs:schema>",
        annotation(notes)
    )
}

/// A schema in `urn:o`, with `p` bound to `urn:p`.
pub fn schema(notes: &str, body: &str) -> String {
    schema_in("urn:o", notes, body)
}

pub fn property_schema(namespace: &str, body: &str) -> String {
    schema_in(namespace, "<b:schemaInfo schema_type='property'/>", body)
}

pub fn annotation(notes: &str) -> String {
    if notes.is_empty() {
        String::new()
    } else {
        format!("<xs:annotation><xs:appinfo>{notes}</xs:appinfo></xs:annotation>")
    }
}

pub fn root(name: &str, notes: &str, sequence: &str) -> String {
    let notes = annotation(notes);
    format!(
        "<xs:element name='{name}'>{notes}<xs:complexType><xs:sequence>{sequence}</xs:sequence></xs:complexType></xs:element>"
    )
}

pub fn field(name: &str, kind: &str) -> String {
    format!("<xs:element name='{name}' type='xs:{kind}'/>")
}

pub fn xpath(steps: &str) -> String {
    steps
        .split('/')
        .map(|name| format!("/*[local-name()='{name}']"))
        .collect()
}

pub fn promotion(property: &str, steps: &str) -> String {
    format!("<b:property name='{property}' xpath=\"{}\"/>", xpath(steps))
}

pub fn promoted(promotions: &str) -> String {
    format!("<b:properties>{promotions}</b:properties>")
}

/// A project file that gives each file a .NET namespace and type name.
pub fn btproj<'a>(items: impl IntoIterator<Item = (&'a str, &'a str, &'a str)>) -> String {
    let item = |(file, namespace, name): (&str, &str, &str)| {
        let kind = if file.ends_with(".btp") {
            "Pipeline"
        } else {
            "Schema"
        };
        format!(
            "<{kind} Include='{file}'><TypeName>{name}</TypeName><Namespace>{namespace}</Namespace></{kind}>"
        )
    };
    let items: String = items.into_iter().map(item).collect();
    format!(
        "<Project xmlns='http://schemas.microsoft.com/developer/msbuild/2003'><ItemGroup>{items}</ItemGroup></Project>"
    )
}

pub fn binding(receive_ports: &str, send_ports: &str, rest: &str) -> String {
    format!(
        "<BindingInfo><SendPortCollection>{send_ports}</SendPortCollection>\
         <ReceivePortCollection>{receive_ports}</ReceivePortCollection>{rest}</BindingInfo>"
    )
}

pub const XML_RECEIVE: &str = "Microsoft.BizTalk.DefaultPipelines.XMLReceive";

pub fn receive_port(name: &str, pipeline: &str, in_location: &str, in_port: &str) -> String {
    format!(
        r"<ReceivePort Name='{name}'><ReceiveLocations><ReceiveLocation Name='{name}_FILE'><Address>C:\In\*.xml</Address>
          <ReceiveLocationTransportType Name='FILE'/><ReceivePipeline Name='{pipeline}'/>{in_location}
          </ReceiveLocation></ReceiveLocations>{in_port}</ReceivePort>"
    )
}

pub fn send_port(name: &str, inside: &str) -> String {
    format!("<SendPort Name='{name}'>{inside}</SendPort>")
}

/// A `Filter` element as BizTalk exports it: escaped, and declaring an encoding that it is not in.
pub fn filter(groups: &[&[(&str, u8, &str)]]) -> String {
    let statement = |&(property, operator, value): &(&str, u8, &str)| {
        format!(
            "<Statement Property='{property}' Operator='{operator}' Value=\"{}\"/>",
            escape(value)
        )
    };
    let groups = groups.iter().map(|group| {
        format!(
            "<Group>{}</Group>",
            group.iter().map(statement).collect::<String>()
        )
    });
    let document = format!(
        "\n  <?xml version='1.0' encoding='utf-16'?>\n<Filter>{}</Filter>",
        groups.collect::<String>()
    );
    format!("<Filter>{}</Filter>", escape(&document))
}

/// A `.btp` file of components, each with its class and settings.
pub fn pipeline(policy: &str, components: &[(&str, &[(&str, &str)])]) -> Vec<u8> {
    let component = |(class, settings): &(&str, &[(&str, &str)])| {
        let settings = settings.iter().map(|(name, value)| {
            format!(
                "<Property Name='{name}'><Value>{}</Value></Property>",
                escape(value)
            )
        });
        format!(
            "<Component><Name>{class}</Name><Properties>{}</Properties></Component>",
            settings.collect::<String>()
        )
    };
    let components: String = components.iter().map(component).collect();
    utf16(&format!(
        "<Document PolicyFilePath='BTS{policy}Policy.xml'><Stages><Stage><Components>{components}</Components></Stage></Stages></Document>"
    ))
}
