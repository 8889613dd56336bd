//! The extender's wire format. Requests are read in any letter case, and replies are PascalCase.

use std::{borrow::Cow, collections::BTreeMap, fmt, marker::PhantomData};

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;
use stowage_api::{Invalid, Text};
use stowage_live::Advice;
use stowage_placement::Victims;

/// Declares a struct that is read as Go reads one: keys in any case, and `null` as absent.
macro_rules! go_struct {
    ($(#[$doc:meta])* struct $name:ident<$life:lifetime $(, $param:ident)?> { $($field:ident: $type:ty = $key:literal,)* }) => {
        $(#[$doc])*
        pub(crate) struct $name<$life $(, $param)?> {
            $(pub(crate) $field: Option<$type>,)*
        }

        impl<$life $(, $param: Deserialize<$life>)?> Deserialize<$life> for $name<$life $(, $param)?> {
            fn deserialize<D: Deserializer<$life>>(deserializer: D) -> Result<Self, D::Error> {
                struct Visitor<T>(PhantomData<T>);

                impl<$life $(, $param: Deserialize<$life>)?> de::Visitor<$life> for Visitor<$name<$life $(, $param)?>> {
                    type Value = $name<$life $(, $param)?>;

                    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                        f.write_str("an object")
                    }

                    fn visit_map<A: de::MapAccess<$life>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                        let mut value = $name { $($field: None,)* };
                        while let Some(Name(key)) = map.next_key()? {
                            $(if key.eq_ignore_ascii_case($key) {
                                value.$field = map.next_value()?;
                                continue;
                            })*
                            map.next_value::<de::IgnoredAny>()?;
                        }
                        Ok(value)
                    }
                }
                deserializer.deserialize_map(Visitor::<Self>(PhantomData))
            }
        }
    };
}

/// Text that is borrowed from the request unless it holds an escape.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(crate) struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

/// A list that starts with room for a large cluster's sample. Growing to that costs as much as filling it.
pub(crate) struct Names<'a>(Vec<Name<'a>>);

impl<'a> Deserialize<'a> for Names<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Names(Vec::with_capacity(512)))
    }
}

impl<'a> de::Visitor<'a> for Names<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of names")
    }

    fn visit_seq<A: de::SeqAccess<'a>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(name) = list.next_element()? {
            self.0.push(name);
        }
        Ok(self)
    }
}

go_struct! {
    /// Any of the three calls. The pod's type is open, so that the nodes can be read even if the pod cannot.
    struct Request<'a, P> {
        pod: P = "Pod",
        node_names: Names<'a> = "NodeNames",
        nodes: NodeList<'a> = "Nodes",
        meta_victims: BTreeMap<Name<'a>, Option<NodeVictims<'a>>> = "NodeNameToMetaVictims",
        victims: BTreeMap<Name<'a>, Option<NodeVictims<'a>>> = "NodeNameToVictims",
    }
}

go_struct! {
    struct NodeList<'a> {
        items: Vec<&'a RawValue> = "items",
    }
}

go_struct! {
    struct NodeVictims<'a> {
        pods: Vec<Option<Object<'a>>> = "Pods",
        budget_violations: i64 = "NumPDBViolations",
    }
}

go_struct! {
    /// A whole node or pod, or a victim that is only a UID.
    struct Object<'a> {
        uid: Name<'a> = "UID",
        metadata: Identity<'a> = "metadata",
    }
}

go_struct! {
    struct Identity<'a> {
        name: Name<'a> = "name",
        uid: Name<'a> = "uid",
    }
}

/// The nodes that a request offers: names, or whole objects without `nodeCacheCapable`.
pub(crate) struct Offer<'a> {
    names: Vec<Name<'a>>,
    objects: Option<Vec<&'a RawValue>>,
}

impl<'a, P> Request<'a, P> {
    pub(crate) fn take_offer(&mut self) -> Result<Offer<'a>, Invalid> {
        let objects = self.nodes.take().map(|list| list.items.unwrap_or_default());
        let names = match (self.node_names.take(), &objects) {
            (Some(Names(names)), _) if !names.is_empty() || objects.is_none() => {
                return Ok(Offer { names, objects: None });
            }
            (_, Some(objects)) => {
                objects.iter().enumerate().map(|(index, object)| name_of(index, object)).collect()
            }
            (_, None) => Err(Invalid {
                path: "NodeNames".into(),
                cause: "the request offers no nodes".into(),
            }),
        };
        Ok(Offer { names: names?, objects })
    }

    pub(crate) fn candidates(&self) -> Vec<Victims<'_>> {
        let nodes = [&self.meta_victims, &self.victims]
            .into_iter()
            .flatten()
            .find(|nodes| !nodes.is_empty());
        let candidates = nodes.into_iter().flatten().map(|(node, victims)| {
            let pods = victims.iter().flat_map(|victims| victims.pods.iter().flatten().flatten());
            let uids = pods.filter_map(|pod| {
                pod.uid.as_ref().or(pod.metadata.as_ref().and_then(|meta| meta.uid.as_ref()))
            });
            let budget_violations =
                victims.as_ref().and_then(|victims| victims.budget_violations).unwrap_or(0);
            Victims { node: &node.0, uids: uids.map(|uid| &*uid.0).collect(), budget_violations }
        });
        candidates.collect()
    }
}

fn name_of(index: usize, node: &RawValue) -> Result<Name<'_>, Invalid> {
    let object = serde_json::from_str::<Object>(node.get()).ok();
    let name = object.and_then(|object| object.metadata?.name);
    name.ok_or_else(|| Invalid {
        path: format!("Nodes.items[{index}]"),
        cause: "it has no metadata.name".into(),
    })
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct FilterReply<'a> {
    nodes: Option<Items<'a>>,
    node_names: Vec<&'a Name<'a>>,
    /// Always empty: a node listed here invites preemption.
    failed_nodes: BTreeMap<Text, Text>,
    failed_and_unresolvable_nodes: BTreeMap<&'a Name<'a>, &'a str>,
    error: &'a str,
}

#[derive(Serialize)]
struct Items<'a> {
    items: Vec<&'a RawValue>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct HostScore<'a> {
    host: &'a Name<'a>,
    score: u8,
}

impl Offer<'_> {
    pub(crate) fn names(&self) -> Vec<&str> {
        self.names.iter().map(|name| &*name.0).collect()
    }

    pub(crate) fn filter_reply<'s>(
        &'s self,
        advice: &'s Advice,
        error: &'s str,
    ) -> impl Serialize + 's {
        let passed = || advice.passed.iter().map(|place| *place as usize);
        let refused = advice.refused.iter().flat_map(|(reason, places)| {
            places.iter().map(|place| (&self.names[*place as usize], reason.as_str()))
        });
        FilterReply {
            nodes: self
                .objects
                .as_ref()
                .map(|objects| Items { items: passed().map(|place| objects[place]).collect() }),
            node_names: passed().map(|place| &self.names[place]).collect(),
            failed_nodes: BTreeMap::new(),
            failed_and_unresolvable_nodes: refused.collect(),
            error,
        }
    }

    pub(crate) fn prioritize_reply(&self, scores: Vec<u8>) -> impl Serialize + '_ {
        self.names
            .iter()
            .zip(scores)
            .map(|(host, score)| HostScore { host, score })
            .collect::<Vec<_>>()
    }
}

pub(crate) fn preempt_reply<'a>(kept: impl Iterator<Item = &'a Victims<'a>>) -> serde_json::Value {
    let nodes = kept.map(|victims| {
        let pods: Vec<_> = victims.uids.iter().map(|uid| serde_json::json!({"UID": uid})).collect();
        (
            victims.node.into(),
            serde_json::json!({"Pods": pods, "NumPDBViolations": victims.budget_violations}),
        )
    });
    serde_json::json!({"NodeNameToMetaVictims": serde_json::Map::from_iter(nodes)})
}
