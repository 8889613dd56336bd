//! Cluster Autoscaler and Karpenter ignore an extender's refusals. What they act on is a pending pod
//! that fits no existing node, so Stowage makes one for each node that it wants.

use std::time::Duration;

use serde_json::{Value, json};
use stowage_api::{Quantity, keys};
use stowage_cluster::{Node, Pod, Resident, WorkloadId};
use stowage_live::Subject;
use stowage_policy::{Autoscaler, Backend, Pool};

use super::Stock;
use crate::{
    ledger::Order,
    marks::{Cause, Mark},
    plan::{Deed, Halt, Round, Topic, facts},
    safety::nodes::{DO_NOT_DISRUPT, SCALE_DOWN_DISABLED},
};

/// The start of each placeholder's name, and the name of their PriorityClass.
pub(crate) const NAME: &str = "stowage-placeholder";
/// Its value is the pool's name.
pub(crate) const LABEL: &str = "stowage.dev/placeholder";
pub(crate) const PRIORITY_CLASSES: &str = "/apis/scheduling.k8s.io/v1/priorityclasses";
/// Karpenter ignores a pod that selects by host name, so the existing nodes get this label instead.
const VETERAN: &str = "stowage.dev/existing";
/// Below ordinary pods, and the lowest that Cluster Autoscaler still adds a node for.
const PRIORITY: i32 = -10;
/// The watch shows a new placeholder within this time.
const WATCH_LAG: Duration = Duration::from_secs(15);
/// Karpenter sizes a node by requests, so a placeholder asks for this part of a usual one.
const FILL: f64 = 0.8;

pub(crate) fn is_placeholder(pod: &Pod) -> bool {
    pod.workload().name == NAME && pod.labels.get(LABEL).is_some()
}

fn name_of(order: &Order) -> String {
    format!("{NAME}-{}", order.id)
}

fn find<'a>(round: &Round<'a>, order: &Order) -> Option<&'a Resident> {
    round.cluster.pod_named(&round.settings.namespace, &name_of(order))
}

pub(super) fn is_on(round: &Round<'_>, order: &Order, node: &Node) -> bool {
    find(round, order).is_some_and(|pod| pod.node_name() == Some(&node.name))
}

/// Whether the order's placeholder is still asking for a node.
pub(super) fn stands(round: &Round<'_>, order: &Order) -> bool {
    round.now.since(order.at) < WATCH_LAG
        || find(round, order).is_some_and(|pod| pod.node.is_none())
}

pub(super) fn veteran_mark(pool: &Pool) -> Option<Mark> {
    (pool.backend == Backend::Autoscaler(Autoscaler::Karpenter))
        .then(|| Mark::Label(VETERAN.into(), "true".into()))
}

/// What a node that was added needs: the autoscaler judges by requests, and would remove it.
fn marks_of_added(pool: &Pool) -> impl Iterator<Item = Mark> {
    let keep = match pool.backend {
        Backend::Autoscaler(Autoscaler::ClusterAutoscaler) => Some(SCALE_DOWN_DISABLED),
        Backend::Autoscaler(Autoscaler::Karpenter) => Some(DO_NOT_DISRUPT),
        _ => None,
    };
    keep.map(|key| Mark::Keep(key.into())).into_iter().chain(veteran_mark(pool))
}

fn ensure(round: &mut Round<'_>, topic: &Topic, node: &Node, mark: &Mark) {
    if !mark.is_taken(node) && round.takes_chore(format!("set {} {mark:?}", node.uid)) {
        let message = match mark {
            Mark::Keep(key) => format!("annotate the node {key}: it was added for load"),
            _ => format!("label the node {VETERAN}: placeholders must not fit on it"),
        };
        round.set_mark(topic, node, mark.clone(), message);
    }
}

pub(super) fn mark_nodes(round: &mut Round<'_>, topic: &Topic, index: usize) {
    let (cluster, Stock { pool, nodes, wants_labels, .. }) =
        (round.cluster, round.stocks[index].clone());
    for mark in marks_of_added(pool) {
        for node in
            round.book(&pool.name).added.clone().iter().filter_map(|name| cluster.node_named(name))
        {
            ensure(round, topic, node, &mark);
        }
    }
    if let Some(mark) = veteran_mark(pool).filter(|_| wants_labels) {
        nodes.iter().for_each(|node| ensure(round, topic, node, &mark));
    }
}

/// The deeds that make a placeholder for each order.
pub(super) fn raise(
    round: &mut Round<'_>,
    index: usize,
    orders: &[Order],
) -> Result<Vec<Deed>, Halt> {
    let (stock, settings) = (&mut round.stocks[index], round.settings);
    let is_missing = |mark: Mark| stock.nodes.iter().any(|node| !mark.is_taken(node));
    if veteran_mark(stock.pool).is_some_and(is_missing) && !settings.dry_run {
        stock.wants_labels = true;
        return Err(Halt::Waiting);
    }
    let labels = json!({"app.kubernetes.io/managed-by": "stowage", LABEL: stock.pool.name.trim_matches(['-', '_', '.'])});
    let class = json!({
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": NAME, "labels": {"app.kubernetes.io/managed-by": "stowage"}},
        "value": PRIORITY,
        "preemptionPolicy": "Never",
        "description": "For the pods through which Stowage asks an autoscaler for nodes.",
    });
    let spec = spec(stock, &settings.placeholder_image);
    let pods = orders.iter().map(|order| {
        let metadata = json!({
            "name": name_of(order),
            // The model groups pods without an owner by this.
            "generateName": format!("{NAME}-"),
            "labels": labels,
            "annotations": {keys::SKIP: "true", DO_NOT_DISRUPT: "true"},
        });
        let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
        Deed::Create {
            collection: facts::collection("api/v1", &settings.namespace, "pods"),
            object,
        }
    });
    Ok([Deed::Create { collection: PRIORITY_CLASSES.into(), object: class }]
        .into_iter()
        .chain(pods)
        .collect())
}

fn spec(stock: &Stock<'_>, image: &str) -> Value {
    let growth = stock.template.as_ref().map(|template| &template.growth);
    let (requests, unfit) = match (veteran_mark(stock.pool), growth) {
        (Some(_), growth) => {
            let part = |name| {
                growth.map_or(0.0, |growth| {
                    let [all, taken] = [&growth.template.allocatable, &growth.daemon_requests]
                        .map(|list| list.get(name).unwrap_or(0.0));
                    FILL * (all - taken).max(0.0)
                })
            };
            let requests = json!({"cpu": Quantity::cores(part("cpu")), "memory": Quantity::bytes(part("memory"))});
            (requests, json!({"key": VETERAN, "operator": "DoesNotExist"}))
        }
        // A label would be copied to the node that Cluster Autoscaler simulates, and a host name is not.
        (None, _) => {
            let hosts = stock
                .nodes
                .iter()
                .map(|node| node.labels.get(keys::HOSTNAME).unwrap_or(&node.name));
            let hosts: Vec<_> = hosts.chain(stock.nodes.is_empty().then_some("none")).collect();
            (
                json!({"cpu": "1m", "memory": "8Mi"}),
                json!({"key": keys::HOSTNAME, "operator": "NotIn", "values": hosts}),
            )
        }
    };
    let taints = growth.iter().flat_map(|growth| &growth.template.taints);
    let tolerations: Vec<_> =
        taints.map(|taint| json!({"key": taint.key, "operator": "Exists"})).collect();
    let others = json!({"matchExpressions": [{"key": LABEL, "operator": "Exists"}]});
    json!({
        "priorityClassName": NAME,
        "nodeSelector": stock.pool.node_selector,
        "tolerations": tolerations,
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [unfit]}]}},
            "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": keys::HOSTNAME, "labelSelector": others}]},
        },
        "automountServiceAccountToken": false,
        "terminationGracePeriodSeconds": 0,
        "securityContext": {"runAsNonRoot": true, "runAsUser": 65535, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": "placeholder",
            "image": image,
            "resources": {"requests": requests},
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    })
}

pub(super) fn all<'a>(round: &Round<'a>) -> impl Iterator<Item = &'a Resident> + use<'a> {
    let (cluster, namespace) = (round.cluster, round.settings.namespace.as_str());
    let id = WorkloadId { namespace: namespace.into(), kind: "Pod".into(), name: NAME.into() };
    let pods = cluster.workload(&id).into_iter().flat_map(|workload| cluster.pods_of(workload));
    pods.filter(|pod| is_placeholder(pod))
}

/// Deletes the placeholders that have done their job, or whose order was withdrawn.
pub(super) fn sweep(round: &mut Round<'_>) {
    let namespace = round.settings.namespace.as_str();
    for pod in all(round).filter(|pod| !pod.terminating) {
        if is_needed(round, pod) || !round.takes_chore(format!("delete {}", pod.uid)) {
            continue;
        }
        let cause = Cause::Pool(pod.labels.get(LABEL).unwrap_or_default().into());
        let topic =
            Topic { action: "withdraw", cause, subject: Subject::from(&pod.pod), workload: None };
        let why =
            if pod.node.is_some() { "its node has come" } else { "its node is no longer needed" };
        let deed = Deed::Delete { path: facts::object("api/v1", namespace, "pods", &pod.name) };
        round.act(&topic, format!("delete the placeholder: {why}"), vec![deed]);
    }
}

fn is_needed(round: &Round<'_>, pod: &Pod) -> bool {
    let node = pod.node_name().and_then(|name| round.cluster.node_named(name));
    round.rules.pools.iter().any(|pool| {
        let Some(book) = round.ledger.pools.get(&pool.name) else { return false };
        let Some(node) = node.filter(|node| book.added.contains(&node.name)) else {
            return book.orders.iter().any(|order| name_of(order) == pod.name);
        };
        // Until the marks are on it guards the node, and without a label it alone keeps the others off.
        marks_of_added(pool).any(|mark| !mark.is_taken(node))
            || (veteran_mark(pool).is_none() && !book.orders.is_empty())
    })
}
