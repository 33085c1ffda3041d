//! Around the child: readying its worktree, and merging, checking and completing what it did.

use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use itertools::Itertools;
use tasklane_client::on;
use tasklane_core::protocol::{Complete, Get, Heartbeat};
use tasklane_core::{Error, Result};

use crate::attempt::{Attempt, Workplace};
use crate::git::{REDIRECTIONS, Repository, Worktree};
use crate::log::{self, Log, LogPath};
use crate::slot::Slot;
use crate::verdict::Setback;
use crate::watch::Errand;
use crate::{Ending, Event, Job, Runner, Step};

/// How the reasons begin after which even a plain command goes on from its last attempt.
const CHECK_FAILED: &str = "the check";
const CONFLICTED: &str = "its work conflicts";
/// Only another runner's lock is waited for so.
const LOCK_PAUSE: Duration = Duration::from_millis(50);

impl<'a> Attempt<'a, '_> {
    /// `None` if the task's work is on the branch already.
    pub fn enter_worktree(
        &mut self,
        repository: &'a Repository,
    ) -> Result<Option<Workplace>, Setback> {
        (self.slot.observe)(Event::Step { slot: self.slot.number, step: Step::SettingUp });
        let worktree = repository.worktree(&self.key);
        let lock = self.wait_for(|| worktree.try_lock())?;
        self.worktree = Some((repository.worktree(&self.key), lock));
        if repository.has_landed(&self.key, &self.task)? {
            return Ok(None);
        }
        worktree.check_out()?;
        if self.commit(&worktree).is_err() {
            // The last attempt's reason tells the child what to mend.
            return Ok(Some(Workplace::Continued { conflicts: Vec::new() }));
        }
        // An agent can look at what is there. A command would do it all again on top.
        let last = self.task.state.previous_attempts.last().and_then(|last| last.reason.as_ref());
        let was_whole =
            last.is_some_and(|why| why.starts_with(CHECK_FAILED) || why.starts_with(CONFLICTED));
        if self.worker.agent().is_none() && !was_whole && worktree.has_work()? {
            self.set_aside(&worktree, self.task.state.attempt - 1)?;
            self.worktree = None;
            return self.enter_worktree(repository);
        }
        let (tip, continues) = (repository.tip()?, worktree.has_work()?);
        let mut conflicts = self.catch_up(&worktree, &tip)?;
        conflicts.extend(worktree.unresolved(&tip)?);
        worktree.copy_in()?;
        self.set_up()?;
        worktree.note_fixtures()?;
        let conflicts = conflicts.into_iter().unique().collect();
        Ok(Some(if continues { Workplace::Continued { conflicts } } else { Workplace::Fresh }))
    }

    pub fn check_and_complete(&mut self) -> Result<(), Setback> {
        let Runner { options, checking, .. } = self.runner;
        if options.check.is_none() && options.repository.is_none() {
            return Ok(self.complete()?);
        }
        (self.slot.observe)(Event::Step { slot: self.slot.number, step: Step::Queued });
        let Some(repository) = &options.repository else {
            let _turn = checking.lock();
            self.check()?;
            return Ok(self.complete()?);
        };
        let worktree = repository.worktree(&self.key);
        self.commit(&worktree).map_err(|error| Setback::Failed(error.message))?;
        let unresolved = worktree.unresolved(&repository.tip()?)?;
        if !unresolved.is_empty() {
            return Err(Setback::Failed(format!(
                "{CONFLICTED}, and is still marked so, in {}",
                names(&unresolved)
            )));
        }

        let (_turn, _other_runners) =
            (checking.lock(), self.wait_for(|| repository.try_lock_landing())?);
        let (tip, own) = (repository.tip()?, worktree.head()?);
        let conflicts = self.catch_up(&worktree, &tip)?;
        if !conflicts.is_empty() {
            // The next attempt merges afresh. Others have landed meanwhile, so this cannot go on for ever.
            worktree.reset_to(&own)?;
            return Err(Setback::Again(format!(
                "{CONFLICTED} with that of other tasks in {}",
                names(&conflicts)
            )));
        }
        let merged = worktree.head()?;
        if merged != own && options.check.is_some() {
            // What was merged in may need more than is installed.
            self.set_up()?;
        }
        self.check()?;

        let (list, id, session) =
            (on(&options.list), self.task.spec.id.clone(), &self.runner.line.claims);
        session
            .call(&list, &Heartbeat { task: id.clone(), run: self.run.clone(), progress: None })?;
        let (task, key) =
            (session.call(&list, &Get { task: id, at: None })?.task, self.key.clone());
        Ok(repository.land(&key, &task, [&tip, &merged], || self.complete())?)
    }

    pub fn complete(&mut self) -> Result<()> {
        let Runner { options, line, gate, .. } = self.runner;
        let next =
            (self.worktree.is_none() && gate.is_wide_open()).then(|| self.slot.claim().into());
        let (task, run) = (Some(self.task.spec.id.clone()), Some(self.run.clone()));
        let completed = line
            .claims
            .call(&on(&options.list), &Complete { task, run, next, ..Complete::default() })?;
        self.next = completed.next.map(|next| *next);
        Ok(())
    }

    /// Removes the worktree if nothing in it would be lost.
    pub fn tidy(&self, ending: &Ending) {
        let Some((worktree, _)) = &self.worktree else { return };
        let tidy = || match ending {
            Ending::Done => worktree.remove(),
            _ if !worktree.exists() => Ok(true),
            _ => match (self.commit(worktree).and_then(|()| worktree.has_work())?, ending) {
                (false, _) => worktree.remove(),
                (true, Ending::TakenAway(_)) => {
                    self.set_aside(worktree, self.task.state.attempt).map(|()| true)
                }
                (true, _) => Ok(true),
            },
        };
        let why = match tidy() {
            Ok(true) => return,
            Ok(false) => "it has work in a submodule, which is not merged".into(),
            Err(error) => error.message,
        };
        (self.slot.observe)(Event::Remark(&format!(
            "{} stays, as {why}",
            worktree.top().display()
        )));
    }

    fn set_aside(&self, worktree: &Worktree, attempt: u32) -> Result<()> {
        let (id, branch) = (&self.task.spec.id, worktree.set_aside(attempt)?);
        (self.slot.observe)(Event::Remark(&format!(
            "What attempt {attempt} of {id} did is set aside on the branch {branch}"
        )));
        Ok(())
    }

    fn commit(&self, worktree: &Worktree) -> Result<()> {
        worktree.commit(&format!("Work on {}", self.task.spec.id))
    }

    /// Returns the files that conflict.
    fn catch_up(&self, worktree: &Worktree, tip: &str) -> Result<Vec<PathBuf>, Setback> {
        if worktree.contains(tip) {
            return Ok(Vec::new());
        }
        worktree
            .merge(tip, "Merge the work of other tasks")
            .map_err(|error| Setback::Failed(error.message))
    }

    fn set_up(&mut self) -> Result<(), Setback> {
        let (script, began) = (
            self.runner.options.repository.as_ref().and_then(|r| r.isolation.setup.as_ref()),
            Instant::now(),
        );
        match self.script(script, Step::SettingUp)? {
            Some(how) => Err(Setback::Crashed {
                reason: format!("the set-up {how}"),
                took: began.elapsed(),
                is_outage: false,
            }),
            None => Ok(()),
        }
    }

    fn check(&mut self) -> Result<(), Setback> {
        let failure = self.script(self.runner.options.check.as_ref(), Step::Checking)?;
        failure.map_or(Ok(()), |how| Err(Setback::Failed(format!("{CHECK_FAILED} {how}"))))
    }

    fn script(&mut self, script: Option<&String>, step: Step) -> Result<Option<String>, Setback> {
        let job = Job {
            directory: self.directory(),
            variables: self.task_variables().collect(),
            ..Job::default()
        };
        script.map_or(Ok(None), |script| self.slot.script(script, job, step, &mut self.log))
    }

    fn wait_for(&self, try_lock: impl Fn() -> Result<Option<File>>) -> Result<File, Setback> {
        loop {
            self.slot.interruption().map_or(Ok(()), Err)?;
            match try_lock()? {
                Some(lock) => return Ok(lock),
                None => self.slot.post.bell.wait(LOCK_PAUSE),
            }
        }
    }
}

impl Slot<'_> {
    /// Returns how the check fails on the untouched tree, if it does.
    pub fn rehearse(mut self) -> Result<Option<String>> {
        let Runner { options, paths, .. } = self.runner;
        let repository = options.repository.as_ref();
        for remark in repository.map(Repository::prepare).transpose()?.into_iter().flatten() {
            (self.observe)(Event::Remark(&remark));
        }
        let setup = repository.and_then(|repository| repository.isolation.setup.as_ref());
        let is_needed = setup.is_some() || options.check.is_some();
        let scratch = repository.filter(|_| is_needed).map(Repository::scratch).transpose()?;
        let mut log = Log::new(LogPath(
            log::directory(paths).join(format!("{}.log", crate::slug("start", &options.list))),
        ));
        let unset =
            REDIRECTIONS.iter().filter(|_| scratch.is_some()).map(|&name| (name.into(), None));
        let job = Job {
            directory: scratch.as_ref().map(Worktree::directory),
            variables: unset.collect(),
            ..Job::default()
        };
        let mut rehearse = || {
            scratch.iter().try_for_each(Worktree::copy_in)?;
            if let Some(how) = setup.map_or(Ok(None), |setup| {
                self.script(setup, job.clone(), Step::SettingUp, &mut log)
            })? {
                let hint = "It must work in a fresh worktree, which has only what is committed and what `--copy` names.";
                return Err(Error::invalid(format!("the set-up {how}"), hint).into());
            }
            options
                .check
                .as_ref()
                .map_or(Ok(None), |check| self.script(check, job.clone(), Step::Checking, &mut log))
        };
        let failure = rehearse();
        scratch.iter().try_for_each(|scratch| scratch.remove().map(drop))?;
        match failure {
            Err(Setback::Fatal(error)) => Err(error),
            failure => Ok(failure.unwrap_or_default()),
        }
    }

    /// Runs one of the user's own shell commands. Returns how it failed, if it did.
    fn script(
        &mut self,
        script: &str,
        mut job: Job,
        step: Step,
        log: &mut Log,
    ) -> Result<Option<String>, Setback> {
        (job.program, job.arguments) = ("/bin/sh".into(), vec!["-c".into(), script.into()]);
        job.variables.extend(["TASKLANE_RUN", "PI_AGENT_CONTEXT"].map(|name| (name.into(), None)));
        log.write(format!("$ {script}\n").as_bytes());
        log.take_tail();
        let exit =
            self.execute(Errand { job, step, log, transcriber: None, has_reported: &|| false })?;
        let script = tasklane_core::excerpt(script, 100);
        Ok((!exit.is_success())
            .then(|| format!("`{script}` {}\n{}", exit.describe(), log.take_tail())))
    }
}

fn names(paths: &[PathBuf]) -> String {
    const SHOWN: usize = 20;
    let more = if paths.len() > SHOWN { " and more" } else { "" };
    format!("{}{more}", paths.iter().take(SHOWN).map(|path| path.display()).format(", "))
}
