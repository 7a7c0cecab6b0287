//! Checks an app's description and compiles it.

mod flat;
mod inlets;
mod outlets;
mod plans;
mod subscribers;
mod types;

use std::sync::Arc;

use ahash::AHashMap;

use super::decisions::Classes;
use super::subscriptions::Target;
use crate::app::{App, LoadError, Located, Problem};
use crate::catalog::Catalog;
use crate::filter::{Compare, Filter, FilterError};
use crate::index::Index;
pub(crate) use inlets::{Inlet, Inlets};
use outlets::Outlets;
pub(crate) use plans::{Plan, SetPlan, requiring};
pub(crate) use types::find_type;

/// One version of an app, ready to route.
pub(crate) struct Compiled {
    pub app: Arc<App>,
    /// Its types are in the order of `app.messages`.
    pub catalog: Catalog,
    pub inlets: Inlets,
    pub outlets: Outlets,
    /// Those of `app.convoys`, then those of `app.orchestrations`.
    pub plans: Vec<Plan>,
    /// The send ports in the order of `app.send_ports`, then the orchestrations.
    pub subscribers: Vec<String>,
    /// The places of the send ports among them.
    send_ports: AHashMap<String, u32>,
    pub index: Index<Target>,
    /// Set as the app becomes current, if its filters are few and plain.
    pub classes: Option<Arc<Classes>>,
}

impl Compiled {
    pub fn new(mut app: App) -> Result<Compiled, LoadError> {
        app.import_flat_schemas()?;
        flat::merge_declared_types(&mut app);
        let mut problems = Problems::default();
        let catalog = types::compile(&app, &mut problems);
        let inlets = Inlets::compile(&app, &catalog, &mut problems);
        let outlets = Outlets::compile(&app, &catalog, &mut problems);
        let index = Index::new(&catalog.schema);
        let send_ports = app
            .send_ports
            .iter()
            .map(|port| port.name.value.clone())
            .zip(0..)
            .collect();
        let mut compiled = Compiled {
            send_ports,
            app: Arc::new(app),
            catalog,
            inlets,
            outlets,
            plans: Vec::new(),
            subscribers: Vec::new(),
            classes: None,
            index,
        };
        compiled.plans = plans::compile(&compiled, &mut problems);
        compiled.subscribers = subscribers::compile(&compiled, &mut problems);
        LoadError::unless_empty(problems.0).map(|()| compiled)
    }

    /// The place of the send port called `name`.
    pub fn send_port(&self, name: &str) -> Option<u32> {
        self.send_ports.get(name).copied()
    }

    /// Parses a filter of the subscriber `owner`.
    fn filter_of(
        &self,
        owner: &Located,
        text: &Located,
        compare: Compare,
    ) -> Result<Filter, Problem> {
        self.parse_filter(text, compare).map_err(|error| {
            let message = format!("in the filter of {owner}: {}", error.message());
            text.error_at(error.span(), message)
        })
    }

    pub fn parse_filter(&self, text: &str, compare: Compare) -> Result<Filter, FilterError> {
        let nesting = self
            .app
            .max_filter_nesting
            .unwrap_or(Filter::DEFAULT_NESTING);
        Filter::parse_with_nesting(text, &self.catalog.schema, compare, nesting)
    }
}

/// The errors so far. Compiling goes on past each, so that one run shows them all.
#[derive(Default)]
struct Problems(Vec<Problem>);

impl Problems {
    fn note<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.0.push(problem)).ok()
    }

    /// Reports names that are empty or used twice.
    fn check_names<'a>(&mut self, what: &str, names: impl IntoIterator<Item = &'a Located>) {
        let mut seen: AHashMap<&str, &Located> = AHashMap::new();
        for name in names {
            if name.trim().is_empty() {
                self.0.push(name.error(format!("a {what} needs a name")));
            } else if let Some(first) = seen.insert(name, name) {
                self.0.push(name.error(format!(
                    "a {what} named {name} is already declared in {}",
                    first.origin
                )));
            }
        }
    }
}
