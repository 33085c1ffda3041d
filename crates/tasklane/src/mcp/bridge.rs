//! What Pi's extension needs besides the tools. No model can make these requests.
//!
//! `tasklane/call` passes a method of the protocol on, and `tasklane/moment` is a hook. The daemon's
//! notifications go back as `tasklane/notification`, and so after `tasklane/watch` does word that the
//! list has `changed`.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CustomNotification, CustomRequest, ErrorCode, ServerNotification};
use rmcp::{ErrorData, Peer, RoleServer};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tasklane_client::{Connection, Session, WhenAway, once_on};
use tasklane_core::protocol::{Hello, Notification};

use tokio::sync::Notify;

use super::desk::{Desk, Terms};
use crate::hook::{Talker, Visit};

const REDRAW_PAUSE: Duration = Duration::from_millis(200);

type Answer = Box<dyn FnOnce() -> Result<Value, ErrorData> + Send>;

/// Not a worker's connection. So a subagent's run lives by its claimant's signals, and its steering
/// is left for the subagent to take.
pub struct Bridge(Session);

#[derive(Deserialize)]
struct Call {
    method: String,
    params: Map<String, Value>,
}

impl Bridge {
    pub fn new(terms: &Terms) -> Self {
        let hello = Hello { agent: terms.agent.clone(), ignore_messages: true, ..Hello::default() };
        Self(Session::new(terms.paths.clone(), hello, WhenAway::Insist, drop))
    }

    /// Sends the request at once, so that lifecycle events keep their order.
    pub fn start(
        &self,
        desk: Arc<Desk>,
        request: CustomRequest,
        host: Peer<RoleServer>,
    ) -> Result<Answer, ErrorData> {
        let params = request.params.unwrap_or_default();
        let invalid = |error: serde_json::Error| ErrorData::invalid_params(error.to_string(), None);
        match &*request.method {
            "tasklane/call" => {
                let Call { method, params } = serde_json::from_value(params).map_err(invalid)?;
                let call = self.0.send_named(&method, &once_on(&desk.terms.list), &params);
                Ok(Box::new(|| {
                    call.wait().map_err(|error| {
                        let message = format!("{}. {}", error.message, error.hint);
                        ErrorData::new(
                            ErrorCode(-32000),
                            message,
                            Some(json!({ "kind": error.kind })),
                        )
                    })
                }))
            }
            "tasklane/moment" => {
                let moment = serde_json::from_value(params["moment"].clone()).map_err(invalid)?;
                let visit = Visit { moment, talker: Talker::default() };
                Ok(Box::new(move || Ok(json!(desk.attend(visit)))))
            }
            "tasklane/watch" => {
                watch(&desk.terms, host);
                Ok(Box::new(|| Ok(json!({}))))
            }
            _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None)),
        }
    }
}

/// However fast the list changes, the host is told only a few times a second.
fn watch(terms: &Terms, host: Peer<RoleServer>) {
    let mut connection = Connection::new(terms.paths.clone(), Hello::default());
    let (list, changed) = (terms.list.clone(), Arc::new(Notify::new()));
    let change = changed.clone();
    std::thread::spawn(move || {
        connection.follow(&list, None, |_| {
            change.notify_one();
            Ok::<_, tasklane_core::Error>(())
        })
    });
    tokio::spawn(async move {
        loop {
            changed.notified().await;
            tell(host.clone(), json!({ "method": "changed" })).await;
            tokio::time::sleep(REDRAW_PAUSE).await;
        }
    });
}

/// Passes notifications on, from any thread.
pub fn forward_to(host: Peer<RoleServer>) -> impl Fn(&Notification) + Send + Sync + 'static {
    let runtime = tokio::runtime::Handle::current();
    move |notification| drop(runtime.spawn(tell(host.clone(), json!(notification))))
}

async fn tell(host: Peer<RoleServer>, notification: Value) {
    let notification = CustomNotification::new("tasklane/notification", Some(notification));
    _ = host.send_notification(ServerNotification::CustomNotification(notification)).await;
}
