//! Generates a short string that matches a regular expression.

use regex_syntax::hir::{Class, Hir, HirKind};

const MAX_LENGTH: usize = 256;

pub fn generate_example(pattern: &str) -> Option<String> {
    let mut text = String::new();
    append_example(
        &regex_syntax::parse(Some(pattern).filter(|pattern| pattern.len() <= MAX_LENGTH)?).ok()?,
        &mut text,
    )?;
    Some(text)
}

fn append_example(expression: &Hir, text: &mut String) -> Option<()> {
    match expression.kind() {
        HirKind::Literal(literal) => text.push_str(str::from_utf8(&literal.0).ok()?),
        HirKind::Class(Class::Unicode(class)) => {
            let contains =
                |character: &char| class.iter().any(|range| (range.start()..=range.end()).contains(character));
            text.push(['a', 'A', '1'].into_iter().find(contains).or(class.iter().next().map(|range| range.start()))?);
        }
        HirKind::Repetition(repeated) => {
            let mut repeated_text = String::new();
            append_example(&repeated.sub, &mut repeated_text)?;
            text.push_str(&repeated_text.repeat((repeated.min as usize).clamp(1, MAX_LENGTH)));
        }
        HirKind::Capture(group) => append_example(&group.sub, text)?,
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| append_example(part, text))?,
        HirKind::Alternation(choices) => append_example(choices.first()?, text)?,
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
    }
    (text.len() <= MAX_LENGTH).then_some(())
}
