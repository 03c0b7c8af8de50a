//! Answers a repeated poll from memory, until a write is made or a hidden message is due to reappear.
//!
//! moto spends milliseconds on every call, and many of its calls are polls that find no change. The
//! proxy still checks, records and throttles each one, before it reaches this cache.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::http::{self, HeaderMap, StatusCode};
use reqwest::{Client, Request, Response};
use serde_json::Value;
use tokio::sync::Mutex;

use super::protocol::{CredentialScope, operation_named_by, parse_params};

const POLLS: [&str; 4] = [
    "DescribeAutoScalingGroups",
    "DescribeInstances",
    "GetQueueAttributes",
    "ReceiveMessage",
];
/// This bounds the effect of a change that is not seen here: a queue's own visibility timeout ends,
/// or moto finishes a write whose caller was cancelled.
const MAX_AGE: Duration = Duration::from_secs(10);
/// The parameters by which an SQS call could wait, or hide a message, in a way that is not seen here.
const UNSUPPORTED_PARAMETERS: [&str; 3] = ["DelaySeconds", "Entries", "WaitTimeSeconds"];

/// The cached responses of one account. Those of SQS are apart, since no other service changes them.
#[derive(Default)]
pub(super) struct ReadCache {
    queues: Mutex<Partition>,
    /// EC2, Auto Scaling and the rest are together, since they change each other's state.
    others: Mutex<Partition>,
}

#[derive(Default)]
struct Partition {
    entries: HashMap<Key, Entry>,
    /// For each message that a call has hidden, the span in which it will become visible again.
    reappearances: Vec<Range<Instant>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    region: String,
    operation: String,
    body: Vec<u8>,
}

struct Entry {
    headers: HeaderMap,
    body: Bytes,
    expires_at: Instant,
}

impl ReadCache {
    /// Sends a request to moto, unless its response is cached.
    pub(super) async fn execute(&self, http: &Client, request: Request) -> Response {
        let partition = match CredentialScope::of(request.headers()).service {
            "s3" => return http.execute(request).await.unwrap(),
            "sqs" => &self.queues,
            _ => &self.others,
        };
        // The lock is held during the call, so that a poll and a write never overlap.
        partition.lock().await.execute(http, request).await
    }
}

impl Partition {
    async fn execute(&mut self, http: &Client, request: Request) -> Response {
        let key = Key::of(&request);
        let sent_at = Instant::now();
        if let Some(entry) = self.entries.get(&key)
            && sent_at < entry.expires_at
        {
            return entry.to_response();
        }

        key.assert_supported();
        let is_poll = POLLS.contains(&key.operation.as_str());
        if !is_poll && !key.operation.starts_with("Describe") {
            self.entries.clear();
        }

        let response = http.execute(request).await.unwrap();
        self.reappearances.retain(|span| sent_at <= span.end);
        if let Some(timeout) = key.visibility_timeout() {
            self.reappearances
                .push(sent_at + timeout..Instant::now() + timeout);
        }

        if is_poll && response.status() == StatusCode::OK {
            self.store(key, response, sent_at).await
        } else {
            response
        }
    }

    async fn store(&mut self, key: Key, from_moto: Response, sent_at: Instant) -> Response {
        let entry = Entry {
            headers: from_moto.headers().clone(),
            body: from_moto.bytes().await.unwrap(),
            expires_at: self.expiry_of_entry(sent_at),
        };
        let response = entry.to_response();

        // Receiving a message hides it, which is a write.
        if json(&entry.body)["Messages"][0].is_object() {
            self.entries.clear();
        } else {
            self.entries.insert(key, entry);
        }
        response
    }

    /// The first moment at which an entry could be out of date, with no write having been made.
    fn expiry_of_entry(&self, sent_at: Instant) -> Instant {
        let starts = self.reappearances.iter().map(|span| span.start);
        starts.fold(sent_at + MAX_AGE, Instant::min)
    }
}

impl Key {
    fn of(request: &Request) -> Self {
        let body = request.body().and_then(|body| body.as_bytes());
        let body = body.unwrap_or_default();
        let params = parse_params(body);
        let operation = operation_named_by(request.headers(), &params);

        Self {
            region: CredentialScope::of(request.headers()).region.into(),
            operation: operation.unwrap_or_default().into(),
            body: body.into(),
        }
    }

    fn assert_supported(&self) {
        let body = json(&self.body);
        for name in UNSUPPORTED_PARAMETERS {
            assert!(body[name].is_null(), "the sandbox does not support {name}");
        }
    }

    fn visibility_timeout(&self) -> Option<Duration> {
        let seconds = json(&self.body)["VisibilityTimeout"].as_u64();
        seconds.map(Duration::from_secs)
    }
}

impl Entry {
    fn to_response(&self) -> Response {
        let mut response = http::Response::new(self.body.clone());
        *response.headers_mut() = self.headers.clone();
        response.into()
    }
}

/// SQS speaks JSON. The other services' bodies give null.
fn json(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap_or_default()
}
