//! A real control plane, filled with nodes and running workloads.

use futures::StreamExt;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use crate::{
    load,
    objects::{REPLICAS, resident, sized_node},
    support::{ControlPlane, Server, block_on, serve},
};

pub(crate) const PODS: &str = "/api/v1/namespaces/default/pods";
/// The API server's cheapest way to answer.
pub(crate) const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

pub(crate) struct World {
    pub(crate) plane: ControlPlane,
    pub(crate) prometheus: String,
    pub(crate) state: String,
    /// A copy of the built-in one.
    pub(crate) model: String,
}

impl World {
    pub(crate) fn new(nodes: usize, pods: usize) -> Self {
        eprintln!("creating {nodes} nodes and {pods} pods");
        let plane =
            ControlPlane::start().expect("run scripts/test once, to install the control plane");
        let state = plane.path("state");
        load::write_history(&state, pods / REPLICAS);
        let model = plane.write_file("model.json", include_str!("../../model/builtin.json"));
        let world = Self {
            model,
            prometheus: load::start_prometheus(nodes, pods),
            state: state.display().to_string(),
            plane,
        };
        world.create("/api/v1/nodes", (0..nodes).map(sized_node));
        world.create(PODS, (0..pods).map(|n| resident(n, nodes)));
        world
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.plane.request(method, path).header("Accept", PROTOBUF)
    }

    pub(crate) fn create(&self, path: &str, objects: impl Iterator<Item = Value>) {
        send_all(objects.map(|object| {
            self.request(Method::POST, path).query(&[("fieldValidation", "Ignore")]).json(&object)
        }));
    }

    /// With its default settings, and ready.
    pub(crate) fn start_stowage(&self) -> Server {
        serve(
            &self.plane,
            &[
                "--metrics-interval",
                "15s",
                "--prometheus",
                &self.prometheus,
                "--state-dir",
                &self.state,
                "--model",
                &self.model,
            ],
        )
    }
}

pub(crate) fn send_all(requests: impl Iterator<Item = RequestBuilder>) {
    block_on(futures::stream::iter(requests).for_each_concurrent(32, send));
}

pub(crate) async fn send(request: RequestBuilder) {
    let reply = request.send().await.unwrap();
    let (status, body) = (reply.status(), reply.bytes().await.unwrap());
    assert!(status.is_success(), "{}", String::from_utf8_lossy(&body));
}
