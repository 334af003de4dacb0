//! An error-recovering parser for `WWW-Authenticate` (RFC 9110 §11). It records each defect and continues, so
//! that one syntax error does not hide the rest of the header.

use std::collections::HashSet;

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Header {
    pub challenges: Vec<Challenge>,
    pub defects: Vec<Defect>,
}

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Challenge {
    pub scheme: String,
    pub token68: Option<String>,
    /// Lowercase names and unescaped values, including duplicates.
    pub parameters: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Defect {
    #[error("an empty list item")]
    EmptyItem,
    #[error("a comma directly after the scheme")]
    CommaAfterScheme,
    #[error("spaces around the = of {0}")]
    SpacedEquals(String),
    #[error("an unquoted realm")]
    UnquotedRealm,
    #[error("the value of {0} needs quotes")]
    NeedsQuotes(String),
    #[error("an unescaped quote in {0}")]
    UnescapedQuote(String),
    #[error("no closing quote for {0}")]
    Unterminated(String),
    #[error("no comma before {0}")]
    MissingComma(String),
    #[error("{0} appears more than once")]
    Repeated(String),
    #[error("no scheme before {0}")]
    MissingScheme(String),
    #[error("unexpected text {0:?}")]
    UnexpectedText(String),
}

impl Defect {
    /// Whether recipients must accept this defect, although senders must not generate it.
    pub fn is_tolerated(&self) -> bool {
        matches!(self, Self::EmptyItem | Self::CommaAfterScheme | Self::SpacedEquals(_) | Self::UnquotedRealm)
    }
}

impl Header {
    pub fn parse<'a>(lines: impl IntoIterator<Item = &'a str>) -> Self {
        let mut parser = Parser::default();
        lines.into_iter().for_each(|line| parser.read_line(line));
        parser.header
    }

    pub fn bearer_challenges(&self) -> impl Iterator<Item = &Challenge> {
        self.challenges.iter().filter(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
    }

    /// Returns every value of the parameter `name` in the Bearer challenges or, if there are none, in all others.
    pub fn get_bearer_values(&self, name: &str) -> impl Iterator<Item = &str> {
        let others = self.challenges.iter().filter(|_| self.bearer_challenges().next().is_none());
        self.bearer_challenges()
            .chain(others)
            .flat_map(|challenge| &challenge.parameters)
            .filter(move |(parameter_name, _)| parameter_name == name)
            .map(|(_, value)| value.as_str())
    }

    pub fn get_bearer_value(&self, name: &str) -> Option<&str> {
        self.get_bearer_values(name).next()
    }

    pub fn scopes(&self) -> Vec<String> {
        self.get_bearer_value("scope").unwrap_or_default().split_whitespace().map(String::from).collect()
    }
}

/// The last element parsed on the line, which determines the valid next elements.
#[derive(Default, Clone, Copy, PartialEq)]
enum PreviousElement {
    #[default]
    Comma,
    Scheme,
    UnquotedValue,
    Item,
}

#[derive(Default)]
struct Parser<'a> {
    header: Header,
    rest: &'a str,
    previous: PreviousElement,
    parameter_names: HashSet<String>,
}

const WHITESPACE: [char; 2] = [' ', '\t'];

fn is_token_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(character)
}

fn is_separator(character: char) -> bool {
    character == ',' || WHITESPACE.contains(&character)
}

fn split_while(text: &str, predicate: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|character| !predicate(character)).unwrap_or(text.len()))
}

fn is_item_end(text: &str) -> bool {
    matches!(text.trim_start_matches(WHITESPACE).chars().next(), None | Some(','))
}

fn is_parameter_start(text: &str) -> bool {
    let (name, rest) = split_while(text, is_token_char);
    !name.is_empty() && rest.trim_start_matches(WHITESPACE).starts_with('=')
}

impl<'a> Parser<'a> {
    fn read_line(&mut self, line: &'a str) {
        (self.rest, self.previous) = (line.trim_matches(WHITESPACE), PreviousElement::Comma);
        if self.rest.ends_with(',') {
            self.header.defects.push(Defect::EmptyItem);
        }
        while !self.rest.is_empty() {
            if let Some(rest) = self.rest.strip_prefix(',') {
                self.read_comma(rest);
            } else if is_parameter_start(self.rest) {
                self.read_parameter();
            } else {
                self.read_word();
            }
            self.rest = self.rest.trim_start_matches(WHITESPACE);
        }
    }

    fn read_comma(&mut self, rest: &'a str) {
        match self.previous {
            PreviousElement::Comma => self.header.defects.push(Defect::EmptyItem),
            PreviousElement::Scheme if is_parameter_start(rest.trim_start_matches(WHITESPACE)) => {
                self.header.defects.push(Defect::CommaAfterScheme)
            }
            _ => {}
        }
        (self.rest, self.previous) = (rest, PreviousElement::Comma);
    }

    /// Reads text that no `=` follows: a scheme, the continuation of an unquoted value, or unexpected text.
    fn read_word(&mut self) {
        let (word, rest) = split_while(self.rest, |character| !is_separator(character));
        self.rest = rest;
        let scheme = split_while(word, is_token_char).0;
        let starts_challenge =
            !scheme.is_empty() && (self.previous == PreviousElement::Comma || scheme.eq_ignore_ascii_case("bearer"));
        let last_parameter = self.header.challenges.last_mut().and_then(|challenge| challenge.parameters.last_mut());
        if starts_challenge {
            if self.previous != PreviousElement::Comma {
                self.header.defects.push(Defect::MissingComma(scheme.into()));
            }
            if scheme != word {
                self.header.defects.push(Defect::UnexpectedText(word[scheme.len()..].into()));
            }
            self.start_challenge(scheme);
        } else if let (PreviousElement::UnquotedValue, Some((name, value))) = (self.previous, last_parameter) {
            if !value.contains(' ') {
                self.header.defects.push(Defect::NeedsQuotes(name.clone()));
            }
            value.extend([" ", word]);
        } else {
            self.header.defects.push(Defect::UnexpectedText(word.into()));
        }
    }

    fn start_challenge(&mut self, scheme: &str) {
        let mut challenge = Challenge { scheme: scheme.into(), ..Challenge::default() };
        let after_scheme = self.rest.trim_start_matches(WHITESPACE);
        let (token68, rest) = split_while(after_scheme, |c| c.is_ascii_alphanumeric() || "-._~+/".contains(c));
        let rest = rest.trim_start_matches('=');
        self.previous = PreviousElement::Scheme;
        if !token68.is_empty() && is_item_end(rest) {
            challenge.token68 = Some(after_scheme[..after_scheme.len() - rest.len()].into());
            (self.rest, self.previous) = (rest, PreviousElement::Item);
        }
        self.parameter_names.clear();
        self.header.challenges.push(challenge);
    }

    fn read_parameter(&mut self) {
        let (name, rest) = split_while(self.rest, is_token_char);
        let name = name.to_ascii_lowercase();
        let after_equals = rest.trim_start_matches(WHITESPACE)[1..].trim_start_matches(WHITESPACE);
        let defects = &mut self.header.defects;
        if rest.len() - after_equals.len() > 1 {
            defects.push(Defect::SpacedEquals(name.clone()));
        }
        if matches!(self.previous, PreviousElement::UnquotedValue | PreviousElement::Item) {
            defects.push(Defect::MissingComma(name.clone()));
        }
        if !self.parameter_names.insert(name.clone()) {
            defects.push(Defect::Repeated(name.clone()));
        }
        if self.header.challenges.is_empty() {
            defects.push(Defect::MissingScheme(name.clone()));
            self.header.challenges.push(Challenge::default());
        }
        let value = match after_equals.strip_prefix('"') {
            Some(after_quote) => self.read_quoted_value(&name, after_quote),
            None => self.read_unquoted_value(&name, after_equals),
        };
        if let Some(challenge) = self.header.challenges.last_mut() {
            challenge.parameters.push((name, value));
        }
    }

    fn read_unquoted_value(&mut self, name: &str, text: &'a str) -> String {
        let (value, rest) = split_while(text, |character| !is_separator(character));
        if value.is_empty() || !value.chars().all(is_token_char) {
            self.header.defects.push(Defect::NeedsQuotes(name.into()));
        } else if name == "realm" {
            self.header.defects.push(Defect::UnquotedRealm);
        }
        (self.rest, self.previous) = (rest, PreviousElement::UnquotedValue);
        value.into()
    }

    fn read_quoted_value(&mut self, name: &str, after_quote: &'a str) -> String {
        let mut value = String::new();
        let mut characters = after_quote.chars();
        let mut has_unescaped_quote = false;
        loop {
            match characters.next() {
                Some('\\') => value.extend(characters.next()),
                Some('"') if is_closing_quote(characters.as_str()) => break,
                Some(character) => {
                    has_unescaped_quote |= character == '"';
                    value.push(character);
                }
                None => {
                    self.header.defects.push(Defect::Unterminated(name.into()));
                    break;
                }
            }
        }
        if has_unescaped_quote {
            self.header.defects.push(Defect::UnescapedQuote(name.into()));
        }
        (self.rest, self.previous) = (characters.as_str(), PreviousElement::Item);
        value
    }
}

/// A quote closes its value only if `after_quote` ends the list item or starts another item.
fn is_closing_quote(after_quote: &str) -> bool {
    let next = after_quote.trim_start_matches([' ', '\t', ';']);
    let starts_challenge = next != after_quote && split_while(next, is_token_char).0.eq_ignore_ascii_case("bearer");
    is_item_end(next) || is_parameter_start(next) || starts_challenge
}

#[cfg(test)]
mod tests;
