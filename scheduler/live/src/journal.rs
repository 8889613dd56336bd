//! A bounded record of decisions and actions. It keeps figures, and leaves words to [`crate::Report`].

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use stowage_api::{Text, Time};
use stowage_cluster::{Demand, Pod, WorkloadId};
use stowage_model::Mode;
use stowage_placement::{Decision, Engine, Figures, HoldCause, Outcome, Ranking, Verdict};
use stowage_policy::Rules;

const KEPT_DECISIONS: usize = 5000;
/// Apart from decisions, so that a burst of pods does not push them out.
const KEPT_ACTIONS: usize = 1000;
/// Entries that wait to be logged. Past this the oldest are dropped.
const OUTBOX: usize = 5000;
const COUNTED_SCHEDULERS: usize = 8;

#[derive(Clone)]
pub(crate) enum Entry {
    Decision(Arc<Decided>),
    Action(Arc<Action>),
}

#[derive(Clone)]
pub(crate) struct Decided {
    pub(crate) at: Time,
    pub(crate) pod: Pod,
    pub(crate) mode: Mode,
    pub(crate) demand: Demand,
    pub(crate) outcome: Outcome,
    pub(crate) dry_run: bool,
    /// How often in a row the pod got this kind of outcome.
    pub(crate) attempts: u32,
    pub(crate) offered: usize,
    pub(crate) refused: usize,
    pub(crate) nodes: Box<[Figures]>,
    pub(crate) rules: Arc<Rules>,
    pub(crate) landed: Option<Text>,
}

/// Something that Stowage did to the cluster, or chose not to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    pub at: Time,
    /// The kind of action, such as `resize`. It labels a metric, so it comes from a fixed set.
    pub action: Text,
    pub result: ActionResult,
    /// The reaction or pool that asked for it.
    pub cause: Text,
    /// What the Event is attached to.
    pub subject: Subject,
    /// So that `why WORKLOAD` finds what was done to its pods.
    pub workload: Option<WorkloadId>,
    /// What was done or why not, with the figures.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ActionResult {
    Done,
    /// By `propose` or `--dry-run`.
    Proposed,
    /// A safety rule stood in the way.
    Withheld,
    Failed,
}

impl ActionResult {
    pub fn name(self) -> &'static str {
        ["done", "proposed", "withheld", "failed"][self as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    pub api_version: Text,
    pub kind: Text,
    /// Empty for a cluster-scoped object.
    pub namespace: Text,
    pub name: Text,
    /// May be empty.
    pub uid: Text,
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

impl From<&Pod> for Subject {
    fn from(pod: &Pod) -> Self {
        let (namespace, name, uid) = (pod.namespace().into(), pod.name.clone(), pod.uid.clone());
        Self { api_version: "v1".into(), kind: "Pod".into(), namespace, name, uid }
    }
}

/// Counts since the start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    /// By outcome.
    pub decisions: BTreeMap<Text, u64>,
    /// By kind of action, then by result.
    pub actions: BTreeMap<Text, BTreeMap<ActionResult, u64>>,
    /// Pods that were bound to the node that Stowage chose, and to another.
    pub bound_as_advised: u64,
    pub bound_elsewhere: u64,
    /// By scheduler name, pods that were bound without a word from this process.
    pub bound_unadvised: BTreeMap<Text, u64>,
}

#[derive(Default)]
pub(crate) struct Journal {
    decisions: VecDeque<Arc<Decided>>,
    /// How many decisions have been dropped from the front.
    dropped: usize,
    /// By pod UID, the number of its latest decision.
    latest: HashMap<Text, usize>,
    actions: VecDeque<Arc<Action>>,
    outbox: VecDeque<Entry>,
    pub(crate) tally: Tally,
}

impl Journal {
    pub(crate) fn decided(
        &mut self,
        engine: &Engine,
        pod: &Pod,
        decision: &Decision,
        dry_run: bool,
        now: Time,
    ) {
        let Decision { outcome, ranking, .. } = decision;
        let kept = notable(ranking);
        let mut decided = Decided {
            at: now,
            pod: pod.clone(),
            mode: ranking.mode,
            demand: ranking.demand,
            outcome: outcome.clone(),
            dry_run,
            attempts: 1,
            offered: ranking.verdicts.len(),
            refused: ranking.verdicts.iter().filter(|verdict| !verdict.standing.passes()).count(),
            nodes: kept
                .iter()
                .filter_map(|verdict| engine.figures(ranking, verdict, &kept[0]))
                .collect(),
            rules: engine.rules().clone(),
            landed: None,
        };
        *self.tally.decisions.entry(Text::const_new(kind(outcome))).or_default() += 1;

        // A waiting pod may be retried hundreds of times a second, and must not flush the record.
        if let Some(earlier) =
            self.latest_of(&pod.uid).filter(|earlier| kind(&earlier.outcome) == kind(outcome))
        {
            decided.attempts = earlier.attempts.saturating_add(1);
            *earlier = Arc::new(decided);
            return;
        }
        let decided = Arc::new(decided);
        if matches!(outcome, Outcome::Held(_) | Outcome::LeastBad(_)) {
            self.send(Entry::Decision(decided.clone()));
        }
        self.latest.insert(pod.uid.clone(), self.dropped + self.decisions.len());
        self.decisions.push_back(decided);
        if self.decisions.len() > KEPT_DECISIONS
            && let Some(oldest) = self.decisions.pop_front()
        {
            if self.latest.get(&oldest.pod.uid) == Some(&self.dropped) {
                self.latest.remove(&oldest.pod.uid);
            }
            self.dropped += 1;
        }
    }

    /// `waited` is false for a pod that was created with its node, which no scheduler saw.
    pub(crate) fn landed(&mut self, pod: &Pod, node: &Text, waited: bool) {
        let Some(decided) = self.latest_of(&pod.uid) else {
            let counts = &mut self.tally.bound_unadvised;
            if waited
                && (counts.len() < COUNTED_SCHEDULERS || counts.contains_key(&pod.shape.scheduler))
            {
                *counts.entry(pod.shape.scheduler.clone()).or_default() += 1;
            }
            return;
        };
        let own = Arc::make_mut(decided);
        own.landed = Some(node.clone());
        // The watch's copy shares its parts with the pod's siblings.
        if own.pod.shape == pod.shape && own.pod.lineage == pod.lineage {
            own.pod = pod.clone();
        }
        let decided = decided.clone();
        match decided.outcome.node() {
            Some(chosen) if chosen == node => self.tally.bound_as_advised += 1,
            Some(_) => self.tally.bound_elsewhere += 1,
            None => {}
        }
        self.send(Entry::Decision(decided));
    }

    pub(crate) fn acted(&mut self, action: Action) {
        *self
            .tally
            .actions
            .entry(action.action.clone())
            .or_default()
            .entry(action.result)
            .or_default() += 1;
        let action = Arc::new(action);
        self.send(Entry::Action(action.clone()));
        self.actions.push_back(action);
        self.actions.drain(..self.actions.len().saturating_sub(KEPT_ACTIONS));
    }

    pub(crate) fn entries(&self) -> Vec<Entry> {
        let decisions = self.decisions.iter().cloned().map(Entry::Decision);
        decisions.chain(self.actions.iter().cloned().map(Entry::Action)).collect()
    }

    /// What has yet to be logged and announced.
    pub(crate) fn take_outbox(&mut self) -> VecDeque<Entry> {
        std::mem::take(&mut self.outbox)
    }

    fn send(&mut self, entry: Entry) {
        self.outbox.push_back(entry);
        self.outbox.drain(..self.outbox.len().saturating_sub(OUTBOX));
    }

    fn latest_of(&mut self, uid: &str) -> Option<&mut Arc<Decided>> {
        self.decisions.get_mut(self.latest.get(uid)? - self.dropped)
    }
}

fn kind(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Placed(_) => "placed",
        Outcome::LeastBad(_) => "least_bad",
        Outcome::Held(HoldCause::Elsewhere) => "retried",
        Outcome::Held(HoldCause::Pool(_)) => "held_for_node",
        Outcome::Held(HoldCause::Rule(_)) => "held_by_rule",
        Outcome::LeftToScheduler => "left_to_scheduler",
        Outcome::NoNode => "no_node",
    }
}

/// The best few, best first, and then one that was refused if none of those was.
fn notable(ranking: &Ranking) -> Vec<Verdict> {
    let mut best = ranking.leaders.clone();
    if best.iter().all(|verdict| verdict.standing.passes()) {
        best.extend(ranking.verdicts.iter().rfind(|verdict| !verdict.standing.passes()));
    }
    best
}

#[cfg(test)]
mod tests {
    use stowage_cluster::fixtures::{GIB, node, pod};

    use super::*;

    #[test]
    fn the_record_is_bounded_and_a_retried_pod_takes_one_entry() {
        let (mut engine, mut journal, now) = (Engine::default(), Journal::default(), Time(0));
        engine.apply(node("a", 8.0, 32.0 * GIB).into(), now);
        let decision = engine.filter(&pod("any", 1.0, GIB), ["a"], now);
        for number in 0..KEPT_DECISIONS + 10 {
            let pod = pod(&format!("p{number}"), 1.0, GIB);
            (0..3).for_each(|_| journal.decided(&engine, &pod, &decision, false, now));
        }
        assert_eq!(
            (journal.decisions.len(), journal.latest.len()),
            (KEPT_DECISIONS, KEPT_DECISIONS)
        );

        journal.landed(&pod("p10", 1.0, GIB), &"b".into(), true);
        let oldest = &journal.decisions[0];
        assert_eq!(
            (&*oldest.pod.name, oldest.attempts, oldest.landed.as_deref()),
            ("p10", 3, Some("b"))
        );
        assert_eq!(journal.tally.bound_elsewhere, 1);
    }
}
