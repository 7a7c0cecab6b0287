//! Reads the ports of the app file. One with the name of an imported port overrides just the keys
//! that it gives.

use ahash::AHashMap;
use serde::Deserialize;

use super::table::{Item, Table};
use super::{
    App, Destination, FlatFile, Located, ProcessingInstructions, ReceiveFormat, ReceiveLocation,
    ReceivePipeline, ReceivePort, SendFormat, SendGroup, SendPipeline, SendPort,
};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Pipeline {
    Xml,
    PassThrough,
    FlatFile,
}

pub(super) fn read(top: &mut Table<'_>, app: &mut App) {
    let everywhere = (app.trusted, app.allow_unknown);
    merge(
        top.tables("receive"),
        &mut app.receive_ports,
        |port| &port.name,
        ReceivePort::new,
        |table, port| read_receive(table, port, everywhere),
    );
    merge(
        top.tables("send"),
        &mut app.send_ports,
        |port| &port.name,
        SendPort::new,
        read_send,
    );
    let new_group = |name| SendGroup {
        name,
        ..SendGroup::default()
    };
    merge(
        top.tables("group"),
        &mut app.send_groups,
        |group| &group.name,
        new_group,
        read_group,
    );
}

/// Applies each table to the imported item of its name, or else to a new one.
fn merge<T>(
    tables: Vec<Table<'_>>,
    items: &mut Vec<T>,
    name_of: impl Fn(&T) -> &Located,
    new: impl Fn(Located) -> T,
    read: impl Fn(&mut Table<'_>, &mut T),
) {
    let names = items.iter().map(|item| name_of(item).value.clone());
    let mut imported: AHashMap<String, usize> = names.zip(0..).collect();
    for mut table in tables {
        let name = table.required("name");
        let at = imported.remove(&name.value).unwrap_or_else(|| {
            items.push(new(name));
            items.len() - 1
        });
        read(&mut table, &mut items[at]);
    }
}

/// A setting that the top level may have turned on for every port, and none can then turn off.
fn read_switch(table: &mut Table<'_>, key: &'static str, everywhere: bool) -> Option<bool> {
    let item = table.take(key)?;
    match item.read()? {
        false if everywhere => item.refuse(format!(
            "`{key} = true` at the top of the file holds for this port too; move it to the ports that need it"
        )),
        on => Some(on),
    }
}

fn read_receive(
    table: &mut Table<'_>,
    port: &mut ReceivePort,
    (all_trusted, all_allow_unknown): (bool, bool),
) {
    match table.take("from") {
        Some(item) if item.is_table() => {
            for (name, address) in item.table().map(Table::into_entries).unwrap_or_default() {
                let Some(address) = address.text() else {
                    continue;
                };
                let location = ReceiveLocation::new(name.value, address);
                match port
                    .locations
                    .iter_mut()
                    .find(|old| old.name == location.name)
                {
                    Some(old) => {
                        *old = ReceiveLocation {
                            pipeline: old.pipeline.take(),
                            enabled: old.enabled,
                            ..location
                        }
                    }
                    None => port.locations.push(location),
                }
            }
        }
        Some(item) => {
            let location = item
                .text()
                .map(|address| ReceiveLocation::new(port.name.value.clone(), address));
            port.locations = location.into_iter().collect();
        }
        None => {}
    }
    if let Some(enabled) = table.get("enabled") {
        port.locations
            .iter_mut()
            .for_each(|location| location.enabled = enabled);
    }
    table.set("route_failed", &mut port.route_failed);
    table.set("two_way", &mut port.two_way);
    port.intake.read(table);

    // Naming a pipeline replaces all that was imported as one: maps, components and settings.
    let (named, files) = read_format(table);
    if let Some(pipeline) = named {
        let format = match pipeline {
            Pipeline::FlatFile => {
                if files.is_empty() {
                    table.refuse::<()>("a flat-file receive port needs `flat_file = { document = \"Schema.xsd\" }`");
                }
                ReceiveFormat::FlatFile { files, xml: None }
            }
            Pipeline::Xml => ReceiveFormat::Xml,
            Pipeline::PassThrough => ReceiveFormat::PassThrough,
        };
        port.pipeline = ReceivePipeline {
            format,
            ..ReceivePipeline::default()
        };
        port.locations
            .iter_mut()
            .for_each(|location| location.pipeline = None);
    }
    let (recoverable, trusted, allow_unknown) = (
        table.get("recoverable"),
        read_switch(table, "trusted", all_trusted),
        read_switch(table, "allow_unknown", all_allow_unknown),
    );
    let (documents, envelopes) = (table.texts("documents"), table.texts("envelopes"));
    let own = port
        .locations
        .iter_mut()
        .filter_map(|location| location.pipeline.as_mut());
    for pipeline in own.chain([&mut port.pipeline]) {
        pipeline.recoverable = recoverable.unwrap_or(pipeline.recoverable);
        pipeline.trusted = trusted.unwrap_or(pipeline.trusted);
        pipeline.allow_unknown = allow_unknown.unwrap_or(pipeline.allow_unknown);
        if let Some(documents) = &documents {
            pipeline.documents.clone_from(documents);
        }
        if let Some(envelopes) = &envelopes {
            pipeline.envelopes.clone_from(envelopes);
        }
    }
}

/// The pipeline that a port names, which `flat_file` implies, and the kinds of flat file.
fn read_format(table: &mut Table<'_>) -> (Option<Pipeline>, Vec<FlatFile>) {
    let files: Vec<_> = table
        .take("flat_file")
        .into_iter()
        .flat_map(Item::list)
        .filter_map(read_flat_file)
        .collect();
    let named = match table.get("pipeline") {
        named if files.is_empty() => named,
        None | Some(Pipeline::FlatFile) => Some(Pipeline::FlatFile),
        Some(_) => {
            table.refuse("`flat_file` goes with `pipeline = \"flat-file\"`, or with no `pipeline`")
        }
    };
    (named, files)
}

fn read_flat_file(item: Item<'_>) -> Option<FlatFile> {
    if !item.is_table() {
        return item.text().map(FlatFile::new);
    }
    let mut table = item.table()?;
    Some(FlatFile {
        document: table.text("document"),
        header: table.text("header"),
        trailer: table.text("trailer"),
        preserve_header: table.get("preserve_header").unwrap_or(false),
        charset: table.text("charset"),
    })
}

fn read_send(table: &mut Table<'_>, port: &mut SendPort) {
    port.filter = table.text("filter").or(port.filter.take());
    table.set("compare", &mut port.compare);
    read_send_pipeline(table, &mut port.pipeline);
    table.set("dynamic", &mut port.dynamic);
    if let Some(allow) = table.texts("allow") {
        port.allow = allow;
        port.to.get_or_insert_with(|| Destination::new(""));
    }
    read_destination(table, &mut port.to);
    if let Some(mut backup) = table.take("backup").and_then(Item::table) {
        read_destination(&mut backup, &mut port.backup);
    }
    table.set("two_way", &mut port.two_way);
    table.set("enabled", &mut port.enabled);
    table.set("ordered", &mut port.ordered);
    table.set("stop_on_failure", &mut port.stop_on_failure);
    table.set("route_failed", &mut port.route_failed);
    if let Some(item) = table.take("priority") {
        let priority = item.read().and_then(|priority| match priority {
            1..=10 => Some(priority),
            _ => item.refuse("a priority runs from 1, which goes first, to 10"),
        });
        port.priority = priority.unwrap_or(port.priority);
    }
}

fn read_send_pipeline(table: &mut Table<'_>, pipeline: &mut SendPipeline) {
    let (named, mut files) = read_format(table);
    if files.len() > 1 {
        table.refuse::<()>("a send port takes one `flat_file`; leave out its `document` to go by each message's type");
    }
    if let Some(named) = named {
        let format = match named {
            Pipeline::FlatFile => SendFormat::FlatFile(Box::new(files.pop().unwrap_or_default())),
            Pipeline::Xml => SendFormat::Xml,
            Pipeline::PassThrough => SendFormat::PassThrough,
        };
        *pipeline = SendPipeline {
            format,
            ..SendPipeline::default()
        };
    }
    if let Some(envelopes) = table.texts("envelope") {
        pipeline.envelopes = envelopes;
    }
    pipeline.declaration = table.get("declaration").or(pipeline.declaration);
    pipeline.bom = table.get("bom").or(pipeline.bom);
    pipeline.charset = table.text("charset").or(pipeline.charset.take());
    match (
        table.text("append_instructions"),
        table.text("replace_instructions"),
    ) {
        (Some(_), Some(second)) => {
            table.report(
                second.error("give `append_instructions` or `replace_instructions`, not both"),
            );
        }
        (Some(text), None) => pipeline.instructions = ProcessingInstructions::Append(text),
        (None, Some(text)) => pipeline.instructions = ProcessingInstructions::Replace(text),
        (None, None) => {}
    }
}

fn read_destination(table: &mut Table<'_>, destination: &mut Option<Destination>) {
    let address = table.text("to");
    let addressed = address.is_some() || destination.is_some();
    let mut to = destination.take().unwrap_or_else(|| Destination::new(""));
    if let Some(address) = address {
        (to.address, to.unsupported) = (address, None);
    }
    table.set("retries", &mut to.retries);
    table.set("copy_mode", &mut to.copy_mode);
    to.retry_interval = table
        .take("retry_interval")
        .and_then(|item| item.duration())
        .or(to.retry_interval);
    to.timeout = table
        .take("timeout")
        .and_then(|item| item.duration())
        .or(to.timeout);
    to.content_type = table.get("content_type").or(to.content_type);
    table.set("concurrency", &mut to.concurrency);
    to.token = table.text("token").or(to.token);
    to.ca = super::hosting::path(table, "ca").or(to.ca);
    *destination = addressed.then_some(to);
}

fn read_group(table: &mut Table<'_>, group: &mut SendGroup) {
    group.filter = table.text("filter").or(group.filter.take());
    table.set("compare", &mut group.compare);
    if let Some(ports) = table.texts("ports") {
        group.ports = ports;
    }
}
