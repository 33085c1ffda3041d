//! Reads one client's requests, and sends each to where it is answered.

use std::os::unix::net::UnixStream;
use std::sync::Arc;

use serde_json::value::RawValue;
use tasklane_core::access::User;
use tasklane_core::protocol::{
    self, Applied, Control, Empty, Envelope, Frame, Part, Request, Stored, Welcome, Work,
};
use tasklane_core::{Caller, Error, ErrorKind, Input, Text, limits};
use tokio::sync::Semaphore;
use tokio::task::{block_in_place, spawn_blocking};

use crate::descriptors::Seat;
use crate::lines::{Line, Lines};
use crate::mail::{Cancellation, Mail};
use crate::memory::{Charge, Held};
use crate::peer::Peer;
use crate::responder::{Place, Responder};
use crate::{Daemon, admin, history, operations, watch, wire};

/// A request of this size is worked on off the runtime's thread.
const BULKY_BYTES: usize = 64 * 1024;
/// A request counts as one more in flight for each of these.
const PERMIT_BYTES: usize = 256 * 1024;
/// What a request takes in memory besides its text.
const OVERHEAD_BYTES: usize = 768;
const LISTS_KEPT: usize = 1_000;

struct Connection {
    daemon: Arc<Daemon>,
    peer: Arc<Peer>,
    /// The text of a request that is coming in parts, or the reason why it is refused.
    parts: Result<String, Error>,
    parts_charge: Charge,
    /// When the peer has touched this many lists, those that have no actor are forgotten.
    lists_max: usize,
    watches: watch::Watches,
    copy: operations::Copy,
}

pub async fn serve(daemon: Arc<Daemon>, socket: UnixStream, seat: Seat, user: Option<User>) {
    let peer = daemon.peers.add(socket, seat, user);
    let mut connection = Connection {
        daemon,
        peer: peer.clone(),
        parts: Ok(String::new()),
        parts_charge: peer.account.charge(Held::Input, 0),
        lists_max: LISTS_KEPT,
        watches: Default::default(),
        copy: Default::default(),
    };
    let charge = peer.account.charge(Held::Input, 0);
    let Ok(mut lines) = Lines::new(peer.socket.clone(), charge) else { return };
    let in_flight = Arc::new(Semaphore::new(limits::REQUESTS_IN_FLIGHT));
    while let Some(line) = lines.next().await {
        peer.wait_for_room(limits::UNREAD_BYTES / 2).await;
        // Any part may be the last, and then stands for the whole request.
        let bytes = if let Line::Whole(line) = line { line.len() } else { 0 };
        let weight =
            (1 + (connection.gathered() + bytes) / PERMIT_BYTES).min(limits::REQUESTS_IN_FLIGHT);
        let permits = in_flight.clone().acquire_many_owned(weight as u32).await.ok();
        let charge = peer.account.charge(Held::Requests, bytes + OVERHEAD_BYTES);
        let place = Place { permits, charge };
        match line {
            Line::Whole(line) if line.trim_ascii().is_empty() => {}
            Line::Whole(line) if line.len() > BULKY_BYTES => {
                block_in_place(|| connection.receive(line, place))
            }
            Line::Whole(line) => connection.receive(line, place),
            Line::TooLong => {
                Responder::new(&connection.peer, Some(RawValue::NULL), place).refuse(Error::new(
                    ErrorKind::Limit,
                    format!(
                        "the line is longer than the limit of {} bytes for a frame",
                        limits::FRAME_BYTES
                    ),
                    "Send a larger request in pieces, with the method `part`.",
                ))
            }
        }
    }
}

impl Connection {
    fn receive(&mut self, line: &[u8], place: Place) {
        let frame = match Frame::parse(line) {
            Ok(frame) => frame,
            Err((id, error)) => {
                return Responder::new(&self.peer, id.or(Some(RawValue::NULL)), place)
                    .refuse(error);
            }
        };
        match frame.request() {
            Ok((_, Request::Control(Control::Part(part)))) => self.gather(part, frame.id, place),
            Ok((envelope, request)) => {
                let caller = Responder::new(&self.peer, frame.id, place);
                self.route(caller, envelope, request, line.len() > BULKY_BYTES);
            }
            Err(error) => Responder::new(&self.peer, frame.id, place).refuse(error),
        }
    }

    /// The whole request brings its own id, under which it is answered.
    fn gather(&mut self, Part { text, last }: Part, id: Option<&RawValue>, mut place: Place) {
        if let Ok(gathered) = &mut self.parts {
            match limits::check(
                "the request",
                gathered.len() + text.len(),
                limits::REQUEST_BYTES,
                "bytes",
            ) {
                Ok(()) => gathered.push_str(&text),
                Err(error) => self.parts = Err(error),
            }
        }
        let whole = last.then(|| std::mem::replace(&mut self.parts, Ok(String::new())));
        self.parts_charge.set(self.gathered());
        match whole {
            None => Responder::new(&self.peer, id, place).answer(Ok(Empty {})),
            Some(Err(error)) => {
                Responder::new(&self.peer, id.or(Some(RawValue::NULL)), place).refuse(error)
            }
            Some(Ok(whole)) => {
                place.charge.set(whole.len());
                block_in_place(|| self.receive(whole.as_bytes(), place));
            }
        }
    }

    fn gathered(&self) -> usize {
        self.parts.as_ref().map_or(0, String::len)
    }

    fn route(
        &mut self,
        caller: Responder,
        Envelope { list, key }: Envelope,
        request: Request,
        bulky: bool,
    ) {
        let daemon = &self.daemon;
        if let Request::Work(Work::Lifecycle(event)) = &request
            && let Some(fault) = event.fault()
        {
            return caller.answer(Ok(Applied::stale(fault)));
        }
        if let Err(error) = self.admit_to_scope(&caller, list.as_ref(), &request) {
            return caller.refuse(error);
        }
        let (list, mut request) = match (list, request) {
            (_, Request::Control(control)) => return self.control(caller, control),
            (Some(list), request) => (list, request),
            (None, _) => {
                return caller.refuse(Error::invalid("missing field `list`", "Name the list."));
            }
        };
        let list = match &self.peer.user {
            Some(user) => {
                match user.admit(&list, &mut request, |list| admin::is_shared(daemon, list)) {
                    Ok(list) => list,
                    Err(error) => return caller.refuse(error),
                }
            }
            None => list,
        };
        let input = match request {
            Request::Edit(edit) => Input::Edit { caller, key, edit },
            Request::Work(work) => Input::Work { caller, key, work },
            Request::Query(query) => match query.at() {
                None => Input::Query { caller, query },
                Some(at) => return history::query(daemon, caller, list, query, at),
            },
            Request::Stored(stored) => {
                return match stored {
                    Stored::Watch(params) => self.watches.start(daemon, caller, list, params),
                    Stored::Log(log) => history::log(daemon, caller, list, log),
                    Stored::Fork(fork) => history::fork(daemon, caller, list, key, fork),
                    Stored::Restore(restore) => {
                        history::restore(daemon, caller, list, key, restore)
                    }
                    Stored::Undo(undo) => history::undo(daemon, caller, list, key, undo),
                    Stored::Rename(rename) => admin::rename(daemon, caller, list, rename),
                    Stored::Delete(delete) => admin::delete(daemon, caller, list, delete),
                };
            }
            Request::Control(_) => unreachable!("answered above"),
        };
        let is_query = matches!(input, Input::Query { .. });
        let mail = Mail::Input { input, bulky };
        let held = self.peer.account.held(Held::Requests);
        if mail.may_wait() && held > limits::WAITING_BYTES {
            return mail.refuse(Error::new(
                ErrorKind::Limit,
                format!(
                    "the connection is at its limit of {} bytes of waiting requests",
                    limits::WAITING_BYTES
                ),
                "Cancel some, or wait for their answers.",
            ));
        }
        let touched = if is_query { 0 } else { self.peer.touch(&list) };
        daemon.lanes.send(daemon, &list, mail);
        if touched > self.lists_max {
            let mut lists = self.peer.lists.lock();
            lists.retain(|list| daemon.lanes.has(list));
            self.lists_max = LISTS_KEPT + 2 * lists.len();
        }
    }

    fn admit_to_scope(
        &self,
        caller: &Responder,
        list: Option<&Text>,
        request: &Request,
    ) -> Result<(), Error> {
        let Some(scope) = &caller.hello().scope else { return Ok(()) };
        scope.admit(list.map(|list| self.full_name(list)).as_ref(), request)
    }

    /// On a shared daemon a user's list has two names.
    fn full_name(&self, list: &Text) -> Text {
        self.peer.user.as_ref().map_or_else(|| list.clone(), |user| user.qualify(list))
    }

    fn control(&self, mut caller: Responder, control: Control) {
        let (daemon, peer) = (&self.daemon, &self.peer);
        let check_admin = |what| peer.user.iter().try_for_each(|user| user.check_admin(what));
        match control {
            Control::Hello(mut hello) => {
                if let Err(error) = hello.check() {
                    return caller.refuse(error);
                }
                if let Some(list) = hello.scope.as_mut().and_then(|scope| scope.list.as_mut()) {
                    *list = self.full_name(list);
                }
                if let Err(error) = hello.follow(caller.hello()) {
                    return caller.refuse(error);
                }
                let is_worker = hello.worker;
                *peer.hello.lock() = hello.into();
                let (version, pid) = (protocol::RELEASE.into(), std::process::id());
                caller.answer(Ok(Welcome {
                    protocol: protocol::VERSION,
                    version,
                    pid,
                    started_by: Some(daemon.started_by),
                }));
                if is_worker {
                    peer.send(&wire::status_request());
                }
            }
            Control::Cancel(cancel) => {
                caller.answer_and_stay(Ok(Empty {}));
                let cancel = Arc::new(Cancellation { id: cancel.id, caller });
                self.tell_lists(|| Mail::Cancel(cancel.clone()));
            }
            Control::Stop(_) => {
                let allowed = check_admin("stop");
                caller.answer(allowed.clone().map(|()| Empty {}));
                allowed.into_iter().for_each(|()| daemon.stop.notify_one());
            }
            Control::GetStatus(_) => {
                let (daemon, peer) = (daemon.clone(), peer.clone());
                spawn_blocking(move || {
                    caller.answer(operations::status(&daemon, peer.user.as_ref()))
                });
            }
            Control::Backup(backup) => {
                let (daemon, copy, allowed) =
                    (daemon.clone(), self.copy.clone(), check_admin("back up"));
                spawn_blocking(move || {
                    caller.answer(allowed.and_then(|()| copy.read(&daemon, backup)))
                });
            }
            Control::AllLists(all) => admin::all_lists(daemon, caller, all),
            Control::Part(_) => unreachable!("gathered on receipt"),
        }
    }

    fn tell_lists(&self, mail: impl Fn() -> Mail) {
        let lists: Vec<_> = self.peer.lists.lock().iter().cloned().collect();
        lists.iter().for_each(|list| self.daemon.lanes.tell(list, mail()));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.daemon.peers.remove(self.peer.id);
        if !self.daemon.peers.is_stopping() {
            self.tell_lists(|| Input::Closed(self.peer.id).into());
        }
    }
}
