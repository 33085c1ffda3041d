//! The crate on real git. These need only git 2.34.

#[path = "../support/mod.rs"]
mod support;

mod conflicts;
mod copies;
mod faults;
mod following;
mod kinds;
mod landing;
mod pool;
mod privacy;
mod results;
mod submodules;
mod upgrade;
