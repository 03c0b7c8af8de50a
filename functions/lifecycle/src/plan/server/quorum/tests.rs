use super::MemberStatus::*;
use super::*;

const STATUSES: [MemberStatus; 7] = [
    Healthy, Unhealthy, Learner, Marked, SpotWarned, Terminated, NoNode,
];

const NO_EXCEPTION: QuorumExceptions = QuorumExceptions {
    groups_want_one: false,
    is_doomed: false,
    is_etcd_down: false,
};
const ONE_WANTED: QuorumExceptions = QuorumExceptions {
    groups_want_one: true,
    ..NO_EXCEPTION
};
const DOOMED: QuorumExceptions = QuorumExceptions {
    is_doomed: true,
    ..NO_EXCEPTION
};
const BOTH: QuorumExceptions = QuorumExceptions {
    groups_want_one: true,
    ..DOOMED
};
const ETCD_DOWN: QuorumExceptions = QuorumExceptions {
    is_etcd_down: true,
    ..NO_EXCEPTION
};

fn members(statuses: &[MemberStatus]) -> Vec<Member> {
    statuses
        .iter()
        .enumerate()
        .map(|(n, &status)| Member {
            name: format!("s{n}"),
            status,
            symptom: None,
        })
        .collect()
}

/// Every way to give a status to each of `size` members.
fn every_mix_of(size: u32) -> impl Iterator<Item = Vec<MemberStatus>> {
    let base = STATUSES.len();
    (0..base.pow(size)).map(move |number| {
        (0..size)
            .map(|digit| STATUSES[number / base.pow(digit) % base])
            .collect()
    })
}

/// etcd's own rule, written apart from the decision: more than half of the voters are up.
fn has_quorum(up: usize, voters: usize) -> bool {
    up > voters - up
}

fn count(members: &[MemberStatus], status: MemberStatus) -> usize {
    members.iter().filter(|&&member| member == status).count()
}

/// Checks a removal that the rule allows, if `dead_unknown` of the servers with no Node are in
/// truth dead voters, and the rest of them never joined.
fn assert_removal_is_safe(
    leaving: MemberStatus,
    staying: &[MemberStatus],
    exceptions: QuorumExceptions,
    dead_unknown: usize,
) {
    let up = count(staying, Healthy);
    let members = staying.len() - count(staying, NoNode) + dead_unknown;
    let voters_before = members - count(staying, Learner) + usize::from(leaving != Learner);
    let case = (leaving, staying, exceptions, dead_unknown);

    assert!(
        !staying.contains(&Marked) && !staying.contains(&Terminated),
        "{case:?} is out of turn"
    );
    let may_leave_one = exceptions.groups_want_one || exceptions.is_doomed;
    assert!(members >= 2 || may_leave_one, "{case:?} is left with one");

    if (exceptions.is_etcd_down || exceptions.is_doomed) && dead_unknown > 0 {
        // The member is down or soon will be, so it is enough to keep a quorum that would outlast
        // it.
        let voters_after = voters_before - 1;
        assert!(
            !has_quorum(up, voters_before) || has_quorum(up, voters_after),
            "{case:?} loses its quorum"
        );
        return;
    }
    // The worst that can follow is that every spot instance dies, and every learner is promoted and
    // then fails.
    assert!(has_quorum(up, members), "{case:?} loses its quorum");
    // Before that, the marked member has stopped and is still a voter.
    let can_commit = has_quorum(up, voters_before);
    assert!(
        can_commit || members == 1 || exceptions.is_doomed,
        "{case:?} cannot commit the removal"
    );
}

/// A member that is being removed has a Node, and only an unhealthy one can have its etcd down.
fn every_leaving_member() -> Vec<(MemberStatus, QuorumExceptions)> {
    let mut cases = Vec::new();
    for exceptions in [NO_EXCEPTION, ONE_WANTED, DOOMED, BOTH] {
        for status in STATUSES.into_iter().filter(|status| *status != NoNode) {
            cases.push((status, exceptions));
        }
        cases.push((
            Unhealthy,
            QuorumExceptions {
                is_etcd_down: true,
                ..exceptions
            },
        ));
    }
    cases
}

#[test]
fn no_mark_takes_away_a_quorum_in_any_cluster_of_up_to_seven() {
    let leaving_members = every_leaving_member();
    let mut cases = 0;
    let mut marks = 0;
    let mut marks_beside_unknown = 0;
    for statuses in (0..=6).flat_map(every_mix_of) {
        let staying = members(&statuses);
        let all_is_well = statuses.len() >= 2 && count(&statuses, Healthy) == statuses.len();
        for &(leaving, exceptions) in &leaving_members {
            cases += 1;
            if check_removal(leaving, &staying, exceptions) != MemberRemoval::Proceed {
                assert!(
                    !all_is_well,
                    "{leaving:?} is held for no reason beside {statuses:?}"
                );
                continue;
            }
            marks += 1;
            marks_beside_unknown += usize::from(statuses.contains(&NoNode));
            for dead_unknown in 0..=count(&statuses, NoNode) {
                assert_removal_is_safe(leaving, &statuses, exceptions, dead_unknown);
            }
        }
    }
    assert_eq!(cases, 28 * 137_257);
    assert!(marks > 5000, "only {marks} marks were examined");
    assert!(
        marks_beside_unknown > 1000,
        "only {marks_beside_unknown} were beside a server with no Node"
    );
}

#[test]
fn holds_a_server_while_another_is_unhealthy() {
    let MemberRemoval::Hold(reason) =
        check_removal(Healthy, &members(&[Healthy, Unhealthy]), NO_EXCEPTION)
    else {
        panic!("the server is not held");
    };
    assert_eq!(
        reason.to_string(),
        "etcd needs 2 healthy voters besides this server, but would have 1 (s1 is unhealthy)"
    );
}

#[test]
fn a_server_with_no_node_holds_a_running_member_but_not_one_that_is_down() {
    let staying = members(&[Healthy, Healthy, NoNode]);
    assert!(matches!(
        check_removal(Healthy, &staying, NO_EXCEPTION),
        MemberRemoval::Hold(_)
    ));
    assert!(matches!(
        check_removal(Unhealthy, &staying, NO_EXCEPTION),
        MemberRemoval::Hold(_)
    ));
    assert_eq!(
        check_removal(Unhealthy, &staying, ETCD_DOWN),
        MemberRemoval::Proceed
    );
}

#[test]
fn lets_the_unhealthy_one_go_and_does_not_wait_for_a_learner() {
    assert_eq!(
        check_removal(Unhealthy, &members(&[Healthy, Healthy]), NO_EXCEPTION),
        MemberRemoval::Proceed
    );
    assert_eq!(
        check_removal(
            Healthy,
            &members(&[Healthy, Healthy, Learner]),
            NO_EXCEPTION
        ),
        MemberRemoval::Proceed
    );
}

#[test]
fn goes_down_to_one_only_with_a_reason_and_never_to_none() {
    let one = members(&[Healthy]);
    assert_eq!(
        check_removal(Healthy, &one, NO_EXCEPTION),
        MemberRemoval::Hold(HoldReason::TooFewMembers)
    );
    assert_eq!(
        check_removal(Healthy, &one, ONE_WANTED),
        MemberRemoval::Proceed
    );
    assert_eq!(
        check_removal(SpotWarned, &one, DOOMED),
        MemberRemoval::Proceed
    );
    assert!(matches!(
        check_removal(SpotWarned, &[], DOOMED),
        MemberRemoval::Hold(_)
    ));
}

#[test]
fn removes_the_dead_first() {
    assert_eq!(
        check_removal(
            Healthy,
            &members(&[Healthy, Marked, Terminated]),
            NO_EXCEPTION
        ),
        MemberRemoval::RemoveDeadFirst("s2".into())
    );
}
