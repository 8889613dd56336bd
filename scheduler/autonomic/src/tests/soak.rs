//! Random loads, faults and restarts, and then calm. The limits are checked from outside the plan.

use std::{collections::BTreeMap, time::Duration};

use proptest::{prelude::*, test_runner::RngSeed};
use stowage_api::Time;

use super::world::{CORES, Fault, World};
use crate::plan::Deed;

const POLICY: &str = "\
pools:
- {name: workers, nodeSelector: {pool: workers}, min: 3, max: 8, machineDeployment: {namespace: default, name: workers}}
reactions:
- {name: cool, of: node, when: node.cpu.utilization > 0.85, for: 1m, actions: [rebalance: {}]}
- {name: sick, of: node, when: node.diskPressure, for: 30s, actions: [drain: {}]}
- {name: grow, of: cluster, when: cluster.cpu.utilization > 0.6, for: 2m, actions: [addNodes: {pool: workers}]}
- {name: shrink, of: cluster, when: cluster.cpu.utilization < 0.5, for: 5m, actions: [removeNodes: {pool: workers}]}
- name: bigger
  of: workload
  when: workload.cpu.used > workload.cpu.requested
  actions: [resize: {cpu: workload.cpu.requested * 2.0, max: {cpu: 2}}]
- name: smaller
  of: workload
  when: workload.cpu.used < workload.cpu.requested * 0.3
  actions: [resize: {cpu: workload.cpu.requested / 2.0, min: {cpu: 100m}}]
- name: tell
  of: workload
  when: workload.cpu.used > 2.0
  actions: [webhook: {url: 'http://127.0.0.1/hook'}]";
const APPS: [&str; 4] = ["a", "b", "c", "d"];
const HOUR: u64 = 3600;

#[derive(Clone, Debug)]
enum Happening {
    Load(usize, f64),
    Replicas(usize, u32),
    Noise(usize, f64),
    Sick(usize, bool),
    Metrics(bool),
    Machines(bool),
    Kubelets(bool),
    Restart,
}

fn happening() -> impl Strategy<Value = Happening> {
    let works = || prop::bool::weighted(0.6);
    prop_oneof![
        4 => (0..APPS.len(), 0.05..3.0).prop_map(|(app, cores)| Happening::Load(app, cores)),
        4 => (0..APPS.len(), 1..8u32).prop_map(|(app, replicas)| Happening::Replicas(app, replicas)),
        2 => (0..8usize, 0.0..6.0).prop_map(|(node, cores)| Happening::Noise(node, cores)),
        2 => (0..8usize, any::<bool>()).prop_map(|(node, sick)| Happening::Sick(node, sick)),
        1 => works().prop_map(Happening::Metrics),
        1 => works().prop_map(Happening::Machines),
        1 => works().prop_map(Happening::Kubelets),
        1 => Just(Happening::Restart),
    ]
}

fn fault() -> impl Strategy<Value = Fault> {
    prop_oneof![
        16 => Just(Fault::None),
        1 => Just(Fault::DiesBeforeActing),
        1 => Just(Fault::DiesAfterActing),
        1 => Just(Fault::Refused),
        1 => Just(Fault::AnswersLost),
        1 => Just(Fault::CannotScale),
    ]
}

fn befall(world: &mut World, happening: Happening) {
    let names = world.node_names();
    let node = |index: usize| names[index % names.len()].clone();
    match happening {
        Happening::Load(app, cores) => world.apps.get_mut(APPS[app]).unwrap().cores = cores,
        Happening::Replicas(app, replicas) => {
            world.apps.get_mut(APPS[app]).unwrap().replicas = replicas
        }
        Happening::Noise(index, cores) => world.background.extend([(node(index), cores)]),
        Happening::Sick(index, sick) => world.change_node(&node(index), |node| {
            node.conditions = sick.then(|| "DiskPressure".into()).into_iter().collect();
        }),
        Happening::Metrics(works) => (world.measures_nodes, world.measures_pods) = (works, works),
        Happening::Machines(works) => world.delivers = works,
        Happening::Kubelets(works) => world.starts_pods = works,
        Happening::Restart => world.restart(),
    }
}

/// One round, with every limit checked after it.
fn tick(world: &mut World, fault: Fault) {
    let (before, earlier) = (world.pods(), world.deeds.len());
    world.tick(fault);
    let (cluster, new) = (world.engine.cluster(), &world.deeds[earlier..]);
    assert!((3..=8).contains(&world.replicas), "{} replicas", world.replicas);
    for (_, node) in cluster.nodes() {
        assert!(node.requested.cpu.unwrap_or(0.0) <= CORES + 1e-6, "{} is overbooked", node.name);
    }
    assert!(cluster.nodes().any(|(_, node)| !node.unschedulable), "every node is cordoned");

    for (_, deed) in new {
        match deed {
            Deed::Evict(evicted) => {
                let Some(pod) = before.iter().find(|pod| pod.uid == evicted.uid && pod.ready)
                else {
                    continue;
                };
                let siblings = world.pods_of(&pod.workload().name);
                assert!(
                    siblings.iter().all(|other| other.ready),
                    "{} went while another was down",
                    pod.name
                );
                assert!(
                    siblings.len() + 1 >= world.apps[&*pod.workload().name].replicas as usize,
                    "two went at once"
                );
                let source = cluster.node_named(pod.node_name().unwrap()).unwrap();
                assert!(
                    source.is_measured() || source.conditions.contains(&"DiskPressure".into()),
                    "{} went on unknown data",
                    pod.name
                );
            }
            Deed::Resize(_, container) => {
                assert_eq!(container.resources.requests.memory, None);
                let cores = container.resources.requests.cpu.unwrap();
                assert!((0.1 - 1e-9..=2.0 + 1e-9).contains(&cores), "{cores} cores");
            }
            Deed::Patch { path, .. } if world.doomed.is_some() => {
                let name = path.rsplit('/').next().unwrap();
                assert!(
                    cluster.node_named(name).unwrap().pods.is_empty(),
                    "{name} was removed with pods on it"
                );
            }
            _ => {}
        }
    }
}

fn check_rates(deeds: &[(Time, Deed)]) {
    let evictions: Vec<_> =
        deeds.iter().filter(|(_, deed)| matches!(deed, Deed::Evict(_))).collect();
    assert!(evictions.windows(11).all(|run| run[10].0.since(run[0].0) >= Duration::from_secs(60)));
    let mut last_call = BTreeMap::new();
    for (at, deed) in deeds {
        if let Deed::Webhook { body, .. } = deed
            && let Some(last) = last_call.insert(body["subject"].to_string(), *at)
        {
            assert!(
                at.since(last) >= Duration::from_secs(300),
                "a webhook was repeated in its cooldown"
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5),
        cases: std::env::var("PROPTEST_CASES").map_or(12, |cases| cases.parse().unwrap()),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn no_limit_is_exceeded_and_a_calm_cluster_comes_to_rest(
        story in prop::collection::vec((happening(), prop::collection::vec(fault(), 1..40)), 10..30),
    ) {
        let mut world = World::new(4, POLICY);
        APPS.iter().for_each(|app| world.deploy(app, 3, 0.5).cores = 0.4);
        for (happening, faults) in story {
            befall(&mut world, happening);
            faults.into_iter().for_each(|fault| tick(&mut world, fault));
        }

        // The load stays as it is, however bad, and the faults end.
        for cure in [Happening::Metrics(true), Happening::Machines(true), Happening::Kubelets(true)] {
            befall(&mut world, cure);
        }
        world.step = Duration::from_secs(30);
        let (calm, mut sizes) = (world.now, Vec::new());
        while world.now.since(calm).as_secs() < 5 * HOUR {
            tick(&mut world, Fault::None);
            sizes.push(world.replicas);
        }
        check_rates(&world.deeds);
        sizes.dedup();
        let rebounds = sizes.windows(3).filter(|run| run[1] < run[0] && run[1] < run[2]).count();
        prop_assert!(rebounds <= 1, "the pool went {sizes:?}");
        let is_late = |at: Time| at.since(calm).as_secs() > 3 * HOUR;
        let late = world.reports.iter().filter(|report| is_late(report.at) && report.action != "webhook");
        let late = late.filter(|report| report.result == stowage_live::ActionResult::Done);
        let late: Vec<_> = late.map(|report| format!("{} {}: {}", report.at, report.subject.name, report.message)).collect();
        prop_assert!(late.is_empty(), "still acting after three calm hours: {late:#?}");
    }
}
