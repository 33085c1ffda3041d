//! A server process in a directory of its own, and a plain connection to tasklane's.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

pub const LIST: &str = "bench";

pub struct Server {
    process: Child,
    socket: PathBuf,
    directory: TempDir,
}

impl Server {
    /// In the build directory, as the system's temporary one is often in memory.
    pub fn start(socket: &str, command: impl FnOnce(&Path) -> Command) -> Self {
        let directory = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut command = command(directory.path());
        let process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let process = process
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let mut server = Self { process, socket: directory.path().join(socket), directory };
        while UnixStream::connect(&server.socket).is_err() {
            assert!(server.process.try_wait().unwrap().is_none(), "{command:?} ended");
            std::thread::sleep(Duration::from_millis(1));
        }
        server
    }

    pub fn tasklane() -> Self {
        Self::start("tasklane.sock", |home| tasklane(home, &["serve"]))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        tasklane(self.directory.path(), arguments)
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
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub fn tasklane(home: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tasklane"));
    command
        .args(arguments)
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

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        serde_json::from_str::<Value>(&self.receive()).unwrap()["result"].take()
    }

    pub fn add(&mut self, tasks: &[Value]) {
        tasks
            .chunks(100_000)
            .for_each(|tasks| drop(self.call("task.add", json!({ "tasks": tasks }))));
    }
}
