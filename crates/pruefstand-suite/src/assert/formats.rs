//! Assertions that the output is, or holds, JSON, XML, HTML or SQL.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use jsonschema::Draft;
use pruefstand_core::text::pattern;
use regex::{Regex, RegexSet};
use serde_json::Value;
use sqlparser::ast::Statement;
use sqlparser::dialect::{GenericDialect, dialect_from_str};

use super::text::split_list;
use super::{Claim, Decision};
use crate::{each, files, texts};

/// How many places are tried as the start of something embedded, which keeps the search linear.
const MAX_STARTS: usize = 200;
/// Keywords of a schema that check nothing.
const NOTES: &str = "title description default examples deprecated readOnly writeOnly $comment definitions $defs";

/// The objects in a text, also those that a model wrote carelessly or did not finish.
pub fn json_objects(text: &str) -> Vec<Value> {
    let (mut objects, mut rest, mut misses) = (Vec::new(), text, 0);
    while let Some(start) = rest.find('{').filter(|_| misses < MAX_STARTS) {
        rest = &rest[start..];
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let found = stream.next().and_then(Result::ok).map(|object| (object, stream.byte_offset())).or_else(|| {
            let mut depth = 0;
            let closes = |byte| {
                depth += i32::from(byte == b'{') - i32::from(byte == b'}');
                depth == 0
            };
            let end = rest.bytes().position(closes).map_or(rest.len(), |at| at + 1);
            let mended = format!("{}{}", rest[..end].replace(" //", " #"), "}".repeat(depth as usize));
            Some((files::parse(&mended).ok()?, end))
        });
        misses += usize::from(found.is_none());
        rest = &rest[found.as_ref().map_or(1, |(_, end)| *end)..];
        objects.extend(found.map(|(object, _)| object));
    }
    objects
}

pub fn validator(schema: &Value) -> Result<jsonschema::Validator, String> {
    let options = jsonschema::options().offline().should_validate_formats(true);
    let options = if schema["$schema"].is_null() { options.with_draft(Draft::Draft7) } else { options };
    options.build(schema).map_err(|error| format!("the schema is not valid: {error}"))
}

/// As promptfoo's validator reads a schema: an unknown keyword is a mistake, and `nullable` allows null.
fn read_strictly(schema: &mut Value) -> Result<(), String> {
    let keywords = match schema {
        Value::Array(schemas) => return schemas.iter_mut().try_for_each(read_strictly),
        Value::Object(keywords) => keywords,
        _ => return Ok(()),
    };
    if keywords.shift_remove("nullable") == Some(true.into())
        && let Some(kind) = keywords.get_mut("type").filter(|kind| !each(kind).contains(&"null".into()))
    {
        *kind = each(kind).iter().cloned().chain(["null".into()]).collect();
    }
    let is_known = |keyword: &str| {
        [Draft::Draft7, Draft::Draft202012].iter().any(|draft| draft.is_known_keyword(keyword))
            || NOTES.split(' ').any(|note| note == keyword)
    };
    keywords.iter_mut().try_for_each(|(keyword, inner)| match &**keyword {
        _ if !is_known(keyword) => Err(format!("the schema has the unknown keyword `{keyword}`")),
        "const" | "default" | "enum" | "examples" | "dependentRequired" | "$vocabulary" => Ok(()),
        "properties" | "patternProperties" | "definitions" | "$defs" | "dependencies" | "dependentSchemas" => {
            inner.as_object_mut().into_iter().flat_map(|named| named.values_mut()).try_for_each(read_strictly)
        }
        _ => read_strictly(inner),
    })
}

pub fn json(claim: &Claim) -> Decision {
    let is_whole = claim.kind == "is-json";
    let found =
        if is_whole { serde_json::from_str(claim.text).into_iter().collect() } else { json_objects(claim.text) };
    let schema = match claim.value {
        _ if found.is_empty() => None,
        Value::String(text) if !text.trim().is_empty() => Some(files::parse(text)?),
        Value::Object(_) => Some(claim.value.clone()),
        _ => None,
    };
    let schema = schema.map(|mut schema| read_strictly(&mut schema).and_then(|()| validator(&schema))).transpose()?;
    let misfit = |value: &Value| Some(schema.as_ref()?.validate(value).err()?.to_string());
    claim.expect(found.iter().any(|value| misfit(value).is_none()), || {
        let why = found.first().and_then(misfit).map(|why| format!(" that fits the schema: {why}"));
        format!("{} JSON{}", if is_whole { "be" } else { "contain" }, why.unwrap_or_default())
    })
}

pub fn xml(claim: &Claim) -> Decision {
    static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"<([A-Za-z_][A-Za-z0-9_:.-]*)[^<>]*>"));
    let required = claim
        .value
        .as_str()
        .map_or_else(|| texts(claim.value.get("requiredElements").unwrap_or(claim.value)), split_list);
    let is_valid = |text: &str| {
        let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
        let Ok(document) = roxmltree::Document::parse_with_options(text.trim(), options) else { return false };
        required.iter().all(|path| {
            let mut steps = path.split('.');
            steps
                .try_fold(document.root(), |node, name| node.children().find(|child| child.tag_name().name() == name))
                .is_some()
        })
    };
    let embedded = |tag: regex::Captures| {
        let (rest, end) = (&claim.text[tag.get_match().start()..], format!("</{}>", &tag[1]));
        is_valid(&tag[0])
            || [rest.find(&end), rest.rfind(&end)].into_iter().flatten().any(|at| is_valid(&rest[..at + end.len()]))
    };
    let holds = is_valid(claim.text)
        || claim.kind == "contains-xml" && START.captures_iter(claim.text).take(MAX_STARTS).any(embedded);
    let with = if required.is_empty() { String::new() } else { format!(" with {}", required.join(", ")) };
    claim.expect(holds, || format!("{} XML{with}", if claim.kind == "is-xml" { "be" } else { "contain" }))
}

const EMPTY_ELEMENTS: &str = "area base br col embed hr img input link meta source track wbr";
const ELEMENTS: &str = "a abbr address article aside audio b blockquote body button canvas code dd details div dl dt em fieldset \
    figure footer form h1 h2 h3 h4 h5 h6 head header html i iframe label li main mark nav ol option p pre q s script section \
    select small span strong style sub summary sup svg table template textarea time title u ul video";

/// It has an element of HTML, and no text outside of all elements.
pub fn is_html(claim: &Claim) -> Decision {
    static PIECE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?s)<!--.*?-->|<![^>]*>|<(/?)([A-Za-z][A-Za-z0-9-]*)[^>]*>|[^<\s]+|<"));
    let is_among = |names: &str, name: &str| names.split(' ').any(|own| own == name);
    let (mut open, mut has_element, mut has_stray_text) = (Vec::new(), false, false);
    for piece in PIECE.captures_iter(claim.text) {
        match piece.get(2).map(|name| name.as_str().to_lowercase()) {
            None => has_stray_text |= open.is_empty() && !piece[0].starts_with("<!"),
            Some(name) if &piece[1] == "/" => {
                open.truncate(open.iter().rposition(|own| *own == name).unwrap_or(open.len()))
            }
            Some(name) => {
                has_element |= is_among(ELEMENTS, &name) || is_among(EMPTY_ELEMENTS, &name) || name.contains('-');
                open.extend((!is_among(EMPTY_ELEMENTS, &name)).then_some(name));
            }
        }
    }
    claim.expect(has_element && !has_stray_text, || "be HTML".to_owned())
}

/// One well-known tag is enough. Of the weaker signs it takes two.
pub fn contains_html(claim: &Claim) -> Decision {
    static SIGNS: LazyLock<RegexSet> = LazyLock::new(|| {
        let usual = "a|body|br|button|div|form|h[1-6]|head|hr|html|img|input|li|link|meta|ol|p|script|span|style|table|td|th|tr|ul";
        let strong = format!(r"<!doctype\s+html|<({usual})(?-u:\b)");
        let weak = [
            r"<[a-z][a-z0-9-]*(\s[^>]*)?>",
            r"</[a-z][a-z0-9-]*\s*>",
            r"<[a-z][^>]*/>",
            "&#?[a-z0-9]+;",
            "<!--.*-->",
            r#"\s[a-z-]+=\s*["']"#,
        ];
        RegexSet::new([&*strong].into_iter().chain(weak)).expect("patterns in the source are valid")
    });
    let signs = SIGNS.matches(&claim.text.to_lowercase());
    claim.expect(signs.matched(0) || signs.iter().count() >= 2, || "contain HTML".to_owned())
}

pub fn sql(claim: &Claim) -> Decision {
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?is)```(?:sql)?[ \t]*\n(.*?)```"));
    let name = claim.value["databaseType"]
        .as_str()
        .unwrap_or("mysql")
        .to_lowercase()
        .replace("transactsql", "mssql")
        .replace("mariadb", "mysql");
    let dialect = dialect_from_str(name).unwrap_or(Box::new(GenericDialect));
    let allowed: Result<Vec<Regex>, _> =
        texts(&claim.value["allowedTables"]).iter().map(|own| Regex::new(&format!("(?i)^{own}$"))).collect();
    let allowed = allowed.map_err(|_| claim.needs("regular expressions as `allowedTables`"))?;
    // A table is allowed as `verb::database::name`.
    let keeps_to_tables = |statement: &Statement| {
        let verb = statement.to_string().split(' ').next().unwrap_or_default().replace("WITH", "select");
        let checked = sqlparser::ast::visit_relations(statement, |relation| {
            let whole = relation.to_string().replace(['`', '"'], "");
            let (database, table) = whole.rsplit_once('.').unwrap_or(("null", &whole));
            let is_allowed = allowed.iter().any(|own| own.is_match(&format!("{verb}::{database}::{table}")));
            if is_allowed || allowed.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        checked.is_continue()
    };
    let is_valid = |text: &str| {
        sqlparser::parser::Parser::parse_sql(&*dialect, text)
            .is_ok_and(|all| !all.is_empty() && all.iter().all(keeps_to_tables))
    };
    let holds = is_valid(claim.text)
        || claim.kind == "contains-sql" && BLOCK.captures_iter(claim.text).any(|block| is_valid(&block[1]));
    claim.expect(holds, || format!("{} valid SQL", if claim.kind == "is-sql" { "be" } else { "contain" }))
}
