//! The lines that a client sends and receives.

use std::io::{self, BufRead};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tasklane_core::protocol::{Envelope, Method, Notification, Part, WireError};
use tasklane_core::{Error, ErrorKind, Result, limits};

/// Escaping can double the text of a part.
const PART_BYTES: usize = limits::FRAME_BYTES / 4;

pub(crate) enum Incoming {
    Reply { id: Option<u64>, result: Result<Box<RawValue>> },
    Notification(Notification),
}

/// A request as it is sent, in parts if need be. Without an `id` it gets no reply.
pub(crate) fn request<M: Method>(id: Option<u64>, envelope: &Envelope, params: &M) -> String {
    named_request(id, M::NAME, envelope, params)
}

pub(crate) fn named_request(
    id: Option<u64>,
    method: &str,
    envelope: &Envelope,
    params: &impl Serialize,
) -> String {
    let whole = line(id, method, envelope, params);
    if whole.len() <= limits::FRAME_BYTES {
        return whole;
    }
    let (mut lines, mut rest) = (String::with_capacity(2 * whole.len()), whole.trim_end());
    while !rest.is_empty() {
        let end = rest.floor_char_boundary(PART_BYTES);
        let part = Part { text: rest[..end].into(), last: end == rest.len() };
        lines += &line(id.filter(|_| part.last), Part::NAME, &Envelope::default(), &part);
        rest = &rest[end..];
    }
    lines
}

fn line(id: Option<u64>, method: &str, envelope: &Envelope, params: &impl Serialize) -> String {
    #[derive(Serialize)]
    struct Request<'a, M> {
        jsonrpc: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<u64>,
        method: &'a str,
        params: Params<'a, M>,
    }

    #[derive(Serialize)]
    struct Params<'a, M> {
        #[serde(flatten)]
        envelope: &'a Envelope,
        #[serde(flatten)]
        params: &'a M,
    }

    let request = Request { jsonrpc: "2.0", id, method, params: Params { envelope, params } };
    serde_json::to_string(&request).expect("requests are JSON") + "\n"
}

/// Passes over notifications that this build does not know.
pub(crate) fn read(reader: &mut impl BufRead) -> io::Result<Incoming> {
    #[derive(Deserialize)]
    struct Line {
        id: Option<u64>,
        result: Option<Box<RawValue>>,
        error: Option<WireError>,
    }

    loop {
        let mut text = String::new();
        reader.read_line(&mut text)?;
        if !text.ends_with('\n') {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let Line { id, result, error } = serde_json::from_str(&text)?;
        if let Some(result) = error.map(|error| Err(error.into())).or(result.map(Ok)) {
            return Ok(Incoming::Reply { id, result });
        }
        if let Ok(notification) = serde_json::from_str(&text) {
            return Ok(Incoming::Notification(notification));
        }
    }
}

/// Reads a method's result as its type.
pub fn decode<T: DeserializeOwned>(result: &RawValue) -> Result<T> {
    serde_json::from_str(result.get()).map_err(|error| {
        let hint = "The daemon may be of another version: `tasklane stop` makes way for this one.";
        Error::new(ErrorKind::Internal, format!("cannot read the daemon's reply: {error}"), hint)
    })
}
