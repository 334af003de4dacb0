//! Properties that apply to several report formats.

use clap::ValueEnum;
use proptest::{collection::vec, proptest};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::Value;

use super::*;
use crate::{
    gate::test_fixtures::*,
    model::{Coverage, DiscoveryStep, OperationCoverage, Outcome::*, StepState},
    property_testing::{build_config, concat_fragments},
    text::sanitize_text,
};

const VERBOSE: Options = Options { verbose: true, colour: false };
const COMPARISON_FORMATS: [Format; 4] = [Format::Human, Format::Markdown, Format::Html, Format::Json];

#[rustfmt::skip]
const MARKUP: &[&str] = &[
    "<script>", "</pre>", "</details>", "<img src=x>", "<!--", "]]>", "&lt;", "\"", "'", " onload=x ", "javascript:x",
    "[a](https://evil.test)", "![a](x)", "https://evil.test", "www.evil.test", "a@evil.test", "@team", "#1", ":x:", "[^1]",
    "`", "``", "```", "~~~", "|", "\\", "*", "_", "$", "# ", "- ", " ", "    ", "{{ 1 }}", "word",
    "\n", "\r", "\0", "\x1b[2J", "\u{202e}", "\u{ffff}", "::error::", "##", "[", "##vso[x]",
];

/// Returns a run with every report section populated.
fn build_full_run() -> Run {
    let mut run = with_target_name("notes", build_run_with_outcomes(&[Fail, Warn, Inconclusive, Skip, Pass]));
    run.results.push(with_acceptance(build_result("scope.known", Fail)));
    run.results[3].cause = Some("token.check-2".into());
    run.target.server = Some("notes 1.0".into());
    let build_step =
        |state| DiscoveryStep { title: "Step".into(), url: Some("https://a.test".into()), state, detail: "d".into() };
    Run {
        gaps: vec![build_gap()],
        notes: vec!["A note.".into()],
        discovery: [StepState::Ok, StepState::Broken, StepState::Broken, StepState::NotReached].map(build_step).into(),
        operations: vec![OperationCoverage { name: "tool a".into(), state: Coverage::Unobserved, detail: "d".into() }],
        contacted_hosts: vec!["api.test".into()],
        server_output: vec!["listening".into()],
        stale_baseline: vec![build_stale_entry()],
        requirements: vec![build_requirement(6)],
        ..run
    }
}

/// Replaces all free text with the items of `markup`.
fn inject_markup(value: &mut Value, markup: &mut impl Iterator<Item = String>) {
    const ENUM_FIELDS: [&str; 9] =
        ["severity", "mode", "revision", "suite", "outcome", "level", "levels", "skip", "state"];
    match value {
        Value::String(text) => *text = markup.next().unwrap(),
        Value::Array(items) => items.iter_mut().for_each(|item| inject_markup(item, markup)),
        Value::Object(fields) => {
            let free_text = fields.iter_mut().filter(|(name, _)| !ENUM_FIELDS.contains(&name.as_str()));
            free_text.for_each(|(_, field)| inject_markup(field, markup));
        }
        _ => {}
    }
}

/// Calls `assert_report` with generated runs whose text is markup, and with comparisons of 2, 3 or 21 such runs, which
/// cover each layout.
fn check_reports_with_markup(format: Format, assert_report: impl Fn(&str)) {
    proptest!(build_config(60), |(markup in vec(concat_fragments(MARKUP, 6), 200), variant in 0..30_usize)| {
        let mut value = serde_json::json!(Run { halted: (variant % 5 == 0).then(String::new), ..build_full_run() });
        inject_markup(&mut value, &mut markup.into_iter().cycle());
        let mut run = load_run(&value.to_string()).unwrap();
        // Source URLs are rendered as links, so they get prefixes that the tests can recognize.
        let sources = run.results.iter_mut().map(|result| &mut result.source);
        for source in sources.chain(run.requirements.iter_mut().map(|rule| &mut rule.source)) {
            source.url.insert_str(0, ["https://spec.example/", "javascript:"][variant % 2]);
        }
        assert_report(&render(&run, format, &VERBOSE).unwrap());
        if COMPARISON_FORMATS.contains(&format) {
            let others = vec![Run { results: vec![], ..run.clone() }; [1, 2, 20][variant % 3]];
            assert_report(&render_comparison(&build_comparison([others, vec![run]].concat()), format, &VERBOSE).unwrap());
        }
    });
}

#[test]
fn reports_contain_no_terminal_or_ci_commands() {
    for format in Format::value_variants() {
        check_reports_with_markup(*format, |report| {
            report.split('\n').for_each(|line| assert_eq!(sanitize_text(line), line, "{format}"));
        });
    }
}

#[test]
fn junit_stays_well_formed() {
    check_reports_with_markup(Format::Junit, |report| {
        let document = roxmltree::Document::parse(report).unwrap();
        assert!(!document.descendants().any(|node| node.has_tag_name("script") || node.is_comment()));
    });
}

#[test]
fn html_escapes_elements_attributes_and_links() {
    check_reports_with_markup(Format::Html, |report| {
        for element in scraper::Html::parse_document(report).tree.values().filter_map(|node| node.as_element()) {
            assert!(!["script", "img"].contains(&element.name()) && element.attr("onload").is_none(), "{element:?}");
            let link = element.attr("href").unwrap_or("#");
            assert!(link.starts_with('#') || link.starts_with("https://spec.example/"), "{link}");
        }
    });
}

#[test]
fn markdown_escapes_links_images_mentions_and_html() {
    check_reports_with_markup(Format::Markdown, |report| {
        let mut in_code_block = false;
        for event in Parser::new_ext(report, pulldown_cmark::Options::all()) {
            let is_safe = match &event {
                Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => {
                    in_code_block = !in_code_block;
                    true
                }
                Event::Start(Tag::Link { dest_url, .. }) => dest_url.starts_with("https://spec.example/"),
                Event::Html(html) => ["<details><summary>Evidence</summary>", "</details>"].contains(&html.trim()),
                Event::Text(text) => {
                    in_code_block || !["evil", "@", "#1", ":x:", "<"].iter().any(|marker| text.contains(marker))
                }
                Event::Start(Tag::Image { .. }) | Event::InlineHtml(_) | Event::InlineMath(_) => false,
                _ => true,
            };
            assert!(is_safe, "{event:?} in\n{report}");
        }
    });
}

#[test]
fn every_format_includes_metadata_and_run_level_errors() {
    let metadata = ["1.2.3", "2027-01-02T03:04:05Z", "127.0.0.1:3000", "launch", "2026-07-28"];
    let expected_details = ["Planned for March", "token.old", "The upstream saw no call", "token.check-2"];
    for format in Format::value_variants() {
        let report = render(&build_full_run(), *format, &Options::default()).unwrap();
        for text in metadata.iter().chain(&expected_details) {
            assert!(report.contains(text), "{format} lacks {text}");
        }
        let halted = Run { halted: Some("The port never opened".into()), ..build_run_with_outcomes(&[Inconclusive]) };
        assert!(render(&halted, *format, &Options::default()).unwrap().contains("The port never opened"), "{format}");
    }
}

#[test]
fn html_marks_only_the_first_failed_discovery_step() {
    assert_eq!(render(&build_full_run(), Format::Html, &VERBOSE).unwrap().matches("first failed step").count(), 1);
}

#[test]
fn markdown_fits_in_a_comment_and_reports_truncation() {
    let mut run = build_run_with_outcomes(&[Fail; 150]);
    run.results.iter_mut().for_each(|result| result.observations[0].got = "é".repeat(2000));
    let report = render(&run, Format::Markdown, &VERBOSE).unwrap();
    assert!(report.len() < 65_536 && report.contains("Truncated") && report.contains("token.check-149"));
    assert_eq!(report.matches("<details>").count(), report.matches("</details>").count());
}

#[test]
fn comparison_of_two_runs_lists_each_change() {
    let comparison = build_comparison(vec![
        build_run_with_outcomes(&[Pass, Fail, Pass]),
        build_run_with_outcomes(&[Fail, Pass, Skip]),
    ]);
    for format in [Format::Human, Format::Markdown, Format::Html] {
        let report = render_comparison(&comparison, format, &Options::default()).unwrap().to_lowercase();
        assert!(report.contains("regressed") && report.contains("1 newly failing, 1 no longer tested, 1 fixed"));
        assert!(report.contains("3 of 3") && report.contains("2 of 3") && report.contains("launch"), "{format}");
    }
    let json: Value = serde_json::from_str(&render_comparison(&comparison, Format::Json, &VERBOSE).unwrap()).unwrap();
    assert_eq!(json["changes"][0]["kind"], "newly-failing");
    assert_eq!(json["checks"][0]["outcomes"], serde_json::json!(["pass", "fail"]));
    assert!(render_comparison(&comparison, Format::Sarif, &VERBOSE).is_err());
}

#[test]
fn comparison_of_1000_runs_stays_within_size_limits() {
    let runs = (0..1000).map(|index| {
        with_target_name(&format!("server-{index}"), build_run_with_outcomes(&[Pass, [Pass, Fail][index % 2]]))
    });
    let comparison = build_comparison(runs.collect());
    let text = render_comparison(&comparison, Format::Human, &Options::default()).unwrap();
    assert!(text.contains("500 failed, 500 passed\n      server-1, server-3, server-5 and 497 more\n"));
    assert!(text.lines().all(|line| line.len() < 160));
    let markdown = render_comparison(&comparison, Format::Markdown, &Options::default()).unwrap();
    assert!(markdown.len() < 65_536 && markdown.contains("500 failed, 500 passed"));
}
