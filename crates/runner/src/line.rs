//! The runner's connections to the daemon, and how its word reaches each slot.

use std::sync::Arc;

use parking_lot::Mutex;
use tasklane_client::{Paths, Session, WhenAway, on};
use tasklane_core::protocol::{Hello, Lifecycle, Notification};
use tasklane_core::{Result, Text};

use crate::process::Bell;
use crate::{Options, local_fault};

pub struct Line {
    /// A worker's: the claims end with it. It leaves messages for the children.
    pub claims: Session,
    /// Not a worker's, so that a child's run lives by its claim, and is pushed nothing.
    pub children: Arc<Session>,
    /// What is taken here counts as sent to the child, as it is, in its brief.
    pub messages: Session,
    posts: Arc<[Post]>,
}

/// What one slot holds.
pub struct Post {
    pub bell: Bell,
    pub holding: Mutex<Holding>,
}

#[derive(Default)]
pub struct Holding {
    pub run: Text,
    pub has_ended: bool,
    /// The event that says that the child's run is running.
    pub child: Option<Lifecycle>,
}

impl Line {
    pub fn new(paths: &Paths, options: &Options) -> Result<Self> {
        let post =
            |_| Ok(Post { bell: Bell::new().map_err(local_fault)?, holding: Mutex::default() });
        let posts: Arc<[Post]> = (0..options.slots.get()).map(post).collect::<Result<_>>()?;
        let plain = Hello { agent: Some(options.name.clone()), ..Hello::default() };
        let deaf = Hello { ignore_messages: true, ..plain.clone() };
        let open = |hello| Session::new(paths.clone(), hello, WhenAway::Wait, drop);
        let (children, messages) = (Arc::new(open(deaf.clone())), open(plain));

        let (list, all, reporter) = (options.list.clone(), posts.clone(), children.clone());
        let hear = move |notification| {
            for Post { bell, holding } in all.iter() {
                let mut holding = holding.lock();
                match (&notification, &holding.child) {
                    (Notification::StatusRequest { .. }, Some(event)) => {
                        drop(reporter.send(&on(&list), event))
                    }
                    (Notification::RunEnded { run, .. }, _) if *run == holding.run => {
                        holding.has_ended = true;
                        bell.ring();
                    }
                    _ => {}
                }
            }
        };
        let claims =
            Session::new(paths.clone(), Hello { worker: true, ..deaf }, WhenAway::Wait, hear);
        Ok(Self { claims, children, messages, posts })
    }

    pub fn post(&self, slot: usize) -> &Post {
        &self.posts[slot - 1]
    }

    /// From now on nothing waits for a daemon that is away.
    pub fn hurry(&self) {
        [&self.claims, &self.children, &self.messages].into_iter().for_each(Session::hurry);
        self.posts.iter().for_each(|post| post.bell.ring());
    }
}
