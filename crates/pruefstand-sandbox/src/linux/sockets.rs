//! Opens a stand-in socket at whatever address a program is about to reach.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};

use pruefstand_core::Observation;
use pruefstand_core::network::Transport;
use rustix::io::Errno;
use rustix::net::{AddressFamily, Shutdown, SocketFlags, SocketType, sockopt};

use super::channel::{Channel, Report};
use crate::scenery::OWN_ADDRESS;

const MAX_SOCKETS: usize = 200;

pub struct Sockets<'a> {
    channel: &'a Channel,
    open: HashMap<(SocketAddr, Transport), OwnedFd>,
    overflowed: bool,
}

impl<'a> Sockets<'a> {
    pub fn new(channel: &'a Channel) -> Self {
        Self { channel, open: HashMap::new(), overflowed: false }
    }

    /// `sends` is false for `connect`, which on a UDP socket only asks for a route.
    pub fn dial(&mut self, mut address: SocketAddr, transport: Transport, sends: bool) {
        if address.port() == 0 {
            return;
        }
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        let key = (address, transport);
        if !self.open.contains_key(&key) {
            if self.is_own(address, transport) {
                return;
            }
            self.stand_in(address, transport);
        }
        // A datagram is recorded when it arrives, unless nothing is there to take it.
        let arrives = self.open.contains_key(&key) && !address.ip().is_multicast();
        if transport == Transport::Tcp || (sends && !arrives) {
            self.channel.report(&Report::Dialled(address, transport), &[]);
        }
    }

    /// Whether a program in the sandbox has this local port. `localhost` means both families.
    fn is_own(&self, address: SocketAddr, transport: Transport) -> bool {
        let local = [address.ip(), Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        (address.ip().is_loopback() || address.ip() == OWN_ADDRESS)
            && local.into_iter().map(|ip| SocketAddr::new(ip, address.port())).any(|address| {
                !self.open.contains_key(&(address, transport))
                    && bind(address, transport).err() == Some(Errno::ADDRINUSE)
            })
    }

    fn stand_in(&mut self, address: SocketAddr, transport: Transport) {
        if self.open.len() >= MAX_SOCKETS {
            if !std::mem::replace(&mut self.overflowed, true) {
                self.channel.fail_coverage(format!("it dialled more than {MAX_SOCKETS} addresses"));
            }
        } else if let Ok(socket) = bind(address, transport) {
            if transport == Transport::Tcp {
                _ = rustix::net::listen(&socket, 1024);
            }
            self.channel.report(&Report::StandIn(address, transport), &[socket.as_fd()]);
            self.open.insert((address, transport), socket);
        }
    }

    /// Frees a port that a program asked about before it started a listener of its own there.
    pub fn give_way(&mut self, port: u16) {
        if port == 0 {
            return;
        }
        self.channel.observe(Observation::Listen(port));
        self.open.retain(|(address, transport), socket| {
            let in_the_way = address.port() == port && address.ip().is_loopback() && *transport == Transport::Tcp;
            !in_the_way || rustix::net::shutdown(&*socket, Shutdown::Both).is_err()
        });
    }
}

fn bind(address: SocketAddr, transport: Transport) -> Result<OwnedFd, Errno> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let kind = if transport == Transport::Tcp { SocketType::STREAM } else { SocketType::DGRAM };
    let socket = rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?;
    // For TCP this still fails beside a listener. For UDP it would share the port.
    sockopt::set_socket_reuseaddr(&socket, transport == Transport::Tcp)?;
    sockopt::set_ip_freebind(&socket, true)?;
    rustix::net::bind(&socket, &address)?;
    Ok(socket)
}
