//! A program on a pseudo-terminal, and what a person would see there.

use std::io::{Read, Write};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use pty_process::blocking::{self, Pty};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Screen {
    pub child: Child,
    pub shown: vt100::Parser,
    pub pty: Pty,
}

impl Screen {
    /// The program gets only the variables that are set on `command`.
    pub fn open(command: &Command, columns: u16, rows: u16) -> Self {
        let (pty, terminal) = blocking::open().unwrap();
        pty.resize(pty_process::Size::new(rows, columns)).unwrap();
        let child = blocking::Command::new(command.get_program())
            .args(command.get_args())
            .env_clear()
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .current_dir(command.get_current_dir().unwrap_or(".".as_ref()))
            .spawn(terminal);
        Self { child: child.unwrap(), shown: vt100::Parser::new(rows, columns, 0), pty }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.pty.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn sees(&mut self, words: &str) -> &mut Self {
        self.until(words, |screen| screen.contents().contains(words))
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, condition: impl Fn(&vt100::Screen) -> bool) -> &mut Self {
        let began = Instant::now();
        while !condition(self.shown.screen()) {
            let is_hopeful = began.elapsed() < PATIENCE && self.read(Duration::from_secs(1));
            assert!(is_hopeful, "no `{what}` in:\n{}", self.shown.screen().contents());
        }
        self
    }

    /// Takes in what is written within this time. Returns whether the program may write more.
    pub fn read(&mut self, time: Duration) -> bool {
        let (time, mut bytes) = (Timespec::try_from(time).unwrap(), [0; 1 << 14]);
        if poll(&mut [PollFd::new(&self.pty, PollFlags::IN)], Some(&time)) != Ok(1) {
            return true;
        }
        self.pty.read(&mut bytes).map(|length| self.shown.process(&bytes[..length])).is_ok()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
