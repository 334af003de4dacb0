//! Generates arguments that satisfy a tool's input schema, so that the tool's handler runs.

use iri_string::{
    spec::IriSpec,
    template::{UriTemplateStr, simple_context::SimpleContext},
};
use serde_json::{Map, Value, json};

use super::regex_example;
use crate::http::extract_strings;

pub const PLACEHOLDER_ARGUMENT: &str = "test";
/// Bounds the work that a recursive or very large schema can cause.
const MAX_VALUES: usize = 200;
const MAX_DEPTH: usize = 12;
const MAX_CHOICES: usize = 16;
const MAX_OPTIONAL_DEPTH: usize = 5;
const MAX_STRING_LENGTH: u64 = 256;

pub fn build_arguments(schema: &Value, with_optional: bool) -> Value {
    ArgumentBuilder::new(schema, usize::from(with_optional), None).build()
}

/// Builds arguments that include nested optional fields, followed by variants that each differ in one choice:
/// another enum value, another union branch or the other boolean.
pub fn build_argument_variants(schema: &Value) -> Vec<Value> {
    let create_builder = |choice_override| ArgumentBuilder::new(schema, MAX_OPTIONAL_DEPTH, Some(choice_override));
    let mut first = create_builder((0, 0));
    let base_arguments = first.build();
    // Each choice gets its second option before any gets its third.
    let options = (1..MAX_CHOICES).flat_map(|option| {
        first
            .option_counts
            .iter()
            .enumerate()
            .filter(move |(_, count)| option < **count)
            .map(move |(choice, _)| (choice, option))
    });
    let variants = options.take(MAX_CHOICES).map(|choice_override| create_builder(choice_override).build());
    [base_arguments].into_iter().chain(variants).collect()
}

/// Returns `params` with `replacement` substituted for each generated `PLACEHOLDER_ARGUMENT`.
pub fn replace_placeholder(params: &Value, replacement: &str) -> Value {
    fn replace_in_value(value: &Value, replacement: &str) -> Value {
        match value {
            Value::String(text) => {
                // Replace whole segments only, so that a host name in a schema default is unchanged.
                let is_placeholder = |part: &str| part.trim_end_matches(['a', '/', '@']) == PLACEHOLDER_ARGUMENT;
                let replace_in_part = |part: &str| {
                    if is_placeholder(part) { part.replace(PLACEHOLDER_ARGUMENT, replacement) } else { part.into() }
                };
                text.split_inclusive(['/', '@']).map(replace_in_part).collect::<String>().into()
            }
            Value::Array(items) => items.iter().map(|item| replace_in_value(item, replacement)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(name, field)| (name, replace_in_value(field, replacement))).collect()
            }
            other => other.clone(),
        }
    }
    let replace_in_field = |(name, value): (&String, &Value)| {
        (name.clone(), if name == "name" { value.clone() } else { replace_in_value(value, replacement) })
    };
    params.as_object().into_iter().flatten().map(replace_in_field).collect()
}

struct ArgumentBuilder<'a> {
    root: &'a Value,
    /// Objects at a depth less than this include their optional fields.
    optional_depth: usize,
    remaining_values: usize,
    /// `(choice index, option index)`; all other choices take their first option. With `None`, schema defaults apply.
    choice_override: Option<(usize, usize)>,
    /// The number of options of each choice made so far.
    option_counts: Vec<usize>,
}

impl<'a> ArgumentBuilder<'a> {
    fn new(root: &'a Value, optional_depth: usize, choice_override: Option<(usize, usize)>) -> Self {
        Self { root, optional_depth, remaining_values: MAX_VALUES, choice_override, option_counts: Vec::new() }
    }

    fn build(&mut self) -> Value {
        Some(self.build_value(self.root, "", 0)).filter(Value::is_object).unwrap_or_else(|| json!({}))
    }

    fn choose_option<T: Copy>(&mut self, options: &[T]) -> Option<T> {
        let choice_override = self.choice_override.filter(|(choice, _)| *choice == self.option_counts.len());
        self.option_counts.push(options.len());
        options.get(choice_override.map_or(0, |(_, option)| option)).copied()
    }

    fn build_value(&mut self, schema: &'a Value, name: &str, depth: usize) -> Value {
        if self.remaining_values == 0 || depth > MAX_DEPTH {
            return Value::Null;
        }
        self.remaining_values -= 1;
        let get_keyword_items = |keyword: &str| schema[keyword].as_array().into_iter().flatten().take(MAX_CHOICES + 1);
        let is_unconstrained_scalar =
            schema["enum"].is_null() && matches!(schema["type"].as_str(), Some("string" | "integer" | "number"));
        let suggested = [&schema["default"], &schema["examples"][0]]
            .into_iter()
            .filter(|_| is_unconstrained_scalar || self.choice_override.is_none());
        let suggested: Vec<_> = suggested.collect();
        let enum_value =
            self.choose_option(&Vec::from_iter(get_keyword_items("enum").filter(|enum_value| !enum_value.is_null())));
        let mut declared_values = [&schema["const"]].into_iter().chain(suggested).chain(enum_value);
        if let Some(value) =
            declared_values.find(|value| !value.is_null() && depth > 0 && value.to_string().len() < 1024)
        {
            self.remaining_values = self.remaining_values.saturating_sub(value.to_string().len() / 32);
            return value.clone();
        }
        let referenced = schema["$ref"].as_str().and_then(|reference| self.root.pointer(reference.strip_prefix('#')?));
        let union =
            get_keyword_items("anyOf").chain(get_keyword_items("oneOf")).filter(|branch| branch["type"] != "null");
        let parts = referenced
            .into_iter()
            .chain(self.choose_option(&Vec::from_iter(union)))
            .chain(schema["allOf"].as_array().into_iter().flatten());
        let from_parts: Vec<_> =
            parts.take(self.remaining_values).map(|part| self.build_value(part, name, depth + 1)).collect();
        let types = extract_strings(&schema["type"]);
        let typed_value = match types.iter().map(String::as_str).find(|kind| *kind != "null") {
            Some("object") => Some(self.build_object(schema, depth)),
            None if schema["properties"].is_object() => Some(self.build_object(schema, depth)),
            Some("array") => Some(self.build_array(schema, name, depth)),
            Some("integer" | "number") => Some(build_number(schema)),
            Some("boolean") => self.choose_option(&[true, false]).map(Value::from),
            None if !from_parts.is_empty() => None,
            _ => Some(build_string(schema, name).into()),
        };
        typed_value.into_iter().chain(from_parts).reduce(merge_values).unwrap_or_default()
    }

    fn build_object(&mut self, schema: &'a Value, depth: usize) -> Value {
        let required = extract_strings(&schema["required"]);
        let optional =
            schema["properties"].as_object().into_iter().flat_map(Map::keys).filter(|_| depth < self.optional_depth);
        let names: Vec<_> = required
            .iter()
            .chain(optional)
            .filter(|name| name.len() as u64 <= MAX_STRING_LENGTH)
            .take(MAX_VALUES)
            .collect();
        let mut fields = Map::new();
        for name in names {
            if !fields.contains_key(name) {
                fields.insert(name.clone(), self.build_value(&schema["properties"][name], name, depth + 1));
            }
        }
        fields.into()
    }

    fn build_array(&mut self, schema: &'a Value, name: &str, depth: usize) -> Value {
        if let Some(item_schemas) = schema["prefixItems"].as_array().or(schema["items"].as_array()) {
            return item_schemas
                .iter()
                .take(self.remaining_values)
                .map(|item| self.build_value(item, name, depth + 1))
                .collect();
        }
        let count =
            schema["minItems"].as_u64().unwrap_or(1).clamp(1, 20).min(schema["maxItems"].as_u64().unwrap_or(u64::MAX));
        (0..count).map(|_| self.build_value(&schema["items"], name, depth + 1)).collect()
    }
}

fn merge_values(first: Value, second: Value) -> Value {
    match (first, second) {
        (Value::Object(first), Value::Object(second)) => second.into_iter().chain(first).collect(),
        (first, _) => first,
    }
}

fn build_number(schema: &Value) -> Value {
    let get_bound = |inclusive: &str, exclusive: &str| schema[inclusive].as_f64().or(schema[exclusive].as_f64());
    let (low, high) = (
        get_bound("minimum", "exclusiveMinimum").unwrap_or(f64::MIN),
        get_bound("maximum", "exclusiveMaximum").unwrap_or(f64::MAX),
    );
    let step = schema["multipleOf"].as_f64().filter(|step| *step > 0.0).unwrap_or(1.0);
    let is_in_range = |candidate: &f64| {
        (low..=high).contains(candidate)
            && ["exclusiveMinimum", "exclusiveMaximum"]
                .iter()
                .all(|keyword| schema[keyword].as_f64() != Some(*candidate))
    };
    let (above, below) = ((low / step).ceil() * step, (high / step).floor() * step);
    let boundary_values =
        [above, above + step, below, below - step].into_iter().filter(|candidate| candidate.abs() < 1e15);
    let chosen = [step].into_iter().chain(boundary_values).find(is_in_range).unwrap_or(low.midpoint(high));
    if chosen.fract() == 0.0 { (chosen as i64).into() } else { chosen.into() }
}

/// Hosts end in `.invalid`, so that a tool that fetches its argument reaches nothing.
fn build_string(schema: &Value, name: &str) -> String {
    let name = name.to_lowercase();
    let format_from_name = ["url", "uri", "email", "date"].into_iter().find(|hint| name.ends_with(hint));
    let mut text = String::from(match schema["format"].as_str().or(format_from_name).unwrap_or_default() {
        "uri" | "url" | "iri" | "uri-reference" => "https://example.invalid/",
        "email" | "idn-email" => "test@example.invalid",
        "hostname" => "example.invalid",
        "date" => "2025-01-01",
        "date-time" => "2025-01-01T00:00:00Z",
        "time" => "00:00:00Z",
        "duration" => "P1D",
        "uuid" => "00000000-0000-4000-8000-000000000000",
        "ipv4" => "192.0.2.1",
        "ipv6" => "2001:db8::1",
        _ => PLACEHOLDER_ARGUMENT,
    });
    if let Some(matching) =
        schema["pattern"].as_str().filter(|_| schema["format"].is_null()).and_then(regex_example::generate_example)
    {
        return matching;
    }
    let min_length = schema["minLength"].as_u64().unwrap_or(0).min(MAX_STRING_LENGTH) as usize;
    text.extend(std::iter::repeat_n('a', min_length.saturating_sub(text.len())));
    text.truncate(schema["maxLength"].as_u64().unwrap_or(MAX_STRING_LENGTH).min(MAX_STRING_LENGTH) as usize);
    text
}

/// Returns `(header suffix, value)` for each argument that `schema` marks with `x-mcp-header`.
pub fn build_mirrored_headers(schema: &Value, arguments: &Value) -> Vec<(String, String)> {
    let mut headers = Vec::new();
    for (name, value) in arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        let property = &schema["properties"][name];
        match property["x-mcp-header"].as_str() {
            Some(header) => {
                headers.push((header.into(), value.as_str().map_or_else(|| value.to_string(), String::from)))
            }
            None => headers.extend(build_mirrored_headers(property, value)),
        }
    }
    headers
}

/// Fills each variable of an RFC 6570 template, and drops its optional query.
pub fn expand_template(template: &str) -> String {
    // The official SDKs allow a hyphen in a variable name, although RFC 6570 does not.
    let normalize_names =
        |piece: &str| if piece.ends_with('}') { piece.replace(['-', ' '], "_") } else { piece.into() };
    let template: &str = &template.split_inclusive(['{', '}']).map(normalize_names).collect::<String>();
    let Ok(parsed) = UriTemplateStr::new(template) else { return template.into() };
    let is_in_query = |name: &str| {
        let expressions =
            template.split('{').filter_map(|piece| piece.split_once('}')?.0.strip_prefix(['?', '&', '#']));
        expressions.flat_map(|list| list.split([',', ':', '*'])).any(|variable| variable == name)
    };
    let mut variables = SimpleContext::new();
    for name in parsed.variables().map(|name| name.as_str()).filter(|name| !is_in_query(name)) {
        variables.insert(name, "1");
    }
    parsed.expand::<IriSpec, _>(&variables).map_or_else(|_| template.into(), |uri| uri.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fills_required_arguments_within_their_constraints() {
        let schema = json!({
            "type": "object",
            "required": ["unit", "count", "ratio", "code", "id", "when", "tags", "place"],
            "properties": {
                "unit": {"enum": ["c", "f"]},
                "count": {"type": "integer", "exclusiveMinimum": 10, "multipleOf": 5},
                "ratio": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
                "code": {"type": "string", "minLength": 6},
                "id": {"type": "string", "pattern": "^[A-Z]{2}-\\d+$"},
                "when": {"anyOf": [{"type": "null"}, {"type": "string", "format": "date"}]},
                "tags": {"type": "array", "minItems": 2, "items": {"type": "boolean"}},
                "place": {"$ref": "#/$defs/place"},
                "page": {"type": "integer"},
            },
            "$defs": {"place": {"type": "object", "required": ["city"], "properties": {"city": {"type": "string", "x-mcp-header": "City"}}}},
        });
        let expected = json!({
            "unit": "c", "count": 15, "ratio": 0.5, "code": "testaa", "id": "AA-1", "when": "2025-01-01", "tags": [true, true], "place": {"city": "test"},
        });
        assert_eq!(build_arguments(&schema, false), expected);
        assert_eq!(build_arguments(&schema, true)["page"], 1);
    }

    #[test]
    fn limits_value_size_for_recursive_schema() {
        let schema =
            json!({"type": "object", "required": ["a", "b"], "properties": {"a": {"$ref": "#"}, "b": {"$ref": "#"}}});
        assert!(build_arguments(&schema, true).to_string().len() < 4000);
    }

    #[test]
    fn mirrors_marked_arguments_at_any_depth() {
        let schema = json!({"properties": {"outer": {"properties": {"zone": {"x-mcp-header": "Zone"}}}}});
        assert_eq!(
            build_mirrored_headers(&schema, &json!({"outer": {"zone": 7}})),
            [("Zone".to_owned(), "7".to_owned())]
        );
    }

    #[test]
    fn expands_resource_templates() {
        assert_eq!(expand_template("notes://{owner}/x{/id}{?page}"), "notes://1/x/1");
        assert_eq!(expand_template("my-notes://{note-id}"), "my-notes://1");
    }

    #[test]
    fn replaces_only_generated_placeholders() {
        let call = |generated: [&str; 3]| json!({"name": "test", "arguments": {"own": generated, "at": "https://api.test.com/latest"}});
        let original = call(["testaa", "test@example.invalid", "notes://test/x"]);
        assert_eq!(replace_placeholder(&original, "tsta"), call(["tstaaa", "tsta@example.invalid", "notes://tsta/x"]));
    }

    #[test]
    fn builds_variants_that_differ_in_one_choice_at_any_depth() {
        let kind = json!({"$ref": "#/$defs/Kind", "default": 1});
        let inner = json!({"properties": {"kind": kind, "tags": {"type": "array", "items": {"anyOf": [{"const": "a"}, {"const": "b"}]}}}});
        let schema =
            json!({"properties": {"all": {"type": "boolean"}, "in": inner}, "$defs": {"Kind": {"enum": [1, 2, 3]}}});
        let build_expected = |all, kind, tag| json!({"all": all, "in": {"kind": kind, "tags": [tag]}});
        assert_eq!(
            build_argument_variants(&schema),
            [
                build_expected(true, 1, "a"),
                build_expected(false, 1, "a"),
                build_expected(true, 2, "a"),
                build_expected(true, 1, "b"),
                build_expected(true, 3, "a")
            ]
        );
    }
}
