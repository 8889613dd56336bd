//! Other policies on the same cluster, and the decisions that they would change.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;
use serde_json::Value;
use stowage_api::Text;
use stowage_cluster::{Pod, WorkloadId};
use stowage_placement::{Engine, Feasibility, Outcome, Standing};
use stowage_policy::{ActionKind, Problems, Rules, Source, is_meant_as_policy};

use crate::View;

/// kube-scheduler offers no more nodes than this for one pod.
const SAMPLE: usize = 500;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangedDecision {
    pub workload: WorkloadId,
    /// For its next pod.
    pub before: Outcome,
    pub after: Outcome,
    /// The nodes where its pods run now that a new `require` would refuse. Nothing moves them.
    pub runs_on_refused: Vec<Text>,
}

/// Each policy of a source, with its name.
pub fn policies_in(source: &Source) -> impl Iterator<Item = (String, Value)> + use<> {
    let documents = stowage_files::documents_in(&source.origin, &source.text).unwrap_or_default();
    let policies = documents.into_iter().filter(is_meant_as_policy);
    policies.filter_map(|policy| {
        Some((policy.value["metadata"]["name"].as_str()?.to_owned(), policy.value))
    })
}

impl View {
    /// The users' policies in force, by name.
    pub(crate) fn policies(&self) -> BTreeMap<String, Value> {
        self.engine.rules().sources().iter().flat_map(policies_in).collect()
    }

    /// Adds policies to those in force. One of the same name is replaced, as `kubectl apply` would do.
    pub fn put_in_force(
        &mut self,
        mut sources: Vec<Source>,
        actions: &'static [ActionKind],
    ) -> Result<(), Problems> {
        let mut kept = self.policies();
        for (name, _) in sources.iter().flat_map(policies_in) {
            kept.remove(&name);
        }
        let kept = kept.into_iter().map(|(name, policy)| Source {
            origin: format!("Policy/{name}"),
            text: format!("{policy:#}"),
        });
        sources.splice(0..0, kept);
        self.engine.set_rules(Arc::new(Rules::compile(&sources, actions)?));
        self.engine.catch_up(usize::MAX);
        Ok(())
    }

    /// By workload, what this view decides differently from an engine over the same cluster.
    pub fn changes_from(&self, before: &Engine) -> Vec<ChangedDecision> {
        let (after, cluster) = (&self.engine, self.engine.cluster());
        let nodes: Vec<_> = cluster.nodes().collect();
        let changes = cluster.workloads().enumerate().filter_map(|(place, workload)| {
            let pods = cluster.pods_of(workload);
            let next = Pod { node: None, nominated_node: None, ..pods.clone().last()?.pod.clone() };
            let feasibility = Feasibility::new(cluster, &next);
            let (ahead, behind) = nodes.split_at(place * SAMPLE % nodes.len().max(1));
            let open =
                behind.iter().chain(ahead).filter(|(_, node)| feasibility.obstacle(node).is_none());
            let sample: Vec<_> = open.take(SAMPLE).map(|(id, _)| Some(*id)).collect();
            let [was, is] = [before, after].map(|engine| {
                let conclude =
                    |ranking| engine.conclude(&next, ranking, || false, cluster.now()).outcome;
                match conclude(engine.rank_leaders(&next, &sample)) {
                    placed @ Outcome::Placed(_) => placed,
                    _ => conclude(engine.survey(&next)),
                }
            });

            let mut homes: Vec<_> =
                pods.filter_map(|pod| cluster.node_id(pod.node_name()?)).map(Some).collect();
            homes.sort_unstable();
            homes.dedup();
            let [was_refused, is_refused] = [before, after].map(|engine| {
                let verdicts = engine.rank(&next, &homes).verdicts.into_iter();
                verdicts
                    .filter(|verdict| matches!(verdict.standing, Standing::Barred(_)))
                    .filter_map(|verdict| verdict.node)
                    .collect::<Vec<_>>()
            });
            let newly = is_refused.into_iter().filter(|node| !was_refused.contains(node));
            let runs_on_refused: Vec<_> =
                newly.filter_map(|node| Some(cluster.node(node)?.name.clone())).collect();
            (was != is || !runs_on_refused.is_empty()).then(|| ChangedDecision {
                workload: workload.id.clone(),
                before: was,
                after: is,
                runs_on_refused,
            })
        });
        let mut changes: Vec<_> = changes.collect();
        changes.sort_by(|a, b| a.workload.cmp(&b.workload));
        changes
    }
}
