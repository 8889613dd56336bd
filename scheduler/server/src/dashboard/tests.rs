//! States that the demo never reaches. The browser tests cover the rest.

use std::sync::Arc;

use stowage_api::{Time, keys};
use stowage_cluster::{
    Event,
    fixtures::{GIB, measured, node, pod, shares},
};
use stowage_live::{Action, ActionResult, Classifier, Live, Subject};

use super::{link::Address, page};

const NOW: Time = Time(1_000_000);

fn live(dry_run: bool, events: Vec<Event>) -> Arc<Live> {
    let live = Live::new(Classifier::default(), Arc::new(|| NOW), dry_run);
    live.set_ready();
    live.feed(events);
    live
}

fn draw(live: &Live, address: &Address) -> String {
    page::draw(&live.status(), &live.view(), address).into_string()
}

#[track_caller]
fn assert_shows(live: &Live, address: &Address, wanted: &[&str]) {
    let html = draw(live, address);
    wanted.iter().for_each(|part| assert!(html.contains(part), "{part} is not in {html}"));
}

#[test]
fn a_server_that_is_starting_paused_or_watching_says_so() {
    let (starting, overview) =
        (Live::new(Classifier::default(), Arc::new(|| NOW), false), Address::default());
    assert_shows(&starting, &overview, &["Starting", "seen no node", "never"]);
    starting.set_ready();
    starting.set_paused(true);
    assert_shows(&starting, &overview, &["stowage resume"]);

    let watching = live(true, vec![node("a", 4.0, GIB).into(), Event::Pod(pod("p", 1.0, 1.0))]);
    assert_shows(&watching, &overview, &["Watching only", "would go to a"]);
}

#[test]
fn what_is_not_measured_is_drawn_as_unknown_and_never_as_idle() {
    let live =
        live(false, vec![node("a", 4.0, GIB).into(), measured("a", shares(0.85, f64::NAN), NOW)]);
    let cell = |class: &str, figure: &str| {
        format!(r#"class="{class}" href="?node=a" title="a: {figure}""#)
    };
    let html = draw(&live, &Address::default());
    assert_eq!(html.matches(&cell("over", "85%")).count(), 1, "{html}");
    assert_eq!(html.matches(&cell("unknown", "unknown")).count(), 3, "{html}");
    let address = Address { node: Some("a".into()), ..Address::default() };
    assert_shows(&live, &address, &["invalid", "unmeasured", "an unknown capacity"]);
}

#[test]
fn an_action_is_shown_as_text_however_many_decisions_follow_it() {
    let live = live(false, vec![node("a", 400.0, GIB).into()]);
    live.record(Action {
        at: NOW,
        action: "cordon".into(),
        result: ActionResult::Withheld,
        cause: "cool".into(),
        subject: Subject { kind: "Node".into(), name: "a".into(), ..Subject::default() },
        workload: None,
        message: "<b> is the last node".into(),
    });
    for number in 0..50 {
        live.filter(pod(&format!("p{number}"), 0.1, 1.0), &["a"]);
    }
    for node in [None, Some("a".into())] {
        let address = Address { node, ..Address::default() };
        assert_shows(&live, &address, &["withheld", "cool: &lt;b&gt; is the last node"]);
    }
}

#[test]
fn five_thousand_nodes_are_all_drawn_in_a_small_page_however_they_are_zoned() {
    for zones in [3, 5000] {
        let events = (0..5000).flat_map(|number| {
            let name =
                format!("ip-10-0-{}-{}.eu-west-1.compute.internal", number / 250, number % 250);
            let info = node(&name, 4.0, GIB).with_label(keys::ZONE, &(number % zones).to_string());
            [info.into(), measured(&name, shares(f64::from(number % 97) / 97.0, 0.5), NOW)]
        });
        let html = draw(&live(false, events.collect()), &Address::default());
        assert_eq!(html.matches(" 0h.85").count(), 4 * 5000);
        let tags = html.matches("</").count();
        assert!(html.len() < 400_000 && tags < 2500, "{} bytes, {tags} elements", html.len());
    }
}
