//! Makes every IP address local to the sandbox, so that the stand-in can listen on any of them.
//! The namespace has no device but loopback, so no packet can leave.

use std::io;
use std::os::fd::OwnedFd;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use crate::scenery::OWN_ADDRESS;

const LOOPBACK: [u8; 4] = 1u32.to_ne_bytes();

pub fn claim_every_address() -> io::Result<()> {
    let socket = rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    let up = (libc::IFF_UP as u32).to_ne_bytes();
    request(&socket, libc::RTM_NEWLINK, &[[0; 4], LOOPBACK, up, up].concat())?;
    // Resolvers skip a family in which the machine has no address besides loopback.
    let address = [[libc::AF_INET as u8, 32, 0, libc::RT_SCOPE_UNIVERSE], LOOPBACK].concat();
    request(&socket, libc::RTM_NEWADDR, &[address, attribute(libc::IFA_LOCAL, OWN_ADDRESS.octets())].concat())?;
    request(&socket, libc::RTM_NEWROUTE, &local_default_route(libc::AF_INET))?;
    // A kernel without IPv6 refuses this, and its programs cannot dial such an address either.
    _ = request(&socket, libc::RTM_NEWROUTE, &local_default_route(libc::AF_INET6));
    Ok(())
}

/// `ip route add local default dev lo`
fn local_default_route(family: i32) -> Vec<u8> {
    let route = [family as u8, 0, 0, 0, libc::RT_TABLE_LOCAL, libc::RTPROT_BOOT, libc::RT_SCOPE_HOST, libc::RTN_LOCAL];
    [&route[..], &[0; 4], &attribute(libc::RTA_OIF, LOOPBACK)].concat()
}

fn attribute(kind: u16, value: [u8; 4]) -> Vec<u8> {
    [&8u16.to_ne_bytes()[..], &kind.to_ne_bytes(), &value].concat()
}

fn request(socket: &OwnedFd, kind: u16, body: &[u8]) -> io::Result<()> {
    const HEADER: usize = size_of::<libc::nlmsghdr>();
    let length = ((HEADER + body.len()) as u32).to_ne_bytes();
    let flags = ((libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16).to_ne_bytes();
    rustix::net::send(socket, &[&length[..], &kind.to_ne_bytes(), &flags, &[0; 8], body].concat(), SendFlags::empty())?;
    let mut answer = [0; 256];
    rustix::net::recv(socket, &mut answer, RecvFlags::empty())?;
    match answer[HEADER..].first_chunk().map_or(0, |code| i32::from_ne_bytes(*code)) {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(-code)),
    }
}
