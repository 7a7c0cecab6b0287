//! Reads the app file, `sortyard.toml`.

use std::cell::RefCell;
use std::fs;
use std::path::Path;

use super::biztalk::import;
use super::table::{Item, Table};
use super::{
    App, Convoy, Field, LoadError, Located, MessageType, Origin, Problem, Promotion, Severity,
    file_ports,
};
use crate::context::{Property, Type};

const FILE_NAME: &str = "sortyard.toml";

impl App {
    /// Reads an app file, a folder that holds `sortyard.toml`, or a folder of BizTalk artefacts.
    ///
    /// A `.btproj` or `.xsd` file is imported alone, with what it refers to.
    pub fn load(path: impl AsRef<Path>) -> Result<App, LoadError> {
        let path = path.as_ref();
        let file = if path.is_dir() {
            path.join(FILE_NAME)
        } else {
            path.into()
        };
        let is_project = path
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("btproj") || it.eq_ignore_ascii_case("xsd"));
        if is_project && path.is_file() || path.is_dir() && !file.exists() {
            let mut app = App {
                folder: if path.is_dir() {
                    path
                } else {
                    path.parent().unwrap_or(path)
                }
                .into(),
                ..App::default()
            };
            import(&[Located::new(path, Origin::file(path, ""))], &mut app)?;
            return Ok(app);
        }
        let bytes = fs::read(&file).map_err(|error| unreadable(&file, error))?;
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => App::parse(&text, &file),
            _ => Err(unreadable(&file, "it is not UTF-8; save it again in that encoding").into()),
        }
    }

    /// Reads the text of an app file. Errors name `path`, and relative paths start at its folder.
    pub fn parse(text: &str, path: impl AsRef<Path>) -> Result<App, LoadError> {
        let path = path.as_ref();
        let problems = RefCell::default();
        let mut app = App {
            folder: path.parent().unwrap_or(path).into(),
            ..App::default()
        };
        if let Some(top) = Item::parse(text, Origin::file(path, text), &problems)?.table() {
            read_top(top, &mut app);
        }
        let mut problems = problems.take();
        problems.sort_by_cached_key(|problem| problem.origin.offset());
        LoadError::unless_empty(problems).map(|()| app)
    }
}

fn unreadable(file: &Path, cause: impl std::fmt::Display) -> Problem {
    Problem::new(
        Severity::Error,
        format!("cannot read the app file: {cause}"),
        Origin::file(file, ""),
    )
}

fn read_top(mut top: Table<'_>, app: &mut App) {
    for (prefix, uri) in top.entries("namespaces") {
        app.namespaces
            .extend(uri.read().map(|uri| (prefix.value, uri)));
    }
    app.properties.extend(
        top.entries("properties")
            .into_iter()
            .filter_map(read_property),
    );

    // Imported filters may name the properties above, and the ports below override imported ones.
    let imports = top.texts("import").unwrap_or_default().into_iter();
    let imports: Vec<_> = imports
        .map(|path| Located::new(app.folder.join(&*path), path.origin))
        .collect();
    if !imports.is_empty()
        && let Err(LoadError(problems)) = import(&imports, app)
    {
        problems.into_iter().for_each(|problem| top.report(problem));
    }

    top.set("allow_unknown", &mut app.allow_unknown);
    top.set("trusted", &mut app.trusted);
    app.timezone = top.text("timezone");
    if let Some(limits) = top.take("limits").and_then(Item::table) {
        read_limits(limits, app);
    }
    for table in top.tables("message") {
        let message = read_message(table, &app.folder);
        app.messages.push(message);
    }
    app.hosting.read(&mut top);
    file_ports::read(&mut top, app);
    app.convoys = top.tables("convoy").into_iter().map(Convoy::read).collect();
}

fn read_limits(mut table: Table<'_>, app: &mut App) {
    let limits = &mut app.limits;
    table.set("depth", &mut limits.depth);
    table.set("attributes", &mut limits.attributes);
    table.set("namespaces", &mut limits.namespaces);
    table.set("name", &mut limits.name);
    table.set("tag", &mut limits.tag);
    table.set("value", &mut limits.value);
    app.max_promoted = table.get("promoted");
    app.max_filter_nesting = table.get("filter_nesting");
    app.max_hops = table.get("hops");
}

fn read_property((name, item): (Located, Item<'_>)) -> Option<Located<Property>> {
    let mut property = Property::new(name.value, Type::String);
    if item.is_table() {
        let mut table = item.table()?;
        table.set("type", &mut property.kind);
        table.set("many", &mut property.many);
        table.set("base", &mut property.base);
        table.set("sensitive", &mut property.sensitive);
        table.set("namespace", &mut property.namespace);
    } else {
        property.kind = item.read()?;
    }
    Some(Located::new(property, name.origin))
}

fn read_message(mut table: Table<'_>, folder: &Path) -> MessageType {
    let mut message = MessageType::new(table.required("root"));
    message.name = table.get("name");
    for (property, item) in table.entries("promote") {
        message
            .promotions
            .extend(read_field(item, false).map(|field| Promotion { property, field }));
    }
    message.fields.extend(
        table
            .take("distinguish")
            .into_iter()
            .flat_map(Item::list)
            .filter_map(|item| read_field(item, true)),
    );
    message.body = table.text("body");
    message.template = table
        .take("template")
        .and_then(|item| read_template(&item, folder));
    message
}

fn read_field(item: Item<'_>, is_distinguished: bool) -> Option<Field> {
    if !item.is_table() {
        return item.text().map(Field::new);
    }
    let mut table = item.table()?;
    let field = Field::new(table.required("path"));
    Some(Field {
        default: table.get("default"),
        name: is_distinguished.then(|| table.get("name")).flatten(),
        ..field
    })
}

fn read_template(item: &Item<'_>, folder: &Path) -> Option<Located> {
    let path = folder.join(item.read::<String>()?);
    let read = || -> Result<String, Box<dyn std::error::Error>> {
        Ok(String::from_utf8(
            crate::xml::to_utf8(&fs::read(&path)?)?.into_owned(),
        )?)
    };
    match read() {
        Ok(text) => Some(Located::new(text, Origin::file(&path, ""))),
        Err(error) => item.refuse(format!("cannot read {}: {error}", path.display())),
    }
}
