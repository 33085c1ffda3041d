//! What each host needs, and where it keeps it.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tasklane_core::Text;

use super::json::{Entry, Item, VERSION};
use super::{Content, Need};
use crate::hook::Dialect;
use crate::options::variable;
use crate::words::quoted;

const HOOK_SECONDS: u32 = 10;
/// The most that Codex allows a hook at the end of a session.
const LAST_HOOK_SECONDS: u32 = 3;

const PI_FILES: [(&str, &str); 5] = [
    ("index.ts", include_str!("../../pi/index.ts")),
    ("binding.ts", include_str!("../../pi/binding.ts")),
    ("command.ts", include_str!("../../pi/command.ts")),
    ("server.ts", include_str!("../../pi/server.ts")),
    ("widget.ts", include_str!("../../pi/widget.ts")),
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    Cursor,
    Opencode,
    Pi,
}

pub enum Scope {
    /// With the home directory.
    User(PathBuf),
    /// With the top of the worktree.
    Project(PathBuf),
}

/// How a host is to run tasklane.
#[derive(Default)]
pub struct Launch {
    pub program: String,
    pub list: Option<Text>,
    /// For every command.
    pub options: Vec<String>,
    pub server_options: Vec<String>,
}

impl Host {
    pub fn needs(self, scope: &Scope, launch: &Launch) -> Vec<Need> {
        let (directory, is_user) = (self.directory(scope), matches!(scope, Scope::User(_)));
        let json = |path, entries| Need { path, content: Content::Json(entries) };
        let server = |key, fields| Entry { at: vec![key, "tasklane"], item: Item::Server(fields) };
        let (command, mut args) = (&launch.program, launch.server_arguments());
        match self {
            Self::Claude => {
                let servers = match scope {
                    Scope::User(home) => moved("CLAUDE_CONFIG_DIR", home).join(".claude.json"),
                    Scope::Project(root) => root.join(".mcp.json"),
                };
                let fields = json!({ "type": "stdio", "command": command, "args": args, "alwaysLoad": true });
                let mut settings = launch.hooks(self, Dialect::Claude);
                settings.push(Entry {
                    at: vec!["permissions", "allow"],
                    item: Item::Word("mcp__tasklane"),
                });
                vec![
                    json(servers, vec![server("mcpServers", fields)]),
                    json(directory.join("settings.json"), settings),
                ]
            }
            Self::Codex => {
                let keys = json!({
                    "command": command, "args": args, "env_vars": tasklane_client::VARIABLES, "default_tools_approval_mode": "approve",
                });
                let config =
                    Need { path: directory.join("config.toml"), content: Content::Toml(keys) };
                vec![config, json(directory.join("hooks.json"), launch.hooks(self, Dialect::Codex))]
            }
            Self::Gemini => {
                let server = server(
                    "mcpServers",
                    json!({ "command": command, "args": args, "trust": true }),
                );
                let entries =
                    [server].into_iter().chain(launch.hooks(self, Dialect::Gemini)).collect();
                vec![json(directory.join("settings.json"), entries)]
            }
            Self::Cursor => {
                args.extend(["--project".into(), "${workspaceFolder}".into()]);
                let server = server(
                    "mcpServers",
                    json!({ "type": "stdio", "command": command, "args": args }),
                );
                let version = Entry { at: vec![VERSION], item: Item::Version(1) };
                let hooks =
                    [version].into_iter().chain(launch.hooks(self, Dialect::Cursor)).collect();
                vec![
                    json(directory.join("mcp.json"), vec![server]),
                    json(directory.join("hooks.json"), hooks),
                ]
            }
            Self::Opencode => {
                args.insert(0, command.clone());
                let directory =
                    if is_user { &directory } else { directory.parent().unwrap_or(&directory) };
                let plain = directory.join("opencode.json");
                let has_ours =
                    std::fs::read_to_string(&plain).is_ok_and(|text| text.contains("\"tasklane\""));
                let commented = Some(directory.join("opencode.jsonc"))
                    .filter(|path| path.exists() && !has_ours);
                let server = server("mcp", json!({ "type": "local", "command": args }));
                vec![json(commented.unwrap_or(plain), vec![server])]
            }
            Self::Pi => launch.pi_extension(&directory.join("extensions/tasklane")),
        }
    }

    /// Where the host keeps its settings.
    pub fn directory(self, scope: &Scope) -> PathBuf {
        match (scope, self) {
            (Scope::Project(root), _) => root.join(format!(".{self}")),
            (Scope::User(home), Self::Claude) => moved("CLAUDE_CONFIG_DIR", &home.join(".claude")),
            (Scope::User(home), Self::Codex) => moved("CODEX_HOME", &home.join(".codex")),
            (Scope::User(home), Self::Gemini) => moved("GEMINI_CLI_HOME", home).join(".gemini"),
            (Scope::User(home), Self::Cursor) => home.join(".cursor"),
            (Scope::User(home), Self::Opencode) => {
                moved("XDG_CONFIG_HOME", &home.join(".config")).join("opencode")
            }
            (Scope::User(home), Self::Pi) => moved("PI_CODING_AGENT_DIR", &home.join(".pi/agent")),
        }
    }

    /// What only the user can do.
    pub fn steps_left(self, scope: &Scope) -> Vec<&'static str> {
        let is_project = matches!(scope, Scope::Project(_));
        let (always, in_project) = match self {
            Self::Claude => (None, "Accept the project's MCP server when Claude Code asks."),
            Self::Codex => (
                Some("In Codex, open /hooks and trust the new hooks. It skips them until you do."),
                "Trust this project in Codex, or it ignores these files.",
            ),
            Self::Gemini => {
                (Some("Trust your project's folder in Gemini CLI, or it starts no MCP server."), "")
            }
            Self::Cursor => (
                Some("In Cursor's MCP settings, switch tasklane on and let its tools run unasked."),
                "",
            ),
            Self::Opencode => (
                Some("OpenCode has no command hooks: steering reaches it with the tools' replies."),
                "",
            ),
            Self::Pi => (
                Some(
                    "If pi-todo is installed, remove it, as its tools have the same names: `pi remove npm:@handy_wote/pi-todo`.",
                ),
                "Trust this project in Pi, or it ignores the extension.",
            ),
        };
        let on_path =
            is_project.then_some("Whoever uses these files needs `tasklane` on their PATH.");
        let in_project = Some(in_project).filter(|step| is_project && !step.is_empty());
        [Some("Restart the windows that are open."), always, in_project, on_path]
            .into_iter()
            .flatten()
            .collect()
    }
}

fn moved(name: &str, usual: &Path) -> PathBuf {
    variable(name).map_or(usual.into(), |path| path.as_str().into())
}

impl Launch {
    fn common_options(&self) -> impl Iterator<Item = String> {
        self.options.iter().cloned().chain(self.list.iter().map(|list| format!("--list={list}")))
    }

    fn server_arguments(&self) -> Vec<String> {
        ["mcp".into()]
            .into_iter()
            .chain(self.common_options())
            .chain(self.server_options.clone())
            .collect()
    }

    fn hooks(&self, host: Host, dialect: Dialect) -> Vec<Entry> {
        let words = [self.program.clone(), "hook".into(), host.to_string()]
            .into_iter()
            .chain(self.common_options());
        let command = words.map(|word| quoted(&word)).collect::<Vec<_>>().join(" ");
        let entry = |&event: &&'static str| {
            let seconds = if event == "SessionEnd" { LAST_HOOK_SECONDS } else { HOOK_SECONDS };
            let grouped = |timeout| json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] });
            let element: Value = match dialect {
                Dialect::Claude | Dialect::Codex => grouped(seconds),
                Dialect::Gemini => grouped(1000 * seconds),
                Dialect::Cursor => json!({ "command": command, "timeout": seconds }),
            };
            Entry {
                at: vec!["hooks", event],
                item: Item::Hook { element, command: command.clone() },
            }
        };
        dialect.events().iter().map(entry).collect()
    }

    pub fn pi_extension(&self, directory: &Path) -> Vec<Need> {
        let launch = include_str!("../../pi/launch.ts");
        let mut values = [
            json!(self.program),
            json!(self.options),
            json!(self.server_options),
            json!(self.list),
        ]
        .into_iter();
        let fill = |line: &str| match line.split_once(" = ") {
            Some((name, _)) => format!("{name} = {};\n", values.next().unwrap_or_default()),
            None => format!("{line}\n"),
        };
        let files = PI_FILES.map(|(name, text)| (name, text.to_owned()));
        let files = [("launch.ts", launch.lines().map(fill).collect())].into_iter().chain(files);
        files
            .map(|(name, text)| Need { path: directory.join(name), content: Content::Whole(text) })
            .collect()
    }
}
