//! Turns Kubernetes objects and manifest files into the types of the live model.

mod hints;
mod lineage;
pub mod manifests;
mod newcomers;
mod node;
mod pod;
mod sharing;

pub use newcomers::{Newcomer, Newcomers};
pub use node::{namespace_event, node};
pub use pod::pod;
pub use sharing::PodEvents;
