//! Our table in Codex's `config.toml`.

use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

const SERVERS: &str = "mcp_servers";
const OURS: &str = "tasklane";

pub fn add(text: &str, keys: &Value) -> Result<String, String> {
    let mut document = parse(text)?;
    let ours = table(table(document.as_table_mut(), SERVERS)?, OURS)?;
    for (key, value) in keys.as_object().into_iter().flatten() {
        // Strings, numbers and arrays of them are written alike in JSON and TOML.
        let value: toml_edit::Value =
            value.to_string().parse().map_err(|error| format!("{error}"))?;
        let plain = |value: &toml_edit::Value| {
            value.clone().decorated("", "").to_string().replace(", ", ",")
        };
        if ours.get(key).and_then(Item::as_value).map(plain) != Some(plain(&value)) {
            ours.insert(key, toml_edit::value(value));
        }
    }
    Ok(document.to_string())
}

/// `None` if the file held only what we put there.
pub fn remove(text: &str) -> Result<Option<String>, String> {
    let mut document = parse(text)?;
    let servers = document.get_mut(SERVERS).and_then(Item::as_table_like_mut);
    let Some(removed) = servers.and_then(|servers| servers.remove(OURS)) else {
        return Ok(Some(text.into()));
    };
    // Comments above our heading are the user's, and may be about anything.
    let above = removed.as_table().and_then(|table| table.decor().prefix()?.as_str());
    if let Some(comments) = above.filter(|above| above.contains('#')) {
        document.set_trailing(format!(
            "{comments}{}",
            document.trailing().as_str().unwrap_or_default()
        ));
    }
    Ok(Some(document.to_string()).filter(|left| !left.trim().is_empty()))
}

fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike, String> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    parent.get_mut(key).and_then(Item::as_table_like_mut).ok_or(format!("`{key}` is not a table"))
}

fn parse(text: &str) -> Result<DocumentMut, String> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        tasklane_client::locate(text, error.span(), error.message())
    })
}
