//! Parses JSON from a server. Each object costs hundreds of bytes once parsed, so size alone does not bound memory.

use serde_json::Value;

#[derive(Clone, Copy)]
pub struct JsonLimit {
    max_objects: usize,
    max_items: usize,
}

/// The lower limit, because many documents are in memory at once.
pub const DOCUMENT_JSON_LIMIT: JsonLimit = JsonLimit { max_objects: 1000, max_items: 20_000 };
/// The higher limit, because JSON-RPC responses are parsed one at a time.
pub const RPC_JSON_LIMIT: JsonLimit = JsonLimit { max_objects: 50_000, max_items: 200_000 };

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("the limit of {max_objects} objects or {max_items} items is exceeded")]
    TooComplex { max_objects: usize, max_items: usize },
    #[error(transparent)]
    Syntax(#[from] serde_json::Error),
}

impl JsonLimit {
    /// serde_json itself rejects nesting deeper than 128 levels.
    pub fn parse(self, text: &str) -> Result<Value, JsonError> {
        self.check_complexity(text)?;
        Ok(serde_json::from_str(strip_bom_and_whitespace(text))?)
    }

    pub fn check_complexity(self, text: &str) -> Result<(), JsonError> {
        // Each object or item takes at least two bytes.
        if text.len() <= 2 * self.max_objects || !looks_like_json(text) {
            return Ok(());
        }
        let (mut object_count, mut item_count, mut in_string) = (0, 0, false);
        let mut bytes = text.bytes();
        while let Some(byte) = bytes.next() {
            match byte {
                b'"' => in_string = !in_string,
                b'\\' => drop(bytes.next()),
                b'{' if !in_string => object_count += 1,
                b',' | b'[' if !in_string => item_count += 1,
                _ => {}
            }
        }
        if object_count > self.max_objects || item_count > self.max_items {
            return Err(JsonError::TooComplex { max_objects: self.max_objects, max_items: self.max_items });
        }
        Ok(())
    }
}

pub fn looks_like_json(text: &str) -> bool {
    strip_bom_and_whitespace(text).starts_with(['{', '['])
}

fn strip_bom_and_whitespace(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim_start()
}

/// Returns the strings in a JSON array. Also accepts a single string, so that a wrong type blocks no other check.
pub fn extract_strings(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn limit_ignores_json_inside_strings() {
        let records = json!(vec![json!({"name": "a\"\\"}); 2000]);
        assert!(DOCUMENT_JSON_LIMIT.parse(&records.to_string()).is_err());
        assert!(DOCUMENT_JSON_LIMIT.parse(&json!({"text": records.to_string()}).to_string()).is_ok());
    }
}
