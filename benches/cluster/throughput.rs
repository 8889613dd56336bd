//! Pods a second through the real kube-scheduler, three ways, interleaved and repeated.

use std::time::{Duration, Instant};

use clap::ValueEnum;
use reqwest::{Method, Response};
use serde_json::{Value, json};

use crate::{
    do_nothing,
    measure::{cpu_time, header, median, row},
    objects::{replica, replica_set_name, sized_pod, workload_name},
    support::{Server, block_on, eventually, yaml_documents},
    world::{PODS, World, send_all},
};

/// The waiting pods belong to this many workloads, which have history.
const WORKLOADS: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, value_delimiter = ',', default_values_t = [100, 1000, 5000])]
    nodes: Vec<usize>,
    #[arg(long, value_delimiter = ',', default_value = "bare,replica-set,soft")]
    kinds: Vec<Kind>,
    /// For each run
    #[arg(long, default_value_t = 3000)]
    pods: usize,
    #[arg(long, default_value_t = 3)]
    rounds: usize,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Kind {
    Bare,
    ReplicaSet,
    /// ReplicaSet pods that prefer a node apart from their siblings, as many charts' do
    Soft,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Alone,
    DoNothing,
    Stowage,
}

const WAYS: [(Way, &str); 3] =
    [(Way::Alone, "none"), (Way::DoNothing, "does nothing"), (Way::Stowage, "Stowage")];

struct Run {
    pods_per_second: f64,
    /// Milliseconds for each pod: kube-scheduler, the extender, the API server.
    cpu: [f64; 3],
}

pub(crate) fn run(args: &Args) {
    header(&[
        "nodes",
        "pods",
        "extender",
        "pods a second",
        "to none",
        "to does nothing",
        "scheduler ms",
        "extender ms",
        "API server ms",
    ]);
    for &nodes in &args.nodes {
        let world = World::new(nodes, nodes);
        world.create(
            "/apis/apps/v1/namespaces/default/replicasets",
            (0..WORKLOADS).map(replica_set),
        );
        for &kind in &args.kinds {
            let mut runs: [Vec<Run>; 3] = Default::default();
            for turn in 0..args.rounds * WAYS.len() {
                // Each round starts with another of the three.
                let way = (turn + turn / WAYS.len()) % WAYS.len();
                runs[way].push(schedule(&world, WAYS[way].0, kind, args.pods));
            }
            for (own, (_, name)) in runs.iter().zip(WAYS) {
                let ratio = |base: &[Run]| {
                    median(
                        own.iter()
                            .zip(base)
                            .map(|(own, base)| own.pods_per_second / base.pods_per_second),
                    )
                };
                let mut cells = vec![
                    nodes.to_string(),
                    kind.to_possible_value().unwrap().get_name().into(),
                    name.into(),
                ];
                cells.push(format!("{:.0}", median(own.iter().map(|run| run.pods_per_second))));
                cells.extend(runs[..2].iter().map(|base| format!("{:.2}", ratio(base))));
                cells.extend((0..3).map(|process| {
                    format!("{:.2}", median(own.iter().map(|run| run.cpu[process])))
                }));
                row(&cells);
            }
        }
    }
}

fn selector(workload: usize) -> Value {
    json!({"matchLabels": {"app.kubernetes.io/name": workload_name(workload)}})
}

/// kube-scheduler spreads a ReplicaSet's pods only if the object exists.
fn replica_set(workload: usize) -> Value {
    let pod = replica("template", workload).json();
    let template = json!({"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]});
    json!({"metadata": {"name": replica_set_name(workload)}, "spec": {"selector": selector(workload), "template": template}})
}

fn waiting_pod(kind: Kind, n: usize) -> Value {
    let (name, workload) = (format!("waiting-{n}"), n % WORKLOADS);
    let apart = json!({"weight": 1, "podAffinityTerm": {"labelSelector": selector(workload), "topologyKey": "kubernetes.io/hostname"}});
    let pod = match kind {
        Kind::Bare => sized_pod(&name, workload),
        Kind::ReplicaSet => replica(&name, workload),
        Kind::Soft => replica(&name, workload).merge(json!({"spec": {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [apart]}}}})),
    };
    pod.label("bench", "waiting").json()
}

fn configuration(way: Way, extender: Option<&Server>) -> String {
    let mut config = json!({"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"});
    match extender {
        Some(server) if way == Way::Stowage => {
            config = yaml_documents(&server.scheduler_config()).remove(0)
        }
        Some(Server { url, .. }) => {
            config["extenders"] = json!([{"urlPrefix": url, "filterVerb": "filter", "prioritizeVerb": "prioritize", "weight": 1, "nodeCacheCapable": true}])
        }
        None => {}
    }
    // At its default of 50 requests a second, all three would be equally slow.
    config["clientConnection"] = json!({"qps": 10_000, "burst": 10_000});
    config.to_string()
}

/// The pods wait before the scheduler starts. The clock runs from the first tenth of bindings to the last.
fn schedule(world: &World, way: Way, kind: Kind, pods: usize) -> Run {
    world.create(PODS, (0..pods).map(|n| waiting_pod(kind, n)));
    let extender = match way {
        Way::Alone => None,
        Way::DoNothing => Some(do_nothing::start()),
        Way::Stowage => Some(world.start_stowage()),
    };
    // It happens once, at the start, and is no part of the cost of a pod.
    if let Some(stowage) = extender.as_ref().filter(|_| way == Way::Stowage) {
        eventually("the backfill has ended", || stowage.log().contains("backfilled history"));
    }
    let mut bindings = Bindings::watch(world);
    let scheduler = world.plane.start_scheduler(&configuration(way, extender.as_ref()));
    let processes = [
        Some(scheduler.pid()),
        extender.as_ref().map(|server| server.pid()),
        Some(world.plane.api_server.pid()),
    ];
    let mut reach = |count| {
        (
            bindings.reach(world, count),
            Instant::now(),
            processes.map(|pid| pid.map(cpu_time).unwrap_or_default()),
        )
    };
    let ((first, started, before), (last, ended, after)) = (reach(pods / 10), reach(pods));

    if let Some(stowage) = extender.filter(|_| way == Way::Stowage) {
        let tally = stowage.get("/v1/status").json()["tally"].take();
        assert!(
            tally["decisions"]["placed"].as_u64() >= Some(pods as u64),
            "Stowage did not place every pod: {tally}"
        );
        eprintln!(
            "{kind:?}: {} of {pods} pods were bound elsewhere than Stowage chose",
            tally["boundElsewhere"]
        );
    }
    drop((scheduler, bindings));
    send_all((0..pods).map(|n| world.request(Method::DELETE, &format!("{PODS}/waiting-{n}"))));
    let timed = (last - first) as f64;
    Run {
        pods_per_second: timed / (ended - started).as_secs_f64(),
        cpu: [0, 1, 2].map(|n| (after[n] - before[n]).as_secs_f64() * 1e3 / timed),
    }
}

/// Counts the frames of a protobuf watch, which costs the API server next to nothing.
struct Bindings {
    watch: Response,
    unread: Vec<u8>,
    count: usize,
}

impl Bindings {
    fn watch(world: &World) -> Self {
        let query = [
            ("watch", "true"),
            ("resourceVersion", "0"),
            ("labelSelector", "bench=waiting"),
            ("fieldSelector", "spec.nodeName!="),
        ];
        let request =
            world.request(Method::GET, PODS).query(&query).timeout(Duration::from_secs(600));
        Self {
            watch: block_on(async { request.send().await }).unwrap(),
            unread: Vec::new(),
            count: 0,
        }
    }

    /// Gives the count, which may have gone past the one that was wanted.
    fn reach(&mut self, world: &World, wanted: usize) -> usize {
        while self.count < wanted {
            match block_on(self.watch.chunk()).unwrap() {
                Some(bytes) => self.unread.extend(bytes),
                // The API server drops a watch that falls behind. A new one starts with the pods bound so far.
                None => *self = Self::watch(world),
            }
            let whole_frame = |unread: &[u8]| {
                Some(4 + u32::from_be_bytes(*unread.first_chunk()?) as usize)
                    .filter(|length| *length <= unread.len())
            };
            while let Some(length) = whole_frame(&self.unread) {
                self.unread.drain(..length);
                self.count += 1;
            }
        }
        self.count
    }
}
