//! Our entries in a JSON file, which may have comments.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::Vacancies;

pub const VERSION: &str = "version";

pub struct Entry {
    /// The keys that lead to it.
    pub at: Vec<&'static str>,
    pub item: Item,
}

pub enum Item {
    /// An object that is ours. Keys that the user has added to it stay until it is removed.
    Server(Value),
    /// An element of an array, which has our `command` in it or in its `hooks`.
    Hook { element: Value, command: String },
    /// A string in an array.
    Word(&'static str),
    /// A number that the host wants in any such file.
    Version(u32),
}

pub fn add(text: &str, entries: &[Entry], vacancies: &mut Vacancies) -> Result<String, String> {
    let root = parse(text)?;
    let is_there = root.value().is_some();
    let top = root.object_value_or_create().ok_or("it is not a JSON object")?;
    let mut note =
        |is_vacant: bool, place: &[&str]| vacancies.extend(is_vacant.then(|| place.join(".")));
    note(is_there && top.properties().is_empty(), &[]);
    note(top.get(VERSION).is_some() && top.properties().len() == 1, &[VERSION]);
    for Entry { at, item } in entries {
        let wrong = |depth: usize, kind| format!("`{}` is not {kind}", at[..=depth].join("."));
        let (last, mut object) = (at.len() - 1, top.clone());
        for (depth, key) in at[..last].iter().enumerate() {
            note(
                object.object_value(key).is_some_and(|old| old.properties().is_empty()),
                &at[..=depth],
            );
            object = object.object_value_or_create(key).ok_or_else(|| wrong(depth, "an object"))?;
        }
        let key = at[last];
        note(object.array_value(key).is_some_and(|old| old.elements().is_empty()), at);
        let array = || object.array_value_or_create(key).ok_or_else(|| wrong(last, "an array"));
        match item {
            Item::Server(fields) => {
                let server =
                    object.object_value_or_create(key).ok_or_else(|| wrong(last, "an object"))?;
                fields
                    .as_object()
                    .into_iter()
                    .flatten()
                    .for_each(|(name, value)| set(&server, name, value));
            }
            Item::Hook { element, command } => match our_hooks(&array()?, command).first() {
                Some(hook) => set(hook, "command", &command.as_str().into()),
                None => drop(array()?.append(input(element))),
            },
            Item::Word(word) if our_words(&array()?, word).is_empty() => {
                drop(array()?.append((*word).into()))
            }
            Item::Version(version) if object.get(key).is_none() => {
                drop(object.append(key, (*version).into()))
            }
            Item::Word(_) | Item::Version(_) => {}
        }
    }
    Ok(root.to_string())
}

/// `None` if the file held only what we put there.
pub fn remove(
    text: &str,
    entries: &[Entry],
    vacancies: &Vacancies,
) -> Result<Option<String>, String> {
    let root = parse(text)?;
    let Some(top) = root.object_value() else { return Ok(Some(text.into())) };
    entries.iter().for_each(|entry| _ = remove_from(&top, entry, 0, vacancies));
    let has_version = entries.iter().any(|entry| matches!(entry.item, Item::Version(_)));
    let is_version =
        |name: &str| name == VERSION && has_version && !vacancies.iter().any(|place| place == name);
    let is_bare = top
        .properties()
        .iter()
        .all(|left| left.decoded_name().is_some_and(|name| is_version(&name)));
    let edited = root.to_string();
    Ok(match is_bare && edited != text && !edited.contains('/') {
        true => vacancies.contains(&String::new()).then(|| "{}\n".into()),
        false => Some(edited),
    })
}

/// Says whether it removed anything. A container that this empties goes too, unless it was there before.
fn remove_from(object: &CstObject, entry: &Entry, depth: usize, vacancies: &Vacancies) -> bool {
    let Some(property) = object.get(entry.at[depth]) else { return false };
    let is_last = depth + 1 == entry.at.len();
    let removed = match (&entry.item, property.object_value(), property.array_value()) {
        (_, Some(inner), _) if !is_last => remove_from(&inner, entry, depth + 1, vacancies),
        (Item::Server(_), ..) if is_last => {
            property.remove();
            return true;
        }
        (Item::Word(word), _, Some(array)) => {
            our_words(&array, word).into_iter().map(CstNode::remove).count() > 0
        }
        (Item::Hook { command, .. }, _, Some(array)) => {
            our_hooks(&array, command).into_iter().map(remove_hook).count() > 0
        }
        _ => false,
    };
    let left: String = property
        .value()
        .map(|left| left.to_string())
        .unwrap_or_default()
        .split_whitespace()
        .collect();
    match (&*left, removed, vacancies.contains(&entry.at[..=depth].join("."))) {
        ("{}" | "[]", true, false) => property.remove(),
        ("{}", true, true) => property.set_value(CstInputValue::Object(Vec::new())),
        ("[]", true, true) => property.set_value(CstInputValue::Array(Vec::new())),
        _ => {}
    }
    removed
}

/// With its group, if it is alone in one.
fn remove_hook(hook: CstObject) {
    let siblings = hook.parent().and_then(|parent| CstNode::from(parent).as_array());
    let property = siblings.as_ref().and_then(CstArray::parent);
    let group = property.and_then(|property| property.parent()).map(CstNode::from);
    let is_group = |group: &CstNode| {
        group.element_index().is_some() && group.parent().is_some_and(|p| p.is_array())
    };
    match group.filter(is_group).filter(|_| siblings.is_some_and(|all| all.elements().len() == 1)) {
        Some(group) => group.remove(),
        None => hook.remove(),
    }
}

fn our_hooks(array: &CstArray, command: &str) -> Vec<CstObject> {
    let objects =
        |array: &CstArray| array.elements().into_iter().filter_map(|node| node.as_object());
    let with_members = |group: CstObject| match group.array_value("hooks") {
        Some(members) => objects(&members).collect(),
        None => vec![group],
    };
    let is_ours = |hook: &CstObject| {
        let found = hook.get("command").and_then(|found| found.to_serde_value());
        found
            .as_ref()
            .and_then(Value::as_str)
            .is_some_and(|found| found == command || is_our_command(found))
    };
    objects(array).flat_map(with_members).filter(is_ours).collect()
}

/// Wherever the binary was when it was set up. A command with more in it is the user's own.
fn is_our_command(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let [program, verb, _host, options @ ..] = &words[..] else { return false };
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("tasklane")
        && verb == "hook"
        && options.iter().all(|word| word.starts_with("--"))
}

fn our_words(array: &CstArray, word: &str) -> Vec<CstNode> {
    let is_word = |node: &CstNode| node.to_serde_value().is_some_and(|value| value == word);
    array.elements().into_iter().filter(is_word).collect()
}

fn set(object: &CstObject, name: &str, value: &Value) {
    match object.get(name) {
        Some(old) if old.to_serde_value().as_ref() == Some(value) => {}
        Some(old) => old.set_value(input(value)),
        None => drop(object.append(name, input(value))),
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, value)| (name.clone(), input(value))).collect(),
        ),
    }
}

/// No host takes more than JSON with comments and trailing commas, so more is a mistake.
fn parse(text: &str) -> Result<CstRootNode, String> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    CstRootNode::parse(text, &options).map_err(|error| error.to_string())
}
