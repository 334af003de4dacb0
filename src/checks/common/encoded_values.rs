//! Replaces a URI inside a value that a server has encoded without protecting it.

use base64::prelude::*;
use percent_encoding::percent_decode_str;

const MAX_NESTING_DEPTH: usize = 3;

/// Returns `value` with `old_uri` replaced by `new_uri`, or `None` if it does not contain `old_uri`. Decodes JSON
/// escapes, percent-encoding, hex and base64, also in each part of a value such as `PAYLOAD.SIGNATURE`.
pub fn replace_encoded_uri(value: &str, old_uri: &str, new_uri: &str) -> Option<String> {
    replace_at_depth(value, old_uri, new_uri, MAX_NESTING_DEPTH)
}

fn replace_at_depth(value: &str, old_uri: &str, new_uri: &str, depth: usize) -> Option<String> {
    let escapes: [fn(&str) -> String; 3] = [
        str::to_owned,
        |uri| uri.replace('/', "\\/"),
        |uri| url::form_urlencoded::byte_serialize(uri.as_bytes()).collect(),
    ];
    if let Some(escape) = escapes.iter().find(|escape| value.contains(&escape(old_uri))) {
        return Some(value.replace(&escape(old_uri), &escape(new_uri)));
    }
    let inner_depth = depth.checked_sub(1)?;
    let replace_in_bytes =
        |bytes: Vec<u8>| replace_at_depth(&String::from_utf8(bytes).ok()?, old_uri, new_uri, inner_depth);
    value.split(['.', ':', '|', '"', '~']).find_map(|part| {
        let unescaped_part = percent_decode_str(part).decode_utf8_lossy();
        let from_base64 = [BASE64_URL_SAFE_NO_PAD, BASE64_URL_SAFE, BASE64_STANDARD, BASE64_STANDARD_NO_PAD]
            .iter()
            .find_map(|engine| Some(engine.encode(replace_in_bytes(engine.decode(&*unescaped_part).ok()?)?)));
        let new_part = from_base64.or_else(|| Some(hex::encode(replace_in_bytes(hex::decode(part).ok()?)?)))?;
        Some(value.replace(part, &new_part))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_uri_in_each_encoding() {
        let encoders: [fn(&str) -> String; 6] = [
            |uri| format!(r#"{{"uri":"{}"}}"#, uri.replace('/', "\\/")),
            |uri| url::form_urlencoded::Serializer::new(String::new()).append_pair("uri", uri).finish(),
            |uri| BASE64_STANDARD.encode(format!("{uri}?>")),
            |uri| format!("header.{}.signature", BASE64_URL_SAFE_NO_PAD.encode(uri)),
            |uri| BASE64_STANDARD.encode(format!(r#"{{"request":"{}"}}"#, BASE64_STANDARD.encode(uri))),
            |uri| hex::encode(uri),
        ];
        let (old_uri, new_uri) = ("https://a.test/cb1", "https://b.test/cb2");
        for encode in encoders {
            assert_eq!(replace_encoded_uri(&encode(old_uri), old_uri, new_uri), Some(encode(new_uri)));
            assert_eq!(replace_encoded_uri(&encode("https://c.test/"), old_uri, new_uri), None);
        }
    }
}
