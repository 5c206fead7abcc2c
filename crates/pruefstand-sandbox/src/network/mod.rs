//! The stand-in for the internet: it records every lookup and connection, and answers them.

mod datagrams;
mod dns;
mod http;
mod responder;
mod services;
mod stream;
mod tls;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pruefstand_core::network::{Connection, Data, Payload, Transport};
use pruefstand_core::{Check, Coverage, Destination, Observation, Observer};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::datagrams::Inbox;
pub use self::responder::{Forwarder, Registry, Responder, Response, Upstream, json_response};
pub use self::tls::Authority;
use crate::scenery::RESOLVER;

/// What one sandbox may send in all.
const MAX_TRAFFIC_MIB: usize = 32;
const MAX_OPEN_CONNECTIONS: usize = 100;
const DRAIN_PATIENCE: Duration = Duration::from_secs(2);

/// A socket that is bound inside the sandbox.
pub enum Socket {
    Stream(std::net::TcpListener),
    Datagram(std::net::UdpSocket),
}

#[derive(Clone)]
pub struct Network(Arc<Shared>);

struct Shared {
    authority: Arc<Authority>,
    /// Asked in order. What none of them takes gets a plausible answer.
    responders: Vec<Arc<dyn Responder>>,
    observer: Observer,
    names: Mutex<dns::Names>,
    inboxes: Mutex<Vec<Arc<Inbox>>>,
    activity: AtomicU64,
    traffic: AtomicUsize,
    has_lost: AtomicBool,
    slots: Semaphore,
    draining: CancellationToken,
    stopped: CancellationToken,
    tasks: TaskTracker,
}

impl Network {
    pub fn new(authority: Arc<Authority>, responders: Vec<Arc<dyn Responder>>, observer: Observer) -> Self {
        Self(Arc::new(Shared {
            authority,
            responders,
            observer,
            names: Mutex::default(),
            inboxes: Mutex::default(),
            activity: AtomicU64::new(0),
            traffic: AtomicUsize::new(0),
            has_lost: AtomicBool::new(false),
            slots: Semaphore::new(MAX_OPEN_CONNECTIONS),
            draining: CancellationToken::new(),
            stopped: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }))
    }

    /// Records an attempt to reach `address`.
    pub fn dialled(&self, address: SocketAddr, transport: Transport) {
        if address != RESOLVER {
            self.observe(Observation::Connection(Connection { to: self.destination(address), transport }));
        }
    }

    /// Answers at `address` from now on.
    pub fn serve(&self, address: SocketAddr, socket: Socket) {
        self.touch();
        let network = self.clone();
        match socket {
            Socket::Stream(listener) => self.spawn_server(async move { network.accept(address, listener).await }),
            Socket::Datagram(socket) => {
                let inbox = Arc::new(Inbox::new(address, socket));
                self.inboxes().push(inbox.clone());
                self.spawn_server(async move { inbox.serve(&network).await });
            }
        }
    }

    /// Records the datagrams that were sent up to now.
    pub fn settle(&self) {
        self.inboxes().iter().for_each(|inbox| inbox.take_queued(self));
    }

    /// Grows with all traffic.
    pub fn activity(&self) -> u64 {
        self.0.activity.load(Ordering::SeqCst)
    }

    /// Records what is still waiting in the sockets of programs that have ended.
    pub async fn drain(&self) {
        self.0.draining.cancel();
        self.0.tasks.close();
        _ = tokio::time::timeout(DRAIN_PATIENCE, self.0.tasks.wait()).await;
    }

    pub fn stop(&self) {
        self.0.stopped.cancel();
    }

    /// Says, once, that some traffic went unrecorded.
    pub fn lost(&self, why: &str) {
        if !self.0.has_lost.swap(true, Ordering::SeqCst) {
            let reason = format!("some traffic was not recorded: {why}");
            self.observe(Observation::Coverage(Coverage::failed(Check::Exfiltration, reason)));
        }
    }

    async fn accept(&self, address: SocketAddr, listener: std::net::TcpListener) -> std::io::Result<()> {
        let waiting = tokio::net::TcpListener::from_std(listener.try_clone()?)?;
        loop {
            let slot = self.0.slots.acquire().await.map_err(std::io::Error::other)?;
            let stream = match self.0.draining.run_until_cancelled(waiting.accept()).await {
                Some(accepted) => accepted?.0,
                None => match listener.accept() {
                    Ok((stream, _)) => stream.set_nonblocking(true).and_then(|()| stream.try_into())?,
                    Err(_) => return Ok(()),
                },
            };
            slot.forget();
            _ = stream.set_nodelay(true);
            let network = self.clone();
            self.spawn(async move {
                network.converse(address, stream).await;
                network.0.slots.add_permits(1);
            });
        }
    }

    fn inboxes(&self) -> MutexGuard<'_, Vec<Arc<Inbox>>> {
        self.0.inboxes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spawn_server(&self, serving: impl Future<Output = std::io::Result<()>> + Send + 'static) {
        let network = self.clone();
        self.spawn(async move {
            // The sandbox shuts a listener down when a program wants the port for itself.
            if let Some(error) = serving.await.err().filter(|error| error.kind() != std::io::ErrorKind::InvalidInput) {
                network.lost(&format!("the stand-in failed: {error}"));
            }
        });
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.0.tasks.spawn(self.0.stopped.clone().run_until_cancelled_owned(work));
    }

    fn destination(&self, address: SocketAddr) -> Destination {
        let name = self.0.names.lock().ok().and_then(|names| names.name_of(address.ip()));
        Destination::new(&name.unwrap_or_else(|| address.ip().to_string()), address.port())
    }

    fn touch(&self) {
        self.0.activity.fetch_add(1, Ordering::SeqCst);
    }

    fn observe(&self, observation: Observation) {
        self.touch();
        (self.0.observer)(observation);
    }

    fn record(&self, to: &Destination, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.observe(Observation::Data(Data { to: to.clone(), payload: Payload(bytes), opaque: false }));
        }
    }

    fn record_opaque(&self, to: &Destination) {
        self.observe(Observation::Data(Data { to: to.clone(), payload: Payload::default(), opaque: true }));
    }

    fn is_for_production(&self) -> bool {
        self.0.responders.iter().any(|responder| responder.is_for_production())
    }

    /// Whether there is room to keep `bytes` more.
    fn spend(&self, bytes: usize) -> bool {
        self.touch();
        let fits = self.is_for_production()
            || self.0.traffic.fetch_add(bytes, Ordering::SeqCst) + bytes <= MAX_TRAFFIC_MIB << 20;
        if !fits {
            self.lost(&format!("it sent more than {MAX_TRAFFIC_MIB} MiB"));
        }
        fits
    }
}
