//! A lasting connection to one worker, on which many questions are in flight at once.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use weir_query::{MESSAGE_BYTES, Page, Read, Refusal, Stamp};

use super::line::{Answer, Line, PATIENCE, Patience, SILENT};

const RETRY: Duration = Duration::from_millis(100);
/// A worker that is down is left alone when nobody has asked for it for this long.
const UNWANTED: Duration = Duration::from_secs(10);

/// The connection is closed when this is dropped.
pub struct Link {
    line: Arc<Line>,
    task: AbortHandle,
}

impl Link {
    pub fn spawn<S, F>(connect: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        S: AsyncRead + AsyncWrite + Send + Unpin,
        F: Future<Output = anyhow::Result<S>> + Send,
    {
        let line = Arc::new(Line::default());
        let served = line.clone();
        let task = tokio::spawn(async move {
            let connect = || async {
                let stream = timeout(PATIENCE, async { greet(connect().await?).await }).await;
                stream.context(SILENT).flatten().map_err(|it| Refusal::unable(format!("{it:#}")))
            };
            keep_connected(&connect, &served).await
        });
        Self { line, task: task.abort_handle() }
    }

    /// `None` if the worker is silent.
    pub async fn ask(
        &self,
        stamp: Stamp,
        read: Option<&Read>,
        patience: Patience,
    ) -> Option<Answer> {
        self.line.ask(stamp, read, patience).await.ok()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// The kernel takes connections for a process that is frozen, so only an answer shows that it is up.
async fn greet<S: AsyncRead + AsyncWrite + Unpin>(mut stream: S) -> anyhow::Result<S> {
    stream.write_u32(0).await?;
    stream.flush().await?;
    read_answer(&mut stream).await.map(|_| stream)
}

/// Connects when there is something to ask.
async fn keep_connected<S: AsyncRead + AsyncWrite, F: Future<Output = Result<S, Refusal>>>(
    connect: &impl Fn() -> F,
    line: &Line,
) -> Infallible {
    let mut connected = None;
    loop {
        let talk = async {
            let stream = match connected.take() {
                Some(stream) => stream,
                None => {
                    line.wanted().await;
                    connect().await?
                }
            };
            let Err(error) = exchange(stream, line).await;
            tracing::info!("a connection to a worker ended: {error:#}");
            line.refuse(&Refusal::unable(SILENT));
            Ok(())
        };
        let ended = tokio::select! {
            biased;
            ended = talk => ended,
            () = line.silence() => Err(Refusal::unable(SILENT)),
        };
        if let Err(refusal) = ended {
            connected = while_down(connect, refusal, line).await;
            line.reopen();
        }
    }
}

/// Tries to connect again, for as long as the worker is wanted.
async fn while_down<S, F: Future<Output = Result<S, Refusal>>>(
    connect: &impl Fn() -> F,
    mut refusal: Refusal,
    line: &Line,
) -> Option<S> {
    while line.close(refusal) < UNWANTED {
        sleep(RETRY).await;
        match connect().await {
            Ok(stream) => return Some(stream),
            Err(again) => refusal = again,
        }
    }
    None
}

/// Writes all the questions that are waiting together, and hands out answers in the same order.
async fn exchange(stream: impl AsyncRead + AsyncWrite, line: &Line) -> anyhow::Result<Infallible> {
    let (answers, mut questions) = tokio::io::split(stream);
    let ask = async {
        let mut batch = Vec::new();
        loop {
            line.take_questions(&mut batch).await;
            questions.write_all(&batch).await?;
            questions.flush().await?;
        }
    };
    let hand_out = async {
        let mut answers = BufReader::new(answers);
        loop {
            let answer = Page::decode(read_answer(&mut answers).await?);
            ensure!(line.answer(answer), "it answered what was not asked");
        }
    };
    tokio::select! {
        biased;
        failure = ask => failure,
        failure = hand_out => failure,
    }
}

async fn read_answer(answers: &mut (impl AsyncRead + Unpin)) -> anyhow::Result<Vec<u8>> {
    let length = answers.read_u32().await? as usize;
    ensure!(length <= MESSAGE_BYTES, "a row passes the limit of {MESSAGE_BYTES} bytes");
    let mut answer = vec![0; length];
    answers.read_exact(&mut answer).await?;
    Ok(answer)
}
