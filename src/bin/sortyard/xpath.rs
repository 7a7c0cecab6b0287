//! `sortyard xpath`

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use sortyard::xml::{Path, PathError, StreamError, XPath};

use crate::inputs::{self, Input};
use crate::{Exit, say};

const BUFFER: usize = 128 << 10;

/// Prints what a path selects, a value a line, in documents of any size
///
/// A path that does not begin with / starts at the root element. A name with no prefix is in no
/// namespace; *:Name is in any. Exit status: 0 if something was selected, 1 if nothing was or a
/// document is at fault, 2 for a bad call.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sortyard xpath '//*:Item/@sku' order.xml
  sortyard xpath --ns po=urn:shop:po 'count(//po:Item)' order.xml
  sortyard xpath '*:Customer/*:State' --set OR order.xml > changed.xml")]
pub struct Args {
    /// A path, alone or inside count() or string()
    #[arg(value_name = "EXPR")]
    expression: String,
    /// Files or folders; by default, standard input
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Binds a prefix for use in the path
    #[arg(long = "ns", value_name = "P=URI", value_parser = binding)]
    namespaces: Vec<(String, String)>,
    /// Prints the document, with this as the text of each node selected
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    set: Option<String>,
    /// Ends each value with a NUL instead of a line feed, for values that span lines
    #[arg(long, short = '0', conflicts_with = "set")]
    null: bool,
}

fn binding(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((prefix, uri)) if !prefix.is_empty() => Ok((prefix.into(), uri.into())),
        _ => Err("give a prefix and its namespace, as in po=urn:shop:po"),
    }
}

pub fn run(args: &Args) -> Exit {
    let namespaces = |prefix: &str| {
        let binding = args.namespaces.iter().rfind(|(known, _)| known == prefix);
        binding.map(|(_, uri)| uri.as_str())
    };
    let xpath = match args.set {
        Some(_) => Path::parse(&args.expression, namespaces).map(XPath::from),
        None => XPath::parse(&args.expression, namespaces),
    };
    let xpath = xpath.map_err(|error| underlined(&args.expression, &error))?;
    let inputs = inputs::list(&args.inputs, None)?;
    if args.set.is_some() && inputs.len() != 1 {
        return Err("--set prints one document, so give it one input".into());
    }

    let mut out = BufWriter::with_capacity(BUFFER, io::stdout().lock());
    let (mut selected, mut sound) = (0, true);
    for input in &inputs {
        let result = open(input).and_then(|xml| match &args.set {
            Some(value) => xpath.set(xml, value, &mut out),
            None => xpath.print(xml, if args.null { b'\0' } else { b'\n' }, &mut out),
        });
        match result {
            Ok(nodes) => selected += nodes,
            Err(StreamError::Write(error)) => return Err(error.into()),
            Err(error @ StreamError::Character { .. }) => return Err(error.into()),
            Err(error) => {
                out.flush()?;
                say(format_args!("{}: {error}", input.name()));
                sound = false;
            }
        }
    }
    out.flush()?;
    if let Some(path) = xpath.as_path().filter(|_| sound && selected == 0) {
        say(format_args!("{path} selects nothing{}", hints(path)));
        return Ok(false);
    }
    Ok(sound)
}

fn open(input: &Input) -> Result<Box<dyn BufRead>, StreamError> {
    Ok(match input.path() {
        None => Box::new(BufReader::with_capacity(BUFFER, io::stdin().lock())),
        Some(path) => {
            let file = File::open(path).map_err(StreamError::Read)?;
            Box::new(BufReader::with_capacity(BUFFER, file))
        }
    })
}

fn underlined(expression: &str, error: &PathError) -> String {
    let snippet =
        Snippet::source(expression).annotation(AnnotationKind::Primary.span(error.span()));
    let report = Level::ERROR
        .no_name()
        .primary_title(error.to_string())
        .element(snippet);
    Renderer::plain().render(&[report])
}

/// The usual reasons for a path like this one to miss.
fn hints(path: &Path) -> String {
    let mut hints = String::new();
    if !path.is_absolute() && !path.steps().is_empty() {
        hints += "\n  a path starts below the root element, unless it begins with /";
    }
    let bare = path
        .steps()
        .iter()
        .find(|step| step.name.namespace() == Some(""));
    if let Some(local) = bare.and_then(|step| step.name.local()) {
        hints += &format!(
            "\n  {local} is in no namespace; write *:{local} for any, or bind a prefix with --ns"
        );
    }
    hints
}
