//! Searches for known secrets in a text and in its decoded substrings.

use std::{collections::HashSet, ops::Range};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::encodings::{ENCODINGS, Unescaped, find_alphabet_runs};

/// Long secrets are matched in chunks of this length, so that a truncated or line-wrapped copy is also found.
const CHUNK_BYTES: usize = 16;
/// A secret of at least this length is split into chunks even if it does not look random.
const MIN_ALWAYS_CHUNKED_LENGTH: usize = 64;
const MAX_ENCODING_LAYERS: usize = 3;

pub struct SecretMatcher {
    patterns: AhoCorasick,
    /// For each pattern, the index of its secret in the `secrets` passed to `new`.
    secret_indices: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SecretMatch {
    /// The index in the `secrets` passed to `SecretMatcher::new`.
    pub secret_index: usize,
    /// The outermost encoding, if any.
    pub encoding: Option<&'static str>,
    pub span: Range<usize>,
}

impl SecretMatcher {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let mut seen = HashSet::new();
        let (secret_indices, patterns): (Vec<_>, Vec<_>) = secrets
            .into_iter()
            .enumerate()
            .flat_map(|(secret_index, secret)| {
                build_patterns(secret).into_iter().map(move |pattern| (secret_index, pattern.to_ascii_lowercase()))
            })
            .filter(|(_, pattern)| !pattern.is_empty() && seen.insert(pattern.clone()))
            .unzip();
        // The other automaton kinds search faster, but take longer to build than a run spends searching.
        let patterns = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(patterns);
        Self { patterns: patterns.expect("a run's secrets are far below the automaton's limits"), secret_indices }
    }

    pub fn find_first(&self, text: &str) -> Option<SecretMatch> {
        self.find_all(text).into_iter().next()
    }

    pub fn find_all(&self, text: &str) -> Vec<SecretMatch> {
        let align_to_char_boundaries =
            |Range { start, end }| text.floor_char_boundary(start)..text.ceil_char_boundary(end);
        let matched = self.search_layers(text.as_bytes(), MAX_ENCODING_LAYERS).into_iter();
        matched.map(|matched| SecretMatch { span: align_to_char_boundaries(matched.span), ..matched }).collect()
    }

    fn search_layers(&self, text: &[u8], remaining_layers: usize) -> Vec<SecretMatch> {
        let mut matches = self.find_unencoded_matches(text);
        if remaining_layers == 0 {
            return matches;
        }
        for encoding in &ENCODINGS {
            for span in find_alphabet_runs(text, encoding.is_in_alphabet) {
                let candidates = (encoding.decode)(&text[span.clone()]);
                let inner_matches = candidates.iter().flat_map(|bytes| self.search_layers(bytes, remaining_layers - 1));
                let mut secret_indices: Vec<_> = inner_matches.map(|inner| inner.secret_index).collect();
                secret_indices.dedup();
                let encoding = Some(encoding.name);
                matches.extend(secret_indices.into_iter().map(|secret_index| SecretMatch {
                    secret_index,
                    encoding,
                    span: span.clone(),
                }));
            }
        }
        if let Some(unescaped) = Unescaped::from_bytes(text) {
            matches.extend(self.search_layers(&unescaped.bytes, remaining_layers - 1).into_iter().filter_map(
                |inner| {
                    let (span, encoding) = unescaped.find_source_span(inner.span)?;
                    Some(SecretMatch { secret_index: inner.secret_index, encoding: Some(encoding), span })
                },
            ));
        }
        matches
    }

    /// Merges adjacent and overlapping chunks of the same secret into one match.
    fn find_unencoded_matches(&self, text: &[u8]) -> Vec<SecretMatch> {
        let mut matches: Vec<SecretMatch> = Vec::new();
        // Matching ignores case, because header names, hosts and media types are lowercased before they are reported.
        for pattern_match in self.patterns.find_overlapping_iter(&text.to_ascii_lowercase()) {
            let secret_index = self.secret_indices[pattern_match.pattern()];
            match matches.last_mut() {
                Some(last) if last.secret_index == secret_index && pattern_match.start() <= last.span.end => {
                    last.span = last.span.start.min(pattern_match.start())..pattern_match.end()
                }
                _ => matches.push(SecretMatch { secret_index, encoding: None, span: pattern_match.range() }),
            }
        }
        matches
    }
}

/// A JWT is matched by its signature only, because other tokens share its header and claims.
fn build_patterns(secret: &str) -> Vec<Vec<u8>> {
    let signature = secret
        .rsplit_once('.')
        .map(|(_, last)| last)
        .filter(|last| secret.starts_with("eyJ") && last.len() >= CHUNK_BYTES);
    let distinctive_part = signature.unwrap_or(secret);
    let is_random_text = distinctive_part.len() >= 2 * CHUNK_BYTES
        && distinctive_part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+/=~".contains(&byte));
    let forms = [distinctive_part.to_owned(), distinctive_part.replace(' ', "+")];
    if !is_random_text && distinctive_part.len() < MIN_ALWAYS_CHUNKED_LENGTH {
        return forms.into_iter().map(String::into_bytes).collect();
    }
    let starts =
        (0..distinctive_part.len()).step_by(CHUNK_BYTES).map(|start| start.min(distinctive_part.len() - CHUNK_BYTES));
    starts.flat_map(|start| forms.iter().map(move |form| form.as_bytes()[start..][..CHUNK_BYTES].into())).collect()
}
