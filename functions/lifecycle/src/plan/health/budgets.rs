//! The disruption budgets that would block a drain for good.

use drover::{Code, Finding, Result, join_names, shell_quote};

use crate::model::{Budget, Budgets, Overlap};

/// These operators keep a budget with no room on purpose, and lift it when they see a cordon:
/// Longhorn, CloudNativePG, Rook, and Zalando's Postgres operator.
const LIFTED_ON_CORDON: [&str; 4] = ["longhorn.io", "cnpg.io", "ceph.rook.io", "spilo-role"];

pub fn findings(budgets: &Result<Budgets>) -> Vec<Finding> {
    let budgets = match budgets {
        Ok(budgets) => budgets,
        Err(error) => {
            let message = format!("The disruption budgets were not checked: {error}.");
            return vec![Code::BudgetBlocksDrain.unknown("budgets", message)];
        }
    };

    let mut findings: Vec<_> = budgets.overlaps.iter().filter_map(overlapping).collect();
    findings.extend(
        budgets
            .all
            .iter()
            .filter_map(|budget| never_allowing(budget).or_else(|| uncountable(budget))),
    );
    findings
}

fn never_allowing(budget: &Budget) -> Option<Finding> {
    let needed = budget.needed_pods?;
    let expected = budget.expected_pods;
    if expected == 0 || needed < expected || is_lifted_on_cordon(budget) {
        return None;
    }

    let message = format!(
        "The budget {budget} needs {needed} healthy pods and covers {expected}, so it never allows an eviction. \
         A drain of their nodes will wait for its timeout."
    );
    let fix = format!(
        "Add a replica, or let the budget allow one to be unavailable. To see it: {}",
        budget.describe_command()
    );
    Some(Code::BudgetBlocksDrain.warning(budget, message).fix(fix))
}

/// With `maxUnavailable` or a percentage, Kubernetes needs the pods' controller to say how many there
/// should be. For pods that have none it expects zero, and allows no eviction.
fn uncountable(budget: &Budget) -> Option<Finding> {
    let is_blocked =
        budget.expected_pods == 0 && budget.healthy_pods > 0 && !budget.allows_disruption;
    if !is_blocked || is_lifted_on_cordon(budget) {
        return None;
    }

    let message = format!(
        "The budget {budget} covers pods that have no controller with a replica count, so it never allows an eviction. \
         A drain of their nodes will wait for its timeout."
    );
    let fix = format!(
        "Give the budget a minAvailable that is a number. To see it: {}",
        budget.describe_command()
    );
    Some(Code::BudgetBlocksDrain.warning(budget, message).fix(fix))
}

fn is_lifted_on_cordon(budget: &Budget) -> bool {
    let mut hints = budget
        .operator_hints
        .iter()
        .chain(budget.match_labels.keys());
    let is_longhorns =
        budget.namespace == "longhorn-system" && budget.name.starts_with("instance-manager-");
    is_longhorns || hints.any(|hint| LIFTED_ON_CORDON.iter().any(|it| hint.contains(it)))
}

fn overlapping(overlap: &Overlap) -> Option<Finding> {
    let first = overlap.budgets.first()?;
    let budgets = join_names(&overlap.budgets);
    let message = format!(
        "The pod {} is under several budgets ({budgets}), and Kubernetes never evicts such a pod. \
         A drain of its node will wait for its timeout.",
        overlap.pod
    );
    let fix = format!(
        "Narrow their selectors so that one covers each pod. To see them: kubectl -n {} describe pdb",
        shell_quote(&first.namespace)
    );
    Some(Code::BudgetBlocksDrain.warning(budgets, message).fix(fix))
}
