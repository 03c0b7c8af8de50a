//! The retention policy, and its parser. `DROVER_KEEP` holds the rules of `restic forget`.

use drover::settings::{Setting, items};

/// The largest number of any unit in a window. It is more than anyone needs, and it keeps the
/// calendar arithmetic in range.
const MAX_WINDOW_UNITS: u32 = 100_000;

/// A snapshot is kept if any rule keeps it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    pub rules: Vec<Rule>,
}

/// Keeps the newest snapshot of each period, going back as far as the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub name: &'static str,
    pub period: Period,
    pub limit: Limit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    /// Each snapshot is a period of its own.
    EachSnapshot,
    Hour,
    Day,
    Week,
    Month,
    Year,
}

/// How far back a rule goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The rule has this many slots. Each period that has a snapshot fills one.
    Count(usize),
    /// The window ends at the newest snapshot, so that nothing expires when backups stop.
    Within(Window),
}

/// A length of calendar time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub months: i64,
    pub days: i64,
    pub hours: i64,
}

const RULE_PERIODS: [(&str, Period); 12] = [
    ("last", Period::EachSnapshot),
    ("hourly", Period::Hour),
    ("daily", Period::Day),
    ("weekly", Period::Week),
    ("monthly", Period::Month),
    ("yearly", Period::Year),
    ("within", Period::EachSnapshot),
    ("within-hourly", Period::Hour),
    ("within-daily", Period::Day),
    ("within-weekly", Period::Week),
    ("within-monthly", Period::Month),
    ("within-yearly", Period::Year),
];

impl Setting for Policy {
    fn example() -> String {
        "last=6 daily=7 weekly=4 monthly=6".into()
    }

    /// Accepts `daily=7`, `daily: 7` and restic's own `--keep-daily 7`.
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase().replace(['=', ':'], " ");
        let mut words = items(&text);

        let mut rules: Vec<Rule> = Vec::new();
        while let Some(word) = words.next() {
            let (name, period) = parse_rule_name(word)?;
            if rules.iter().any(|rule| rule.name == name) {
                return Err(format!("gives {name} twice"));
            }
            let Some(value) = words.next() else {
                return Err(format!("gives {name} no value"));
            };
            let limit = parse_limit(name, value)?;
            rules.push(Rule {
                name,
                period,
                limit,
            });
        }

        rules.retain(|rule| !rule.limit.is_zero());
        if rules.is_empty() {
            return Err("keeps nothing".into());
        }
        Ok(Self { rules })
    }
}

impl Limit {
    fn is_zero(self) -> bool {
        match self {
            Self::Count(count) => count == 0,
            Self::Within(window) => window == Window::default(),
        }
    }
}

/// The entry of [`RULE_PERIODS`] that `word` names.
fn parse_rule_name(word: &str) -> Result<(&'static str, Period), String> {
    let word = word.trim_start_matches('-').trim_start_matches("keep-");
    for (name, period) in RULE_PERIODS {
        if name == word {
            return Ok((name, period));
        }
    }

    let names = RULE_PERIODS.map(|(name, _)| name).join(", ");
    Err(format!("has {word:?}, not one of {names}"))
}

fn parse_limit(rule_name: &str, value: &str) -> Result<Limit, String> {
    let limit;
    let expected;
    if rule_name.starts_with("within") {
        limit = parse_window(value).map(Limit::Within);
        expected = "a span of up to 100000 y, m (months), w, d or h, such as 1y6m";
    } else {
        limit = parse_count(value).map(Limit::Count);
        expected = "a count or unlimited";
    }
    limit.ok_or_else(|| format!("gives {rule_name} {value:?}, not {expected}"))
}

fn parse_count(text: &str) -> Option<usize> {
    match text {
        "unlimited" | "-1" => Some(usize::MAX),
        _ => text.parse().ok(),
    }
}

/// Parses a window such as `1y6m`.
fn parse_window(text: &str) -> Option<Window> {
    let mut window = Window::default();
    for part in text.split_inclusive(|character: char| !character.is_ascii_digit()) {
        let (digits, unit) = part.split_at_checked(part.len() - 1)?;
        let number: u32 = digits.parse().ok()?;
        if number > MAX_WINDOW_UNITS {
            return None;
        }

        let number = i64::from(number);
        match unit {
            "y" => window.months += 12 * number,
            "m" => window.months += number,
            "w" => window.days += 7 * number,
            "d" => window.days += number,
            "h" => window.hours += number,
            _ => return None,
        }
    }
    Some(window)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_policy_as_people_type_it() {
        let expected = Policy::parse("last=6 daily=7 weekly=4 monthly=6").unwrap();
        let typed = [
            &Policy::example(),
            "Last = 6,\r\nDAILY: 7; weekly=4,monthly=6, yearly=0",
            "--keep-last 6 --keep-daily=7 --keep-weekly 4 --keep-monthly 6",
        ];
        for text in typed {
            assert_eq!(Policy::parse(text).as_ref(), Ok(&expected), "{text}");
        }

        let window = Window {
            months: 14,
            days: 10,
            hours: 4,
        };
        assert_eq!(parse_window("1y2m1w3d4h"), Some(window));
    }

    #[test]
    fn refuses_a_policy_that_keeps_nothing_or_is_unclear() {
        let cases = [
            ("last=0 within=0d", "keeps nothing"),
            (",", "keeps nothing"),
            ("dayly=7", "has \"dayly\", not one of last, hourly"),
            ("daily=7 daily=1", "gives daily twice"),
            ("daily=7d", "not a count"),
            ("daily=-7", "not a count"),
            ("within=30", "not a span"),
            ("within=90s", "not a span"),
            ("within=100001d", "up to 100000"),
            ("daily", "no value"),
        ];
        for (text, problem) in cases {
            assert!(Policy::parse(text).unwrap_err().contains(problem), "{text}");
        }
    }
}
