//! Pods wait, are booked, are bound and leave.

use std::{hash::BuildHasher, sync::Arc, time::Duration};

use stowage_api::{PodAffinityTerm, Text, Time};

use super::{ANY_NAMESPACE, Cluster};
use crate::{Booking, Member, NodeId, Pod, PodId, Resident, pod::Arrival};

/// A booking that no binding confirms ends after this long.
pub const BOOKING_LIFE: Duration = Duration::from_secs(45);

impl Cluster {
    /// Counts a pod on the node that kube-scheduler is expected to choose, until the watch says
    /// where it went. Booking again moves it.
    pub fn book(&mut self, pod: &Pod, node: &Text, now: Time) {
        let id = self.pod_id(&pod.uid).unwrap_or_else(|| {
            self.insert_pod(Resident {
                watched: false,
                ..resident(Pod { node: None, ..pod.clone() })
            })
        });
        self.reseat(id, |pod| {
            if pod.node.is_none() {
                pod.booking = Some(Box::new(Booking { node: node.clone(), at: now }));
            }
        });
        self.bookings.push_back((now, id));
    }

    /// Withdraws a pod's booking, and says whether it had one.
    pub fn unbook(&mut self, uid: &str) -> bool {
        self.pod_id(uid).is_some_and(|id| self.end_booking(id))
    }

    fn end_booking(&mut self, id: PodId) -> bool {
        let Some(pod) = self.pod(id).filter(|pod| pod.booking.is_some()) else { return false };
        if pod.watched {
            self.reseat(id, |pod| pod.booking = None);
        } else {
            self.take_pod(id);
        }
        true
    }

    pub(super) fn expire_bookings(&mut self) {
        let is_over = |at: Time, now: Time| now.since(at) >= BOOKING_LIFE;
        while let Some(&(at, id)) = self.bookings.front()
            && is_over(at, self.now)
        {
            self.bookings.pop_front();
            let booking = self.pod(id).and_then(|pod| pod.booking.as_ref());
            if booking.is_some_and(|booking| is_over(booking.at, self.now)) {
                self.end_booking(id);
            }
        }
    }

    pub(super) fn put_pod(&mut self, pod: Pod) {
        let known = self.pod_id(&pod.uid).and_then(|id| Some((id, self.pod(id)?)));
        let id = match known {
            Some((_, known)) if known.watched && known.pod == pod => return,
            Some((id, known)) if known.lineage == pod.lineage && known.name == pod.name => {
                self.reseat(id, |known| {
                    known.booking.take_if(|_| pod.node.is_some());
                    known.pod = pod;
                    known.watched = true;
                });
                id
            }
            // It was adopted or orphaned, so it changes workload.
            Some((id, _)) => {
                self.take_pod(id);
                self.insert_pod(resident(pod))
            }
            None => self.insert_pod(resident(pod)),
        };
        self.learn_from_status(id);
    }

    pub(super) fn remove_pod(&mut self, uid: &str, finished: Option<Time>) {
        let Some(id) = self.pod_id(uid) else { return };
        self.learn_from_end(id, finished);
        self.note_departure(id);
        self.take_pod(id);
    }

    pub(super) fn insert_pod(&mut self, mut pod: Resident) -> PodId {
        let home = self.workload_home(pod.workload());
        pod.home = home;
        let family = Member::family_of(&pod);
        let (uid, lineage, name) = (pod.uid.clone(), pod.lineage.clone(), pod.name.clone());
        let id = PodId(self.pods.insert(pod));
        self.pods_by_uid.insert(uid.as_str(), id.0);
        self.pods_by_name.insert((lineage.workload.namespace.as_str(), name.as_str()), id.0);
        if let Some(workload) = self.workloads.get_mut(home) {
            workload.members.push(Member { pod: id, node: None, family });
        }
        self.reseat(id, |_| {});
        id
    }

    fn take_pod(&mut self, id: PodId) {
        self.reseat(id, |pod| (pod.pod.node, pod.booking) = (None, None));
        let Some(pod) = self.pods.remove(id.0) else { return };
        self.waiting.remove(&id);
        self.pods_by_uid.remove(pod.uid.as_str(), id.0);
        self.pods_by_name.remove((pod.namespace(), pod.name.as_str()), id.0);
        if let Some(workload) = self.workloads.get_mut(pod.home) {
            workload.members.retain(|member| member.pod != id);
        }
        self.drop_workload_if_unused(pod.home);
    }

    /// Changes a pod, and keeps every table that says where pods are in step with it.
    fn reseat(&mut self, id: PodId, change: impl FnOnce(&mut Resident)) {
        self.count_labels(id, false);
        self.count_sociable(id, false);
        let Some(pod) = self.pods.get_mut(id.0) else { return };
        let (from, was_waiting) = (pod.seat, self.waiting.contains(&id));
        change(pod);
        let node = pod.node.as_deref().or_else(|| Some(&pod.booking.as_ref()?.node)).cloned();
        let to = node.map(|name| self.node_slot(&name));

        if from != to {
            self.move_pod(id, from, to, was_waiting);
        } else if let Some(node) = to {
            self.changed.push(node);
        }
        let Some(pod) = self.pods.get(id.0) else { return };
        if pod.node.is_none() {
            self.waiting.insert(id);
        } else {
            self.waiting.remove(&id);
        }
        // A pod that changes is most often a recent one, so search from the end.
        let members = self.workloads.get_mut(pod.home).map(|workload| workload.members.iter_mut());
        if let Some(member) = members.and_then(|members| members.rev().find(|m| m.pod == id)) {
            member.node = to.filter(|_| !pod.terminating);
        }
        self.count_labels(id, true);
        self.count_sociable(id, true);
    }

    fn move_pod(&mut self, id: PodId, from: Option<NodeId>, to: Option<NodeId>, warms_up: bool) {
        if let Some(node) = from.and_then(|node| self.change_node(node)) {
            node.pods.retain(|pod| *pod != id);
        }
        if let Some(node) = to.and_then(|node| self.change_node(node)) {
            node.pods.push(id);
        }
        let unseen = self.pod(id).map(|pod| self.demand_of(pod).amounts).unwrap_or_default();
        if let Some(pod) = self.pods.get_mut(id.0) {
            pod.seat = to;
            pod.arrival = to.map(|_| Box::new(Arrival { unseen, warms_up }));
        }
    }

    fn count_labels(&mut self, id: PodId, present: bool) {
        let Some(pod) = self.pods.get(id.0).filter(|pod| pod.seat.is_some()) else { return };
        for (key, value) in pod.labels.iter() {
            let (counts, label) =
                (Arc::make_mut(&mut self.label_counts), label_hash(pod.namespace(), key, value));
            let count = counts.entry(label).or_default();
            *count = if present { *count + 1 } else { count.saturating_sub(1) };
            if *count == 0 {
                counts.remove(&label);
            }
        }
    }

    fn count_sociable(&mut self, id: PodId, present: bool) {
        let Some(pod) = self.pods.get(id.0).filter(|pod| pod.seat.is_some()) else { return };
        let constraints = &pod.shape.constraints;
        let looks_abroad = |term: &PodAffinityTerm| {
            !term.namespaces.is_empty() || term.namespace_selector.is_some()
        };
        let Some(abroad) = constraints.affinity.pod_terms().map(looks_abroad).max() else { return };
        let namespace = if abroad { ANY_NAMESPACE } else { pod.namespace() };
        let namespaces = Arc::make_mut(&mut self.sociable);
        let counts = namespaces.entry(namespace.into()).or_default();
        let count = counts.entry(constraints.clone()).or_default();
        *count = if present { *count + 1 } else { count.saturating_sub(1) };
        if *count == 0 {
            counts.remove(constraints);
        }
        if counts.is_empty() {
            namespaces.remove(namespace);
        }
    }
}

pub(super) fn label_hash(namespace: &str, key: &str, value: &str) -> u64 {
    foldhash::quality::FixedState::default().hash_one((namespace, key, value))
}

fn resident(pod: Pod) -> Resident {
    Resident { pod, booking: None, usage: None, arrival: None, watched: true, seat: None, home: 0 }
}
