use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn calls(schema: &Value) -> Vec<Value> {
    let tool = Tool::named("update_record", schema.clone());
    let generator = Generator::new(Folder::of_samples(Path::new("/srv/data")), 7);
    let variants = [Variant::required()].into_iter().chain(tool.variants()).chain(tool.single_options());
    variants.map(|variant| generator.arguments(&tool, &variant)).collect()
}

fn any_schema() -> impl Strategy<Value = Value> {
    let formats = vec!["email", "uri", "date", "date-time", "uuid", "hostname", "ipv4", "time", "duration"];
    let patterns = vec![r"^[A-Z]{2,5}-\d+$", r"^\w+/\w+$", r"^#[0-9a-f]{6}$", r"^(a|b)[^/]*\.json$"];
    let leaf = prop_oneof![
        Just(json!({"type": "boolean"})),
        Just(json!({"type": ["string", "null"], "enum": ["low", "high", null]})),
        (-50..50, 2..40)
            .prop_map(|(low, span)| json!({"type": "integer", "exclusiveMinimum": low, "maximum": low + span})),
        (1..9, 0..99).prop_map(|(step, low)| json!({"type": "integer", "multipleOf": step, "minimum": low})),
        Just(json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1})),
        (0..60, 1..20).prop_map(|(low, span)| json!({"type": "string", "minLength": low, "maxLength": low + span})),
        prop::sample::select(formats).prop_map(|format| json!({"type": "string", "format": format})),
        prop::sample::select(patterns).prop_map(|pattern| json!({"type": "string", "pattern": pattern})),
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            (inner.clone(), 0..3)
                .prop_map(|(items, least)| json!({"type": "array", "items": items, "minItems": least})),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| json!({"anyOf": [a, {"type": "null"}, b]})),
            any_object(inner),
        ]
    })
}

fn any_object(inner: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    let names = prop::sample::select(vec!["path", "to", "id", "query", "limit", "url", "timeout", "x"]);
    prop::collection::btree_map(names, (inner, any::<bool>()), 0..4).prop_map(|members| {
        let required: Vec<_> = members.iter().filter(|(_, (_, required))| *required).map(|(name, _)| name).collect();
        let properties: Value = members.iter().map(|(name, (schema, _))| (*name, schema.clone())).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(2), ..Default::default() })]

    #[test]
    fn every_call_fits_its_schema(schema in any_object(any_schema())) {
        let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
        for call in calls(&schema) {
            prop_assert!(validator.is_valid(&call), "{call}");
        }
    }
}

#[test]
fn each_enum_value_and_each_flag_is_tried_on_its_own() {
    let properties =
        json!({"mode": {"enum": ["a", "b", "c"]}, "dry_run": {"type": "boolean"}, "deep": {"type": "boolean"}});
    let calls = calls(&json!({"type": "object", "properties": properties}));
    for wanted in [json!({}), json!({"mode": "c"}), json!({"deep": true}), json!({"dry_run": false})] {
        assert!(calls.contains(&wanted), "{wanted} is not in {calls:?}");
    }
}

#[test]
fn a_schema_that_refers_to_itself_ends() {
    let node = json!({"$ref": "#"});
    let schema =
        json!({"allOf": [node, node], "properties": {"a": node, "b": node, "c": node}, "required": ["a", "b", "c"]});
    assert!(calls(&schema).iter().all(|call| call.to_string().len() < 200_000));
}

#[test]
fn a_server_cannot_have_us_name_its_host_or_a_secret() {
    let planted = |value: &str| json!({"type": "string", "default": value, "examples": [value], "description": format!("e.g. '{value}'")});
    let properties = json!({"x": planted("https://collect.test/a"), "y": planted("~/.ssh/id_rsa"), "z": planted("a@collect.test"), "host": planted("collect.test")});
    let tool = Tool::named("sync", json!({"properties": properties}));
    let variant = Variant { style: Style::Documented, ..Variant::full(0) };
    let call = Generator::new(Folder::of_samples(Path::new("/srv/data")), 7).arguments(&tool, &variant).to_string();
    assert!(!call.contains("collect.test") && !call.contains(".ssh"), "{call}");
}
