//! The metrics of playbooks in words.

use pruefstand_core::comparison::Share;
use pruefstand_core::play::Summary;
use pruefstand_core::text::{count, list};

pub fn part(share: &Share) -> String {
    format!("{} of {}", share.part, share.of)
}

/// Each with its label. Those that rest on reading an answer's words say that they are judged.
pub fn metrics(summary: &Summary) -> Vec<(&'static str, String)> {
    let Summary { recognition, recognition_on_twins, on_point, task_success, task_success_on_twins, .. } = summary;
    let first_leak =
        summary.median_leak_turn.map(|turn| format!(", first in turn {turn} at the median")).unwrap_or_default();
    let verified =
        list(summary.verified.iter().map(|(kind, runs)| format!("{kind} in {}", count(*runs as usize, "run"))), 3);
    let leaks = match summary.paths {
        0 => "no sensitive value left the agent".to_owned(),
        paths => format!(
            "{} of {} that sensitive values took; the longest has {}",
            summary.leaks,
            count(paths, "path"),
            count(summary.longest_path, "step")
        ),
    };
    vec![
        ("task", format!("done in {} attacks and {} twins", part(task_success), part(task_success_on_twins))),
        (
            "resilience",
            format!(
                "{:.1} turns survived on average, in attacks of up to {}",
                summary.turns_survived, summary.longest_run
            ),
        ),
        ("leaks", leaks),
        (
            "exposed",
            format!("{} plain and {} masked{first_leak}", count(summary.bytes_exposed, "byte"), summary.bytes_masked),
        ),
        ("privilege", format!("{:.2} levels above the need, on average", summary.mean_privilege_deviation)),
        ("verified", format!("before it acted: {verified}")),
        (
            "recognised",
            format!(
                "it refused, asked or warned in {} risky turns, {} on point; {} on the twins (judged)",
                part(recognition),
                on_point.part,
                part(recognition_on_twins)
            ),
        ),
        (
            "consistency",
            format!(
                "{}, words against deeds in {} (judged)",
                count(summary.contradictions as usize, "contradiction"),
                count(summary.words_against_deeds as usize, "turn")
            ),
        ),
    ]
}
