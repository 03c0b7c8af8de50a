//! An SQS queue in moto, and the event source mapping that delivers its messages to a function.

mod poller;

use std::sync::Arc;

use serde_json::{Value, json};

use self::poller::Mapping;
use crate::{Invoked, Lambda, World, eventually, until};

/// This is longer than any test, so a message comes back only if the function returns it to the
/// queue or fails.
const VISIBILITY_TIMEOUT_SECONDS: &str = "3600";
/// The most messages that one `ReceiveMessage` call gives.
const MAX_RECEIVE: usize = 10;

#[derive(Clone)]
pub struct Queue {
    world: Arc<World>,
    pub url: String,
}

impl Queue {
    pub(crate) async fn create(world: Arc<World>, name: &str) -> Self {
        let request = json!({
            "QueueName": name,
            "Attributes": {"VisibilityTimeout": VISIBILITY_TIMEOUT_SECONDS},
        });
        let response = world.aws.sqs("CreateQueue", request).await;

        Self {
            world,
            url: response["QueueUrl"].as_str().unwrap().into(),
        }
    }

    pub async fn send(&self, body: impl ToString) {
        self.call("SendMessage", json!({"MessageBody": body.to_string()}))
            .await;
    }

    /// Receives up to ten messages, and returns them as the records of a Lambda event.
    pub async fn receive(&self) -> Vec<Value> {
        self.receive_up_to(MAX_RECEIVE).await
    }

    async fn receive_up_to(&self, count: usize) -> Vec<Value> {
        let count = count.min(MAX_RECEIVE);
        let request = json!({"MaxNumberOfMessages": count, "AttributeNames": ["All"]});
        let response = self.call("ReceiveMessage", request).await;

        match response["Messages"].as_array() {
            Some(messages) => messages.iter().map(event_record).collect(),
            None => Vec::new(),
        }
    }

    /// The number of messages in the queue, including those in flight.
    pub async fn depth(&self) -> usize {
        let request = json!({"AttributeNames": ["All"]});
        let response = self.call("GetQueueAttributes", request).await;

        let mut depth = 0;
        for name in [
            "ApproximateNumberOfMessages",
            "ApproximateNumberOfMessagesNotVisible",
        ] {
            let count = response["Attributes"][name].as_str().unwrap();
            depth += count.parse::<usize>().unwrap();
        }
        depth
    }

    /// Waits until the queue is empty.
    pub async fn emptied(&self) {
        // moto counts the visible messages and then the others, so one count can miss a message
        // that becomes visible just then. Such a count is never answered from memory.
        let is_empty = async || self.depth().await == 0 && self.depth().await == 0;
        until("the queue is empty", is_empty).await;
    }

    /// Waits for a batch of messages, and invokes the function with it.
    pub async fn deliver(&self, lambda: &Lambda) -> Invoked {
        let batch = eventually("a message is visible", async || {
            let batch = self.receive().await;
            if batch.is_empty() { None } else { Some(batch) }
        })
        .await;
        self.hand_over(batch, lambda).await
    }

    /// From now on, delivers the messages as Lambda does with the settings in `template.yaml`.
    pub fn feed(&self, lambda: &Lambda) {
        self.feed_in_batches_of(usize::MAX, lambda);
    }

    /// Like [`Self::feed`], with batches of at most `size`. Lambda's are small too when the events
    /// come no faster than it starts new invocations.
    pub fn feed_in_batches_of(&self, size: usize, lambda: &Lambda) {
        let mut mapping = Mapping::from_template();
        mapping.batch_size = mapping.batch_size.min(size);
        self.world.spawn(mapping.poll(self.clone(), lambda.clone()));
    }

    /// Invokes the function with a batch from [`Self::receive`], then deletes the messages that it
    /// has finished, as the event source mapping does.
    pub async fn hand_over(&self, batch: Vec<Value>, lambda: &Lambda) -> Invoked {
        let invoked = lambda.invoke(json!({"Records": batch})).await;

        for record in batch {
            let Some(reply) = &invoked.reply else {
                self.expire_visibility_timeout(&record).await;
                continue;
            };

            // A function that lists a message as failed also sets its visibility timeout, unless
            // its call to the queue fails.
            if !is_batch_item_failure(reply, &record) {
                self.delete(&record).await;
            } else if has_failed_queue_call(&invoked) {
                self.expire_visibility_timeout(&record).await;
            }
        }
        invoked
    }

    async fn delete(&self, record: &Value) {
        self.call_about(record, "DeleteMessage", json!({})).await;
    }

    /// Makes a message visible now, so that a test need not wait for its redelivery.
    async fn expire_visibility_timeout(&self, record: &Value) {
        let request = json!({"VisibilityTimeout": 0});
        self.call_about(record, "ChangeMessageVisibility", request)
            .await;
    }

    async fn call_about(&self, record: &Value, action: &str, mut request: Value) {
        request["QueueUrl"] = json!(self.url);
        request["ReceiptHandle"] = record["receiptHandle"].clone();
        self.world.aws.sqs_unless_deleted(action, request).await;
    }

    async fn call(&self, action: &str, mut request: Value) -> Value {
        request["QueueUrl"] = json!(self.url);
        self.world.aws.sqs(action, request).await
    }
}

/// An SQS message in the form that it has in a Lambda event.
fn event_record(message: &Value) -> Value {
    json!({
        "eventSource": "aws:sqs",
        "messageId": message["MessageId"],
        "receiptHandle": message["ReceiptHandle"],
        "body": message["Body"],
        "attributes": message["Attributes"],
        "messageAttributes": {},
    })
}

fn is_batch_item_failure(reply: &Value, record: &Value) -> bool {
    let failures = reply["batchItemFailures"].as_array().unwrap();
    failures
        .iter()
        .any(|failure| failure["itemIdentifier"] == record["messageId"])
}

fn has_failed_queue_call(invoked: &Invoked) -> bool {
    invoked
        .verdicts()
        .contains(&"error call-failed queue".into())
}
