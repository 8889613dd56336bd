//! Watches of nodes, pods and namespaces, decoded straight into the trimmed types.

use std::{borrow::Cow, fmt::Debug, hash::BuildHasher, pin::pin, sync::Arc, time::Duration};

use foldhash::{HashSet, fast::FixedState};
use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1 as core;
use kube::{
    Api, Client, Resource,
    core::{ClusterResourceScope, ObjectMeta},
    runtime::watcher::{self, Event as Change, watcher},
};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::value::RawValue;
use stowage_api::{self as api, Invalid, Meta, from_json};
use stowage_cluster::{Cluster, Event};
use stowage_model::Model;
use stowage_objects::PodEvents;

use crate::{Monitor, Sink, describe};

const FIRST_RETRY: Duration = Duration::from_millis(200);
/// Short, because the model is wrong for as long as a watch is down.
const SLOWEST_RETRY: Duration = Duration::from_secs(3);
/// A kind that does not exist costs nothing to ask for, and counts as soon as it is installed.
const AWAITING_CRD: Duration = Duration::from_secs(1);
/// Also how long a connection that died silently goes unnoticed.
const WATCH_SECONDS: u32 = 120;
const BATCH: usize = 256;
/// A watch that is silent for this long has caught up.
const LULL: Duration = Duration::from_millis(1);
const REST: Duration = Duration::from_millis(20);

/// Lists and then watches, for good. After a fault it starts again from a list, whose end shows that it works.
pub fn follow<K>(
    api: Api<K>,
    config: watcher::Config,
) -> impl Stream<Item = Result<Change<K>, watcher::Error>> + Send
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let start = move || watcher(api.clone(), config.clone().timeout(WATCH_SECONDS)).boxed();
    futures::stream::unfold((None, Duration::ZERO, start), async |(changes, mut pause, start)| {
        let mut changes = match changes {
            Some(changes) => changes,
            None => {
                tokio::time::sleep(pause).await;
                start()
            }
        };
        let change = changes.next().await?;
        match change {
            Ok(Change::Apply(_) | Change::Delete(_)) => pause = Duration::ZERO,
            Err(watcher::Error::InitialListFailed(kube::Error::Api(ref status)))
                if status.code == 404 =>
            {
                pause = AWAITING_CRD
            }
            Err(_) => pause = (pause * 2).clamp(FIRST_RETRY, SLOWEST_RETRY),
            Ok(_) => {}
        }
        let changes = change.is_ok().then_some(changes);
        Some((change, (changes, pause, start)))
    })
}

/// A kind of object, and the events that it stands for.
pub(crate) trait Kind {
    type Object: Trimmed;
    fn config() -> watcher::Config {
        watcher::Config::default()
    }
    /// Called when the watch has caught up.
    fn rest() {}
    fn applied(&mut self, object: &Self::Object) -> Event;
    fn deleted(meta: &Meta, object: Option<&Self::Object>) -> Event;
    /// What tells objects apart in the model.
    fn key(meta: &Meta) -> &str;
    /// The events for whatever the model holds that a list lacked.
    fn vanished(cluster: &Cluster, is_listed: impl Fn(&str) -> bool) -> Vec<Event>;
}

pub(crate) trait Trimmed: DeserializeOwned + Clone + Debug + Send + 'static {
    type Whole: Resource<DynamicType = ()>;
    fn meta(&self) -> &Meta;
}

macro_rules! trimmed {
    ($($kind:ident),*) => {$(
        impl Trimmed for api::$kind {
            type Whole = core::$kind;
            fn meta(&self) -> &Meta {
                &self.metadata
            }
        }
    )*};
}
trimmed!(Node, Pod, Namespace);

pub(crate) struct Nodes;

impl Kind for Nodes {
    type Object = api::Node;

    fn applied(&mut self, node: &api::Node) -> Event {
        stowage_objects::node(node).into()
    }

    fn deleted(meta: &Meta, _: Option<&api::Node>) -> Event {
        Event::NodeGone { name: meta.name.clone() }
    }

    fn key(meta: &Meta) -> &str {
        &meta.name
    }

    fn vanished(cluster: &Cluster, is_listed: impl Fn(&str) -> bool) -> Vec<Event> {
        let gone = cluster.nodes().filter(|(_, node)| !is_listed(&node.name));
        gone.map(|(_, node)| Event::NodeGone { name: node.name.clone() }).collect()
    }
}

pub(crate) struct Pods(pub(crate) PodEvents, pub(crate) Arc<Model>);

impl Kind for Pods {
    type Object = api::Pod;

    /// As [`crate::pod_client`] needs.
    fn config() -> watcher::Config {
        watcher::Config::default().streaming_lists()
    }

    /// The pod watch has its thread to itself. Waking for each change would cost more than reading it.
    fn rest() {
        std::thread::sleep(REST);
    }

    fn applied(&mut self, pod: &api::Pod) -> Event {
        self.0.applied(pod, &self.1)
    }

    fn deleted(meta: &Meta, pod: Option<&api::Pod>) -> Event {
        pod.map_or_else(
            || Event::PodGone { uid: meta.uid.clone(), finished: None },
            PodEvents::gone,
        )
    }

    fn key(meta: &Meta) -> &str {
        &meta.uid
    }

    fn vanished(cluster: &Cluster, is_listed: impl Fn(&str) -> bool) -> Vec<Event> {
        // A booked pod may be newer than the list, and its booking ends by itself.
        let gone = cluster.pods().filter(|pod| pod.is_watched() && !is_listed(&pod.uid));
        gone.map(|pod| Event::PodGone { uid: pod.uid.clone(), finished: None }).collect()
    }
}

pub(crate) struct Namespaces;

impl Kind for Namespaces {
    type Object = api::Namespace;

    fn applied(&mut self, namespace: &api::Namespace) -> Event {
        stowage_objects::namespace_event(namespace)
    }

    fn deleted(meta: &Meta, _: Option<&api::Namespace>) -> Event {
        Event::Namespace { name: meta.name.clone(), mode: None }
    }

    fn key(meta: &Meta) -> &str {
        &meta.name
    }

    fn vanished(cluster: &Cluster, is_listed: impl Fn(&str) -> bool) -> Vec<Event> {
        let gone = cluster.namespaces_with_mode().filter(|name| !is_listed(name));
        gone.map(|name| Event::Namespace { name: name.clone(), mode: None }).collect()
    }
}

/// Feeds the sink until it is dropped, and reports under the kind's plural name.
pub(crate) async fn mirror<K: Kind>(
    mut kind: K,
    client: &Client,
    sink: &dyn Sink,
    monitor: &Monitor,
) {
    let feed = <Watched<K::Object>>::plural(&());
    // Hashes and not names, since a large cluster's UIDs alone take ten megabytes.
    let hash = |key: &str| FixedState::default().hash_one(key);
    let mut listed = HashSet::default();
    let mut batches = pin!(
        follow(Api::<Watched<K::Object>>::all(client.clone()), K::config())
            .ready_chunks(BATCH)
            .peekable()
    );
    while let Some(batch) = batches.next().await {
        let mut events = Vec::with_capacity(batch.len());
        for change in batch {
            if let Ok(Change::InitApply(watched)) = &change {
                listed.insert(hash(K::key(watched.own_meta())));
            }
            match change {
                Ok(Change::Init) => listed.clear(),
                Ok(Change::InitApply(watched) | Change::Apply(watched)) => match &watched.object {
                    Ok(object) => events.push(kind.applied(object)),
                    Err((meta, fault)) => {
                        tracing::warn!(%feed, namespace = %meta.namespace, name = %meta.name, %fault, "cannot read an object")
                    }
                },
                Ok(Change::Delete(watched)) => {
                    events.push(K::deleted(watched.own_meta(), watched.object.as_ref().ok()))
                }
                Ok(Change::InitDone) => {
                    sink.feed(std::mem::take(&mut events));
                    let listed = std::mem::take(&mut listed);
                    let vanished = K::vanished(&sink.cluster(), |key| listed.contains(&hash(key)));
                    sink.feed(vanished);
                    monitor.report(&feed, Ok(Vec::new()));
                }
                // The list that follows puts it right.
                Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
                Err(error) => monitor.report(&feed, Err(describe(&error))),
            }
        }
        sink.feed_part(events);
        tokio::task::yield_now().await;
        if tokio::time::timeout(LULL, batches.as_mut().peek()).await.is_err() {
            K::rest();
        }
    }
}

/// An object for kube's watcher. One that cannot be read does not spoil the page that it came in.
#[derive(Clone, Debug)]
struct Watched<T> {
    /// The watcher needs only the resource version.
    version: ObjectMeta,
    object: Result<T, (Meta, Invalid)>,
}

impl<T: Trimmed> Watched<T> {
    fn own_meta(&self) -> &Meta {
        self.object.as_ref().map_or_else(|(meta, _)| meta, Trimmed::meta)
    }
}

impl<'de, T: Trimmed> Deserialize<'de> for Watched<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let json = json.get().as_bytes();
        let object = from_json(json).map_err(|fault| {
            (from_json::<api::Namespace>(json).unwrap_or_default().metadata, fault)
        });
        let mut watched = Self { version: ObjectMeta::default(), object };
        watched.version.resource_version = Some(watched.own_meta().resource_version.to_string());
        Ok(watched)
    }
}

impl<T: Trimmed> Resource for Watched<T> {
    type DynamicType = ();
    type Scope = ClusterResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        T::Whole::kind(&())
    }

    fn group(_: &()) -> Cow<'_, str> {
        T::Whole::group(&())
    }

    fn version(_: &()) -> Cow<'_, str> {
        T::Whole::version(&())
    }

    fn plural(_: &()) -> Cow<'_, str> {
        T::Whole::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.version
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.version
    }
}

#[cfg(test)]
mod tests {
    use kube::core::ObjectList;

    use super::*;

    #[test]
    fn one_unreadable_object_leaves_the_rest_of_its_page() {
        let page = r#"{"metadata":{},"items":[
            {"metadata":{"name":"bad","resourceVersion":"7"},"status":{"capacity":{"cpu":"lots"}}},
            {"metadata":{"name":"good"}}]}"#;
        let items = serde_json::from_str::<ObjectList<Watched<api::Node>>>(page).unwrap().items;
        assert_eq!(items[0].object.as_ref().unwrap_err().1.path, "status.capacity.cpu");
        assert_eq!(items[0].version.resource_version.as_deref(), Some("7"));
        assert_eq!(items[1].object.as_ref().unwrap().metadata.name, "good");
    }
}
