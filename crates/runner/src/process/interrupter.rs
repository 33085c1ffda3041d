//! How one thread interrupts what another is running or waiting for.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, eventfd};

use super::wire::readable;
use crate::coordinator::Interrupt;

pub struct Interrupter {
    level: AtomicU8,
    waker: OwnedFd,
}

impl Interrupter {
    pub fn new() -> io::Result<Self> {
        let waker = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Self { level: AtomicU8::new(0), waker })
    }

    /// It holds until it is set to `None` again.
    pub fn set(&self, interrupt: Option<Interrupt>) {
        let level = match interrupt {
            None => 0,
            Some(Interrupt::Terminate) => 1,
            Some(Interrupt::Kill) => 2,
        };
        self.level.store(level, Ordering::SeqCst);
        if interrupt.is_some() {
            _ = rustix::io::write(&self.waker, &1_u64.to_ne_bytes());
        }
    }

    pub(super) fn get(&self) -> Option<Interrupt> {
        match self.level.load(Ordering::SeqCst) {
            0 => None,
            1 => Some(Interrupt::Terminate),
            _ => Some(Interrupt::Kill),
        }
    }

    /// Readable after a call of `set`, until [`Interrupter::acknowledge`].
    pub(super) fn waker(&self) -> BorrowedFd<'_> {
        self.waker.as_fd()
    }

    pub(super) fn acknowledge(&self) {
        _ = rustix::io::read(&self.waker, &mut [0; 8]);
    }

    /// Says whether it slept undisturbed.
    pub(super) fn sleep(&self, duration: Duration) -> bool {
        if self.get().is_none() {
            _ = readable([self.waker()], Some(Instant::now() + duration));
            self.acknowledge();
        }
        self.get().is_none()
    }
}
