//! The socket at which an MCP server answers its hooks.
//!
//! In the state directory, `desks/TAG` is a server's socket, and `desks/for-HASH` a link to it from
//! each conversation that has claimed through it.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tasklane_client::{Paths, SocketAddress};
use tasklane_core::{Text, fingerprint};

use super::Visit;

/// A socket that is younger than this may be about to listen.
const SETTLED: Duration = Duration::from_secs(60);

pub struct Door(PathBuf);

impl Door {
    pub fn open(
        paths: &Paths,
        tag: &str,
        attend: impl Fn(Visit) -> String + Send + Sync + 'static,
    ) -> io::Result<Self> {
        paths.create_state().map_err(io::Error::other)?;
        let (directory, attend) = (directory(paths), Arc::new(attend));
        std::fs::create_dir_all(&directory)?;
        let socket = directory.join(tag);
        if connect(&socket).is_err() {
            _ = std::fs::remove_file(&socket);
        }
        let listener = UnixListener::bind(&SocketAddress::of(&socket).path)?;
        std::thread::spawn(move || {
            sweep(&directory);
            for mut stream in listener.incoming().flatten() {
                let attend = attend.clone();
                std::thread::spawn(move || {
                    let visit = serde_json::from_str(&io::read_to_string(&stream)?)?;
                    stream.write_all(attend(visit).as_bytes())
                });
            }
        });
        Ok(Self(socket))
    }

    /// The links to it are swept by the next server.
    pub fn close(&self) {
        _ = std::fs::remove_file(&self.0);
    }
}

/// Asks the server with this tag, which from now on is the conversation's, or else the one that it
/// has. `None` if there is none.
pub fn knock(paths: &Paths, tag: Option<&Text>, visit: &Visit) -> Option<String> {
    let link =
        directory(paths).join(format!("for-{:016x}", fingerprint(&visit.talker.conversation)));
    let mut stream = connect(&tag.map_or(link.clone(), |tag| link.with_file_name(tag))).ok()?;
    if let Some(tag) = tag.filter(|tag| !link.read_link().is_ok_and(|old| old == *tag.as_str())) {
        _ = std::fs::remove_file(&link);
        _ = std::os::unix::fs::symlink(tag, &link);
    }
    stream.write_all(serde_json::json!(visit).to_string().as_bytes()).ok()?;
    stream.shutdown(Shutdown::Write).ok()?;
    let mut text = String::new();
    stream.read_to_string(&mut text).ok().map(|_| text)
}

fn directory(paths: &Paths) -> PathBuf {
    paths.state.join("desks")
}

fn connect(socket: &Path) -> io::Result<UnixStream> {
    UnixStream::connect(&SocketAddress::of(socket).path)
}

/// Removes what servers that are gone have left.
fn sweep(directory: &Path) {
    for entry in directory.read_dir().into_iter().flatten().flatten() {
        let age =
            entry.metadata().and_then(|file| file.modified()).ok().and_then(|at| at.elapsed().ok());
        if age.is_some_and(|age| age > SETTLED) && connect(&entry.path()).is_err() {
            _ = std::fs::remove_file(entry.path());
        }
    }
}
