//! What is unsupported or doubtful in an app that loads.

use ahash::AHashSet;

use super::reach::{Names, PORT_NAMES, Sources};
use super::{SubscriptionReport, TypeReport};
use crate::app::{App, Located, Origin, Problem, Severity};
use crate::context::{PropertyId, nearest, system};
use crate::filter::{Filter, quote_value};
use crate::router::Compiled;
use crate::router::compile::find_type;

pub(super) struct Findings<'c> {
    compiled: &'c Compiled,
    problems: Vec<Problem>,
    used: AHashSet<PropertyId>,
}

impl<'c> Findings<'c> {
    pub fn new(compiled: &'c Compiled) -> Self {
        let App {
            messages, notes, ..
        } = &*compiled.app;
        let others = messages
            .iter()
            .flat_map(|message| &message.unsupported)
            .chain(notes)
            .cloned();
        let problems = of_ports(&compiled.app).chain(others).collect();
        Findings {
            compiled,
            problems,
            used: AHashSet::new(),
        }
    }

    pub fn subscription(
        &mut self,
        holder: &SubscriptionReport,
        text: &Located,
        filter: &Filter,
        never: Option<&str>,
        sources: &Sources,
    ) {
        let Compiled { app, catalog, .. } = self.compiled;
        self.used.extend(filter.properties());
        let mut remarks: Vec<String> = Vec::new();
        if never.is_some() || !sources.allows_unknown_types() {
            let names = strangers(filter, &[system::MESSAGE_TYPE], &sources.type_names);
            remarks.extend(remark(
                "message type",
                &names,
                catalog.types().map(|(_, kind)| kind.name.as_str()),
            ));
        }
        let names = strangers(filter, &PORT_NAMES, &sources.port_names);
        remarks.extend(remark(
            "receive port",
            &names,
            app.receive_ports.iter().map(|port| port.name.as_str()),
        ));

        let (name, remarks) = (&holder.name, remarks.join("; "));
        let message = match (never, remarks.is_empty()) {
            (None, true) => return,
            (None, false) => format!("in the filter of `{name}`, {remarks}"),
            (Some(reason), true) => format!("the filter of `{name}` can never match: {reason}"),
            (Some(reason), false) => {
                format!("the filter of `{name}` can never match: {reason}; {remarks}")
            }
        };
        self.warn(&text.origin, message);
    }

    /// Warns of each convoy whose envelope would be unrouted.
    pub fn unwanted_envelopes(&mut self, types: &[TypeReport]) {
        let Compiled { app, catalog, .. } = self.compiled;
        for convoy in &app.convoys {
            let (name, envelope) = (&convoy.name, &convoy.envelope);
            let id = find_type(app, catalog, envelope);
            if id.is_ok_and(|id| types[id.0 as usize].subscribers.is_empty()) {
                let filter = format!("Sortyard.Sender == {}", quote_value((&name.value).into()));
                let message = format!(
                    "nothing subscribes to the envelope of `{name}`; give a send port the filter `{filter}`"
                );
                self.warn(&envelope.origin, message);
            }
        }
    }

    pub fn finish(mut self) -> Vec<Problem> {
        self.unused_promotions();
        let mut seen = AHashSet::new();
        self.problems.retain(|it| {
            seen.insert((
                it.message.clone(),
                it.origin.path().map(ToOwned::to_owned),
                it.origin.offset(),
            ))
        });
        self.problems.sort_by(|a, b| {
            (a.severity, a.origin.path(), a.origin.offset()).cmp(&(
                b.severity,
                b.origin.path(),
                b.origin.offset(),
            ))
        });
        self.problems
    }

    fn unused_promotions(&mut self) {
        let Compiled { app, catalog, .. } = self.compiled;
        let schema = &catalog.schema;
        let correlated = app
            .activations
            .iter()
            .flat_map(|activation| &activation.correlates_on);
        self.used
            .extend(correlated.filter_map(|name| schema.find(name).ok()));
        let sets = self.compiled.plans.iter().flat_map(|plan| &plan.sets);
        self.used
            .extend(sets.flat_map(|set| &set.properties).map(|&(id, _)| id));
        let envelopes = app
            .send_ports
            .iter()
            .flat_map(|port| &port.pipeline.envelopes)
            .chain(app.convoys.iter().map(|convoy| &convoy.envelope));
        let demoted = envelopes
            .filter_map(|name| find_type(app, catalog, name).ok())
            .flat_map(|id| &catalog[id].bindings);
        self.used
            .extend(demoted.filter_map(|binding| binding.property()));

        // What an envelope promotes is demoted into its documents' empty nodes on the way out.
        let bound = |in_envelope: bool| -> AHashSet<PropertyId> {
            let kinds = catalog
                .types()
                .filter(|(_, kind)| kind.envelope.is_some() == in_envelope);
            kinds
                .flat_map(|(_, kind)| &kind.bindings)
                .filter_map(|binding| binding.property())
                .collect()
        };
        self.used
            .extend(bound(true).intersection(&bound(false)).copied());

        for name in app
            .messages
            .iter()
            .flat_map(|message| &message.promotions)
            .map(|promotion| &promotion.property)
        {
            if let Some(id) = schema
                .find(name)
                .ok()
                .filter(|&id| !id.is_system() && self.used.insert(id))
            {
                let message = format!(
                    "`{}` is promoted, but no filter, correlation or demotion uses it",
                    schema.key(id)
                );
                self.warn(&name.origin, message);
            }
        }
    }

    fn warn(&mut self, at: &Origin, message: String) {
        self.problems
            .push(Problem::new(Severity::Warning, message, at.clone()));
    }
}

/// What each port needs and lacks.
fn of_ports(app: &App) -> impl Iterator<Item = Problem> {
    let named = |kind: &str, port: &Located, problem: &Problem| {
        Problem::new(
            problem.severity,
            format!("{kind} port `{port}`: {}", problem.message),
            problem.origin.clone(),
        )
    };
    let receiving = app.receive_ports.iter().flat_map(move |port| {
        let pipelines = port
            .locations
            .iter()
            .filter_map(|location| location.pipeline.as_ref())
            .chain([&port.pipeline]);
        let transports = port
            .locations
            .iter()
            .filter_map(|location| location.unsupported.as_ref());
        pipelines
            .flat_map(|pipeline| &pipeline.unsupported)
            .chain(transports)
            .map(move |problem| named("receive", &port.name, problem))
    });
    let sending = app.send_ports.iter().flat_map(move |port| {
        let transports = port
            .to
            .iter()
            .chain(&port.backup)
            .filter_map(|to| to.unsupported.as_ref());
        port.pipeline
            .unsupported
            .iter()
            .chain(transports)
            .map(move |problem| named("send", &port.name, problem))
    });
    receiving.chain(sending)
}

/// The constants that a filter compares `properties` with, and that are not among `known`.
fn strangers<'f>(filter: &'f Filter, properties: &[PropertyId], known: &Names) -> Vec<&'f str> {
    let (mut names, mut seen) = (Vec::new(), AHashSet::new());
    filter.expr.for_each_test(&mut |test| {
        let constants = test
            .op
            .choices()
            .filter(|_| properties.contains(&test.property))
            .into_iter()
            .flatten();
        let texts = constants.filter_map(|constant| constant.value().as_str());
        names.extend(texts.filter(|&name| {
            known.find(name, filter.compare).next().is_none() && seen.insert(name)
        }));
    });
    names
}

fn remark<'k>(kind: &str, names: &[&str], known: impl Iterator<Item = &'k str>) -> Option<String> {
    Some(match names {
        [] => return None,
        [name] => {
            let hint = nearest(name, known)
                .map(|near| format!(" (the nearest is `{near}`)"))
                .unwrap_or_default();
            format!("the app has no {kind} `{name}`{hint}")
        }
        _ => format!("the app has none of the {kind}s `{}`", names.join("`, `")),
    })
}
