//! Reads user-provided text files.

use std::{fmt::Display, fs::File, io::Read, path::Path};

use super::error::ConfigError;

const MAX_FILE_MIB: u64 = 32;

/// Reads a file in UTF-8, or in UTF-16 with a byte-order mark, which PowerShell writes.
pub fn read_text(path: &Path) -> Result<String, ConfigError> {
    let max_bytes = MAX_FILE_MIB << 20;
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
        .map_err(|source| ConfigError::UnreadableFile { path: path.into(), source })?;
    if bytes.len() as u64 > max_bytes {
        return Err(ConfigError::OversizedFile { path: path.into(), max_mib: MAX_FILE_MIB });
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(ConfigError::InvalidEncoding(path.into())),
    }
}

/// Reads the file at `path` and applies `parse` to its text.
pub fn read_file<T, E: Display>(path: &Path, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T, ConfigError> {
    parse(&read_text(path)?)
        .map_err(|error| ConfigError::InvalidContent { path: path.into(), message: error.to_string() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_and_read_text(bytes: &[u8]) -> Result<String, ConfigError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_text(file.path())
    }

    #[test]
    fn byte_order_mark_selects_the_encoding() {
        for bytes in [&b"a\xc3\xa9"[..], b"\xef\xbb\xbfa\xc3\xa9", b"\xff\xfea\0\xe9\0", b"\xfe\xff\0a\0\xe9"] {
            assert_eq!(write_and_read_text(bytes).unwrap(), "aé");
        }
    }

    #[test]
    fn rejects_an_unreadable_file_with_the_cause() {
        assert!(matches!(write_and_read_text(b"caf\xe9"), Err(ConfigError::InvalidEncoding(_))));
        assert!(matches!(write_and_read_text(b"a\0b\0"), Err(ConfigError::InvalidEncoding(_))));
        assert!(matches!(write_and_read_text(&vec![b'a'; (32 << 20) + 1]), Err(ConfigError::OversizedFile { .. })));
        assert!(matches!(read_text(Path::new("no-such-file")), Err(ConfigError::UnreadableFile { .. })));
    }
}
