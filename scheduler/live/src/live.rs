use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use stowage_api::Time;
use stowage_cluster::{Cluster, Event, Pod};
use stowage_model::Model;
use stowage_observer::{Monitor, Sink};
use stowage_placement::{Decision, Engine, Growth, Victims};
use stowage_policy::Rules;
use tokio::sync::watch;

use crate::{Action, Advice, Calls, Classifier, View, journal::Journal};

/// The most events, and the most nodes, that one hold of the lock works on. A request waits no longer than that takes.
const EVENTS_PER_LOCK: usize = 32;
const NODES_PER_LOCK: usize = 2;
/// About as long as such a hold.
const SPIN: Duration = Duration::from_micros(200);

pub type Clock = Arc<dyn Fn() -> Time + Send + Sync>;

pub struct Live {
    /// Where both are held, the desk is locked first.
    desk: Mutex<Desk>,
    pub(crate) journal: Mutex<Journal>,
    pub(crate) calls: Mutex<Calls>,
    classifier: Mutex<Classifier>,
    models: watch::Sender<Arc<Model>>,
    rules: watch::Sender<Arc<Rules>>,
    pub(crate) monitor: Monitor,
    /// Why each policy that is not in force as written was refused.
    pub(crate) policy_faults: Mutex<Vec<String>>,
    clock: Clock,
    dry_run: bool,
    ready: AtomicBool,
    paused: AtomicBool,
    leader: AtomicBool,
}

struct Desk {
    engine: Engine,
    /// The latest decision, until it is recorded and booked. Its reply does not wait for that.
    unsettled: Option<(Pod, Decision, Time)>,
}

impl Live {
    /// With `dry_run` it records what it would have done, and tells the cluster nothing.
    pub fn new(classifier: Classifier, clock: Clock, dry_run: bool) -> Arc<Self> {
        let engine = Engine::default();
        Arc::new(Self {
            rules: watch::Sender::new(engine.rules().clone()),
            desk: Mutex::new(Desk { engine, unsettled: None }),
            journal: Mutex::default(),
            calls: Mutex::default(),
            models: watch::Sender::new(classifier.model.clone()),
            classifier: Mutex::new(classifier),
            monitor: Monitor::default(),
            policy_faults: Mutex::default(),
            clock,
            dry_run,
            ready: AtomicBool::new(false),
            paused: AtomicBool::new(false),
            leader: AtomicBool::new(false),
        })
    }

    pub fn now(&self) -> Time {
        (self.clock)()
    }

    /// Applies events a few at a time, and lets a waiting request in between.
    pub fn feed(&self, events: Vec<Event>) {
        self.feed_part(events);
        while !self.briefly(|engine| engine.catch_up(NODES_PER_LOCK)) {}
    }

    fn briefly<T>(&self, work: impl FnOnce(&mut Engine) -> T) -> T {
        let mut engine = self.lock();
        let result = work(&mut engine);
        MappedMutexGuard::unlock_fair(engine);
        result
    }

    fn lock(&self) -> MappedMutexGuard<'_, Engine> {
        MutexGuard::map(self.settled(self.desk.lock()), |desk| &mut desk.engine)
    }

    /// It spins first, because a thread that sleeps on a busy machine may wake milliseconds late.
    fn lock_for_request(&self) -> MutexGuard<'_, Desk> {
        let mut since = None;
        self.settled(loop {
            if let Some(desk) = self.desk.try_lock() {
                break desk;
            }
            if since.get_or_insert_with(Instant::now).elapsed() > SPIN {
                break self.desk.lock();
            }
            std::hint::spin_loop();
        })
    }

    /// Whoever takes the lock passes through here, so nobody sees a decision without its booking.
    fn settled<'a>(&self, mut desk: MutexGuard<'a, Desk>) -> MutexGuard<'a, Desk> {
        if let Some((pod, decision, at)) = desk.unsettled.take() {
            self.journal.lock().decided(&desk.engine, &pod, &decision, self.dry_run, at);
            desk.engine.commit(&pod, &decision.outcome, at);
            desk.engine.resolve(decision.outcome.node().map(|name| name.as_str()));
        }
        desk
    }

    /// Does now what [`Self::filter`] left, so that the next request does not have to.
    pub fn settle(&self) {
        drop(self.desk.try_lock().map(|desk| self.settled(desk)));
    }

    /// Keeps the journal in step with a pod that the watch reports.
    fn follow(&self, engine: &mut Engine, pod: &Pod, now: Time) {
        if !self.is_ready() {
            return;
        }
        let known = engine.cluster().pod_by_uid(&pod.uid);
        match &pod.node {
            Some(node) if known.is_none_or(|known| known.node.is_none()) => {
                self.journal.lock().landed(pod, node, known.is_some());
            }
            // No scheduler may be asking a watch-only install, so it asks itself.
            None if self.dry_run && known.is_none() => {
                engine.catch_up(usize::MAX);
                let decision = engine.conclude(pod, engine.survey(pod), || false, now);
                self.journal.lock().decided(engine, pod, &decision, true, now);
            }
            _ => {}
        }
    }

    fn stands_aside(&self) -> bool {
        !self.is_ready() || self.is_paused()
    }

    pub fn filter(&self, pod: Pod, names: &[&str]) -> Advice {
        let now = self.now();
        self.calls.lock().filtered(now);
        if self.stands_aside() {
            return Advice::pass_all(names.len());
        }
        let mut desk = self.lock_for_request();
        let decision = desk.engine.decide(&pod, names.iter().copied(), now);
        let advice =
            if self.dry_run { Advice::pass_all(names.len()) } else { Advice::of(&decision) };
        desk.unsettled = Some((pod, decision, now));
        advice
    }

    /// A score for each node, in order.
    pub fn prioritize(&self, pod: &Pod, names: &[&str]) -> Vec<u8> {
        self.calls.lock().prioritize += 1;
        if self.stands_aside() || self.dry_run {
            return vec![0; names.len()];
        }
        self.lock_for_request().engine.prioritize(pod, names.iter().copied(), self.now())
    }

    /// Whether to keep each candidate, in order.
    pub fn preempt(&self, pod: &Pod, candidates: &[Victims<'_>]) -> Vec<bool> {
        self.calls.lock().preempt += 1;
        if self.stands_aside() || self.dry_run {
            return vec![true; candidates.len()];
        }
        let engine = self.lock().clone();
        engine.preempt(pod, candidates, self.now())
    }

    /// An up-to-date copy to read at leisure. Keep it briefly: while it lives, whatever changes is held twice.
    pub fn engine(&self) -> Engine {
        let mut engine = self.lock().clone();
        engine.apply(Event::Tick, self.now());
        engine
    }

    /// Reads something small under the lock.
    pub fn peek<T>(&self, read: impl FnOnce(&Engine) -> T) -> T {
        read(&self.lock())
    }

    pub fn view(&self) -> View {
        let engine = self.engine();
        let entries = self.journal.lock().entries();
        View::live(engine, self.classifier.lock().clone(), entries, self.health())
    }

    /// Leaves an Event, a count and an entry for `why`.
    pub fn record(&self, action: Action) {
        self.journal.lock().acted(action);
    }

    pub fn set_growth(&self, growth: Vec<Growth>) {
        self.lock().set_growth(growth);
    }

    pub(crate) fn set_can_wake(&self, can_wake: bool) {
        self.lock().set_can_wake(can_wake);
    }

    /// Whether the model follows the cluster, which it does not while a watch is down.
    pub fn is_current(&self) -> bool {
        self.monitor.watches_work()
    }

    pub fn set_rules(&self, rules: Arc<Rules>) {
        if !Arc::ptr_eq(&rules, &self.rules.borrow()) {
            self.lock().set_rules(rules.clone());
            self.rules.send_replace(rules);
            self.feed(Vec::new());
        }
    }

    pub fn rules(&self) -> watch::Receiver<Arc<Rules>> {
        self.rules.subscribe()
    }

    /// Says whether it differs from the one in force.
    pub fn set_classifier(&self, classifier: Classifier) -> bool {
        let mut in_force = self.classifier.lock();
        let differs = in_force.text != classifier.text;
        if differs {
            self.models.send_replace(classifier.model.clone());
            *in_force = classifier;
        }
        differs
    }

    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    pub fn model(&self) -> Arc<Model> {
        self.models.borrow().clone()
    }

    pub fn models(&self) -> watch::Receiver<Arc<Model>> {
        self.models.subscribe()
    }

    /// Whether some policy is not in force as it is written.
    pub fn has_policy_faults(&self) -> bool {
        !self.policy_faults.lock().is_empty()
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    /// Until this is called, every node passes.
    pub fn set_ready(&self) {
        self.feed(Vec::new());
        self.ready.store(true, Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.ready.load(Relaxed)
    }

    /// While paused, every node passes and no pod is held.
    pub fn set_paused(&self, paused: bool) {
        self.paused.store(paused, Relaxed);
    }

    pub fn is_paused(&self) -> bool {
        self.paused.load(Relaxed)
    }

    /// Whether this process holds the Lease. It is only reported.
    pub fn set_leader(&self, leader: bool) {
        self.leader.store(leader, Relaxed);
    }

    pub fn is_leader(&self) -> bool {
        self.leader.load(Relaxed)
    }
}

impl Sink for Live {
    fn feed(&self, events: Vec<Event>) {
        self.feed(events);
    }

    fn feed_part(&self, events: Vec<Event>) {
        // A request recomputes the changed nodes that it names, so they must not pile up.
        let is_behind = |engine: &Engine| self.is_ready() && engine.cluster().has_changed_nodes();
        let mut events = events.into_iter();
        while events.len() > 0 {
            let now = self.now();
            let mut has_work = self.briefly(|engine| {
                for event in events.by_ref().take(EVENTS_PER_LOCK) {
                    if let Event::Pod(pod) = &event {
                        self.follow(engine, pod, now);
                    }
                    engine.stage(event, now);
                }
                is_behind(engine)
            });
            while has_work {
                has_work =
                    self.briefly(|engine| !engine.catch_up(NODES_PER_LOCK) && is_behind(engine));
            }
        }
    }

    fn cluster(&self) -> Cluster {
        self.peek(|engine| engine.cluster().clone())
    }

    fn is_being_read(&self) -> bool {
        self.peek(|engine| engine.cluster().is_shared())
    }
}

#[cfg(test)]
mod tests {
    use stowage_cluster::fixtures::{GIB, node, pod};

    use super::*;

    #[test]
    fn a_decision_that_nobody_settled_is_booked_and_recorded_for_whoever_comes_next() {
        let live = Live::new(Classifier::default(), Arc::new(|| Time(0)), false);
        live.feed(["a", "b"].map(|name| node(name, 8.0, 32.0 * GIB).into()).into());
        live.set_ready();
        let passed = |name| live.filter(pod(name, 5.0, GIB), &["a", "b"]).passed.len();
        assert_eq!([passed("first"), passed("second")], [2, 1]);
        assert_eq!(live.status().tally.decisions["placed"], 2);
    }
}
