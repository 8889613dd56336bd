//! Predicts a pod's type and mode.
//!
//! A pod becomes a set of [`features`], and two ensembles of decision trees score them. The trees
//! are fitted by `stowage-training`, and stored as a [`ModelFile`].

mod classes;
mod ensemble;
pub mod features;
mod file;
mod model;
mod prediction;
mod recent;

pub use classes::{Mode, PodType, UnknownClass};
pub use file::{BadModel, Branch, ModelFile, SCORE_UNIT, Tree, Trees};
pub use model::Model;
pub use prediction::{Explanation, Prediction};
pub use recent::Recent;
