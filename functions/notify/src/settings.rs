//! Reads and validates this function's own variables.

use drover::settings::{Env, Keyword, S3Folder, S3Object, Setting};
use drover::{Result, Severity};
use http::Uri;

use crate::model::Destination;

/// The length of a PagerDuty routing key.
const ROUTING_KEY_LENGTH: usize = 32;

#[derive(Clone, Debug)]
pub struct Settings {
    pub state: S3Object,
    pub topic: Option<TopicArn>,
    pub webhook: Option<ParameterName>,
    pub pagerduty: Option<ParameterName>,
    pub pagerduty_url: Url,
    /// The least urgent severity that is announced.
    pub severity: Severity,
}

impl Settings {
    pub fn read(env: &Env) -> Result<Self> {
        let folder: S3Folder = env.required("DROVER_NOTIFY_STATE")?;
        let Threshold(severity) = env.or("DROVER_NOTIFY_SEVERITY", "error")?;
        #[rustfmt::skip]
        let PagerDutyUrl(pagerduty_url) = env.or("DROVER_NOTIFY_PAGERDUTY_URL", "https://events.pagerduty.com/v2/enqueue")?;
        Ok(Self {
            state: folder.object("state.json"),
            topic: env.optional("DROVER_NOTIFY_TOPIC_ARN")?,
            webhook: env.optional("DROVER_NOTIFY_WEBHOOK")?,
            pagerduty: env.optional("DROVER_NOTIFY_PAGERDUTY")?,
            pagerduty_url,
            severity,
        })
    }

    pub fn destinations(&self) -> Vec<Destination> {
        let configured = [
            self.topic.as_ref().map(|_| Destination::Topic),
            self.webhook.as_ref().map(|_| Destination::Webhook),
            self.pagerduty.as_ref().map(|_| Destination::PagerDuty),
        ];
        configured.into_iter().flatten().collect()
    }

    /// The parameter that holds the destination's URL or key.
    pub fn secret_of(&self, destination: Destination) -> Option<&ParameterName> {
        match destination {
            Destination::Topic => None,
            Destination::Webhook => self.webhook.as_ref(),
            Destination::PagerDuty => self.pagerduty.as_ref(),
        }
    }
}

#[derive(Clone, Copy)]
struct Threshold(Severity);

impl Keyword for Threshold {
    const WORDS: &[(&str, Self)] = &[
        ("error", Self(Severity::Error)),
        ("warning", Self(Severity::Warning)),
    ];
}

#[derive(Clone, Debug)]
pub struct TopicArn(pub String);

impl Setting for TopicArn {
    fn example() -> String {
        "arn:aws:sns:us-east-1:111122223333:on-call".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        match text.split(':').collect::<Vec<_>>()[..] {
            ["arn", _, "sns", _, _, name] if name.ends_with(".fifo") => {
                Err("is a FIFO topic, to which no person can subscribe".into())
            }
            ["arn", _, "sns", _, _, _] => Ok(Self(text.into())),
            _ => Err("is not the ARN of an SNS topic".into()),
        }
    }
}

/// The name of a parameter in Systems Manager.
#[derive(Clone, Debug)]
pub struct ParameterName(pub String);

impl Setting for ParameterName {
    /// It may be the secret itself, pasted by mistake.
    const IS_QUOTED: bool = false;

    fn example() -> String {
        "/drover/prod/slack".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "_.-/".contains(it);
        let looks_like_key =
            text.len() == ROUTING_KEY_LENGTH && text.chars().all(|it| it.is_ascii_alphanumeric());
        if looks_like_key || !text.chars().all(is_allowed) {
            return Err(
                "is not the name of an SSM parameter. Put the URL or key in one, and give its name"
                    .into(),
            );
        }

        // SSM refuses a path with no leading slash.
        let name = text.trim_end_matches('/');
        if name.contains('/') && !name.starts_with('/') {
            return Ok(Self(format!("/{name}")));
        }
        Ok(Self(name.into()))
    }
}

#[derive(Clone, Debug)]
pub struct Url(pub Uri);

impl Setting for Url {
    const IS_QUOTED: bool = false;

    fn example() -> String {
        "https://events.eu.pagerduty.com/v2/enqueue".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        match text.parse::<Uri>() {
            Ok(url) if matches!(url.scheme_str(), Some("https" | "http")) => Ok(Self(url)),
            _ => Err("is not a URL".into()),
        }
    }
}

/// A trailing slash may be part of a webhook's URL, but never of this one.
struct PagerDutyUrl(Url);

impl Setting for PagerDutyUrl {
    const IS_QUOTED: bool = false;

    fn example() -> String {
        Url::example()
    }

    fn parse(text: &str) -> Result<Self, String> {
        Url::parse(text.trim_end_matches('/')).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_with_webhook(text: &str) -> Result<Settings> {
        Settings::read(&Env::from_iter([
            ("DROVER_NOTIFY_STATE", "s3://b/notify"),
            ("DROVER_NOTIFY_WEBHOOK", text),
        ]))
    }

    #[test]
    fn refuses_a_secret_in_place_of_its_parameters_name_and_does_not_repeat_it() {
        for secret in ["https://hooks.example.com/T1/x", &"ab12".repeat(8)] {
            let error = read_with_webhook(secret).unwrap_err().to_string();
            assert!(error.contains("give its name"), "{error}");
            assert!(!error.contains(secret), "{error}");
        }
    }

    #[test]
    fn drops_a_trailing_slash_from_pagerdutys_url_but_not_from_a_webhooks() {
        let PagerDutyUrl(url) = PagerDutyUrl::parse("https://example.com/v2/enqueue/").unwrap();
        assert_eq!(url.0.path(), "/v2/enqueue");
        assert_eq!(
            Url::parse("https://example.com/hook/").unwrap().0.path(),
            "/hook/"
        );
    }

    #[test]
    fn reads_a_parameters_path_as_people_type_it() {
        for text in ["/drover/slack", " drover/slack/\r\n"] {
            let settings = read_with_webhook(text).unwrap();
            assert_eq!(settings.webhook.unwrap().0, "/drover/slack");
        }
    }
}
