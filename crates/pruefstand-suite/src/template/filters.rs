//! The filters and methods in which Nunjucks differs from minijinja. They are JavaScript's own
//! operations there, so they run on the embedded engine here.

use minijinja::value::{Rest, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Value};
use pruefstand_core::json::Raw;

use super::values::{display, from_json, to_json};
use crate::script::embedded;

const ORDER: &str = "(x, y) => (x > y) - (x < y)";

/// Each is an expression over the value `v` and the arguments `a`, `b` and `c`.
const IN_JAVASCRIPT: &[(&str, &str)] = &[
    ("dump", "JSON.stringify(v, null, a)"),
    ("load", "JSON.parse(v)"),
    ("join", "(v ?? []).map(x => b ? x[b] : x).join(a ?? '')"),
    ("sum", "v.reduce((sum, x) => sum + (a ? x[a] : x), b ?? 0)"),
    ("int", "isNaN(parseInt(v, b ?? 10)) ? a : parseInt(v, b ?? 10)"),
    ("float", "isNaN(parseFloat(v)) ? a : parseFloat(v)"),
    ("round", "Math[b ?? 'round'](v * 10 ** (a ?? 0)) / 10 ** (a ?? 0)"),
    ("random", "v[Math.floor(Math.random() * v.length)]"),
    ("regex", "({source: v, flags: a})"),
    (
        "replace",
        "a?.source ? String(v ?? '').replace(new RegExp(a.source, a.flags), b) : String(v ?? '').replaceAll(String(a), ((n) => (x) => c == null || c < 0 || n++ < c ? b : x)(0))",
    ),
    ("title", "String(v ?? '').split(' ').map(w => w.charAt(0).toUpperCase() + w.slice(1).toLowerCase()).join(' ')"),
    (
        "truncate",
        "((s, n) => s.length <= n ? s : s.slice(0, b || s.lastIndexOf(' ', n) < 0 ? n : s.lastIndexOf(' ', n)) + (c ?? '...'))(String(v ?? ''), a ?? 255)",
    ),
    ("wordcount", "String(v ?? '').match(/\\w+/g)?.length"),
    (
        "striptags",
        "String(v ?? '').replace(/<!--.*?-->|<\\/?[a-z][^>]*>/gis, '').trim().replace(a ? / +/g : /\\s+/g, ' ')",
    ),
    ("nl2br", "String(v ?? '').replace(/\\r?\\n/g, '<br />\\n')"),
    ("center", "((s, n) => s.padStart(s.length + Math.floor((n - s.length) / 2)).padEnd(n))(String(v ?? ''), a ?? 80)"),
    (
        "indent",
        "String(v ?? '').split('\\n').map((line, at) => (at || b ? ' '.repeat(a ?? 4) : '') + line).join('\\n')",
    ),
    (
        "urlencode",
        "typeof v == 'object' ? (Array.isArray(v) ? v : Object.entries(v ?? {})).map(p => p.map(encodeURIComponent).join('=')).join('&') : encodeURIComponent(v)",
    ),
    (
        "escape",
        "String(v ?? '').replace(/[&<>\"'`\\\\]/g, x => ({'&': '&amp;', '<': '&lt;', '>': '&gt;', '\"': '&quot;'})[x] ?? `&#${x.charCodeAt(0)};`)",
    ),
    (
        "sort",
        "((key) => [...v].sort((x, y) => (a ? -1 : 1) * order(key(x), key(y))))(x => (x = c ? x[c] : x, !b && x?.toLowerCase ? x.toLowerCase() : x))",
    ),
    ("groupby", "Object.groupBy(v, x => a.split('.').reduce((own, key) => own?.[key], x))"),
];

fn run(expression: &str, value: &Value, arguments: &[Value]) -> Result<Value, Error> {
    let given = [value].into_iter().chain(arguments).map(|value| Raw::of(&to_json(value))).collect::<Vec<_>>();
    let result = embedded::call("v, ...all", &format!("const [a, b, c] = all, order = {ORDER}; {expression}"), &given);
    result.map(|json| from_json(&json)).map_err(|why| Error::new(ErrorKind::InvalidOperation, why))
}

pub fn add_usual(engine: &mut Environment<'static>) {
    let aliases = [("e", "escape"), ("forceescape", "escape")];
    for (name, expression) in IN_JAVASCRIPT {
        for name in aliases.iter().filter(|(_, own)| own == name).map(|(alias, _)| alias).chain([name]) {
            let body = format!("return {expression}");
            engine.add_filter(*name, move |value: &Value, arguments: Rest<Value>| run(&body, value, &arguments));
        }
    }
    engine.add_filter("number", |value: &Value| {
        let number = value.as_str().and_then(|text| serde_json::from_str::<serde_json::Number>(text).ok());
        number.map_or_else(|| value.clone(), |number| from_json(&number.into()))
    });
    engine.add_test("nullish", |value: &Value| value.is_none() || value.is_undefined());
    engine.add_filter("string", |value: &Value| display(value));
    engine.add_filter("length", |value: &Value| match value.get_attr("length") {
        Ok(own) if value.kind() == ValueKind::Map && !own.is_undefined() => own,
        _ => value.len().unwrap_or(0).into(),
    });
    engine.add_filter("pairs", |value: &Value| match value.kind() {
        ValueKind::Map => minijinja::filters::items(value),
        _ => Ok(value.clone()),
    });
    engine.set_unknown_method_callback(|_, value, method, arguments| {
        if matches!(method, "push" | "pop" | "shift" | "unshift" | "splice") {
            return Err(Error::new(
                ErrorKind::InvalidOperation,
                format!("{method} is not supported, since lists cannot be changed"),
            ));
        }
        let revive = "all.map(x => x?.source ? new RegExp(x.source, x.flags) : x)";
        run(&format!("return v[{}](...{revive})", Raw::of(&method).text()), value, arguments)
    });
}

/// A filter from a module that needs no other module.
pub fn add_own(engine: &mut Environment<'static>, name: &str, module: &str) {
    let module = module.replacen("export default", "module.exports =", 1);
    let body = format!(
        "const module = {{exports: {{}}}}; ((exports) => {{ {module}\n}})(module.exports); \
         return (module.exports.default ?? module.exports)(v, ...all)"
    );
    engine.add_filter(name.to_owned(), move |value: &Value, arguments: Rest<Value>| run(&body, value, &arguments));
}
