//! Validates tool arguments. Supports only the JSON Schema keywords that `tools.json` uses.

use serde_json::Value;

/// Whether `value` conforms to `schema`. `$ref` is resolved against `root`.
pub fn is_valid(value: &Value, schema: &Value, root: &Value) -> bool {
    let satisfies_keyword = |(keyword, constraint): (&String, &Value)| {
        let constraint_values = constraint.as_array().map(Vec::as_slice).unwrap_or_default();
        let meets_minimum = |size: usize| Some(size as u64) >= constraint.as_u64();
        match (keyword.as_str(), value) {
            ("$ref", _) => constraint
                .as_str()
                .and_then(|reference| root.pointer(reference.trim_start_matches('#')))
                .is_some_and(|schema| is_valid(value, schema, root)),
            ("type", _) => constraint == get_type_name(value),
            ("const", _) => constraint == value,
            ("enum", _) => constraint_values.contains(value),
            ("anyOf", _) => constraint_values.iter().any(|schema| is_valid(value, schema, root)),
            ("minimum", Value::Number(number)) => number.as_f64() >= constraint.as_f64(),
            ("maximum", Value::Number(number)) => number.as_f64() <= constraint.as_f64(),
            ("minLength", Value::String(text)) => meets_minimum(text.chars().count()),
            ("format", Value::String(text)) if constraint == "email" => text.contains('@'),
            ("format", Value::String(text)) if constraint == "date-time" => text.parse::<jiff::Timestamp>().is_ok(),
            ("minItems", Value::Array(items)) => meets_minimum(items.len()),
            ("items", Value::Array(items)) => items.iter().all(|item| is_valid(item, constraint, root)),
            ("required", Value::Object(fields)) => {
                constraint_values.iter().filter_map(Value::as_str).all(|name| fields.contains_key(name))
            }
            ("properties", Value::Object(fields)) => {
                fields.iter().all(|(name, field)| is_valid(field, &constraint[name], root))
            }
            _ => true,
        }
    };
    schema.as_object().is_none_or(|keywords| keywords.iter().all(satisfies_keyword))
}

fn get_type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
