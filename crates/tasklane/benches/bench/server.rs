//! A server process in a directory of its own, and a plain connection to tasklane's.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::graphs::Shape;

pub const LIST: &str = "bench";

pub struct Server {
    command: Command,
    process: Child,
    socket: PathBuf,
    directory: TempDir,
}

impl Server {
    /// In the build directory, as the system's temporary one is often in memory.
    pub fn start(socket: &str, command: impl FnOnce(&Path) -> Command) -> Self {
        let directory = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        std::fs::set_permissions(&directory, PermissionsExt::from_mode(0o700)).unwrap();
        let (mut command, socket) = (command(directory.path()), directory.path().join(socket));
        let process = listening(command.stdout(Stdio::null()).stderr(Stdio::null()), &socket);
        Self { command, process, socket, directory }
    }

    pub fn tasklane() -> Self {
        Self::start("tasklane.sock", |home| tasklane(home, &["serve"]))
    }

    pub fn with(shape: Shape, size: usize) -> Self {
        let server = Self::tasklane();
        server.client().add(shape.tasks(size));
        server
    }

    pub fn kill(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }

    pub fn start_again(&mut self) {
        self.process = listening(&mut self.command, &self.socket);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        tasklane(self.directory.path(), arguments)
    }

    pub fn run(&self, arguments: &[&str]) -> String {
        run_to_end(&mut self.command(arguments))
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn connect(&self) -> UnixStream {
        UnixStream::connect(&self.socket).unwrap()
    }

    pub fn client(&self) -> Client {
        Client::at(&self.socket)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn listening(command: &mut Command, socket: &Path) -> Child {
    let mut process =
        command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    while UnixStream::connect(socket).is_err() {
        assert!(process.try_wait().unwrap().is_none(), "{command:?} ended");
        std::thread::sleep(Duration::from_millis(1));
    }
    process
}

/// Returns its output.
pub fn run_to_end(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn tasklane(home: &Path, arguments: &[&str]) -> Command {
    tasklane_at(Path::new(env!("CARGO_BIN_EXE_tasklane")), home, arguments)
}

pub fn tasklane_at(program: &Path, home: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(home)
        .env("HOME", home)
        .env("TASKLANE_HOME", home)
        .env("TASKLANE_LIST", LIST)
        .env_remove("TASKLANE_SOCKET");
    command
}

pub struct Client(pub BufReader<UnixStream>);

impl Client {
    pub fn at(socket: &Path) -> Self {
        Self(BufReader::new(UnixStream::connect(socket).unwrap()))
    }

    pub fn send(&mut self, method: &str, mut params: Value) {
        params["list"] = params.get("list").cloned().unwrap_or(LIST.into());
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        self.0.get_mut().write_all(format!("{request}\n").as_bytes()).unwrap();
    }

    /// The text of the next reply, which must not be an error.
    pub fn receive(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        if line.starts_with(r#"{"jsonrpc":"2.0","method""#) {
            return self.receive();
        }
        assert!(line.starts_with(r#"{"jsonrpc":"2.0","id":1,"result""#), "{line}");
        line
    }

    pub fn ask(&mut self, method: &str, params: Value) -> String {
        self.send(method, params);
        self.receive()
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        serde_json::from_str::<Value>(&self.ask(method, params)).unwrap()["result"].take()
    }

    /// In as few requests as fit in a frame each.
    pub fn add(&mut self, tasks: impl IntoIterator<Item = Value>) {
        let mut tasks = tasks.into_iter().peekable();
        while let Some(first) = tasks.peek() {
            let count = 10_000_000 / first.to_string().len().max(100);
            self.ask("task.add", json!({ "tasks": Value::from_iter(tasks.by_ref().take(count)) }));
        }
    }
}
