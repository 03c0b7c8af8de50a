//! Whole errands, played out against plain data.

mod drain;
mod launch;
mod limits;
mod maintenance;
mod server;
mod targets;
mod terminate;
