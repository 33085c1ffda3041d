//! The tests that need other programs: `cargo test --test with_tools`.
//!
//! They need Graphviz, OpenSSH's server and client, jq, Python with pip, systemd's tools, strace,
//! dpkg, man, faketime, and Node 22.19 or later with `npm ci` run in `tests/node`. The real agents
//! need `tests/agents/install`. `.ci/run` installs them all.
//! Those that act as other users need root, or `sudo` with no password.

mod agents;
mod clock;
mod graphviz;
mod mcp_client;
mod package;
mod pi;
mod remote;
mod shared;
#[allow(dead_code, reason = "shared with the main suite")]
#[path = "../support/mod.rs"]
mod support;
mod sync;
mod systemd;
mod trial;
mod workers;

/// A file of the repository.
fn file(name: &str) -> String {
    let path = format!("{}/../../{name}", env!("CARGO_MANIFEST_DIR"));
    assert!(
        std::fs::exists(&path).unwrap(),
        "{name} is missing: see the top of tests/with_tools/main.rs"
    );
    path
}
