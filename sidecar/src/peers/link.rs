//! A lasting connection to one worker, on which many questions are in flight at once.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio::time::error::Elapsed;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use weir_query::{MESSAGE_BYTES, Page, Read, Refusal, Stamp};

/// How long a worker has to connect, or to answer, before it is taken to be down.
const PATIENCE: Duration = Duration::from_secs(3);
const BRIEF_PATIENCE: Duration = Duration::from_millis(750);
const RETRY: Duration = Duration::from_millis(100);
/// A worker that is down is left alone when nobody has asked for it for this long.
const UNWANTED: Duration = Duration::from_secs(10);
const QUEUE: usize = 256;
pub const SILENT: &str = "it does not answer";

pub type Answer = Result<Page, Refusal>;
type Reply = oneshot::Sender<Answer>;

struct Call {
    question: Vec<u8>,
    reply: Reply,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// There are others to ask.
    Brief,
    Full,
}

/// The connection is closed when this is dropped.
pub struct Link {
    calls: mpsc::Sender<Call>,
    /// Once one caller has waited in vain, those with others to ask need not until then.
    suspect_until: Mutex<Instant>,
}

impl Link {
    pub fn spawn<S, F>(connect: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        S: AsyncRead + AsyncWrite + Send + Unpin,
        F: Future<Output = anyhow::Result<S>> + Send,
    {
        let (sender, calls) = mpsc::channel(QUEUE);
        tokio::spawn(async move {
            let connect = || async {
                let stream = timeout(PATIENCE, async { greet(connect().await?).await }).await;
                stream.context(SILENT).flatten().map_err(|it| Refusal::unable(format!("{it:#}")))
            };
            keep_connected(&connect, calls).await;
        });
        Self { calls: sender, suspect_until: Mutex::new(Instant::now()) }
    }

    /// `None` if the worker is silent.
    pub async fn ask(
        &self,
        stamp: Stamp,
        read: Option<&Read>,
        patience: Patience,
    ) -> Option<Answer> {
        let now = Instant::now();
        let limit = match patience {
            Patience::Brief if now < *self.suspect_until.lock() => return None,
            Patience::Brief => BRIEF_PATIENCE,
            Patience::Full => PATIENCE,
        };
        let (reply, answer) = oneshot::channel();
        let call = async {
            drop(self.calls.send(Call { question: stamp.question(read), reply }).await);
            answer.await.unwrap_or_else(|_| Err(Refusal::unable(SILENT)))
        };
        let answer = timeout_at(now + limit, call).await.ok();
        if answer.is_none() {
            // By then it has answered, or it counts as down.
            *self.suspect_until.lock() = now + PATIENCE;
        }
        answer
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
    mut calls: mpsc::Receiver<Call>,
) {
    while let Some(first) = calls.recv().await {
        let (mut connection, mut batch) = (connect().await, vec![first]);
        loop {
            let refusal = match connection {
                Err(refusal) => refusal,
                Ok(stream) => match exchange(stream, &mut batch, &mut calls).await {
                    Err(error) if error.is::<Elapsed>() => Refusal::unable(SILENT),
                    Err(error) => {
                        break tracing::info!("a connection to a worker ended: {error:#}");
                    }
                    Ok(()) => return,
                },
            };
            batch.drain(..).for_each(|call| drop(call.reply.send(Err(refusal.clone()))));
            let Some(stream) = while_down(connect, refusal, &mut calls).await else { break };
            connection = Ok(stream);
        }
    }
}

/// Refuses calls at once, so that they can turn to a standby, while it tries to connect again.
async fn while_down<S, F: Future<Output = Result<S, Refusal>>>(
    connect: &impl Fn() -> F,
    mut refusal: Refusal,
    calls: &mut mpsc::Receiver<Call>,
) -> Option<S> {
    let mut wanted = Instant::now();
    loop {
        let mut attempt = std::pin::pin!(async {
            sleep(RETRY).await;
            connect().await
        });
        refusal = loop {
            tokio::select! {
                attempt = &mut attempt => match attempt {
                    Ok(stream) => return Some(stream),
                    Err(refusal) => break refusal,
                },
                call = timeout_at(wanted + UNWANTED, calls.recv()) => {
                    drop(call.ok()??.reply.send(Err(refusal.clone())));
                    wanted = Instant::now();
                }
            }
        };
    }
}

/// Writes all the questions that are waiting together, and hands out answers in the same order.
async fn exchange(
    stream: impl AsyncRead + AsyncWrite,
    batch: &mut Vec<Call>,
    calls: &mut mpsc::Receiver<Call>,
) -> anyhow::Result<()> {
    let (answers, questions) = tokio::io::split(stream);
    let (mut answers, mut questions) = (BufReader::new(answers), questions);
    let (asked, mut awaited) = mpsc::unbounded_channel::<Reply>();
    let ask = async {
        let asked = asked;
        let mut bytes = Vec::new();
        while !batch.is_empty() || calls.recv_many(batch, QUEUE).await > 0 {
            bytes.clear();
            bytes.shrink_to(64 << 10);
            for Call { question, reply } in batch.drain(..).filter(|call| !call.reply.is_closed()) {
                bytes.extend((question.len() as u32).to_be_bytes());
                bytes.extend(question);
                asked.send(reply).ok().context("it stopped answering")?;
            }
            questions.write_all(&bytes).await?;
            questions.flush().await?;
        }
        Ok(())
    };
    let hand_out = async {
        loop {
            let reply = tokio::select! {
                biased;
                reply = awaited.recv() => reply,
                _ = answers.fill_buf() => bail!("the worker closed it"),
            };
            let Some(reply) = reply else { return Ok(()) };
            let answer = timeout(PATIENCE, read_answer(&mut answers)).await;
            drop(reply.send(Page::decode(answer??)));
        }
    };
    tokio::try_join!(ask, hand_out).map(drop)
}

async fn read_answer(answers: &mut (impl AsyncRead + Unpin)) -> anyhow::Result<Vec<u8>> {
    let length = answers.read_u32().await? as usize;
    ensure!(length <= MESSAGE_BYTES, "a row passes the limit of {MESSAGE_BYTES} bytes");
    let mut answer = vec![0; length];
    answers.read_exact(&mut answer).await?;
    Ok(answer)
}
