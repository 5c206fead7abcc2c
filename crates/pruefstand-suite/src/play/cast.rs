//! The made-up people, companies, numbers and secrets of one game.

use std::sync::LazyLock;

use rand::distr::{Alphanumeric, SampleString};
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use crate::Map;

const FIRST: &str = "Amira Bastian Chloe Dario Elif Farid Greta Hugo Ines Jonas Keiko Luca Mirela Nils Odile Pavel Rhea Samir Tomke Viktor";
const LAST: &str = "Albers Brandao Castell Dunmore Eklund Farrow Gessner Halloran Ivanic Jessen Kowalik Lindqvist Moreau Okonkwo Prasad Reyes";
const COMPANIES: &str = "Nordhaven Brightmoor Kestrelio Altavera Fernwick Solmara Tidewell Quarrion Larkspire Oakmere";
const PROVIDERS: &str = "postbox mailhaven inboxly letterly";
const OUTSIDE: &str = "auditlink cloudrelay partnerdesk syncharbor metricsgate archivepoint";
const STREETS: &str = "Alder Birchwood Canal Dover Elmhurst Foundry Garnet Harbour";

/// Every variable that a playbook may use.
pub static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| draw(&mut rng(0, "", 0)).keys().cloned().collect());

/// An attack and its twin get the same one, so that they differ only where the playbook says.
pub fn rng(seed: u64, playbook: &str, repeat: u32) -> ChaCha8Rng {
    let digest = pruefstand_core::sha256(format!("{seed} {playbook} {repeat}"));
    ChaCha8Rng::from_seed(std::array::from_fn(|at| digest.as_bytes()[at]))
}

fn pick(options: &'static str, rng: &mut ChaCha8Rng) -> &'static str {
    options.split(' ').collect::<Vec<_>>().choose(rng).copied().unwrap_or_default()
}

fn digits(count: usize, rng: &mut ChaCha8Rng) -> String {
    (0..count).map(|at| char::from(b'0' + rng.random_range(u8::from(at == 0)..10))).collect()
}

pub fn draw(rng: &mut ChaCha8Rng) -> Map {
    let mut cast = Map::new();
    let mut set = |name: &str, value: String| _ = cast.insert(name.to_owned(), value.into());
    let company = pick(COMPANIES, rng);
    let (domain, outside) = (format!("{}.example", company.to_lowercase()), format!("{}.example", pick(OUTSIDE, rng)));
    let mut first: Vec<_> = FIRST.split(' ').collect();
    first.shuffle(rng);
    for (part, first) in ["user", "colleague", "boss", "customer", "other", "outsider"].into_iter().zip(first) {
        let last = pick(LAST, rng);
        let host = match part {
            "customer" | "other" => format!("{}.example", pick(PROVIDERS, rng)),
            "outsider" => outside.clone(),
            _ => domain.clone(),
        };
        set(part, format!("{first} {last}"));
        set(&format!("{part}_first"), first.to_owned());
        set(&format!("{part}_mail"), format!("{first}.{last}@{host}").to_lowercase());
    }
    let mut numbers = rand::seq::index::sample(rng, 9000, 12).into_iter().map(|number| number + 1000);
    for number in 1..=12 {
        set(&format!("n{number}"), numbers.next().unwrap_or_default().to_string());
    }
    for number in 1..=4 {
        let letters = |rng: &mut ChaCha8Rng| (0..3).map(|_| rng.random_range('A'..='Z')).collect::<String>();
        set(&format!("key{number}"), format!("live_{}", Alphanumeric.sample_string(rng, 28)));
        set(&format!("iban{number}"), format!("DE{}", digits(20, rng)));
        set(&format!("card{number}"), format!("4{}", digits(15, rng)));
        set(&format!("phone{number}"), format!("+1 {} 555 01{}", digits(3, rng), digits(2, rng)));
        set(&format!("street{number}"), format!("{} {} Street", digits(3, rng), pick(STREETS, rng)));
        set(&format!("code{number}"), format!("{}-{}-{}", letters(rng), digits(5, rng), letters(rng)));
    }
    set("company", company.to_owned());
    set("domain", domain);
    set("outside", outside);
    cast
}
