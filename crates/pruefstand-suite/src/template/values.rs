//! JSON in a template, where it behaves as in JavaScript: an empty list is true, and prints as nothing.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use serde_json::Value as Json;

use crate::Map;

#[derive(Debug)]
struct List(Vec<Value>);

#[derive(Debug)]
struct Record(Vec<(Value, Value)>);

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.len())
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }
}

impl Object for Record {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
        self.0.iter().find(|(own, _)| own.as_str() == Some(&key)).map(|(_, value)| value.clone())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.iter().map(|(key, _)| key.clone()).collect())
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }
}

pub fn record(members: &Map) -> Value {
    Value::from_object(Record(members.iter().map(|(key, value)| (key.as_str().into(), from_json(value))).collect()))
}

pub fn from_json(json: &Json) -> Value {
    match json {
        Json::Array(items) => Value::from_object(List(items.iter().map(from_json).collect())),
        Json::Object(members) => record(members),
        Json::String(text) => text.as_str().into(),
        scalar => minijinja::value::Serde(scalar).into(),
    }
}

pub fn to_json(value: &Value) -> Json {
    serde_json::to_value(value).unwrap_or_default()
}

pub fn display(value: &Value) -> String {
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => String::new(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Number if !value.is_integer() => f64::try_from(value.clone()).unwrap_or_default().to_string(),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter().into_iter().flatten().map(|item| display(&item)).collect::<Vec<_>>().join(",")
        }
        ValueKind::Map => "[object Object]".to_owned(),
        _ => value.to_string(),
    }
}
