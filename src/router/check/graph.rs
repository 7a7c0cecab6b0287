//! A report as a Mermaid flowchart.

use ahash::{AHashMap, AHashSet};

use super::{Report, SubscriberKind};

impl Report {
    /// Draws the receive ports, the message types and their subscribers as a Mermaid flowchart.
    ///
    /// A subscriber that takes any type is joined straight to its ports. Failed messages go by dotted lines.
    pub fn graph(&self) -> String {
        let mut chart = Chart::default();
        for kind in &self.types {
            *chart.roots.entry(root(&kind.name)).or_default() += 1;
        }
        let documents = self.documents();
        for port in &self.receive_ports {
            let from = chart.node(Node::Port, &port.name);
            if port.pipeline == "pass-through" {
                continue;
            }
            let to = if port.accepts.is_empty() && !self.types.is_empty() {
                vec![chart.node(Node::Hub, "any known type")]
            } else {
                port.accepts
                    .iter()
                    .map(|name| chart.node(Node::Type, name))
                    .collect()
            };
            to.into_iter().for_each(|to| chart.edge(from, "-->", to));
        }
        let hub = chart.ids.get(&(Node::Hub, "any known type")).copied();
        for kind in &self.types {
            let to = chart.node(Node::Type, &kind.name);
            hub.into_iter().for_each(|hub| chart.edge(hub, "-->", to));
        }
        for it in &self.subscriptions {
            let to = chart.node(Node::subscriber(it.kind), &it.name);
            let every_type = it.takes_every_type(documents);
            for name in it.types.iter().filter(|_| !every_type) {
                let from = chart.node(Node::Type, name);
                chart.edge(from, "-->", to);
            }
            for port in self
                .receive_ports
                .iter()
                .filter(|port| it.ports.is_empty() || it.ports.contains(&port.name))
            {
                let from = chart.node(Node::Port, &port.name);
                let passes_through = port.pipeline == "pass-through";
                if every_type && !passes_through
                    || it.untyped && (passes_through || !it.ports.is_empty())
                {
                    chart.edge(from, "-->", to);
                }
                if it.failed && port.route_failed {
                    chart.edge(from, "-. failed .->", to);
                }
            }
            if let Some(name) = &it.publishes {
                let envelope = chart.node(Node::Type, name);
                chart.edge(to, "-->", envelope);
            }
            for member in &it.members {
                let member = chart.node(Node::SendPort, member);
                chart.edge(to, "-->", member);
            }
        }
        format!("flowchart LR\n{}{}", chart.nodes, chart.edges)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Port,
    Hub,
    Type,
    SendPort,
    Group,
    Orchestration,
}

impl Node {
    fn subscriber(kind: SubscriberKind) -> Node {
        match kind {
            SubscriberKind::SendPort => Node::SendPort,
            SubscriberKind::Group => Node::Group,
            SubscriberKind::Orchestration | SubscriberKind::Convoy => Node::Orchestration,
        }
    }
}

#[derive(Default)]
struct Chart<'r> {
    ids: AHashMap<(Node, &'r str), usize>,
    drawn: AHashSet<(usize, &'static str, usize)>,
    /// How many types have each root. One that has its root to itself is labelled by that alone.
    roots: AHashMap<&'r str, usize>,
    nodes: String,
    edges: String,
}

impl<'r> Chart<'r> {
    fn node(&mut self, kind: Node, name: &'r str) -> usize {
        let next = self.ids.len();
        *self.ids.entry((kind, name)).or_insert_with(|| {
            let (open, close) = match kind {
                Node::Port => ("([", "])"),
                Node::Hub => ("((", "))"),
                Node::Type => ("[/", "/]"),
                Node::SendPort => ("[", "]"),
                Node::Group => ("{{", "}}"),
                Node::Orchestration => ("[[", "]]"),
            };
            let name = if kind == Node::Type && self.roots.get(root(name)) == Some(&1) {
                root(name)
            } else {
                name
            };
            self.nodes += &format!("  n{next}{open}\"{}\"{close}\n", label(name));
            next
        })
    }

    fn edge(&mut self, from: usize, arrow: &'static str, to: usize) {
        if self.drawn.insert((from, arrow, to)) {
            self.edges += &format!("  n{from} {arrow} n{to}\n");
        }
    }
}

fn root(type_name: &str) -> &str {
    type_name.rsplit('#').next().unwrap_or(type_name)
}

/// Text that Mermaid shows as it is, and does not take for its own syntax, Markdown or HTML.
fn label(name: &str) -> String {
    let plain =
        |c: char| c.is_alphanumeric() || " .-".contains(c) || c == '_' && !name.contains("__");
    name.chars()
        .map(|c| {
            if plain(c) {
                c.to_string()
            } else {
                format!("#{};", u32::from(c))
            }
        })
        .collect()
}
