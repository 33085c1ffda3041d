//! Runs one turn of a real agent, and prints its events. tests/agents/README.md shows how to use it.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use clap::Parser;
use jiff::Timestamp;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use tasklane_agents::{
    Agent, Driver, Event, Grant, Input, Launch, OPENCODE_PLUGIN, OUTAGE_WORDS, PRESETS, Permission,
    Preset, Session, Stream, Turn,
};
use tasklane_core::Text;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// How long an agent has to exit once its turn is over.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Parser)]
struct Args {
    agent: String,
    #[arg(long, default_value = "Do it")]
    prompt: String,
    /// A file with more presets
    #[arg(long)]
    config: Option<PathBuf>,
    /// The session is resumed from this file if it exists, and is saved in it
    #[arg(long)]
    session: Option<PathBuf>,
    #[arg(long)]
    check: Option<String>,
    #[arg(long)]
    allow: Vec<Permission>,
    /// One of a task's `allowed_tools`
    #[arg(long)]
    tool: Vec<Text>,
    /// Kill the agent after this many seconds
    #[arg(long, default_value = "600")]
    seconds: u64,
    /// Write what the agent prints to this file, each line after its time and stream
    #[arg(long)]
    record: Option<PathBuf>,
    #[arg(long, default_value = "/opt/bin/tasklane")]
    tasklane: PathBuf,
    #[arg(long, default_value = "/home/user/.pi/agent/extensions/tasklane/index.ts")]
    pi_extension: PathBuf,
    #[arg(last = true)]
    words: Vec<OsString>,
}

#[derive(Deserialize)]
struct Config {
    agents: BTreeMap<String, Preset>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let agent = Agent::new(args.agent.as_str().into(), preset(&args)?, args.words.clone());
    let files = tempfile::tempdir()?;
    let prompt_file = files.path().join("prompt.md");
    fs::write(&prompt_file, &args.prompt)?;
    let opencode_plugin = files.path().join("opencode.js");
    fs::write(&opencode_plugin, OPENCODE_PLUGIN)?;
    let resume: Option<Session> = match args.session.as_ref().map(fs::read) {
        Some(Ok(saved)) => serde_json::from_slice(&saved)?,
        _ => None,
    };
    let directory = std::env::current_dir()?;
    let variables: Vec<_> =
        std::env::vars().filter(|(name, _)| name.starts_with("TASKLANE_")).collect();

    let (launch, mut driver) = agent.begin(&Turn {
        prompt: &args.prompt,
        prompt_file: &prompt_file,
        resume: resume.as_ref(),
        grant: &Grant::new(args.check.as_deref(), &args.allow).narrowed_to(&args.tool),
        directory: &directory,
        top: &directory,
        tasklane: &args.tasklane,
        pi_extension: &args.pi_extension,
        opencode_plugin: &opencode_plugin,
        variables: &variables,
        outage_words: &OUTAGE_WORDS.map(String::from),
        now: Timestamp::now(),
    })?;
    let mut child = spawn(launch, File::open(&prompt_file)?)?;
    let mut printer = Printer::default();
    let succeeded = drive(&args, &mut child, &mut driver, &mut printer)?;

    let (events, end) = driver.finish(succeeded, Timestamp::now());
    printer.print(events);
    let Printer { input, cached, output, cost } = printer;
    println!("= input {input}, cached {cached}, output {output}, cost {cost:.6}");
    println!("= {:?}", end.outcome);
    if let Some(path) = &args.session {
        fs::write(path, serde_json::to_vec(&end.session)?)?;
    }
    Ok(())
}

fn preset(args: &Args) -> Result<Preset> {
    let mut built_in = toml_edit::de::from_str::<Config>(PRESETS)?.agents;
    let mut own = None;
    if let Some(path) = &args.config {
        let mut config: Config = toml_edit::de::from_str(&fs::read_to_string(path)?)?;
        own = config.agents.remove(&args.agent);
    }
    match own {
        Some(own) => {
            let base = built_in.remove(own.like.as_deref().unwrap_or(&args.agent));
            Ok(own.over(base.unwrap_or_default()))
        }
        None => Ok(built_in.remove(&args.agent).ok_or("there is no such agent")?),
    }
}

fn spawn(launch: Launch, prompt: File) -> Result<Child> {
    let input = match launch.input {
        Input::Prompt => prompt.into(),
        Input::Pipe => Stdio::piped(),
    };
    let mut command = Command::new(launch.program);
    command.args(launch.arguments).envs(launch.variables);
    command.process_group(0);
    Ok(command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?)
}

/// Returns whether the agent exited with 0.
fn drive(
    args: &Args,
    child: &mut Child,
    driver: &mut Driver,
    printer: &mut Printer,
) -> Result<bool> {
    let (sender, lines) = mpsc::channel();
    forward(child.stdout.take().ok_or("no pipe")?, Stream::Output, sender.clone());
    forward(child.stderr.take().ok_or("no pipe")?, Stream::Errors, sender);
    let mut record = args.record.as_ref().map(File::create).transpose()?;
    let mut deadline = Instant::now() + Duration::from_secs(args.seconds);
    loop {
        if let Some(pipe) = &mut child.stdin {
            // An agent that has exited says why in its output.
            _ = pipe.write_all(&driver.take_input());
        }
        if driver.is_done() && child.stdin.take().is_some() {
            deadline = Instant::now() + GRACE;
        }
        match lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok((stream, bytes)) => {
                let now = Timestamp::now();
                if let Some(file) = &mut record {
                    let name = if stream == Stream::Output { "stdout" } else { "stderr" };
                    write!(file, "{now:.3} {name} ")?;
                    file.write_all(&bytes)?;
                }
                printer.print(driver.output(stream, &bytes, now));
            }
            Err(RecvTimeoutError::Timeout) => {
                // Several agents are launchers, which leave their real process behind if killed alone.
                let group = Pid::from_child(child);
                kill_process_group(group, Signal::KILL)?;
                return Ok(child.wait()?.success());
            }
            Err(RecvTimeoutError::Disconnected) => return Ok(child.wait()?.success()),
        }
    }
}

fn forward(pipe: impl Read + Send + 'static, stream: Stream, sender: Sender<(Stream, Vec<u8>)>) {
    std::thread::spawn(move || {
        for mut line in BufReader::new(pipe).split(b'\n').map_while(|line| line.ok()) {
            line.push(b'\n');
            _ = sender.send((stream, line));
        }
    });
}

#[derive(Default)]
struct Printer {
    input: u64,
    cached: u64,
    output: u64,
    cost: f64,
}

impl Printer {
    fn print(&mut self, events: Vec<Event>) {
        for event in events {
            if let Some(line) = event.log_line() {
                println!("{line}");
            }
            match event {
                Event::Usage(usage) => {
                    self.input += usage.input_tokens.unwrap_or(0);
                    self.cached += usage.cached_tokens.unwrap_or(0);
                    self.output += usage.output_tokens.unwrap_or(0);
                    self.cost += usage.cost_usd.unwrap_or(0.0);
                }
                Event::Retry { outage, .. } => println!("= {outage:?}"),
                Event::Session(_) | Event::Quota { .. } => println!("= {event:?}"),
                _ => {}
            }
        }
    }
}
