//! What holds of every roll, however its invocations are killed, repeated and interleaved with what
//! Auto Scaling, the autoscaler and Terraform do.

use proptest::prelude::*;

use super::simulation::{Simulation, writes_of};
use crate::model::{Action, RefreshStatus, RollRequest, RollState};
use crate::plan::roll;
use crate::plan::tests::fleet::SERVERS;

#[derive(Clone, Debug)]
enum Event {
    Roll,
    /// A sweep that is killed after this many writes.
    Sweep(usize),
    /// Two invocations plan from the same read.
    RacingSweeps,
    AutoScaling,
    ScaleOut,
    StopRoll,
    RefreshFails,
    TerraformRefreshes,
}

fn harmless_event() -> impl Strategy<Value = Event> {
    prop_oneof![
        1 => Just(Event::Roll),
        4 => (0..12usize).prop_map(Event::Sweep),
        1 => Just(Event::RacingSweeps),
        4 => Just(Event::AutoScaling),
        1 => Just(Event::ScaleOut),
    ]
}

fn any_event() -> impl Strategy<Value = Event> {
    prop_oneof![
        12 => harmless_event(),
        1 => Just(Event::StopRoll),
        1 => Just(Event::RefreshFails),
        1 => Just(Event::TerraformRefreshes),
    ]
}

fn agent_groups() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(1..4usize, 1..3)
}

fn play(simulation: &mut Simulation, event: &Event) {
    match event {
        Event::Roll => drop(simulation.roll(&RollRequest::default())),
        Event::Sweep(count) => {
            let mut writes = checked_writes(simulation);
            writes.truncate(*count);
            simulation.apply_all(writes);
        }
        Event::RacingSweeps => {
            let writes = checked_writes(simulation);
            simulation.apply_all(writes.clone());
            simulation.apply_all(writes);
        }
        Event::AutoScaling => simulation.step_auto_scaling(),
        Event::ScaleOut => drop(simulation.fleet.launch("agents-0")),
        Event::StopRoll => simulation.apply_all(writes_of(simulation.plan(roll::stop))),
        Event::RefreshFails => {
            for group in simulation.fleet.groups.clone() {
                if simulation.status(&group.name) == Some(RefreshStatus::InProgress) {
                    simulation.end_refresh(&group.name, RefreshStatus::Failed);
                }
            }
        }
        Event::TerraformRefreshes => drop(simulation.start_refresh("agents-0", true, false)),
    }
}

/// A sweep's writes. If they start a refresh, this asserts that it is safe to.
fn checked_writes(simulation: &Simulation) -> Vec<Action> {
    let plan = simulation.plan(roll::plan_next);
    for action in &plan.starts {
        let Action::StartRefresh { group, .. } = action else {
            continue;
        };
        let mut after = simulation.clone();
        after.apply_all(plan.record.iter().chain(&plan.taints).cloned().collect());

        assert!(after.stored().is_refreshing(group));
        assert!(after.stored().holding_groups.contains(group));
        assert_eq!(after.tainted(), after.outdated_in(false));
        if group != SERVERS {
            assert_eq!(after.outdated_in(true), 0, "agents go before a server");
        }
        for (other, refreshes) in &after.refreshes {
            let is_active = refreshes[0].status.is_active();
            assert!(
                !(is_active && refreshes[0].has_roll_preferences),
                "{other} is being rolled too"
            );
        }
    }
    writes_of(plan)
}

proptest! {
    #[test]
    fn a_roll_refreshes_each_group_once_and_in_order(
        sizes in agent_groups(),
        all in any::<bool>(),
        events in prop::collection::vec(harmless_event(), 0..60),
    ) {
        let mut simulation = Simulation::outdated(&sizes);
        let old = simulation.fleet.instances.clone();
        simulation.roll(&RollRequest { group: None, all: Some(all) });
        for event in &events {
            play(&mut simulation, event);
        }
        simulation.settle();

        let mut expected = vec![SERVERS.to_string()];
        expected.extend((0..sizes.len()).map(|number| format!("agents-{number}")));
        prop_assert_eq!(&simulation.started, &expected);
        prop_assert_eq!(simulation.stored().state, RollState::Finished);
        prop_assert!(old.keys().all(|it| !simulation.fleet.instances.contains_key(it)));
        prop_assert!(writes_of(simulation.plan(roll::plan_next)).is_empty());
        prop_assert_eq!(simulation.tainted(), 0);
    }

    #[test]
    fn whatever_stops_a_roll_leaves_nothing_behind_and_another_finishes_it(
        sizes in agent_groups(),
        events in prop::collection::vec(any_event(), 0..60),
    ) {
        let mut simulation = Simulation::outdated(&sizes);
        simulation.roll(&RollRequest::default());
        for event in &events {
            play(&mut simulation, event);
        }

        let was_stopped = !simulation.stored().is_running();
        let started = simulation.started.len();
        simulation.settle();
        prop_assert!(!was_stopped || simulation.started.len() == started);
        prop_assert!(!simulation.stored().needs_attention());
        prop_assert_eq!(simulation.tainted(), 0);
        prop_assert!(simulation.cancelled.iter().all(|id| id.starts_with("drover")));

        prop_assert_eq!(simulation.roll(&RollRequest::default()), []);
        simulation.settle();
        prop_assert_eq!(simulation.stored().state, RollState::Finished);
        prop_assert_eq!(simulation.outdated_in(true) + simulation.outdated_in(false), 0);
    }

    #[test]
    fn a_group_holds_its_drains_for_as_long_as_the_roll_has_an_instance_leaving_it(
        sizes in agent_groups(),
        events in prop::collection::vec(any_event(), 0..60),
    ) {
        let mut simulation = Simulation::outdated(&sizes);
        simulation.roll(&RollRequest::default());
        for event in events.iter().filter(|it| !matches!(it, Event::TerraformRefreshes)) {
            play(&mut simulation, event);
            for group in simulation.fleet.groups.iter().filter(|it| it.is_changing()) {
                prop_assert!(simulation.stored().holding_groups.contains(&group.name));
            }
        }
    }
}
