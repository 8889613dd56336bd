//! Nodes that wait their turn, each at most once.

use std::{collections::VecDeque, mem};

use crate::NodeId;

#[derive(Clone, Debug, Default)]
pub(super) struct Queue {
    /// It may still hold a node that was removed.
    order: VecDeque<NodeId>,
    /// By [`NodeId::index`].
    is_waiting: Vec<bool>,
}

impl Queue {
    pub(super) fn make_room(&mut self, node_slots: usize) {
        self.is_waiting.resize(node_slots, false);
    }

    pub(super) fn push(&mut self, id: NodeId) {
        if !mem::replace(&mut self.is_waiting[id.index()], true) {
            self.order.push_back(id);
        }
    }

    pub(super) fn pop(&mut self) -> Option<NodeId> {
        loop {
            let id = self.order.pop_front()?;
            if self.remove(id) {
                return Some(id);
            }
        }
    }

    /// Says whether it was waiting.
    #[inline]
    pub(super) fn remove(&mut self, id: NodeId) -> bool {
        // Most are not, and a write would dirty their cache lines.
        self.is_waiting[id.index()] && mem::take(&mut self.is_waiting[id.index()])
    }

    /// It may be false until [`Self::pop`] has passed the nodes that were removed.
    pub(super) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }
}
