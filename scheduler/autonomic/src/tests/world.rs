//! A small cluster with its controllers, in which plans are carried out without any I/O.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::{Value, json};
use stowage_api::{Text, Time};
use stowage_cluster::{
    Event, NodeInfo, Phase, Pod, Usage,
    fixtures::{self, GIB},
};
use stowage_live::{Action, ActionResult};
use stowage_placement::{Engine, Feasibility, Outcome as Placed};
use stowage_policy::{Rules, Source};

use crate::{
    ACTIONS,
    ledger::{Ledger, restore, store},
    plan::{Deed, Facts, Outcome, Planner, Settings},
};

pub(super) const WORKERS: &str =
    "/apis/cluster.x-k8s.io/v1beta2/namespaces/default/machinedeployments/workers";
pub(super) const CORES: f64 = 8.0;
const BOOT: Duration = Duration::from_secs(40);

/// A Deployment.
#[derive(Clone)]
pub(super) struct App {
    pub replicas: u32,
    pub template: Pod,
    /// What each replica really uses.
    pub cores: f64,
    pub bytes: f64,
}

/// What goes wrong in one round.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    None,
    /// The process dies with the ledger stored and nothing done.
    DiesBeforeActing,
    /// It dies with everything done, and does not learn so.
    DiesAfterActing,
    Refused,
    /// The deeds happen, and their answers are lost.
    AnswersLost,
    /// Replicas cannot be set, and all else can.
    CannotScale,
}

pub(super) struct World {
    pub engine: Engine,
    pub now: Time,
    pub step: Duration,
    pub apps: BTreeMap<String, App>,
    /// By node, the cores that something other than pods uses.
    pub background: BTreeMap<Text, f64>,
    /// Objects by path, beside those that the world makes itself.
    pub objects: BTreeMap<String, Value>,
    /// Of the MachineDeployment `workers`.
    pub replicas: u32,
    pub delivers: bool,
    pub measures_nodes: bool,
    pub measures_pods: bool,
    pub starts_pods: bool,
    pub planner: Planner,
    pub deeds: Vec<(Time, Deed)>,
    pub reports: Vec<Action>,
    /// As it is stored.
    pub ledger: String,
    booting: Vec<Time>,
    /// The Machine that is marked to go first.
    pub doomed: Option<Text>,
    made: u32,
}

pub(super) fn rules(spec: &str) -> Result<Rules, String> {
    let spec = spec.replace('\n', "\n  ");
    let text = format!(
        "apiVersion: stowage.dev/v1alpha1\nkind: Policy\nmetadata: {{name: test}}\nspec:\n  {spec}"
    );
    Rules::compile(&[Source { origin: "test".into(), text }], ACTIONS)
        .map_err(|problems| problems.to_string())
}

fn planner() -> Planner {
    let mut planner = Planner::default();
    planner.settings =
        Settings { namespace: "stowage".into(), policies_whole: true, ..Settings::default() };
    planner
}

impl World {
    /// The nodes are `n1`, `n2` and so on, all of the MachineDeployment.
    pub(super) fn new(nodes: u32, spec: &str) -> Self {
        let mut world = Self {
            engine: Engine::default(),
            now: Time(1_800_000_000_000),
            step: Duration::from_secs(5),
            apps: BTreeMap::new(),
            background: BTreeMap::new(),
            objects: BTreeMap::new(),
            replicas: nodes,
            delivers: true,
            measures_nodes: true,
            measures_pods: true,
            starts_pods: true,
            planner: planner(),
            deeds: Vec::new(),
            reports: Vec::new(),
            ledger: store(&Ledger::default()),
            booting: Vec::new(),
            doomed: None,
            made: 0,
        };
        (0..nodes).for_each(|_| world.join());
        world.now = world.now + Duration::from_secs(3600);
        world.set_policy(spec);
        world
    }

    pub(super) fn set_policy(&mut self, spec: &str) {
        self.engine.set_rules(Arc::new(rules(spec).unwrap()));
    }

    pub(super) fn apply(&mut self, event: impl Into<Event>) {
        self.engine.apply(event.into(), self.now);
    }

    pub(super) fn join(&mut self) {
        self.made += 1;
        let name = format!("n{}", self.made);
        let mut node = fixtures::node(&name, CORES, 32.0 * GIB).with_label("pool", "workers");
        node.annotations.insert("cluster.x-k8s.io/machine", name);
        self.apply(NodeInfo { created: self.now, ..node });
    }

    pub(super) fn node(&self, name: &str) -> NodeInfo {
        (*self.engine.cluster().node_named(name).unwrap().info).clone()
    }

    pub(super) fn change_node(&mut self, name: &str, change: impl FnOnce(&mut NodeInfo)) {
        let mut node = self.node(name);
        change(&mut node);
        self.apply(node);
    }

    /// Oldest first.
    pub(super) fn node_names(&self) -> Vec<Text> {
        let mut names: Vec<_> =
            self.engine.cluster().nodes().map(|(_, node)| node.name.clone()).collect();
        names.sort_by_key(|name| (name.len(), name.clone()));
        names
    }

    /// Its pods request `cores` and 1 GiB, and use those cores.
    pub(super) fn deploy(&mut self, name: &str, replicas: u32, cores: f64) -> &mut App {
        let template =
            fixtures::pod(name, cores, GIB).owned_by("Deployment", name).with_label("app", name);
        self.apps.entry(name.into()).or_insert(App { replicas, template, cores, bytes: GIB / 4.0 })
    }

    /// Starts all of a Deployment's pods on one node.
    pub(super) fn pin(&mut self, app: &str, node: &str) {
        for _ in self.pods_of(app).len() as u32..self.apps[app].replicas {
            let pod = self.new_pod(app).running_on(node, self.now - Duration::from_secs(600));
            self.apply(Event::Pod(pod));
        }
    }

    fn new_pod(&mut self, app: &str) -> Pod {
        self.made += 1;
        let name = Text::from(format!("{app}-{:04}", self.made));
        Pod { uid: name.clone(), name, since: self.now, ..self.apps[app].template.clone() }
    }

    pub(super) fn pods(&self) -> Vec<Pod> {
        let mut pods: Vec<_> = self.engine.cluster().pods().map(|pod| pod.pod.clone()).collect();
        pods.sort_by(|a, b| a.name.cmp(&b.name));
        pods
    }

    pub(super) fn pods_of(&self, app: &str) -> Vec<Pod> {
        self.pods().into_iter().filter(|pod| pod.workload().name == app).collect()
    }

    pub(super) fn count_on(&self, app: &str, node: &str) -> usize {
        self.pods_of(app).iter().filter(|pod| pod.node_name() == Some(node)).count()
    }

    pub(super) fn evictions(&self) -> usize {
        self.deeds.iter().filter(|(_, deed)| matches!(deed, Deed::Evict(_))).count()
    }

    pub(super) fn restart(&mut self) {
        self.planner = planner();
    }

    #[track_caller]
    pub(super) fn assert_said(&self, result: ActionResult, words: &str) {
        let found = self
            .reports
            .iter()
            .any(|report| report.result == result && report.message.contains(words));
        let said: Vec<_> =
            self.reports.iter().map(|report| (report.result, &report.message)).collect();
        assert!(found, "no {result:?} report has {words:?}: {said:?}");
    }

    pub(super) fn run(&mut self, seconds: u64) {
        (0..seconds / self.step.as_secs()).for_each(|_| self.tick(Fault::None));
    }

    pub(super) fn tick(&mut self, fault: Fault) {
        self.now = self.now + self.step;
        self.run_controllers();
        self.measure();
        self.apply(Event::Tick);
        self.schedule();
        self.round(fault);
    }

    fn remove(&mut self, uid: &Text) {
        self.apply(Event::PodGone { uid: uid.clone(), finished: None });
    }

    fn run_controllers(&mut self) {
        if self.node_names().len() as u32 > self.replicas
            && let Some(name) = self.doomed.take()
        {
            let pods = self.pods().into_iter().filter(|pod| pod.node_name() == Some(&name));
            pods.for_each(|pod| self.remove(&pod.uid));
            self.apply(Event::NodeGone { name });
        }
        let missing = (self.replicas as usize).saturating_sub(self.node_names().len());
        self.booting.resize(missing, self.now + BOOT);
        while self.delivers && self.booting.first().is_some_and(|due| *due <= self.now) {
            self.booting.remove(0);
            self.join();
        }
        for (name, app) in self.apps.clone() {
            let pods = self.pods_of(&name);
            pods.iter().skip(app.replicas as usize).for_each(|pod| self.remove(&pod.uid));
            for _ in pods.len() as u32..app.replicas {
                let pod = self.new_pod(&name);
                self.apply(Event::Pod(pod));
            }
        }
        let starts = self.starts_pods;
        for pod in self.pods().into_iter().filter(|pod| pod.phase == Phase::Bound && starts) {
            self.apply(Event::Pod(Pod {
                phase: Phase::Running,
                ready: true,
                since: self.now,
                ..pod
            }));
        }
    }

    fn measure(&mut self) {
        let mut used: BTreeMap<Text, (f64, f64)> = BTreeMap::new();
        for pod in self.pods().into_iter().filter(|pod| pod.phase == Phase::Running) {
            let Some((app, node)) = self.apps.get(&*pod.workload().name).zip(pod.node) else {
                continue;
            };
            let sum = used.entry(Text::clone(&node)).or_default();
            *sum = (sum.0 + app.cores, sum.1 + app.bytes);
            let amounts = fixtures::shares(app.cores, app.bytes)
                .map(|amount| amount.map(|amount| amount as f32));
            if self.measures_pods {
                let (namespace, usage) = ("default".into(), Usage { at: self.now, amounts });
                self.apply(Event::PodMeasured { namespace, name: pod.name, usage });
            }
        }
        let measures = self.measures_nodes;
        for name in self.node_names().into_iter().filter(|_| measures) {
            let (cores, bytes) = used.get(&name).copied().unwrap_or_default();
            let cores = cores + self.background.get(&name).copied().unwrap_or(0.0);
            let shares = fixtures::shares((cores / CORES).min(1.0), bytes / 32.0 / GIB);
            self.apply(fixtures::measured(&name, shares, self.now));
        }
    }

    fn schedule(&mut self) {
        for pod in self.pods().into_iter().filter(|pod| pod.node.is_none()) {
            let (cluster, mut open) = (self.engine.cluster(), self.node_names());
            let feasibility = Feasibility::new(cluster, &pod);
            open.retain(|name| feasibility.obstacle(cluster.node_named(name).unwrap()).is_none());
            let outcome = self.engine.filter(&pod, open.iter().map(Text::as_str), self.now).outcome;
            let since = if pod.phase == Phase::Queued { self.now } else { pod.since };
            let judged = match outcome {
                Placed::NoNode => Pod { phase: Phase::Unschedulable, since, ..pod },
                Placed::Held(_) => Pod { phase: Phase::Refused, since, ..pod },
                _ => Pod {
                    node: outcome.node().or(open.first()).cloned().map(Into::into),
                    phase: Phase::Bound,
                    since: self.now,
                    ..pod
                },
            };
            self.apply(Event::Pod(judged));
        }
    }

    fn answer(&self, path: &str) -> Option<Value> {
        let app =
            self.apps.iter().find(|(name, _)| path.ends_with(&format!("/deployments/{name}")));
        let replicas =
            app.map(|(_, app)| app.replicas).or((path == WORKERS).then_some(self.replicas));
        let mut object = self.objects.get(path).cloned();
        if let Some(replicas) = replicas {
            object.get_or_insert_default()["spec"]["replicas"] = json!(replicas);
        }
        if let Some((_, name)) = path.split_once("/machines/") {
            let mark = (self.doomed.as_deref() == Some(name)).then_some("stowage");
            let annotations = json!({"cluster.x-k8s.io/delete-machine": mark.unwrap_or_default()});
            object.get_or_insert_default()["metadata"]["annotations"] = annotations;
        }
        object
    }

    fn round(&mut self, fault: Fault) {
        let (ledger, mut facts) = (restore(&self.ledger).unwrap(), Facts::default());
        self.planner.observe(&self.engine, &ledger);
        let mut plan = loop {
            let plan = self.planner.plan(&self.engine, &ledger, &facts, true);
            let wanted = facts.take_wanted();
            if wanted.is_empty() {
                break plan;
            }
            wanted.into_iter().for_each(|path| facts.learn(path.clone(), Ok(self.answer(&path))));
        };
        self.engine.set_growth(plan.growth.clone());
        self.ledger = store(&plan.ledger);
        self.planner.adopt(&mut plan);
        for step in plan.steps {
            let is_barred =
                |deed: &Deed| fault == Fault::CannotScale && matches!(deed, Deed::Scale { .. });
            if !matches!(fault, Fault::DiesBeforeActing | Fault::Refused) {
                let done = step.deeds.iter().take_while(|deed| !is_barred(deed));
                done.for_each(|deed| self.carry_out(deed));
            }
            let outcome = match fault {
                Fault::DiesBeforeActing | Fault::DiesAfterActing => continue,
                Fault::Refused if !step.deeds.is_empty() => Outcome::Failed("forbidden".into()),
                Fault::AnswersLost if !step.deeds.is_empty() => {
                    Outcome::Doubtful("no answer".into())
                }
                _ if step.deeds.iter().any(is_barred) => Outcome::Failed("forbidden".into()),
                _ => Outcome::Done,
            };
            plan.ledger.settle(&step, &outcome, self.now);
            self.ledger = store(&plan.ledger);
            self.reports.extend(self.planner.report(step, outcome));
        }
        if matches!(fault, Fault::DiesBeforeActing | Fault::DiesAfterActing) {
            self.restart();
        }
    }

    fn carry_out(&mut self, deed: &Deed) {
        self.deeds.push((self.now, deed.clone()));
        let last = |path: &str| path.rsplit('/').next().unwrap().to_owned();
        match deed {
            Deed::Evict(pod) => self.remove(&pod.uid),
            Deed::Resize(pod, container) => {
                let Some(pod) = self.engine.cluster().pod_by_uid(&pod.uid) else { return };
                self.apply(Event::Pod(pod.pod.clone().with_shape(|shape| {
                    let (sizes, new) = (&mut shape.containers[0].resources, &container.resources);
                    sizes.requests.merge(&new.requests, |_, new| new);
                    sizes.limits.merge(&new.limits, |_, new| new);
                    shape.requests = Default::default();
                    shape
                        .containers
                        .iter()
                        .for_each(|own| shape.requests.add(&own.resources.requests));
                })));
            }
            Deed::Scale { path, replicas, .. } if path == WORKERS => self.replicas = *replicas,
            Deed::Scale { path, replicas, .. } => {
                self.apps.get_mut(&last(path)).unwrap().replicas = *replicas
            }
            Deed::Mark { node, change, .. } => {
                self.change_node(node, |node| *node = change.applied_to(node))
            }
            Deed::Patch { path, patch } => {
                let mark = &patch["metadata"]["annotations"]["cluster.x-k8s.io/delete-machine"];
                self.doomed = mark.is_string().then(|| last(path).into());
            }
            Deed::Create { object, .. } if object["kind"] == "Pod" => {
                let mut object = object.clone();
                object["metadata"]["namespace"] = "stowage".into();
                object["metadata"]["uid"] = object["metadata"]["name"].clone();
                let pod = stowage_objects::pod(
                    &serde_json::from_value(object).unwrap(),
                    &stowage_model::Model::builtin(),
                );
                self.apply(Event::Pod(pod));
            }
            Deed::Delete { path } => self.remove(&last(path).into()),
            Deed::Create { .. } | Deed::Webhook { .. } => {}
        }
    }
}
