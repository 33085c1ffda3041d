//! The daemon as a service. What needs systemd's own programs, or root, is in `with_tools`.

mod config;
mod operations;
mod start;
mod units;
mod upgrade;
