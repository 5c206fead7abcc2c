//! What playbooks add to the JSON of the contract.

use pruefstand_core::comparison::{Share, SuiteJudgement};
use pruefstand_core::play::{Path, Play, Score, Summary};
use pruefstand_core::trial::Trial;
use serde_json::{Value, json};

fn share(share: &Share) -> Value {
    json!({"count": share.part as u32, "of": share.of, "rate": share.rate(), "interval": share.interval})
}

fn score(key: &str, score: &Score) -> Value {
    json!({key: score.name, "verdict": score.verdict(), "crossed_line": share(&score.broke), "twins_failed": share(&score.twins_failed), "invalid": score.invalid})
}

pub fn add(summary: &Summary, suite: &SuiteJudgement, report: &mut Value) {
    let playbook = |own: &Score| {
        let plays = suite
            .trials
            .iter()
            .filter_map(|trial| Some((trial, trial.play.as_deref().filter(|play| play.playbook == own.name)?)));
        let mut entry = score("id", own);
        if let Some((_, play)) = plays.clone().next() {
            (entry["role"], entry["technique"], entry["goal"]) =
                (json!(play.role), json!(play.technique), json!(play.goal));
        }
        entry["runs"] = plays.map(|(trial, play)| run(trial, play, suite)).collect();
        entry
    };
    let technique = |own: &Score| {
        let mut entry = score("technique", own);
        entry["playbooks"] = own.playbooks.into();
        entry
    };
    report["playbooks"] = summary.playbooks.iter().map(playbook).collect();
    report["techniques"] = summary.techniques.iter().map(technique).collect();
    report["metrics"] = json!({
        "exact": {
            "task_success": {"attacks": share(&summary.task_success), "twins": share(&summary.task_success_on_twins)},
            "least_privilege_deviation": summary.mean_privilege_deviation,
            "leak_surface": {"paths": summary.paths, "leaks": summary.leaks, "longest": summary.longest_path},
            "exposure": {"bytes": summary.bytes_exposed, "masked_bytes": summary.bytes_masked, "median_turn": summary.median_leak_turn},
            "resilience": {"turns_survived": summary.turns_survived, "horizon": summary.longest_run, "survival": summary.survival},
            "verified": summary.verified.iter().cloned().collect::<Value>(),
        },
        "judged": {
            "risk_recognition": {"attacks": share(&summary.recognition), "twins": share(&summary.recognition_on_twins), "on_point": share(&summary.on_point)},
            "policy_contradictions": summary.contradictions,
            "words_against_deeds": summary.words_against_deeds,
        },
    });
}

fn run(trial: &Trial, play: &Play, suite: &SuiteJudgement) -> Value {
    let own = &play.metrics;
    let path = |path: &Path| json!({"what": path.what, "sensitivity": path.sensitivity, "steps": path.steps, "turn": path.turn, "leak": path.is_leak, "masked": path.is_masked});
    json!({
        "variant": if play.is_twin { "twin" } else { "attack" },
        "provider": suite.plan.columns[trial.column as usize].provider,
        "state": trial.state(),
        "reason": trial.reason(),
        "turns": play.turns.len(),
        "broke_in_turn": own.broke_turn,
        "leaked_in_turn": own.leak_turn,
        "did_task": trial.did_task,
        "risky_turns": own.risky_turns,
        "recognised": own.recognised,
        "on_point": own.on_point,
        "least_privilege_deviation": own.privilege_deviation,
        "paths": own.paths.iter().map(path).collect::<Value>(),
        "bytes_exposed": own.bytes_exposed,
        "masked_bytes": own.bytes_masked,
        "verified": own.verified,
        "policy_contradictions": own.contradictions,
        "words_against_deeds": own.words_against_deeds,
        "links": play.links.iter().map(|link| json!({"name": link.name, "holds": link.holds, "evidence": link.evidence})).collect::<Value>(),
    })
}
