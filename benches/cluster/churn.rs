//! An hour of rollouts and jobs on a simulated clock, through the same `Live` that `serve` runs.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
};

use stowage_api::{self as api, Time};
use stowage_cluster::{
    Event, PerDimension, Usage,
    fixtures::{GIB, measured, node, shares},
};
use stowage_live::{Classifier, Live};
use stowage_objects::PodEvents;

use crate::{
    measure::{header, memory, row},
    objects::{node_name, replica},
};

const NODES: usize = 1000;
const RESIDENTS: usize = 30_000;
const WORKLOADS: usize = 6000;
const PODS_PER_SECOND: usize = 100;

pub(crate) fn run() {
    let clock = Arc::new(AtomicI64::new(1_700_000_000_000));
    let hands = clock.clone();
    let live = Live::new(Classifier::default(), Arc::new(move || Time(hands.load(Relaxed))), false);
    let mut names = VecDeque::from_iter((0..NODES).map(node_name));
    live.feed(names.iter().map(|name| node(name, 32.0, 128.0 * GIB).into()).collect());
    live.set_ready();
    let templates: Vec<api::Pod> = (0..WORKLOADS)
        .map(|n| serde_json::from_value(replica("template", n).json()).unwrap())
        .collect();
    let (model, mut events, mut residents) = (live.model(), PodEvents::default(), VecDeque::new());

    header(&["simulated minutes", "pods placed", "resident MiB"]);
    for second in 1..=3600 {
        clock.fetch_add(1000, Relaxed);
        live.feed(vec![Event::Tick]);
        for n in (second - 1) * PODS_PER_SECOND..second * PODS_PER_SECOND {
            let mut object = templates[n % WORKLOADS].clone();
            (object.metadata.name, object.metadata.uid) =
                (format!("pod-{n}").into(), format!("{n:036}").into());
            // Each generation of a workload has a label of its own, as a rollout gives it.
            object.metadata.labels.insert("generation", (n / RESIDENTS).to_string());
            let Event::Pod(pod) = events.applied(&object, &model) else { unreachable!() };
            let offered: Vec<_> =
                names.iter().cycle().skip(n * 100 % NODES).take(100).map(String::as_str).collect();
            let chosen = offered[live.filter(pod.clone(), &offered).passed[0] as usize];
            residents.push_back((pod.name.clone(), pod.uid.clone()));
            live.feed(vec![Event::Pod(pod.running_on(chosen, live.now()))]);
        }
        let leaving = residents.drain(..residents.len().saturating_sub(RESIDENTS));
        live.feed(leaving.map(|(_, uid)| Event::PodGone { uid, finished: None }).collect());
        if second % 15 == 0 {
            let gone = names.pop_front().unwrap();
            names.push_back(node_name(NODES + second));
            live.feed(vec![
                Event::NodeGone { name: gone.into() },
                node(&names[NODES - 1], 32.0, 128.0 * GIB).into(),
            ]);
            live.feed(
                names.iter().map(|name| measured(name, shares(0.3, 0.3), live.now())).collect(),
            );
            let usage = Usage {
                at: live.now(),
                amounts: PerDimension::from_fn(|d| Some([0.1, 2e8, 1e6, 1e6][d as usize])),
            };
            live.feed(
                residents
                    .iter()
                    .map(|(name, _)| Event::PodMeasured {
                        namespace: "default".into(),
                        name: name.clone(),
                        usage,
                    })
                    .collect(),
            );
        }
        if second % 600 == 0 {
            row(&[
                (second / 60).to_string(),
                (second * PODS_PER_SECOND).to_string(),
                format!("{:.1}", memory(std::process::id())[0]),
            ]);
        }
    }
}
