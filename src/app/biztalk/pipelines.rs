//! Pipelines: BizTalk's own and those in `.btp` files, with the settings that a port changes.

use ahash::AHashSet;

use super::discover::PipelineFile;
use super::messages::{Messages, Named};
use super::node::{Settings, Tag};
use super::{Notes, listing, unsupported, with_severity};
use crate::app::xsd::source::{stem_key, type_name_key};
use crate::app::{
    FlatFile, Located, Origin, Problem, ProcessingInstructions, ReceiveFormat, ReceivePipeline,
    SendFormat, SendPipeline, Severity,
};
use crate::xml::{Charset, Instructions};

const DEFAULT_PIPELINES: &str = "Microsoft.BizTalk.DefaultPipelines.";
const STANDARD_COMPONENTS: &str = "Microsoft.BizTalk.Component.";

/// One step of a pipeline.
struct Component {
    /// The .NET class, without its assembly.
    class: String,
    settings: Settings,
    origin: Origin,
}

impl Component {
    /// The short name, such as `XmlDasmComp`, if it is one of BizTalk's own.
    fn standard(&self) -> Option<&str> {
        self.class.strip_prefix(STANDARD_COMPONENTS)
    }

    fn unsupported(&self) -> Problem {
        let message = match self.standard() {
            Some("XmlValidator") => {
                "the XML validator is not run: messages are never checked against their XSD"
                    .to_owned()
            }
            _ => format!("the pipeline component `{}` is not run", self.class),
        };
        unsupported(self.origin.clone(), message)
    }
}

/// Turns the pipelines that ports name into their descriptions.
pub(super) struct Pipelines<'a> {
    files: &'a [PipelineFile],
    messages: &'a Messages<'a>,
    used: AHashSet<usize>,
}

impl<'a> Pipelines<'a> {
    pub fn new(files: &'a [PipelineFile], messages: &'a Messages<'a>) -> Self {
        Pipelines {
            files,
            messages,
            used: AHashSet::new(),
        }
    }

    /// The receive pipeline called `name`, with a port's changes to its settings in `data`.
    pub fn receive(
        &mut self,
        name: &Located,
        data: Option<Tag>,
        notes: &mut Notes,
    ) -> ReceivePipeline {
        match self.components(name, data) {
            Ok(components) => self.receive_from(&components, notes),
            Err(problem) => ReceivePipeline {
                unsupported: vec![problem],
                ..ReceivePipeline::default()
            },
        }
    }

    /// As [`Pipelines::receive`], for a send pipeline.
    pub fn send(&mut self, name: &Located, data: Option<Tag>, notes: &mut Notes) -> SendPipeline {
        match self.components(name, data) {
            Ok(components) => self.send_from(&components, notes),
            Err(problem) => SendPipeline {
                unsupported: vec![problem],
                ..SendPipeline::default()
            },
        }
    }

    /// Reports on the pipelines that no port uses, which an orchestration may still call.
    pub fn report_unused(&self, notes: &mut Notes) {
        for (_, file) in self
            .files
            .iter()
            .enumerate()
            .filter(|(index, _)| !self.used.contains(index))
        {
            let components = components_in(file);
            let policy = file.source.root().attribute("PolicyFilePath").unwrap_or("");
            let lacking = if policy.contains("Transmit") {
                self.send_from(&components, notes).unsupported
            } else {
                self.receive_from(&components, notes).unsupported
            };
            for mut problem in lacking {
                problem.message += " (no port uses this pipeline)";
                notes.push(problem);
            }
        }
    }

    fn components(&mut self, name: &Located, data: Option<Tag>) -> Result<Vec<Component>, Problem> {
        let standard = |class| {
            let class = format!("{STANDARD_COMPONENTS}{class}");
            vec![Component {
                class,
                settings: Settings::default(),
                origin: name.origin.clone(),
            }]
        };
        let mut components = match name.strip_prefix(DEFAULT_PIPELINES) {
            Some("XMLReceive") => standard("XmlDasmComp"),
            Some("XMLTransmit") => standard("XmlAsmComp"),
            Some("PassThruReceive" | "PassThruTransmit") => return Ok(Vec::new()),
            _ => components_in(self.file(name)?),
        };
        let Some(data) = data else {
            return Ok(components);
        };
        let applied = data.embedded(|root| {
            // The data keeps components that the pipeline no longer has, and lists repeated ones in order.
            let mut untouched: Vec<&mut Component> = components.iter_mut().collect();
            for change in root
                .descendants()
                .filter(|node| node.has_tag_name("Component"))
            {
                let class = class_of(change.attribute("Name").unwrap_or(""));
                let Some(place) = untouched
                    .iter()
                    .position(|component| component.class == class)
                else {
                    continue;
                };
                let component = untouched.remove(place);
                for bag in change
                    .children()
                    .filter(|node| node.has_tag_name("Properties"))
                {
                    component.settings.set_all(bag, &data.origin());
                }
            }
        });
        applied.map_err(|problem| with_severity(problem, Severity::Unsupported))?;
        Ok(components)
    }

    fn file(&mut self, name: &Located) -> Result<&'a PipelineFile, Problem> {
        let (class, files) = (class_of(name), self.files);
        let matching = |test: &dyn Fn(&PipelineFile) -> bool| {
            (0..files.len())
                .filter(|&index| test(&files[index]))
                .collect()
        };
        let mut found: Vec<usize> = matching(&|file| file.type_name.as_deref() == Some(class));
        if found.is_empty() {
            found = matching(&|file| {
                file.type_name.is_none() && stem_key(file.source.path()) == type_name_key(class)
            });
        }
        if let [index] = found[..] {
            self.used.insert(index);
            return Ok(&files[index]);
        }
        if found.is_empty() && !class.starts_with("Microsoft.BizTalk.") {
            found = matching(&|file| file.type_name.is_none());
        }
        let message = match listing(
            found
                .iter()
                .map(|&index| files[index].source.path().display()),
        ) {
            paths if paths.is_empty() => {
                format!("the pipeline `{class}` is not among the imported files")
            }
            paths => format!(
                "no file is known to be the pipeline `{class}`; if it is one of {paths}, import the .btproj that names it"
            ),
        };
        Err(unsupported(name.origin.clone(), message))
    }

    fn receive_from(&self, components: &[Component], notes: &mut Notes) -> ReceivePipeline {
        let mut pipeline = ReceivePipeline {
            format: ReceiveFormat::PassThrough,
            ..ReceivePipeline::default()
        };
        let (mut files, mut xml, mut recoverable) = (Vec::new(), None, Vec::new());
        for component in components {
            match (component.standard(), xml) {
                (Some("XmlDasmComp"), None) => {
                    self.xml_disassembler(component, &mut pipeline, notes);
                    xml = Some(files.len());
                    recoverable.push(pipeline.recoverable);
                }
                (Some("XmlDasmComp"), _) => {
                    let message = "a second XML disassembler is not run";
                    pipeline
                        .unsupported
                        .push(unsupported(component.origin.clone(), message));
                }
                (Some("FFDasmComp"), _) => {
                    match self.flat_disassembler(component, notes) {
                        Ok(file) => files.push(file),
                        Err(problem) => pipeline.unsupported.push(problem),
                    }
                    let flag = component
                        .settings
                        .flag("RecoverableInterchangeProcessing", notes);
                    recoverable.push(flag == Some(true));
                }
                (Some("PartyRes"), _) => {
                    notes.warn(
                        component.origin.clone(),
                        "parties are not resolved, so BTS.SourcePartyID has no value",
                    );
                }
                _ => pipeline.unsupported.push(component.unsupported()),
            }
        }
        if !files.is_empty() {
            pipeline.format = ReceiveFormat::FlatFile { files, xml };
            pipeline.recoverable = !recoverable.contains(&false);
            if !pipeline.recoverable && recoverable.contains(&true) {
                let message = "only some of this pipeline's disassemblers are recoverable, so none is taken to be";
                notes.warn(components[0].origin.clone(), message);
            }
        }
        pipeline
    }

    fn send_from(&self, components: &[Component], notes: &mut Notes) -> SendPipeline {
        let mut pipeline = SendPipeline {
            format: SendFormat::PassThrough,
            ..SendPipeline::default()
        };
        for component in components {
            match component.standard() {
                Some("XmlAsmComp") => self.xml_assembler(component, &mut pipeline, notes),
                Some("FFAsmComp") => {
                    if let Err(problem) = self.flat_assembler(component, &mut pipeline, notes) {
                        pipeline.unsupported.push(problem);
                    }
                }
                _ => pipeline.unsupported.push(component.unsupported()),
            }
        }
        pipeline
    }

    fn xml_disassembler(
        &self,
        Component {
            settings, origin, ..
        }: &Component,
        pipeline: &mut ReceivePipeline,
        notes: &mut Notes,
    ) {
        pipeline.format = ReceiveFormat::Xml;
        pipeline.allow_unknown = settings
            .flag("AllowUnrecognizedMessage", notes)
            .unwrap_or(false);
        pipeline.recoverable = settings
            .flag("RecoverableInterchangeProcessing", notes)
            .unwrap_or(false);
        let mut list = |names, namespaces, envelopes| {
            let list = self.schema_list(settings, names, namespaces, envelopes, notes);
            list.unwrap_or_else(|problem| {
                pipeline.unsupported.push(problem);
                Vec::new()
            })
        };
        pipeline.documents = list("DocumentSpecNames", "DocumentSpecTargetNamespaces", false);
        pipeline.envelopes = list("EnvelopeSpecNames", "EnvelopeSpecTargetNamespaces", true);
        if settings.flag("ValidateDocument", notes) == Some(true) {
            let message =
                "ValidateDocument is set, but messages are never checked against their XSD";
            pipeline
                .unsupported
                .push(unsupported(origin.clone(), message));
        }
        if let Some(setting) = settings
            .get("DtdProcessing")
            .filter(|setting| setting.eq_ignore_ascii_case("Prohibit"))
        {
            let message = "DtdProcessing is Prohibit, but a DOCTYPE that declares no entity is accepted; it is never fetched";
            notes.warn(setting.origin.clone(), message);
        }
    }

    fn xml_assembler(
        &self,
        Component {
            settings, origin, ..
        }: &Component,
        pipeline: &mut SendPipeline,
        notes: &mut Notes,
    ) {
        pipeline.format = SendFormat::Xml;
        pipeline.declaration = Some(settings.flag("AddXmlDeclaration", notes).unwrap_or(true));
        pipeline.bom = settings.flag("PreserveBom", notes).or(Some(true));
        match self.schema_list(
            settings,
            "EnvelopeDocSpecNames",
            "EnvelopeSpecTargetNamespaces",
            true,
            notes,
        ) {
            Ok(envelopes) => pipeline.envelopes = envelopes,
            Err(problem) => pipeline.unsupported.push(problem),
        }
        match target_charset(settings, notes) {
            Ok(charset) => pipeline.charset = charset,
            Err(problem) => pipeline.unsupported.push(problem),
        }
        match self.schema_list(
            settings,
            "DocumentSpecNames",
            "DocumentSpecTargetNamespaces",
            false,
            notes,
        ) {
            Ok(documents) => pipeline.documents = documents,
            Err(problem) => pipeline.unsupported.push(problem),
        }
        let nothing = || Located::new("", origin.clone());
        let text = settings
            .get("XmlAsmProcessingInstructions")
            .cloned()
            .filter(|text| {
                let fault = Instructions::Append(text.value.clone()).check().err();
                pipeline.unsupported.extend(
                    fault
                        .as_ref()
                        .map(|fault| unsupported(text.origin.clone(), fault)),
                );
                fault.is_none()
            });
        pipeline.instructions = match (
            settings.number("ProcessingInstructionsOptions", notes),
            text,
        ) {
            (Some(1_u8), text) => ProcessingInstructions::Replace(text.unwrap_or_else(nothing)),
            (Some(2), _) => ProcessingInstructions::Replace(nothing()),
            (_, Some(text)) => ProcessingInstructions::Append(text),
            (_, None) => ProcessingInstructions::Keep,
        };
    }

    fn flat_disassembler(
        &self,
        Component {
            settings, origin, ..
        }: &Component,
        notes: &mut Notes,
    ) -> Result<FlatFile, Problem> {
        let mut file = self.flat_schemas(settings)?;
        if file.document.is_none() {
            let message =
                "this flat-file disassembler names no document schema; give the port a `flat_file`";
            return Err(unsupported(origin.clone(), message));
        }
        file.preserve_header = settings.flag("PreserveHeader", notes) == Some(true);
        if settings.flag("ValidateDocumentStructure", notes) == Some(true) {
            let message = "ValidateDocumentStructure is set: records and fields are checked against the schema, but values are not checked against their types";
            notes.warn(origin.clone(), message);
        }
        Ok(file)
    }

    fn flat_assembler(
        &self,
        Component { settings, .. }: &Component,
        pipeline: &mut SendPipeline,
        notes: &mut Notes,
    ) -> Result<(), Problem> {
        pipeline.format = SendFormat::FlatFile(Box::new(self.flat_schemas(settings)?));
        pipeline.bom = settings.flag("PreserveBom", notes);
        pipeline.charset = target_charset(settings, notes)?;
        Ok(())
    }

    /// The schemas that a flat-file component names, by their handles.
    fn flat_schemas(&self, settings: &Settings) -> Result<FlatFile, Problem> {
        let schema = |setting| {
            let Some(name) = settings.get(setting).filter(|name| !name.trim().is_empty()) else {
                return Ok(None);
            };
            let lacking = |reason| unsupported(name.origin.clone(), reason);
            let Named::Types(types) = self.messages.named(name, None).map_err(lacking)? else {
                return Ok(None);
            };
            let message = types.into_iter().find(|message| message.flat.is_some());
            let message =
                message.ok_or_else(|| lacking(format!("`{name}` is not a flat-file schema")))?;
            Ok(Some(Located::new(
                message.name.as_ref().unwrap_or(&message.root),
                name.origin.clone(),
            )))
        };
        Ok(FlatFile {
            document: schema("DocumentSpecName")?,
            header: schema("HeaderSpecName")?,
            trailer: schema("TrailerSpecName")?,
            ..FlatFile::default()
        })
    }

    /// The types that the setting `names` lists, by their handles. An empty list means any type.
    ///
    /// A pipeline can do without a document schema as long as one is left, since a message of that
    /// type is unknown to the app. Envelopes go by their order, so all are needed.
    fn schema_list(
        &self,
        settings: &Settings,
        names: &str,
        namespaces: &str,
        envelopes: bool,
        notes: &mut Notes,
    ) -> Result<Vec<Located>, Problem> {
        let Some(names) = settings.get(names) else {
            return Ok(Vec::new());
        };
        // A port that changes the names leaves the namespaces as the pipeline's file has them.
        let namespaces = settings
            .get(namespaces)
            .filter(|list| list.origin.path() == names.origin.path());
        let mut namespaces = namespaces.into_iter().flat_map(|list| list.split('|'));
        let (mut handles, mut missing) = (Vec::new(), Vec::new());
        for name in names.split('|').filter(|name| !name.trim().is_empty()) {
            match self.messages.named(name, namespaces.next()) {
                Ok(Named::Any) => return Ok(Vec::new()),
                Ok(Named::Types(mut types)) => {
                    types.retain(|message| !envelopes || message.body.is_some());
                    if types.is_empty() {
                        missing.push(format!(
                            "`{name}` is listed as an envelope, but has no body_xpath"
                        ));
                    }
                    let named = types
                        .into_iter()
                        .map(|message| message.name.as_ref().unwrap_or(&message.root));
                    handles.extend(named.map(|handle| Located::new(handle, names.origin.clone())));
                }
                Err(reason) => missing.push(reason),
            }
        }
        if !missing.is_empty() && (envelopes || handles.is_empty()) {
            return Err(unsupported(names.origin.clone(), missing.join("; ")));
        }
        missing
            .into_iter()
            .for_each(|reason| notes.warn(names.origin.clone(), reason));
        Ok(handles)
    }
}

fn class_of(name: &str) -> &str {
    name.split(',').next().unwrap_or(name).trim()
}

fn components_in(file: &PipelineFile) -> Vec<Component> {
    let components = Tag::root(&file.source)
        .descendants("Components")
        .flat_map(|list| list.children("Component"));
    let read = |component: Tag| {
        let mut settings = Settings::default();
        for property in component.list("Properties", "Property") {
            settings.set(property.name(), property.text("Value").unwrap_or_default());
        }
        let name = component
            .text("Name")
            .unwrap_or_else(|| Located::new("", component.origin()));
        Component {
            class: class_of(&name).to_owned(),
            settings,
            origin: name.origin,
        }
    };
    components.map(read).collect()
}

/// The label of the encoding that an assembler is set to write.
fn target_charset(settings: &Settings, notes: &mut Notes) -> Result<Option<Located>, Problem> {
    let Some(name) = settings
        .get("TargetCharset")
        .filter(|name| !name.eq_ignore_ascii_case("(None)"))
    else {
        return Ok(None);
    };
    let by_code_page = settings
        .number("TargetCodePage", notes)
        .map(|page: u32| match page {
            65001 => "utf-8".to_owned(),
            1200 => "utf-16le".to_owned(),
            1201 => "utf-16be".to_owned(),
            28591..=28606 => format!("iso-8859-{}", page - 28590),
            _ => format!("windows-{page}"),
        });
    let label = [name.value.clone()]
        .into_iter()
        .chain(by_code_page)
        .find(|label| label.parse::<Charset>().is_ok());
    let unknown = || {
        unsupported(
            name.origin.clone(),
            format!("the character set `{name}` cannot be written"),
        )
    };
    label
        .map(|label| Some(Located::new(label, name.origin.clone())))
        .ok_or_else(unknown)
}
