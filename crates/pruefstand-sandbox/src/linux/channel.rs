//! The socket between us and a sandbox's init.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, OwnedFd};

use pruefstand_core::network::Transport;
use pruefstand_core::{Check, Coverage, Observation};
use rustix::io::retry_on_intr;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, Shutdown, SocketFlags, SocketType,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Program, Signal};

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Comes with standard input, output and error. Answered with `Done` or `Failed`.
    Spawn(Program),
    Signal(Signal),
    /// Answered with `Done`.
    Settle,
    /// Answered with `Connection`.
    Connect(u16),
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Done,
    Failed(String),
    Unavailable(String),
    Seen(Box<Observation>),
    Dialled(SocketAddr, Transport),
    /// Comes with a socket that is bound to this address inside.
    StandIn(SocketAddr, Transport),
    /// Comes with a socket that is connected to the port inside, unless nothing listens there.
    Connection,
    Exited(String, bool),
    Over,
}

/// Each message is one packet, so threads can share the socket without a lock.
pub struct Channel(pub OwnedFd);

const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(3));

impl Channel {
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) =
            rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        Ok((Self(ours), theirs))
    }

    /// Large enough for any packet that the kernel sends by default.
    pub fn buffer() -> Vec<u8> {
        vec![0; 256 << 10]
    }

    pub fn send(&self, message: &impl Serialize, fds: &[BorrowedFd]) -> io::Result<()> {
        let bytes = serde_json::to_vec(message)?;
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !fds.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(fds));
        }
        retry_on_intr(|| rustix::net::sendmsg(&self.0, &[IoSlice::new(&bytes)], &mut control, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    /// `None` once the other side is gone.
    pub fn receive<T: DeserializeOwned>(&self, buffer: &mut [u8]) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = retry_on_intr(|| {
            rustix::net::recvmsg(&self.0, &mut [IoSliceMut::new(buffer)], &mut control, RecvFlags::CMSG_CLOEXEC)
        })?;
        let mut fds = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                fds.extend(rights);
            }
        }
        if received.bytes == 0 {
            return Ok(None);
        }
        Ok(Some((serde_json::from_slice(&buffer[..received.bytes])?, fds)))
    }

    pub fn close(&self) {
        _ = rustix::net::shutdown(&self.0, Shutdown::Both);
    }

    /// For the init. What cannot be reported must not happen, so a failure ends the sandbox.
    pub fn report(&self, report: &Report, fds: &[BorrowedFd]) {
        if self.send(report, fds).is_err() {
            std::process::exit(1);
        }
    }

    pub fn observe(&self, observation: Observation) {
        self.report(&Report::Seen(Box::new(observation)), &[]);
    }

    pub fn fail_coverage(&self, reason: String) {
        self.observe(Observation::Coverage(Coverage::failed(Check::Sandbox, reason)));
    }
}
