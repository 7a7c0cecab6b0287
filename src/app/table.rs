//! Reads a TOML table key by key, keeping each value's place and refusing keys that nobody asks for.

use std::cell::RefCell;
use std::time::Duration;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Located, Origin, Problem, Severity};
use crate::context::nearest;

/// One value of the file. Whatever is wrong with it goes to `problems`, and reads as `None`.
pub(super) struct Item<'a> {
    value: DeValue<'a>,
    pub origin: Origin,
    problems: &'a RefCell<Vec<Problem>>,
}

/// A table. When dropped, it reports the keys that were not taken.
pub(super) struct Table<'a> {
    /// In the order of the file.
    entries: Vec<(Located, Item<'a>)>,
    known: Vec<&'static str>,
    pub origin: Origin,
    problems: &'a RefCell<Vec<Problem>>,
}

impl<'a> Item<'a> {
    /// The top-level table of `text`, which is the file at `origin`.
    pub fn parse(
        text: &'a str,
        origin: Origin,
        problems: &'a RefCell<Vec<Problem>>,
    ) -> Result<Item<'a>, Problem> {
        match DeTable::parse(text) {
            Ok(table) => Ok(Item {
                value: DeValue::Table(table.into_inner()),
                origin,
                problems,
            }),
            Err(error) => {
                let hint = if text.trim_start().starts_with('<') {
                    "; this is XML, and an app is a TOML file or a folder"
                } else if error.message().contains("escape") || error.message().contains("unicode")
                {
                    "; write a Windows path with / or in 'single quotes'"
                } else {
                    ""
                };
                let origin = error.span().map_or(origin.clone(), |span| origin.at(span));
                Err(Problem::new(
                    Severity::Error,
                    format!("{}{hint}", error.message()),
                    origin,
                ))
            }
        }
    }

    pub fn is_table(&self) -> bool {
        self.value.is_table()
    }

    pub fn refuse<T>(&self, message: impl std::fmt::Display) -> Option<T> {
        self.problems.borrow_mut().push(Problem::new(
            Severity::Error,
            message,
            self.origin.clone(),
        ));
        None
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let value = Spanned::new(0..0, self.value.clone());
        T::deserialize(value.into_deserializer())
            .map_or_else(|error| self.refuse(error.message()), Some)
    }

    pub fn text(&self) -> Option<Located> {
        Some(Located::new(self.read::<String>()?, self.origin.clone()))
    }

    /// Such as `"30m"` or `"1d 12h"`.
    pub fn duration(&self) -> Option<Duration> {
        let days = jiff::SpanRelativeTo::days_are_24_hours();
        let span = self
            .value
            .as_str()
            .and_then(|text| text.parse::<jiff::Span>().ok());
        let duration = span.and_then(|span| span.to_duration(days).ok()?.try_into().ok());
        duration.or_else(|| {
            self.refuse("expected a length of time such as \"500ms\", \"30s\", \"15m\" or \"2d\"")
        })
    }

    /// The items of an array. Anything else counts as an array of one.
    pub fn list(self) -> Vec<Item<'a>> {
        match self.value {
            DeValue::Array(items) => items
                .into_iter()
                .map(|item| Item::within(&self.origin, item, self.problems))
                .collect(),
            _ => vec![self],
        }
    }

    pub fn table(self) -> Option<Table<'a>> {
        let Item {
            value: DeValue::Table(table),
            origin,
            problems,
        } = self
        else {
            return self.refuse(format!("expected a table, found {}", self.value.type_str()));
        };
        let mut entries: Vec<_> = table.into_iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let entries = entries.into_iter().map(|(key, value)| {
            (
                Located::new(key.get_ref().as_ref(), origin.at(key.span())),
                Item::within(&origin, value, problems),
            )
        });
        Some(Table {
            entries: entries.collect(),
            known: Vec::new(),
            origin,
            problems,
        })
    }

    fn within(
        file: &Origin,
        value: Spanned<DeValue<'a>>,
        problems: &'a RefCell<Vec<Problem>>,
    ) -> Item<'a> {
        Item {
            origin: file.at(value.span()),
            value: value.into_inner(),
            problems,
        }
    }
}

impl<'a> Table<'a> {
    pub fn take(&mut self, key: &'static str) -> Option<Item<'a>> {
        self.known.push(key);
        let at = self
            .entries
            .iter()
            .position(|(name, _)| name.value == key)?;
        Some(self.entries.remove(at).1)
    }

    pub fn get<T: DeserializeOwned>(&mut self, key: &'static str) -> Option<T> {
        self.take(key)?.read()
    }

    /// Overwrites `setting` if the key is given.
    pub fn set<T: DeserializeOwned>(&mut self, key: &'static str, setting: &mut T) {
        if let Some(value) = self.get(key) {
            *setting = value;
        }
    }

    pub fn text(&mut self, key: &'static str) -> Option<Located> {
        self.take(key)?.text()
    }

    /// The text of a key that must be given. If it is not, that is reported and the text is empty.
    pub fn required(&mut self, key: &'static str) -> Located {
        let text = match self.take(key) {
            Some(item) => item.text(),
            None => self.refuse(format!("this table needs a `{key}`")),
        };
        text.unwrap_or_default()
    }

    /// A string or an array of them, if the key is given.
    pub fn texts(&mut self, key: &'static str) -> Option<Vec<Located>> {
        Some(
            self.take(key)?
                .list()
                .iter()
                .filter_map(Item::text)
                .collect(),
        )
    }

    pub fn tables(&mut self, key: &'static str) -> Vec<Table<'a>> {
        self.take(key)
            .into_iter()
            .flat_map(Item::list)
            .filter_map(Item::table)
            .collect()
    }

    /// The entries of a table whose keys are the user's own names.
    pub fn entries(&mut self, key: &'static str) -> Vec<(Located, Item<'a>)> {
        self.take(key)
            .and_then(Item::table)
            .map(Table::into_entries)
            .unwrap_or_default()
    }

    pub fn into_entries(mut self) -> Vec<(Located, Item<'a>)> {
        std::mem::take(&mut self.entries)
    }

    pub fn refuse<T>(&self, message: impl std::fmt::Display) -> Option<T> {
        self.report(Problem::new(Severity::Error, message, self.origin.clone()));
        None
    }

    pub fn report(&self, problem: Problem) {
        self.problems.borrow_mut().push(problem);
    }
}

impl Drop for Table<'_> {
    fn drop(&mut self) {
        for (key, _) in &self.entries {
            let hint = match nearest(key, self.known.iter().copied()) {
                Some(known) => format!("did you mean `{known}`?"),
                None => format!("the keys here are `{}`", self.known.join("`, `")),
            };
            self.report(key.error(format!("unknown key `{key}`; {hint}")));
        }
    }
}
