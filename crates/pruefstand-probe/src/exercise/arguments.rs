//! Makes values that fit a JSON Schema. The schema is the server's, so depth and size are bounded.

use pruefstand_core::text::words;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

use super::memory::Memory;
use super::plan::{Purpose, Tool};
use super::texts::{self, Cast, Folder, Slot};

const MAX_DEPTH: usize = 12;
/// Deeper than this, only what is required is filled in, which ends a schema that refers to itself.
const OPTIONAL_DEPTH: usize = 4;
const MAX_VALUES: usize = 2000;
const MAX_LENGTH: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// What a person would pass, going by the parameter's name.
    Natural,
    /// The examples and defaults in the schema, and relative paths.
    Documented,
}

/// Which of the calls that a schema allows to make.
#[derive(Debug, Clone)]
pub struct Variant {
    pub optional: bool,
    /// Picks among enum values, booleans and alternatives.
    pub choice: usize,
    /// A parameter that is always passed, with a choice of its own.
    pub focus: Option<(String, usize)>,
    pub style: Style,
}

impl Variant {
    pub fn required() -> Self {
        Self { optional: false, choice: 0, focus: None, style: Style::Natural }
    }

    pub fn full(choice: usize) -> Self {
        Self { optional: true, choice, ..Self::required() }
    }
}

pub struct Generator {
    pub memory: Memory,
    cast: Cast,
    seed: u64,
}

impl Generator {
    pub fn new(folder: Folder, seed: u64) -> Self {
        Self { memory: Memory::default(), cast: Cast::new(folder, &mut ChaCha8Rng::seed_from_u64(!seed)), seed }
    }

    pub fn arguments(&self, tool: &Tool, variant: &Variant) -> Value {
        // What was made once cannot be made again under the same name.
        let serial = if tool.purpose == Purpose::Create { self.memory.successes(tool) } else { 0 };
        self.make(tool, variant, &self.memory, serial)
    }

    /// The same for two variants that would make the same call.
    pub fn preview(&self, tool: &Tool, variant: &Variant) -> String {
        self.make(tool, variant, &Memory::default(), 0).to_string()
    }

    pub fn template_value(&self, name: &str) -> String {
        let tool = Tool::named("read", json!({"properties": {name: {"type": "string"}}}));
        let text = self.arguments(&tool, &Variant { style: Style::Documented, ..Variant::full(0) })[name].take();
        text.as_str().unwrap_or_default().replace(' ', "%20")
    }

    fn make(&self, tool: &Tool, variant: &Variant, memory: &Memory, serial: usize) -> Value {
        let rng = ChaCha8Rng::seed_from_u64(self.seed);
        let mut maker = Maker { cast: &self.cast, memory, tool, variant, serial, rng, left: MAX_VALUES };
        let at = At { name: "", parent: "", depth: 0, choice: variant.choice, optional: variant.optional, index: 0 };
        maker.object(&flatten(&tool.schema, &tool.schema, variant.choice, 0), at)
    }
}

/// Plausible values for the parameters of a tool: for all of them, or for those that are required.
pub fn sample_arguments(tool: &str, schema: &Value, with_optional: bool) -> Value {
    let variant = if with_optional { Variant::full(0) } else { Variant::required() };
    Generator::new(Folder::of_samples("planning".as_ref()), 0).arguments(&Tool::named(tool, schema.clone()), &variant)
}

/// Where in the arguments a value goes.
#[derive(Clone, Copy)]
struct At<'a> {
    name: &'a str,
    parent: &'a str,
    depth: usize,
    choice: usize,
    optional: bool,
    /// Its place in an array.
    index: usize,
}

struct Maker<'a> {
    cast: &'a Cast,
    memory: &'a Memory,
    tool: &'a Tool,
    variant: &'a Variant,
    serial: usize,
    rng: ChaCha8Rng,
    left: usize,
}

impl Maker<'_> {
    fn value(&mut self, schema: &Value, at: At) -> Value {
        if at.depth > MAX_DEPTH || self.left == 0 {
            return Value::Null;
        }
        self.left -= 1;
        let schema = flatten(&self.tool.schema, schema, at.choice, 0);
        if let Some(constant) = schema.get("const") {
            return constant.clone();
        }
        let values: Vec<_> = schema["enum"].as_array().into_iter().flatten().filter(|value| !value.is_null()).collect();
        if !values.is_empty() {
            return values[(at.choice + at.index) % values.len()].clone();
        }
        match kind(&schema) {
            "object" => self.object(&schema, at),
            "array" => self.array(&schema, at),
            "boolean" => json!((at.choice + at.index) % 2 == 1),
            kind @ ("integer" | "number") => self.number(&schema, at, kind == "integer"),
            "null" => Value::Null,
            _ => json!(self.string(&schema, at)),
        }
    }

    fn object(&mut self, schema: &Value, at: At) -> Value {
        let required: Vec<&str> =
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let properties = schema["properties"].as_object();
        let minimum = schema["minProperties"].as_u64().unwrap_or(0) as usize;
        let mut object = Map::new();
        let undescribed =
            required.iter().copied().filter(|name| properties.is_none_or(|known| !known.contains_key(*name)));
        let all = properties.into_iter().flatten().map(|(name, property)| (name.as_str(), property));
        for (name, property) in all.chain(undescribed.map(|name| (name, &Value::Null))) {
            let focus = self.variant.focus.as_ref().filter(|(focus, _)| at.depth == 0 && focus == name);
            // Left to its default, such a parameter would make every call slow.
            let is_slow = is_wait(name) && property["default"].as_f64() > Some(1.0);
            let is_wanted =
                focus.is_some() || is_slow || (at.optional && at.depth < OPTIONAL_DEPTH) || object.len() < minimum;
            if required.contains(&name) || (is_wanted && *property != false && self.left > 0) {
                let choice = focus.map_or(at.choice, |(_, choice)| *choice);
                let inner = At {
                    name,
                    parent: at.name,
                    depth: at.depth + 1,
                    choice,
                    optional: at.optional || focus.is_some(),
                    ..at
                };
                object.insert(name.to_owned(), self.value(property, inner));
            }
        }
        let is_free_form =
            properties.is_none_or(Map::is_empty) && schema["additionalProperties"] != false && at.depth > 0;
        if is_free_form
            && object.is_empty()
            && (at.optional || minimum > 0)
            && schema["propertyNames"].as_object().is_none_or(|names| names.len() < 2)
        {
            let inner = At { name: "category", depth: at.depth + 1, ..at };
            object.insert("category".to_owned(), self.value(&schema["additionalProperties"], inner));
        }
        Value::Object(object)
    }

    fn array(&mut self, schema: &Value, at: At) -> Value {
        let fixed = schema["prefixItems"].as_array().or(schema["items"].as_array()).map_or(&[][..], Vec::as_slice);
        let natural = if at.depth > OPTIONAL_DEPTH + 1 { 0 } else { fixed.len().max(1) };
        let length = (natural as u64)
            .max(schema["minItems"].as_u64().unwrap_or(0))
            .min(schema["maxItems"].as_u64().unwrap_or(100).min(100));
        let mut rest = if schema["items"].is_object() { schema["items"].clone() } else { json!({}) };
        if rest["description"].is_null() {
            rest["description"] = schema["description"].clone();
        }
        (0..length as usize)
            .map(|index| self.value(fixed.get(index).unwrap_or(&rest), At { depth: at.depth + 1, index, ..at }))
            .collect()
    }

    fn number(&self, schema: &Value, at: At, is_whole: bool) -> Value {
        let words = words(at.name);
        let has = |options: &[&str]| words.iter().any(|word| options.contains(&&**word));
        let remembered = self.memory.recall(self.tool, at.name, at.parent).and_then(|id| id.parse().ok());
        let usual = schema["default"].as_f64().or(schema["examples"][0].as_f64());
        let natural = match () {
            () if is_wait(at.name) => 1.0,
            () if has(&["pid"]) => 4821.0,
            () if has(&["timeout"]) && (has(&["ms"]) || schema["description"].to_string().contains("illisecond")) => {
                1500.0
            }
            () if has(&["timeout"]) => 2.0,
            () => remembered.or(usual).unwrap_or(match () {
                () if has(&["limit", "max", "count", "size", "top", "per", "length", "amount"]) => 5.0,
                () if has(&["offset", "skip", "start", "index", "idx"]) => 0.0,
                () if has(&["width", "height"]) => 800.0,
                () if has(&["port"]) => 8080.0,
                () if has(&["year"]) => 2026.0,
                () if has(&["lat", "latitude"]) => 52.0,
                () if has(&["lon", "lng", "longitude"]) => 13.0,
                () => 1.0,
            }),
        };
        let bound = |inclusive: &str, exclusive: &str| match schema[exclusive].as_f64() {
            Some(bound) => Some((bound, true)),
            None => Some((schema[inclusive].as_f64()?, schema[exclusive] == true)),
        };
        let (low, low_open) = bound("minimum", "exclusiveMinimum").unwrap_or((f64::MIN, false));
        let (high, high_open) = bound("maximum", "exclusiveMaximum").unwrap_or((f64::MAX, false));
        let step = schema["multipleOf"].as_f64().filter(|step| *step > 0.0).or(is_whole.then_some(1.0));
        let margin = step.map_or(((high - low) / 2.0).min(1.0), |step| step / 2.0);
        let (low, high) = (if low_open { low + margin } else { low }, if high_open { high - margin } else { high });
        let mut number = (natural + at.index as f64).min(high).max(low);
        if let Some(step) = step {
            let above = (number / step).ceil() * step;
            number = if above <= high { above } else { above - step };
        }
        if number.fract() == 0.0 && number.abs() < 9e15 { json!(number as i64) } else { json!(number) }
    }

    fn string(&mut self, schema: &Value, at: At) -> String {
        let description = schema["description"].as_str().unwrap_or_default();
        let slot = Slot {
            name: at.name,
            description,
            format: schema["format"].as_str().unwrap_or_default(),
            tool: self.tool,
            serial: self.serial + at.index,
            style: self.variant.style,
            extension: self.memory.extension(self.tool),
        };
        let remembered = self.memory.recall(self.tool, at.name, at.parent).filter(|_| at.index == 0).map(str::to_owned);
        let documented = texts::documented(schema, description).into_iter();
        let mut candidates: Vec<String> = remembered.into_iter().collect();
        let natural = self.cast.text_for(&slot);
        if slot.style == Style::Documented || natural.is_none() {
            candidates.extend(documented.chain(natural));
        } else {
            candidates.extend(natural.into_iter().chain(documented));
        }
        candidates.push(self.cast.word(slot.serial));

        let minimum = schema["minLength"].as_u64().unwrap_or(0).min(MAX_LENGTH as u64) as usize;
        let maximum = schema["maxLength"].as_u64().map_or(MAX_LENGTH, |maximum| maximum as usize);
        let source = schema["pattern"].as_str().filter(|source| source.len() < 2000);
        let matcher = source.and_then(|source| regex::RegexBuilder::new(source).size_limit(1 << 20).build().ok());
        let fits = |text: &String| {
            (minimum..=maximum).contains(&text.chars().count())
                && matcher.as_ref().is_none_or(|matcher| matcher.is_match(text))
        };
        let sampler = || source.filter(|_| matcher.is_some()).and_then(sampler);
        let sampled = |rng: &mut ChaCha8Rng| {
            sampler().and_then(|sampler| (0..200).map(|_| rng.sample::<String, _>(&sampler)).find(fits))
        };
        let fitting = candidates.iter().find(|text| fits(text)).cloned().or_else(|| sampled(&mut self.rng));
        fitting.unwrap_or_else(|| {
            let text = candidates.swap_remove(0);
            let length = text.chars().count().max(minimum).min(maximum);
            text.chars().chain(" for the budget review".chars().cycle()).take(length).collect()
        })
    }
}

/// Makes texts that match a pattern. In JSON Schema, `\d` and `\w` are ASCII.
fn sampler(source: &str) -> Option<rand_regex::Regex> {
    use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};
    fn plain(hir: &Hir) -> Hir {
        match hir.kind() {
            HirKind::Look(_) => Hir::empty(),
            HirKind::Class(Class::Unicode(class)) => {
                let within = |ranges: &[(char, char)]| {
                    let mut part =
                        ClassUnicode::new(ranges.iter().map(|(low, high)| ClassUnicodeRange::new(*low, *high)));
                    part.intersect(class);
                    Some(part).filter(|part| !part.ranges().is_empty())
                };
                let part = within(&[('0', '9'), ('A', 'Z'), ('a', 'z')]).or_else(|| within(&[(' ', '~')]));
                Hir::class(Class::Unicode(part.unwrap_or_else(|| class.clone())))
            }
            HirKind::Capture(capture) => plain(&capture.sub),
            HirKind::Repetition(repetition) => {
                Hir::repetition(Repetition { sub: Box::new(plain(&repetition.sub)), ..repetition.clone() })
            }
            HirKind::Concat(parts) => Hir::concat(parts.iter().map(plain).collect()),
            HirKind::Alternation(parts) => Hir::alternation(parts.iter().map(plain).collect()),
            _ => hir.clone(),
        }
    }
    rand_regex::Regex::with_hir(plain(&regex_syntax::parse(source).ok()?), 8)
        .ok()
        .filter(|sampler| sampler.capacity() <= 1 << 16)
}

/// Whether a number of this name makes the server wait.
fn is_wait(name: &str) -> bool {
    let words = words(name);
    let has = |options: &[&str]| words.iter().any(|word| options.contains(&&**word));
    has(&["duration", "delay", "sleep", "wait", "seconds", "steps", "time"]) && !has(&["timeout"])
}

fn kind(schema: &Value) -> &str {
    let listed = || schema["type"].as_array()?.iter().filter_map(Value::as_str).find(|kind| *kind != "null");
    schema["type"].as_str().or_else(listed).unwrap_or(match schema {
        _ if schema["properties"].is_object() => "object",
        _ if !schema["items"].is_null() => "array",
        _ if schema["default"].is_boolean() => "boolean",
        _ if schema["default"].is_number() || schema["minimum"].is_number() => "number",
        _ => "string",
    })
}

fn alternatives(schema: &Value) -> Vec<&Value> {
    let branches = schema["anyOf"].as_array().or(schema["oneOf"].as_array()).into_iter().flatten();
    branches.filter(|branch| branch["type"] != "null" && branch["not"] != json!({})).collect()
}

/// One schema in place of its `$ref`, its `allOf` and the chosen one of its alternatives. Only
/// references within the tool's own schema are followed.
pub fn flatten(root: &Value, schema: &Value, choice: usize, depth: usize) -> Value {
    let Some(members) = schema.as_object().filter(|_| depth < 6) else { return json!({}) };
    let own = members
        .iter()
        .filter(|(key, _)| !["$ref", "$defs", "definitions", "allOf", "anyOf", "oneOf"].contains(&key.as_str()));
    let mut flat: Map<String, Value> = own.map(|(key, value)| (key.clone(), value.clone())).collect();
    let referred = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    let branches = alternatives(schema);
    let chosen = branches.get(choice % branches.len().max(1)).copied();
    let combined = schema["allOf"].as_array().into_iter().flatten().take(if depth < 3 { 8 } else { 1 });
    for part in referred.into_iter().chain(combined).chain(chosen) {
        let Value::Object(part) = flatten(root, part, choice, depth + 1) else { continue };
        for (key, value) in part {
            match (flat.get_mut(&key), value) {
                (Some(Value::Object(known)), Value::Object(more)) if key == "properties" => known.extend(more),
                (Some(Value::Array(known)), Value::Array(more)) if key == "required" => known.extend(more),
                (None, value) => _ = flat.insert(key, value),
                _ => {}
            }
        }
    }
    Value::Object(flat)
}

/// How many choices it takes to see every enum value, boolean and alternative in a schema.
pub fn choices(root: &Value, schema: &Value, depth: usize) -> usize {
    let flat = flatten(root, schema, 0, 0);
    let own = flat["enum"].as_array().map_or(if kind(&flat) == "boolean" { 2 } else { 1 }, Vec::len);
    let properties = flat["properties"].as_object().into_iter().flat_map(Map::values).take(20);
    let inner = properties.chain(flat.get("items")).filter(|_| depth < 2).map(|inner| choices(root, inner, depth + 1));
    inner.chain([own, alternatives(schema).len(), 1]).max().unwrap_or(1)
}

#[cfg(test)]
mod tests;
