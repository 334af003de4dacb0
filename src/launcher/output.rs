//! Buffers the last `MAX_LINES` lines of a server's output.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    task::JoinSet,
};

const MAX_LINES: usize = 200;
const MAX_LINE_BYTES: u64 = 8 * 1024;

#[derive(Default)]
pub struct OutputBuffer {
    tail: Arc<Mutex<VecDeque<String>>>,
    readers: JoinSet<()>,
}

impl OutputBuffer {
    /// Reads `pipe` until EOF, so that the server never blocks on a write.
    pub fn capture_pipe(&mut self, pipe: Option<impl AsyncRead + Send + Unpin + 'static>) {
        let Some(mut pipe) = pipe.map(BufReader::new) else { return };
        let tail = self.tail.clone();
        self.readers.spawn(async move {
            while let Some(line) = read_line(&mut pipe).await {
                let mut tail = tail.lock();
                if tail.len() == MAX_LINES {
                    tail.pop_front();
                }
                tail.push_back(line);
            }
        });
    }

    pub async fn wait_until_closed(&mut self) {
        while self.readers.join_next().await.is_some() {}
    }

    /// Whether all processes have closed the write ends of the pipes.
    pub fn is_closed(&mut self) -> bool {
        while self.readers.try_join_next().is_some() {}
        self.readers.is_empty()
    }

    pub fn lines(&self) -> Vec<String> {
        self.tail.lock().iter().cloned().collect()
    }
}

async fn read_line(pipe: &mut (impl AsyncBufRead + Unpin)) -> Option<String> {
    let (mut bytes, is_truncated) = read_chunk(pipe).await?;
    if is_truncated {
        while let Some((_, true)) = read_chunk(pipe).await {}
        // A partial secret would not be recognized and redacted, so truncate at a word boundary.
        bytes.truncate(bytes.iter().rposition(u8::is_ascii_whitespace).map_or(0, |space| space + 1));
        bytes.extend("…".as_bytes());
    }
    Some(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}

/// Reads one line, up to `MAX_LINE_BYTES`. Returns the bytes and whether the line was truncated.
async fn read_chunk(pipe: &mut (impl AsyncBufRead + Unpin)) -> Option<(Vec<u8>, bool)> {
    let mut bytes = Vec::new();
    let mut limited_reader = pipe.take(MAX_LINE_BYTES);
    limited_reader.read_until(b'\n', &mut bytes).await.ok().filter(|&byte_count| byte_count > 0)?;
    let is_truncated = limited_reader.limit() == 0 && !bytes.ends_with(b"\n");
    Some((bytes, is_truncated))
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn capture_lines(bytes: Vec<u8>) -> Vec<String> {
        let mut output = OutputBuffer::default();
        output.capture_pipe(Some(std::io::Cursor::new(bytes)));
        output.wait_until_closed().await;
        output.lines()
    }

    #[tokio::test]
    async fn keeps_only_last_lines() {
        let lines = capture_lines((0..1000).map(|n| format!("{n}\r\n")).collect::<String>().into()).await;
        assert_eq!((lines.len(), lines[0].as_str(), lines[MAX_LINES - 1].as_str()), (MAX_LINES, "800", "999"));
    }

    #[tokio::test]
    async fn truncates_long_line_at_word_boundary() {
        let bytes = [b"token ".as_slice(), &[b'x'; 100_000], b"\nlast \xff"].concat();
        assert_eq!(capture_lines(bytes).await, ["token …", "last \u{fffd}"]);
    }
}
