//! The process's environment variables, and how one is read as a [`Setting`].

use std::collections::HashMap;

use super::setting::Setting;
use crate::error::{Error, Result};

/// `sam local` sets the first of these variables, and `cargo lambda watch` the second.
const LOCAL_RUN_VARIABLES: [&str; 2] = ["AWS_SAM_LOCAL", "CARGO_MANIFEST_DIR"];

/// A set of environment variables. It has no `Debug`, since they include AWS keys.
pub struct Env(HashMap<String, String>);

impl Env {
    pub(crate) fn of_process() -> Self {
        let mut variables = HashMap::new();
        for (name, value) in std::env::vars_os() {
            variables.insert(name.display().to_string(), value.display().to_string());
        }

        let mut env = Self(variables);
        env.force_dry_run_if_local();
        env
    }

    /// The variable's value, or `None` if it is unset or blank.
    pub fn optional<T: Setting>(&self, name: &'static str) -> Result<Option<T>> {
        match self.text(name) {
            Some(text) => parse_variable(name, text).map(Some),
            None => Ok(None),
        }
    }

    /// The variable's value. It is an error if it is unset or blank.
    pub fn required<T: Setting>(&self, name: &'static str) -> Result<T> {
        match self.text(name) {
            Some(text) => parse_variable(name, text),
            None => Err(setting_error::<T>(name, "is not set".into())),
        }
    }

    /// The variable's value, or `default` if it is unset or blank. The default is text, so that it
    /// is written as in the manual and the template.
    pub fn or<T: Setting>(&self, name: &'static str, default: &str) -> Result<T> {
        parse_variable(name, self.text(name).unwrap_or(default))
    }

    /// Whether every invocation is a dry run, and not just one that asks to be.
    pub fn is_dry_run(&self) -> Result<bool> {
        self.or("DROVER_DRY_RUN", "false")
    }

    /// The text of a variable, trimmed and unquoted, or `None` if it is unset or blank.
    fn text(&self, name: &str) -> Option<&str> {
        let text = unquote(self.0.get(name)?.trim()).trim();
        if text.is_empty() { None } else { Some(text) }
    }

    /// A function that is run locally gets the developer's own AWS keys. Unless it is also given
    /// another endpoint, trying a sample event would change a real account.
    fn force_dry_run_if_local(&mut self) {
        if self.is_local_run() && !self.has_endpoint_override() {
            tracing::warn!(
                "running locally with no AWS_ENDPOINT_URL, so every invocation is a dry run"
            );
            self.0.insert("DROVER_DRY_RUN".into(), "true".into());
        }
    }

    fn is_local_run(&self) -> bool {
        LOCAL_RUN_VARIABLES
            .iter()
            .any(|name| self.text(name).is_some())
    }

    fn has_endpoint_override(&self) -> bool {
        self.text("AWS_ENDPOINT_URL")
            .is_some_and(|url| url.starts_with("http"))
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut variables = HashMap::new();
        for (name, value) in pairs {
            variables.insert(name.into(), value.into());
        }
        Self(variables)
    }
}

/// A value keeps its quotes if it is pasted from a shell script into the console or an env file.
/// Empty quotes stay, since the template does not take them for an unset value.
fn unquote(text: &str) -> &str {
    for quote in ['"', '\''] {
        if let Some(inner) = text
            .strip_prefix(quote)
            .and_then(|it| it.strip_suffix(quote))
            && !inner.contains(quote)
            && !inner.trim().is_empty()
        {
            return inner;
        }
    }
    text
}

fn parse_variable<T: Setting>(name: &'static str, text: &str) -> Result<T> {
    let problem = match T::parse(text) {
        Ok(value) => return Ok(value),
        Err(problem) if T::IS_QUOTED => format!("is {text:?}, which {problem}"),
        Err(problem) => problem,
    };
    Err(setting_error::<T>(name, problem))
}

fn setting_error<T: Setting>(name: &'static str, problem: String) -> Error {
    Error::Setting {
        name,
        problem,
        example: T::example(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_dry_run(variable: &str, endpoint: &str) -> bool {
        let mut env = Env::from_iter([
            (variable, "true"),
            ("AWS_ENDPOINT_URL", endpoint),
            ("DROVER_DRY_RUN", "false"),
        ]);
        env.force_dry_run_if_local();
        env.is_dry_run().unwrap()
    }

    #[test]
    fn a_local_run_is_dry_unless_it_has_an_endpoint_of_its_own() {
        for variable in ["AWS_SAM_LOCAL", "CARGO_MANIFEST_DIR"] {
            assert!(is_dry_run(variable, ""));
            assert!(is_dry_run(variable, "None"));
            assert!(!is_dry_run(variable, "http://127.0.0.1:1"));
        }
        assert!(!is_dry_run("AWS_LAMBDA_FUNCTION_NAME", ""));
    }
}
