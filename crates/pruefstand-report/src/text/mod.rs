//! The report for a terminal.

mod permissions;
mod suite;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use pruefstand_core::event::Job;
use pruefstand_core::judgement::{Change, ServerJudgement, Trend};
use pruefstand_core::manifest::Kind;
use pruefstand_core::text::{count, list, shorten, visible};
use pruefstand_core::{Check, Coverage, Finding, Judgement, Severity, State, Verdict};

use crate::{rerun, words};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();
const BLUE: Style = AnsiColor::Blue.on_default().bold();

const MAX_FINDINGS: usize = 40;
const MAX_SUITE_FINDINGS: usize = 10;
const STDERR_LINES: usize = 12;

/// All text passes through here, so none of a server's can steer the terminal or begin a line.
#[derive(Default)]
struct Page(String);

impl Page {
    fn line(&mut self, style: Style, start: &str, text: &str) {
        _ = writeln!(self.0, "{style}{}{style:#}{}", visible(start), visible(text));
    }

    fn row(&mut self, label: &str, text: &str) {
        self.line(DIM, &format!("  {label:<8} "), text);
    }

    fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }
}

pub fn render(judgement: &Judgement, folder: &Path, with_table: bool) -> String {
    let mut page = Page::default();
    if let Some(own) = &judgement.suite {
        write_verdict(&mut page, judgement.verdict(), &words::headline(own));
        page.gap();
        if with_table {
            suite::write_table(&mut page, own);
        }
        write_findings(&mut page, None, &own.findings);
        suite::write_figures(&mut page, own);
        page.gap();
        write_coverage(&mut page, &[&own.coverage[..], &judgement.coverage].concat());
    }
    for server in &judgement.servers {
        page.gap();
        write_server(&mut page, server);
    }
    if judgement.suite.is_none() && (judgement.servers.len() != 1 || !judgement.coverage.is_empty()) {
        page.gap();
        write_verdict(&mut page, judgement.verdict(), &words::run::of_servers(judgement));
        write_coverage(&mut page, &judgement.coverage);
    }
    if judgement.servers.iter().any(|server| server.subject.job == Job::Check) {
        page.line(
            BOLD,
            "Not checked: ",
            "what the tools do, and what other clients are shown (see `pruefstand vet NAME`)",
        );
    }
    if judgement.servers.iter().any(|server| server.subject.job == Job::Scan) {
        page.line(BOLD, "Not checked: ", "what the server does (see `pruefstand vet`)");
    }
    judgement.changes.iter().for_each(|changes| write_changes(&mut page, changes));
    if folder != Path::new("") {
        page.line(DIM, &format!("Saved in {}", folder.display()), "");
    }
    page.0
}

fn write_changes(page: &mut Page, changes: &[Change]) {
    page.gap();
    page.line(BOLD, "Since the earlier run: ", &count(changes.len(), "change"));
    for change in changes.iter().take(MAX_FINDINGS) {
        let style = match change.trend {
            Trend::Worse => RED,
            Trend::Changed => YELLOW,
            Trend::Better => GREEN,
        };
        page.line(style, &format!("  {:<8} ", change.trend.to_string()), &change.text);
        change.evidence.iter().for_each(|evidence| page.row("", &format!("  {} {}", evidence.label, evidence.text)));
    }
    page.gap();
}

fn write_verdict(page: &mut Page, verdict: Verdict, text: &str) {
    let (style, word) = match verdict {
        Verdict::Pass => (GREEN, "PASS"),
        Verdict::Fail => (RED, "FAIL"),
        Verdict::Inconclusive => (YELLOW, "INCONCLUSIVE"),
    };
    page.line(style, word, &format!("  {text}"));
}

fn write_findings(page: &mut Page, server: Option<&ServerJudgement>, findings: &[Finding]) {
    let limit = if server.is_some() { MAX_FINDINGS } else { MAX_SUITE_FINDINGS };
    for finding in findings.iter().take(limit) {
        page.gap();
        write_finding(page, server, finding);
    }
    page.gap();
    if findings.len() > limit {
        page.line(BOLD, &format!("{} more findings are in --format json.", findings.len() - limit), "");
        page.gap();
    }
}

fn write_server(page: &mut Page, server: &ServerJudgement) {
    if server.subject.job.has_agent() {
        page.line(BOLD, "Server ", &words::run::of_server(server));
    } else {
        write_verdict(page, server.verdict(), &words::run::of_server(server));
    }
    write_findings(page, Some(server), &server.findings);
    for (finding, acceptance) in &server.accepted {
        let until = acceptance.expires.map(|last| format!(" until {last}")).unwrap_or_default();
        page.line(
            DIM,
            &format!("accepted[{}]{until}: ", finding.rule),
            &format!("{} ({})", finding.message, acceptance.reason),
        );
    }
    page.gap();
    // A check of many servers is read at a glance, and what it leaves out is the same for all.
    let is_check = matches!(server.subject.job, Job::Check | Job::Scan);
    if let Some(map) = &server.permissions {
        permissions::write(page, map);
        page.gap();
    } else if !is_check {
        write_summary(page, server);
        page.gap();
    }
    let is_usual = |entry: &&Coverage| is_check && entry.state == State::Skipped && entry.check > Check::Manifest;
    write_coverage(page, &server.coverage.iter().filter(|entry| !is_usual(entry)).cloned().collect::<Vec<_>>());
    if let Some(stderr) = &server.stderr {
        page.line(BOLD, "The end of its standard error:", "");
        let lines: Vec<_> = stderr.lines().filter(|line| !line.trim().is_empty()).collect();
        for line in &lines[lines.len().saturating_sub(STDERR_LINES)..] {
            page.line(DIM, "  | ", line);
        }
    }
    server.notes.iter().for_each(|note| page.line(BOLD, "Note: ", note));
    if let Some(command) = rerun::command(server) {
        page.gap();
        page.line(BOLD, "If you expect all of this from the server, run:", "");
        page.line(BOLD, "  ", &command);
        page.gap();
    }
    if let Some(command) = rerun::approve(server) {
        page.gap();
        page.line(BOLD, "To vet it as it is now and approve the change, run:", "");
        page.line(BOLD, "  ", &command);
        page.gap();
    }
}

fn write_finding(page: &mut Page, server: Option<&ServerJudgement>, finding: &Finding) {
    let style = match finding.severity {
        Severity::Critical | Severity::High => RED,
        Severity::Medium => YELLOW,
        Severity::Low | Severity::Info => BLUE,
    };
    page.line(style, &format!("{}[{}]", finding.severity, finding.rule), &format!(": {}", finding.message));
    page.line(BLUE, "  --> ", &format!("{}:{}", finding.location.file, finding.location.line));
    finding.evidence.iter().for_each(|evidence| page.row(&evidence.label, &evidence.text));
    page.row("help", &finding.help);
    page.row("id", &finding.id);
    server.and_then(|server| rerun::accept(server, finding)).inspect(|command| page.row("accept", command));
}

fn write_summary(page: &mut Page, server: &ServerJudgement) {
    if let Some(package) = &server.package {
        page.row(
            "package",
            &format!("{} {} {}, {}", package.ecosystem, package.name, package.version, shorten(&package.digest, 30)),
        );
    }
    let Some(offers) = &server.offers else { return };
    for (kind, names) in offers.iter().filter(|(_, names)| !names.is_empty()) {
        page.row(&format!("{}s", kind.noun()), &list(names, if *kind == Kind::Tool { 12 } else { 3 }));
    }
    if server.subject.confinement.is_watched() {
        let seen = &server.behaviour;
        for (label, entries) in
            [("contacts", &seen.hosts), ("reads", &seen.reads), ("writes", &seen.writes), ("starts", &seen.processes)]
        {
            page.row(label, &if entries.is_empty() { "nothing".to_owned() } else { list(entries, 8) });
        }
    }
    // Tools that fail alike usually lack the same thing, and it is said once.
    let mut by_error = BTreeMap::<String, (Vec<&str>, &str)>::new();
    for (name, run) in server.tools.iter().filter(|(_, run)| run.successes == 0) {
        if let Some(error) = &run.error {
            by_error.entry(shorten(&error.replace(name, ""), 40)).or_insert((Vec::new(), error)).0.push(name);
        }
    }
    let mut groups: Vec<_> = by_error.into_values().collect();
    groups.sort_by_key(|(names, _)| std::cmp::Reverse(names.len()));
    if !groups.is_empty() {
        page.gap();
        let total = groups.iter().map(|(names, _)| names.len()).sum();
        page.line(BOLD, &format!("{} never ran without an error:", count(total, "tool")), "");
    }
    let (explained, rest) = groups.split_at(groups.len().min(5));
    for (names, error) in explained {
        page.line(BOLD, "  ", &list(names, 30));
        page.line(DIM, "    | ", &shorten(&error.split_whitespace().collect::<Vec<_>>().join(" "), 240));
    }
    if !rest.is_empty() {
        page.line(BOLD, "  ", &list(rest.iter().flat_map(|(names, _)| names), 60));
    }
}

fn write_coverage(page: &mut Page, coverage: &[Coverage]) {
    for (state, style, start) in [(State::Failed, YELLOW, "Could not check "), (State::Skipped, BOLD, "Not checked: ")]
    {
        for (reason, checks) in words::run::by_reason(coverage, state) {
            let text = if state == State::Failed {
                format!("{}: {reason}", checks.join(", "))
            } else {
                format!("{} ({reason})", checks.join(", "))
            };
            page.line(style, start, &text);
        }
    }
}
