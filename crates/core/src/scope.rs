//! Which requests a connection with a scope may make at all. `edit::scope` judges what they do.
//!
//! A scope guards against an agent's mistakes and short cuts. It is no defence against a program
//! that opens another connection.

use crate::protocol::{Claim, Control, Hello, Request, Scope, Stored, Work, check_list_name};
use crate::{Error, Permission, Result, Text, limits};

/// The role of tasks that are a person's to do.
pub(crate) const HUMAN: &str = "human";

impl Hello {
    /// Keeps what a connection cannot take back of its earlier `hello`.
    pub fn follow(&mut self, earlier: &Hello) -> Result<()> {
        self.remote |= earlier.remote;
        if earlier.scope.is_none() {
            return Ok(());
        }
        if self.scope.is_some() && self.scope != earlier.scope {
            return Err(Error::denied(Permission::Unscoped, "the connection has a scope already"));
        }
        self.scope.clone_from(&earlier.scope);
        Ok(())
    }
}

impl Scope {
    pub(crate) fn check(&self) -> Result<()> {
        if let Some(list) = &self.list {
            check_list_name(list)?;
        }
        let runs = self.runs.as_deref().unwrap_or_default();
        limits::check("the scope", runs.len(), limits::ENTRIES, "runs")?;
        runs.iter().try_for_each(|run| limits::check_name_length("a run", run))
    }

    /// Refuses what no list's engine would see: a request about the daemon, a list as a whole, or
    /// another list. `list` is the one that the request names.
    pub fn admit(&self, list: Option<&Text>, request: &Request) -> Result<()> {
        let unscoped =
            |what| Error::denied(Permission::Unscoped, format!("only a person can {what}"));
        match request {
            Request::Control(Control::Stop(_)) => return Err(unscoped("stop the daemon")),
            Request::Control(_) | Request::Query(_) => return Ok(()),
            Request::Stored(Stored::Watch(_) | Stored::Log(_)) => return Ok(()),
            Request::Stored(Stored::Rename(_)) => return Err(unscoped("rename a list")),
            Request::Stored(Stored::Delete(_)) => return Err(unscoped("delete a list")),
            Request::Stored(Stored::Fork(_)) => self.check_unassigned("fork a list")?,
            Request::Work(Work::Recover(_)) => self.check_unassigned("recover tasks")?,
            Request::Stored(Stored::Restore(_) | Stored::Undo(_)) => {}
            Request::Edit(_) | Request::Work(_) => {}
        }
        match &self.list {
            Some(own) if list != Some(own) => Err(Error::denied(
                Permission::Unscoped,
                format!("you can change no list but `{own}`"),
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn admit_claim(&self, claim: &Claim) -> Result<()> {
        self.check_unassigned("claim a task")?;
        if claim.roles.iter().any(|role| role == HUMAN) {
            self.check_approve("take a task that is for a person")?;
        }
        Ok(())
    }

    /// Whoever assigned a task may mean to check the work, which going on to others would get round.
    pub(crate) fn check_unassigned(&self, what: &str) -> Result<()> {
        if self.runs.is_some() { Err(not_allowed(Permission::OtherTasks, what)) } else { Ok(()) }
    }

    pub(crate) fn check_approve(&self, what: &str) -> Result<()> {
        if self.approve { Ok(()) } else { Err(not_allowed(Permission::Approve, what)) }
    }
}

pub(crate) fn not_allowed(needs: Permission, what: &str) -> Error {
    Error::denied(needs, format!("you are not allowed to {what}"))
}
