//! Which messages a filter may match, out of those that the app's ports can publish.

use std::borrow::Cow;

use ahash::{AHashMap, AHashSet};

use crate::catalog::TypeId;
use crate::context::{Base, PropertyId, Value, system};
use crate::filter::{Compare, Expr, Filter, NeverMatches, Op, Shape, Test, folded};
use crate::pipeline::Format;
use crate::router::Compiled;
use crate::router::compile::{Inlet, find_type};

/// What the engine promotes on a message from a port, besides its type.
const FROM_PORT: [PropertyId; 4] = [
    system::RECEIVE_PORT_NAME,
    system::INBOUND_TRANSPORT_LOCATION,
    system::INBOUND_TRANSPORT_TYPE,
    system::INTERCHANGE_SEQUENCE_NUMBER,
];

/// What it promotes on a failed message.
const FROM_FAILURE: [PropertyId; 9] = [
    system::ERROR_TYPE,
    system::ERROR_FAILURE_CODE,
    system::ERROR_FAILURE_CATEGORY,
    system::ERROR_MESSAGE_TYPE,
    system::ERROR_ROUTING_FAILURE_REPORT_ID,
    system::ERROR_RECEIVE_PORT_NAME,
    system::ERROR_INBOUND_TRANSPORT_LOCATION,
    system::ERROR_SEND_PORT_NAME,
    system::ERROR_OUTBOUND_TRANSPORT_LOCATION,
];

/// What it promotes on the response to a two-way send port.
const FROM_RESPONSE: [PropertyId; 4] = [
    system::SP_NAME,
    system::CORRELATION_TOKEN,
    system::EPM_RR_CORRELATION_TOKEN,
    system::ROUTE_DIRECT_TO_TP,
];

/// The properties whose value is a receive port's name.
pub(super) const PORT_NAMES: [PropertyId; 2] =
    [system::RECEIVE_PORT_NAME, system::ERROR_RECEIVE_PORT_NAME];

/// A class of messages that have the same properties promoted.
#[derive(Clone, Copy)]
enum Class {
    Typed(TypeId),
    /// XML of a type that the app does not know, and lets in.
    Unknown,
    PassedThrough,
    Failed,
}

#[derive(Default)]
pub(super) struct Reach {
    pub types: Vec<TypeId>,
    /// Places among the receive ports.
    pub ports: Vec<usize>,
    pub untyped: bool,
    pub failed: bool,
    pub never: Option<String>,
}

/// Names, found as a filter would compare them.
#[derive(Default)]
pub(super) struct Names<'c>(AHashMap<String, Vec<(&'c str, usize)>>);

impl<'c> Names<'c> {
    fn new(names: impl Iterator<Item = &'c str>) -> Self {
        let mut all = Names::default();
        for (place, name) in names.enumerate() {
            all.0
                .entry(folded(name).collect())
                .or_default()
                .push((name, place));
        }
        all
    }

    pub fn find(&self, wanted: &str, compare: Compare) -> impl Iterator<Item = usize> {
        let alike = self
            .0
            .get(&folded(wanted).collect::<String>())
            .into_iter()
            .flatten();
        alike
            .filter(move |(name, _)| compare == Compare::Sql || *name == wanted)
            .map(|&(_, place)| place)
    }

    /// The places of the names that pass `==` or `in`; `None` for any other test.
    fn passing(&self, test: &Test, compare: Compare) -> Option<Places<'static>> {
        let names = test
            .op
            .choices()?
            .iter()
            .filter_map(|constant| constant.value().as_str());
        Some(ordered(
            names.flat_map(|name| self.find(name, compare)).collect(),
        ))
    }
}

/// Where an app's messages come from.
pub(super) struct Sources<'c> {
    compiled: &'c Compiled,
    pub type_names: Names<'c>,
    pub port_names: Names<'c>,
    /// The inlets of each receive port.
    inlets: Vec<Vec<&'c Inlet>>,
    /// The document types that promote each property, in order.
    promoters: AHashMap<PropertyId, Vec<usize>>,
    /// What a document of any type may have: from an envelope, or from code.
    ambient: AHashSet<PropertyId>,
    /// The envelopes that convoys publish, and what is promoted on each.
    made: AHashMap<TypeId, AHashSet<PropertyId>>,
    /// The classes other than known types that some port can publish.
    others: Vec<Class>,
}

impl<'c> Sources<'c> {
    pub fn new(compiled: &'c Compiled) -> Self {
        let Compiled {
            app,
            catalog,
            inlets,
            ..
        } = compiled;
        let by_code = catalog
            .schema
            .properties()
            .filter(|(id, property)| !id.is_system() && property.base == Base::Context);
        let mut ambient: AHashSet<PropertyId> = by_code.map(|(id, _)| id).collect();
        ambient.extend(
            FROM_RESPONSE
                .into_iter()
                .filter(|_| app.send_ports.iter().any(|port| port.two_way)),
        );
        let mut promoters = AHashMap::<_, Vec<_>>::new();
        for (TypeId(place), kind) in catalog.types() {
            let promoted = kind.bindings[..kind.read]
                .iter()
                .filter_map(|binding| binding.property());
            let is_header = || {
                inlets
                    .all
                    .iter()
                    .any(|inlet| inlet.receiver.has_header(TypeId(place)))
            };
            if kind.envelope.is_some() || is_header() {
                ambient.extend(promoted);
            } else {
                for id in promoted.collect::<AHashSet<_>>() {
                    promoters.entry(id).or_default().push(place as usize);
                }
            }
        }
        let mut made = AHashMap::<_, AHashSet<_>>::new();
        for (at, plan) in compiled.plans.iter().enumerate() {
            let sets = plan.sets.iter().flat_map(|set| &set.properties);
            let promoted = sets.map(|&(id, _)| id).chain([system::SENDER]);
            match app.convoys.get(at) {
                Some(convoy) => {
                    if let Ok(id) = find_type(app, catalog, &convoy.envelope) {
                        let own = catalog[id].bindings[..catalog[id].read].iter();
                        let own = own.filter_map(|binding| binding.property());
                        made.entry(id).or_default().extend(promoted.chain(own));
                    }
                }
                // Code may send a message of any type.
                None => ambient.extend(promoted.chain([system::HANDED_TO])),
            }
        }
        for (&TypeId(place), promoted) in &made {
            for &id in promoted {
                let types = promoters.entry(id).or_default();
                if let Err(at) = types.binary_search(&(place as usize)) {
                    types.insert(at, place as usize);
                }
            }
        }
        let of_port = |port: &'c crate::app::ReceivePort| {
            let locations = port
                .locations
                .iter()
                .map(|location| Some(location.name.as_str()))
                .chain([None]);
            locations
                .filter_map(|location| inlets.find(Some(&port.name), location).ok())
                .map(|at| &inlets.all[at])
                .collect()
        };
        let mut sources = Sources {
            compiled,
            type_names: Names::new(catalog.types().map(|(_, kind)| kind.name.as_str())),
            port_names: Names::new(app.receive_ports.iter().map(|port| port.name.as_str())),
            inlets: app.receive_ports.iter().map(of_port).collect(),
            promoters,
            ambient,
            made,
            others: Vec::new(),
        };
        let possible = |&class: &Class| {
            let from_send_port = matches!(class, Class::Failed)
                && app.send_ports.iter().any(|port| port.route_failed);
            from_send_port
                || inlets
                    .all
                    .iter()
                    .any(|inlet| sources.publishes(inlet, class))
        };
        sources.others = [Class::Unknown, Class::PassedThrough, Class::Failed]
            .into_iter()
            .filter(possible)
            .collect();
        sources
    }

    /// Whether a message can have this type. An envelope is split, unless it is made here.
    pub fn is_published(&self, id: TypeId) -> bool {
        let Compiled { app, catalog, .. } = self.compiled;
        catalog[id].envelope.is_none()
            || self.made.contains_key(&id)
            || !app.orchestrations.is_empty()
    }

    pub fn allows_unknown_types(&self) -> bool {
        self.others
            .iter()
            .any(|class| matches!(class, Class::Unknown))
    }

    pub fn reach(&self, filter: &Filter) -> Reach {
        let catalog = &self.compiled.catalog;
        let tested = filter.properties();
        let types = narrow(filter.expr.shape(false), &|test| match test.property {
            system::MESSAGE_TYPE => self.type_names.passing(test, filter.compare),
            id if self.is_promoted(id, Class::Unknown) => None,
            id => Some(
                self.promoters
                    .get(&id)
                    .map_or(&[][..], Vec::as_slice)
                    .into(),
            ),
        });
        let types = types.unwrap_or_else(|| (0..catalog.types().count()).collect());
        let types = types
            .iter()
            .map(|&place| TypeId(place as u32))
            .filter(|&id| self.is_published(id));

        let ports = narrow(filter.expr.shape(false), &|test| {
            PORT_NAMES
                .contains(&test.property)
                .then(|| self.port_names.passing(test, filter.compare))?
        });
        let tests_port = PORT_NAMES.iter().any(|id| tested.contains(id));
        let ports =
            ports.unwrap_or_else(|| (0..self.inlets.len()).filter(|_| tests_port).collect());

        let mut reach = Reach::default();
        for class in types.map(Class::Typed).chain(self.others.iter().copied()) {
            if self.can_match(filter, &tested, class, None).is_err() {
                continue;
            }
            let before = reach.ports.len();
            reach.ports.extend(ports.iter().filter(|&&port| {
                self.inlets[port]
                    .iter()
                    .any(|inlet| self.publishes(inlet, class))
                    && self.can_match(filter, &tested, class, Some(port)).is_ok()
            }));
            // A response, or the failure of a send, comes by no receive port.
            let portless = || {
                let absent = |id| !PORT_NAMES.contains(&id) && self.is_promoted(id, class);
                self.given(filter, &tested, class, None)
                    .can_match(absent)
                    .is_ok()
            };
            if tests_port && reach.ports.len() == before && !portless() {
                continue;
            }
            match class {
                Class::Typed(id) => reach.types.push(id),
                Class::Unknown | Class::PassedThrough => reach.untyped = true,
                Class::Failed => reach.failed = true,
            }
        }
        reach.ports.sort_unstable();
        reach.ports.dedup();
        if reach.types.is_empty() && !reach.untyped && !reach.failed {
            reach.never = Some(self.why_never(filter, &tested, &ports));
        }
        reach
    }

    /// `ports` are those that the filter names.
    fn why_never(&self, filter: &Filter, tested: &[PropertyId], ports: &[usize]) -> String {
        let Compiled { app, catalog, .. } = self.compiled;
        let by_anything = |id| {
            self.promoters.contains_key(&id)
                || self.is_promoted(id, Class::Unknown)
                || FROM_FAILURE.contains(&id)
        };
        if let Err(reason) = filter.can_match(by_anything) {
            let from_partner = tested
                .iter()
                .any(|&id| catalog.schema.key(id) == "BTS.PartnerPort");
            return if from_partner {
                "only another orchestration sends to its port".to_owned()
            } else {
                reason.to_string()
            };
        }
        let asks_failure = tested.iter().any(|id| FROM_FAILURE.contains(id));
        let all = |port: usize, test: &dyn Fn(&Inlet) -> bool| {
            self.inlets[port].iter().all(|inlet| test(inlet))
        };
        match *ports {
            [port] if asks_failure && all(port, &|inlet| !inlet.route_failed) => {
                format!("the receive port `{}` does not route failed messages", app.receive_ports[port].name)
            }
            [port] if !asks_failure && all(port, &|inlet| self.publishes(inlet, Class::PassedThrough)) => {
                format!("the receive port `{}` is pass-through, so it gives no type and promotes nothing from a body", app.receive_ports[port].name)
            }
            _ if asks_failure && !self.others.iter().any(|class| matches!(class, Class::Failed)) => "no port routes failed messages".to_owned(),
            _ if asks_failure && tested.iter().any(|id| !FROM_FAILURE.contains(id)) => "only the ErrorReport properties of a failed message are promoted".to_owned(),
            _ => "no message that a port publishes has the type and all the properties that it asks for".to_owned(),
        }
    }

    fn can_match(
        &self,
        filter: &Filter,
        tested: &[PropertyId],
        class: Class,
        port: Option<usize>,
    ) -> Result<(), NeverMatches> {
        self.given(filter, tested, class, port)
            .can_match(|id| self.is_promoted(id, class))
    }

    /// The filter, and with it what is known of a message of this class and port.
    fn given(
        &self,
        filter: &Filter,
        tested: &[PropertyId],
        class: Class,
        port: Option<usize>,
    ) -> Filter {
        let Compiled { app, catalog, .. } = self.compiled;
        let port = port.map(|port| app.receive_ports[port].name.as_str());
        let facts = match class {
            Class::Typed(id) => [
                (system::RECEIVE_PORT_NAME, port),
                (system::MESSAGE_TYPE, Some(catalog[id].name.as_str())),
            ],
            Class::Failed => [
                (system::ERROR_RECEIVE_PORT_NAME, port),
                (system::ERROR_TYPE, Some("FailedMessage")),
            ],
            _ => [
                (system::RECEIVE_PORT_NAME, port),
                (system::MESSAGE_TYPE, None),
            ],
        };
        let facts = facts
            .into_iter()
            .filter(|(property, _)| tested.contains(property));
        let mut parts: Vec<Expr> = facts
            .filter_map(|(property, value)| {
                Some(Expr::Test(Test {
                    property,
                    op: Op::Equal(Value::String(value?).into()),
                }))
            })
            .collect();
        if matches!(class, Class::Unknown) {
            // The type of such a message is none of the known ones that the filter names.
            filter.expr.for_each_test(&mut |test| {
                let names = test
                    .op
                    .choices()
                    .filter(|_| test.property == system::MESSAGE_TYPE)
                    .into_iter()
                    .flatten();
                let known = names.filter(|name| {
                    name.value().as_str().is_some_and(|name| {
                        self.type_names.find(name, filter.compare).next().is_some()
                    })
                });
                parts.extend(known.map(|name| {
                    Expr::Test(Test {
                        property: test.property,
                        op: Op::Equal(name.clone()),
                    })
                    .negated()
                }));
            });
        }
        parts.push(filter.expr.clone());
        Filter {
            expr: Expr::all(parts),
            schema: filter.schema.clone(),
            compare: filter.compare,
        }
    }

    fn is_promoted(&self, id: PropertyId, class: Class) -> bool {
        let on_any = || FROM_PORT.contains(&id) || self.ambient.contains(&id);
        match class {
            Class::Typed(kind) if self.made.contains_key(&kind) => {
                id == system::MESSAGE_TYPE || self.made[&kind].contains(&id)
            }
            Class::Typed(TypeId(place)) => {
                let own = self
                    .promoters
                    .get(&id)
                    .is_some_and(|types| types.binary_search(&(place as usize)).is_ok());
                own || id == system::MESSAGE_TYPE || on_any()
            }
            Class::Unknown => id == system::MESSAGE_TYPE || on_any(),
            Class::PassedThrough => {
                FROM_PORT.contains(&id)
                    || on_any() && self.compiled.catalog.schema[id].base == Base::Context
            }
            Class::Failed => FROM_FAILURE.contains(&id),
        }
    }

    fn publishes(&self, inlet: &Inlet, class: Class) -> bool {
        let (receiver, catalog) = (&inlet.receiver, &self.compiled.catalog);
        let passes_through = matches!(receiver.format, Format::PassThrough);
        match class {
            Class::Failed => inlet.route_failed,
            // What a missing map or component would make of a message cannot be known.
            Class::Typed(_) if receiver.unsupported.is_some() => true,
            Class::Typed(id) => {
                !passes_through
                    && receiver.find(catalog, catalog[id].name.as_bytes(), None) == Some(id)
            }
            Class::Unknown => !passes_through && receiver.mode.allow_unknown,
            Class::PassedThrough => passes_through,
        }
    }
}

/// The only items for which `shape` can hold, given those for which a test can; `None` is all.
///
/// It keeps the work for a filter in step with what that filter names, however large the app.
fn narrow<'p>(shape: Shape, of_test: &impl Fn(&Test) -> Option<Places<'p>>) -> Option<Places<'p>> {
    match shape {
        Shape::Always(truth) => (!truth).then(Places::default),
        Shape::Clause(clause) => of_test(clause.test).filter(|_| !clause.negated),
        Shape::All(parts) => parts
            .iter()
            .filter_map(|part| narrow(part, of_test))
            .min_by_key(|places| places.len()),
        Shape::Any(parts) => {
            let each: Option<Vec<_>> = parts.iter().map(|part| narrow(part, of_test)).collect();
            Some(ordered(each?.concat()))
        }
    }
}

/// Places in a list, in order and each once.
type Places<'p> = Cow<'p, [usize]>;

fn ordered(mut places: Vec<usize>) -> Places<'static> {
    places.sort_unstable();
    places.dedup();
    places.into()
}
