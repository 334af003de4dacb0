use proptest::{collection::vec, proptest};

use super::*;
use crate::property_testing::{build_config, concat_fragments};

fn parse_line(line: &str) -> Header {
    Header::parse([line])
}

fn parse_valid_line(line: &str) -> Header {
    let header = parse_line(line);
    assert_eq!(header.defects, [], "{line}");
    header
}

#[test]
fn parses_valid_headers() {
    let header = parse_valid_line(r#"Bearer resource_metadata="https://h/m", scope="a:r b""#);
    assert_eq!(header.get_bearer_value("resource_metadata"), Some("https://h/m"));
    assert_eq!(header.scopes(), ["a:r", "b"]);
    assert_eq!(parse_valid_line("bEARER Error=invalid_token").get_bearer_value("error"), Some("invalid_token"));
    assert_eq!(parse_valid_line(r#"Bearer x_scope="a""#).get_bearer_value("scope"), None);
    assert_eq!(parse_valid_line("Bearer").challenges[0].parameters, []);
    assert_eq!(parse_valid_line(r#"Bearer  realm="é", scope="""#).get_bearer_value("realm"), Some("é"));
}

#[test]
fn ignores_syntax_inside_quoted_strings() {
    let header = parse_valid_line(r#"Basic realm="x, Bearer y", Bearer scope="a,b""#);
    assert_eq!((header.challenges.len(), header.scopes()), (2, vec!["a,b".to_owned()]));
    let header = parse_valid_line(r#"Bearer realm="say \"scope=x\"""#);
    assert_eq!((header.get_bearer_value("realm"), header.get_bearer_value("scope")), (Some(r#"say "scope=x""#), None));
}

#[test]
fn finds_bearer_after_other_challenges() {
    let header = parse_valid_line(r#"Negotiate YWI=, Bearer realm="m""#);
    assert_eq!(header.challenges[0].token68.as_deref(), Some("YWI="));
    assert_eq!(header.get_bearer_value("realm"), Some("m"));
    let header = Header::parse([r#"DPoP algs="ES256""#, r#"Bearer realm="m""#]);
    assert_eq!((header.challenges.len(), header.defects.len()), (2, 0));
    parse_valid_line(r#"Basic realm="a", Bearer realm="a""#);
    parse_valid_line(r#"Negotiate, Bearer realm="a""#);
}

#[test]
fn keeps_all_parameters_after_tolerated_defects() {
    let header = parse_line(r#"Bearer realm = "m",, scope="a""#);
    assert_eq!(header.challenges[0].parameters.len(), 2);
    assert_eq!(header.defects, [Defect::SpacedEquals("realm".into()), Defect::EmptyItem]);
    assert!(header.defects.iter().all(Defect::is_tolerated));
    assert_eq!(parse_line("Bearer realm=m").defects, [Defect::UnquotedRealm]);
}

#[test]
fn reports_each_defect_and_recovers_value() {
    let cases = [
        (r#"Bearer scope="a", SCOPE="b""#, Defect::Repeated("scope".into()), "scope", "a"),
        (
            "Bearer resource_metadata=https://h/m",
            Defect::NeedsQuotes("resource_metadata".into()),
            "resource_metadata",
            "https://h/m",
        ),
        (r#"Bearer realm="m" scope="a""#, Defect::MissingComma("scope".into()), "scope", "a"),
        (r#"Bearer realm="m"#, Defect::Unterminated("realm".into()), "realm", "m"),
        (
            r#"Bearer error_description=""exp" failed", scope="a""#,
            Defect::UnescapedQuote("error_description".into()),
            "scope",
            "a",
        ),
        (r#"Bearer realm="use "Bearer x".", scope="a""#, Defect::UnescapedQuote("realm".into()), "scope", "a"),
        ("Bearer scope=a b c, error=x", Defect::NeedsQuotes("scope".into()), "scope", "a b c"),
        (r#"Basic realm="x" Bearer scope="a""#, Defect::MissingComma("Bearer".into()), "scope", "a"),
        (r#"Bearer: scope="a""#, Defect::UnexpectedText(":".into()), "scope", "a"),
    ];
    for (line, defect, name, value) in cases {
        let header = parse_line(line);
        assert!(!defect.is_tolerated());
        assert_eq!(header.defects, [defect], "{line}");
        assert_eq!(header.get_bearer_value(name), Some(value), "{line}");
    }
}

const VALUE_FRAGMENTS: &[&str] = &["a", " ", ",", "=", "\"", "\\", "Bearer", "x=y", "/"];
const HEADER_FRAGMENTS: &[&str] = &["Bearer", "a", " ", "\t", ",", "=", "\"", "\\", "é", ";", "b=\"c\""];

proptest! {
    #![proptest_config(build_config(10_000))]

    #[test]
    fn matches_strict_parser_on_valid_headers(values in vec(concat_fragments(VALUE_FRAGMENTS, 5), 3)) {
        let quoted = values.iter().enumerate().map(|(index, value)| format!("p{index}={value:?}"));
        let line = format!("Bearer {}", quoted.collect::<Vec<_>>().join(", "));
        let actual: Vec<_> =
            parse_valid_line(&line).challenges[0].parameters.iter().map(|(_, value)| value.clone()).collect();
        let reference: Vec<_> = http_auth::parse_challenges(&line).unwrap()[0]
            .params
            .iter()
            .map(|(_, value)| value.to_unescaped())
            .collect();
        assert_eq!((&actual, &reference), (&values, &values), "{line}");
    }
#[test]
    fn round_trips_headers_without_defects(line in concat_fragments(HEADER_FRAGMENTS, 8)) {
        let header = parse_line(&line);
        if !header.defects.is_empty() || header.challenges.iter().any(|challenge| challenge.token68.is_some()) {
            return Ok(());
        }
        let serialized = header.challenges.iter().map(|challenge| {
            let escape = |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"");
            let parameters: Vec<_> =
                challenge.parameters.iter().map(|(name, value)| format!("{name}=\"{}\"", escape(value))).collect();
            format!("{} {}", challenge.scheme, parameters.join(", "))
        });
        assert_eq!(parse_line(&serialized.collect::<Vec<_>>().join(", ")), header, "{line}");
    }
}
