//! A full cluster: start-up, memory, latency under churn, and every command and endpoint.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use futures::StreamExt;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    do_nothing,
    measure::{cpu_time, header, median, memory, quantile, row},
    objects::{node_name, replica, resident_name, workload_name},
    support::{
        Server, block_on, eventually_within, offer, pod, run as run_command, stowage,
        stowage_command,
    },
    world::{PODS, World, send},
};

const PODS_PER_NODE: usize = 30;
/// Pods created or deleted in a second.
const CHURN: u32 = 500;
/// Long enough for two rounds of metrics.
const IDLE: Duration = Duration::from_secs(35);
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, value_delimiter = ',', default_values_t = [10, 500, 5000])]
    nodes: Vec<usize>,
    /// How long to measure latency. The default takes in a reading of every pod's metrics
    #[arg(long, default_value_t = 70)]
    seconds: u64,
    /// Wait for Enter once a cluster is filled, so that it can be profiled by hand
    #[arg(long)]
    hold: bool,
}

pub(crate) fn run(args: &Args) {
    for &nodes in &args.nodes {
        let world = World::new(nodes, nodes * PODS_PER_NODE);
        header(&[&format!("{nodes} nodes, {} pods", nodes * PODS_PER_NODE), "measured"]);
        if args.hold {
            eprintln!("--kubeconfig {} --prometheus {}", world.plane.kubeconfig, world.prometheus);
            std::io::stdin().read_line(&mut String::new()).unwrap();
        }
        let server = start_up(&world);
        show_memory("when ready", &server);
        eventually_within(PATIENCE, "the backfill has ended", || {
            server.log().contains("backfilled history")
        });
        show_memory("after the backfill", &server);
        if nodes < 500 {
            thread::sleep(IDLE);
            show_memory("when idle", &server);
        } else {
            latency(&world, &server, nodes, Duration::from_secs(args.seconds));
            show_memory("after churn", &server);
        }
        relist(&world, &server);
        show_memory("after a relist", &server);
        time_questions(&world, &server);
        show_memory("after the questions", &server);
    }
}

fn show_memory(when: &str, server: &Server) {
    let [now, most] = memory(server.pid());
    row(&[format!("resident memory {when}"), format!("{now:.0} MiB (peak {most:.0})")]);
}

fn start_up(world: &World) -> Server {
    world.plane.create(pod("first"));
    let started = Instant::now();
    let scheduler = world.plane.start_stock_scheduler();
    eventually_within(PATIENCE, "the scheduler binds a pod", || world.plane.binding_of("first"));
    row(&[
        "kube-scheduler, start to first binding".into(),
        format!("{:.1} s, {:.0} MiB", started.elapsed().as_secs_f64(), memory(scheduler.pid())[1]),
    ]);
    drop(scheduler);

    let started = Instant::now();
    let server = world.start_stowage();
    row(&[
        "Stowage, start to ready".into(),
        format!(
            "{:.1} s, of which {:.1} s its own CPU",
            started.elapsed().as_secs_f64(),
            cpu_time(server.pid()).as_secs_f64()
        ),
    ]);
    server
}

/// Another model makes Stowage list every pod again, as an expired watch does.
fn relist(world: &World, server: &Server) {
    let listed = || server.get("/v1/status").json()["health"]["pods"]["lastSuccess"].take();
    let before = listed();
    let model = std::fs::read_to_string(&world.model).unwrap();
    std::fs::write(&world.model, model + "\n").unwrap();
    eventually_within(PATIENCE, "the pods are listed again", || listed() != before);
}

/// One kept-alive connection with no client library, so that the time is the server's.
struct Caller(BufReader<TcpStream>);

impl Caller {
    fn to(server: &Server) -> Self {
        let stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::with_capacity(1 << 16, stream))
    }

    /// In milliseconds.
    fn time_filter(&mut self, body: &str) -> f64 {
        let request = format!(
            "POST /filter HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let started = Instant::now();
        self.0.get_mut().write_all(request.as_bytes()).unwrap();
        let head: Vec<_> =
            (&mut self.0).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        self.0.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
        assert!(head[0].contains("200"), "{head:?}");
        started.elapsed().as_secs_f64() * 1e3
    }
}

/// Calls both extenders in turn, 100 times a second each, while pods churn and the dashboard is open.
fn latency(world: &World, server: &Server, nodes: usize, duration: Duration) {
    let idle = do_nothing::start();
    let names: Vec<_> = (0..nodes + 500).map(|n| node_name(n % nodes)).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    // As the API server stores it, with its defaults and managed fields.
    let stored = world.plane.create(replica("waiting", 1)).to_string();
    // The control plane stands for other machines, so it must not take this one's cores from the extenders.
    let others =
        [&world.plane.api_server, &world.plane.etcd].map(|process| process.pid().to_string());
    for pid in &others {
        run_command(
            std::process::Command::new("chrt").args(["--idle", "--all-tasks", "--pid", "0", pid]),
            "",
        )
        .success();
    }

    let (stop, started) = (AtomicBool::new(false), Instant::now());
    let (churned, times) = thread::scope(|scope| {
        let churner = scope.spawn(|| churn(world, nodes, &stop));
        scope.spawn(|| {
            while !stop.load(Relaxed) {
                assert!(server.get("/").is_success());
                thread::sleep(Duration::from_secs(3));
            }
        });
        let mut callers = [Caller::to(&idle), Caller::to(server)];
        let mut times: [[Vec<f64>; 3]; 2] = Default::default();
        for call in (0..).take_while(|_| started.elapsed() < duration) {
            // Of five calls, one is for a new workload and three are for its replicas. The last is for
            // an earlier pod, whose booking must first be undone.
            let kind = [0, 1, 1, 1, 2][call % 5];
            let number = if kind == 2 { call - call.min(102) } else { call };
            let waiting = stored.replace(&workload_name(1), &workload_name(number / 5));
            let mut waiting: Value = serde_json::from_str(&waiting).unwrap();
            waiting["metadata"]["uid"] = format!("waiting-{number}").into();
            let body = offer(waiting, &names[number * 500 % nodes..][..500]).to_string();
            for (caller, times) in callers.iter_mut().zip(&mut times) {
                thread::sleep(Duration::from_millis(5));
                times[kind].push(caller.time_filter(&body));
            }
        }
        stop.store(true, Relaxed);
        (churner.join().unwrap(), times)
    });
    row(&[
        "pods created or deleted".into(),
        format!("{:.0} a second", churned as f64 / duration.as_secs_f64()),
    ]);
    for (name, times) in ["an extender that does nothing", "Stowage"].into_iter().zip(times) {
        let [p50, p99] = [0.5, 0.99].map(|part| quantile(times.concat(), part));
        let [first, replica, retry] = times.map(median);
        row(&[
            format!("`/filter` of {name}"),
            format!(
                "median {p50:.3} ms ({first:.3} new workload, {replica:.3} replica, {retry:.3} repeat), p99 {p99:.2} ms"
            ),
        ]);
    }
}

/// Gives how many pods it created or deleted.
fn churn(world: &World, nodes: usize, stop: &AtomicBool) -> usize {
    let started = tokio::time::Instant::now();
    let lives =
        futures::stream::iter((0..).take_while(|_| !stop.load(Relaxed))).map(async |n: usize| {
            tokio::time::sleep_until(started + Duration::from_secs(2) / CHURN * n as u32).await;
            let name = format!("passing-{n}");
            send(
                world
                    .request(Method::POST, PODS)
                    .json(&replica(&name, n % 1000).on(&node_name(n % nodes)).json()),
            )
            .await;
            send(world.request(Method::DELETE, &format!("{PODS}/{name}"))).await;
        });
    2 * block_on(lives.buffer_unordered(16).count())
}

fn time_questions(world: &World, server: &Server) {
    let time = |name: &str, ask: &dyn Fn()| {
        let mut times = Vec::new();
        while times.len() < 5 && times.iter().sum::<f64>() < 2e3 {
            let started = Instant::now();
            ask();
            times.push(started.elapsed().as_secs_f64() * 1e3);
        }
        row(&[format!("`{name}`"), format!("{:.1} ms", median(times))]);
    };
    let (next, resident) = (replica("next", 1).json(), resident_name(0));
    let question = "size(pods.filter(p, p.type == 'web'))";
    for path in ["/", "/metrics", "/v1/status", "/v1/nodes", "/v1/why", "/v1/snapshot"] {
        time(&format!("GET {path}"), &|| assert!(server.get(path).is_success()));
    }
    for (path, body) in
        [("/v1/predict", &next), ("/v1/explain", &next), ("/v1/query", &json!({"query": question}))]
    {
        time(&format!("POST {path}"), &|| assert!(server.post(path, body.clone()).is_success()));
    }

    let snapshot = world.plane.path("snapshot.json").display().to_string();
    let rule = "{apiVersion: stowage.dev/v1alpha1, kind: Policy, metadata: {name: p}, spec: {placement: [{name: r, require: node.zone != 'a'}]}}";
    let policy = world.plane.write_file("policy.yaml", rule);
    time("snapshot --server", &|| {
        stowage(&["snapshot", "--server", &server.url, "--out", &snapshot]).success();
    });
    row(&[
        "size of the snapshot".into(),
        format!("{:.1} MiB", std::fs::metadata(&snapshot).unwrap().len() as f64 / 1048576.0),
    ]);
    let succeeds = |args: &[&str]| {
        assert!(stowage_command(args).output().unwrap().status.success(), "{args:?}")
    };
    for command in
        [&["nodes"][..], &["explain", &resident], &["query", question], &["why"], &["recommend"]]
    {
        time(&format!("{} --server", command[0]), &|| {
            succeeds(&[command, &["--server", &server.url]].concat())
        });
    }
    time("nodes --snapshot", &|| succeeds(&["nodes", "--snapshot", &snapshot]));
    time("policy check --snapshot", &|| {
        succeeds(&["policy", "check", "-f", &policy, "--snapshot", &snapshot])
    });
    time("diff", &|| succeeds(&["diff", &snapshot, &snapshot]));
    time("nodes --kubeconfig", &|| {
        succeeds(&[
            "nodes",
            "--kubeconfig",
            &world.plane.kubeconfig,
            "--prometheus",
            &world.prometheus,
        ])
    });
}
