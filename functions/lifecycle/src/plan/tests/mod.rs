//! Whole errands, played out against plain data.

mod drain;
mod launch;
mod limits;
mod server;
mod terminate;
