//! `/filter`, `/prioritize` and `/preempt`. Whatever goes wrong here, no node is refused for it.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Instant,
};

use axum::{
    Json,
    extract::Request as HttpRequest,
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::IgnoredAny;
use stowage_api::{self as api, Invalid, from_json};
use stowage_cluster::Pod;
use stowage_live::{Advice, Live};

use crate::{
    metrics::Metrics,
    protocol::{Request, preempt_reply},
    refusal::Refusal,
    room::Room,
};

#[derive(Clone, Copy)]
pub(crate) enum Verb {
    Filter,
    Prioritize,
    Preempt,
}

impl Verb {
    pub(crate) const ALL: [Self; 3] = [Self::Filter, Self::Prioritize, Self::Preempt];

    pub(crate) fn name(self) -> &'static str {
        ["filter", "prioritize", "preempt"][self as usize]
    }

    pub(crate) fn at(path: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|verb| path.strip_prefix('/') == Some(verb.name()))
    }
}

pub(crate) struct Extender {
    live: Arc<Live>,
    metrics: Arc<Metrics>,
    room: Room,
}

impl Extender {
    pub(crate) fn new(live: Arc<Live>, metrics: Arc<Metrics>) -> Self {
        Self { live, metrics, room: Room::for_the_scheduler() }
    }

    pub(crate) async fn answer(&self, verb: Verb, request: HttpRequest) -> Response {
        if request.method() != Method::POST {
            return (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response();
        }
        let started = Instant::now();
        let decide = async |request| self.decide(verb, request).await.into_response();
        let response = self.room.admit(request, decide).await.into_response();
        let (live, metrics, took) = (self.live.clone(), self.metrics.clone(), started.elapsed());
        // The listener has one thread, so this runs once the reply is written.
        tokio::spawn(async move {
            live.settle();
            metrics.answered(verb, took);
        });
        response
    }

    async fn decide(&self, verb: Verb, request: HttpRequest) -> Result<Response, Refusal> {
        let body = Limited::new(request.into_body(), self.room.largest_body).collect().await;
        let body = body.map_err(|error| match error.downcast::<LengthLimitError>() {
            Ok(_) => self.room.too_large(),
            Err(other) => Refusal::bad_request(other),
        })?;
        let answer = match verb {
            Verb::Filter => filter,
            Verb::Prioritize => prioritize,
            Verb::Preempt => preempt,
        };
        answer(&self.live, &body.to_bytes())
    }
}

fn filter(live: &Live, body: &[u8]) -> Result<Response, Refusal> {
    let (pod, mut request) = read(body)?;
    let offer = request.take_offer()?;
    let names = offer.names();
    let (advice, error) = match judge(live, pod, |pod| live.filter(pod, &names)) {
        Ok(advice) => (advice, String::new()),
        Err(error) => (Advice::pass_all(names.len()), error),
    };
    Ok(Json(offer.filter_reply(&advice, &error)).into_response())
}

fn prioritize(live: &Live, body: &[u8]) -> Result<Response, Refusal> {
    let (pod, mut request) = read(body)?;
    let offer = request.take_offer()?;
    let names = offer.names();
    // This reply has no field for an error, and kube-scheduler carries on after a failed call.
    let scores =
        judge(live, pod, |pod| live.prioritize(&pod, &names)).map_err(Refusal::bad_request)?;
    Ok(Json(offer.prioritize_reply(scores)).into_response())
}

fn preempt(live: &Live, body: &[u8]) -> Result<Response, Refusal> {
    let (pod, request) = read(body)?;
    let candidates = request.candidates();
    let keep =
        judge(live, pod, |pod| live.preempt(&pod, &candidates)).map_err(Refusal::bad_request)?;
    // kube-scheduler takes a node with no victims in the reply as an error.
    let kept =
        candidates.iter().zip(keep).filter(|(victims, keep)| *keep && !victims.uids.is_empty());
    Ok(Json(preempt_reply(kept.map(|(victims, _)| victims))).into_response())
}

type Read<'a> = (Result<api::Pod, Invalid>, Request<'a, IgnoredAny>);

/// Fails only if not even the nodes can be read.
fn read(body: &[u8]) -> Result<Read<'_>, Invalid> {
    match from_json::<Request<api::Pod>>(body) {
        Ok(Request { pod, node_names, nodes, meta_victims, victims }) => {
            let pod = pod.ok_or_else(|| Invalid {
                path: "Pod".into(),
                cause: "the request has no pod".into(),
            });
            Ok((pod, Request { pod: None, node_names, nodes, meta_victims, victims }))
        }
        Err(fault) => Ok((Err(fault), from_json(body)?)),
    }
}

fn judge<T>(
    live: &Live,
    pod: Result<api::Pod, Invalid>,
    decide: impl FnOnce(Pod) -> T,
) -> Result<T, String> {
    let outcome = pod.map_err(|fault| fault.to_string()).and_then(|pod| {
        let decide = AssertUnwindSafe(|| decide(stowage_objects::pod(&pod, &live.model())));
        catch_unwind(decide).map_err(|_| "internal fault".into())
    });
    outcome.inspect_err(|error| tracing::warn!(error, "cannot judge a pod, so every node passes"))
}
