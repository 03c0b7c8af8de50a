//! The variables that are this function's own.

use std::time::Duration;

use drover::Result;
use drover::settings::{Env, Keyword, Setting};

const FIFTEEN_MINUTES: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Debug)]
pub struct Settings {
    pub drain_timeout: Duration,
    pub on_drain_timeout: OnDrainTimeout,
    pub queue: Option<QueueUrl>,
    pub dead_letters: Option<QueueUrl>,
}

impl Settings {
    pub fn read(env: &Env) -> Result<Self> {
        Ok(Self {
            drain_timeout: env.or("DROVER_DRAIN_TIMEOUT", FIFTEEN_MINUTES)?,
            on_drain_timeout: env.or("DROVER_ON_DRAIN_TIMEOUT", OnDrainTimeout::Delete)?,
            queue: env.optional("DROVER_QUEUE_URL")?,
            dead_letters: env.optional("DROVER_DEAD_LETTER_URL")?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDrainTimeout {
    Delete,
    Hold,
}

impl Keyword for OnDrainTimeout {
    const WORDS: &[(&str, Self)] = &[("delete", Self::Delete), ("hold", Self::Hold)];
}

#[derive(Clone, Debug)]
pub struct QueueUrl(pub String);

impl Setting for QueueUrl {
    fn example() -> String {
        "https://sqs.eu-west-1.amazonaws.com/111122223333/drover-lifecycle".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        if !text.contains("://") {
            return Err("is not a queue's URL".into());
        }
        Ok(Self(text.trim_end_matches('/').into()))
    }
}
