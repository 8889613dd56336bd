//! The model itself: its tables, and reading from them.

mod learning;
mod metering;
mod nodes;
mod pods;
mod queue;
mod saved;
#[cfg(test)]
mod tests;
mod totals;

use std::{collections::VecDeque, hash::BuildHasher, sync::Arc};

use foldhash::HashMap;
use stowage_api::{Text, Time};
use stowage_model::Mode;

pub use self::{
    pods::BOOKING_LIFE,
    saved::{Saved, SavedNode},
    totals::Totals,
};
use crate::{
    Constraints, Demand, Event, History, Node, NodeId, Pod, PodId, Resident, SignalSubject,
    Signals, Workload, WorkloadId,
    table::{Index, Table},
};

const ANY_NAMESPACE: &str = "*";

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    nodes: Table<Node, 4>,
    /// By a seeded 64-bit hash of the name. Each request looks up hundreds of names, and comparing
    /// their text would double the cost to rule out a collision that has odds of one in 10^12.
    node_ids: Arc<HashMap<u64, NodeId>>,
    name_hasher: foldhash::quality::RandomState,
    /// By node, when something that is known of it goes stale.
    expiries: Vec<Option<Time>>,
    /// Nodes whose derived figures are out of date.
    changed: queue::Queue,
    /// Nodes of which only a pod's history has moved on. A decision does not wait for them.
    aging: queue::Queue,

    pods: Table<Resident, 64>,
    pods_by_uid: Index,
    pods_by_name: Index,
    /// In order of time. An entry outlives its booking.
    bookings: VecDeque<(Time, PodId)>,
    /// The pods that have no node.
    waiting: foldhash::HashSet<PodId>,
    /// By the namespace that they look into, constraints with inter-pod terms and how many pods have each.
    sociable: Arc<HashMap<Text, HashMap<Arc<Constraints>, u32>>>,
    /// By the hash of a namespace, a key and a value, how many seated pods have that label.
    label_counts: Arc<HashMap<u64, u32>>,

    workloads: Table<Workload, 32>,
    workloads_by_name: Index,
    learning: learning::Ledger,

    namespace_modes: Arc<HashMap<Text, Mode>>,
    signals: Signals,
    now: Time,
    /// Counts the clones.
    copies: Arc<()>,
}

impl Cluster {
    /// Takes in an event, and brings the nodes that it touches up to date.
    pub fn apply(&mut self, event: Event, now: Time) {
        self.stage(event, now);
        while self.refresh_next().is_some() {}
    }

    /// Takes in an event, and leaves the nodes that it touches for [`Self::refresh_next`].
    pub fn stage(&mut self, event: Event, now: Time) {
        self.now = now;
        match event {
            Event::Node(info) => self.put_node(info),
            Event::NodeGone { name } => self.remove_node(&name),
            Event::Pod(pod) => self.put_pod(pod),
            Event::PodGone { uid, finished } => self.remove_pod(&uid, finished),
            Event::Namespace { name, mode } => self.set_namespace_mode(name, mode),
            Event::NodeMeasured { name, source, sample } => {
                self.measure_node(&name, source, &sample)
            }
            Event::PodMeasured { namespace, name, usage } => {
                self.measure_pod(&namespace, &name, usage)
            }
            Event::Signal { name, subject, value } => self.set_signal(&name, &subject, value),
            Event::History { workload, history } => self.restore_history(&workload, history),
            Event::Tick => {
                self.expire_bookings();
                self.expire_readings();
                self.expire_workloads();
                self.signals.drop_stale(now);
            }
        }
    }

    /// Whether a clone is alive. Whatever changes meanwhile is held twice.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.copies) > 1
    }

    /// The time of the latest event.
    pub fn now(&self) -> Time {
        self.now
    }

    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().filter(|(_, node)| node.present).map(|(id, node)| (NodeId(id), node))
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(id.0).filter(|node| node.present)
    }

    /// The id may be of a node that pods name but that was never seen.
    #[inline]
    pub fn node_id(&self, name: &str) -> Option<NodeId> {
        self.node_ids.get(&self.name_hasher.hash_one(name)).copied()
    }

    /// The same for many names. Hashing them all first lets the look-ups wait for memory together.
    pub fn node_ids<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<Option<NodeId>> {
        let hashes = Vec::from_iter(names.into_iter().map(|name| self.name_hasher.hash_one(name)));
        hashes.into_iter().map(|hash| self.node_ids.get(&hash).copied()).collect()
    }

    pub fn node_named(&self, name: &str) -> Option<&Node> {
        self.node(self.node_id(name)?)
    }

    /// One more than the highest [`NodeId::index`].
    pub fn node_slots(&self) -> usize {
        self.nodes.slots()
    }

    pub fn pods(&self) -> impl Iterator<Item = &Resident> {
        self.pods.iter().map(|(_, pod)| pod)
    }

    pub fn pod_count(&self) -> usize {
        self.pods.len()
    }

    pub fn pod(&self, id: PodId) -> Option<&Resident> {
        self.pods.get(id.0)
    }

    pub fn pod_id(&self, uid: &str) -> Option<PodId> {
        let mut candidates = self.pods_by_uid.candidates(uid).map(PodId);
        candidates.find(|id| self.pod(*id).is_some_and(|pod| pod.uid == uid))
    }

    pub fn pod_by_uid(&self, uid: &str) -> Option<&Resident> {
        self.pod(self.pod_id(uid)?)
    }

    pub fn pod_named(&self, namespace: &str, name: &str) -> Option<&Resident> {
        self.pod(self.pod_id_named(namespace, name)?)
    }

    fn pod_id_named(&self, namespace: &str, name: &str) -> Option<PodId> {
        let is_it =
            |pod: &Resident| pod.watched && pod.name == name && pod.namespace() == namespace;
        let mut candidates = self.pods_by_name.candidates((namespace, name)).map(PodId);
        candidates.find(|id| self.pod(*id).is_some_and(is_it))
    }

    /// The pods that are bound to or booked on a node.
    pub fn pods_on<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Resident> + Clone {
        node.pods.iter().filter_map(|id| self.pod(*id))
    }

    pub fn pods_of<'a>(
        &'a self,
        workload: &'a Workload,
    ) -> impl Iterator<Item = &'a Resident> + Clone {
        workload.members.iter().filter_map(|member| self.pod(member.pod))
    }

    /// The pods that are not bound, in no order. Some may be booked.
    pub fn waiting_pods(&self) -> impl Iterator<Item = &Resident> {
        self.waiting.iter().filter_map(|id| self.pod(*id))
    }

    /// The distinct constraints of seated pods whose inter-pod terms may select pods of a namespace,
    /// each with how many pods have it.
    pub fn sociable(&self, namespace: &str) -> impl Iterator<Item = (&Constraints, u32)> {
        let found = [namespace, ANY_NAMESPACE].map(|key| self.sociable.get(key));
        found
            .into_iter()
            .flatten()
            .flat_map(|counts| counts.iter().map(|(constraints, count)| (&**constraints, *count)))
    }

    /// How many pods that are bound or booked have a label.
    pub fn seated_with_label(&self, namespace: &str, key: &str, value: &str) -> u32 {
        self.label_counts.get(&pods::label_hash(namespace, key, value)).copied().unwrap_or(0)
    }

    pub fn workloads(&self) -> impl Iterator<Item = &Workload> {
        self.workloads.iter().map(|(_, workload)| workload)
    }

    pub fn workload(&self, id: &WorkloadId) -> Option<&Workload> {
        self.workloads.get(self.workload_slot(id)?)
    }

    /// The workloads of any kind that have this name.
    pub fn workloads_named<'a>(
        &'a self,
        namespace: &'a str,
        name: &'a str,
    ) -> impl Iterator<Item = &'a Workload> {
        self.workload_slots(namespace, name).map(|(_, workload)| workload)
    }

    fn workload_slots<'a>(
        &'a self,
        namespace: &'a str,
        name: &'a str,
    ) -> impl Iterator<Item = (u32, &'a Workload)> {
        let candidates = self.workloads_by_name.candidates((namespace, name));
        let found = candidates.filter_map(|slot| Some((slot, self.workloads.get(slot)?)));
        found.filter(move |(_, workload)| {
            workload.id.name == name && workload.id.namespace == namespace
        })
    }

    fn workload_slot(&self, id: &WorkloadId) -> Option<u32> {
        let mut named = self.workload_slots(&id.namespace, &id.name);
        named.find(|(_, workload)| workload.id.kind == id.kind).map(|(slot, _)| slot)
    }

    /// The workload of a pod that is in the model, without a search.
    pub fn workload_of(&self, pod: &Resident) -> Option<&Workload> {
        self.workloads.get(pod.home)
    }

    /// What a pod is expected to use, whether or not it is in the model.
    pub fn demand(&self, pod: &Pod) -> Demand {
        let workload = self.workload(pod.workload());
        Demand::of(&pod.shape, workload.and_then(|workload| workload.history.as_deref()))
    }

    /// The same as [`Self::demand`], without a search.
    pub fn demand_of(&self, pod: &Resident) -> Demand {
        Demand::of(&pod.shape, self.history_of(pod))
    }

    pub fn history_of(&self, pod: &Resident) -> Option<&History> {
        self.workload_of(pod)?.history.as_deref()
    }

    /// The pod's own word, else its namespace's, else the prediction.
    pub fn mode(&self, pod: &Pod) -> Mode {
        let prediction = &pod.shape.prediction;
        let inherited = self.namespace_mode(pod.namespace()).filter(|_| !prediction.mode_stated);
        inherited.unwrap_or(prediction.mode)
    }

    pub fn namespace_mode(&self, namespace: &str) -> Option<Mode> {
        self.namespace_modes.get(namespace).copied()
    }

    pub fn namespaces_with_mode(&self) -> impl Iterator<Item = &Text> {
        self.namespace_modes.keys()
    }

    /// The signals of the cluster as a whole.
    pub fn signals(&self) -> &Signals {
        &self.signals
    }

    fn set_namespace_mode(&mut self, name: Text, mode: Option<Mode>) {
        let modes = Arc::make_mut(&mut self.namespace_modes);
        match mode {
            Some(mode) => modes.insert(name, mode),
            None => modes.remove(&name),
        };
    }

    fn set_signal(&mut self, name: &Text, subject: &SignalSubject, value: Option<f64>) {
        let now = self.now;
        match subject {
            SignalSubject::Cluster => self.signals.set(name, value, now),
            SignalSubject::Node(node) => {
                if let Some(node) = self.node_id(node).and_then(|id| self.change_node(id)) {
                    node.signals.set(name, value, now);
                }
            }
            SignalSubject::Workload { namespace, name: workload } => {
                let slots: Vec<u32> =
                    self.workload_slots(namespace, workload).map(|(slot, _)| slot).collect();
                for slot in slots {
                    if let Some(workload) = self.workloads.get_mut(slot) {
                        workload.signals.set(name, value, now);
                    }
                }
            }
        }
    }
}
