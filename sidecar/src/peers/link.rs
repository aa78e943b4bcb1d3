//! A lasting connection to one worker, on which many questions are in flight at once.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use weir_query::MESSAGE_BYTES;

/// How long a worker has to connect, or to answer, before it is taken to be down.
pub const PATIENCE: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(100);
/// A worker that is down is left alone when nobody has asked for it for this long.
const UNWANTED: Duration = Duration::from_secs(10);
const QUEUE: usize = 256;

type Reply = oneshot::Sender<Result<Vec<u8>, String>>;

struct Call {
    question: Vec<u8>,
    reply: Reply,
}

/// The connection is closed when the last clone is dropped.
#[derive(Clone)]
pub struct Link(mpsc::Sender<Call>);

impl Link {
    pub fn spawn<S, F>(connect: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        S: AsyncRead + AsyncWrite + Send,
        F: Future<Output = anyhow::Result<S>> + Send,
    {
        let (sender, mut calls) = mpsc::channel::<Call>(QUEUE);
        tokio::spawn(async move {
            let connect = || async {
                let stream = timeout(PATIENCE, connect()).await.context("it does not connect");
                stream.flatten().map_err(|error| format!("{error:#}"))
            };
            while let Some(first) = calls.recv().await {
                let (stream, batch) = match connect().await {
                    Ok(stream) => (stream, vec![first]),
                    Err(reason) => {
                        drop(first.reply.send(Err(reason.clone())));
                        let Some(stream) = while_down(&connect, reason, &mut calls).await else {
                            continue;
                        };
                        (stream, Vec::new())
                    }
                };
                if let Err(error) = exchange(stream, batch, &mut calls).await {
                    tracing::info!("a connection to a worker ended: {error:#}");
                }
            }
        });
        Self(sender)
    }

    pub async fn call(&self, question: Vec<u8>) -> Result<Vec<u8>, String> {
        let (reply, answer) = oneshot::channel();
        drop(self.0.send(Call { question, reply }).await);
        answer.await.unwrap_or_else(|_| Err("the connection to it was lost".to_owned()))
    }
}

/// Refuses calls at once, so that they can turn to a standby, while it tries to connect again.
async fn while_down<S, F: Future<Output = Result<S, String>>>(
    connect: &impl Fn() -> F,
    mut reason: String,
    calls: &mut mpsc::Receiver<Call>,
) -> Option<S> {
    let mut wanted = tokio::time::Instant::now();
    loop {
        let mut attempt = std::pin::pin!(async {
            sleep(RETRY).await;
            connect().await
        });
        reason = loop {
            tokio::select! {
                attempt = &mut attempt => match attempt {
                    Ok(stream) => return Some(stream),
                    Err(reason) => break reason,
                },
                call = tokio::time::timeout_at(wanted + UNWANTED, calls.recv()) => {
                    drop(call.ok()??.reply.send(Err(reason.clone())));
                    wanted = tokio::time::Instant::now();
                }
            }
        };
    }
}

/// Writes all the questions that are waiting together, and hands out answers in the same order.
async fn exchange(
    stream: impl AsyncRead + AsyncWrite,
    mut batch: Vec<Call>,
    calls: &mut mpsc::Receiver<Call>,
) -> anyhow::Result<()> {
    let (answers, questions) = tokio::io::split(stream);
    let (mut answers, mut questions) = (BufReader::new(answers), questions);
    let (asked, mut awaited) = mpsc::unbounded_channel::<Reply>();
    let ask = async {
        let asked = asked;
        let mut bytes = Vec::new();
        while !batch.is_empty() || calls.recv_many(&mut batch, QUEUE).await > 0 {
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
            drop(reply.send(Ok(answer.context("the worker did not answer")??)));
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
