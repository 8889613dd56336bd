//! A node's load: what was measured, plus what has arrived since, less what has left.

use std::time::Duration;

use stowage_api::{ResourceList, Time};

use super::Cluster;
use crate::{
    Demand, Dimension, MAX_AGE, Node, NodeId, NodeSample, PerDimension, PodId, Resident, Source,
    Vector, node::Departure,
};

/// A reading taken this long after a pod started includes all of it.
const WARM_UP: Duration = Duration::from_secs(60);

impl Cluster {
    pub(super) fn measure_node(&mut self, name: &str, source: Source, sample: &NodeSample) {
        let Some(id) = self.node_id(name).filter(|id| self.node(*id).is_some()) else { return };
        let now = self.now;
        let Some(node) = self.change_node(id) else { return };
        let capacity = node.idle(node.meter.nic_speed).map(|load| load.capacity);
        let level = |node: &Node, dimension| {
            let reading = node.meter.readings.best(dimension, now)?;
            let amount = reading.amount(capacity[dimension], now)?;
            Some((amount - node.meter.departed(dimension, reading.at), reading.at))
        };

        let before = PerDimension::from_fn(|dimension| level(node, dimension));
        node.meter.readings.record(source, &sample.samples, now);
        if let Some(speed) = sample.nic_speed {
            node.meter.nic_speed = Some(speed).filter(|speed| speed.is_finite() && *speed > 0.0);
        }
        let after = PerDimension::from_fn(|dimension| level(node, dimension));

        let rises = PerDimension::from_fn(|dimension| {
            let ((before, _), (after, at)) = before[dimension].zip(after[dimension])?;
            Some((after - before, at))
        });
        self.credit_arrivals(id, rises);
    }

    /// Takes a rise in the measurements as the new pods showing, so that they are not counted twice.
    fn credit_arrivals(&mut self, id: NodeId, mut rises: PerDimension<Option<(f64, Time)>>) {
        for pod in self.arrivals(id) {
            let Some(pod) = self.pods.get_mut(pod.0) else { continue };
            let Some((from, arrival)) = pod.visible_from().zip(pod.arrival.as_mut()) else {
                continue;
            };
            for dimension in Dimension::ALL {
                if let Some((rise, at)) = &mut rises[dimension]
                    && *at >= from
                {
                    let shown = rise.clamp(0.0, arrival.unseen[dimension].max(0.0));
                    arrival.unseen[dimension] -= shown;
                    *rise -= shown;
                }
            }
        }
    }

    fn arrivals(&self, id: NodeId) -> Vec<PodId> {
        let pods = self.nodes.get(id.0).into_iter().flat_map(|node| node.pods.iter().copied());
        pods.filter(|pod| self.pod(*pod).is_some_and(|pod| pod.arrival.is_some())).collect()
    }

    /// What the node's load would fall by if this pod left.
    pub fn share_of_load(&self, pod: &Resident) -> Vector {
        let Some(node) = pod.seat.and_then(|id| self.node(id)) else { return Vector::default() };
        let (demand, shown) = (self.demand_of(pod).amounts, self.shown(pod, node));
        PerDimension::from_fn(|dimension| match node.load[dimension].reading {
            Some(reading) if node.load[dimension].used.is_some() => {
                shown[dimension] + unseen(pod, dimension, reading.at)
            }
            _ => demand[dimension],
        })
    }

    /// How much of the node's measurements is this pod.
    fn shown(&self, pod: &Resident, node: &Node) -> Vector {
        let (demand, used) = (self.demand_of(pod).amounts, pod.used(self.now));
        PerDimension::from_fn(|dimension| {
            let load = &node.load[dimension];
            let Some((measured, reading)) = load.measured.zip(load.reading) else { return 0.0 };
            // Where pods ask for more than the node uses, the estimates are too high to subtract whole.
            let realised = (measured / node.demand[dimension]).min(1.0);
            let estimate = (demand[dimension] - unseen(pod, dimension, reading.at)).max(0.0);
            used[dimension].unwrap_or(estimate * realised).min(measured)
        })
    }

    pub(super) fn note_departure(&mut self, id: PodId) {
        let Some(pod) = self.pod(id).filter(|pod| pod.node.is_some()) else { return };
        let Some((seat, node)) = pod.seat.and_then(|id| Some((id, self.node(id)?))) else { return };
        let departure = Departure { at: self.now, used: self.shown(pod, node) };
        if departure.used.sum() > 0.0
            && let Some(node) = self.change_node(seat)
        {
            node.meter.departures.push(departure);
        }
    }

    pub(super) fn expire_readings(&mut self) {
        for index in 0..self.expiries.len() {
            if self.expiries[index].is_some_and(|expiry| expiry < self.now) {
                self.changed.push(NodeId(index as u32));
            }
        }
    }

    /// Sums from scratch, which cannot drift as a running total would.
    pub(super) fn recompute(&mut self, id: NodeId) {
        let now = self.now;
        let Some(node) = self.nodes.get(id.0) else { return };
        let mut load = node.idle(node.meter.nic_speed);
        for dimension in Dimension::ALL {
            let load = &mut load[dimension];
            load.reading = node.meter.readings.best(dimension, now);
            load.measured = load.reading.and_then(|reading| reading.amount(load.capacity, now));
        }

        let mut requested = ResourceList::default();
        let (mut demand, mut arrived) = (Vector::default(), Vector::default());
        let mut settled = Vec::new();
        // Short loops let the processor wait for many pods' memory at once.
        let pods = Vec::from_iter(node.pods.iter().filter_map(|id| Some((id, self.pod(*id)?))));
        let histories = Vec::from_iter(pods.iter().map(|(_, pod)| self.history_of(pod)));
        for ((id, pod), history) in pods.into_iter().zip(histories) {
            requested.add(&pod.shape.requests);
            demand += Demand::of(&pod.shape, history).amounts;
            if pod.arrival.is_some() {
                arrived += PerDimension::from_fn(|d| {
                    load[d].reading.map_or(0.0, |r| unseen(pod, d, r.at))
                });
                // Any reading that is still fresh includes it.
                settled.extend(is_included(pod, now - MAX_AGE).then_some(*id));
            }
        }
        for dimension in Dimension::ALL {
            let load = &mut load[dimension];
            load.used = load.measured.zip(load.reading).map(|(measured, reading)| {
                (measured - node.meter.departed(dimension, reading.at)).max(0.0)
                    + arrived[dimension]
            });
            load.expected = load.used.unwrap_or(demand[dimension]);
        }

        for pod in settled {
            self.pods.get_mut(pod.0).and_then(|pod| pod.arrival.take());
        }
        let Some(node) = self.nodes.get_mut(id.0) else { return };
        node.meter.departures.retain(|departure| now.since(departure.at) <= MAX_AGE);
        node.signals.drop_stale(now);
        (node.load, node.requested, node.demand) = (load, requested, demand);
        self.expiries[id.index()] = node.expiry();
    }
}

/// Whether a reading taken then includes all of the pod.
fn is_included(pod: &Resident, reading_at: Time) -> bool {
    pod.arrival.as_ref().is_none_or(|arrival| {
        let warm_up = if arrival.warms_up { WARM_UP } else { Duration::ZERO };
        pod.visible_from().is_some_and(|from| reading_at >= from + warm_up)
    })
}

fn unseen(pod: &Resident, dimension: Dimension, reading_at: Time) -> f64 {
    let arrival = pod.arrival.as_ref().filter(|_| !is_included(pod, reading_at));
    arrival.map_or(0.0, |arrival| arrival.unseen[dimension])
}
