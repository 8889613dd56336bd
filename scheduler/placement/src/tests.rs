use std::{sync::Arc, time::Duration};

use proptest::{prelude::*, test_runner::RngSeed};
use stowage_api::{Text, Time};
use stowage_cluster::{
    BOOKING_LIFE, Event, Pod,
    fixtures::{GIB, measured, node, pod, shares},
};
use stowage_policy::{Rules, Source};

use crate::*;

const NOW: Time = Time(1_700_000_000_000);

/// Nodes of 8 cores named `n0` and up, each at a CPU load or unmeasured.
fn engine_with(loads: &[Option<f64>]) -> (Engine, Vec<String>) {
    let mut engine = Engine::default();
    let names: Vec<_> = (0..loads.len()).map(|n| format!("n{n}")).collect();
    for (name, load) in names.iter().zip(loads) {
        engine.apply(node(name, 8.0, 32.0 * GIB).into(), NOW);
        load.iter().for_each(|cpu| engine.apply(measured(name, shares(*cpu, 0.1), NOW), NOW));
    }
    (engine, names)
}

fn enforce(engine: &mut Engine, placement: &str) {
    let text = format!(
        "{{apiVersion: stowage.dev/v1alpha1, kind: Policy, metadata: {{name: p}}, spec: {{placement: [{placement}]}}}}"
    );
    engine.set_rules(Arc::new(
        Rules::compile(&[Source { origin: "test".into(), text }], &[]).unwrap(),
    ));
}

fn filter(engine: &mut Engine, pod: &Pod, names: &[String], now: Time) -> Decision {
    engine.filter(pod, names.iter().map(String::as_str), now)
}

fn placed(node: &str) -> Outcome {
    Outcome::Placed(node.into())
}

fn pool(patience: Duration) -> Growth {
    let template = node("new", 8.0, 32.0 * GIB);
    Growth {
        pool: "workers".into(),
        patience,
        template,
        daemon_requests: Default::default(),
        daemon_demand: Default::default(),
        daemons: 0,
    }
}

#[test]
fn a_refused_sample_is_sent_round_again_but_only_for_a_while() {
    let (mut engine, names) = engine_with(&[Some(0.95), Some(0.9), Some(0.1)]);
    let pod = pod("p", 1.0, GIB);
    assert_eq!(
        filter(&mut engine, &pod, &names[..2], NOW).outcome,
        Outcome::Held(HoldCause::Elsewhere)
    );
    assert!(engine.holds().all(|hold| engine.is_worth_waking(hold, NOW)));
    assert_eq!(
        filter(&mut engine, &pod, &names[..2], NOW + RETRY_WINDOW).outcome,
        Outcome::LeastBad("n1".into())
    );
    assert_eq!(engine.holds().len(), 0);
}

#[test]
fn room_that_the_pod_could_never_be_scheduled_to_is_not_waited_for() {
    let (mut engine, names) = engine_with(&[Some(0.9), Some(0.1)]);
    let pinned = pod("p", 1.0, GIB)
        .with_constraints(|it| it.node_selector.insert("kubernetes.io/hostname", "n0"));
    assert_eq!(
        filter(&mut engine, &pinned, &names[..1], NOW).outcome,
        Outcome::LeastBad("n0".into())
    );
}

#[test]
fn a_pod_waits_for_a_pool_until_patience_ends_and_preempts_nothing_meanwhile() {
    let (mut engine, names) = engine_with(&[Some(0.9)]);
    let patience = Duration::from_secs(100);
    engine.set_growth(vec![pool(patience)]);
    let waiting = pod("p", 1.0, GIB);
    assert_eq!(
        filter(&mut engine, &waiting, &names, NOW).outcome,
        Outcome::Held(HoldCause::Pool("workers".into()))
    );
    assert_eq!(
        engine.clone().preempt(
            &waiting,
            &[Victims { node: "n0", uids: vec!["v"], budget_violations: 0 }],
            NOW
        ),
        [false]
    );
    assert!(
        engine.holds().all(|hold| !engine.is_worth_waking(hold, NOW)
            && engine.is_worth_waking(hold, NOW + patience))
    );
    assert_eq!(
        filter(&mut engine, &waiting, &names, NOW + patience).outcome,
        Outcome::LeastBad("n0".into())
    );
    // A new node would be over its ceiling too.
    assert_eq!(
        filter(&mut engine, &pod("huge", 7.5, GIB), &names, NOW).outcome,
        Outcome::LeastBad("n0".into())
    );
}

#[test]
fn a_booking_that_nothing_confirms_expires() {
    let (mut engine, names) = engine_with(&[Some(0.1), Some(0.2)]);
    assert_eq!(filter(&mut engine, &pod("first", 3.0, GIB), &names, NOW).outcome, placed("n0"));
    assert_eq!(engine.clone().explain(&pod("second", 1.0, GIB)).outcome, placed("n1"));
    engine.apply(Event::Tick, NOW + BOOKING_LIFE);
    assert_eq!(engine.explain(&pod("second", 1.0, GIB)).outcome, placed("n0"));
}

#[test]
fn a_rule_means_the_same_whatever_it_reads() {
    for require in [
        "node.name != 'n0'",
        "node.name != 'n0' || pod.name == 'nobody'",
        "node.name != 'n0' || cluster.nodes > 9",
    ] {
        let (mut engine, names) = engine_with(&[Some(0.1), Some(0.2), Some(0.3)]);
        enforce(&mut engine, &format!("{{name: r, require: \"{require}\"}}"));
        assert_eq!(
            filter(&mut engine, &pod("p", 0.1, GIB), &names, NOW).passed,
            [1, 2],
            "{require}"
        );
    }
    for value in ["node.cpu.used", "node.cpu.used + pod.demand.cpu"] {
        let (mut engine, names) = engine_with(&[Some(0.1), Some(0.2), Some(0.3)]);
        enforce(&mut engine, &format!("{{name: r, prefer: {{highest: {value}, weight: 100}}}}"));
        assert_eq!(
            filter(&mut engine, &pod("p", 0.1, GIB), &names, NOW).outcome,
            placed("n2"),
            "{value}"
        );
    }
}

#[test]
fn an_unknown_figure_passes_a_require_unless_the_rule_says_otherwise() {
    for (on_unknown, want) in [("allow", &[0, 1][..]), ("refuse", &[1])] {
        let (mut engine, names) = engine_with(&[None, Some(0.2), Some(0.6)]);
        enforce(
            &mut engine,
            &format!("{{name: r, require: node.cpu.utilization < 0.5, onUnknown: {on_unknown}}}"),
        );
        let skipped = pod("p", 0.1, GIB).with_shape(|shape| shape.hints.skip = true);
        assert_eq!(filter(&mut engine, &skipped, &names, NOW).passed, want);
    }
}

#[test]
fn more_rules_than_fit_in_one_word_or_one_block_all_count() {
    let (mut engine, names) = engine_with(&[Some(0.1); 80]);
    let bars = (0..70).map(|n| format!("{{name: not-{n}, require: node.name != 'n{n}'}}"));
    let likes = (70..80).map(|n| format!("{{name: like-{n}, prefer: {{highest: \"node.name == 'n{n}' ? 1.0 : 0.0\", weight: {n}}}}}"));
    enforce(&mut engine, &bars.chain(likes).collect::<Vec<_>>().join(","));
    let decision = filter(&mut engine, &pod("p", 0.1, GIB), &names, NOW);
    assert_eq!(
        decision.ranking.verdicts.iter().filter(|verdict| verdict.standing.passes()).count(),
        10
    );
    assert_eq!((decision.outcome, decision.passed), (placed("n79"), vec![79]));
}

#[test]
fn a_soft_term_is_settled_here_only_if_every_pod_that_it_selects_was_counted() {
    let (mut engine, names) = engine_with(&[Some(0.1); 20]);
    let term = r#"{"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm":
        {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}}}]}}"#;
    let shy = |name: &str| {
        let pod = pod(name, 0.01, 1e6).owned_by("Job", "web").with_label("app", "web");
        pod.with_constraints(|it| it.affinity = serde_json::from_str(term).unwrap())
    };
    for n in 0..2100 {
        let resident =
            if n < 19 { shy(&format!("web-{n}")) } else { pod(&format!("other-{n}"), 0.001, 1e6) };
        engine.stage(Event::Pod(resident.running_on(&names[n % 20], Time(0))), NOW);
    }
    assert_eq!(filter(&mut engine, &shy("new"), &names, NOW).passed, [19]);

    engine.apply(
        Event::Pod(pod("lookalike", 0.01, 1e6).with_label("app", "web").running_on("n19", Time(0))),
        NOW,
    );
    assert_eq!(filter(&mut engine, &shy("new"), &names, NOW).passed.len(), 20);
}

fn loads() -> impl Strategy<Value = Vec<Option<f64>>> {
    let load = prop_oneof![6 => (0.0..1.1).prop_map(Some), 1 => Just(None), 1 => Just(Some(f64::NAN)), 1 => Just(Some(-1.0))];
    prop::collection::vec(load, 1..40)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(128) })]

    #[test]
    fn with_no_rule_or_pool_some_node_passes_and_the_promises_hold(loads in loads(), cores in 0.01..6.0) {
        let (mut engine, names) = engine_with(&loads);
        let pod = pod("p", cores, GIB);
        let explained = engine.clone().explain(&pod);
        let decision = filter(&mut engine, &pod, &names, NOW);
        prop_assert!(!decision.passed.is_empty());
        prop_assert_eq!(&decision.outcome, &explained.outcome);
        prop_assert_eq!(&filter(&mut engine, &pod, &names, NOW).outcome, &decision.outcome, "asking again changes nothing");

        let winner = names.iter().position(|name| Some(&Text::from(name)) == decision.outcome.node()).unwrap();
        let measured_fits = |load: &Option<f64>| load.is_some_and(|load| load >= 0.0 && load + cores / 8.0 <= 0.8);
        prop_assert!(measured_fits(&loads[winner]) || !loads.iter().any(measured_fits), "unknown is not idle");

        let scores = engine.prioritize(&pod, names.iter().map(String::as_str), NOW);
        prop_assert_eq!(Vec::from_iter((0..scores.len()).filter(|node| scores[*node] >= 10)), [winner]);
    }

    #[test]
    fn the_order_of_the_offer_does_not_matter(loads in loads()) {
        let (mut engine, mut names) = engine_with(&loads);
        let pod = pod("p", 0.5, GIB).owned_by("Deployment", "web");
        let first = filter(&mut engine, &pod, &names, NOW).outcome;
        names.reverse();
        prop_assert_eq!(filter(&mut engine, &pod, &names, NOW).outcome, first);
    }
}
