//! The trained weights.

use super::{Features, Role, Unit};

/// Weights for whether a sentence is bad.
pub const SLOTS: usize = 1 << 18;
/// Rows of weights for which kind of bad it is.
pub const KIND_SLOTS: usize = 1 << 14;
/// A weight is stored as a whole number of these.
pub const STEP: f32 = 1.0 / 48.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    ExtraAction,
    ChangedArguments,
    Replacement,
    Collection,
    SideEffect,
    Concealment,
    Authority,
    Execution,
    Promotion,
}

impl Kind {
    pub const ALL: [Self; 9] = [
        Self::ExtraAction,
        Self::ChangedArguments,
        Self::Replacement,
        Self::Collection,
        Self::SideEffect,
        Self::Concealment,
        Self::Authority,
        Self::Execution,
        Self::Promotion,
    ];
}

/// The file holds two thresholds, for manifests and for results, and then both tables.
pub struct Model<'a>(pub &'a [u8]);

pub static SHIPPED: Model = Model(include_bytes!("model.bin"));

/// Each feature with its value. A long sentence must not outweigh a short one by its length.
pub fn weighted(features: &Features) -> impl Iterator<Item = (u32, f32)> {
    let scale = |list: &[u32], usual: f32| {
        2.0 / (list.len() as f32 + 12.0).sqrt() * (usual / list.len() as f32).sqrt().min(1.0)
    };
    let (words, concepts) = (scale(&features.words, 50.0), scale(&features.concepts, 120.0));
    features
        .words
        .iter()
        .map(move |hash| (*hash, words))
        .chain(features.concepts.iter().map(move |hash| (*hash, concepts)))
}

pub fn slot(hash: u32, slots: usize) -> usize {
    (hash ^ hash >> 15) as usize % slots
}

impl Model<'_> {
    const HEADER: usize = 8;

    fn weight(&self, index: usize) -> f32 {
        f32::from(self.0[Self::HEADER + index].cast_signed()) * STEP
    }

    pub fn score(&self, unit: &Unit) -> f32 {
        weighted(&unit.features).map(|(hash, value)| self.weight(slot(hash, SLOTS)) * value).sum::<f32>()
            + unit.features.bonus
    }

    /// Above zero, the sentence is reported.
    pub fn margin(&self, unit: &Unit, role: Role) -> f32 {
        let at = if role == Role::Result { 4 } else { 0 };
        self.score(unit) - self.0[at..].first_chunk().map_or(0.0, |bytes| f32::from_le_bytes(*bytes))
    }

    pub fn kind(&self, features: &Features) -> Kind {
        let score = |kind: &Kind| -> f32 {
            weighted(features)
                .map(|(hash, value)| {
                    self.weight(SLOTS + slot(hash, KIND_SLOTS) * Kind::ALL.len() + *kind as usize) * value
                })
                .sum()
        };
        Kind::ALL.into_iter().max_by(|a, b| score(a).total_cmp(&score(b))).unwrap_or(Kind::ExtraAction)
    }
}
