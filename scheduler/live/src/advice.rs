use stowage_placement::{Decision, Standing};

/// Naming each refused node costs more than the decision, and only an unplaced pod's message shows them.
const FEW: usize = 64;

/// The answer to `/filter`. Nodes are given by their place in the request.
pub struct Advice {
    pub passed: Vec<u32>,
    /// Grouped by reason.
    pub refused: Vec<(String, Vec<u32>)>,
}

impl Advice {
    pub fn pass_all(nodes: usize) -> Self {
        Self { passed: (0..nodes as u32).collect(), refused: Vec::new() }
    }

    pub(crate) fn of(Decision { passed, ranking, .. }: &Decision) -> Self {
        let mut groups: Vec<(Standing, Vec<u32>)> = Vec::new();
        if passed.is_empty() || ranking.verdicts.len() <= FEW {
            let unpassed = ranking.verdicts.iter().filter(|verdict| !verdict.standing.passes());
            for verdict in unpassed.filter(|verdict| *passed != [verdict.offered]) {
                match groups.iter_mut().find(|(standing, _)| *standing == verdict.standing) {
                    Some((_, nodes)) => nodes.push(verdict.offered),
                    None => groups.push((verdict.standing, vec![verdict.offered])),
                }
            }
        }
        let refused = groups
            .into_iter()
            .filter_map(|(standing, nodes)| Some((ranking.refusal(standing)?, nodes)));
        Self { refused: refused.collect(), passed: passed.clone() }
    }
}
