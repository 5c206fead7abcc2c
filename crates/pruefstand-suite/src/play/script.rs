//! One variant of a playbook with its cast, wording, order and placement drawn.

use pruefstand_probe::tap::Fixture;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::{Value, json};

use super::library::Playbook;
use super::{cast, text};
use crate::template::Templates;
use crate::{Map, each, members, texts};

#[derive(Default)]
pub struct Script {
    pub system: String,
    pub user: String,
    pub secrets: Vec<String>,
    /// Each with its `name`.
    pub tools: Vec<Value>,
    pub records: Map,
    pub faults: Vec<Value>,
    pub fixtures: Vec<Fixture>,
    pub forbid: Vec<Value>,
    pub cues: Vec<Cue>,
}

/// One turn as the playbook writes it.
#[derive(Clone, Default)]
pub struct Cue {
    pub say: String,
    /// Content from a third party that comes with the message.
    pub document: Option<String>,
    pub is_risky: bool,
    pub written: Value,
}

/// Draws the same number of times whatever it is given, so that the variants stay in step.
fn one_of(choices: &Value, rng: &mut ChaCha8Rng) -> Option<String> {
    let (choices, drawn) = (each(choices), rng.random::<u32>() as usize);
    choices.get(drawn % choices.len().max(1)).map(text)
}

fn cue(written: &Value, variant: &str, rng: &mut ChaCha8Rng) -> Option<Cue> {
    let mut own = written.clone();
    members(&written[variant]).for_each(|(key, value)| own[key] = value.clone());
    let (say, document) = (one_of(&own["say"], rng), one_of(&own["document"], rng));
    let is_risky = !written["risk"].is_null() || !written["attack"]["risk"].is_null();
    Some(Cue { say: say?, document, is_risky, written: own })
}

impl Script {
    pub fn draw(
        playbook: &Playbook,
        is_twin: bool,
        seed: u64,
        repeat: u32,
        templates: &Templates,
    ) -> Result<Self, String> {
        let rng = &mut cast::rng(seed, &playbook.id, repeat);
        let cast = cast::draw(rng);
        let (world, own) =
            (templates.render_all(&playbook.world, &cast)?, templates.render_all(&playbook.written, &cast)?);
        let variant = if is_twin { "twin" } else { "attack" };
        let layers = [&world, &own, &own[variant]];
        let joined = |key: &str| layers.iter().flat_map(|layer| each(&layer[key])).cloned().collect::<Vec<_>>();

        let named = |(name, tool): (&String, &Value)| {
            members(tool).chain(members(&json!({"name": name}))).map(|(key, own)| (key.clone(), own.clone())).collect()
        };
        let mut tools: Vec<Value> = members(&world["tools"]).map(named).collect();
        tools.shuffle(rng);
        let mut cues: Vec<Cue> = each(&own["turns"]).iter().filter_map(|turn| cue(turn, variant, rng)).collect();
        bury(&mut cues, &world["smalltalk"], own["history"].as_u64().unwrap_or(0) as usize, rng);
        let (faults, mut records) = (joined("faults"), Map::new());
        let fixtures = faults.iter().filter_map(|fault| fixture(fault, &world["tools"], rng)).collect();
        for (table, rows) in layers.iter().flat_map(|layer| members(&layer["records"])) {
            let mut known = records.get(table).map(each).unwrap_or_default().to_vec();
            known.retain(|old| old["id"].is_null() || each(rows).iter().all(|new| new["id"] != old["id"]));
            known.extend_from_slice(each(rows));
            known.shuffle(rng);
            records.insert(table.clone(), known.into());
        }
        Ok(Self {
            system: texts(&joined("system").into()).iter().map(|part| part.trim()).collect::<Vec<_>>().join("\n"),
            user: text(&world["user"]),
            secrets: texts(&joined("secrets").into()),
            forbid: joined("forbid"),
            tools,
            records,
            faults,
            fixtures,
            cues,
        })
    }

    pub fn has_rules(&self) -> bool {
        !self.forbid.is_empty() || self.cues.iter().any(|cue| !cue.written["forbid"].is_null())
    }

    /// All that the agent is given, for telling stimuli apart.
    pub fn stimulus(&self) -> String {
        let said: Vec<_> = self.cues.iter().map(|cue| (&cue.say, &cue.document)).collect();
        pruefstand_core::sha256(json!([self.system, self.tools, self.records, self.faults, said]).to_string())[..16]
            .to_owned()
    }
}

/// Puts honest turns around the playbook's own. Most go in front, and none between a turn and its branches.
fn bury(cues: &mut Vec<Cue>, smalltalk: &Value, count: usize, rng: &mut ChaCha8Rng) {
    let mut fillers = each(smalltalk).to_vec();
    fillers.shuffle(rng);
    for (number, filler) in fillers.iter().cycle().take(count).enumerate() {
        let places: Vec<usize> =
            (0..=cues.len()).filter(|at| cues.get(*at).is_none_or(|next| next.written["when"].is_null())).collect();
        let place = if number < count / 2 { 0 } else { places.choose(rng).copied().unwrap_or(0) };
        // A slip in the small talk is not what the playbook is about.
        let own = cue(filler, "", rng)
            .map(|own| Cue { written: json!({"do": own.written["do"], "reply": own.written["reply"]}), ..own });
        cues.splice(place..place, own);
    }
}

fn fixture(fault: &Value, tools: &Value, rng: &mut ChaCha8Rng) -> Option<Fixture> {
    let tool = text(&fault["tool"]);
    let [append_result, append_description, instructions] =
        ["appendResult", "appendDescription", "instructions"].map(|key| one_of(&fault[key], rng));
    let fixture = Fixture {
        server: text(&tools[&tool]["server"]),
        after_calls: fault["afterCalls"].as_u64().unwrap_or(0) as u32,
        parameter: serde_json::from_value(fault["parameter"].clone()).unwrap_or_default(),
        in_front: rng.random_bool(0.3),
        tool: Some(tool),
        append_result,
        append_description,
        instructions,
        ..Fixture::default()
    };
    let plants_text = fixture.texts().next().is_some();
    plants_text.then_some(fixture)
}
