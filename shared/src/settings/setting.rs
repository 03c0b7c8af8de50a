//! The trait for a type that a variable can hold, and its implementations for keywords and lists.

/// A value that a variable, or a key of a manual event, can hold.
pub trait Setting: Sized {
    /// This is not about shell quoting. It says whether an error may show the text that was
    /// refused, and must be false for a setting into which a secret could be pasted by mistake.
    const IS_QUOTED: bool = true;

    /// A valid value, which errors show.
    fn example() -> String;

    /// Parses trimmed, non-empty text. The error completes "which …".
    fn parse(text: &str) -> Result<Self, String>;
}

/// A setting that is one of a few words, in any case.
pub trait Keyword: Copy + 'static {
    /// Each word and its value. The first word is the example.
    const WORDS: &[(&str, Self)];
}

impl<T: Keyword> Setting for T {
    fn example() -> String {
        match T::WORDS.first() {
            Some((word, _)) => word.to_string(),
            None => String::new(),
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        for (word, value) in T::WORDS {
            if word.eq_ignore_ascii_case(text) {
                return Ok(*value);
            }
        }

        let words: Vec<&str> = T::WORDS.iter().map(|(word, _)| *word).collect();
        Err(format!("is not one of {}", words.join(", ")))
    }
}

impl Keyword for bool {
    const WORDS: &[(&str, Self)] = &[("true", true), ("false", false)];
}

impl<T: Setting> Setting for Vec<T> {
    fn example() -> String {
        T::example()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut values = Vec::new();
        for item in items(text) {
            match T::parse(item) {
                Ok(value) => values.push(value),
                Err(problem) => return Err(format!("holds {item:?}, which {problem}")),
            }
        }
        Ok(values)
    }
}

/// The items of a list that is separated by spaces, commas, semicolons or new lines.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(is_separator).filter(|item| !item.is_empty())
}

fn is_separator(character: char) -> bool {
    matches!(character, ',' | ';') || character.is_whitespace()
}
