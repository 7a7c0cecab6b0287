//! The ports and groups of a binding file.

use super::bindings::Bindings;
use super::node::{self, Tag};
use super::pipelines::Pipelines;
use super::properties::Properties;
use super::{Notes, filter, transports, unsupported};
use crate::app::{
    App, Located, Problem, ReceivePipeline, ReceivePort, SendGroup, SendPipeline, SendPort,
};
use crate::filter::Compare;

pub(super) struct PortReader<'r, 'a> {
    pub properties: &'r mut Properties,
    pub pipelines: &'r mut Pipelines<'a>,
    pub notes: &'r mut Notes,
}

impl PortReader<'_, '_> {
    pub fn read(mut self, bindings: &Bindings, app: &mut App) {
        app.receive_ports.extend(
            bindings
                .all("ReceivePort")
                .map(|port| self.receive_port(port)),
        );
        app.send_ports
            .extend(bindings.all("SendPort").map(|port| self.send_port(port)));
        app.send_groups.extend(
            bindings
                .all("DistributionList")
                .map(|group| self.group(group, bindings)),
        );
    }

    fn receive_port(&mut self, tag: Tag) -> ReceivePort {
        let mut port = ReceivePort::new(name(tag));
        port.two_way = self.attribute_flag(tag, "IsTwoWay").unwrap_or(false);
        port.route_failed = tag.flag("RouteFailedMessage", self.notes).unwrap_or(false);
        let mut needs: Vec<Problem> = maps(tag, "Transforms").collect();
        if let Some(setting) = tag
            .text("Authentication")
            .filter(|setting| setting.value != "0")
        {
            needs.push(unsupported(
                setting.origin,
                "the port takes messages only from known parties, and parties are not resolved",
            ));
        }
        maps(tag, "OutboundTransforms").for_each(|map| self.notes.push(map));

        // Input that comes by no location, as from the command line, is read as the primary one reads it.
        let mut locations: Vec<Tag> = tag.list("ReceiveLocations", "ReceiveLocation").collect();
        locations.sort_by_cached_key(|location| location.flag("Primary", self.notes) != Some(true));
        let setup = |location: Tag| {
            let data = location
                .child("ReceivePipelineData")
                .map(|data| location.source.origin().text()[data.node.range()].to_owned());
            (
                pipeline_name(location, "ReceivePipeline").map(|name| name.value),
                data,
            )
        };
        port.pipeline = self.receive_pipeline(locations.first().copied().unwrap_or(tag), &needs);
        for &location in &locations {
            let mut described = transports::location(location, self.notes);
            if setup(location) != setup(locations[0]) {
                described.pipeline = Some(self.receive_pipeline(location, &needs));
            }
            let response = self.send_pipeline(location, "SendPipeline");
            response
                .unsupported
                .into_iter()
                .for_each(|problem| self.notes.push(problem));
            port.locations.push(described);
        }
        port
    }

    fn send_port(&mut self, tag: Tag) -> SendPort {
        let mut port = SendPort::new(name(tag));
        port.compare = Compare::Sql;
        match filter::of_binding(
            tag,
            &format!("the send port `{}`", port.name),
            self.properties,
            self.notes,
        ) {
            Ok(filter) => port.filter = filter,
            Err(problem) => port.unreadable_filter = Some(problem),
        }
        port.pipeline = self.send_pipeline(tag, "TransmitPipeline");
        port.pipeline.unsupported.extend(maps(tag, "Transforms"));
        if let Some(certificate) = tag.child("EncryptionCert").filter(|it| {
            it.node
                .attribute("ThumbPrint")
                .is_some_and(|print| !print.is_empty())
        }) {
            self.notes.unsupported(
                certificate.origin(),
                "the port's encryption certificate is not used",
            );
        }
        let response =
            self.receive_pipeline(tag, &maps(tag, "InboundTransforms").collect::<Vec<_>>());
        response
            .unsupported
            .into_iter()
            .for_each(|problem| self.notes.push(problem));

        port.dynamic = self.attribute_flag(tag, "IsStatic") == Some(false);
        port.two_way = self.attribute_flag(tag, "IsTwoWay").unwrap_or(false);
        let primary = tag.child("PrimaryTransport");
        port.to = primary
            .filter(|_| !port.dynamic)
            .and_then(|transport| transports::destination(transport, self.notes));
        port.backup = tag
            .child("SecondaryTransport")
            .and_then(|transport| transports::destination(transport, self.notes));
        port.ordered = [Some(tag), primary]
            .into_iter()
            .flatten()
            .any(|it| it.flag("OrderedDelivery", self.notes) == Some(true));
        port.stop_on_failure = tag
            .flag("StopSendingOnFailure", self.notes)
            .unwrap_or(false);
        port.route_failed = tag.flag("RouteFailedMessage", self.notes).unwrap_or(false);
        port.priority = tag
            .number("Priority", self.notes)
            .filter(|priority| (1..=10).contains(priority))
            .unwrap_or(port.priority);
        port
    }

    fn group(&mut self, tag: Tag, bindings: &Bindings) -> SendGroup {
        let name = name(tag);
        let filter = filter::of_binding(
            tag,
            &format!("the send port group `{name}`"),
            self.properties,
            self.notes,
        );
        let (ports, absent): (Vec<Located>, _) = tag
            .list("SendPorts", "SendPortRef")
            .map(self::name)
            .partition(|port| bindings.get("SendPort", port).is_some());
        for port in absent {
            let message = format!(
                "the group `{name}` delivers nothing to `{port}`, which no imported binding file defines"
            );
            self.notes.warn(port.origin, message);
        }
        SendGroup {
            name,
            unreadable_filter: filter.as_ref().err().cloned(),
            filter: filter.ok().flatten(),
            compare: Compare::Sql,
            ports,
        }
    }

    fn receive_pipeline(&mut self, owner: Tag, needs: &[Problem]) -> ReceivePipeline {
        let data = owner.child("ReceivePipelineData");
        let named = pipeline_name(owner, "ReceivePipeline")
            .map(|name| self.pipelines.receive(&name, data, self.notes));
        let mut pipeline = named.unwrap_or_default();
        pipeline.unsupported.extend_from_slice(needs);
        pipeline
    }

    fn send_pipeline(&mut self, owner: Tag, reference: &str) -> SendPipeline {
        let data = owner.child("SendPipelineData");
        pipeline_name(owner, reference)
            .map(|name| self.pipelines.send(&name, data, self.notes))
            .unwrap_or_default()
    }

    fn attribute_flag(&mut self, tag: Tag, name: &str) -> Option<bool> {
        node::flag(&tag.source.attribute(tag.node, name)?, self.notes)
    }
}

fn name(tag: Tag) -> Located {
    tag.source
        .attribute(tag.node, "Name")
        .unwrap_or_else(|| Located::new("", tag.origin()))
}

/// The .NET name of a pipeline. BizTalk 2004 wrote it whole only in `Assembly:Version:Name`.
fn pipeline_name(owner: Tag, reference: &str) -> Option<Located> {
    let name = owner.reference(reference)?;
    let qualified = owner.child(reference)?.node.attribute("FullyQualifiedName");
    let whole = qualified
        .and_then(|text| text.rsplit(':').next())
        .filter(|_| !name.contains('.'));
    Some(Located::new(whole.unwrap_or(&name), name.origin.clone()))
}

fn maps<'a>(port: Tag<'a>, list: &'a str) -> impl Iterator<Item = Problem> {
    port.list(list, "Transform").map(move |map| {
        let name = map.node.attribute("FullName").unwrap_or("");
        unsupported(map.origin(), format!("the map `{name}` is not run"))
    })
}
