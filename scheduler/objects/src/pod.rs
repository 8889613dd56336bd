use std::sync::Arc;

use stowage_api::{self as api, Text, Time, keys};
use stowage_cluster::{Constraints, ContainerSize, Dimension, PerDimension, Phase, Pod, Shape};
use stowage_model::Model;

use crate::{hints::hints, lineage::lineage};

/// The priority of `system-cluster-critical`. `system-node-critical` is higher.
const SYSTEM_PRIORITY: i32 = 2_000_000_000;
/// Annotations that other controllers honour as "do not evict", with the value that says so.
const DO_NOT_DISRUPT: [(&str, &str); 3] = [
    ("karpenter.sh/do-not-disrupt", "true"),
    ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
    ("descheduler.alpha.kubernetes.io/prefer-no-eviction", "true"),
];

/// Classifies a pod and keeps what placing it needs. Env values go no further than this.
pub fn pod(pod: &api::Pod, model: &Model) -> Pod {
    with_shape(pod, Arc::new(shape(pod, model)))
}

/// Of the spec, this reads only the node's name.
pub(crate) fn with_shape(pod: &api::Pod, shape: Arc<Shape>) -> Pod {
    let meta = &pod.metadata;
    let lineage = lineage(meta);
    let stated = |text: &Text| Some(text.clone()).filter(|text| !text.is_empty());
    let name = stated(&meta.name).unwrap_or_else(|| meta.generate_name.clone());
    // A manifest has no UID yet.
    let uid = stated(&meta.uid)
        .unwrap_or_else(|| format!("{}/{name}", lineage.workload.namespace).into());
    let (phase, since) = phase(pod);
    let holds = |name| pod.condition(name).is_some_and(api::Condition::holds);
    // The conditions appear only once the kubelet has seen the change. An older one tells nothing.
    let kubelet_lags =
        phase == Phase::Running && (1..meta.generation).contains(&pod.status.observed_generation);
    let ended = pod.container_statuses().flat_map(|status| [&status.state, &status.last_state]);
    let killed =
        ended.filter_map(|state| state.terminated.as_ref()).filter(|run| run.reason == "OOMKilled");
    Pod {
        name,
        uid,
        lineage: Arc::new(lineage),
        labels: Arc::new(meta.labels.clone()),
        shape,
        node: stated(&pod.spec.node_name).map(Arc::new),
        nominated_node: stated(&pod.status.nominated_node_name).map(Arc::new),
        phase,
        since,
        ready: holds("Ready"),
        terminating: meta.deletion_timestamp.is_some(),
        resizing: kubelet_lags || holds("PodResizePending") || holds("PodResizeInProgress"),
        oom_killed: killed.map(|run| run.finished_at.unwrap_or(since)).max(),
    }
}

fn phase(pod: &api::Pod) -> (Phase, Time) {
    let scheduled = pod.condition("PodScheduled");
    let judged = scheduled.and_then(|condition| condition.last_transition_time);
    let judged = judged.or(pod.metadata.creation_timestamp).unwrap_or_default();
    if pod.spec.node_name.is_empty() {
        let phase = match scheduled.filter(|condition| condition.reason == "Unschedulable") {
            Some(refusal) if refusal.message.contains(keys::REFUSAL_MARK) => Phase::Refused,
            Some(_) => Phase::Unschedulable,
            None => Phase::Queued,
        };
        return (phase, judged);
    }
    if pod.status.phase == "Running" {
        let states = pod.status.container_statuses.iter().map(|status| &status.state);
        let started = states.filter_map(|state| state.running.as_ref()?.started_at).max();
        return (Phase::Running, started.or(pod.status.start_time).unwrap_or(judged));
    }
    pod.status.start_time.map_or((Phase::Bound, judged), |accepted| (Phase::Starting, accepted))
}

/// [`crate::Newcomers`] must hash whatever this reads.
pub(crate) fn shape(pod: &api::Pod, model: &Model) -> Shape {
    let (meta, spec) = (&pod.metadata, &pod.spec);
    let system_class =
        matches!(&*spec.priority_class_name, "system-cluster-critical" | "system-node-critical");
    Shape {
        prediction: model.predict(pod),
        requests: pod.effective_requests(),
        limits: pod.effective_limits(),
        containers: pod.running_containers().map(container_size).collect(),
        constraints: Arc::new(constraints(pod)),
        hints: hints(meta),
        scheduler: spec.scheduler_name.clone(),
        priority: spec.priority,
        critical: system_class
            || spec.priority >= SYSTEM_PRIORITY
            || meta.annotations.get(keys::MIRROR).is_some(),
        do_not_disrupt: DO_NOT_DISRUPT
            .iter()
            .any(|(key, value)| meta.annotations.get(key) == Some(value)),
        local_data: has_volume(pod, &["emptyDir", "hostPath"]),
    }
}

fn has_volume(pod: &api::Pod, kinds: &[&str]) -> bool {
    pod.spec.volumes.iter().any(|volume| kinds.contains(&volume.kind.as_str()))
}

fn container_size(container: &api::Container) -> ContainerSize {
    let restarts = |dimension: Dimension| {
        let mut policies = container.resize_policy.iter();
        policies.any(|policy| {
            policy.resource_name == dimension.name() && policy.restart_policy == "RestartContainer"
        })
    };
    let resources = &container.resources;
    ContainerSize {
        name: container.name.clone(),
        resources: api::Requirements {
            requests: resources.defaulted_requests(),
            limits: resources.limits.clone(),
        },
        sidecar: container.is_sidecar(),
        restarts_on_resize: PerDimension::from_fn(restarts),
    }
}

fn constraints(pod: &api::Pod) -> Constraints {
    let spec = &pod.spec;
    let mut affinity = spec.affinity.clone();
    // A DaemonSet pins each pod to its node. That is spent once bound, and would keep replicas from sharing.
    if !spec.node_name.is_empty()
        && pod.metadata.controller().is_some_and(|owner| owner.kind == "DaemonSet")
    {
        affinity.node_affinity.required.take_if(|required| {
            let terms = &mut required.node_selector_terms;
            terms.iter_mut().for_each(|term| term.match_fields.clear());
            terms.iter().any(|term| term.match_expressions.is_empty())
        });
    }
    let ports = pod.running_containers().flat_map(|container| &container.ports);
    let host_ports =
        ports.map(|port| if spec.host_network { port.container_port } else { port.host_port });
    Constraints {
        node_selector: spec.node_selector.clone(),
        affinity,
        tolerations: spec.tolerations.clone(),
        spread: spec.topology_spread_constraints.clone(),
        host_ports: host_ports.filter(|port| *port != 0).collect(),
        has_claims: !spec.resource_claims.is_empty()
            || has_volume(pod, &["persistentVolumeClaim", "ephemeral"]),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use stowage_cluster::Cluster;

    use super::*;

    fn converted(object: Value) -> Pod {
        pod(&serde_json::from_value(object).unwrap(), &Model::builtin())
    }

    #[test]
    fn field_report_3_a_sidecar_adds_to_the_main_container_and_an_init_container_does_not() {
        let container = |policy: &str| json!({"image": "app", "restartPolicy": policy, "resources": {"requests": {"cpu": 2}}});
        let cores =
            |spec: Value| Cluster::default().demand(&converted(json!({"spec": spec}))).amounts.cpu;
        let with_init = |policy| {
            cores(json!({"containers": [container("")], "initContainers": [container(policy)]}))
        };
        assert_eq!(
            with_init("Always"),
            cores(json!({"containers": [container(""), container("")]}))
        );
        assert_eq!(with_init(""), cores(json!({"containers": [container("")]})));
        assert_eq!(with_init("Always"), 2.0 * with_init(""));
    }

    #[test]
    fn a_resize_is_under_way_until_the_kubelet_has_seen_it() {
        let resizing = |observed: i64| {
            let status = json!({"phase": "Running", "observedGeneration": observed});
            let spec = json!({"nodeName": "a"});
            converted(json!({"metadata": {"generation": 2}, "spec": spec, "status": status}))
                .resizing
        };
        assert_eq!([0, 1, 2].map(resizing), [false, true, false]);
    }

    #[test]
    fn env_values_are_not_kept() {
        let container = json!({"image": "app", "args": ["hunter2"], "env": [{"name": "KEY", "value": "hunter2"}]});
        let pod = converted(
            json!({"metadata": {"annotations": {"note": "hunter2"}}, "spec": {"containers": [container]}}),
        );
        assert!(!serde_json::to_string(&pod).unwrap().contains("hunter2"));
    }

    #[test]
    fn the_condition_tells_who_refused_a_pod() {
        let phase = |reason: &str, message: &str| {
            let conditions = [
                json!({"type": "PodScheduled", "status": "False", "reason": reason, "message": message}),
            ];
            converted(json!({"status": {"conditions": conditions}})).phase
        };
        assert_eq!(phase("Unschedulable", "3 Insufficient cpu"), Phase::Unschedulable);
        assert_eq!(
            phase("Unschedulable", "3 node(s) would pass Stowage's cpu ceiling"),
            Phase::Refused
        );
        assert_eq!(phase("SchedulingGated", ""), Phase::Queued);
    }
}
