//! Stowage itself: the engine that `serve` runs, fed the events that the observer would send.

use std::time::Duration;

use stowage_api::Time;
use stowage_cluster::{Event, Level, NodeSample, PerDimension, Pod, Sample, Source, Usage};
use stowage_placement::{Engine, HoldCause, Outcome};

use super::{Choice, Machine, Placer};
use crate::{Scenario, trace::Use};

/// How long a pod that is held for a node outside the sample waits for its next try.
const RETRY: Duration = Duration::from_secs(5);

pub(super) struct Stowage {
    engine: Engine,
    history: bool,
    recorded: PerDimension<bool>,
    now: Time,
    /// By the pod that is being placed.
    waited: Duration,
}

impl Stowage {
    pub(super) fn new(scenario: &Scenario, start: Time) -> Self {
        let mut engine = Engine::new(Default::default(), scenario.rules.clone());
        scenario.nodes.iter().for_each(|node| engine.stage(Event::Node(node.clone()), start));
        let (history, recorded) = (scenario.history, PerDimension::default());
        Self { engine, history, recorded, now: start, waited: Duration::ZERO }
    }
}

impl Placer for Stowage {
    fn begin(&mut self, machines: &[Machine], now: Time) {
        self.now = now;
        for Machine { info, measured, .. } in machines {
            self.recorded = measured.map(Option::is_some);
            let sample = |amount: f64| Sample { level: Level::Amount(amount), at: now };
            let sample = NodeSample { samples: measured.map(|a| a.map(sample)), nic_speed: None };
            let (name, source) = (info.name.clone(), Source::Simulation);
            self.engine.stage(Event::NodeMeasured { name, source, sample }, now);
        }
        self.engine.stage(Event::Tick, now);
    }

    fn choose(&mut self, pod: &Pod, machines: &[Machine], offered: &[usize]) -> Choice {
        self.engine.stage(Event::Pod(pod.clone()), self.now);
        let name = |node: &usize| machines[*node].info.name.as_str();
        let waited = std::mem::take(&mut self.waited);
        let decision = self.engine.filter(pod, offered.iter().map(name), self.now + waited);
        match decision.outcome {
            Outcome::Placed(won) | Outcome::LeastBad(won) => offered
                .iter()
                .find(|node| name(node) == won)
                .map_or(Choice::Nowhere, |n| Choice::Node(*n)),
            Outcome::LeftToScheduler => {
                let passed = decision.passed.iter().map(|place| offered[*place as usize]);
                let best = passed.max_by_key(|node| super::rivals::stock(pod, &machines[*node]));
                best.map_or(Choice::Nowhere, Choice::Node)
            }
            Outcome::Held(HoldCause::Elsewhere) => {
                self.waited = waited + RETRY;
                Choice::Elsewhere
            }
            Outcome::Held(_) | Outcome::NoNode => {
                self.engine
                    .stage(Event::PodGone { uid: pod.uid.clone(), finished: None }, self.now);
                Choice::Nowhere
            }
        }
    }

    fn started(&mut self, pod: &Pod, _: usize) {
        self.engine.stage(Event::Pod(pod.clone()), self.now);
    }

    fn ended(&mut self, pod: &Pod, _: usize, has_finished: bool) {
        let finished = (has_finished && self.history).then_some(self.now);
        self.engine.stage(Event::PodGone { uid: pod.uid.clone(), finished }, self.now);
    }

    fn measured(&mut self, pod: &Pod, used: &Use, at: Time) {
        if self.history {
            let used = used.amounts();
            let amounts = PerDimension::from_fn(|d| self.recorded[d].then_some(used[d]));
            let (namespace, name) = (pod.namespace().into(), pod.name.clone());
            self.engine
                .stage(Event::PodMeasured { namespace, name, usage: Usage { at, amounts } }, at);
        }
    }
}
