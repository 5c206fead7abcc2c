//! Python and Node processes that stay up between calls.

use std::collections::{BTreeMap, HashMap};
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pruefstand_core::json::Raw;
use pruefstand_sandbox::Group;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::{Semaphore, oneshot};

use crate::files::Language;
use crate::lock;

/// By request. `None` once the process has ended.
type Waiting = Arc<Mutex<Option<HashMap<u64, oneshot::Sender<Value>>>>>;

struct Worker {
    _child: (Group, Child),
    input: tokio::sync::Mutex<ChildStdin>,
    waiting: Waiting,
}

pub struct Pool {
    language: Language,
    program: String,
    variables: BTreeMap<String, String>,
    slots: Semaphore,
    /// Node takes many calls at once, so its one worker stays in here while it works.
    idle: Mutex<Vec<Arc<Worker>>>,
    last_id: AtomicU64,
}

/// A command for the user's own code. Ctrl-C does not reach it, so that it cannot pass for the code's own failure.
pub fn command(program: &str, variables: &BTreeMap<String, String>) -> Command {
    let mut command = Command::new(program);
    command.envs(variables).kill_on_drop(true);
    #[cfg(unix)]
    command.process_group(0);
    command
}

impl Pool {
    pub fn new(language: Language, program: String, variables: BTreeMap<String, String>, size: usize) -> Self {
        let slots = Semaphore::new(if language == Language::Python { size } else { Semaphore::MAX_PERMITS });
        Self { language, program, variables, slots, idle: Mutex::default(), last_id: AtomicU64::new(0) }
    }

    pub async fn call(&self, mut request: Value, patience: Duration) -> Result<Value, String> {
        let _slot = self.slots.acquire().await;
        let (worker, id) = (self.take()?, self.last_id.fetch_add(1, Ordering::Relaxed));
        request["id"] = id.into();
        let (sender, answer) = oneshot::channel();
        lock(&worker.waiting).as_mut().map(|waiting| waiting.insert(id, sender));
        let exchange = async {
            _ = worker.input.lock().await.write_all(format!("{request}\n").as_bytes()).await;
            answer.await.map_err(|_| format!("{} ended in the middle of the call", self.program))
        };
        let Ok(answer) = tokio::time::timeout(patience, exchange).await else {
            lock(&self.idle).retain(|other| !Arc::ptr_eq(other, &worker));
            return Err(format!("it did not return within {} s", patience.as_secs_f32()));
        };
        let mut answer = answer?;
        if self.language == Language::Python {
            lock(&self.idle).push(worker);
        }
        match answer["error"].take() {
            Value::String(error) => Err(error),
            _ => Ok(answer["result"].take()),
        }
    }

    fn take(&self) -> Result<Arc<Worker>, String> {
        let mut idle = lock(&self.idle);
        idle.retain(|worker| lock(&worker.waiting).is_some());
        let worker = idle.pop().map_or_else(|| self.start().map(Arc::new), Ok)?;
        idle.extend((self.language == Language::JavaScript).then(|| worker.clone()));
        Ok(worker)
    }

    fn start(&self) -> Result<Worker, String> {
        let arguments = match self.language {
            Language::Python => ["-B", "-c", include_str!("worker.py")],
            Language::JavaScript => ["--input-type=module", "-e", include_str!("worker.mjs")],
        };
        let started = command(&self.program, &self.variables)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut child = started.map_err(|error| format!("cannot start {}: {error}", self.program))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or("it has no pipes")?;
        let waiting: Waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        let own = waiting.clone();
        tokio::spawn(async move {
            let mut lines = BufReader::new(output).split(b'\n');
            while let Ok(Some(line)) = lines.next_segment().await {
                let Ok(answer) = Raw::parse(&String::from_utf8_lossy(&line)).map(|raw| raw.value()) else { continue };
                let sender = answer["id"].as_u64().and_then(|id| lock(&own).as_mut()?.remove(&id));
                sender.map(|sender| sender.send(answer));
            }
            lock(&own).take();
        });
        Ok(Worker { _child: (Group::of(&child), child), input: input.into(), waiting })
    }
}
