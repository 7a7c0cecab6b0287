//! The filter language, through its public API.

mod errors;
mod explain;
mod language;
mod never;
mod random;

use sortyard::context::{Base, Context, Property, Schema, Type};
use sortyard::filter::{Compare, Filter};

fn imported(namespace: &str, qualifier: Option<&str>, name: &str) -> Property {
    let mut property = Property::new(name, Type::String);
    property.namespace = namespace.into();
    property.qualifier = qualifier.map(String::from);
    property
}

fn schema() -> Schema {
    Schema::new([
        Property::new("State", Type::String),
        Property::new("Sku", Type::String).many(),
        Property::new("Total", Type::Decimal),
        Property::new("Qty", Type::Int),
        Property::new("Sizes", Type::Int).many(),
        Property::new("Weight", Type::Double),
        Property::new("Rush", Type::Bool),
        Property::new("Due", Type::Date),
        Property::new("Opens", Type::Time),
        Property::new("Sent", Type::DateTime),
        Property::new("Größe-Nr.1", Type::Int),
        Property::new("Not", Type::Int),
        Property::new("Pin", Type::String).sensitive(),
        Property::new("Charset", Type::String).base(Base::Part),
        imported("urn:old", Some("Old"), "Depot"),
        imported("urn:new", Some("New"), "Depot"),
    ])
    .unwrap()
}

/// Promotes `P=V;Q=W`. The values of a `many` property are joined by `|`, and `P~V` writes.
fn context(schema: &Schema, values: &str) -> Context<'static> {
    let mut context = Context::new(schema);
    for pair in values.split_terminator(';') {
        match (pair.split_once('='), pair.split_once('~')) {
            (Some((name, values)), _) => context.promote_all(name, values.split('|')).unwrap(),
            (_, written) => context
                .write(written.unwrap().0, written.unwrap().1)
                .unwrap(),
        }
    }
    context
}

fn parse(text: &str, schema: &Schema) -> Filter {
    Filter::parse(text, schema, Compare::Exact).unwrap_or_else(|error| panic!("{error}"))
}
