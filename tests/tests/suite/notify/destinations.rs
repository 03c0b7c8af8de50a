//! Destinations that are down, their secrets, and users' text.

use drover_tests::notifications::{ROUTING_KEY, WEBHOOK_SECRET, error};
use drover_tests::{Fault, Sandbox, samples};
use serde_json::json;

use super::{NONE, list, report};

#[tokio::test]
async fn a_destination_that_is_down_loses_nothing_and_stops_no_other() {
    let cases = [
        ("Publish", Fault::DENY, [0, 2, 2]),
        ("PostMessage", Fault::Hang, [2, 0, 2]),
        (
            "PostMessage",
            Fault::Refuse(410, "channel_is_archived"),
            [2, 0, 2],
        ),
        ("Enqueue", Fault::Refuse(429, "Throttled"), [2, 2, 0]),
        ("Enqueue", Fault::Refuse(400, "Invalid"), [2, 2, 0]),
        ("GetParameter", Fault::DENY, [2, 0, 0]),
    ];
    for (operation, fault, counts) in cases {
        let sandbox = Sandbox::without_cluster().await;
        let notify = sandbox.notify();
        sandbox.wire.inject(fault, move |call| call.is(operation));

        let failed = report(&notify, &[error("member-stuck", "a")]).await;
        report(&notify, &[]).await;
        assert_eq!(failed.codes()[0], "destination-failed", "{operation}");
        assert_eq!(sandbox.inbox().counts(), counts, "{operation}");

        sandbox.wire.heal();
        assert_eq!(notify.invoke(json!({})).await.codes(), NONE);
        assert_eq!(sandbox.inbox().counts(), [2; 3], "{operation}");
        assert!(sandbox.inbox().chat[1].starts_with("Resolved"));
        assert!(sandbox.inbox().open_alerts.is_empty());
        assert_eq!(list(&notify).await["pending"], json!([]));
    }
}

#[tokio::test]
async fn posts_no_burst_to_slack_and_tries_again_when_it_is_told_to_wait() {
    let sandbox = Sandbox::without_cluster().await;
    sandbox.inbox().webhook_refusals = 1;
    let findings: Vec<_> = (0..7).map(|n| error(&format!("code-{n}"), "a")).collect();

    assert_eq!(report(&sandbox.notify(), &findings).await.codes(), NONE);

    assert_eq!(sandbox.inbox().counts(), [7; 3]);
    assert_eq!(sandbox.wire.calls_to("PostMessage").len(), 8);
}

#[tokio::test]
async fn no_url_or_key_is_logged_or_stored_even_when_it_is_refused() {
    let sandbox = Sandbox::without_cluster().await;
    let notify = sandbox.notify().set("AWS_LAMBDA_LOG_LEVEL", "trace");
    let urls = [
        format!("{}/webhook/{WEBHOOK_SECRET}-old", sandbox.aws_url),
        format!("hooks.example.com {WEBHOOK_SECRET}"),
    ];
    for url in urls {
        sandbox.inbox().parameters.extend([
            ("/drover/slack".into(), url),
            ("/drover/pagerduty".into(), format!("{ROUTING_KEY}0")),
        ]);
        let invoked = report(&notify, &[error("member-stuck", "a")]).await;
        assert_eq!(invoked.codes(), ["destination-failed"; 2]);
    }

    let state = sandbox
        .existing_bucket("drover")
        .get("notify/state.json")
        .await;
    let written = json!(notify.logs()).to_string() + &state.text().await.unwrap();
    assert!(!written.contains(WEBHOOK_SECRET) && !written.contains(ROUTING_KEY));
}

#[tokio::test]
async fn a_pods_name_becomes_no_mention_link_or_markup_and_breaks_no_limit() {
    let sandbox = Sandbox::without_cluster().await;
    let hostile = "<!channel> @here ``` *é*\r\n<https://example.com|click>";
    let mut finding = error("drain-timeout", &hostile.repeat(5));
    finding["message"] = hostile.repeat(70).into();

    assert_eq!(report(&sandbox.notify(), &[finding]).await.codes(), NONE);

    let inbox = sandbox.inbox();
    let parts: Vec<_> = inbox.chat[0].split("```").collect();
    let [title, block, ""] = parts[..] else {
        panic!("{parts:?}");
    };
    assert_eq!(title, "Error in prod: drain-timeout\n");
    assert!(
        block.contains("&lt;!channel&gt;")
            && !block.contains(['<', '>'])
            && !block.contains("@here")
    );
    assert!(inbox.mail[0].1.contains(hostile));
}

#[tokio::test]
async fn test_reaches_each_destination_and_check_names_a_parameter_that_is_missing() {
    let sandbox = Sandbox::without_cluster().await;
    let notify = sandbox.notify();
    let check = samples::read("notify", "check");
    assert_eq!(notify.invoke(check.clone()).await.codes(), NONE);
    assert_eq!(sandbox.wire.writes(), NONE);

    assert_eq!(
        notify.invoke(samples::read("notify", "test")).await.codes(),
        NONE
    );
    assert_eq!(sandbox.inbox().counts(), [1, 1, 2]);
    assert!(sandbox.inbox().open_alerts.is_empty());

    sandbox.inbox().parameters.remove("/drover/slack");
    let checked = notify.invoke(check).await;
    assert!(
        checked
            .message("destination-failed")
            .contains("/drover/slack: ParameterNotFound")
    );
}
