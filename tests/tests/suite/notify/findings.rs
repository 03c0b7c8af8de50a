//! Which reports and alarms make a message.

use drover_tests::notifications::{error, logs_event, sweep_line};
use drover_tests::{Fault, Sandbox, samples};
use futures::future::join_all;
use serde_json::json;

use super::{NONE, list, mail_subjects, report};

#[tokio::test]
async fn a_real_finding_is_told_once_with_its_fix_and_once_when_it_has_gone() {
    let sandbox = Sandbox::start().await;
    let servers = sandbox.servers(3).await;
    let lifecycle = sandbox.lifecycle();
    let notify = sandbox.notify();
    let run = async |event| {
        let invoked = lifecycle.invoke(event).await;
        assert_eq!(
            notify.invoke(lifecycle.last_report_event()).await.codes(),
            NONE
        );
        invoked
    };
    run(json!({})).await;
    sandbox.cut_off(&servers[1], 301).await;

    for manual in [json!({"action": "check"}), json!({"dry_run": true})] {
        assert!(run(manual).await.codes().contains(&"quorum-degraded"));
    }
    assert_eq!(sandbox.inbox().counts(), [0; 3]);

    let swept = run(json!({})).await;
    run(json!({})).await;
    assert_eq!(sandbox.inbox().counts(), [1; 3]);
    let text = sandbox.inbox().mail[0].1.clone();
    assert!(text.contains(swept.message("quorum-degraded")), "{text}");
    assert!(text.contains(&swept.fix("quorum-degraded")), "{text}");
    assert_eq!(list(&notify).await["open"][0]["code"], "quorum-degraded");

    // A cluster that cannot be read has not recovered.
    sandbox
        .wire
        .inject(Fault::DENY, |call| call.lists_all_nodes());
    run(json!({})).await;
    sandbox.wire.heal();
    assert_eq!(list(&notify).await["open"].as_array().unwrap().len(), 2);
    run(json!({})).await;
    assert_eq!(sandbox.inbox().counts(), [3; 3]);

    sandbox.set_node_ready(&servers[1]).await;
    run(json!({"action": "check"})).await;
    assert_eq!(sandbox.inbox().counts(), [3; 3]);
    run(json!({})).await;

    let subjects = mail_subjects(&sandbox);
    let about = format!("in prod: quorum-degraded: {}", servers[1].name);
    assert_eq!(subjects[0], format!("Error {about}"));
    assert_eq!(subjects[3], format!("Resolved {about}"));
    assert_eq!(sandbox.inbox().counts(), [4; 3]);
    assert!(sandbox.inbox().open_alerts.is_empty());
    assert_eq!(list(&notify).await["open"], json!([]));
}

#[tokio::test]
async fn a_run_that_is_unfinished_cut_short_or_about_one_event_ends_nothing() {
    let sandbox = Sandbox::without_cluster().await;
    let notify = sandbox.notify();
    report(&notify, &[error("member-stuck", "a")]).await;

    let mut lines = vec![json!("not a report")];
    for (field, value) in [
        ("finished", json!(false)),
        ("omitted", json!({"findings": 1})),
        ("trigger", json!("event")),
    ] {
        let mut line = sweep_line(&[]);
        line["report"][field] = value;
        lines.push(line);
    }
    sandbox.wire.forget_calls();
    notify.invoke(logs_event(&lines)).await;

    assert_eq!(sandbox.wire.writes(), NONE);
}

#[tokio::test]
async fn reports_that_arrive_at_once_announce_each_finding_once() {
    let sandbox = Sandbox::without_cluster().await;
    let notify = sandbox.notify();
    let deliveries = (0..8).map(|number| {
        let mut line = sweep_line(&[
            error("member-stuck", "a"),
            error(&format!("code-{}", number % 2), "b"),
        ]);
        line["report"]["trigger"] = "event".into();
        notify.invoke(logs_event(&[line]))
    });

    for invoked in join_all(deliveries).await {
        assert_eq!(invoked.codes(), NONE);
    }

    assert_eq!(sandbox.inbox().counts(), [3; 3]);
}

#[tokio::test]
async fn a_storm_is_one_message_for_each_code_and_a_second_fault_is_its_own_alert() {
    let sandbox = Sandbox::without_cluster().await;
    let notify = sandbox.notify();
    let codes = ["instance-not-joined", "call-failed"];
    let mut findings: Vec<_> = (0..1000)
        .map(|n| error(codes[n % 2], &format!("i-{n}")))
        .collect();

    report(&notify, &findings).await;
    assert_eq!(sandbox.inbox().counts(), [2; 3]);
    assert_eq!(
        mail_subjects(&sandbox)[0],
        "Error in prod: call-failed (500 times)"
    );

    findings.push(error("call-failed", "another"));
    report(&notify, &findings).await;
    assert_eq!(sandbox.inbox().open_alerts.len(), 3);

    report(&notify, &findings[..1]).await;
    assert_eq!(sandbox.inbox().mail.len(), 5);
    assert_eq!(sandbox.inbox().open_alerts.len(), 1);
}

#[tokio::test]
async fn warnings_are_told_only_if_asked_for_and_observing_sends_and_stores_nothing() {
    let sandbox = Sandbox::without_cluster().await;
    let mut warning = error("clock-skew", "api-server");
    warning["severity"] = "warning".into();
    let findings = [warning];
    let with_warnings = sandbox.notify().set("DROVER_NOTIFY_SEVERITY", " Warning");

    report(&sandbox.notify(), &findings).await;
    let observed = report(&with_warnings.set("DROVER_DRY_RUN", "true"), &findings).await;
    assert_eq!(sandbox.wire.writes(), NONE);
    assert_eq!(observed.changes(), ["announce lifecycle/clock-skew"; 3]);

    report(&with_warnings, &findings).await;
    assert_eq!(
        mail_subjects(&sandbox),
        ["Warning in prod: clock-skew: api-server"]
    );
}

#[tokio::test]
async fn an_alarm_is_told_with_its_description_until_it_recovers() {
    let sandbox = Sandbox::without_cluster().await;
    let notify = sandbox.notify();
    let alarm = samples::read("notify", "alarm");
    let in_state = |state: &str| {
        let mut event = alarm.clone();
        event["detail"]["state"]["value"] = state.into();
        event["time"] = "2026-01-15T03:20:00Z".into();
        event
    };

    for event in [alarm.clone(), alarm.clone(), in_state("INSUFFICIENT_DATA")] {
        notify.invoke(event).await;
    }
    assert_eq!(sandbox.inbox().counts(), [1; 3]);
    assert!(sandbox.inbox().chat[0].contains("lifecycle has not run for ten minutes"));

    notify.invoke(in_state("OK")).await;
    assert_eq!(sandbox.inbox().counts(), [2; 3]);
    assert!(sandbox.inbox().open_alerts.is_empty());
}

#[tokio::test]
async fn a_state_that_cannot_be_read_fails_the_invocation_so_that_lambda_tries_again() {
    let sandbox = Sandbox::without_cluster().await;
    let notify = sandbox.notify();
    let event = samples::read("notify", "report");

    sandbox
        .wire
        .inject(Fault::DENY, |call| call.is("GetObject"));
    assert!(
        notify
            .invoke(event.clone())
            .await
            .error
            .unwrap()
            .contains("state.json")
    );
    assert_eq!(sandbox.wire.writes(), NONE);

    sandbox.wire.heal();
    notify.invoke(event.clone()).await;
    assert_eq!(sandbox.inbox().counts(), [1; 3]);

    sandbox
        .existing_bucket("drover")
        .put("notify/state.json", b"{", &[])
        .await;
    assert!(
        notify
            .invoke(event)
            .await
            .error
            .unwrap()
            .contains("is not Drover's state")
    );
}

#[tokio::test]
async fn a_batch_that_expands_past_the_limit_is_refused() {
    let sandbox = Sandbox::without_cluster().await;
    let event = logs_event(&[json!("x".repeat(17 << 20))]);

    let error = sandbox.notify().invoke(event).await.error.unwrap();

    assert!(error.contains("expands past 16 MiB"), "{error}");
}
