//! `drover restore`: does Drover's part of a restore of etcd, and prints the operator's.

mod choice;
mod files;
mod finish;
mod steps;

use serde_json::json;

use self::files::Files;
use super::snapshots;
use crate::arguments::Restore;
use crate::error::{Error, Outcome, Result};
use crate::session::Session;
use crate::stack::Function;
use crate::terminal::{self, BOLD, styled, warn};

/// How many snapshots are shown beside the one that is chosen.
const MAX_SHOWN: usize = 12;

pub async fn restore(session: &Session, arguments: &Restore) -> Result<Outcome> {
    if arguments.finish {
        return finish::finish(session, arguments.force).await;
    }
    let (report, listed) = snapshots::list(session).await?;
    if arguments.snapshot.is_none() && !listed.is_empty() {
        session.explain(snapshots::table(listed.get(..MAX_SHOWN).unwrap_or(&listed)));
        session.show_findings(&report);
    }
    let snapshot =
        choice::choose(&listed, arguments.snapshot.as_deref()).map_err(Error::Refused)?;
    // This takes hours, and the groups must not be paused for that long.
    if let Some(thaw) = snapshot.thaw_command() {
        return Err(Error::Refused(format!(
            "{} is in cold storage. Bring it back first, which takes hours: {thaw}",
            snapshot.name
        )));
    }
    let files = Files::prepare(session, snapshot).await?;
    session.explain(format!("\n{}", choice::describe(snapshot)));
    session.explain(files.token.describe());

    let is_paused = pause(session, arguments.force).await?;
    let steps = steps::steps(snapshot, &files, &session.stack);
    session.print_json(&json!({
        "snapshot": snapshot.name,
        "token": files.token,
        "paused": is_paused,
        "steps": steps,
    }));
    for (number, step) in (1..).zip(&steps) {
        session.say(format!(
            "\n{} {}",
            styled(BOLD, format!("{number}.")),
            step.text
        ));
        for command in &step.commands {
            session.say(format!("     {command}"));
        }
    }
    if session.options.dry_run {
        session.say("\nThis was a dry run, so nothing is paused and the links are left out.");
        return Ok(Outcome::Fine);
    }

    // --yes answers no question about work that has yet to be done.
    let is_asked = !session.options.yes && !session.options.json;
    let question = "\nType `done` when every step is done, or anything else to finish later:";
    if is_asked && terminal::ask(question).is_some_and(|it| it.eq_ignore_ascii_case("done")) {
        return finish::finish(session, false).await;
    }
    let paused = if is_paused {
        "The groups stay paused. "
    } else {
        ""
    };
    session.explain(format!(
        "\n{paused}When every step is done, run: {} restore --finish",
        session.program()
    ));
    Ok(Outcome::Fine)
}

/// Returns whether the groups are now paused.
async fn pause(session: &Session, force: bool) -> Result<bool> {
    if session.stack.mode(Function::Lifecycle) != "act" {
        warn(
            "The lifecycle function does not act, so it cannot pause the groups. Before you stop a server, run this for each:\n  \
             aws autoscaling suspend-processes --scaling-processes Launch Terminate HealthCheck --auto-scaling-group-name GROUP",
        );
        return Ok(false);
    }
    if !session.options.dry_run {
        session.confirm(&format!(
            "Pause the groups of {}? None will launch or terminate an instance, and a drain that is under way is given up.",
            session.cluster()
        ))?;
    }
    let report = session
        .change(
            Function::Lifecycle,
            json!({"action": "pause", "force": force}),
        )
        .await?;
    session.show_changes(&report);
    session.show_findings(&report);
    if !report.finished || report.outcome() != Outcome::Fine {
        session.print_json(&report.json);
        return Err(Error::Refused(
            "The groups are not paused, so do not begin. If a held server is the cause and you mean to restore anyway, add --force.".into(),
        ));
    }
    Ok(!report.dry_run)
}
