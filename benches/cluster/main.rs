//! Stowage beside a real control plane: `cargo bench --bench cluster -- [throughput|scale|churn|layout]`.

#![allow(clippy::unwrap_used)]

mod churn;
mod do_nothing;
mod layout;
mod load;
mod measure;
mod objects;
mod scale;
#[path = "../../tests/integration/support/mod.rs"]
mod support;
mod throughput;
mod world;

use clap::Parser;

#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    scenario: Option<Scenario>,
    #[command(flatten)]
    throughput: throughput::Args,
    /// Cargo passes this
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(clap::Subcommand)]
enum Scenario {
    /// Pods a second through kube-scheduler: alone, with an extender that does nothing, and with Stowage (the default)
    Throughput(throughput::Args),
    /// Start-up, memory, latency under churn, and every command and endpoint, in a full cluster
    Scale(scale::Args),
    /// Memory over an hour of simulated churn
    Churn,
    /// Write layout.ld, the order of the release binary's code. It needs Valgrind
    Layout,
    #[command(hide = true)]
    DoNothing(do_nothing::Args),
}

fn main() {
    let cli = Cli::parse();
    match cli.scenario.unwrap_or(Scenario::Throughput(cli.throughput)) {
        Scenario::Throughput(args) => throughput::run(&args),
        Scenario::Scale(args) => scale::run(&args),
        Scenario::Churn => churn::run(),
        Scenario::Layout => layout::run(),
        Scenario::DoNothing(args) => do_nothing::run(&args),
    }
}
