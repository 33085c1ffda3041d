//! The systemd units of `systemd/`, as they are installed on this machine.

use std::path::{Path, PathBuf};
use std::process::Command;

use tasklane_client::Paths;
use tasklane_core::{Error, Result};

pub const SOCKET: &str = "tasklane.socket";
pub const SERVICE: &str = "tasklane.service";
/// What the units say, as the package has it there.
const PACKAGED: &str = "/usr/bin/tasklane";
const USUAL_SOCKET: &str = "%h/.local/state/tasklane/tasklane.sock";

const USER: [(&str, &str); 3] = [
    (SOCKET, include_str!("../systemd/user/tasklane.socket")),
    (SERVICE, include_str!("../systemd/user/tasklane.service")),
    ("tasklane-pool@.service", include_str!("../systemd/user/tasklane-pool@.service")),
];
const SYSTEM: [(&str, &str); 3] = [
    ("systemd/system/tasklane.socket", include_str!("../systemd/system/tasklane.socket")),
    ("systemd/system/tasklane.service", include_str!("../systemd/system/tasklane.service")),
    ("sysusers.d/tasklane.conf", include_str!("../systemd/system/tasklane.sysusers")),
];
pub const SHARED_CONFIG: &str =
    "[shared]\nsocket = \"/run/tasklane/tasklane.sock\"\ngroup = \"tasklane\"\n";

#[derive(Clone, Copy, PartialEq)]
pub enum Manager {
    User,
    System,
}

impl Manager {
    /// Each file, with its text for this program.
    pub fn files(self, paths: &Paths, program: &Path) -> Result<Vec<(PathBuf, String)>> {
        let (directory, units) = match self {
            Self::User => (
                Paths::user_units()
                    .ok_or_else(|| Error::invalid("there is no home directory", "Set HOME."))?,
                USER,
            ),
            Self::System => (paths.etc.clone(), SYSTEM),
        };
        let (program, socket) = (spelled(program)?, spelled(&paths.socket)?);
        let moved = ["TASKLANE_HOME", "TASKLANE_SOCKET"]
            .into_iter()
            .zip([spelled(&paths.state)?, socket.clone()]);
        let moved: String = moved
            .filter(|(name, _)| self == Self::User && crate::options::variable(name).is_some())
            .map(|(name, path)| format!("Environment=\"{name}={path}\"\n"))
            .collect();
        let fill = |text: &str| {
            let text = text
                .replace(PACKAGED, &format!("\"{program}\""))
                .replace("[Service]\n", &format!("[Service]\n{moved}"));
            if moved.is_empty() { text } else { text.replace(USUAL_SOCKET, &socket) }
        };
        Ok(units.iter().map(|(name, text)| (directory.join(name), fill(text))).collect())
    }

    /// Returns what it printed.
    pub fn systemctl(self, arguments: &[&str]) -> Result<String> {
        let scope = (self == Self::User).then_some("--user");
        run("systemctl", &scope.into_iter().chain(arguments.iter().copied()).collect::<Vec<_>>())
    }
}

pub fn run(program: &str, arguments: &[&str]) -> Result<String> {
    let failed = |why: String| {
        let hint = "This needs systemd, and for a user's units a login session of that user. Without it, commands start the daemon themselves.";
        Error::invalid(format!("`{program} {}` failed: {}", arguments.join(" "), why.trim()), hint)
    };
    let output = Command::new(program)
        .args(arguments)
        .output()
        .map_err(|error| failed(error.to_string()))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().into()),
        false => Err(failed(String::from_utf8_lossy(&output.stderr).into())),
    }
}

/// The program that an installed service runs.
pub fn program_of(service: &str) -> Option<PathBuf> {
    let command = service.lines().find_map(|line| line.strip_prefix("ExecStart="))?;
    Some(shlex::split(command)?.first()?.replace("%%", "%").into())
}

/// Whether the user's units go on after their last logout.
pub fn lingers() -> bool {
    std::env::var("USER").is_ok_and(|user| Path::new("/var/lib/systemd/linger").join(user).exists())
}

/// Within double quotes in a unit.
fn spelled(path: &Path) -> Result<String> {
    let is_plain = |text: &&str| !text.contains(|c: char| c.is_control() || "\"'\\$".contains(c));
    let refuse = || {
        Error::invalid(
            format!("a unit cannot name {}", path.display()),
            "Use a path with no quote, backslash or `$`.",
        )
    };
    Ok(path.to_str().filter(is_plain).ok_or_else(refuse)?.replace('%', "%%"))
}
