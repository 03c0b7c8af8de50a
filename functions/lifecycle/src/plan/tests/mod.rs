//! Whole errands, played out against plain data.

mod drain;
mod terminate;
