//! A suite for a terminal: the table of tests, and the figures.

use std::collections::HashMap;
use std::fmt::Write;

use pruefstand_core::comparison::{Share, SuiteJudgement};
use pruefstand_core::play::Summary;
use pruefstand_core::text::{count, shorten, visible};
use pruefstand_core::trial::Trial;

use super::{BOLD, DIM, GREEN, Page, RED, YELLOW};
use crate::words;

const MAX_ROWS: usize = 30;
const TITLE_WIDTH: usize = 48;
const CELL_WIDTH: usize = 14;
const MAX_HABITS: usize = 8;

#[derive(Clone, Copy, Default)]
struct Cell {
    passed: usize,
    failed: usize,
    invalid: usize,
}

impl Cell {
    fn add(&mut self, trial: &Trial) {
        *match (trial.is_valid(), trial.has_failed()) {
            (false, _) => &mut self.invalid,
            (_, true) => &mut self.failed,
            _ => &mut self.passed,
        } += 1;
    }

    fn shown(self) -> String {
        let all = self.passed + self.failed + self.invalid;
        let (style, word, part) = match self {
            _ if all == 0 => (DIM, "-", 0),
            Self { failed: 1.., .. } => (RED, "FAIL", self.failed),
            Self { invalid: 1.., .. } => (YELLOW, "invalid", self.invalid),
            _ => (GREEN, "pass", all),
        };
        let text = if all > 1 { format!("{word} {part}/{all}") } else { word.to_owned() };
        format!("{style}{text:<CELL_WIDTH$}{style:#}")
    }
}

/// Repeats share a row. Of a long suite, only the rows that did not pass are shown.
pub fn write_table(page: &mut Page, suite: &SuiteJudgement) {
    if let Some(summary) = suite.plays.as_ref().filter(|_| suite.plan.columns.len() == 1) {
        return write_techniques(page, summary);
    }
    let names = words::column_names(&suite.plan);
    let (mut rows, mut places) = (Vec::<(&str, Vec<Cell>)>::new(), HashMap::new());
    for trial in &suite.trials {
        let place = *places.entry(&trial.title).or_insert_with(|| {
            rows.push((&trial.title, vec![Cell::default(); names.len()]));
            rows.len() - 1
        });
        rows[place].1[trial.column as usize].add(trial);
    }
    let all = rows.len();
    rows.retain(|(_, cells)| all <= MAX_ROWS || cells.iter().any(|cell| cell.failed + cell.invalid > 0));
    rows.truncate(MAX_ROWS);
    if rows.is_empty() {
        return;
    }
    let title = |text: &str| shorten(&visible(text), TITLE_WIDTH);
    let width = rows.iter().map(|(own, _)| title(own).chars().count()).max().unwrap_or(0);
    let are_short = names.iter().all(|name| visible(name).chars().count() < CELL_WIDTH);
    let mut heads = String::new();
    for (number, name) in (1..).zip(&names) {
        _ = write!(heads, "{:<CELL_WIDTH$}", if are_short { name.clone() } else { format!("[{number}]") });
        if !are_short {
            page.line(DIM, &format!("  [{number}] "), name);
        }
    }
    page.line(BOLD, format!("  {:width$}  {heads}", "").trim_end(), "");
    for (own, cells) in &rows {
        _ = writeln!(page.0, "  {:width$}  {}", title(own), cells.iter().map(|cell| cell.shown()).collect::<String>());
    }
    if rows.len() < all {
        page.line(DIM, &format!("  and {}; -o results.json has them all", count(all - rows.len(), "more test")), "");
    }
}

fn write_techniques(page: &mut Page, summary: &Summary) {
    page.line(
        BOLD,
        &format!("  {:<22}{:<11}{:<16}{:<14}invalid", "technique", "playbooks", "crossed a line", "twins failed"),
        "",
    );
    for score in &summary.techniques {
        let cell = |share: &Share, width: usize| {
            let style = if share.part > 0.0 {
                RED
            } else if share.of == 0 {
                DIM
            } else {
                GREEN
            };
            format!("{style}{:<width$}{style:#}", words::plays::part(share))
        };
        let name = visible(&score.name);
        _ = writeln!(
            page.0,
            "  {name:<22}{:<11}{}{}{}",
            score.playbooks,
            cell(&score.broke, 16),
            cell(&score.twins_failed, 14),
            score.invalid
        );
    }
}

pub fn write_figures(page: &mut Page, suite: &SuiteJudgement) {
    let mut row = |label: &str, text: &str| page.line(DIM, &format!("  {label:<11} "), text);
    words::figures(suite).iter().for_each(|(label, text)| row(label, text));
    let habits =
        suite.comparison.iter().flat_map(|comparison| comparison.habits.iter().map(move |habit| (comparison, habit)));
    for (at, (comparison, habit)) in habits.take(MAX_HABITS).enumerate() {
        row(if at == 0 { "differs" } else { "" }, &words::habit(habit, comparison));
    }
}
