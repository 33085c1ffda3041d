//! MCP over standard input and output.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{self, Poll};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam,
    ContentBlock, CustomRequest, CustomResult, ErrorCode, Implementation, ListToolsResult,
    PaginatedRequestParams, RequestId, ServerCapabilities, ServerConfig,
};
use rmcp::service::{NotificationContext, RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tasklane_core::{Error, Result, Text};
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::spawn_blocking;

use super::Assignment;
use super::bridge::{Bridge, forward_to};
use super::desk::{Desk, Terms, explain};
use super::tools::{self, INSTRUCTIONS, Request};
use crate::hook::Door;

/// How long a server that is told to go spends on giving its tasks back.
const FAREWELL: Duration = Duration::from_secs(2);

#[derive(Clone)]
struct Server(Arc<Shared>);

struct Shared {
    terms: Terms,
    /// Opened at its first use, by when the host has said what it is called.
    desk: OnceLock<(Arc<Desk>, Option<Door>)>,
    bridge: Option<Bridge>,
    /// Calls take effect in the order in which they came.
    turn: tokio::sync::Mutex<()>,
}

/// What a host would learn by asking, for one that must know before it starts a server.
pub fn describe(terms: &Terms) -> serde_json::Value {
    serde_json::json!({
        "instructions": instructions(terms),
        "list": terms.list,
        "assigned": terms.assignment.is_some(),
        "tools": tools::definitions(terms.grants),
    })
}

fn instructions(terms: &Terms) -> String {
    terms.assignment.as_ref().map_or(INSTRUCTIONS.into(), Assignment::instructions)
}

/// Returns when the host has closed the input, or has sent a signal.
pub fn serve(terms: Terms) -> io::Result<Result<()>> {
    let bridge = terms.bridged.then(|| Bridge::new(&terms));
    let server =
        Server(Shared { terms, desk: OnceLock::new(), bridge, turn: Default::default() }.into());
    if server.0.terms.assignment.is_some() {
        // Its hooks must find it even if the model never calls a tool.
        server.desk(None);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let [mut interrupt, mut terminate, mut hangup] = [
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ];
        let served = tokio::select! {
            served = server.clone().converse() => served,
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
            _ = hangup.recv() => Ok(()),
        };
        _ = tokio::time::timeout(FAREWELL, spawn_blocking(move || server.close())).await;
        Ok(served)
    });
    // A read of standard input cannot be cancelled.
    runtime.shutdown_background();
    served
}

impl Server {
    async fn converse(self) -> Result<()> {
        let (input, output) = rmcp::transport::io::stdio_pipes();
        let input = input.chain(AtEnd(self.clone()));
        match ServiceExt::serve(self, (input, output)).await {
            Ok(running) => drop(running.waiting().await),
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => {
                let hint = "An agent host runs this command: `tasklane setup HOST` tells it how.";
                return Err(Error::invalid(format!("the input is not MCP: {error}"), hint));
            }
        }
        Ok(())
    }

    fn desk(&self, host: Option<&RequestContext<RoleServer>>) -> Arc<Desk> {
        let Shared { terms, desk, bridge, .. } = &*self.0;
        let open = || {
            let name = host.and_then(RequestContext::client_info).map(|client| client.name);
            let listener =
                host.filter(|_| bridge.is_some()).map(|host| forward_to(host.peer.clone()));
            let hear = move |notification: &_| listener.iter().for_each(|tell| tell(notification));
            let desk =
                Arc::new(Desk::open(terms.clone(), name.as_deref().unwrap_or_default(), hear));
            let host = desk.clone();
            // Without it hooks are silent, and the tools work as ever.
            let door = Door::open(&terms.paths, &terms.tag, move |visit| host.attend(visit)).ok();
            (desk, door)
        };
        desk.get_or_init(open).0.clone()
    }

    fn close(&self) {
        if let Some((desk, door)) = self.0.desk.get() {
            door.iter().for_each(Door::close);
            desk.close();
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("tasklane", env!("CARGO_PKG_VERSION")))
            .with_instructions(instructions(&self.0.terms))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::definitions(self.0.terms.grants)))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let answer = match Request::parse(&call.name, call.arguments.unwrap_or_default()) {
            Ok(request) => {
                let (desk, id) = (self.desk(Some(&context)), name(&context.id));
                desk.begin(&id);
                if context.ct.is_cancelled() {
                    desk.cancel(&id);
                }
                let _turn = Some(self.0.turn.lock().await).filter(|_| !request.may_wait());
                spawn_blocking(move || desk.answer(&id, request)).await.map_err(crashed)?
            }
            Err(error) => Err(explain(&error, &self.0.terms)),
        };
        Ok(match answer {
            Ok(reply) => {
                let mut result = CallToolResult::success(vec![ContentBlock::text(reply.text)]);
                result.structured_content = reply.details;
                result.into()
            }
            Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]).into(),
        })
    }

    async fn on_cancelled(
        &self,
        cancelled: CancelledNotificationParam,
        _: NotificationContext<RoleServer>,
    ) {
        if let Some(((desk, _), id)) = self.0.desk.get().zip(cancelled.request_id) {
            let desk = desk.clone();
            spawn_blocking(move || desk.cancel(&name(&id)));
        }
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        let Some(bridge) = &self.0.bridge else {
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None));
        };
        let answer = bridge.start(self.desk(Some(&context)), request, context.peer)?;
        let value = spawn_blocking(answer).await.map_err(crashed)??;
        Ok(CustomResult(serde_json::json!({ "value": value })))
    }
}

/// The number 1 and the string "1" are two ids.
fn name(id: &RequestId) -> Text {
    serde_json::json!(id).to_string().into()
}

fn crashed(error: tokio::task::JoinError) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}

/// Follows the input, and ends every wait once that has ended.
struct AtEnd(Server);

impl AsyncRead for AtEnd {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut task::Context,
        _: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.0.desk(None).session.hurry();
        Poll::Ready(Ok(()))
    }
}
