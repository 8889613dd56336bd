use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stowage_api::{Quantity, Requirements, ResourceList, Text, Time};
use stowage_cluster::{ContainerSize, Dimension, Resident};
use stowage_policy::{ActionKind, Arguments, Code, Compiler, Expr, Subject};

use super::{Act, Kind, Progress, Turn, compiled};
use crate::{
    plan::{Deed, Halt, Round, Topic, withhold},
    rights::{READ_HPAS, READ_QUOTAS, right},
    safety::{
        owners::check_requests_are_free,
        quota::{self, Cost},
        trend,
    },
};

pub(super) const KIND: Kind = Kind {
    syntax: ActionKind {
        name: "resize",
        subjects: &[Subject::Workload],
        schema: Spec::json_schema,
        compile,
    },
    rights: &[
        &[
            right("", "pods/resize", &["patch"]),
            right("autoscaling.k8s.io", "verticalpodautoscalers", &["list"]),
        ],
        READ_HPAS,
        READ_QUOTAS,
    ],
};

const MIB: f64 = 1024.0 * 1024.0;
/// Time for the kubelet to report on one resize before the next replica's.
const BETWEEN_REPLICAS: Duration = Duration::from_secs(2);
/// Memory stays this many times above the most that the pod is known to have used.
const HEADROOM: f64 = 1.15;

/// Changes the requests of running pods in place, one replica at a time.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with cpu or memory")]
struct Spec {
    /// CEL: the cores that one replica should request.
    cpu: Option<Code>,
    /// CEL: the bytes that one replica should request.
    memory: Option<Code>,
    /// The least to go down to.
    #[serde(default)]
    min: Bounds,
    /// The most to go up to.
    #[serde(default)]
    max: Bounds,
    /// The container that takes the change. The default is the first.
    container: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object such as {cpu: 4, memory: 8Gi}")]
struct Bounds {
    #[schemars(with = "Option<Code>")]
    cpu: Option<Quantity>,
    #[schemars(with = "Option<Code>")]
    memory: Option<Quantity>,
}

struct Resize {
    wishes: Vec<Wish>,
    container: Option<String>,
}

struct Wish {
    dimension: Dimension,
    amount: Expr,
    min: f64,
    max: f64,
}

/// The sizes are fixed when the firing starts, since each resize changes what the expressions give.
#[derive(Serialize, Deserialize)]
struct Memo {
    goals: Vec<Goal>,
    /// The last replica that had its turn, and when.
    last: Option<(Text, Time)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Goal {
    dimension: Dimension,
    amount: f64,
    grows: bool,
}

fn compile(compiler: &mut Compiler<'_>, arguments: &Value) -> Option<Arguments> {
    let Spec { cpu, memory, min, max, container } = compiler.decode(arguments)?;
    let mut wishes = Vec::new();
    for (dimension, code, min, max) in [
        (Dimension::Cpu, cpu, min.cpu, max.cpu),
        (Dimension::Memory, memory, min.memory, max.memory),
    ] {
        let (min, max) = (min.map_or(0.0, |min| min.0), max.map_or(f64::MAX, |max| max.0));
        if min > max || max <= 0.0 {
            return compiler
                .refuse(&format!("max.{dimension}"), "max must be above zero, and not below min");
        }
        if let Some(code) = code {
            wishes.push(Wish {
                dimension,
                amount: compiler.number(dimension.name(), &code)?,
                min,
                max,
            });
        }
    }
    if wishes.is_empty() {
        return compiler.refuse("", "give `cpu`, `memory` or both");
    }
    compiled(Resize { wishes, container })
}

/// The step that amounts are rounded to, and the least that a container may be left with.
fn grain(dimension: Dimension) -> (f64, f64) {
    if dimension == Dimension::Cpu { (0.001, 0.01) } else { (MIB, 16.0 * MIB) }
}

fn amount(list: &ResourceList, dimension: Dimension) -> f64 {
    list.get(dimension.name()).unwrap_or(0.0)
}

/// What its running containers ask for, whether or not the kubelet has applied it.
fn requested(pod: &Resident, dimension: Dimension) -> f64 {
    pod.shape
        .containers
        .iter()
        .map(|container| amount(&container.resources.requests, dimension))
        .sum()
}

impl Resize {
    fn goals(
        &self,
        round: &Round<'_>,
        turn: &Turn<'_>,
        pods: &[&Resident],
    ) -> Result<Vec<Goal>, Halt> {
        let (mut goals, mut bound) = (Vec::new(), None);
        for Wish { dimension, amount, min, max } in &self.wishes {
            let (dimension, wanted) = (*dimension, turn.number(round, amount)?);
            let mean =
                pods.iter().map(|pod| requested(pod, dimension)).sum::<f64>() / pods.len() as f64;
            let goal = Goal { dimension, amount: wanted.clamp(*min, *max), grows: wanted > mean };
            if pods.iter().any(|pod| goal.gap(pod).is_some()) {
                if !goal.grows {
                    trend::allow_shrinking(
                        round,
                        turn.reaction,
                        pods[0].workload(),
                        dimension.name(),
                    )?;
                }
                goals.push(goal);
            } else if goal.amount != wanted {
                let which = if goal.grows { "max" } else { "min" };
                bound = Some(format!(
                    "its {dimension} is at its {which} of {}",
                    dimension.show(goal.amount)
                ));
            }
        }
        bound.filter(|_| goals.is_empty()).map_or(Ok(goals), withhold)
    }

    /// The pod's container with only the resources that change, and that change in words.
    fn fit(
        &self,
        round: &Round<'_>,
        pod: &Resident,
        goals: &[Goal],
    ) -> Result<(ContainerSize, String), Halt> {
        let mut containers = pod.shape.containers.iter();
        let Some(old) =
            containers.find(|own| self.container.as_ref().is_none_or(|name| own.name == *name))
        else {
            return withhold("it has no such container");
        };
        if pod.shape.requests.cpu.or(pod.shape.requests.memory).is_none() {
            return withhold("it requests nothing, and a resize cannot change a pod's QoS class");
        }
        let (mut new, mut changes, mut stops) = (
            ContainerSize { resources: Requirements::default(), ..old.clone() },
            Vec::new(),
            Vec::new(),
        );
        for (goal, gap) in goals.iter().filter_map(|goal| Some((goal, goal.gap(pod)?))) {
            let dimension = goal.dimension;
            if old.restarts_on_resize[dimension] {
                return withhold(format!("changing its {dimension} would restart the container"));
            }
            let (room, why) = if goal.grows {
                room_to_grow(round, pod, old, dimension)?
            } else {
                room_to_shrink(round, pod, old, dimension)?
            };
            let step = grain(dimension).0;
            let change =
                (gap.min(room) / step + 1e-6).floor() * step * if goal.grows { 1.0 } else { -1.0 };
            let (before, show) = (requested(pod, dimension), |amount| dimension.show(amount));
            if gap - change.abs() > step * 0.999 {
                stops.push(format!(
                    "{} short of {}, since {why}",
                    show(gap - change.abs()),
                    show(goal.amount)
                ));
            }
            if change != 0.0 {
                set_request(
                    &mut new.resources,
                    &old.resources,
                    dimension,
                    amount(&old.resources.requests, dimension) + change,
                );
                changes.push(format!(
                    "{dimension} from {} to {}",
                    show(before),
                    show(before + change)
                ));
            }
        }
        if changes.is_empty() {
            return withhold(format!("it stays {}", stops.join(" and ")));
        }
        Ok((new, [vec![changes.join(" and ")], stops].concat().join(", ")))
    }
}

impl Goal {
    /// How far the pod is from it. A pod that is already beyond it is left alone.
    fn gap(&self, pod: &Resident) -> Option<f64> {
        let gap =
            (self.amount - requested(pod, self.dimension)) * if self.grows { 1.0 } else { -1.0 };
        Some(gap).filter(|gap| *gap >= grain(self.dimension).0 * (1.0 - 1e-6))
    }
}

/// A limit that equals the request, or that the request would reach, keeps its ratio to the
/// request. So the QoS class stays the same.
fn set_request(sizes: &mut Requirements, before: &Requirements, dimension: Dimension, new: f64) {
    let old = amount(&before.requests, dimension);
    if let Some(limit) = before.limits.get(dimension.name()) {
        let ratio = if limit > old && old > 0.0 { limit / old } else { 1.0 };
        sizes.limits.set(dimension.name(), if limit <= new.max(old) { new * ratio } else { limit });
    }
    sizes.requests.set(dimension.name(), new);
}

/// How much more the pod may request, and what sets that bound.
fn room_to_grow(
    round: &Round<'_>,
    pod: &Resident,
    container: &ContainerSize,
    dimension: Dimension,
) -> Result<(f64, String), Halt> {
    let Some(node) = pod.node_name().and_then(|name| round.cluster.node_named(name)) else {
        return Err(Halt::Waiting);
    };
    let free = amount(&node.allocatable, dimension) - amount(&node.requested, dimension);

    // At worst, the limit rises by its ratio to the request.
    let (mut requests, mut limits) = <(ResourceList, ResourceList)>::default();
    let [request, limit] = [&container.resources.requests, &container.resources.limits]
        .map(|list| amount(list, dimension));
    requests.set(dimension.name(), 1.0);
    limits.set(dimension.name(), if request > 0.0 { limit / request } else { 0.0 });
    let quota =
        quota::room(round.facts, pod, &Cost { pods: 0.0, requests: &requests, limits: &limits })?;
    Ok(if quota.times < free {
        (quota.times.max(0.0), format!("more would exceed {}", quota.limit))
    } else {
        (free.max(0.0), format!("the node {} has no more to give", node.name))
    })
}

/// Too little CPU slows a pod, but too little memory kills it.
fn room_to_shrink(
    round: &Round<'_>,
    pod: &Resident,
    container: &ContainerSize,
    dimension: Dimension,
) -> Result<(f64, String), Halt> {
    let spare = (amount(&container.resources.requests, dimension) - grain(dimension).1).max(0.0);
    if dimension == Dimension::Cpu {
        return Ok((spare, "the container must keep some".into()));
    }
    let Some((used, workload)) = pod.used(round.now).memory.zip(round.cluster.workload_of(pod))
    else {
        return withhold("its use of memory is unknown");
    };
    let remembered = workload.history.as_ref().and_then(|history| history.oom_kill());
    if remembered.is_some()
        || round.cluster.pods_of(workload).any(|replica| replica.oom_killed.is_some())
    {
        return withhold("a replica was killed for want of memory");
    }
    let summary = workload.history.as_ref().and_then(|history| history.summary(dimension));
    let peak = summary.map_or(used, |summary| summary.peak.max(used));
    // A limit that falls too must hold the whole peak, since which container used it is unknown.
    let own = amount(&container.resources.requests, dimension);
    let limit_falls = container.resources.limits.memory.is_some_and(|limit| limit <= own);
    let cover = if limit_falls { own } else { requested(pod, dimension) };
    let room = (cover - HEADROOM * peak).clamp(0.0, spare);
    Ok((room, format!("it has used {}", dimension.show(peak))))
}

/// Whether an outstanding resize of the pod must end first. The kubelet puts off a lower memory limit
/// for as long as more is in use, page cache included, so waiting for that must not prevent growth.
fn holds_back(pod: &Resident, goals: &[Goal]) -> bool {
    let is_shrinking =
        amount(&pod.shape.requests, Dimension::Memory) > requested(pod, Dimension::Memory);
    pod.resizing && !(is_shrinking && goals.iter().all(|goal| goal.grows))
}

impl Act for Resize {
    fn plan(&self, round: &mut Round<'_>, turn: &mut Turn<'_>) -> Result<Progress, Halt> {
        let mut pods = turn.replicas(round.cluster)?;
        pods.retain(|pod| pod.node.is_some());
        let Some(workload) = pods.first().map(|pod| pod.workload()) else {
            return Ok(Progress::Overtaken);
        };
        let Memo { goals, last } = match turn.recall() {
            Some(memo) => memo,
            None => Memo { goals: self.goals(round, turn, &pods)?, last: None },
        };
        let is_due = |pod: &&&Resident| {
            last.as_ref().is_none_or(|(name, _)| pod.name > *name)
                && goals.iter().any(|goal| goal.gap(pod).is_some())
        };
        let due: Vec<_> = pods.iter().filter(is_due).collect();
        if due.is_empty() {
            return Ok(Progress::Finished);
        } else if last.as_ref().is_some_and(|(_, at)| round.now.since(*at) < BETWEEN_REPLICAS) {
            return Err(Halt::Waiting);
        } else if let Some(busy) = pods.iter().find(|pod| holds_back(pod, &goals)) {
            return withhold(format!("the kubelet has yet to apply the resize of {}", busy.name));
        }
        let changed: Vec<_> = goals.iter().map(|goal| goal.dimension).collect();
        check_requests_are_free(round.facts, workload, &changed)?;

        let mut first_halt = None;
        for pod in due {
            // Two resizes on one node would each count on the same room.
            let is_busy = round.steps.iter().flat_map(|step| &step.deeds).any(|deed| {
                matches!(deed, Deed::Resize(other, _) if round.cluster.pod_by_uid(&other.uid).is_some_and(|other| other.node == pod.node))
            });
            match if is_busy { Err(Halt::Waiting) } else { self.fit(round, pod, &goals) } {
                Ok((container, change)) => {
                    for goal in &goals {
                        trend::note(
                            round,
                            turn.reaction,
                            workload,
                            goal.dimension.name(),
                            goal.grows,
                        );
                    }
                    let topic = Topic { subject: (&pod.pod).into(), ..turn.topic.clone() };
                    let deed = Deed::Resize(topic.subject.clone(), Box::new(container));
                    round.act(&topic, format!("resize {change}: {}", turn.because()), vec![deed]);
                    turn.remember(Memo { goals, last: Some((pod.name.clone(), round.now)) });
                    return Ok(Progress::Unfinished);
                }
                Err(Halt::Withheld(why)) => {
                    first_halt = first_halt.or(Some(format!("{}: {why}", pod.name)))
                }
                Err(waiting) => return Err(waiting),
            }
        }
        let halt = first_halt.map_or(Halt::Waiting, Halt::Withheld);
        if last.is_none() {
            return Err(halt);
        }
        // What could be done is done.
        round.explain(&turn.topic, halt);
        Ok(Progress::Finished)
    }
}
