use std::{sync::Arc, time::Duration};

use proptest::{prelude::*, test_runner::RngSeed};
use stowage_cluster::{
    Event, Usage,
    fixtures::{self, GIB},
};

use super::*;
use crate::Engine;

const HOUR: i64 = 3_600_000;
/// Six in the morning, after two days.
const DAWN: Time = Time(54 * HOUR);

fn learned(cores: impl Fn(usize) -> f32) -> History {
    let mut history = History::default();
    for at in (0..=DAWN.0).step_by(300_000).map(Time) {
        let cpu = Some(cores(hour_of(at - Duration::from_secs(1))));
        history.record(&Usage { at, amounts: PerDimension { cpu, ..Default::default() } });
    }
    history
}

fn busy_in(hours: Range<usize>) -> History {
    learned(|hour| if hours.contains(&hour) { 4.0 } else { 0.2 })
}

/// A waiting pod of a workload with this history.
fn replica(engine: &mut Engine, name: &str, history: History) -> Pod {
    let pod = fixtures::pod(name, 1.0, GIB).owned_by("CronJob", name);
    let event = Event::History { workload: pod.workload().clone(), history: Arc::new(history) };
    engine.apply(event, DAWN);
    pod
}

/// A node of 8 cores with one pod, and its measured CPU.
fn add_node(engine: &mut Engine, name: &str, pod: Pod, cpu: f64) {
    engine.apply(fixtures::node(name, 8.0, 64.0 * GIB).into(), DAWN);
    engine.apply(Event::Pod(pod.running_on(name, DAWN - Duration::from_secs(600))), DAWN);
    engine.apply(fixtures::measured(name, fixtures::shares(cpu, 0.1), DAWN), DAWN);
}

fn with_nodes(nodes: [(&str, History, f64); 2]) -> Engine {
    let mut engine = Engine::default();
    for (name, history, cpu) in nodes {
        let pod = replica(&mut engine, name, history);
        add_node(&mut engine, name, pod, cpu);
    }
    engine
}

fn choice(engine: &Engine, pod: &Pod) -> String {
    engine.name_of(engine.survey(pod).best().unwrap()).unwrap().into()
}

#[test]
fn workloads_that_peak_together_are_kept_apart() {
    let mut engine =
        with_nodes([("noon", busy_in(10..14), 0.03), ("night", busy_in(20..24), 0.03)]);
    for (name, hours, want) in [("lunch", 10..14, "night"), ("backup", 20..24, "noon")] {
        let pod = replica(&mut engine, name, busy_in(hours));
        assert_eq!(choice(&engine, &pod), want);
    }
}

#[test]
fn a_node_that_is_idle_now_loses_to_a_steady_one_if_its_pods_surge() {
    let engine = with_nodes([("lull", busy_in(10..18), 0.03), ("steady", learned(|_| 1.6), 0.2)]);
    let pod = fixtures::pod("new", 1.0, GIB);
    assert_eq!(choice(&engine, &pod), "steady");

    let mut ranking = engine.survey(&pod);
    ranking.sort();
    let reasons = |place: usize| {
        let figures = engine.figures(&ranking, &ranking.verdicts[place], &ranking.verdicts[0]);
        figures.unwrap().reasons(&ranking.demand, DAWN).join("; ")
    };
    assert!(reasons(1).contains("its pods usually take cpu to 50% around 17:00 UTC"));
    assert!(!reasons(0).contains("usually"));
}

#[test]
fn a_short_job_minds_only_the_hours_that_it_will_run_in() {
    let mut engine = with_nodes([("soon", busy_in(7..9), 0.03), ("later", busy_in(12..20), 0.03)]);
    let mut history = learned(|_| 1.0);
    let server = replica(&mut engine, "server", history.clone());
    history.record_run(Duration::from_secs(2 * 3600), DAWN);
    let job = replica(&mut engine, "job", history);
    assert_eq!([choice(&engine, &server), choice(&engine, &job)], ["soon", "later"]);
}

#[test]
fn a_running_job_counts_until_it_should_end_and_all_day_once_it_is_overdue() {
    let mut history = History::default();
    history.record_run(Duration::from_secs(3 * 3600), DAWN);
    let hours =
        |age: i64| hours_left(&history, Some(Time(23 * HOUR - age * HOUR)), Time(23 * HOUR));
    assert_eq!([hours(1), hours(4), hours(7)], [Some(23..26), Some(23..24), None]);
}

#[test]
fn measured_load_outweighs_requests_and_limits_decide_between_equals() {
    let sized = |name: &str, request: f64, limit: f64| {
        fixtures::pod(name, request, GIB).with_shape(|shape| shape.limits.cpu = Some(limit))
    };
    for (busy, want) in [(0.3, "reserved"), (0.1, "plain")] {
        let mut engine = Engine::default();
        add_node(&mut engine, "reserved", sized("a", 7.0, 14.0), 0.1);
        add_node(&mut engine, "plain", sized("b", 0.5, 0.5), busy);
        assert_eq!(choice(&engine, &sized("new", 0.5, 1.0)), want);
    }
}

#[test]
fn packing_passes_over_a_node_that_would_overflow_later_in_the_day() {
    let mut engine = with_nodes([("noon", busy_in(10..14), 0.2), ("flat", learned(|_| 0.8), 0.1)]);
    let ceilings = engine.rules().ceilings;
    for (cores, want) in [(0.5, "noon"), (2.0, "flat")] {
        let pod = replica(&mut engine, &format!("uses-{cores}"), learned(|_| cores));
        let cluster = engine.cluster();
        let id = |name: &str| cluster.node_id(name).unwrap();
        let row = |name: &str| engine.board.row(id(name)).unwrap();
        let risk = Risk::new(
            &pod,
            cluster,
            &cluster.demand(&pod),
            row("noon").per_unit.map(|it| f64::from(*it)),
        );
        let cost =
            |name: &str| risk.emptiness(row(name), engine.board.outlook(id(name)), &ceilings);
        assert_eq!(if cost("noon") < cost("flat") { "noon" } else { "flat" }, want);
    }
}

#[test]
fn an_absurd_peak_leaves_every_cost_finite() {
    let wild = || learned(|hour| if hour == 12 { 1e14 } else { 0.0 });
    let mut engine = with_nodes([("wild", wild(), 0.0), ("calm", learned(|_| 0.0), 0.0)]);
    let pod = replica(&mut engine, "quiet", learned(|_| 0.1));
    assert!(engine.survey(&pod).verdicts.iter().all(|verdict| verdict.cost.is_finite()));
    assert_eq!(choice(&engine, &pod), "calm");
}

/// Busy for some hours from some hour on, with so many cores.
fn rhythm() -> impl Strategy<Value = History> {
    (0..24_usize, 0..24_usize, 0.0..6.0_f32).prop_map(|(first, hours, cores)| {
        learned(|hour| if (hour + 24 - first) % 24 < hours { cores } else { cores / 5.0 })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn weighing_only_the_contenders_changes_no_leader(
        nodes in prop::collection::vec((rhythm(), 0.0..0.7), 1..30),
        mut own in prop::option::of(rhythm()).prop_map(Option::unwrap_or_default),
        run_hours in prop::option::of(0..30_u64),
    ) {
        let mut engine = Engine::default();
        for (number, (history, cpu)) in nodes.into_iter().enumerate() {
            let name = format!("n{number}");
            let pod = replica(&mut engine, &name, history);
            add_node(&mut engine, &name, pod, cpu);
        }
        if let Some(hours) = run_hours {
            own.record_run(Duration::from_secs(hours * 3600), DAWN);
        }
        let pod = replica(&mut engine, "new", own);
        let nodes: Vec<_> = engine.cluster().nodes().map(|(id, _)| Some(id)).collect();
        let (whole, quick) = (engine.rank(&pod, &nodes), engine.rank_leaders(&pod, &nodes));
        let leaders = |ranking: &crate::Ranking| {
            Vec::from_iter(ranking.leaders.iter().map(|verdict| (verdict.node, verdict.cost)))
        };
        prop_assert_eq!(leaders(&quick), leaders(&whole));
        prop_assert!(quick.verdicts.iter().zip(&whole.verdicts).all(|(a, b)| a.cost <= b.cost));
    }
}
