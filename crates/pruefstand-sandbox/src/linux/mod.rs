//! The sandbox on Linux.
//!
//! We start our own binary again. That copy enters new namespaces and becomes their first process,
//! the *init*: it builds the file system, starts programs under a seccomp filter, and is told by
//! the kernel of their file and network calls. It reports over one socket, and exits when that
//! socket closes. The kernel then kills everything inside, so nothing outlives us.

mod caller;
mod channel;
mod diagnosis;
mod filter;
mod init;
mod mounts;
mod netlink;
mod observer;
mod sockets;
mod tasks;
mod tripwire;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use pruefstand_core::{Check, Coverage, Observation, Observer};
use rustix::process::Pid;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, watch};

use self::channel::{Channel, Order, Report};
pub use self::diagnosis::diagnose;
pub use self::init::run_if_init;
use crate::network::{Network, Socket};
use crate::process::Life;
use crate::{Control, Error, Policy, Process, Program, Signal};

/// The init answers at once unless the machine is starved.
const PATIENCE: Duration = Duration::from_secs(30);
/// How often to look again whether traffic that a call set off has ended.
const SETTLE_ROUNDS: usize = 20;

pub struct Sandbox {
    channel: Arc<Channel>,
    replies: mpsc::UnboundedReceiver<Report>,
    connections: Arc<tokio::sync::Mutex<mpsc::UnboundedReceiver<Option<OwnedFd>>>>,
    life: watch::Sender<Life>,
    network: Network,
    observer: Observer,
}

impl Sandbox {
    pub async fn start(policy: &Policy, network: Network, observer: Observer) -> Result<Self, Error> {
        let channel = start_init(policy).await.map_err(|error| Error::Setup(error.to_string()))?;
        let (reply_sender, replies) = mpsc::unbounded_channel();
        let life = watch::Sender::new(Life { exit: None, over: true });
        let (connection_sender, connections) = mpsc::unbounded_channel();
        let listener = Listener {
            connections: connection_sender,
            replies: reply_sender,
            life: life.clone(),
            network: network.clone(),
            observer: observer.clone(),
        };
        let (reports, runtime) = (channel.clone(), tokio::runtime::Handle::current());
        std::thread::spawn(move || {
            let _runtime = runtime.enter();
            listener.listen(&reports);
        });
        let mut sandbox = Self { channel, replies, connections: Arc::new(connections.into()), life, network, observer };
        match sandbox.reply().await {
            Some(Report::Done) => Ok(sandbox),
            Some(Report::Unavailable(why)) => Err(Error::Unavailable(why)),
            Some(Report::Failed(why)) => Err(Error::Setup(why)),
            _ => Err(Error::Setup("its first process did not answer".to_owned())),
        }
    }

    /// Starts a program. What an earlier one wrote is still there; its processes are not.
    pub async fn spawn(&mut self, program: &Program) -> Result<Process, Error> {
        self.kill_all().await;
        let failed = |why: &dyn std::fmt::Display| Error::Spawn(format!("{}: {why}", program.command[0]));
        let order = || -> io::Result<Process> {
            let (their_stdin, stdin) = io::pipe()?;
            let (stdout, their_stdout) = io::pipe()?;
            let (stderr, their_stderr) = io::pipe()?;
            self.life.send_replace(Life::default());
            let theirs = [their_stdin.as_fd(), their_stdout.as_fd(), their_stderr.as_fd()];
            self.channel.send(&Order::Spawn(program.clone()), &theirs)?;
            Ok(Process {
                stdin: Box::new(pipe::Sender::from_owned_fd(stdin.into())?),
                stdout: Box::new(pipe::Receiver::from_owned_fd(stdout.into())?),
                stderr: Box::new(pipe::Receiver::from_owned_fd(stderr.into())?),
                control: self.control(),
            })
        };
        let process = order().map_err(|error| failed(&error))?;
        match self.reply().await {
            Some(Report::Done) => Ok(process),
            Some(Report::Failed(why)) => Err(failed(&why)),
            _ => Err(failed(&"the sandbox did not answer")),
        }
    }

    /// Makes a port inside reachable through a Unix socket, for as long as the sandbox lasts.
    pub fn expose(&self, port: u16, socket: &std::path::Path) -> io::Result<()> {
        let listener = tokio::net::UnixListener::bind(socket)?;
        let (channel, connections) = (self.channel.clone(), self.connections.clone());
        tokio::spawn(async move {
            while let Ok((mut outside, _)) = listener.accept().await {
                let mut connections = connections.lock().await;
                channel.send(&Order::Connect(port), &[])?;
                let Some(inside) = connections.recv().await.flatten().map(std::net::TcpStream::from) else { continue };
                inside.set_nonblocking(true).and_then(|()| inside.set_nodelay(true))?;
                let mut inside = tokio::net::TcpStream::from_std(inside)?;
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut outside, &mut inside).await });
            }
            Ok::<(), io::Error>(())
        });
        Ok(())
    }

    /// Waits briefly until the programs are idle and all that they did is reported, so that work
    /// done just after an answer is still tied to its call.
    pub async fn settle(&mut self) {
        for _ in 0..SETTLE_ROUNDS {
            let before = self.network.activity();
            _ = self.channel.send(&Order::Settle, &[]);
            if self.reply().await.is_none() {
                let lost = Coverage::failed(Check::Sandbox, "the observer stopped, so events are lost");
                return (self.observer)(Observation::Coverage(lost));
            }
            self.network.settle();
            if self.network.activity() == before {
                return;
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    /// Ends every process and reports what they had sent.
    pub async fn close(mut self) {
        self.kill_all().await;
        self.settle().await;
        self.network.drain().await;
    }

    async fn kill_all(&self) {
        let control = self.control();
        if !self.life.borrow().over {
            control.signal(Signal::Kill);
            control.ends_within(PATIENCE).await;
        }
    }

    fn control(&self) -> Control {
        let channel = self.channel.clone();
        let signal = move |signal| _ = channel.send(&Order::Signal(signal), &[]);
        Control { life: self.life.subscribe(), signal: Arc::new(signal) }
    }

    async fn reply(&mut self) -> Option<Report> {
        tokio::time::timeout(PATIENCE, self.replies.recv()).await.ok().flatten()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.channel.close();
        self.network.stop();
    }
}

async fn start_init(policy: &Policy) -> io::Result<Arc<Channel>> {
    let (ours, theirs) = Channel::pair()?;
    let mut command = tokio::process::Command::new("/proc/self/exe");
    command.arg0(init::NAME).env_clear().stdin(Stdio::piped()).stdout(theirs).stderr(Stdio::null());
    let mut child = command.spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(&serde_json::to_vec(policy)?).await?;
    }
    tokio::spawn(async move { child.wait().await });
    Ok(Arc::new(ours))
}

/// Hands each report of the init to whoever waits for it.
struct Listener {
    replies: mpsc::UnboundedSender<Report>,
    connections: mpsc::UnboundedSender<Option<OwnedFd>>,
    life: watch::Sender<Life>,
    network: Network,
    observer: Observer,
}

impl Listener {
    fn listen(&self, channel: &Channel) {
        let mut buffer = Channel::buffer();
        while let Ok(Some((report, fds))) = channel.receive(&mut buffer) {
            self.handle(report, fds.into_iter().next());
        }
        self.life.send_modify(|life| {
            life.exit.get_or_insert(("the end of its sandbox".to_owned(), false));
            life.over = true;
        });
    }

    fn handle(&self, report: Report, fd: Option<OwnedFd>) {
        use pruefstand_core::network::Transport::{Tcp, Udp};
        match report {
            Report::Seen(observation) => (self.observer)(*observation),
            Report::Dialled(address, transport) => self.network.dialled(address, transport),
            Report::StandIn(address, transport) => match (transport, fd) {
                (Tcp, Some(fd)) => self.network.serve(address, Socket::Stream(fd.into())),
                (Udp, Some(fd)) => self.network.serve(address, Socket::Datagram(fd.into())),
                (_, None) => self.network.lost("we ran out of file descriptors"),
            },
            Report::Exited(how, success) => self.life.send_modify(|life| {
                life.exit.get_or_insert((how, success));
            }),
            Report::Connection => _ = self.connections.send(fd),
            Report::Over => self.life.send_modify(|life| life.over = true),
            reply => _ = self.replies.send(reply),
        }
    }
}

fn kernel_signal(signal: Signal) -> rustix::process::Signal {
    match signal {
        Signal::Terminate => rustix::process::Signal::TERM,
        Signal::Kill => rustix::process::Signal::KILL,
    }
}

/// Says whether the signal was sent.
pub(crate) fn signal_group(group: Option<u32>, signal: Signal) -> bool {
    let group = group.and_then(|id| Pid::from_raw(id as i32));
    group.is_some_and(|group| rustix::process::kill_process_group(group, kernel_signal(signal)).is_ok())
}
