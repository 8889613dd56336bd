use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use stowage_api::{Text, Time};
use stowage_autonomic::{ACTIONS, Rehearsal};
use stowage_cluster::{Event, Pod};
use stowage_live::{Classifier, DecisionReport, Live, Report};
use stowage_model::{Mode, PodType};
use stowage_policy::{Rules, Source};
use stowage_server::{Listeners, Server};
use stowage_simulator::demo::{self, Clock, Demo, Extender};

use crate::output::{self, Output};

/// Load follows the time of day, so `--once` runs at this noon and one seed gives one answer.
const NOON: Time = Time(1_767_268_800_000);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Place the example pods, print each one's type, node and reason, and exit
    #[arg(long)]
    once: bool,
    /// Where to serve the dashboard, on loopback
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8888", conflicts_with = "once")]
    listen: SocketAddr,
    /// How many nodes to simulate, with 30 pods on each
    #[arg(long, value_name = "N", default_value_t = 24, value_parser = clap::value_parser!(u16).range(1..=5000))]
    nodes: u16,
    /// Gives other loads and pod names
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// When the simulated clock starts, such as 2026-01-01T02:00:00Z [default: now, or a noon with --once]
    #[arg(long, value_name = "TIME")]
    at: Option<jiff::Timestamp>,
}

struct InProcess(Arc<Live>);

impl Extender for InProcess {
    fn feed(&self, events: Vec<Event>) {
        self.0.feed(events);
    }

    fn filter(&self, pod: &Pod, names: &[&str]) -> Vec<u32> {
        self.0.filter(pod.clone(), names).passed
    }

    fn prioritize(&self, pod: &Pod, names: &[&str]) -> Vec<u8> {
        self.0.prioritize(pod, names)
    }
}

pub(crate) async fn run(args: Args, output: Output) -> Result<()> {
    ensure!(
        args.listen.ip().is_loopback(),
        "--listen {}: the demo serves on loopback only",
        args.listen
    );
    let clock = Clock::default();
    let shared = clock.clone();
    let live = Live::new(Classifier::default(), Arc::new(move || shared.now()), false);
    let policy = Source { origin: "demo".into(), text: demo::POLICY.into() };
    live.set_rules(Arc::new(Rules::compile(&[policy], ACTIONS)?));
    live.set_ready();
    let mut demo =
        Demo::new(InProcess(live.clone()), clock, &live.model(), args.nodes.into(), args.seed);

    let at = args.at.map(|at| Time(at.as_millisecond()));
    if args.once {
        let examples = start(&mut demo, at.unwrap_or(NOON));
        return output.print(&placements(&live, &examples)?, |all| for_people(all));
    }
    // Before the cluster is filled, so that a port in use is reported at once.
    let server = Server::start(&live, Listeners { private: args.listen, tls: None, public: None })
        .context("cannot serve the demo (--listen picks another address)")?;
    let began = Time::now();
    let at = at.unwrap_or(began);
    start(&mut demo, at);
    let status = live.status();
    let running = Running {
        url: format!("http://{}/", server.address()),
        nodes: status.nodes,
        pods: status.pods,
    };
    output.print(&running, |Running { url, nodes, pods }| {
        format!("Stowage is scheduling {pods} pods on {nodes} simulated nodes.\nOpen {url} to watch. Ctrl-C stops it.")
    })?;
    let mut rehearsal = Rehearsal::default();
    // Nothing is stored, so a signal may simply end the process.
    loop {
        demo.tick(at + Time::now().since(began));
        rehearsal.round(&live.engine()).into_iter().for_each(|action| live.record(action));
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Fills the cluster, and returns the example pods.
fn start(demo: &mut Demo<InProcess>, now: Time) -> Vec<Pod> {
    let progress = output::progress("Filling the simulated cluster");
    demo.start(now, |pods| {
        progress.set_message(format!("Filling the simulated cluster: {pods} pods"))
    });
    demo.place_examples()
}

#[derive(Serialize)]
struct Running {
    url: String,
    nodes: usize,
    pods: usize,
}

#[derive(Serialize)]
struct Placement {
    namespace: Text,
    name: Text,
    r#type: PodType,
    mode: Mode,
    /// `null` for a pod that waits.
    node: Option<Text>,
    reason: String,
    /// All that was noted of that node, or of the best one if the pod waits.
    reasons: Vec<String>,
}

/// Reads back what the extender recorded, as `stowage why` does.
fn placements(live: &Live, pods: &[Pod]) -> Result<Vec<Placement>> {
    let view = live.view();
    let placement =
        |pod: &Pod| match view.why(Some(&format!("{}/{}", pod.namespace(), pod.name)), 1).pop() {
            Some(Report::Decision(decision)) => Some(Placement::from(decision)),
            _ => None,
        };
    pods.iter().map(placement).collect::<Option<_>>().context("an example pod was never judged")
}

impl From<DecisionReport> for Placement {
    fn from(decision: DecisionReport) -> Self {
        Self {
            reason: decision.reason(),
            reasons: decision.nodes.into_iter().next().map(|node| node.reasons).unwrap_or_default(),
            namespace: decision.workload.namespace,
            name: decision.pod,
            r#type: decision.r#type,
            mode: decision.mode,
            node: decision.landed,
        }
    }
}

fn for_people(placements: &[Placement]) -> String {
    let rows = placements.iter().map(|it| {
        let node = it.node.as_deref().unwrap_or("(pending)");
        [
            format!("{}/{}", it.namespace, it.name),
            it.r#type.to_string(),
            it.mode.to_string(),
            node.into(),
            it.reason.clone(),
        ]
    });
    output::table(&["POD", "TYPE", "MODE", "NODE", "REASON"], rows)
}
