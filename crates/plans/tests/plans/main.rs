//! Plans going into a real list, and coming out of it.

mod board;
mod json;
mod markdown;
mod order;
mod reimport;
mod round_trips;
