//! Takes in UDP. Its sender waits for nothing, so a datagram can still be queued when the call has ended.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::{Mutex, PoisonError};

use pruefstand_core::network::Transport;
use tokio::io::Interest;

use super::{Network, dns};

/// More than a socket's queue holds, so only a sender that never pauses reaches it.
const MAX_QUEUED: usize = 1024;

pub struct Inbox {
    address: SocketAddr,
    socket: UdpSocket,
    /// Held until a datagram is recorded, so an empty queue means that all are.
    buffer: Mutex<Vec<u8>>,
}

impl Inbox {
    pub fn new(address: SocketAddr, socket: UdpSocket) -> Self {
        Self { address, socket, buffer: Mutex::new(vec![0; 1 << 16]) }
    }

    pub async fn serve(&self, network: &Network) -> io::Result<()> {
        let waiting = tokio::net::UdpSocket::from_std(self.socket.try_clone()?)?;
        let next = || waiting.async_io(Interest::READABLE, || self.take_one(network));
        while let Some(taken) = network.0.draining.run_until_cancelled(next()).await {
            taken?;
        }
        self.take_queued(network);
        Ok(())
    }

    pub fn take_queued(&self, network: &Network) {
        _ = (0..MAX_QUEUED).try_for_each(|_| self.take_one(network));
    }

    fn take_one(&self, network: &Network) -> io::Result<()> {
        let mut buffer = self.buffer.lock().unwrap_or_else(PoisonError::into_inner);
        let (length, sender) = self.socket.recv_from(&mut buffer)?;
        let bytes = &buffer[..length];
        network.dialled(self.address, Transport::Udp);
        match (self.address.port() == 53).then(|| dns::answer(network, bytes)).flatten() {
            Some(answer) => _ = self.socket.send_to(&answer, sender),
            None if network.spend(length) => network.record(&network.destination(self.address), bytes.to_vec()),
            None => {}
        }
        Ok(())
    }
}
