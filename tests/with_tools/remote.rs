//! `--remote`, through a real ssh and sshd.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use crate::support::{Agent, Home, Process, Ran, wait_until};

/// Two machines, and a wire on loopback between them.
struct Network {
    near: Home,
    far: Home,
    /// Cut, it drops every byte and closes nothing, as when a cable is pulled.
    is_cut: Arc<AtomicBool>,
    servers: Arc<Mutex<Vec<Process>>>,
}

impl Network {
    fn new() -> Self {
        let (near, far, listener) =
            (Home::new(), Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        for home in [&near, &far] {
            home.shell("ssh-keygen -q -t ed25519 -N '' -f key").ok();
        }
        let [here, there] = [&near, &far].map(|home| home.path("").display().to_string());
        let (port, binary) =
            (listener.local_addr().unwrap().port(), env!("CARGO_BIN_EXE_tasklane"));
        far.shell(&format!("mkdir -p .cargo/bin; ln -s {binary} .cargo/bin/tasklane; printf 'printf Welcome' > .bashrc")).ok();
        far.write("sshd_config", format!(
            "HostKey {there}key\nAuthorizedKeysFile {here}key.pub\nStrictModes no\nPermitUserRC no\nSetEnv HOME={there} TASKLANE_HOME={there}state\n"
        ));
        near.write("known_hosts", format!("far {}", far.read("key.pub")));
        near.write("ssh_config", format!(
            "Host far\nHostName 127.0.0.1\nPort {port}\nHostKeyAlias far\nIdentityFile {here}key\nIdentitiesOnly yes\nUserKnownHostsFile {here}known_hosts\nBatchMode yes\n"
        ));

        let network = Self { near, far, is_cut: Arc::default(), servers: Arc::default() };
        let (is_cut, servers) = (network.is_cut.clone(), Arc::downgrade(&network.servers));
        std::thread::spawn(move || {
            for (wire, servers) in
                listener.incoming().map_while(|wire| wire.ok().zip(servers.upgrade()))
            {
                let (ours, theirs) = UnixStream::pair().unwrap();
                let mut sshd = Command::new("/usr/sbin/sshd");
                sshd.args([
                    "-i",
                    "-f",
                    &format!("{there}sshd_config"),
                    "-E",
                    &format!("{there}sshd.log"),
                ]);
                sshd.stdin(OwnedFd::from(theirs.try_clone().unwrap()))
                    .stdout(OwnedFd::from(theirs));
                servers.lock().unwrap().push(Process(sshd.spawn().unwrap()));
                let wire = UnixStream::from(OwnedFd::from(wire));
                carry(wire.try_clone().unwrap(), ours.try_clone().unwrap(), is_cut.clone());
                carry(ours, wire, is_cut.clone());
            }
        });
        network
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.near.command(&["--remote", "far", "--link-timeout", "3s"]);
        let ssh = format!("ssh -F {}", self.near.path("ssh_config").display());
        command.args(shlex::split(arguments).unwrap()).env("TASKLANE_SSH", ssh);
        command
    }

    fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }
}

fn carry(mut from: UnixStream, mut to: UnixStream, is_cut: Arc<AtomicBool>) {
    std::thread::spawn(move || {
        let (mut bytes, mut has_lost) = ([0; 16_384], false);
        while let Ok(length @ 1..) = from.read(&mut bytes) {
            has_lost |= is_cut.load(Ordering::SeqCst);
            if !has_lost && to.write_all(&bytes[..length]).is_err() {
                break;
            }
        }
        if !has_lost && !is_cut.load(Ordering::SeqCst) {
            _ = to.shutdown(Shutdown::Write);
        }
    });
}

#[test]
fn commands_and_the_mcp_server_reach_the_far_daemon_and_start_none_here() {
    let network = Network::new();
    network.run("add 'Far away'").ends(0, "T1");
    network.near.write("plan.md", "- [ ] [P] Task\n".repeat(20_000));
    network.run("import plan.md --list big").ends(0, "20000 tasks added");
    network
        .run(&format!("claim --pid {}", std::process::id()))
        .ends(1, "a `pid` on another machine");
    Ran::of(network.command("list").env_remove("TASKLANE_LIST")).ends(2, "--remote far lists");
    Ran::of(network.command("lists").env_remove("TASKLANE_LIST")).ends(0, "big");

    let mut agent = Agent::start_with(network.command("mcp"));
    agent.says("todo_claim", json!({}), "Far away");
    network.run("stop").ends(0, "Stopped");
    network.run("stop").ends(0, "not running");
    agent.says("todo_list", json!({}), "(yours)");
    agent.close();
    assert_eq!(network.far.connect().task("T1")["previous_attempts"][0]["outcome"], "released");
    assert_eq!(network.near.daemon_pid(), None);

    std::fs::remove_file(network.far.path(".cargo/bin/tasklane")).unwrap();
    network.run("list").ends(5, "No such file");
    network.near.write("known_hosts", "");
    network.run("list").ends(5, "Host key verification failed");
}

#[test]
fn a_link_cut_in_the_middle_of_a_task_frees_it_and_the_worker_goes_on_once_it_is_mended() {
    let network = Network::new();
    let (near, far) = (&network.near, &network.far);
    far.shell("tasklane add One; tasklane add Two --after One").ok();
    near.shell("mkfifo go").ok();
    let job = "[ $TASKLANE_TASK = T2 ] && exec tasklane done -m Remotely; touch started; cat go";
    let mut runner = Process(
        network.command(&format!("run -- sh -c '{job}'")).stdout(Stdio::null()).spawn().unwrap(),
    );
    wait_until("the task starts", || near.path("started").exists());

    let mut heir = far.worker("heir");
    let waiting = heir.start_waiting("heir");
    network.is_cut.store(true, Ordering::SeqCst);
    let claimed = heir.reply(waiting)["result"].take();
    assert_eq!(claimed["previous_attempts"][0]["reason"], "its connection closed");

    network.is_cut.store(false, Ordering::SeqCst);
    heir.ok(
        "task.complete",
        json!({ "task": "T1", "run": claimed["run"], "summary": "By the heir" }),
    );
    // The stale child would wait for ever, were it not stopped.
    assert_eq!(runner.code(), Some(0));
    assert_eq!(["T1", "T2"].map(|id| heir.task(id)["summary"].take()), ["By the heir", "Remotely"]);
}

#[test]
fn a_quiet_link_lives_on_and_ctrl_c_still_gets_a_release_across_it() {
    let network = Network::new();
    network.far.ok("add Task");
    let mut command = network.command("mcp");
    command.process_group(0);
    let mut agent = Agent::start_with(command);
    agent.ok("todo_claim", json!({}));
    // Its wait, in which neither end has anything to say, is longer than the link's time-out.
    agent.says("todo_claim", json!({ "wait_seconds": 4 }), "Nothing was claimed");
    kill_process_group(Pid::from_child(&agent.process.0), Signal::INT).unwrap();
    assert_eq!(agent.process.code(), Some(0));
    assert_eq!(network.far.connect().task("T1")["previous_attempts"][0]["outcome"], "released");
}
