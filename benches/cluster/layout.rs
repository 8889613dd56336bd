//! Writes `layout.ld`, from the functions that a server is seen to run. It needs Valgrind.

use std::{collections::BTreeSet, fs, process::Command, thread, time::Duration};

use regex::Regex;

use crate::{
    objects::{node_name, replica},
    support::{Server, eventually_within, repository},
    world::{PODS, World},
};

const NODES: usize = 100;
/// Long enough for a second round of metrics.
const IDLE: Duration = Duration::from_secs(20);

pub(crate) fn run() {
    let world = World::new(NODES, 3 * NODES);
    let traces = tempfile::tempdir().unwrap();
    let mut command = Command::new("valgrind");
    command.args(["--tool=callgrind", "--separate-threads=yes", "--demangle=no"]);
    command.arg("--compress-strings=no").current_dir(&traces);
    command.args([env!("CARGO_BIN_EXE_stowage"), "serve", "--kubeconfig", &world.plane.kubeconfig]);
    command.args(["--prometheus", &world.prometheus, "--state-dir", &world.state]);
    let mut server = Server::start(command);
    server.wait_until_ready();

    world.create(PODS, (0..20).map(|n| replica(&format!("waiting-{n}"), n / 5).json()));
    let _scheduler = world.plane.start_scheduler_for(&server);
    eventually_within(IDLE * 3, "the pods are bound", || world.plane.binding_of("waiting-19"));
    // The second call undoes the booking of the first.
    (0..2).for_each(|_| drop(server.filter(replica("again", 1), &[&node_name(0)])));
    assert!(server.get("/metrics").is_success());
    thread::sleep(IDLE);
    server.terminate();

    let (mut decision, mut rest) = (BTreeSet::new(), BTreeSet::new());
    for trace in fs::read_dir(&traces).unwrap() {
        let functions = functions(&fs::read_to_string(trace.unwrap().path()).unwrap());
        let is_extender = functions.iter().any(|name| name.contains("8Extender6filter"));
        if is_extender { &mut decision } else { &mut rest }.extend(functions);
    }
    assert!(!decision.is_empty(), "no thread ran Extender::filter");
    let list = |names: &BTreeSet<String>| {
        String::from_iter(names.iter().map(|name| format!("*(.text.{name})\n")))
    };
    let script = format!(
        "/* Written by `cargo bench --bench cluster -- layout`. See docs/performance.md. */\n\
         SECTIONS {{\n.text.decision : {{\n*(.text.mi_* .text._mi_*)\n{}}}\n\
         .text.serve : {{\n{}}}\n}} INSERT BEFORE .text;\n",
        list(&decision),
        list(&(&rest - &decision)),
    );
    fs::write(repository().join("layout.ld"), script).unwrap();
}

/// Rust's mangled names, with a wildcard for each crate's hash and for each offset that depends on one.
fn functions(trace: &str) -> Vec<String> {
    let of_one_build = Regex::new("(Cs|B)[0-9A-Za-z]*_").unwrap();
    let names = trace.lines().filter_map(|line| line.strip_prefix("fn=")?.split('\'').next());
    let names = names.filter(|name| name.starts_with("_R"));
    names.map(|name| of_one_build.replace_all(name, "$1*_").into()).collect()
}
