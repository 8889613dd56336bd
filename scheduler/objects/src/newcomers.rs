//! Reads the pods that kube-scheduler asks about. Replicas come together, so their spec is read once.

use std::{
    hash::{BuildHasher, Hash, Hasher},
    sync::Arc,
};

use foldhash::quality::RandomState;
use serde::Deserialize;
use serde_json::value::RawValue;
use stowage_api::{self as api, Invalid, Text, from_json, nullable};
use stowage_cluster::{Pod, Shape};
use stowage_model::{Model, Recent, features::workload_name};

use crate::pod::{shape, with_shape};

/// The API server gives each pod a volume of this name and five random letters.
const TOKEN_VOLUME: &[u8] = br#""name":"kube-api-access-"#;
const RANDOM_LETTERS: usize = 5;

/// A pod whose spec is not read yet.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Newcomer<'a> {
    #[serde(deserialize_with = "nullable")]
    metadata: api::Meta,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
    #[serde(deserialize_with = "nullable")]
    status: api::PodStatus,
}

#[derive(Default)]
pub struct Newcomers {
    hasher: RandomState,
    /// Each answer keeps its model alive, so that no other can have the address that was hashed.
    recent: Recent<(Arc<Model>, Result<Reading, Invalid>)>,
}

#[derive(Clone)]
struct Reading {
    shape: Arc<Shape>,
    node_name: Text,
}

impl Newcomers {
    /// The same as [`crate::pod`] gives for the whole object.
    pub fn pod(&self, newcomer: Newcomer<'_>, model: Arc<Model>) -> Result<Pod, Invalid> {
        let Newcomer { metadata, spec, status } = newcomer;
        let mut pod = api::Pod { metadata, status, ..api::Pod::default() };
        let spec = spec.map_or("{}", RawValue::get).as_bytes();
        // What a pod that has run requests depends on its status too.
        let has_run = pod.container_statuses().next().is_some();
        let hash = self.hash(&pod, spec, &model);
        let mut read = || {
            pod.spec = from_json(spec).map_err(|fault| fault.inside("spec"))?;
            let shape = Arc::new(shape(&pod, &model));
            Ok(Reading { shape, node_name: pod.spec.node_name.clone() })
        };
        let reading =
            if has_run { read() } else { self.recent.get_or(hash, || (model.clone(), read())).1 }?;
        pod.spec.node_name = reading.node_name;
        Ok(with_shape(&pod, reading.shape))
    }

    fn hash(&self, pod: &api::Pod, mut spec: &[u8], model: &Arc<Model>) -> u64 {
        let (meta, mut hasher) = (&pod.metadata, self.hasher.build_hasher());
        (Arc::as_ptr(model), workload_name(pod)).hash(&mut hasher);
        (&meta.namespace, &meta.labels, &meta.annotations).hash(&mut hasher);
        for owner in &meta.owner_references {
            (&owner.kind, owner.controller).hash(&mut hasher);
        }
        while let Some(start) = memchr::memmem::find(spec, TOKEN_VOLUME) {
            let (same, rest) = spec.split_at(start + TOKEN_VOLUME.len());
            same.hash(&mut hasher);
            let letters = rest.iter().take(RANDOM_LETTERS);
            spec = &rest[letters.take_while(|byte| byte.is_ascii_alphanumeric()).count()..];
        }
        spec.hash(&mut hasher);
        hasher.finish()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn replica(suffix: &str) -> Value {
        let token = format!("kube-api-access-{suffix}");
        let container = json!({
            "name": "main", "image": "acme/shop", "resources": {"requests": {"cpu": "1"}},
            "env": [{"name": "APP_ENV", "value": "prod"}],
            "volumeMounts": [{"name": token, "mountPath": "/var/run/secrets/kubernetes.io"}],
        });
        let owner = json!({"kind": "ReplicaSet", "name": "shop-7d86b7ac91", "controller": true});
        json!({
            "metadata": {
                "name": format!("shop-7d86b7ac91-{suffix}"), "uid": suffix, "namespace": "shop",
                "labels": {}, "annotations": {}, "ownerReferences": [owner],
            },
            "spec": {"containers": [container], "volumes": [{"name": token, "projected": {}}], "nodeName": ""},
            "status": {},
        })
    }

    fn read(newcomers: &Newcomers, object: &Value, model: Arc<Model>) -> Result<Pod, Invalid> {
        newcomers.pod(from_json(object.to_string().as_bytes()).unwrap(), model)
    }

    #[test]
    fn replicas_share_a_reading_until_the_model_changes() {
        let newcomers = Newcomers::default();
        let other = Model::from_bytes(include_bytes!("../../../model/builtin.json")).unwrap();
        let [first, second, third] =
            [("x2k9p", Model::builtin()), ("b7wqz", Model::builtin()), ("b7wqz", Arc::new(other))]
                .map(|(suffix, model)| read(&newcomers, &replica(suffix), model).unwrap());
        assert!(Arc::ptr_eq(&first.shape, &second.shape) && first.uid != second.uid);
        assert!(!Arc::ptr_eq(&second.shape, &third.shape));
    }

    #[test]
    fn a_pod_that_differs_is_read_as_if_it_came_first() {
        let resized = json!([{"name": "main", "resources": {"requests": {"cpu": "3"}}}]);
        for (pointer, value) in [
            ("/metadata/namespace", json!("shop-dev")),
            ("/metadata/labels", json!({"env": "dev"})),
            ("/metadata/annotations", json!({"stowage.dev/skip": "true"})),
            ("/metadata/ownerReferences/0/name", json!("backup-7d86b7ac91")),
            ("/metadata/ownerReferences/0/kind", json!("Job")),
            ("/metadata/ownerReferences", json!(null)),
            ("/spec/containers/0/env/0/value", json!("qa")),
            ("/spec/containers/0/resources/requests/cpu", json!("2")),
            ("/spec/volumes/0", json!({"name": "kube-api-access-x2k9p", "emptyDir": {}})),
            ("/spec/nodeName", json!("a")),
            ("/spec", json!(null)),
            ("/status", json!({"containerStatuses": resized})),
        ] {
            let (newcomers, mut object) = (Newcomers::default(), replica("x2k9p"));
            let plain = read(&newcomers, &object, Model::builtin()).unwrap();
            *object.pointer_mut(pointer).unwrap() = value;
            let whole = serde_json::from_value(object.clone()).unwrap();
            let wanted = crate::pod(&whole, &Model::builtin());
            assert!(wanted.shape != plain.shape || wanted.node.is_some(), "{pointer} is no change");
            for _ in 0..2 {
                assert_eq!(
                    read(&newcomers, &object, Model::builtin()).unwrap(),
                    wanted,
                    "{pointer}"
                );
            }
        }
    }

    #[test]
    fn an_error_names_the_field() {
        let object = json!({"spec": {"priority": "high"}});
        let fault = read(&Newcomers::default(), &object, Model::builtin()).unwrap_err();
        assert_eq!(fault.path, "spec.priority");
    }
}
