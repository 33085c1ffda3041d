//! One file a command: its `Args`, whose comment is its help, and its `run`.

// Outside the macro, where rustfmt can find them.
mod add;
mod approve;
mod archive;
mod backup;
mod batch;
mod board;
mod check;
mod claim;
mod clean;
mod clear;
mod completions;
mod config;
mod configure;
mod delete;
mod depend;
mod digest;
mod doctor;
mod done;
mod drop;
mod edit;
mod export;
mod fail;
mod follow_up;
mod fork;
mod graph;
mod guide;
mod heartbeat;
mod hold;
mod hook;
mod import;
mod inbox;
mod list;
mod lists;
mod log;
mod logs;
mod manual;
mod mcp;
mod r#move;
mod pause;
mod queue;
mod reap;
mod recover;
mod reject;
mod relay;
mod release;
mod remove;
mod rename;
mod reopen;
mod replace;
mod restore;
mod resume;
mod revise;
mod run;
mod schema;
mod send_back;
mod serve;
mod service;
mod setup;
mod share;
mod show;
mod status;
mod steer;
mod stop;
mod undo;
mod watch;
mod why;
mod write_back;

use crate::context::Context;
use crate::exit::Result;

macro_rules! commands {
    ($($variant:ident $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        #[command(defer = true)]
        pub enum Command {
            $($variant(Box<$module::Args>),)*
        }

        impl Command {
            pub fn run(self, context: &mut Context) -> Result {
                match self {
                    $(Self::$variant(args) => $module::run(context, *args),)*
                }
            }
        }
    };
}

impl Command {
    pub fn is_about_a_list(&self) -> bool {
        use Command::*;
        let is_of_daemon =
            matches!(self, Serve(_) | Stop(_) | Status(_) | Service(_) | Backup(_) | Relay(_));
        !(is_of_daemon
            || matches!(self, Board(_) | Lists(_) | Setup(_) | Config(_) | Clean(_))
            || self.works_unconfigured())
    }

    pub fn has_json(&self) -> bool {
        use Command::*;
        !matches!(self, Logs(_) | Check(_) | Guide(_) | Completions(_) | Manual(_))
    }

    /// Whether it must work even if the configuration is wrong.
    pub fn works_unconfigured(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Doctor(_)
                | Stop(_)
                | Guide(_)
                | Schema(_)
                | Completions(_)
                | Manual(_)
                | Reap(_)
                | Check(_)
        )
    }
}

// In the order of `--help`.
commands! {
    Run run,
    Board board,
    Logs logs,
    Clean clean,
    Import import,
    WriteBack write_back,
    Export export,
    Add add,
    List list,
    Show show,
    Graph graph,
    Why why,
    Digest digest,
    Watch watch,
    Log log,

    Claim claim,
    Done done,
    Fail fail,
    Release release,
    Heartbeat heartbeat,
    Inbox inbox,
    Check check,

    Approve approve,
    Reject reject,
    Revise revise,
    SendBack send_back,
    Hold hold,
    Reopen reopen,
    Pause pause,
    Resume resume,
    Steer steer,
    FollowUp follow_up,
    Queue queue,
    Recover recover,

    Edit edit,
    Depend depend,
    Move r#move,
    Drop drop,
    Remove remove,
    Clear clear,
    Replace replace,
    Batch batch,
    Configure configure,

    Undo undo,
    Restore restore,
    Fork fork,
    Lists lists,
    Rename rename,
    Share share,
    Archive archive,
    Delete delete,

    Setup setup,
    Guide guide,
    Mcp mcp,
    Hook hook,
    Relay relay,
    Reap reap,
    Schema schema,

    Status status,
    Doctor doctor,
    Config config,
    Backup backup,
    Service service,
    Serve serve,
    Stop stop,
    Completions completions,
    Manual manual,
}
