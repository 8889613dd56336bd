//! The decision function: one pod and some nodes in, a verdict for each node out.

use std::sync::Arc;

use stowage_cluster::{Demand, Dimension, NodeId, PerDimension, Pod, Vector};
use stowage_model::Mode;
use stowage_policy::{Scope, Strategy};

use crate::{
    Engine, Feasibility, Standing, Verdict, author,
    board::Row,
    lanes::{LANES, Lanes, Scale, total},
    near::Near,
    risk::Risk,
    rulebook::{Per, Rulebook, concerns_pod, preferred_value, refuses},
};

/// An unmeasured CPU or memory is worse than both of the others.
const BLINDNESS: PerDimension<u8> = PerDimension { cpu: 4, memory: 4, network: 1, disk: 1 };

/// How many of the best nodes are always weighed in full, and kept for `why`.
const LEADERS: usize = 3;

/// Whose added risk is worked out.
#[derive(Clone, Copy, PartialEq)]
enum Weighed {
    All,
    Contenders,
}

pub struct Ranking {
    /// Those that fit come first. Otherwise they are in no order.
    pub verdicts: Vec<Verdict>,
    /// The best few, best first.
    pub leaders: Vec<Verdict>,
    pub demand: Demand,
    pub mode: Mode,
    /// Whether kube-scheduler's own scores for the pod are all known here.
    pub(crate) fully_modelled: bool,
    pub(crate) rulebook: Arc<Rulebook>,
    pub(crate) terms: Vec<Term>,
    pub(crate) near: Option<Near>,
}

/// Up to [`LANES`] preferences that were scored together.
pub(crate) struct Term {
    /// Each rule with its lane.
    pub(crate) rules: Vec<(usize, usize)>,
    pub(crate) scale: Scale,
    pub(crate) values: Values,
}

pub(crate) enum Values {
    /// In this block of the board.
    Cached(usize),
    /// Worked out for this pod, by [`Verdict::offered`].
    Fresh(Vec<Lanes>),
}

impl Ranking {
    pub fn best(&self) -> Option<&Verdict> {
        self.leaders.first()
    }

    pub fn sort(&mut self) {
        self.verdicts.sort_unstable_by(Verdict::order);
    }

    /// Sorts, and gives each verdict's score from 0 to 10. Exactly one node gets 10, so that it wins
    /// among those that the pod's author likes equally.
    pub fn scores(&mut self) -> Vec<u8> {
        self.sort();
        let passing = self.verdicts.iter().take_while(|verdict| verdict.standing.passes()).count();
        let score = |place: usize| match place {
            0 if !matches!(self.verdicts[0].standing, Standing::Barred(_)) => 10,
            _ if place >= passing => 0,
            _ => 9 - ((place - 1) * 9 / (passing - 1).max(9)) as u8,
        };
        (0..self.verdicts.len()).map(score).collect()
    }
}

fn leaders(verdicts: &[Verdict]) -> Vec<Verdict> {
    let mut best: Vec<Verdict> = Vec::with_capacity(LEADERS + 1);
    for verdict in verdicts {
        if best.get(LEADERS - 1).is_none_or(|last| verdict.order(last).is_lt()) {
            best.insert(best.partition_point(|kept| kept.order(verdict).is_lt()), *verdict);
            best.truncate(LEADERS);
        }
    }
    best
}

/// A pod's demand, held against the ceilings.
pub(crate) struct Gauge {
    amounts: Vector,
    /// One over the ceiling, or zero where the pod does not notice the dimension.
    per_ceiling: Vector,
}

impl Gauge {
    pub(crate) fn new(demand: &Demand, ceilings: &Vector) -> Self {
        let per_ceiling =
            PerDimension::from_fn(|d| if demand.notices(d) { 1.0 / ceilings[d] } else { 0.0 });
        Self { amounts: demand.amounts, per_ceiling }
    }

    /// The ceiling that the pod would break by most, and how many times that ceiling the node would be at.
    #[inline]
    pub(crate) fn breach(
        &self,
        share: &PerDimension<f32>,
        per_unit: &PerDimension<f32>,
        bounded: &PerDimension<bool>,
    ) -> Option<(Dimension, f64)> {
        // Exactly at the ceiling is not over it, whatever rounding says.
        let mut worst = (None, 1.0 + 1e-6);
        for dimension in Dimension::ALL {
            let added = self.amounts[dimension] * f64::from(per_unit[dimension]);
            let level = (f64::from(share[dimension]) + added) * self.per_ceiling[dimension];
            if level > worst.1 && bounded[dimension] {
                worst = (Some(dimension), level);
            }
        }
        Some((worst.0?, worst.1))
    }
}

/// The `require`s that concern one pod.
struct Requires {
    /// The rule that refuses the pod on every node.
    everywhere: Option<usize>,
    cached: Vec<u64>,
    paired: Vec<usize>,
}

impl Engine {
    /// Judges each node for the pod. The nodes must be up to date, as [`Self::resolve`] leaves them.
    pub fn rank(&self, pod: &Pod, nodes: &[Option<NodeId>]) -> Ranking {
        self.rank_weighing(Weighed::All, pod, nodes)
    }

    /// The same standings and [`Ranking::leaders`], sooner. Other nodes' costs may be too low.
    pub fn rank_leaders(&self, pod: &Pod, nodes: &[Option<NodeId>]) -> Ranking {
        self.rank_weighing(Weighed::Contenders, pod, nodes)
    }

    fn rank_weighing(&self, weighed: Weighed, pod: &Pod, nodes: &[Option<NodeId>]) -> Ranking {
        let rulebook = &*self.rulebook;
        let demand = self.cluster.demand(pod);
        let mut scope = Scope::new(&rulebook.rules, &self.cluster);
        scope.pod(pod);
        let concerned: Vec<usize> = (0..rulebook.entries.len())
            .filter(|rule| concerns_pod(rulebook.rule(*rule), &scope))
            .collect();

        let (mut verdicts, fitting) = self.judge(pod, &demand, nodes, &concerned, &mut scope);
        let (mut terms, mut near, mut fully_modelled) = (Vec::new(), None, false);
        if !pod.shape.hints.skip {
            let fitting = &mut verdicts[..fitting];
            terms = self.weigh_preferences(&concerned, &mut scope, fitting, nodes.len());
            near = self.weigh_nearness(pod, fitting);
            fully_modelled = author::weigh(self, pod, fitting);
            self.weigh_risk(weighed, pod, &demand, fitting);
        }
        let mode = self.cluster.mode(pod);
        Ranking {
            leaders: leaders(&verdicts),
            verdicts,
            demand,
            mode,
            fully_modelled,
            rulebook: self.rulebook.clone(),
            terms,
            near,
        }
    }

    /// Ranks every node that kube-scheduler could put the pod on. All nodes must be up to date.
    pub fn survey(&self, pod: &Pod) -> Ranking {
        let feasibility = Feasibility::new(&self.cluster, pod);
        let open = self.cluster.nodes().filter(|(_, node)| feasibility.obstacle(node).is_none());
        self.rank(pod, &open.map(|(id, _)| Some(id)).collect::<Vec<_>>())
    }

    /// Gives each node its standing. Those that fit come first, and their count is returned too.
    fn judge<'a>(
        &'a self,
        pod: &Pod,
        demand: &Demand,
        nodes: &[Option<NodeId>],
        concerned: &[usize],
        scope: &mut Scope<'a>,
    ) -> (Vec<Verdict>, usize) {
        let requires = self.requires(concerned, scope);
        let gauge = Gauge::new(demand, &self.rules().ceilings);
        let exempt = pod.is_daemon() || pod.shape.critical || pod.shape.hints.skip;
        let nominated = pod.nominated_node.as_ref().and_then(|name| self.cluster.node_id(name));
        let blindness = PerDimension::from_fn(|d| if demand.notices(d) { BLINDNESS[d] } else { 0 });

        let [mut fitting, mut rest] = [(); 2].map(|()| Vec::with_capacity(nodes.len()));
        // A loop of its own lets the processor wait for many rows at once.
        let rows = Vec::from_iter(nodes.iter().map(|node| self.board.row((*node)?)));
        for ((offered, &node), row) in (0..).zip(nodes).zip(rows) {
            let mut verdict = Verdict {
                offered,
                node: None,
                standing: Standing::Unseen,
                author: 0,
                blindness: 0,
                cost: 0.0,
                points: 0.0,
                lot: offered,
            };
            if let Some((id, row)) = node.zip(row) {
                (verdict.node, verdict.lot) = (node, row.lot);
                if let Some(rule) = self.barring_rule(id, &requires, scope) {
                    verdict.standing = Standing::Barred(rule as u16);
                } else if let Some((dimension, level)) =
                    gauge.breach(&row.share, &row.per_unit, &row.bounded)
                {
                    let tolerated = exempt || nominated == node;
                    verdict.standing = if tolerated {
                        Standing::Tolerated(dimension)
                    } else {
                        Standing::Overloaded(dimension)
                    };
                    verdict.cost = level as f32;
                } else {
                    verdict.standing = Standing::Fits;
                    verdict.blindness = blindness
                        .iter()
                        .map(|(d, weight)| weight * u8::from(!row.measured[d]))
                        .sum();
                    fitting.push(verdict);
                    continue;
                }
            }
            rest.push(verdict);
        }
        let count = fitting.len();
        fitting.append(&mut rest);
        (fitting, count)
    }

    fn requires(&self, concerned: &[usize], scope: &Scope<'_>) -> Requires {
        let mut requires = Requires {
            everywhere: None,
            cached: vec![0; self.board.refusals.len()],
            paired: Vec::new(),
        };
        for &rule in concerned {
            match self.rulebook.entries[rule].require {
                Some(Per::Pod) if refuses(self.rulebook.rule(rule), scope) => {
                    requires.everywhere = requires.everywhere.or(Some(rule))
                }
                Some(Per::Node(bit)) => requires.cached[bit / 64] |= 1 << (bit % 64),
                Some(Per::Pair) => requires.paired.push(rule),
                _ => {}
            }
        }
        requires
    }

    #[inline]
    fn barring_rule<'a>(
        &'a self,
        id: NodeId,
        requires: &Requires,
        scope: &mut Scope<'a>,
    ) -> Option<usize> {
        for (word, (refusals, wanted)) in
            self.board.refusals.iter().zip(&requires.cached).enumerate()
        {
            let failed = refusals[id.index()] & wanted;
            if failed != 0 {
                return Some(self.rulebook.bits[word * 64 + failed.trailing_zeros() as usize]);
            }
        }
        if requires.everywhere.is_some() || requires.paired.is_empty() {
            return requires.everywhere;
        }
        scope.node(self.cluster.node(id)?);
        requires.paired.iter().copied().find(|rule| refuses(self.rulebook.rule(*rule), scope))
    }

    #[inline]
    pub(crate) fn row_of(&self, verdict: &Verdict) -> Option<&Row> {
        self.board.row(verdict.node?)
    }

    /// It comes last, because the rest of a verdict tells whether the node is a contender.
    fn weigh_risk(&self, weighed: Weighed, pod: &Pod, demand: &Demand, fitting: &mut [Verdict]) {
        let rows = fitting.iter().filter_map(|verdict| self.row_of(verdict));
        let per_unit =
            rows.fold(Vector::default(), |sum, row| sum + row.per_unit.map(|it| f64::from(*it)));
        let risk =
            Risk::new(pod, &self.cluster, demand, per_unit.map(|sum| sum / fitting.len() as f64));
        let rules = self.rules();
        let in_full = |mut verdict: Verdict| {
            if let Some((id, row)) = verdict.node.zip(self.row_of(&verdict)) {
                let outlook = self.board.outlook(id);
                verdict.cost = match rules.strategy {
                    Strategy::Spread => risk.added(row, outlook),
                    Strategy::Pack => risk.emptiness(row, outlook, &rules.ceilings),
                };
            }
            verdict
        };

        // A node whose floor is worse than the real cost of several others is no leader.
        let mut bar = None;
        if weighed == Weighed::Contenders && rules.strategy == Strategy::Spread {
            for verdict in &mut *fitting {
                verdict.cost = self.row_of(verdict).map_or(0.0, |row| risk.floor(row));
            }
            bar = leaders(fitting).into_iter().map(in_full).max_by(Verdict::order);
        }
        for verdict in fitting {
            if bar.is_none_or(|bar| verdict.order(&bar).is_le()) {
                *verdict = in_full(*verdict);
            }
        }
    }

    fn weigh_preferences<'a>(
        &'a self,
        concerned: &[usize],
        scope: &mut Scope<'a>,
        fitting: &mut [Verdict],
        offered: usize,
    ) -> Vec<Term> {
        let mut cached = vec![Vec::new(); self.board.values.len()];
        let mut paired = Vec::new();
        for &rule in concerned {
            match self.rulebook.entries[rule].prefer {
                Some(Per::Node(column)) => cached[column / LANES].push((rule, column % LANES)),
                Some(Per::Pair) => paired.push(rule),
                // A value that is the same for every node prefers none.
                Some(Per::Pod) | None => {}
            }
        }
        let cached = cached.into_iter().enumerate().filter(|(_, rules)| !rules.is_empty());
        let mut groups: Vec<_> =
            cached.map(|(block, rules)| (rules, Values::Cached(block))).collect();
        for rules in paired.chunks(LANES) {
            let mut values = vec![Lanes::UNKNOWN; offered];
            for verdict in &*fitting {
                let Some(node) = verdict.node.and_then(|id| self.cluster.node(id)) else {
                    continue;
                };
                scope.node(node);
                for (value, rule) in values[verdict.offered as usize].0.iter_mut().zip(rules) {
                    *value = preferred_value(self.rulebook.rule(*rule), scope);
                }
            }
            groups.push((rules.iter().copied().zip(0..).collect(), Values::Fresh(values)));
        }

        // Flat lists, so that fifty preferences cost little more than their arithmetic.
        let ids: Vec<u32> =
            fitting.iter().map(|it| it.node.map_or(0, |id| id.index() as u32)).collect();
        let mut sums = vec![[0.0; LANES]; if groups.is_empty() { 0 } else { fitting.len() }];
        let score = |(rules, values): (Vec<(usize, usize)>, Values)| {
            let mut weights = [0.0; LANES];
            rules
                .iter()
                .for_each(|(rule, lane)| weights[*lane] += self.rulebook.signed_weight(*rule));
            let scale = match &values {
                Values::Cached(block) => {
                    Scale::award(&self.board.values[*block], &ids, &weights, &mut sums)
                }
                Values::Fresh(values) => {
                    let places: Vec<u32> = fitting.iter().map(|verdict| verdict.offered).collect();
                    Scale::award(values, &places, &weights, &mut sums)
                }
            };
            Term { rules, scale, values }
        };
        let terms = groups.into_iter().map(score).collect();
        fitting.iter_mut().zip(sums).for_each(|(verdict, sum)| verdict.points += total(sum));
        terms
    }

    #[inline]
    pub(crate) fn lanes<'a>(&'a self, values: &'a Values, verdict: &Verdict) -> &'a Lanes {
        match (values, verdict.node) {
            (Values::Cached(block), Some(id)) => &self.board.values[*block][id.index()],
            (Values::Fresh(values), Some(_)) => &values[verdict.offered as usize],
            (_, None) => &Lanes::UNKNOWN,
        }
    }

    fn weigh_nearness(&self, pod: &Pod, fitting: &mut [Verdict]) -> Option<Near> {
        let near = Near::wanted_by(pod, self)?;
        for verdict in fitting {
            let shared = verdict.node.and_then(|id| near.of(id, &self.board));
            verdict.points += shared.map_or(0.0, |(_, points)| points);
        }
        Some(near)
    }
}
