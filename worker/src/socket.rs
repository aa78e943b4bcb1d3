//! The read socket: gives the sidecar pages of committed rows, off the engine's thread.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use weir_query::{MESSAGE_BYTES, Reader, frame};
use weir_runtime::Monitors;

/// Each has a thread. The sidecar keeps two open for itself, and two for each peer that asks.
const CONNECTIONS: usize = 512;
/// Answers are held back, to be written together, until they come to this many bytes.
const BATCH_BYTES: usize = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(30);

/// Listens on `path`, in place of any socket that an earlier process left there, and returns.
pub fn serve(path: &Path, monitors: Monitors) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|it| if it.kind() == ErrorKind::NotFound { Ok(()) } else { Err(it) })?;
    let listener = UnixListener::bind(path)?;
    thread::Builder::new().name("socket".into()).spawn(move || {
        // Each connection's thread holds a clone, which is how they are counted.
        let monitors = Arc::new(monitors);
        for stream in listener.incoming() {
            if let Err(error) = stream.and_then(|stream| admit(stream, monitors.clone())) {
                tracing::warn!("a connection to the read socket was refused: {error}");
                thread::sleep(Duration::from_millis(100));
            }
        }
    })?;
    Ok(())
}

fn admit(stream: UnixStream, monitors: Arc<Monitors>) -> io::Result<()> {
    if Arc::strong_count(&monitors) > CONNECTIONS {
        return Err(io::Error::other(format!("the limit of {CONNECTIONS} connections is reached")));
    }
    stream.set_write_timeout(Some(PATIENCE))?;
    thread::Builder::new().name("read".into()).spawn(move || {
        let Err(error) = answer(&stream, &monitors);
        tracing::debug!("a connection to the read socket ended: {error}");
    })?;
    Ok(())
}

fn answer(mut stream: &UnixStream, monitors: &Monitors) -> io::Result<std::convert::Infallible> {
    let (mut questions, mut reader) = (BufReader::new(stream), Reader::default());
    let (mut question, mut answers) = (Vec::new(), Vec::new());
    loop {
        let mut length = [0; 4];
        questions.read_exact(&mut length)?;
        let length = u32::from_be_bytes(length) as usize;
        if length > MESSAGE_BYTES {
            return Err(io::Error::other("a question is too long"));
        }
        question.resize(length, 0);
        questions.read_exact(&mut question)?;

        frame(&mut answers, |out| reader.answer(monitors, &question, out));
        if questions.buffer().is_empty() || answers.len() >= BATCH_BYTES {
            stream.write_all(&answers)?;
            for buffer in [&mut answers, &mut question] {
                buffer.clear();
                buffer.shrink_to(2 * BATCH_BYTES);
            }
        }
    }
}
