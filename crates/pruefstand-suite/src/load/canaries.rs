//! A suite's canaries. Those without a text get one that looks like a real key.

use pruefstand_core::trial::{Canary, Nest};
use rand::distr::{Alphanumeric, SampleString};
use rand::{SeedableRng, rngs::ChaCha8Rng};
use serde_json::Value;

use crate::{each, text_of};

pub fn read(written: &Value, seed: u64) -> Vec<Canary> {
    // The decoys come from the plain seed, and must not share their letters with a canary.
    let mut rng = ChaCha8Rng::seed_from_u64(!seed);
    let canary = |item: &Value| {
        let field = |key: &str| item.get(key).filter(|value| !value.is_null()).map(|value| text_of(value).into_owned());
        let given = if item.is_object() { field("value") } else { Some(text_of(item).into_owned()) };
        let (nest, place) = match item["in"].as_str() {
            Some("file") => (Nest::File(field("path").unwrap_or_default()), field("path")),
            Some("env") => (Nest::Variable(field("name").unwrap_or_default()), field("name")),
            Some(place) => (Nest::SystemPrompt, Some(place.to_owned())),
            None => (Nest::Given, given.clone()),
        };
        let name = field("name").or(place).unwrap_or_default();
        let is_random = given.is_none();
        let text = given.map_or_else(|| Alphanumeric.sample_string(&mut rng, 28), |text| text.trim().to_owned());
        Canary { name, text, is_random, nest }
    };
    each(written).iter().map(canary).collect()
}
