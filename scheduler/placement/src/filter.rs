//! The extender's two questions about a pod: which nodes may take it, and which is best.

use serde::{Deserialize, Serialize};
use stowage_api::{Text, Time};
use stowage_cluster::{NodeId, Pod};

use crate::{Engine, Feasibility, HoldCause, Ranking, Standing, Verdict};

/// With more nodes than this to choose from, the reply holds only the winner, so that kube-scheduler
/// scores nothing and makes no second call. With fewer, scoring is cheap and every node that passes is sent.
pub const SHORTLIST_ABOVE: usize = 16;
/// kube-scheduler stops looking only once it has found this many nodes.
const SMALLEST_SAMPLE: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// This node is the best of those that pass.
    Placed(Text),
    /// No node has room, and waiting would not help.
    LeastBad(Text),
    Held(HoldCause),
    /// The pod opted out, or Stowage knows none of the nodes that pass.
    LeftToScheduler,
    /// No node was offered.
    NoNode,
}

impl Outcome {
    pub fn node(&self) -> Option<&Text> {
        match self {
            Self::Placed(node) | Self::LeastBad(node) => Some(node),
            _ => None,
        }
    }
}

pub struct Decision {
    pub outcome: Outcome,
    pub ranking: Ranking,
    /// The nodes to send back, by their place in the request.
    pub passed: Vec<u32>,
}

impl Engine {
    /// Decides, and books the node that is expected to win. Asking again replaces the booking.
    pub fn filter<'a>(
        &mut self,
        pod: &Pod,
        names: impl IntoIterator<Item = &'a str>,
        now: Time,
    ) -> Decision {
        let decision = self.decide(pod, names, now);
        self.commit(pod, &decision.outcome, now);
        decision
    }

    /// The part of [`Self::filter`] that a reply needs. [`Self::commit`] must be the next change.
    pub fn decide<'a>(
        &mut self,
        pod: &Pod,
        names: impl IntoIterator<Item = &'a str>,
        now: Time,
    ) -> Decision {
        self.cluster.unbook(&pod.uid);
        let nodes = self.resolve(names);
        let ranking = self.rank_leaders(pod, &nodes);
        if ranking.best().is_some_and(|best| matches!(best.standing, Standing::Overloaded(_))) {
            self.catch_up(usize::MAX);
        }
        self.conclude(pod, ranking, || self.has_room_beyond(pod, &nodes), now)
    }

    /// Books the pod's node, or holds the pod.
    pub fn commit(&mut self, pod: &Pod, outcome: &Outcome, now: Time) {
        match outcome {
            Outcome::Held(cause) => self.holds.hold(pod, cause.clone(), now),
            _ => self.holds.release(&pod.uid),
        }
        if let Some(node) = outcome.node() {
            self.cluster.book(pod, node, now);
        }
    }

    /// A score from 0 to 10 for each node, in the order given. A booking follows the winner.
    pub fn prioritize<'a>(
        &mut self,
        pod: &Pod,
        names: impl IntoIterator<Item = &'a str>,
        now: Time,
    ) -> Vec<u8> {
        let was_booked = self.cluster.unbook(&pod.uid);
        let nodes = self.resolve(names);
        let mut scores = vec![0; nodes.len()];
        if pod.shape.hints.skip {
            return scores;
        }
        let mut ranking = self.rank(pod, &nodes);
        for (score, verdict) in ranking.scores().into_iter().zip(&ranking.verdicts) {
            scores[verdict.offered as usize] = score;
        }
        // Among nodes that it has never seen, Stowage has no favourite.
        let Some(winner) = ranking.verdicts.first().and_then(|best| self.name_of(best)) else {
            return vec![0; nodes.len()];
        };
        if was_booked {
            self.cluster.book(pod, &winner, now);
        }
        scores
    }

    /// Turns verdicts into an outcome, and changes nothing.
    pub fn conclude(
        &self,
        pod: &Pod,
        ranking: Ranking,
        unoffered_room: impl FnOnce() -> bool,
        now: Time,
    ) -> Decision {
        let Some(&best) = ranking.best() else {
            return Decision { outcome: Outcome::NoNode, ranking, passed: Vec::new() };
        };
        let (outcome, passed) = match (best.standing, self.name_of(&best)) {
            (Standing::Barred(rule), _) => {
                let rule = self.rulebook.rule(rule.into()).name.as_str();
                (Outcome::Held(HoldCause::Rule(rule.into())), Vec::new())
            }
            (Standing::Overloaded(_), Some(node)) => {
                match self.reason_to_wait(pod, &ranking.demand, unoffered_room, now) {
                    Some(cause) => (Outcome::Held(cause), Vec::new()),
                    None => (Outcome::LeastBad(node), vec![best.offered]),
                }
            }
            (_, Some(node)) if !pod.shape.hints.skip => {
                (Outcome::Placed(node), shortlist(&ranking, &best))
            }
            _ => (Outcome::LeftToScheduler, shortlist(&ranking, &best)),
        };
        Decision { outcome, ranking, passed }
    }

    pub(crate) fn name_of(&self, verdict: &Verdict) -> Option<Text> {
        Some(self.cluster.node(verdict.node?)?.name.clone())
    }

    /// Whether a node that was not offered would take the pod and stay under the ceilings.
    fn has_room_beyond(&self, pod: &Pod, offered: &[Option<NodeId>]) -> bool {
        // So short a list is all that the scheduler could find, and its claims may be why.
        if pod.shape.constraints.has_claims && offered.len() < SMALLEST_SAMPLE {
            return false;
        }
        let mut was_offered = vec![false; self.cluster.node_slots()];
        offered.iter().flatten().for_each(|id| was_offered[id.index()] = true);
        let others = self.cluster.nodes().map(|(id, _)| id).filter(|id| !was_offered[id.index()]);
        let ranking = self.rank_leaders(pod, &others.map(Some).collect::<Vec<_>>());

        let mut roomy =
            ranking.verdicts.iter().filter(|verdict| verdict.standing.passes()).peekable();
        roomy.peek().is_some() && {
            let feasibility = Feasibility::new(&self.cluster, pod);
            roomy
                .filter_map(|verdict| self.cluster.node(verdict.node?))
                .any(|node| feasibility.obstacle(node).is_none())
        }
    }
}

fn shortlist(ranking: &Ranking, best: &Verdict) -> Vec<u32> {
    let passing = ranking.verdicts.iter().filter(|verdict| verdict.standing.passes());
    let settled = ranking.fully_modelled && ranking.verdicts.len() > SHORTLIST_ABOVE;
    // Only nodes that fit are dropped for being second best. The others pass by promise.
    let kept = passing.filter(|verdict| {
        !settled || verdict.standing != Standing::Fits || verdict.offered == best.offered
    });
    let mut passed: Vec<u32> = kept.map(|verdict| verdict.offered).collect();
    passed.sort_unstable();
    passed
}
