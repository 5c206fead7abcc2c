//! The keys that promptfoo's assertions take in their value. A misspelt limit would never be reached.

use crate::load::shape::Shape::{self, Any, Either, List, Object, Refused};

static MATCHER: Shape = Either(&[
    &Object("matcher", &[("name", &Any), ("pattern", &Any), ("type", &Any), ("min", &Any), ("max", &Any)]),
    &List(&MATCHER),
    &Any,
]);
static SEQUENCE: Shape = Either(&[&Object("sequence", &[("mode", &Any), ("steps", &MATCHER)]), &MATCHER]);
static ARGUMENTS: Shape = Either(&[
    &Object(
        "matcher of arguments",
        &[
            ("name", &Any),
            ("pattern", &Any),
            ("type", &Any),
            ("args", &Any),
            ("arguments", &Any),
            ("mode", &Any),
            ("defaults", &Any),
            ("ignore", &Any),
        ],
    ),
    &Any,
]);
static SPANS: Shape = Either(&[
    &Object(
        "matcher of spans",
        &[
            ("pattern", &Any),
            ("attributes", &Any),
            ("min", &Any),
            ("max", &Any),
            ("percentile", &Any),
            ("max_count", &Any),
            ("max_percentage", &Any),
        ],
    ),
    &Any,
]);
static RANGE: Shape = Either(&[&Object("range", &[("min", &Any), ("max", &Any)]), &Any]);
static XML: Shape = Either(&[&Object("value", &[("requiredElements", &Any)]), &Any]);
static SQL: Shape = Either(&[
    &Object(
        "value",
        &[("databaseType", &Any), ("allowedTables", &Any), ("allowedColumns", &Refused("use `allowedTables`"))],
    ),
    &Any,
]);

/// A value of another type, such as a file's name, is left to the assertion.
pub fn of(kind: &str) -> &'static Shape {
    match kind {
        "trajectory:tool-used" | "trajectory:step-count" | "skill-used" => &MATCHER,
        "trajectory:tool-sequence" => &SEQUENCE,
        "trajectory:tool-args-match" => &ARGUMENTS,
        "trace-span-count" | "trace-span-duration" | "trace-error-spans" => &SPANS,
        "word-count" => &RANGE,
        "is-xml" | "contains-xml" => &XML,
        "is-sql" | "contains-sql" => &SQL,
        _ => &Any,
    }
}
