//! JSON-RPC 2.0: one line to a request, and an error to its wire form and back.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, MapAccess};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::extras::{Extras, WithExtras};
use super::{Lifecycle, Method, Request, Work, decode_params};
use crate::{Error, ErrorKind, Permission, Result, Text, excerpt, is_default, limits};

/// A request whose parameters have not been read yet.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a JSON-RPC request object")]
pub struct Frame<'a> {
    #[serde(borrow)]
    jsonrpc: Option<Cow<'a, str>>,
    /// Absent from a notification, which gets no reply.
    #[serde(borrow, default, deserialize_with = "present")]
    pub id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Cow<'a, str>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

/// Tells `null` from an absent field.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

/// The parameters that all methods share.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, Serialize)]
pub struct Envelope {
    pub list: Option<Text>,
    pub key: Option<Text>,
}

impl Extras for Envelope {
    fn take<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<bool, A::Error> {
        match name {
            "list" => self.list = map.next_value()?,
            "key" => self.key = map.next_value()?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

const FRAME_HINT: &str =
    r#"Send one object a line, in UTF-8: {"jsonrpc":"2.0","id":1,"method":"…","params":{…}}"#;

impl<'a> Frame<'a> {
    /// On failure, also gives the request's id if it can be made out.
    pub fn parse(line: &'a [u8]) -> Result<Self, (Option<&'a RawValue>, Error)> {
        #[derive(Deserialize)]
        struct OnlyId<'a>(#[serde(borrow)] std::collections::BTreeMap<String, &'a RawValue>);

        let refuse = |kind, message: String| Error::new(kind, message, FRAME_HINT);
        let text = std::str::from_utf8(line).map_err(|error| {
            (None, refuse(ErrorKind::Parse, format!("the line is not UTF-8: {error}")))
        })?;
        let frame = serde_json::from_str::<Self>(text).map_err(|error| {
            if let Err(error) = serde_json::from_str::<&RawValue>(text) {
                return (None, refuse(ErrorKind::Parse, format!("the line is not JSON: {error}")));
            }
            let id = serde_json::from_str(text).ok().and_then(|OnlyId(map)| map.get("id").copied());
            let message = format!("not a request: {}", describe(&error));
            (id.filter(|id| is_id(id)), refuse(ErrorKind::BadRequest, message))
        })?;
        if !frame.id.is_none_or(is_id) {
            let message = "`id` must be a number or a short string".into();
            return Err((None, refuse(ErrorKind::BadRequest, message)));
        }
        if frame.jsonrpc.as_deref().is_some_and(|version| version != "2.0") {
            let message = "`jsonrpc` must be \"2.0\"".into();
            return Err((frame.id, refuse(ErrorKind::BadRequest, message)));
        }
        Ok(frame)
    }

    pub fn request(&self) -> Result<(Envelope, Request)> {
        let params = self.params.map_or("{}", RawValue::get);
        let (mut envelope, request) = match decode_params(&self.method, params) {
            Err(error) if self.method == Lifecycle::NAME => {
                let event = Lifecycle::of_another_version(params).ok_or(error)?;
                (Envelope::default(), Request::Work(Work::Lifecycle(event)))
            }
            decoded => decoded?,
        };
        if let Request::Work(Work::Lifecycle(event)) = &request {
            envelope.list = event.list().map(Text::from);
        }
        envelope.list.iter().try_for_each(|list| check_list_name(list))?;
        envelope.key.iter().try_for_each(|key| limits::check_name("`key`", key))?;
        Ok((envelope, request))
    }
}

pub fn check_list_name(name: &str) -> Result<()> {
    limits::check_name("the list's name", name)
}

fn is_id(id: &RawValue) -> bool {
    id.get().len() <= 4 * limits::NAME_CHARS && !id.get().starts_with(['{', '[', 't', 'f'])
}

pub(super) fn parse_params<T: DeserializeOwned>(json: &str) -> Result<(Envelope, T)> {
    if let Ok(WithExtras(envelope, params)) = serde_json::from_str(json) {
        return Ok((envelope, params));
    }
    // Tracking the path has a cost, so only a request that is already lost pays it.
    let WithExtras(envelope, params) = parse(&mut serde_json::Deserializer::from_str(json))?;
    Ok((envelope, params))
}

/// Deserializes a caller's JSON, naming the field at fault.
pub fn parse<'de, T, D>(json: D) -> Result<T>
where
    T: Deserialize<'de>,
    D: Deserializer<'de, Error = serde_json::Error>,
{
    serde_path_to_error::deserialize(json).map_err(|error| {
        let hint = "Correct the parameters; docs/protocol.md lists those of each method.";
        let refusal = Error::invalid(describe(error.inner()), hint);
        match error.path().iter().len() {
            0 => refusal,
            _ => refusal.at(excerpt(&error.path().to_string(), 100)),
        }
    })
}

/// serde's message, less a position that would point into text the caller never saw as such.
fn describe(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    excerpt(message.trim_end_matches(&position), 600).into()
}

/// The `error` member of a reply.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct WireError {
    code: i32,
    message: String,
    data: ErrorData,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct ErrorData {
    kind: ErrorKind,
    hint: String,
    #[serde(default, skip_serializing_if = "is_default")]
    problems: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    needs: Option<Permission>,
}

impl From<Error> for WireError {
    fn from(Error { kind, message, hint, problems, needs }: Error) -> Self {
        let code = match kind {
            ErrorKind::Parse => -32700,
            ErrorKind::BadRequest => -32600,
            ErrorKind::UnknownMethod => -32601,
            ErrorKind::Invalid => -32602,
            ErrorKind::Internal => -32603,
            _ => -32000,
        };
        Self { code, message, data: ErrorData { kind, hint, problems, needs } }
    }
}

impl From<WireError> for Error {
    fn from(WireError { message, data, .. }: WireError) -> Self {
        Self {
            kind: data.kind,
            message,
            hint: data.hint,
            problems: data.problems,
            needs: data.needs,
        }
    }
}
