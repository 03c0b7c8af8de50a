//! What people see. Results go to standard output; questions, progress and errors to standard error.
//!
//! `anstream` removes the colours unless the stream is a terminal, and heeds `NO_COLOR`.

mod progress;
mod table;

use std::fmt::Display;
use std::time::Duration;

use anstream::{eprint, eprintln};
use anstyle::{AnsiColor, Style};
use drover::time::{Shift, Timestamp, format_duration};

pub use self::progress::Progress;
pub use self::table::Table;
use crate::error::Error;

pub const BOLD: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

pub fn styled(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn print_error(error: &Error) {
    let label = match error {
        Error::Refused(_) => "drover stopped.",
        _ => "drover failed.",
    };
    eprintln!("{} {error}", styled(BAD, label));
}

pub fn warn(message: impl Display) {
    eprintln!("{} {message}", styled(DOUBTFUL, "Warning:"));
}

/// The line that the user types, or `None` if there is no input to read.
pub fn ask(question: &str) -> Option<String> {
    eprint!("{} ", styled(BOLD, question));
    let answer = std::io::stdin().lines().next().and_then(Result::ok);
    if answer.is_none() {
        eprintln!();
    }
    answer.map(|line| line.trim().into())
}

/// The time since then, in its two largest units: `40s`, `3h 12m`.
pub fn age(time: Timestamp) -> String {
    short_duration(time.time_to(Timestamp::now()))
}

/// A duration in its largest unit and the one below that: `1h 30m`, `2d`.
pub fn short_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let precision = match seconds {
        0..3600 => 1,
        3600..86_400 => 60,
        _ => 3600,
    };
    format_duration(Duration::from_secs(seconds - seconds % precision))
}

/// `1 instance`, `2 instances`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// Indents every line but the first, to go under a label.
pub fn hang(text: &str, width: usize) -> String {
    text.replace('\n', &format!("\n{:width$}", ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_duration_skips_no_unit() {
        let short = |seconds| short_duration(Duration::from_secs(seconds));
        assert_eq!(short(0), "0s");
        assert_eq!(short(3599), "59m 59s");
        assert_eq!(short(3616), "1h");
        assert_eq!(short(5416), "1h 30m");
        assert_eq!(short(86_400 + 16 * 60), "1d");
        assert_eq!(short(86_400 + 3616), "1d 1h");
    }
}
