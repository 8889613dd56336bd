//! The engine as a running process shares it: its lock, its record, and what it tells the cluster.
//!
//! [`Live`] is the handle that the observer feeds, the server asks and the autonomic loop reads.
//! Anything slow takes a [`View`] and lets go of the lock.

mod advice;
mod classifier;
mod courier;
mod diff;
mod journal;
mod live;
mod policies;
mod recall;
mod report;
mod snapshot;
mod status;
mod view;
mod waker;
mod what_if;

pub use advice::Advice;
pub use classifier::Classifier;
pub use courier::run_courier;
pub use diff::{Difference, diff};
pub use journal::{Action, ActionResult, Subject, Tally};
pub use live::{Clock, Live};
pub use policies::{PolicyFeed, read_policies};
pub use report::{DecisionReport, EventReport, NodeReport, Report};
pub use snapshot::BadSnapshot;
pub use status::{Calls, Status};
pub use view::{Explained, LoadSummary, NoSuchPod, NodeSummary, NodesReport, View};
pub use waker::{run_waker, wake, wake_all};
pub use what_if::{ChangedDecision, policies_in};
