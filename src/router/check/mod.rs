//! What an app holds, who subscribes to what, and what in it is doubtful or unsupported.

mod findings;
mod graph;
mod reach;
mod text;

use serde::Serialize;

use super::compile::{find_type, requiring};
use super::{Compiled, Router};
use crate::app::{self, Located, Problem, ReceiveFormat, SendFormat, Severity};
use crate::catalog::MessageType;
use crate::context::Schema;
use crate::context::{public_address, shown_address};
use crate::filter::{Compare, Filter};
use reach::{Reach, Sources};

/// The result of [`Router::check`]. It displays as a page of text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The message types.
    pub types: Vec<TypeReport>,
    /// The receive ports.
    pub receive_ports: Vec<PortReport>,
    /// The send ports, send port groups, convoys and orchestrations; the last two once for each filter.
    pub subscriptions: Vec<SubscriptionReport>,
    /// What is unsupported, then what is doubtful.
    pub problems: Vec<Problem>,
}

/// A message type in a [`Report`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TypeReport {
    /// `namespace#root`.
    pub name: String,
    /// The file and line that declare it.
    pub declared: String,
    /// For an envelope, the path of the element whose children are messages.
    pub body: Option<String>,
    /// Whether a message can have this type. An envelope is split, unless it is made here.
    pub is_published: bool,
    /// Its promotions.
    pub promotions: Vec<PromotionReport>,
    /// The names of its distinguished fields.
    pub distinguished: Vec<String>,
    /// The subscriptions that a message of this type may match.
    pub subscribers: Vec<String>,
}

/// A promotion in a [`Report`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PromotionReport {
    /// The property, named as in a filter.
    pub property: String,
    /// The name of its type.
    #[serde(rename = "type")]
    pub kind: String,
    /// The node's path from the root.
    pub path: String,
    /// Whether it is a system property, which fills the node on the way out but is never read from it.
    pub demoted_only: bool,
}

/// A receive port in a [`Report`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PortReport {
    /// Its name.
    pub name: String,
    /// Its pipeline, as the app file names it.
    pub pipeline: &'static str,
    /// Its locations' addresses, without any password.
    pub addresses: Vec<String>,
    /// The only types that its pipeline accepts, if it lists any.
    pub accepts: Vec<String>,
    /// Whether it publishes what fails as a failed message.
    pub route_failed: bool,
}

/// What holds a subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SubscriberKind {
    /// A send port.
    SendPort,
    /// A send port group.
    Group,
    /// An orchestration.
    Orchestration,
    /// A convoy.
    Convoy,
}

/// A subscription in a [`Report`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SubscriptionReport {
    /// The name of its holder.
    pub name: String,
    /// What its holder is.
    pub kind: SubscriberKind,
    /// Its filter, if it has one.
    pub filter: Option<String>,
    /// The known types whose messages may match.
    pub types: Vec<String>,
    /// The receive ports whose messages may match, if the filter tests the port.
    pub ports: Vec<String>,
    /// Whether a message of no known type may match.
    pub untyped: bool,
    /// Whether a failed message may match.
    pub failed: bool,
    /// Why no message can match, if none can.
    pub never_matches: Option<String>,
    /// A send port's pipeline, as the app file names it.
    pub pipeline: Option<&'static str>,
    /// A send port's address, without any password, query or connection settings.
    pub address: Option<String>,
    /// A group's send ports.
    pub members: Vec<String>,
    /// The name of the receive, for a convoy or an orchestration written in Rust.
    pub receive: Option<String>,
    /// The properties that the receive correlates on.
    pub correlates_on: Vec<String>,
    /// The type of a convoy's envelope.
    pub publishes: Option<String>,
}

impl Router {
    /// Examines the app: the report for someone who is moving it from BizTalk, or has just changed it.
    ///
    /// ```
    /// use sortyard::app::{App, MessageType, SendPort};
    ///
    /// let app = App::new()
    ///     .message(MessageType::new("Order").promote("State", "State"))
    ///     .send(SendPort::new("west").filter("State == 'WA' and State == 'OR'"));
    /// let report = sortyard::Router::new(app)?.check();
    /// assert!(report.problems[0].message.contains("did you mean `or`?"));
    /// # Ok::<(), sortyard::LoadError>(())
    /// ```
    pub fn check(&self) -> Report {
        let compiled = self.compiled();
        let Compiled { app, catalog, .. } = &*compiled;
        let sources = Sources::new(&compiled);
        let mut types: Vec<TypeReport> = catalog
            .types()
            .map(|(id, kind)| TypeReport::new(kind, sources.is_published(id), &catalog.schema))
            .collect();
        let mut findings = findings::Findings::new(&compiled);
        let mut subscriptions = Vec::new();
        for (mut report, filter) in holders(&compiled) {
            if let Some((text, filter)) = filter {
                let Reach {
                    types: taken,
                    ports,
                    untyped,
                    failed,
                    never,
                } = sources.reach(&filter);
                findings.subscription(&report, text, &filter, never.as_deref(), &sources);
                for id in taken {
                    let kind = &mut types[id.0 as usize];
                    if report.publishes.as_ref() == Some(&kind.name) {
                        continue;
                    }
                    if kind.subscribers.last() != Some(&report.name) {
                        kind.subscribers.push(report.name.clone());
                    }
                    report.types.push(kind.name.clone());
                }
                report.ports = ports
                    .into_iter()
                    .map(|port| app.receive_ports[port].name.value.clone())
                    .collect();
                (report.untyped, report.failed, report.never_matches) = (untyped, failed, never);
            }
            subscriptions.push(report);
        }
        findings.unwanted_envelopes(&types);
        let receive_ports = app
            .receive_ports
            .iter()
            .map(|port| PortReport::new(port, &compiled))
            .collect();
        Report {
            types,
            receive_ports,
            subscriptions,
            problems: findings.finish(),
        }
    }
}

impl Report {
    /// How many of its problems are of one severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.problems
            .iter()
            .filter(|problem| problem.severity == severity)
            .count()
    }

    fn documents(&self) -> usize {
        self.types.iter().filter(|kind| kind.is_published).count()
    }
}

/// Every holder of a subscription, with its filter as written and as parsed.
fn holders(compiled: &Compiled) -> Vec<(SubscriptionReport, Option<(&Located, Filter)>)> {
    fn holder<'a>(
        compiled: &Compiled,
        kind: SubscriberKind,
        name: &str,
        text: Option<&'a Located>,
        compare: Compare,
    ) -> (SubscriptionReport, Option<(&'a Located, Filter)>) {
        let filter = text.and_then(|text| Some((text, compiled.parse_filter(text, compare).ok()?)));
        let report = SubscriptionReport {
            name: name.to_owned(),
            kind,
            filter: filter.as_ref().map(|(_, filter)| filter.to_string()),
            types: Vec::new(),
            ports: Vec::new(),
            untyped: false,
            failed: false,
            never_matches: None,
            pipeline: None,
            address: None,
            members: Vec::new(),
            receive: None,
            correlates_on: Vec::new(),
            publishes: None,
        };
        (report, filter)
    }
    let app = &compiled.app;
    let ports = app.send_ports.iter().map(|port| {
        let (mut report, filter) = holder(
            compiled,
            SubscriberKind::SendPort,
            &port.name,
            port.filter.as_ref(),
            port.compare,
        );
        report.address = port.to.as_ref().map(|to| shown_address(&to.address));
        report.pipeline = Some(match port.pipeline.format {
            _ if !port.pipeline.unsupported.is_empty() => "unsupported",
            SendFormat::Xml => "xml",
            SendFormat::PassThrough => "pass-through",
            SendFormat::FlatFile(_) => "flat-file",
        });
        (report, filter)
    });
    let groups = app.send_groups.iter().map(|group| {
        let (mut report, filter) = holder(
            compiled,
            SubscriberKind::Group,
            &group.name,
            group.filter.as_ref(),
            group.compare,
        );
        report.members = group.ports.iter().map(|port| port.value.clone()).collect();
        (report, filter)
    });
    let activations = app.unimplemented().map(|activation| {
        let app::Activation {
            orchestration,
            filter,
            compare,
            ..
        } = activation;
        holder(
            compiled,
            SubscriberKind::Orchestration,
            orchestration,
            Some(filter),
            *compare,
        )
    });
    let mut holders: Vec<_> = ports.chain(groups).chain(activations).collect();
    let catalog = &compiled.catalog;
    for (at, plan) in compiled.plans.iter().enumerate() {
        let convoy = app.convoys.get(at);
        let kind = convoy.map_or(SubscriberKind::Orchestration, |_| SubscriberKind::Convoy);
        let envelope = convoy.and_then(|it| find_type(app, catalog, &it.envelope).ok());
        for receive in &plan.receives {
            for (text, filter) in &receive.filters {
                let (mut report, _) = holder(compiled, kind, &plan.name, None, Compare::Exact);
                let keys = plan
                    .initialised(receive)
                    .map(|id| catalog.schema.key(id).into());
                report.filter = Some(filter.to_string());
                report.receive = Some(receive.name.clone());
                report.correlates_on = keys.collect();
                report.publishes = envelope.map(|id| catalog[id].name.clone());
                holders.push((
                    report,
                    Some((text, requiring(filter, plan.initialised(receive)))),
                ));
            }
        }
    }
    holders
}

impl TypeReport {
    fn new(kind: &MessageType, is_published: bool, schema: &Schema) -> TypeReport {
        let (promoted, fields): (Vec<_>, Vec<_>) = kind
            .bindings
            .iter()
            .partition(|binding| binding.property().is_some());
        let promotions = promoted.into_iter().map(|binding| PromotionReport {
            property: binding.key(schema).to_owned(),
            kind: binding.kind.to_string(),
            path: binding.path.to_string(),
            demoted_only: binding.property().is_some_and(|id| schema[id].reserved),
        });
        TypeReport {
            name: kind.name.clone(),
            declared: kind.origin.clone(),
            body: kind
                .envelope
                .as_ref()
                .map(|envelope| envelope.body.to_string()),
            is_published,
            promotions: promotions.collect(),
            distinguished: fields
                .into_iter()
                .map(|binding| binding.key(schema).to_owned())
                .collect(),
            subscribers: Vec::new(),
        }
    }
}

impl PortReport {
    fn new(port: &app::ReceivePort, compiled: &Compiled) -> PortReport {
        let listed = compiled
            .inlets
            .find(Some(&port.name), None)
            .map(|inlet| &compiled.inlets.all[inlet].receiver);
        let listed = listed
            .into_iter()
            .filter(|receiver| receiver.closed)
            .flat_map(|receiver| receiver.listed.values());
        let mut accepts: Vec<String> = listed
            .map(|&id| compiled.catalog[id].name.clone())
            .collect();
        accepts.sort();
        PortReport {
            name: port.name.value.clone(),
            pipeline: match port.pipeline.format {
                _ if !port.pipeline.unsupported.is_empty() => "unsupported",
                ReceiveFormat::Xml => "xml",
                ReceiveFormat::PassThrough => "pass-through",
                ReceiveFormat::FlatFile { .. } => "flat-file",
            },
            addresses: port
                .locations
                .iter()
                .map(|location| match location.unsupported {
                    // A query tells one HTTP location from another.
                    None => public_address(&location.address),
                    Some(_) => shown_address(&location.address),
                })
                .collect(),
            accepts,
            route_failed: port.route_failed,
        }
    }
}
