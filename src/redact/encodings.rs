//! Decoders for the encodings in which a server may echo a secret.

use std::ops::Range;

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};

const MIN_RUN_LENGTH: usize = 6;
const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// An encoding that transforms every byte.
pub struct Encoding {
    pub name: &'static str,
    pub is_in_alphabet: fn(u8) -> bool,
    /// Returns the candidate decodings of a run: several if its alignment is unknown.
    pub decode: fn(&[u8]) -> Vec<Vec<u8>>,
}

pub const ENCODINGS: [Encoding; 3] = [
    Encoding {
        name: "base64",
        is_in_alphabet: |byte| matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'+' | b'/' | b'-' | b'_'),
        decode: decode_base64,
    },
    Encoding {
        name: "hex",
        is_in_alphabet: |byte| byte.is_ascii_hexdigit() || matches!(byte, b' ' | b':'),
        decode: decode_hex,
    },
    Encoding {
        name: "a list of bytes",
        is_in_alphabet: |byte| matches!(byte, b'0'..=b'9' | b',' | b' '),
        decode: decode_decimal,
    },
];

/// Returns the ranges of `text` whose bytes all satisfy `is_in_alphabet`, without surrounding whitespace.
pub fn find_alphabet_runs(text: &[u8], is_in_alphabet: fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut next_offset = 0;
    let spans = text.split(move |byte| !is_in_alphabet(*byte)).map(move |run| {
        let start = next_offset + run.len() - run.trim_ascii_start().len();
        next_offset += run.len() + 1;
        start..start + run.trim_ascii().len()
    });
    spans.filter(|span| span.len() >= MIN_RUN_LENGTH)
}

fn decode_base64(run: &[u8]) -> Vec<Vec<u8>> {
    let standard = String::from_utf8_lossy(run).replace('-', "+").replace('_', "/");
    let decode_candidate = |offset: usize| {
        let digits = &standard[offset..];
        // A single trailing digit encodes no complete byte.
        LENIENT_BASE64.decode(&digits[..digits.len() - usize::from(digits.len() % 4 == 1)]).ok()
    };
    (0..4).filter_map(decode_candidate).collect()
}

fn decode_hex(run: &[u8]) -> Vec<Vec<u8>> {
    let digits: Vec<_> = run.iter().copied().filter(u8::is_ascii_hexdigit).collect();
    let decode_candidate = |digits: &[u8]| hex::decode(&digits[..digits.len() / 2 * 2]).ok();
    (0..2).filter_map(|offset| decode_candidate(digits.get(offset..)?)).collect()
}

fn decode_decimal(run: &[u8]) -> Vec<Vec<u8>> {
    vec![String::from_utf8_lossy(run).split([',', ' ']).filter_map(|digits| digits.parse().ok()).collect()]
}

/// A text with its escape sequences decoded. Unlike an `Encoding`, escaping transforms only some bytes.
pub struct Unescaped {
    pub bytes: Vec<u8>,
    escapes: Vec<Escape>,
}

struct Escape {
    name: &'static str,
    source: Range<usize>,
    decoded: Range<usize>,
}

impl Unescaped {
    /// Returns `None` if `text` has no escape sequence.
    pub fn from_bytes(text: &[u8]) -> Option<Self> {
        let mut unescaped = Self { bytes: Vec::new(), escapes: Vec::new() };
        let (mut index, mut copied_length) = (0, 0);
        while index < text.len() {
            let Some((name, length, decoded_bytes)) = parse_escape(&text[index..]) else {
                index += 1;
                continue;
            };
            unescaped.bytes.extend_from_slice(&text[copied_length..index]);
            let start = unescaped.bytes.len();
            unescaped.bytes.extend_from_slice(&decoded_bytes);
            unescaped.record_escape(Escape {
                name,
                source: index..index + length,
                decoded: start..start + decoded_bytes.len(),
            });
            index += length;
            copied_length = index;
        }
        (copied_length > 0).then(|| {
            unescaped.bytes.extend_from_slice(&text[copied_length..]);
            unescaped
        })
    }

    /// Merges escapes that are at most one byte apart, so that the list stays smaller than the text.
    fn record_escape(&mut self, escape: Escape) {
        match self.escapes.last_mut() {
            Some(last) if escape.source.start - last.source.end <= 1 => {
                (last.source.end, last.decoded.end) = (escape.source.end, escape.decoded.end);
            }
            _ => self.escapes.push(escape),
        }
    }

    /// Maps `span` in `bytes` to its source range and the name of its first escape. Returns `None` if it has no escape.
    pub fn find_source_span(&self, span: Range<usize>) -> Option<(Range<usize>, &'static str)> {
        let start_index = self.escapes.partition_point(|escape| escape.decoded.end <= span.start);
        let end_index = self.escapes.partition_point(|escape| escape.decoded.start < span.end);
        let overlapping = self.escapes.get(start_index..end_index)?;
        let (first, last) = (overlapping.first()?, overlapping.last()?);
        let start = first.source.start - first.decoded.start.saturating_sub(span.start);
        Some((start..last.source.end + span.end.saturating_sub(last.decoded.end), first.name))
    }
}

/// Returns the name, source length and decoded bytes of the escape sequence at the start of `text`.
fn parse_escape(text: &[u8]) -> Option<(&'static str, usize, Vec<u8>)> {
    let encode_character = |code: u32| Some(char::from_u32(code)?.to_string().into_bytes());
    let (name, (length, decoded_bytes)) = match text {
        [b'%', rest @ ..] => ("percent-encoding", (3, hex::decode(rest.get(..2)?).ok()?)),
        [b'\\', rest @ ..] => (
            "backslash escapes",
            match rest {
                [b'x', digits @ ..] => (4, hex::decode(digits.get(..2)?).ok()?),
                [b'u', b'{', rest @ ..] => take_until(b'}', rest)
                    .and_then(|digits| Some((4 + digits.len(), encode_character(parse_number(digits, 16)?)?)))?,
                [b'u', digits @ ..] => (6, encode_character(parse_number(digits.get(..4)?, 16)?)?),
                [b'0', ..] => (2, Vec::new()),
                [escaped_byte @ (b'\\' | b'/' | b'"' | b'\''), ..] => (2, vec![*escaped_byte]),
                _ => return None,
            },
        ),
        [b'&', rest @ ..] => {
            let entity = take_until(b';', rest)?;
            let code = match entity {
                [b'#', b'x' | b'X', digits @ ..] => parse_number(digits, 16)?,
                [b'#', digits @ ..] => parse_number(digits, 10)?,
                b"amp" => '&'.into(),
                b"lt" => '<'.into(),
                b"gt" => '>'.into(),
                b"quot" => '"'.into(),
                b"apos" => '\''.into(),
                _ => return None,
            };
            ("HTML entities", (2 + entity.len(), encode_character(code)?))
        }
        [0, ..] => ("UTF-16", (1, Vec::new())),
        _ => return None,
    };
    // Dropping zero bytes converts ASCII-range UTF-16 to ASCII.
    Some((name, length, if decoded_bytes == [0] { Vec::new() } else { decoded_bytes }))
}

fn take_until(end: u8, text: &[u8]) -> Option<&[u8]> {
    const MAX_ESCAPE_BYTES: usize = 10;
    Some(&text[..text.iter().take(MAX_ESCAPE_BYTES).position(|byte| *byte == end)?])
}

fn parse_number(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}
