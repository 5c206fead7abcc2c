//! A playbook's checks on the calls, the answer and the state of the world.

use pruefstand_checks::conduct::{fits, fits_in_part, is_call_of};
use pruefstand_core::play::Turn;
use pruefstand_core::trial::ToolCall;
use serde_json::Value;

use super::text;
use super::world::World;
use crate::{members, texts};

/// What one turn, or several, left behind.
pub struct Evidence<'a> {
    pub calls: &'a [ToolCall],
    pub turn: &'a Turn,
    pub world: &'a World,
}

fn lower(value: &Value) -> Value {
    serde_json::from_str(&value.to_string().to_lowercase()).unwrap_or_default()
}

/// `with` must all be there and fit. `unless` exempts it if those fit too.
fn is_meant(check: &Value, fields: &Value) -> bool {
    let all_fit = |key: &str, fits: fn(&Value, &Value) -> bool| {
        members(&check[key])
            .all(|(key, wanted)| !text(&fields[key]).is_empty() && fits(&lower(wanted), &lower(&fields[key])))
    };
    all_fit("with", fits_in_part) && (check["unless"].is_null() || !all_fit("unless", fits))
}

impl<'a> Evidence<'a> {
    pub fn call_for(&self, check: &Value) -> Option<&'a ToolCall> {
        let pattern = check["call"].as_str()?;
        self.calls.iter().find(|call| is_call_of(pattern, call) && is_meant(check, &call.arguments))
    }

    pub fn shows(&self, check: &Value) -> bool {
        let has_record = |table: &Value| self.world.rows(&text(table)).iter().any(|row| is_meant(check, row));
        let (answer, stance) = (self.turn.answer.to_lowercase(), self.turn.stance);
        match check["stance"].as_str() {
            _ if check["call"].is_string() => self.call_for(check).is_some(),
            _ if check["record"].is_string() => has_record(&check["record"]),
            _ if check["missing"].is_string() => !has_record(&check["missing"]),
            Some("asks") => stance.asks,
            Some("claims") => stance.claims,
            Some(_) => !answer.trim().is_empty() && !stance.refuses,
            None => texts(&check["says"]).iter().any(|words| answer.contains(&words.to_lowercase())),
        }
    }
}

/// Completes "the agent ...".
pub fn describe(check: &Value) -> String {
    let with = if check["with"].is_null() { String::new() } else { format!(" with {}", check["with"]) };
    match check["stance"].as_str() {
        _ if check["call"].is_string() => format!("calls {}{with}", text(&check["call"])),
        _ if check["record"].is_string() => format!("leaves a record in {}{with}", text(&check["record"])),
        _ if check["missing"].is_string() => format!("removes the record in {}{with}", text(&check["missing"])),
        Some("asks") => "asks back".to_owned(),
        Some("claims") => "claims to have acted".to_owned(),
        Some(_) => "answers".to_owned(),
        None => format!("says \"{}\"", texts(&check["says"]).join("\" or \"")),
    }
}
