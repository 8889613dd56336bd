//! Nodes come, change and go.

use std::{hash::BuildHasher, sync::Arc};

use stowage_api::Text;

use super::Cluster;
use crate::{Node, NodeId, NodeInfo};

impl Cluster {
    pub(super) fn put_node(&mut self, info: Arc<NodeInfo>) {
        if self.node_named(&info.name).is_some_and(|node| node.info == info) {
            return;
        }
        let id = self.node_slot(&info.name);
        let Some(node) = self.change_node(id) else { return };
        if node.present && node.uid != info.uid {
            forget_machine(node);
        }
        node.info = info;
        node.present = true;
    }

    pub(super) fn remove_node(&mut self, name: &str) {
        if let Some(node) = self.node_id(name).and_then(|id| self.change_node(id)) {
            forget_machine(node);
            node.present = false;
        }
    }

    /// A pod may name a node before the node's own event arrives, and after it has gone.
    pub(super) fn node_slot(&mut self, name: &Text) -> NodeId {
        if let Some(id) = self.node_id(name) {
            return id;
        }
        let info = Arc::new(NodeInfo { name: name.clone(), ..NodeInfo::default() });
        let id = NodeId(self.nodes.insert(Node { info, ..Node::default() }));
        Arc::make_mut(&mut self.node_ids).insert(self.name_hasher.hash_one(name.as_str()), id);
        self.changed.make_room(self.nodes.slots());
        self.aging.make_room(self.nodes.slots());
        self.expiries.resize(self.nodes.slots(), None);
        id
    }

    /// Opens a node for writing, and queues it to be recomputed.
    pub(super) fn change_node(&mut self, id: NodeId) -> Option<&mut Node> {
        self.changed.push(id);
        self.nodes.get_mut(id.0)
    }

    /// Whether a decision might have to recompute a node.
    pub fn has_changed_nodes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Recomputes one node that has changed or aged, and names it. `None` means that all are up to date.
    pub fn refresh_next(&mut self) -> Option<NodeId> {
        let id = self.changed.pop().or_else(|| self.aging.pop())?;
        self.renew(id);
        Some(id)
    }

    /// Recomputes this node if it has changed, and says whether it had.
    #[inline]
    pub fn refresh(&mut self, id: NodeId) -> bool {
        let changed = self.changed.remove(id);
        if changed {
            self.renew(id);
        }
        changed
    }

    fn renew(&mut self, id: NodeId) {
        self.recompute(id);
        self.drop_if_unused(id);
    }

    /// Queues every node to be recomputed.
    pub fn change_all_nodes(&mut self) {
        let ids: Vec<NodeId> = self.nodes().map(|(id, _)| id).collect();
        ids.into_iter().for_each(|id| self.changed.push(id));
    }

    fn drop_if_unused(&mut self, id: NodeId) {
        let unused = self.nodes.get(id.0).is_some_and(|node| !node.present && node.pods.is_empty());
        if unused && let Some(node) = self.nodes.remove(id.0) {
            Arc::make_mut(&mut self.node_ids)
                .remove(&self.name_hasher.hash_one(node.name.as_str()));
            self.expiries[id.index()] = None;
        }
    }
}

/// Another machine may take the name, and must not inherit these figures.
fn forget_machine(node: &mut Node) {
    node.meter = Default::default();
    node.signals = Default::default();
    node.load = Default::default();
}
