//! Workloads, and what they learn from their pods.

use std::{sync::Arc, time::Duration};

use stowage_api::Time;

use super::Cluster;
use crate::{
    History, PerDimension, PodId, Usage, Workload, WorkloadId, history::MOST_WITHOUT_PODS,
};

/// A workload with no pods is forgotten after this long, which a weekly job outlasts.
const MEMORY: Duration = Duration::from_secs(15 * 24 * 3600);
/// How many workloads one tick inspects, which keeps its lock short.
const SWEEP: usize = 2000;

/// Book-keeping across all workloads.
#[derive(Clone, Debug, Default)]
pub(super) struct Ledger {
    next_to_sweep: usize,
    /// Of the workloads without pods that this round of sweeping has kept.
    claims: Vec<Claim>,
    /// The best claim that the last round found no room for.
    cut: Option<Claim>,
}

/// Orders workloads without pods by how much their history is worth keeping.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    may_return: bool,
    last_seen: Time,
    slot: u32,
}

impl Claim {
    fn of(workload: &Workload, slot: u32) -> Option<Self> {
        let history = workload.history.as_ref().filter(|_| workload.members.is_empty())?;
        let may_return = !matches!(workload.id.kind.as_str(), "Pod" | "Job");
        Some(Self { may_return, last_seen: history.last_seen(), slot })
    }
}

impl Ledger {
    fn end_round(&mut self) {
        let excess = self.claims.len().checked_sub(MOST_WITHOUT_PODS + 1);
        self.cut = excess.map(|last| *self.claims.select_nth_unstable(last).1);
        self.claims.clear();
    }
}

impl Cluster {
    pub(super) fn workload_home(&mut self, id: &WorkloadId) -> u32 {
        self.workload_slot(id).unwrap_or_else(|| {
            let slot = self.workloads.insert(Workload { id: id.clone(), ..Workload::default() });
            self.workloads_by_name.insert((id.namespace.as_str(), id.name.as_str()), slot);
            slot
        })
    }

    pub(super) fn drop_workload_if_unused(&mut self, slot: u32) {
        let holds = |claim: Claim| {
            self.now.since(claim.last_seen) < MEMORY && Some(claim) > self.learning.cut
        };
        let unused = self.workloads.get(slot).is_some_and(|workload| {
            workload.members.is_empty() && !Claim::of(workload, slot).is_some_and(holds)
        });
        if unused && let Some(Workload { id, .. }) = self.workloads.remove(slot) {
            self.workloads_by_name.remove((id.namespace.as_str(), id.name.as_str()), slot);
        }
    }

    pub(super) fn expire_workloads(&mut self) {
        let slots = self.workloads.slots();
        for _ in 0..SWEEP.min(slots) {
            self.learning.next_to_sweep = (self.learning.next_to_sweep + 1) % slots;
            let slot = self.learning.next_to_sweep as u32;
            if slot == 0 {
                self.learning.end_round();
            }
            let expiry = self.workloads.get(slot).and_then(|workload| workload.signals.expiry());
            if expiry.is_some_and(|expiry| expiry < self.now)
                && let Some(workload) = self.workloads.get_mut(slot)
            {
                workload.signals.drop_stale(self.now);
            }
            self.drop_workload_if_unused(slot);
            self.learning.claims.extend(self.workloads.get(slot).and_then(|w| Claim::of(w, slot)));
        }
    }

    pub(super) fn measure_pod(&mut self, namespace: &str, name: &str, usage: Usage) {
        let Some(id) = self.pod_id_named(namespace, name) else { return };
        let Some(pod) = self.pods.get_mut(id.0).filter(|pod| pod.node.is_some()) else { return };
        let amounts =
            PerDimension::from_fn(|d| usage.amounts[d].filter(|a| a.is_finite() && *a >= 0.0));
        let usage = Usage { at: usage.at.min(self.now), amounts };
        if pod.usage.replace(usage) == Some(usage) {
            return;
        }
        let home = pod.home;
        let Some(workload) = self.workloads.get_mut(home) else { return };
        let history = Arc::make_mut(workload.history.get_or_insert_default());
        if history.record(&usage) {
            let seated = workload.members.iter().filter(|member| member.node.is_some());
            history.record_replicas(seated.count() as u32);
            self.estimates_changed(home);
        }
    }

    pub(super) fn restore_history(&mut self, id: &WorkloadId, history: Arc<History>) {
        let home = self.workload_home(id);
        if let Some(workload) = self.workloads.get_mut(home) {
            match &mut workload.history {
                Some(known) => Arc::make_mut(known).merge(&history),
                None => workload.history = Some(history),
            }
        }
        self.estimates_changed(home);
    }

    /// Called whenever a watched pod is new or has changed.
    pub(super) fn learn_from_status(&mut self, id: PodId) {
        let Some(pod) = self.pod(id) else { return };
        let Some(at) = pod.oom_killed else { return };
        // With no limit it was the node that ran short, and the pod had what it was using.
        let used = pod.usage.and_then(|usage| usage.amounts.memory).map_or(0.0, f64::from);
        let unlimited = used.max(pod.shape.requests.memory.unwrap_or(0.0));
        let sizes = pod.shape.containers.iter().map(|container| &container.resources);
        let bounded = sizes.filter_map(|size| size.limits.memory.or(size.requests.memory)).sum();
        let memory = pod.shape.limits.memory.unwrap_or(bounded).max(unlimited);
        if let Some(history) = self.history_mut(pod.home) {
            history.record_oom_kill(at, memory);
        }
    }

    /// Called just before a pod is removed.
    pub(super) fn learn_from_end(&mut self, id: PodId, finished: Option<Time>) {
        let Some((pod, finished)) = self.pod(id).zip(finished) else { return };
        // A server's pod finishes only when it is evicted, which says nothing of the next one.
        let serves = matches!(
            pod.workload().kind.as_str(),
            "Deployment"
                | "StatefulSet"
                | "DaemonSet"
                | "ReplicaSet"
                | "ReplicationController"
                | "Rollout"
        );
        if serves || pod.node.is_none() || finished < pod.since {
            return;
        }
        let lasted = finished.since(pod.since);
        if let Some(history) = self.history_mut(pod.home) {
            history.record_run(lasted, finished);
        }
    }

    fn history_mut(&mut self, home: u32) -> Option<&mut History> {
        Some(Arc::make_mut(self.workloads.get_mut(home)?.history.get_or_insert_default()))
    }

    fn estimates_changed(&mut self, home: u32) {
        let members = self.workloads.get(home).into_iter().flat_map(|workload| &workload.members);
        let nodes: Vec<_> = members.filter_map(|member| self.pod(member.pod)?.seat).collect();
        nodes.into_iter().for_each(|node| self.aging.push(node));
    }
}
