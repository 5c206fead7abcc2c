//! A table of comma, semicolon, tab or bar separated values, as spreadsheets save it.

use std::path::Path;

use csv::{ReaderBuilder, StringRecord};

use crate::files;

pub struct Sheet {
    pub header: Vec<String>,
    /// Each with its line. Empty rows are left out.
    pub rows: Vec<(u64, StringRecord)>,
}

impl Sheet {
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = files::text(path)?.replace("\r\n", "\n");
        let problem = |line: u64, why: &str| format!("{}, line {line}: {why}", files::shown(path));
        // Excel names the separator in a line of its own.
        let named = text.strip_prefix("sep=").and_then(|rest| rest.bytes().next());
        let first = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let commonest =
            || b"|\t;,".iter().copied().max_by_key(|separator| first.bytes().filter(|byte| byte == separator).count());
        let chosen = std::env::var("PROMPTFOO_CSV_DELIMITER").ok().and_then(|chosen| chosen.bytes().next());
        let separator = chosen.or(named).or_else(commonest).unwrap_or(b',');
        let reader =
            ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
        let mut rows = Vec::new();
        for row in reader.into_records().skip(usize::from(named.is_some())) {
            let row = row.map_err(|error| format!("{}: {error}", files::shown(path)))?;
            if row.iter().any(|cell| !cell.trim().is_empty()) {
                rows.push((row.position().map_or(0, csv::Position::line), row));
            }
        }
        let mut rows = rows.into_iter();
        let (line, names) = rows.next().ok_or_else(|| problem(1, "it is empty; the first row names the columns"))?;
        let header: Vec<String> = names.iter().map(|name| name.trim().to_owned()).collect();
        let is_repeated = |(at, name): &(usize, &String)| !name.is_empty() && header[..*at].contains(name);
        if let Some((_, name)) = header.iter().enumerate().find(is_repeated) {
            return Err(problem(line, &format!("two columns are named {name}")));
        }
        let rows: Vec<_> = rows.collect();
        let is_stray =
            |(at, cell): (usize, &str)| !cell.trim().is_empty() && header.get(at).is_none_or(String::is_empty);
        if let Some((at, _)) = rows.iter().find(|(_, row)| row.iter().enumerate().any(is_stray)) {
            let why = format!(
                "a cell has no column name in line {line}; put the names first, and quote cells that hold the separator"
            );
            return Err(problem(*at, &why));
        }
        // A quote that is never closed would swallow the rows after it without a word.
        if let Some((at, row)) =
            rows.iter().find(|(_, row)| row.len() < header.iter().filter(|name| !name.is_empty()).count())
        {
            return Err(problem(
                *at,
                &format!("it has {} of {} cells; look for an unclosed quote", row.len(), header.len()),
            ));
        }
        if let Some((at, _)) = rows.last().filter(|(_, row)| {
            text.ends_with('\n') && !text.trim_end().ends_with('"') && row.as_slice().ends_with('\n')
        }) {
            return Err(problem(*at, "a quote is never closed"));
        }
        Ok(Self { header, rows })
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.header.iter().any(|own| own == name)
    }

    /// `None` if it is empty.
    pub fn cell<'a>(&self, row: &'a StringRecord, name: &str) -> Option<&'a str> {
        Some(row.get(self.header.iter().position(|own| own == name)?)?.trim()).filter(|cell| !cell.is_empty())
    }
}
