//! Compiles the filters of send ports, groups and orchestrations into the index.

use ahash::AHashMap;

use super::{Compiled, Problems};
use crate::app::Located;
use crate::filter::{Compare, Filter};
use crate::router::subscriptions::Target;

/// Loads the app's subscriptions and gives its subscribers' names.
pub(super) fn compile(compiled: &Compiled, problems: &mut Problems) -> Vec<String> {
    let app = &compiled.app;
    let mut names: Vec<&Located> = app.send_ports.iter().map(|port| &port.name).collect();
    let parse = |owner: &Located,
                 text: &Located,
                 compare: Compare,
                 problems: &mut Problems|
     -> Option<Filter> { problems.note(compiled.filter_of(owner, text, compare)) };

    let mut subscriptions = Vec::new();
    for (subscriber, port) in (0..).zip(&app.send_ports) {
        match &port.filter {
            Some(text) => {
                subscriptions.extend(
                    parse(&port.name, text, port.compare, problems)
                        .map(|filter| (subscriber, None, filter)),
                );
            }
            None => problems.0.extend(port.unreadable_filter.clone()),
        }
    }
    for (at, group) in (0..).zip(&app.send_groups) {
        if group.filter.is_none() {
            problems.0.extend(group.unreadable_filter.clone());
        }
        let filter = group
            .filter
            .as_ref()
            .and_then(|text| parse(&group.name, text, group.compare, problems));
        for member in &group.ports {
            let missing = || {
                member.error(format!(
                    "the group {} lists {member}, which is not a send port",
                    group.name
                ))
            };
            let subscriber = problems.note(compiled.send_port(member).ok_or_else(missing));
            subscriptions.extend(
                subscriber
                    .zip(filter.clone())
                    .map(|(subscriber, filter)| (subscriber, Some(at), filter)),
            );
        }
    }
    let mut orchestrations: AHashMap<&str, u32> = AHashMap::new();
    for activation in app.unimplemented() {
        let name = &activation.orchestration;
        let subscriber = *orchestrations.entry(name).or_insert_with(|| {
            names.push(name);
            names.len() as u32 - 1
        });
        let filter = parse(name, &activation.filter, activation.compare, problems);
        subscriptions.extend(filter.map(|filter| (subscriber, None, filter)));
    }
    for plan in &compiled.plans {
        let subscriber = names.len() as u32;
        names.push(&plan.name);
        subscriptions.extend(
            plan.subscriptions()
                .map(|filter| (subscriber, None, filter)),
        );
    }
    problems.check_names("subscriber", names.iter().copied());
    problems.check_names(
        "send port group",
        app.send_groups.iter().map(|group| &group.name),
    );

    // The index reports matches in this order, so one subscriber's matches are adjacent.
    subscriptions.sort_by_key(|&(subscriber, ..)| subscriber);
    let targets = subscriptions
        .into_iter()
        .map(|(subscriber, group, filter)| (filter, Target::App { subscriber, group }));
    compiled.index.load(targets);
    names.into_iter().map(|name| name.value.clone()).collect()
}
