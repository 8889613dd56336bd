//! `/filter`, `/prioritize` and `/preempt`. Whatever goes wrong here, no node is refused for it.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json,
    extract::Request as HttpRequest,
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::IgnoredAny;
use stowage_api::{Invalid, from_json};
use stowage_cluster::Pod;
use stowage_live::{Advice, Live};
use stowage_objects::{Newcomer, Newcomers};

use crate::{
    metrics::Metrics,
    protocol::{Request, preempt_reply},
    refusal::Refusal,
    room::Room,
};

/// How long a decision's record and booking wait, unless something needs them. A caller on the same
/// core would otherwise read its reply only after them.
const HEAD_START: Duration = Duration::from_millis(1);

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
    newcomers: Newcomers,
}

impl Extender {
    pub(crate) fn new(live: Arc<Live>, metrics: Arc<Metrics>) -> Self {
        Self { live, metrics, room: Room::for_the_scheduler(), newcomers: Newcomers::default() }
    }

    pub(crate) async fn answer(&self, verb: Verb, request: HttpRequest) -> Response {
        if request.method() != Method::POST {
            return (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response();
        }
        let started = Instant::now();
        let decide = async |request| self.decide(verb, request).await.into_response();
        let response = self.room.admit(request, decide).await.into_response();
        self.metrics.answered(verb, started.elapsed());
        if let Verb::Filter = verb {
            let live = self.live.clone();
            tokio::spawn(async move {
                tokio::time::sleep(HEAD_START).await;
                live.settle();
            });
        }
        response
    }

    async fn decide(&self, verb: Verb, request: HttpRequest) -> Result<Response, Refusal> {
        let body = Limited::new(request.into_body(), self.room.largest_body).collect().await;
        let body = body.map_err(|error| match error.downcast::<LengthLimitError>() {
            Ok(_) => self.room.too_large(),
            Err(other) => Refusal::bad_request(other),
        })?;
        let answer = match verb {
            Verb::Filter => Self::filter,
            Verb::Prioritize => Self::prioritize,
            Verb::Preempt => Self::preempt,
        };
        answer(self, &body.to_bytes())
    }

    fn filter(&self, body: &[u8]) -> Result<Response, Refusal> {
        let (pod, mut request) = read(body)?;
        let offer = request.take_offer()?;
        let names = offer.names();
        let (advice, error) = match self.judge(pod, |pod| self.live.filter(pod, &names)) {
            Ok(advice) => (advice, String::new()),
            Err(error) => (Advice::pass_all(names.len()), error),
        };
        Ok(Json(offer.filter_reply(&advice, &error)).into_response())
    }

    fn prioritize(&self, body: &[u8]) -> Result<Response, Refusal> {
        let (pod, mut request) = read(body)?;
        let offer = request.take_offer()?;
        let names = offer.names();
        // This reply has no field for an error, and kube-scheduler carries on after a failed call.
        let scores = self
            .judge(pod, |pod| self.live.prioritize(&pod, &names))
            .map_err(Refusal::bad_request)?;
        Ok(Json(offer.prioritize_reply(scores)).into_response())
    }

    fn preempt(&self, body: &[u8]) -> Result<Response, Refusal> {
        let (pod, request) = read(body)?;
        let candidates = request.candidates();
        let keep = self
            .judge(pod, |pod| self.live.preempt(&pod, &candidates))
            .map_err(Refusal::bad_request)?;
        // kube-scheduler takes a node with no victims in the reply as an error.
        let kept =
            candidates.iter().zip(keep).filter(|(victims, keep)| *keep && !victims.uids.is_empty());
        Ok(Json(preempt_reply(kept.map(|(victims, _)| victims))).into_response())
    }

    fn judge<T>(
        &self,
        pod: Result<Newcomer<'_>, Invalid>,
        decide: impl FnOnce(Pod) -> T,
    ) -> Result<T, String> {
        let judge = || {
            let pod = self.newcomers.pod(pod?, self.live.model());
            pod.map(decide).map_err(|fault| fault.inside("Pod"))
        };
        let outcome = match catch_unwind(AssertUnwindSafe(judge)) {
            Ok(outcome) => outcome.map_err(|fault| fault.to_string()),
            Err(_) => Err("internal fault".into()),
        };
        outcome
            .inspect_err(|error| tracing::warn!(error, "cannot judge a pod, so every node passes"))
    }
}

type Read<'a> = (Result<Newcomer<'a>, Invalid>, Request<'a, IgnoredAny>);

/// Fails only if not even the nodes can be read.
fn read(body: &[u8]) -> Result<Read<'_>, Invalid> {
    match from_json::<Request<Newcomer>>(body) {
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
