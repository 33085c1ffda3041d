//! `todo_claim`, and taking it back when the host cancels the call.

use serde_json::json;
use tasklane_client::once_on;
use tasklane_core::model::Status;
use tasklane_core::protocol::{Claim, Claimed, Got, Outcome};
use tasklane_core::{Error, ErrorKind, Result, Text};

use super::desk::{BODY_CHARS, Desk, Holding, Reply};
use super::reading::{details, page_of};
use super::tools::{self, NO_PLAN, given};
use crate::hook::Ticket;
use crate::options::millis;
use crate::words::model;

/// Some hosts end a call after a minute.
const WAIT_SECONDS_MAX: f64 = 50.0;
const RESULTS_CHARS: usize = 1_200;
const GUIDANCE_CHARS: usize = 1_200;
/// What a claim's reply says besides the task and the results.
const FRAME_CHARS: usize = 1_800;
const CANCELLED: &str = "the claim was cancelled";

impl Desk {
    pub(super) fn claim(&self, request: &Text, arguments: tools::Claim) -> Result<Reply> {
        let tools::Claim { id, wait_seconds, role, labels, owner, expected_revision } = arguments;
        let assigned = self.terms.assignment.as_ref().map(|assignment| assignment.task.clone());
        let named = given(id).or(assigned).map(|name| self.got(&name)).transpose()?;
        if let Some(got @ Got { task, .. }) = &named {
            let id = &task.spec.id;
            if self.run_of(id).is_some() && self.terms.assignment.is_some() {
                let text = format!("{id} is already yours.\n{}", self.page(got, 0));
                return Ok(self.reply(text, Some(id), || json!({ "task": details(task) })));
            } else if self.run_of(id).is_some() {
                // Subagents look alike from here, so it may be another's.
                let hint = "If you claimed it, or were handed it, go on: todo_get shows it. If not, claim another.";
                return Err(Error::conflict(
                    format!("{id} is already claimed from this session"),
                    hint,
                ));
            }
        }
        let wait_seconds = wait_seconds.unwrap_or(0.0).clamp(0.0, WAIT_SECONDS_MAX);
        let roles = self.terms.roles.iter().cloned().chain(given(role)).filter(|_| named.is_none());
        let claim = Claim {
            agent: given(owner).map(|owner| format!("{}/{owner}", self.agent).into()),
            roles: roles.collect(),
            task: named.map(|got| got.task.spec.id.clone()),
            labels: labels.unwrap_or_default(),
            wait_ms: Some((wait_seconds * 1e3) as u64),
            // A worker may be started before whoever writes the plan.
            follow: wait_seconds > 0.0 && self.describe()?.counts.total() == 0,
            lease_ms: Some(millis(self.terms.lease)),
            briefing: true,
            expected_revision,
            ..Claim::default()
        };
        let (claimed, ticket) = self.pursue(request, &claim).map_err(|error| match error.kind {
            ErrorKind::Conflict | ErrorKind::NotReady | ErrorKind::AtCapacity => Error {
                hint: "Call todo_claim with no id for the next that can start.".into(),
                ..error
            },
            _ => error,
        })?;
        self.books.lock().receive(claimed.messages.iter().cloned());
        self.describe_claim(claimed, ticket)
    }

    /// Said before the request is worked on, so that its cancellation is not missed.
    pub(super) fn begin(&self, request: &Text) {
        self.books.lock().requests.insert(request.clone(), None);
    }

    fn pursue(&self, request: &Text, claim: &Claim) -> Result<(Claimed, u64)> {
        let _under_way = self.claims_under_way.read();
        let call = self.session.send(&once_on(&self.terms.list), claim);
        let mut books = self.books.lock();
        match books.requests.get_mut(request) {
            Some(id) => *id = Some(call.id),
            None => self.session.cancel(call.id),
        }
        drop(books);
        let claimed = call.wait()?;
        let Claimed { task: Some(task), run: Some(run), .. } = &claimed else {
            return Ok((claimed, 0));
        };
        let mut books = self.books.lock();
        books.last_ticket += 1;
        let (ticket, holding) =
            (books.last_ticket, Holding::new(task.spec.id.clone(), run.clone()));
        books
            .letters
            .retain(|letter| !letter.is_of_loss() || letter.task.as_ref() != Some(&holding.task));
        books.holdings.push(Holding { request: Some(request.clone()), ticket, ..holding });
        let is_wanted = books.requests.contains_key(request);
        drop(books);
        if !is_wanted {
            self.give_back(|holding| holding.ticket == ticket, CANCELLED);
            return Err(Error::conflict(CANCELLED, "Claim again."));
        }
        Ok((claimed, ticket))
    }

    /// Some hosts cancel every call once it has been answered, so only one that is under way counts.
    pub(super) fn cancel(&self, request: &Text) {
        let Some(call) = self.books.lock().requests.remove(request) else { return };
        if let Some(id) = call {
            self.session.cancel(id);
        }
        self.give_back(|holding| holding.request.as_ref() == Some(request), CANCELLED);
    }

    fn describe_claim(&self, claimed: Claimed, ticket: u64) -> Result<Reply> {
        let Claimed { outcome, task, metadata, previous_attempts, briefing, .. } = claimed;
        let Some(mut task) = task else {
            let text = format!("Nothing was claimed. {}", self.advice(outcome)?);
            return Ok(self.reply(text, None, || json!({ "outcome": outcome })));
        };
        task.state.previous_attempts = previous_attempts;
        let (id, ticket) = (&task.spec.id, Ticket { desk: self.terms.tag.clone(), number: ticket });
        let item = json!({ "agent": "worker", "task": task.spec.title, "metadata": metadata });
        let briefing = briefing.unwrap_or_default();
        let guidance = self.guidance(&briefing.guidance);
        // The latest word is the one that counts.
        let (earlier, guidance) =
            model::split(&guidance, guidance.chars().count().saturating_sub(GUIDANCE_CHARS));
        let room = BODY_CHARS - RESULTS_CHARS - FRAME_CHARS - guidance.chars().count();
        let results = model::inputs(&briefing.inputs);
        let (results, more) = model::split(&results, RESULTS_CHARS);
        let goal = briefing.goal.unwrap_or_default();
        let lines = [
            format!("Claimed {id}, attempt {} {ticket}.", task.state.attempt),
            if goal.is_empty() {
                String::new()
            } else {
                model::field("Goal", model::split(&goal, 300).0)
            },
            page_of(&model::particulars(&task, &briefing.attempts), 0, room),
            if earlier.is_empty() { "" } else { "todo_get shows what was said before this: …" }
                .into(),
            guidance.into(),
            results.into(),
            if more.is_empty() { "" } else { "… todo_get shows the rest of each result." }.into(),
            match self.terms.bridged {
                true => format!("To delegate it, pass this metadata: {}", json!(metadata)),
                false => String::new(),
            },
            format!(
                "When it is done, call todo_update with id {id}, status completed and a summary."
            ),
        ];
        let text = lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        let details =
            || json!({ "task": details(&task), "metadata": metadata, "agent_start_item": item });
        Ok(self.reply(text, Some(id), details))
    }

    fn advice(&self, outcome: Outcome) -> Result<&'static str> {
        Ok(match outcome {
            Outcome::Finished if self.describe()?.counts.total() == 0 => NO_PLAN,
            Outcome::Finished | Outcome::Claimed => "The plan is finished: no task is open.",
            Outcome::Stuck => {
                "The plan is stuck until a person acts. Tell the user; todo_list shows why."
            }
            Outcome::Busy if self.describe()?.counts.of(Status::InProgress) == 0 => {
                "What is ready is for other roles or labels. Tell the user."
            }
            Outcome::Busy => {
                "The rest waits for tasks in progress. Finish your own, or call again with wait_seconds."
            }
        })
    }
}
