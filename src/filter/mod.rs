//! The filter language: parse, type-check, evaluate plainly, explain.

mod display;
mod error;
mod evaluate;
mod explain;
mod expr;
mod lex;
mod miss;
mod never;
mod parse;
mod pattern;
mod text;

use serde::Deserialize;

use crate::context::{Context, ContextError, PropertyId, Schema, Value};

pub use display::{quote_name, quote_value};
pub use error::FilterError;
pub(crate) use evaluate::counterpart;
pub use explain::Explanation;
pub(crate) use expr::{Clause, Constant, Expr, Op, Order, Shape, Test};
pub(crate) use miss::Absence;
pub use miss::{Miss, Reason};
pub use never::NeverMatches;
pub(crate) use pattern::{Pattern, Piece};
pub(crate) use text::{fold_into, folded};

/// How a filter compares strings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compare {
    /// Character for character.
    #[default]
    Exact,
    /// Ignoring case and trailing spaces, as BizTalk's database does by default.
    Sql,
}

/// A type-checked condition on a message's promoted properties.
///
/// It displays as text that parses back to the same filter.
///
/// ```
/// use sortyard::context::{Context, Property, Schema, Type};
/// use sortyard::filter::{Compare, Filter};
///
/// let schema = Schema::new([
///     Property::new("State", Type::String),
///     Property::new("Total", Type::Decimal),
/// ])?;
/// let filter = Filter::parse("State in ('WA', 'OR') and Total > 100", &schema, Compare::Exact)?;
///
/// let mut context = Context::new(&schema);
/// context.promote("State", "WA")?;
/// context.promote("Total", "120.50")?;
/// assert!(filter.matches(&context));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Filter {
    pub(crate) schema: Schema,
    pub(crate) compare: Compare,
    pub(crate) expr: Expr,
}

impl Filter {
    /// How deep parentheses and `not` may nest by default.
    pub const DEFAULT_NESTING: usize = 64;

    /// The most that the nesting limit can be raised to, which keeps the stack small.
    pub const MAX_NESTING: usize = 256;

    /// Parses `text` and checks its names and types against `schema`.
    pub fn parse(text: &str, schema: &Schema, compare: Compare) -> Result<Filter, FilterError> {
        Filter::parse_with_nesting(text, schema, compare, Filter::DEFAULT_NESTING)
    }

    /// As [`Filter::parse`], with another limit on nesting, up to [`Filter::MAX_NESTING`].
    pub fn parse_with_nesting(
        text: &str,
        schema: &Schema,
        compare: Compare,
        nesting: usize,
    ) -> Result<Filter, FilterError> {
        Ok(Filter {
            expr: parse::parse(text, schema, nesting.min(Filter::MAX_NESTING))?,
            schema: schema.clone(),
            compare,
        })
    }

    /// The filter that holds when each property equals its value exactly, as correlation needs. It
    /// is built with no text in between. Text is read as the property's type.
    ///
    /// ```
    /// # use sortyard::context::{Property, Schema, Type};
    /// # use sortyard::filter::Filter;
    /// let schema = Schema::new([Property::new("OrderId", Type::Int)])?;
    /// let filter = Filter::all_equal(&schema, [(schema.find("OrderId")?, 7.into())])?;
    /// assert_eq!(filter.to_string(), "OrderId == 7");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn all_equal<'v>(
        schema: &Schema,
        values: impl IntoIterator<Item = (PropertyId, Value<'v>)>,
    ) -> Result<Filter, ContextError> {
        let values = values.into_iter();
        let mut parts = Vec::with_capacity(values.size_hint().0);
        for (property, value) in values {
            if let Some(reason) = schema[property].unpromotable() {
                let property = schema.key(property).into();
                return Err(ContextError::Unpromotable { property, reason });
            }
            let value = value
                .convert(schema[property].kind, schema.zone())
                .map_err(|error| ContextError::bad_value(schema, property, error))?;
            parts.push(match value {
                Value::Double(number) if number.is_nan() => Expr::Always(false),
                _ => Expr::Test(Test {
                    property,
                    op: Op::Equal(value.into()),
                }),
            });
        }
        Ok(Filter {
            schema: schema.clone(),
            compare: Compare::Exact,
            expr: Expr::all(parts),
        })
    }

    /// The same filter under another schema, such as that of a reloaded app. Properties are found
    /// by namespace and name, and constants are read as their new types.
    pub fn to_schema(&self, schema: &Schema) -> Result<Filter, FilterError> {
        let text = display::spelling(&self.expr, &|id| {
            let property = &self.schema[id];
            match schema.get(&property.namespace, &property.name) {
                Some(id) => schema.key(id).into(),
                // A bare name could now stand for a property of some other namespace.
                None if schema.find(self.schema.key(id)).is_ok() => property.full_name(),
                None => self.schema.key(id).into(),
            }
        });
        Filter::parse_with_nesting(&text, schema, self.compare, Filter::MAX_NESTING)
    }

    /// Whether the filter holds for the promoted values of `context`.
    ///
    /// This walks the filter test by test. To match many filters, use an
    /// [`Index`](crate::index::Index).
    pub fn matches(&self, context: &Context<'_>) -> bool {
        self.evaluator(context).truth(&self.expr) == Some(true)
    }

    /// The properties that the filter names, each once, in order of first mention.
    pub fn properties(&self) -> Vec<PropertyId> {
        let mut seen = ahash::AHashSet::new();
        let mut properties = Vec::new();
        self.expr.for_each_test(&mut |test| {
            if seen.insert(test.property) {
                properties.push(test.property);
            }
        });
        properties
    }

    /// The schema that the filter was checked against.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// How the filter compares strings.
    pub fn compare(&self) -> Compare {
        self.compare
    }
}
