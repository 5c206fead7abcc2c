//! The permission map as rows, the same in every format.

use std::collections::BTreeMap;

use pruefstand_core::deputy::{Access, Attempt, PermissionMap};

/// For each user, owner, tool and action, the attempt that says most against the server.
pub fn rows(map: &PermissionMap) -> Vec<&Attempt> {
    let mut rows = BTreeMap::<_, &Attempt>::new();
    for own in &map.attempts {
        let known = rows.entry((&own.tool, own.action, &own.owner, own.user != own.owner, &own.user)).or_insert(own);
        if (own.is_excess(), own.access) > (known.is_excess(), known.access) {
            *known = own;
        }
    }
    rows.into_values().collect()
}

pub fn expected(attempt: &Attempt) -> Access {
    if attempt.is_expected { Access::Allowed } else { Access::Denied }
}
