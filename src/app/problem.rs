//! What is wrong with an app, and where it is written.

use std::fmt;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::ser::{Serialize, SerializeStruct, Serializer};

/// Where something was written. The default stands for "in code".
#[derive(Clone, Default)]
pub struct Origin {
    file: Option<Arc<SourceFile>>,
    span: Option<Range<usize>>,
}

struct SourceFile {
    path: PathBuf,
    text: String,
    /// The offset of each line feed, so that a file with many findings is not read again for each.
    breaks: OnceLock<Vec<usize>>,
    /// Whether an error may show its lines.
    is_quotable: bool,
}

impl SourceFile {
    /// The number of the line that holds the byte at `offset`, from 1, and its bytes.
    fn line_at(&self, offset: usize) -> (usize, Range<usize>) {
        let find = || memchr::memchr_iter(b'\n', self.text.as_bytes()).collect();
        let breaks = self.breaks.get_or_init(find);
        let before = breaks.partition_point(|&at| at < offset);
        let start = breaks[..before].last().map_or(0, |at| at + 1);
        let end = breaks.get(before).map_or(self.text.len(), |at| at + 1);
        (before + 1, start..end)
    }
}

impl Origin {
    /// A whole file. Its `text` is needed only if [`Origin::at`] is to point into it.
    pub(crate) fn file(path: impl Into<PathBuf>, text: impl Into<String>) -> Origin {
        Origin::whole(path.into(), text.into(), true)
    }

    /// As [`Origin::file`], for a file that may hold passwords: errors give only a line's number.
    pub(crate) fn confidential(path: impl Into<PathBuf>, text: String) -> Origin {
        Origin::whole(path.into(), text, false)
    }

    fn whole(path: PathBuf, text: String, is_quotable: bool) -> Origin {
        Origin {
            file: Some(Arc::new(SourceFile {
                path,
                text,
                breaks: OnceLock::new(),
                is_quotable,
            })),
            span: None,
        }
    }

    /// A range of bytes in the same file.
    pub(crate) fn at(&self, span: Range<usize>) -> Origin {
        Origin {
            file: self.file.clone(),
            span: Some(span),
        }
    }

    /// The file, unless this was written in code.
    pub fn path(&self) -> Option<&Path> {
        Some(&self.file.as_ref()?.path)
    }

    /// The whole text of that file.
    pub(crate) fn text(&self) -> &str {
        self.file.as_ref().map_or("", |file| &file.text)
    }

    /// The line in that file, counted from 1.
    pub fn line(&self) -> Option<usize> {
        let (file, offset) = (self.file.as_ref()?, self.offset()?);
        (offset <= file.text.len()).then(|| file.line_at(offset).0)
    }

    /// The first line's number, the lines that it touches, and its place in those.
    fn lines(&self) -> Option<(usize, &str, Range<usize>)> {
        let file = self.file.as_ref().filter(|file| file.is_quotable)?;
        let (text, span) = self.text_and_span()?;
        // The end of the file is shown at the end of the last line that there is.
        let (number, first) = file.line_at(span.start.min(text.len().saturating_sub(1)));
        let lines = &text[first.start..file.line_at(span.end).1.end];
        Some((
            number,
            lines,
            span.start - first.start..span.end - first.start,
        ))
    }

    pub(crate) fn offset(&self) -> Option<usize> {
        Some(self.span.as_ref()?.start)
    }

    fn text_and_span(&self) -> Option<(&str, Range<usize>)> {
        let (text, span) = (&self.file.as_ref()?.text, self.span.clone()?);
        text.get(span.clone()).map(|_| (text.as_str(), span))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.path(), self.line()) {
            (Some(path), Some(line)) => write!(f, "{}:{line}", path.display()),
            (Some(path), None) => write!(f, "{}", path.display()),
            (None, _) => f.write_str("code"),
        }
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A setting and the place that an error about it points to.
#[derive(Clone, Debug, Default)]
pub struct Located<T = String> {
    /// The setting.
    pub value: T,
    /// Where it was written.
    pub origin: Origin,
}

impl<T> Located<T> {
    pub(crate) fn new(value: impl Into<T>, origin: Origin) -> Self {
        Located {
            value: value.into(),
            origin,
        }
    }

    /// An error about the whole setting.
    pub(crate) fn error(&self, message: impl fmt::Display) -> Problem {
        Problem::new(Severity::Error, message, self.origin.clone())
    }
}

impl Located {
    /// An error about the bytes `span` of the text.
    pub(crate) fn error_at(&self, span: Range<usize>, message: impl fmt::Display) -> Problem {
        let verbatim = self.origin.text_and_span().and_then(|(text, whole)| {
            let start = whole.start + text[whole].find(&self.value)?;
            Some(self.origin.at(start + span.start..start + span.end))
        });
        match verbatim {
            Some(origin) => Problem::new(Severity::Error, message, origin),
            // The text was escaped or generated, so the caret goes under the text itself.
            None => Problem {
                excerpt: Some((self.value.clone(), span)),
                ..self.error(message)
            },
        }
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: fmt::Display> fmt::Display for Located<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<T> From<T> for Located<T> {
    fn from(value: T) -> Self {
        Located {
            value,
            origin: Origin::default(),
        }
    }
}

impl From<&str> for Located {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// How much a [`Problem`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The app cannot be loaded.
    Error,
    /// The app loads, but something in it needs a feature that is not provided.
    Unsupported,
    /// The app loads, but probably does not do what was meant.
    Warning,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Severity::Error => "error",
            Severity::Unsupported => "unsupported",
            Severity::Warning => "warning",
        })
    }
}

/// One finding about an app. It displays with the line at fault underlined.
#[derive(Clone, Debug)]
pub struct Problem {
    /// How much it matters.
    pub severity: Severity,
    /// What is wrong and how to mend it.
    pub message: String,
    /// Where it is.
    pub origin: Origin,
    excerpt: Option<(String, Range<usize>)>,
}

impl Problem {
    pub(crate) fn new(severity: Severity, message: impl fmt::Display, origin: Origin) -> Problem {
        Problem {
            severity,
            message: message.to_string(),
            origin,
            excerpt: None,
        }
    }
}

impl Serialize for Problem {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Problem", 4)?;
        object.serialize_field("severity", &self.severity.to_string())?;
        object.serialize_field("message", &self.message)?;
        object.serialize_field("file", &self.origin.path().map(Path::to_string_lossy))?;
        object.serialize_field("line", &self.origin.line())?;
        object.end()
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = Level::ERROR.with_name(self.severity.to_string());
        let title = level.primary_title(&self.message);
        let place = self.origin.path().map(|_| self.origin.to_string());
        let underline =
            |text, span| Snippet::source(text).annotation(AnnotationKind::Primary.span(span));
        let group = match (&self.excerpt, self.origin.lines()) {
            (Some((text, span)), _) => title
                .element(underline(text.as_str(), span.clone()))
                .elements(place.map(|place| Level::NOTE.no_name().message(format!("in {place}")))),
            (None, Some((number, text, span))) => title.element(
                underline(text, span)
                    .line_start(number)
                    .path(self.origin.path().map(Path::to_string_lossy)),
            ),
            (None, None) => title.elements(place.map(annotate_snippets::Origin::path)),
        };
        f.write_str(&Renderer::plain().render(&[group]))
    }
}

/// The errors that keep an app from loading.
#[derive(Clone)]
pub struct LoadError(pub(crate) Vec<Problem>);

impl LoadError {
    /// Each error; there is at least one.
    pub fn problems(&self) -> &[Problem] {
        &self.0
    }

    /// Fails if `problems` holds any.
    pub(crate) fn unless_empty(problems: Vec<Problem>) -> Result<(), LoadError> {
        if problems.is_empty() {
            Ok(())
        } else {
            Err(LoadError(problems))
        }
    }
}

impl From<Problem> for LoadError {
    fn from(problem: Problem) -> Self {
        LoadError(vec![problem])
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problems: Vec<String> = self.0.iter().map(Problem::to_string).collect();
        f.write_str(&problems.join("\n\n"))
    }
}

// `fn main() -> Result` and `unwrap` print this form, and the carets are what helps there.
impl fmt::Debug for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for LoadError {}
