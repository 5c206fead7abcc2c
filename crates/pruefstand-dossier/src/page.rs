//! A dossier in each format.

use std::collections::BTreeMap;
use std::path::Path;

use pruefstand_core::Severity;
use pruefstand_core::event::Job;
use pruefstand_core::text::escape_json;
use pruefstand_report::template::Pages;
use pruefstand_report::words::{self, owasp};
use pruefstand_report::{Format, view};
use serde_json::{Value, json};

use crate::runs::Run;
use crate::{Dossier, Error, Language, references};

const TEMPLATES: [(&str, &str); 5] = [
    ("dossier.html", include_str!("../templates/dossier.html")),
    ("dossier.md", include_str!("../templates/dossier.md")),
    ("dossier.txt", include_str!("../templates/dossier.txt")),
    ("letter.txt", include_str!("../templates/letter.txt")),
    ("words.txt", include_str!("../templates/words.txt")),
];

/// Leaves of each phrase only the text in one language.
fn translate(value: &mut Value, language: &str) {
    match value {
        Value::Object(members) if members.len() == 2 && members.contains_key("en") && members.contains_key("de") => {
            *value = value[language].take();
        }
        Value::Object(members) => members.values_mut().for_each(|member| translate(member, language)),
        Value::Array(items) => items.iter_mut().for_each(|item| translate(item, language)),
        _ => {}
    }
}

fn run(run: &Run) -> Value {
    json!({
        "id": run.id(), "command": run.job, "started": run.started, "verdict": run.judgement.verdict(),
        "headline": words::run::headline(&run.judgement), "agents": run.agents(),
        "standing": run.standing, "changed": run.changed, "trace": run.trace, "sha256": run.sha256,
    })
}

impl Dossier {
    fn data(&self, language: Language) -> Value {
        let current = || self.runs.iter().filter(|run| run.is_current());
        let findings =
            || current().flat_map(|run| run.judgement.findings().map(move |(server, own)| (run, server, own)));
        let mut risks = BTreeMap::<owasp::Risk, usize>::new();
        for (.., finding) in findings().filter(|(.., own)| own.severity > Severity::Info) {
            owasp::of(finding.class).into_iter().for_each(|risk| *risks.entry(risk).or_default() += 1);
        }
        // The vendor gets what their server did, and nothing about the user's agent or tests.
        let for_vendor = findings()
            .filter(|(run, server, own)| !run.job.has_agent() && server.is_some() && own.severity >= Severity::Medium);
        let for_vendor: BTreeMap<_, _> =
            for_vendor.map(|(.., own)| (&own.id, json!({"rule": own.rule, "message": own.message}))).collect();
        let seen = current().filter_map(Run::server).next();
        let mut data = json!({
            "schema": 1,
            "server": self.server,
            "language": language,
            "verdict": self.verdict(),
            "package": seen.map_or(self.approval.as_ref().and_then(|own| own.package.as_ref()), |own| own.package.as_ref()),
            "approval": self.approval.as_ref().map(|own| json!({"by": own.approved_by, "at": own.approved_at})),
            "surroundings": self.surroundings,
            "checklist": self.points,
            "deputy": self.runs.iter().find(|run| run.job == Job::Deputy).map(run),
            "runs": self.runs.iter().map(run).collect::<Value>(),
            "owasp": risks.iter().map(|(risk, count)| json!({"id": risk.id, "title": risk.title, "findings": count})).collect::<Value>(),
            "references": references::all(),
            "for_vendor": for_vendor.into_values().collect::<Value>(),
        });
        translate(&mut data, if language == Language::De { "de" } else { "en" });
        data
    }

    pub fn render(&self, format: Format, language: Language) -> Result<String, Error> {
        let (mut pages, mut data) = (Pages::new(), self.data(language));
        TEMPLATES.iter().try_for_each(|(name, text)| pages.0.add_template(name, text))?;
        pages.0.add_function("t", move |en: String, de: String| if language == Language::De { de } else { en });
        data["letter"] = pages.render("letter.txt", &data)?.into();
        let template = match format {
            Format::Json => {
                let mut whole = pruefstand_report::json::of(&self.judgement(), Path::new(""));
                whole["servers"] = json!([]);
                data.as_object().into_iter().flatten().for_each(|(key, value)| whole[key] = value.clone());
                return Ok(escape_json(format!("{whole:#}\n")).into_owned());
            }
            Format::Text => "dossier.txt",
            Format::Markdown => "dossier.md",
            Format::Html => "dossier.html",
            _ => return Ok(pruefstand_report::render(&self.judgement(), Path::new(""), format)?),
        };
        for (at, run) in self.runs.iter().enumerate().filter(|(_, run)| run.is_current()) {
            data["runs"][at]["report"] = view::of(&run.judgement, &run.trace);
        }
        Ok(pages.render(template, &data)?)
    }
}
