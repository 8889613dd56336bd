//! Which pods there were, when, and whose.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use foldhash::{HashMap, HashSet};
use stowage_api::Text;
use stowage_cluster::{Cluster, WorkloadId};

use super::{
    owners::Owners,
    past::{Clock, MOST_STEPS, STEP, Window},
};
use crate::{Prometheus, prometheus::Answer, sources::aside};

/// Pods times steps that one query for names makes Prometheus look through.
const SURVEYED_AT_ONCE: usize = 3_000_000;
/// Their names take about 200 MiB.
const MOST_PODS: usize = 2_000_000;

pub(super) struct Life {
    pub(super) name: Text,
    /// It was measured in none but these.
    pub(super) steps: Range<usize>,
}

pub(super) struct Family {
    pub(super) workload: Arc<WorkloadId>,
    pub(super) pods: Vec<Life>,
}

/// A kind and a name.
type Controller = Arc<(Text, Text)>;

struct Sighting {
    steps: Range<u32>,
    controller: Option<Controller>,
}

#[derive(Default)]
struct Sightings {
    /// By namespace, then by name.
    pods: HashMap<Text, HashMap<Text, Sighting>>,
    controllers: HashSet<Controller>,
}

impl Sightings {
    fn note_pods(&mut self, answer: &Answer, steps: Range<usize>) -> Result<(), String> {
        let (start, end) = (steps.start as u32, steps.end as u32);
        for series in answer.series()? {
            let Some((namespace, name)) = series.pod() else { continue };
            let pod = self.pods.entry(namespace.into()).or_default().entry(name.into());
            pod.or_insert(Sighting { steps: start..end, controller: None }).steps.end = end;
        }
        Ok(())
    }

    fn note_controllers(&mut self, answer: &Answer) -> Result<(), String> {
        for series in answer.series()? {
            let owner = series.labels.get("owner_kind").zip(series.labels.get("owner_name"));
            let pod = series.pod().and_then(|(home, name)| self.pods.get_mut(home)?.get_mut(name));
            let Some(((kind, name), pod)) = owner.zip(pod) else { continue };
            let controller = (kind.into(), name.into());
            let shared = self.controllers.get(&controller).cloned();
            let shared = shared.unwrap_or_else(|| Arc::new(controller));
            self.controllers.insert(shared.clone());
            pod.controller = Some(shared);
        }
        Ok(())
    }

    fn count(&self) -> usize {
        self.pods.values().map(HashMap::len).sum()
    }
}

/// In order of namespace.
pub(super) async fn survey(
    prometheus: &Prometheus,
    cluster: impl Fn() -> Cluster,
    clock: Clock,
) -> Result<Vec<Family>, String> {
    let size = (SURVEYED_AT_ONCE / cluster().pod_count().max(1)).clamp(1, MOST_STEPS);
    let (mut window, mut seen, mut next) = (Window::new(size), Sightings::default(), 0);
    while next < clock.steps {
        let steps = window.from(next, clock.steps);
        let end = clock.time(steps.end - 1).seconds().to_string();
        let notes = [Sightings::note_pods, |seen: &mut Sightings, answer: &Answer, _| {
            seen.note_controllers(answer)
        }];
        let mut outcome = Ok(());
        let _turn = prometheus.turn().await;
        // After a failure the first answer is noted again, which does no harm.
        for (query, note) in queries(prometheus, steps.len()).iter().zip(notes) {
            let answer = prometheus.ask("query", &[("query", query), ("time", &end)]).await;
            let steps = steps.clone();
            match answer.and_then(Answer::whole) {
                Ok(answer) => {
                    seen = aside(move || note(&mut seen, &answer, steps).map(|()| seen)).await?
                }
                Err(error) => {
                    outcome = Err(error);
                    break;
                }
            }
        }
        if window.adapt(outcome)?.is_some() {
            next = steps.end;
        }
        if seen.count() > MOST_PODS {
            return Err(format!("over {MOST_PODS} pods ran in that time: read less of the past"));
        }
    }
    let _turn = prometheus.turn().await;
    let cluster = cluster();
    aside(move || Ok(families(seen, &cluster))).await
}

/// For the pods of the last so many steps, and for their controllers.
fn queries(prometheus: &Prometheus, steps: usize) -> [String; 2] {
    let seconds = steps as u64 * STEP.as_secs();
    let seen = |by: &str, metric: &str, matchers: &str| {
        let series = prometheus.queries().select(metric, matchers);
        format!("count by (namespace,pod{by}) (count_over_time({series}[{seconds}s]))")
    };
    let pods = ["container_memory_working_set_bytes", "container_cpu_usage_seconds_total"]
        .map(|metric| seen("", metric, r#"container!="",pod!="""#));
    let controlled = r#"owner_is_controller!="false",owner_kind!~"|<none>|Node""#;
    [pods.join(" or "), seen(",owner_kind,owner_name", "kube_pod_owner", controlled)]
}

fn families(seen: Sightings, cluster: &Cluster) -> Vec<Family> {
    let mut families = BTreeMap::<WorkloadId, Vec<Life>>::new();
    for (namespace, pods) in seen.pods {
        let owners = Owners { cluster, namespace: &namespace };
        for (name, Sighting { steps, controller }) in pods {
            let controller = controller.as_deref().map(|(kind, name)| (&**kind, &**name));
            let steps = steps.start as usize..steps.end as usize;
            families.entry(owners.of(&name, controller)).or_default().push(Life { name, steps });
        }
    }
    let family = |(workload, mut pods): (_, Vec<Life>)| {
        pods.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Family { workload: Arc::new(workload), pods }
    };
    families.into_iter().map(family).collect()
}
