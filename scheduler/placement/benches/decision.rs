//! The time of one decision: `Engine::filter`, with its look-ups of names and its booking.

use std::{
    hint::black_box,
    sync::Arc,
    time::{Duration, Instant},
};

use stowage_api::{Time, keys};
use stowage_cluster::{
    Event, PerDimension, Pod, Usage,
    fixtures::{GIB, measured, node, pod},
};
use stowage_model::{Mode, PodType};
use stowage_placement::Engine;
use stowage_policy::{Rules, Source};

/// As in the server.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const NOW: Time = Time(1_700_000_000_000);
const PODS_PER_NODE: usize = 30;
const ROUNDS: usize = 41;
const CALLS_PER_ROUND: u32 = 50;

fn replica(name: &str, workload: usize) -> Pod {
    pod(name, 0.2, 0.5 * GIB)
        .owned_by("Deployment", &format!("app-{workload}"))
        .of_type(PodType::Web, Mode::Production)
}

/// Nodes in three zones at varied load, with workloads of ten replicas that have an hour of history.
fn cluster(nodes: usize) -> (Engine, Vec<String>) {
    let mut engine = Engine::default();
    let names: Vec<_> = (0..nodes)
        .map(|n| format!("ip-10-{}-{}-17.eu-west-1.compute.internal", n / 250, n % 250))
        .collect();
    let part = |n: usize, step: usize| (n * step % 101) as f64 / 120.0;
    for (n, name) in names.iter().enumerate() {
        let info = node(name, 32.0, 128.0 * GIB).with_label(keys::ZONE, ["a", "b", "c"][n % 3]);
        engine.stage(info.into(), NOW);
        engine.stage(
            measured(
                name,
                PerDimension::from_fn(|d| Some(part(n, [37, 53, 11, 71][d as usize]))),
                NOW,
            ),
            NOW,
        );
    }
    for n in 0..nodes * PODS_PER_NODE {
        let name = format!("pod-{n}");
        engine
            .stage(Event::Pod(replica(&name, n / 10).running_on(&names[n % nodes], Time(0))), NOW);
        for minutes in (0..12).rev().map(|step| step * 5).filter(|_| n % 10 == 0) {
            let usage = Usage {
                at: NOW - Duration::from_secs(minutes * 60),
                amounts: PerDimension::from_fn(|d| {
                    Some(part(n, 7) as f32 * [1.0, 1e9, 1e7, 1e7][d as usize])
                }),
            };
            engine.stage(
                Event::PodMeasured {
                    namespace: "default".into(),
                    name: name.as_str().into(),
                    usage,
                },
                NOW,
            );
        }
    }
    engine.catch_up(usize::MAX);
    (engine, names)
}

/// Rules that all differ, and that refuse no node, so that each leaves as much work as it can.
fn rules(count: usize, rule: impl Fn(usize) -> String) -> Arc<Rules> {
    let rules: Vec<_> = (0..count).map(|n| format!("{{name: r{n}, {}}}", rule(n))).collect();
    let text = format!(
        "{{apiVersion: stowage.dev/v1alpha1, kind: Policy, metadata: {{name: p}}, spec: {{placement: [{}]}}}}",
        rules.join(",")
    );
    Arc::new(
        Rules::compile(&[Source { origin: "bench".into(), text }], &[])
            .expect("the rules are valid"),
    )
}

/// In microseconds. The first calls warm the caches.
fn time(engine: &mut Engine, names: &[String]) -> f64 {
    let pod = replica("new", 1);
    let mut calls = |count| {
        let started = Instant::now();
        for _ in 0..count {
            black_box(engine.filter(black_box(&pod), names.iter().map(String::as_str), NOW));
        }
        started.elapsed() / count
    };
    calls(5);
    calls(CALLS_PER_ROUND).as_secs_f64() * 1e6
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Each set of rules takes turns with the built-in ones alone, so that a drift of the machine hits both.
fn main() {
    let (mut plain, names) = cluster(5000);
    let require = |n| format!("require: node.cpu.utilization < {}.0", n + 2);
    let prefer = |n| format!("prefer: {{highest: node.memory.free + {n}.0, weight: 1}}");
    let on_pod = |n| format!("match: pod.type == 'web', require: pod.demand.cpu < {}.0", n + 2);
    println!(
        "| rules | candidates | µs without | µs with | added |
|---|--:|--:|--:|--:|"
    );
    for (name, rules) in [
        ("50 pod requires", rules(50, on_pod)),
        ("50 node requires", rules(50, require)),
        ("50 node prefers", rules(50, prefer)),
        ("25 of each", rules(50, |n| if n % 2 == 0 { require(n) } else { prefer(n) })),
        ("1 require on both", rules(1, |_| "require: pod.demand.cpu < node.cpu.capacity".into())),
    ] {
        let mut ruled = plain.clone();
        ruled.set_rules(rules);
        for candidates in [500, 5000] {
            let offer = &names[..candidates];
            let round = |_| (time(&mut plain, offer), time(&mut ruled, offer));
            let (without, with): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
            let ratio = median(with.iter().zip(&without).map(|(with, base)| with / base).collect());
            let (without, with, added) = (median(without), median(with), (ratio - 1.0) * 100.0);
            println!("| {name} | {candidates} | {without:.1} | {with:.1} | {added:+.0}% |");
        }
    }
}
