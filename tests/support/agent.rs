//! An agent host, as far as an MCP server can tell.

use std::process::Command;

use serde_json::{Value, json};

use super::{Client, Home, Process};

pub struct Agent {
    pub process: Process,
    pub client: Client,
    pub instructions: String,
    last_id: u64,
}

impl Agent {
    pub fn start(home: &Home, options: &[&str]) -> Self {
        Self::start_with(home.command(&[&["mcp"], options].concat()))
    }

    pub fn start_with(command: Command) -> Self {
        let (process, client) = Client::of(command);
        let mut agent = Self { process, client, instructions: String::new(), last_id: 0 };
        let host = json!({ "name": "host", "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": host });
        agent.instructions =
            agent.request("initialize", hello)["result"]["instructions"].as_str().unwrap().into();
        agent.notify("notifications/initialized", json!({}));
        agent
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.client
            .write(format!("{}\n", json!({ "jsonrpc": "2.0", "method": method, "params": params })))
            .unwrap();
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.client.reply(id)
    }

    fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let request =
            json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params });
        self.client.write(format!("{request}\n")).unwrap();
        self.last_id
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    /// Every reply is checked for what no reply may have.
    #[track_caller]
    pub fn finish(&mut self, id: u64) -> Result<String, String> {
        let reply = self.client.reply(id);
        let text = reply["result"]["content"][0]["text"].as_str().expect("a result").to_owned();
        assert!(text.chars().count() <= 8_000 && !reply.to_string().contains("tl_"), "{text}");
        if reply["result"]["isError"] == true { Err(text) } else { Ok(text) }
    }

    #[track_caller]
    pub fn ok(&mut self, tool: &str, arguments: Value) -> String {
        let id = self.begin(tool, arguments);
        self.finish(id).unwrap()
    }

    #[track_caller]
    pub fn says(&mut self, tool: &str, arguments: Value, words: &str) {
        let text = self.ok(tool, arguments);
        assert!(text.contains(words), "{text}");
    }

    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value, words: &str) {
        let id = self.begin(tool, arguments);
        let text = self.finish(id).unwrap_err();
        assert!(text.contains(words), "{text}");
    }

    /// As a window closes.
    pub fn close(mut self) {
        self.client.reader.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
        assert_eq!(self.process.code(), Some(0));
    }
}
