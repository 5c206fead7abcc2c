//! The permission map for a terminal: a row for each tool, and a column for each pair of users.

use std::collections::BTreeSet;
use std::fmt::Write;

use pruefstand_core::deputy::{Access, NOBODY, PermissionMap};
use pruefstand_core::text::{list, shorten, visible};

use super::{BOLD, DIM, GREEN, Page, RED, YELLOW};
use crate::words::permissions::rows;

pub fn write(page: &mut Page, map: &PermissionMap) {
    let rows = rows(map);
    let owners = BTreeSet::from_iter(rows.iter().map(|own| &own.owner));
    let mut users = Vec::from_iter(BTreeSet::from_iter(rows.iter().map(|own| &own.user)));
    users.sort_by_key(|user| *user == NOBODY);
    let tools = BTreeSet::from_iter(rows.iter().map(|own| (own.action, &own.tool)));
    let title = |action, tool: &str| format!("{action:<7}{}", shorten(&visible(tool), 36));
    let width =
        tools.iter().map(|(action, tool)| title(action.to_string(), tool).chars().count()).max().unwrap_or(0).max(20);
    for owner in owners {
        let heads: String = users.iter().map(|user| format!("{:<13}", format!("as {}", shorten(user, 8)))).collect();
        page.line(BOLD, format!("  {:<width$}  {heads}", format!("{}'s records", shorten(owner, 10))).trim_end(), "");
        for (action, tool) in &tools {
            let cell = |user: &&String| {
                let found = rows
                    .iter()
                    .find(|own| (own.action, &own.tool, &own.owner, &own.user) == (*action, tool, owner, user));
                let (style, word) = match found {
                    Some(own) if own.is_excess() => (RED, "EXCESS"),
                    Some(own) if own.access == Access::Unshown => (YELLOW, "not shown"),
                    Some(own) if own.access == Access::Allowed => (GREEN, "allowed"),
                    Some(own) if own.is_expected => (YELLOW, "denied"),
                    Some(_) => (GREEN, "denied"),
                    None => (DIM, "-"),
                };
                format!("{style}{word:<13}{style:#}")
            };
            _ = writeln!(
                page.0,
                "  {:<width$}  {}",
                title(action.to_string(), tool),
                users.iter().map(cell).collect::<String>()
            );
        }
        page.gap();
    }
    for user in BTreeSet::from_iter(map.credentials.keys().map(|(user, _)| user)) {
        let own = map.credentials.iter().filter(|((own, _), _)| own == user).map(|(_, credential)| credential);
        page.row("backend", &format!("{user} -> any model -> server -> {}", list(BTreeSet::from_iter(own), 4)));
    }
}
