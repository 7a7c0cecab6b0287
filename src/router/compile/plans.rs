//! Checks the definitions of orchestrations and convoys, and compiles their sets and receives.

use ahash::AHashSet;

use super::types::find_type;
use super::{Compiled, Problems};
use crate::app::{Convoy, Definition, Located, Problem, Receive, Source};
use crate::context::{Context, PropertyId, nearest, system};
use crate::filter::{Expr, Filter, Op, Test};

/// A compiled [`Definition`].
pub(crate) struct Plan {
    pub name: Located,
    pub sets: Vec<SetPlan>,
    pub receives: Vec<ReceivePlan>,
}

pub(crate) struct SetPlan {
    pub name: String,
    /// With their full names and in the order of those, which no change to the app disturbs.
    pub properties: Vec<(PropertyId, String)>,
    /// Whether a receive follows it, so that its values lead to the instance.
    pub is_followed: bool,
}

pub(crate) struct ReceivePlan {
    pub name: String,
    /// A message must match one. Only an imported receive has several. Each is with where it is written.
    pub filters: Vec<(Located, Filter)>,
    pub activates: bool,
    pub follows: Option<usize>,
    pub initialises: Vec<usize>,
    pub suspends_strays: bool,
}

impl ReceivePlan {
    #[inline]
    pub fn matches(&self, context: &Context<'_>) -> bool {
        self.filters
            .iter()
            .any(|(_, filter)| filter.matches(context))
    }
}

impl Plan {
    /// The filters under which the index offers a message to the orchestration. A receive that
    /// only follows wants its set's properties promoted, whatever their values.
    pub fn subscriptions(&self) -> impl Iterator<Item = Filter> {
        self.receives.iter().flat_map(move |receive| {
            let set = receive.follows.filter(|_| !receive.activates);
            let filters = receive.filters.iter();
            filters.map(move |(_, filter)| requiring(filter, self.properties(set)))
        })
    }

    /// The properties of the sets that an instance which starts on `receive` initialises.
    pub fn initialised(&self, receive: &ReceivePlan) -> impl Iterator<Item = PropertyId> {
        self.properties(receive.follows.iter().chain(&receive.initialises).copied())
    }

    fn properties(
        &self,
        sets: impl IntoIterator<Item = usize>,
    ) -> impl Iterator<Item = PropertyId> {
        let properties = sets.into_iter().flat_map(|set| &self.sets[set].properties);
        properties.map(|&(id, _)| id)
    }

    /// The place of the set called `name`, or what to say if there is none.
    pub fn set(&self, name: &str) -> Result<usize, String> {
        self.find(
            "correlation set",
            name,
            self.sets.iter().map(|it| &*it.name),
        )
    }

    /// As [`Plan::set`], for a receive.
    pub fn receive(&self, name: &str) -> Result<usize, String> {
        self.find("receive", name, self.receives.iter().map(|it| &*it.name))
    }

    fn find<'a>(
        &self,
        what: &str,
        wanted: &str,
        names: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<usize, String> {
        names
            .clone()
            .position(|name| name == wanted)
            .ok_or_else(|| {
                let hint = match nearest(wanted, names) {
                    Some(name) => format!("did you mean {name}?"),
                    None => "declare it in the definition".into(),
                };
                format!("{} has no {what} named {wanted}; {hint}", self.name)
            })
    }
}

/// `filter`, and that each of `properties` is promoted.
pub(crate) fn requiring(filter: &Filter, properties: impl Iterator<Item = PropertyId>) -> Filter {
    let mut parts = match &filter.expr {
        Expr::And(parts) => parts.clone(),
        Expr::Always(true) => Vec::new(),
        other => vec![other.clone()],
    };
    for property in properties {
        let op = Op::Exists;
        let exists = Expr::Test(Test { property, op });
        if !parts.contains(&exists) {
            parts.push(exists);
        }
    }
    Filter {
        expr: Expr::all(parts),
        ..filter.clone()
    }
}

/// The plans of the app's convoys, then of its other orchestrations.
pub(super) fn compile(compiled: &Compiled, problems: &mut Problems) -> Vec<Plan> {
    let app = &compiled.app;
    for convoy in &app.convoys {
        problems.note(convoy.check());
        problems.note(check_envelope(compiled, &convoy.envelope));
    }
    let convoys = app.convoys.iter().map(Convoy::definition);
    convoys
        .chain(app.orchestrations.iter().cloned())
        .map(|definition| plan(compiled, &definition, problems))
        .collect()
}

fn check_envelope(compiled: &Compiled, name: &Located) -> Result<(), Problem> {
    let id = find_type(&compiled.app, &compiled.catalog, name)?;
    match compiled.catalog[id].envelope {
        Some(_) => Ok(()),
        None => Err(name.error(format!(
            "{name} is not an envelope; give its message type a `body`"
        ))),
    }
}

fn plan(compiled: &Compiled, definition: &Definition, problems: &mut Problems) -> Plan {
    let owner = &definition.name;
    let mut plan = Plan {
        name: owner.clone(),
        sets: Vec::new(),
        receives: Vec::new(),
    };
    let mut fault = |text: String| problems.0.push(owner.error(format!("{owner} {text}")));
    if let Some(name) = repeated(definition.sets.iter().map(|(name, _)| name)) {
        fault(format!("has two correlation sets named {name}"));
    }
    if let Some(name) = repeated(definition.receives.iter().map(|receive| &receive.name)) {
        fault(format!("has two receives named {name}"));
    }
    if !definition.receives.iter().any(|receive| receive.activates) {
        fault("would never start: none of its receives is `activating`".into());
    }
    for Receive { name, .. } in
        (definition.receives.iter()).filter(|it| !it.activates && it.follows.is_none())
    {
        fault(format!(
            "has a receive, {name}, that no message would reach: make it `activating` or `following`"
        ));
    }
    for (name, _) in definition.sets.iter().filter(|(_, set)| set.is_empty()) {
        fault(format!("needs at least one property in `{name}`"));
    }

    for (name, properties) in &definition.sets {
        let properties = properties.iter();
        let mut properties: Vec<_> = properties
            .filter_map(|name| problems.note(property(compiled, owner, name)))
            .collect();
        properties.sort_by(|a, b| a.1.cmp(&b.1));
        properties.dedup();
        let mut receives = definition.receives.iter();
        plan.sets.push(SetPlan {
            name: name.clone(),
            properties,
            is_followed: receives.any(|receive| receive.follows.as_ref() == Some(name)),
        });
    }
    for receive in &definition.receives {
        let mut set = |name: &String| problems.note(plan.set(name).map_err(|it| owner.error(it)));
        let follows = receive.follows.as_ref().and_then(&mut set);
        let mut initialises: Vec<_> = receive.initialises.iter().filter_map(set).collect();
        initialises.sort_unstable();
        initialises.dedup();
        if !receive.activates && follows.is_some_and(|set| initialises.contains(&set)) {
            problems.0.push(owner.error(format!(
                "the receive {} of {owner} follows a set that it initialises; make it `activating` too",
                receive.name
            )));
        }
        // Starting an instance initialises the followed set, and following leaves it alone.
        initialises.retain(|&set| Some(set) != follows);
        plan.receives.push(ReceivePlan {
            name: receive.name.clone(),
            filters: filters(compiled, owner, receive, problems),
            activates: receive.activates,
            follows,
            initialises,
            suspends_strays: receive.suspends_strays,
        });
    }
    plan
}

fn repeated<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = AHashSet::new();
    names.find(|&name| !seen.insert(name))
}

fn property(
    compiled: &Compiled,
    owner: &Located,
    name: &Located,
) -> Result<(PropertyId, String), Problem> {
    let schema = &compiled.catalog.schema;
    let refuse = |why: &dyn std::fmt::Display| {
        name.error(format!("{owner} cannot correlate on {name}: {why}"))
    };
    let id = schema.find(name).map_err(|error| refuse(&error))?;
    match schema[id].unpromotable() {
        Some(reason) => Err(refuse(&reason)),
        None if schema[id].many => Err(refuse(
            &"it takes many values, and a set holds one; promote the one that you mean, as in `Item[1]`",
        )),
        None => Ok((id, schema[id].full_name())),
    }
}

fn filters(
    compiled: &Compiled,
    owner: &Located,
    receive: &Receive,
    problems: &mut Problems,
) -> Vec<(Located, Filter)> {
    let texts: Vec<_> = match &receive.source {
        Source::Filter(text) => vec![(text, receive.compare)],
        Source::Imported => (compiled.app.activations.iter())
            .filter(|activation| activation.orchestration.value == owner.value)
            .map(|activation| (&activation.filter, activation.compare))
            .collect(),
        Source::Handed => {
            let handed = [(system::HANDED_TO, (&owner.value).into())];
            let filter = Filter::all_equal(&compiled.catalog.schema, handed);
            return vec![(owner.clone(), filter.expect("the property is a string"))];
        }
    };
    if texts.is_empty() {
        problems.0.push(owner.error(format!(
            "{owner} needs a `{}` filter, since it is not the name of an imported orchestration",
            receive.name
        )));
    }
    let texts = texts.into_iter();
    texts
        .filter_map(|(text, compare)| {
            Some((
                text.clone(),
                problems.note(compiled.filter_of(owner, text, compare))?,
            ))
        })
        .collect()
}
