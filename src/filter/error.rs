//! What is wrong with a filter's text, and where.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// A filter that does not parse or does not fit the schema. It displays with a caret:
///
/// ```text
/// Total is a decimal; compare it with a number
///   |
/// 1 | Total > "high"
///   |         ^^^^^^
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilterError(Box<Fault>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Fault {
    text: String,
    span: Range<usize>,
    message: String,
}

impl FilterError {
    #[cold]
    pub(super) fn new(text: &str, span: Range<usize>, message: impl Into<String>) -> Self {
        FilterError(Box::new(Fault {
            text: text.into(),
            span,
            message: message.into(),
        }))
    }

    /// The bytes of the filter's text that are at fault; empty where something is missing.
    pub fn span(&self) -> Range<usize> {
        self.0.span.clone()
    }

    /// What is wrong and how to mend it, without the caret.
    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for FilterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let caret = AnnotationKind::Primary.span(self.span());
        let report = Level::ERROR
            .no_name()
            .primary_title(self.message())
            .element(Snippet::source(&self.0.text).annotation(caret));
        f.write_str(&Renderer::plain().render(&[report]))
    }
}

impl std::error::Error for FilterError {}
