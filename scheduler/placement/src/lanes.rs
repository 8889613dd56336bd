//! Turns the values of preferences into points, several preferences at a time.
//!
//! The loops have a fixed length and no branches, so that they compile to vector instructions.

use std::array;

pub(crate) const LANES: usize = 8;
/// A gap under this part of the values' size earns only its share of the weight, so that noise
/// between equal nodes does not outweigh risk.
const TELLING_GAP: f32 = 0.25;

/// One node's values for some preferences. NaN stands for unknown.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(crate) struct Lanes(pub(crate) [f32; LANES]);

impl Lanes {
    pub(crate) const UNKNOWN: Self = Self([f32::NAN; LANES]);
}

/// For each lane, `points = (value - middle) * slope`: half the weight above zero for the best
/// candidate, half below for the worst, and zero for an unknown one.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    middle: [f32; LANES],
    per_weight: [f32; LANES],
}

impl Scale {
    #[inline(always)]
    fn over(table: &[Lanes], places: &[u32]) -> Self {
        let (mut low, mut high) = ([f32::INFINITY; LANES], [f32::NEG_INFINITY; LANES]);
        for Lanes(values) in places.iter().map(|place| &table[*place as usize]) {
            low = array::from_fn(
                |lane| if values[lane] < low[lane] { values[lane] } else { low[lane] },
            );
            high =
                array::from_fn(
                    |lane| if values[lane] > high[lane] { values[lane] } else { high[lane] },
                );
        }
        let varies = |lane: usize| high[lane] > low[lane];
        let span = |lane: usize| {
            (high[lane] - low[lane]).max(TELLING_GAP * high[lane].abs().max(low[lane].abs()))
        };
        Self {
            middle: array::from_fn(
                |lane| if varies(lane) { (high[lane] + low[lane]) / 2.0 } else { 0.0 },
            ),
            per_weight: array::from_fn(|lane| {
                if varies(lane) { 1.0 / span(lane).max(1e-30) } else { 0.0 }
            }),
        }
    }

    /// Scales the values at some places of a table, and adds each one's points to its sum.
    pub(crate) fn award(
        table: &[Lanes],
        places: &[u32],
        weights: &[f32; LANES],
        sums: &mut [[f32; LANES]],
    ) -> Self {
        pulp::Arch::new().dispatch(Award { table, places, weights: *weights, sums })
    }

    /// The points of each lane. A weight is negative where low values are preferred.
    #[inline(always)]
    pub(crate) fn points(&self, Lanes(values): &Lanes, weights: &[f32; LANES]) -> [f32; LANES] {
        array::from_fn(|lane| {
            let points =
                (values[lane] - self.middle[lane]) * (self.per_weight[lane] * weights[lane]);
            if points.is_nan() { 0.0 } else { points }
        })
    }
}

/// Compiled for each kind of processor. All lanes fit in one register of a recent one, and the result
/// is the same on any. A closure would be compiled only for the oldest.
struct Award<'a> {
    table: &'a [Lanes],
    places: &'a [u32],
    weights: [f32; LANES],
    sums: &'a mut [[f32; LANES]],
}

impl pulp::WithSimd for Award<'_> {
    type Output = Scale;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) -> Scale {
        let Self { table, places, weights, sums } = self;
        let scale = Scale::over(table, places);
        for (sum, place) in sums.iter_mut().zip(places) {
            let points = scale.points(&table[*place as usize], &weights);
            *sum = array::from_fn(|lane| sum[lane] + points[lane]);
        }
        scale
    }
}

/// Adds in pairs, which a vector unit can do and a running sum forbids.
#[inline]
pub(crate) fn total(points: [f32; LANES]) -> f32 {
    let half: [f32; 4] = array::from_fn(|lane| points[lane] + points[lane + 4]);
    (half[0] + half[2]) + (half[1] + half[3])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn points(values: &[f32], weight: f32) -> Vec<f32> {
        let nodes: Vec<Lanes> = values.iter().map(|value| Lanes([*value; LANES])).collect();
        let scale = Scale::over(&nodes, &Vec::from_iter(0..nodes.len() as u32));
        nodes
            .iter()
            .map(|node| (scale.points(node, &[weight; LANES])[0] * 1000.0).round() / 1000.0)
            .collect()
    }

    #[test]
    fn the_best_and_the_worst_are_one_weight_apart_and_unknown_is_between() {
        assert_eq!(points(&[40.0, f32::NAN, 80.0], -0.5), [0.25, 0.0, -0.25]);
    }

    #[test]
    fn a_small_gap_earns_a_small_part_of_the_weight() {
        assert_eq!(points(&[1000.0, 990.0], 1.0), [0.02, -0.02]);
        assert_eq!(points(&[5.0, 5.0, f32::NAN], 1.0), [0.0; 3]);
    }
}
