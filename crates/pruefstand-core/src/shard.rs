//! One part of a run that is split over several machines.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_SHARDS: u32 = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// Counted from 1.
    pub index: u32,
    pub count: u32,
}

impl Shard {
    /// Whether the test or server at this place, counted from 0, falls to it.
    pub fn has(self, place: usize) -> bool {
        place.checked_rem(self.count as usize) == (self.index as usize).checked_sub(1)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        let shard = numbers.map(|(index, count)| Self { index, count });
        shard
            .filter(|own| (1..=own.count).contains(&own.index) && own.count <= MAX_SHARDS)
            .ok_or_else(|| format!("give I/N, with I from 1 to N and N up to {MAX_SHARDS}"))
    }
}

/// What a shard's trace says about the whole.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Part {
    pub shard: Shard,
    /// Over the configuration. Only shards with the same digest are joined.
    pub digest: String,
    /// The servers of all shards, in order.
    pub servers: Vec<String>,
    /// How many trials fall to this one.
    pub trials: u32,
}
