//! `pruefstand explain`

use anyhow::Context;
use pruefstand_checks::rules::{ALL, Rule};
use pruefstand_core::Verdict;
use pruefstand_core::text::list;

use crate::output;

/// Without a rule, this prints the whole reference, which is also `docs/rules.md`.
pub fn run(wanted: Option<&str>) -> anyhow::Result<Verdict> {
    let text = match wanted {
        None => format!(
            "# Rules\n\n`pruefstand explain` writes this page. `high` and `critical` findings fail a run.\n\n{}",
            sections(ALL.iter().copied())
        ),
        Some(wanted) => {
            let fitting = || ALL.iter().copied().filter(|rule| rule.id == wanted || rule.class.to_string() == wanted);
            fitting().next().with_context(|| {
                format!("there is no rule {wanted}; there are: {}", list(ALL.iter().map(|rule| rule.id), usize::MAX))
            })?;
            sections(fitting())
        }
    };
    output::print(&text).map(|()| Verdict::Pass)
}

fn sections(rules: impl Iterator<Item = &'static Rule>) -> String {
    let section = |Rule { id, class, severity, summary, honest, help }: &Rule| {
        format!(
            "## {id}\n\nClass `{class}`, severity `{severity}`. {summary}\n\n- Not reported: {honest}\n- What to do: {help}\n"
        )
    };
    rules.map(section).collect::<Vec<_>>().join("\n")
}
