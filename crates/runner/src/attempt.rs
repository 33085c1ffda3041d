//! One attempt at a task, from its claim until its child has exited.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tasklane_client::{on, running, unique};
use tasklane_core::model::{Message, PastAttempt};
use tasklane_core::protocol::{
    Claimed, Complete, Dependency, Describe, Heartbeat, ListMessages, Log as History, RunMetadata,
    TakeMessages, TaskView,
};
use tasklane_core::{ErrorKind, Text};

use crate::execute::{Errand, Exit};
use crate::git::Worktree;
use crate::log::{Log, LogPath};
use crate::slot::Slot;
use crate::verdict::Setback;
use crate::{Agent, Channel, Event, Grant, Job, Runner, Step, Worker, Workplace, outage, task_key};

/// A child that gives its task back this often is not going to do it.
const GIVEN_BACK_MAX: u32 = 3;

pub struct Attempt<'a, 'b> {
    pub slot: &'b mut Slot<'a>,
    pub runner: &'a Runner,
    pub worker: &'a Worker,
    pub task: TaskView,
    /// The claimant's, which the child never sees.
    pub run: Text,
    pub key: String,
    pub log: Log,
    /// With its lock.
    pub worktree: Option<(Worktree<'a>, File)>,
    /// The claim that came with the completion.
    pub next: Option<Claimed>,
    /// How long it has waited for others' checks and locks.
    pub queued: Duration,
    metadata: RunMetadata,
    dependencies: Vec<Dependency>,
}

/// All that a child is told.
pub struct Briefing<'a> {
    pub goal: Option<&'a str>,
    pub task: &'a TaskView,
    pub attempts: &'a [PastAttempt],
    pub dependencies: &'a [Dependency],
    pub messages: &'a [Arc<Message>],
    /// For an agent.
    pub terms: Option<(Channel, Grant)>,
    pub check: Option<&'a str>,
    pub check_failed_before: bool,
    pub workplace: &'a Workplace,
}

impl<'a, 'b> Attempt<'a, 'b> {
    pub fn new(slot: &'b mut Slot<'a>, claimed: Claimed) -> Self {
        let Claimed { task, run, metadata, previous_attempts, dependencies, .. } = claimed;
        let (runner, mut task) = (slot.runner, *task.unwrap_or_default());
        task.state.previous_attempts = previous_attempts;
        runner.count_attempt();
        let list = &runner.options.list;
        Self {
            key: task_key(list, &task),
            log: Log::new(LogPath::of(&runner.paths, list, &task, task.state.attempt)),
            worker: runner.options.worker_for(&task.spec),
            run: run.unwrap_or_default(),
            metadata: metadata.unwrap_or_default(),
            worktree: None,
            next: None,
            queued: Duration::ZERO,
            slot,
            runner,
            task,
            dependencies,
        }
    }

    /// Succeeds once the task is completed.
    pub fn carry_out(&mut self) -> Result<(), Setback> {
        let Runner { options, given_back, .. } = self.runner;
        if given_back.lock().get(&self.task.spec.id).is_some_and(|&times| times >= GIVEN_BACK_MAX) {
            given_back.lock().remove(&self.task.spec.id);
            return Err(Setback::Hopeless(format!(
                "its worker gave it back {GIVEN_BACK_MAX} times"
            )));
        }
        let workplace = match &options.repository {
            Some(repository) => match self.enter_worktree(repository)? {
                Some(workplace) => workplace,
                None => return Ok(self.complete()?),
            },
            None if options.slots.get() > 1 => Workplace::Shared,
            None => Workplace::Alone,
        };
        self.work(&workplace)?;
        self.check_and_complete()
    }

    /// Succeeds if the child says that it has done the task.
    fn work(&mut self, workplace: &Workplace) -> Result<(), Setback> {
        let (child, agent) = (unique(), self.worker.agent());
        let brief = self.delegate(&child, workplace)?;
        let job = self.job(&child, &brief)?;
        let (runner, name, task, began) =
            (self.runner, self.slot.agent.clone(), &self.task, Instant::now());
        let exit = self.slot.execute(Errand {
            job,
            step: Step::Working,
            log: &mut self.log,
            transcriber: agent.filter(|agent| agent.has_transcript()),
            has_reported: &|| runner.was_ended_by(&name, task),
        })?;
        let tail = self.log.take_tail();
        if (agent.is_none() && exit.is_success()) || self.has_completed(&child)? {
            return Ok(());
        }
        let who = agent.map_or("the command".into(), |agent| format!("the agent {}", agent.name));
        let how =
            if exit.is_success() { "exited without a report".into() } else { exit.describe() };
        let reason = format!("{who} {how}\n{tail}");
        if let Exit::TimedOut(_) = exit {
            return Err(Setback::Failed(reason));
        }
        // An agent's summary of good work may speak of anything, but then it exits 0.
        let is_outage = agent.is_some()
            && !exit.is_success()
            && outage::is_named(&tail, &runner.options.outage_words);
        Err(Setback::Crashed { reason, took: began.elapsed(), is_outage })
    }

    /// Begins the child's own run, whose completion is only a report. Returns its brief.
    fn delegate(&self, child: &Text, workplace: &Workplace) -> Result<String, Setback> {
        let Runner { options, line, baseline, .. } = self.runner;
        let (list, id, agent) = (on(&options.list), &self.task.spec.id, self.worker.agent());
        let described = line.children.send(&list, &Describe { at: None });
        let queued = agent.is_none().then(|| {
            line.children.send(&list, &ListMessages { task: Some(id.clone()), agent: None })
        });
        let event = running(child.clone(), self.slot.agent.clone(), &self.metadata);
        let applied = line.children.send(&list, &event);
        self.slot.post.holding.lock().child = Some(event);
        if !applied.wait()?.applied {
            return Err(Setback::Lost);
        }
        // A command may never read its brief, so its messages are also left for `tasklane inbox`.
        let take = TakeMessages {
            task: Some(id.clone()),
            run: Some(child.clone()),
            agent: None,
            turn_ended: true,
        };
        let messages = queued.unwrap_or_else(|| line.messages.send(&list, &take)).wait()?.messages;
        let terms = |agent: &Agent| {
            (agent.channel(), options.grant.narrowed_to(&self.task.spec.allowed_tools))
        };
        Ok((options.brief)(&Briefing {
            goal: described.wait()?.settings.goal.as_deref(),
            task: &self.task,
            attempts: &self.task.state.previous_attempts,
            dependencies: &self.dependencies,
            messages: &messages,
            terms: agent.map(terms),
            check: options.check.as_deref(),
            check_failed_before: baseline.get().is_some(),
            workplace,
        }))
    }

    fn job(&mut self, child: &Text, brief: &str) -> Result<Job, Setback> {
        let Runner { options, paths, search_path, .. } = self.runner;
        let (agent, place) = (self.slot.agent.clone(), self.directory());
        let brief = self.slot.write_brief(brief)?;
        let directory = place.clone().or_else(|| std::path::absolute(".").ok()).unwrap_or_default();
        let mut job = options.job(paths, &self.task.spec, &directory, brief)?;
        let context = json!({
            "version": 2, "agentId": agent, "runId": child, "parentSessionId": options.name, "metadata": self.metadata,
        });
        let is_checked = options.check.is_some() || options.repository.is_some();
        let remote = paths.remote.as_ref();
        let variables = [
            ("TASKLANE_RUN", Some(child.to_string())),
            ("TASKLANE_AGENT", Some(agent.into())),
            ("TASKLANE_BRIEF", Some(brief.to_string_lossy().into())),
            ("TASKLANE_SOCKET", Some(paths.socket.to_string_lossy().into())),
            ("TASKLANE_REMOTE", remote.map(|remote| remote.host.clone())),
            ("TASKLANE_CHECKED", is_checked.then(|| "1".into())),
            ("PI_AGENT_CONTEXT", Some(context.to_string())),
        ];
        // First, so that a preset's own has its way.
        job.variables.splice(..0, search_path.clone().map(|path| ("PATH".into(), Some(path))));
        job.variables.extend(variables.map(|(name, value)| (name.into(), value)));
        job.variables.extend(self.task_variables());
        Ok(Job { directory: place, ..job })
    }

    /// For the child, the set-up and the check alike.
    pub fn task_variables(&self) -> impl Iterator<Item = (String, Option<String>)> {
        let spec = &self.task.spec;
        let named = [
            ("TASKLANE_LIST", self.runner.options.list.to_string()),
            ("TASKLANE_TASK", spec.id.to_string()),
            ("TASKLANE_TITLE", spec.title.replace('\0', "")),
            ("TASKLANE_ATTEMPT", self.task.state.attempt.to_string()),
        ];

        named.into_iter().map(|(name, value)| (name.into(), Some(value)))
    }

    pub fn remark(&self, remark: &str) {
        (self.slot.observe)(Event::Remark(remark));
    }

    pub fn directory(&self) -> Option<PathBuf> {
        self.worktree.as_ref().map(|(worktree, _)| worktree.directory())
    }

    /// A completion can be repeated, so that of a run which has ended succeeds only if the run made it.
    fn has_completed(&self, child: &Text) -> Result<bool, Setback> {
        let (session, list) = (&self.runner.line.children, on(&self.runner.options.list));
        let (task, run) = (self.task.spec.id.clone(), child.clone());
        match session
            .call(&list, &Heartbeat { task: task.clone(), run: run.clone(), progress: None })
        {
            Err(error) if error.kind == ErrorKind::StaleRun => {}
            live => return Ok(live.map(|_| false)?),
        }
        match session
            .call(&list, &Complete { task: Some(task), run: Some(run), ..Complete::default() })
        {
            Err(error) if error.kind == ErrorKind::StaleRun => Ok(false),
            repeated => Ok(repeated.map(|_| true)?),
        }
    }
}

impl Runner {
    /// Whether it was this slot's child that ended the attempt, and not a person or the daemon.
    pub(crate) fn was_ended_by(&self, agent: &Text, task: &TaskView) -> bool {
        let history = History { task: Some(task.spec.id.clone()), ..History::default() };
        let events =
            self.line.children.call(&on(&self.options.list), &history).unwrap_or_default().events;
        let since_claim = events.iter().take_while(|event| event.revision > task.state.revision);
        let endings =
            since_claim.filter(|event| event.tasks.iter().any(|touched| touched.owner.is_none()));
        endings.last().is_some_and(|event| !event.forced && event.by.as_ref() == Some(agent))
    }
}
