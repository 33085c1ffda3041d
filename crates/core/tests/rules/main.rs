//! The rules, tested through the protocol on a virtual clock.

mod access;
mod approval;
mod attempts;
mod briefing;
mod claims;
mod damage;
mod guidance;
mod history;
mod keys;
mod limits;
mod liveness;
mod model;
mod plans;
mod reading;
mod records;
mod reservations;
mod review;
mod scope;
mod sim;
mod steering;
