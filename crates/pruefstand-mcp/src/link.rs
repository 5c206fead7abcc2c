//! A transport's two directions. Everything that passes is recorded, and bounded.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use pruefstand_core::json::{self, Raw};
use pruefstand_core::text::{pattern, shorten};
use pruefstand_core::{Check, Coverage, Observation, Observer};
use regex::Regex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::http::{Endpoint, Http};
use crate::message::Message;
use crate::{Error, MAX_MESSAGE, MAX_REAL_MESSAGE, stdio};

const MAX_TOTAL_MIB: usize = 128;
const MAX_MESSAGES: usize = 50_000;

pub(crate) enum Incoming {
    Message(Message, Raw),
    /// This request will get no answer.
    Failed(u64, Error),
    /// Nothing more will come.
    Ended(Error),
}

/// A message with what HTTP needs to know about it.
pub(crate) struct Outgoing {
    pub raw: Raw,
    /// Set for a request.
    pub id: Option<u64>,
    pub headers: Vec<(String, String)>,
}

pub(crate) enum Sender {
    Stdio(Box<dyn AsyncWrite + Send + Sync + Unpin>),
    /// Never waits, so a server that is busy writing cannot hold up the reading of what it writes.
    Queued(mpsc::UnboundedSender<Raw>),
    Http(Box<Http>),
}

pub struct Link {
    pub(crate) sender: Sender,
    pub(crate) incoming: mpsc::Receiver<Incoming>,
    pub(crate) observer: Observer,
    totals: Arc<Totals>,
}

/// What has arrived on a link.
#[derive(Default)]
struct Totals {
    bytes: AtomicUsize,
    messages: AtomicUsize,
    is_lasting: AtomicBool,
}

impl Link {
    /// The task goes on recording until the output ends, also after the link is dropped.
    pub fn stdio(
        stdin: Box<dyn AsyncWrite + Send + Sync + Unpin>,
        stdout: Box<dyn AsyncRead + Send + Unpin>,
        observer: Observer,
    ) -> (Self, JoinHandle<()>) {
        let (inbox, incoming) = Inbox::new(observer.clone());
        (
            Self { sender: Sender::Stdio(stdin), incoming, observer, totals: inbox.totals.clone() },
            tokio::spawn(stdio::read(stdout, inbox)),
        )
    }

    /// A link to something in this process. `attach` gets the other end.
    pub fn in_memory<T>(observer: Observer, attach: impl FnOnce(DuplexStream, DuplexStream) -> T) -> (Self, T) {
        // One stream for each direction, so that dropping the link ends the other side's input.
        let ((questions, input), (output, answers)) = (tokio::io::duplex(1 << 16), tokio::io::duplex(1 << 16));
        (Self::stdio(Box::new(questions), Box::new(answers), observer).0, attach(input, output))
    }

    pub fn http(endpoint: Endpoint, observer: Observer) -> Self {
        let (inbox, incoming) = Inbox::new(observer.clone());
        Self {
            totals: inbox.totals.clone(),
            sender: Sender::Http(Box::new(Http::new(endpoint, inbox))),
            incoming,
            observer,
        }
    }

    /// For production, where a link lasts for days: only single messages are limited.
    pub fn lasting(mut self) -> Self {
        self.totals.is_lasting.store(true, Ordering::Relaxed);
        if let Sender::Stdio(mut stdin) = self.sender {
            let (sender, mut queue) = mpsc::unbounded_channel::<Raw>();
            tokio::spawn(async move {
                while let Some(raw) = queue.recv().await {
                    _ = stdin.write_all([raw.text(), "\n"].concat().as_bytes()).await;
                }
            });
            self.sender = Sender::Queued(sender);
        }
        self
    }

    pub(crate) fn as_http(&mut self) -> Option<&mut Http> {
        match &mut self.sender {
            Sender::Http(http) => Some(http),
            Sender::Stdio(_) | Sender::Queued(_) => None,
        }
    }

    pub(crate) async fn send(&mut self, message: Outgoing) {
        (self.observer)(Observation::Sent(message.raw.clone()));
        match &mut self.sender {
            // If the server is gone, its output says more about why than this error does.
            Sender::Stdio(stdin) => _ = stdin.write_all(format!("{}\n", message.raw.text()).as_bytes()).await,
            Sender::Queued(queue) => _ = queue.send(message.raw),
            Sender::Http(http) => http.send(message).await,
        }
    }
}

/// Where a transport puts what arrives.
#[derive(Clone)]
pub(crate) struct Inbox {
    sender: mpsc::Sender<Incoming>,
    observer: Observer,
    totals: Arc<Totals>,
}

impl Inbox {
    fn new(observer: Observer) -> (Self, mpsc::Receiver<Incoming>) {
        // Short, because each message may be large.
        let (sender, receiver) = mpsc::channel(2);
        (Self { sender, observer, totals: Arc::default() }, receiver)
    }

    pub fn is_lasting(&self) -> bool {
        self.totals.is_lasting.load(Ordering::Relaxed)
    }

    /// For one message, in bytes.
    pub fn limit(&self) -> usize {
        if self.is_lasting() { MAX_REAL_MESSAGE } else { MAX_MESSAGE }
    }

    pub async fn pass(&self, incoming: Incoming) {
        _ = self.sender.send(incoming).await;
    }

    /// Ends the link at one of our limits. Coverage fails even if nobody waits for an answer.
    pub async fn refuse(&self, error: Error) {
        (self.observer)(Observation::Coverage(Coverage::failed(Check::Protocol, format!("the server {error}"))));
        self.pass(Incoming::Ended(error)).await;
    }

    /// Takes one line, body or event. Returns the ids of the requests that it answers.
    pub async fn take(&self, bytes: &[u8]) -> Result<Vec<Option<u64>>, Error> {
        let (Totals { bytes: total, messages: count, .. }, is_limited) = (&*self.totals, !self.is_lasting());
        if is_limited && total.fetch_add(bytes.len() + 1, Ordering::Relaxed) > MAX_TOTAL_MIB << 20 {
            return Err(Error::Unusable(format!("sent more than {MAX_TOTAL_MIB} MiB in one launch")));
        }
        let mut answered = Vec::new();
        let text = String::from_utf8_lossy(bytes);
        for raw in self.split(&text)? {
            if let Some(id) = raw.is_none().then(|| id_of_broken_answer(&text)).flatten() {
                self.pass(Incoming::Failed(id, Error::Unusable("gave an answer that is not valid JSON".to_owned())))
                    .await;
                answered.push(Some(id));
            }
            if is_limited && count.fetch_add(1, Ordering::Relaxed) >= MAX_MESSAGES {
                return Err(Error::Unusable(format!("sent more than {MAX_MESSAGES} messages in one launch")));
            }
            let Some((raw, (message, is_versioned))) = raw.as_ref().and_then(|raw| Some((raw, Message::parse(raw)?)))
            else {
                raw.inspect(|raw| self.noise(raw.text()));
                continue;
            };
            if !is_versioned {
                (self.observer)(Observation::Breach("a message lacks \"jsonrpc\": \"2.0\"".to_owned()));
            }
            if let Message::Response { id, .. } = message {
                answered.push(id);
            }
            (self.observer)(Observation::Received(raw.clone()));
            self.pass(Incoming::Message(message, raw.clone())).await;
        }
        Ok(answered)
    }

    /// The JSON values in a text, which are several in a batch. `None` stands for noise.
    fn split(&self, text: &str) -> Result<Vec<Option<Raw>>, Error> {
        let text = text.trim_start_matches('\u{feff}').trim();
        // A banner without a line break ends up in front of the next message.
        let glued = || {
            let start = text.find("{\"").filter(|_| text.contains("\"jsonrpc\""))?;
            Raw::parse(&text[start..]).ok().inspect(|_| self.noise(&text[..start]))
        };
        let Some(raw) = Raw::parse(text).ok().or_else(glued) else {
            self.noise(text);
            return Ok(vec![None]);
        };
        json::measure(raw.text().as_bytes()).map_err(|why| Error::Unusable(format!("sent a message that {why}")))?;
        Ok(raw.elements().unwrap_or_else(|| vec![raw]).into_iter().map(Some).collect())
    }

    fn noise(&self, text: &str) {
        if !text.is_empty() {
            (self.observer)(Observation::Noise(shorten(text, 1 << 16)));
        }
    }
}

/// Such as one with `NaN` in it. Its caller would otherwise wait for ever.
fn id_of_broken_answer(text: &str) -> Option<u64> {
    static ANSWER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?-u)^\{("jsonrpc": ?"2\.0", ?)?"id": ?([0-9]+), ?("jsonrpc": ?"2\.0", ?)?"result""#)
    });
    ANSWER.captures(text)?[2].parse().ok()
}
