//! Reads the arguments of a system call out of the thread that waits in it.

use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use pruefstand_core::network::Transport;

const PAGE: u64 = 4096;
/// The kernel's own limit on links in one path.
const MAX_LINKS: usize = 40;

#[derive(Clone, Copy)]
pub struct Caller(pub u32);

pub enum Address {
    Internet(SocketAddr),
    File(PathBuf),
    Other,
}

impl Caller {
    #[allow(unsafe_code)]
    pub fn read(self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
        // SAFETY: `local` covers exactly `buffer`. The kernel checks `remote`.
        let read = unsafe { libc::process_vm_readv(self.0 as i32, &local, 1, &remote, 1, 0) };
        if read == buffer.len() as isize { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    pub fn word(self, address: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes)?;
        Ok(u64::from_ne_bytes(bytes))
    }

    /// Up to a page of a C string, which is also the kernel's limit for a path.
    pub fn string(self, address: u64) -> io::Result<OsString> {
        let mut text = Vec::new();
        let mut buffer = [0; 256];
        while (text.len() as u64) < PAGE {
            let at = address.wrapping_add(text.len() as u64);
            let chunk = &mut buffer[..(PAGE - at % PAGE).min(256) as usize];
            self.read(at, chunk)?;
            let end = chunk.iter().position(|byte| *byte == 0);
            text.extend(&chunk[..end.unwrap_or(chunk.len())]);
            if end.is_some() {
                break;
            }
        }
        Ok(OsString::from_vec(text))
    }

    /// An absolute path, from a name that is relative to the folder behind a descriptor.
    pub fn path(self, folder: i32, address: u64) -> io::Result<PathBuf> {
        self.absolute(folder, self.string(address)?.into())
    }

    fn absolute(self, folder: i32, name: PathBuf) -> io::Result<PathBuf> {
        match folder {
            _ if name.is_absolute() => Ok(name),
            libc::AT_FDCWD => Ok(fs::read_link(format!("/proc/{}/cwd", self.0))?.join(name)),
            _ => match fs::read_link(format!("/proc/{}/fd/{folder}", self.0)) {
                Ok(folder) => Ok(folder.join(name)),
                Err(_) => Err(io::Error::from_raw_os_error(libc::EBADF)),
            },
        }
    }

    /// Resolves links as the caller would, also where the file does not exist yet.
    pub fn resolve(self, path: &Path, follow_last: bool) -> PathBuf {
        let parts =
            |path: &Path| -> Vec<PathBuf> { path.components().rev().map(|part| part.as_os_str().into()).collect() };
        let (mut resolved, mut rest, mut links) = (PathBuf::new(), parts(path), 0);
        while let Some(part) = rest.pop() {
            match part.components().next() {
                Some(Component::ParentDir) => _ = resolved.pop(),
                Some(Component::CurDir) => {}
                _ if resolved == Path::new("/proc") && part.to_string_lossy().ends_with("self") => {
                    resolved.push(self.0.to_string());
                }
                _ => {
                    resolved.push(part);
                    let follow = links < MAX_LINKS && (follow_last || !rest.is_empty());
                    if let Some(target) = follow.then(|| fs::read_link(&resolved).ok()).flatten() {
                        resolved.pop();
                        rest.extend(parts(&target));
                        links += 1;
                    }
                }
            }
        }
        resolved
    }

    pub fn executable(self) -> PathBuf {
        fs::read_link(format!("/proc/{}/exe", self.0)).unwrap_or_default()
    }

    pub fn socket_address(self, address: u64, length: u64) -> io::Result<Address> {
        let mut bytes = [0; size_of::<libc::sockaddr_un>() + 1];
        self.read(address, &mut bytes[..(length as u32 as usize).min(size_of::<libc::sockaddr_un>())])?;
        let port = u16::from_be_bytes([bytes[2], bytes[3]]);
        let internet = |ip: IpAddr| Address::Internet(SocketAddr::new(ip.to_canonical(), port));
        Ok(match i32::from(u16::from_ne_bytes([bytes[0], bytes[1]])) {
            libc::AF_INET => internet(std::array::from_fn::<u8, 4, _>(|at| bytes[4 + at]).into()),
            libc::AF_INET6 => internet(std::array::from_fn::<u8, 16, _>(|at| bytes[8 + at]).into()),
            libc::AF_UNIX if bytes[2] != 0 => {
                let name = bytes[2..].iter().copied().take_while(|byte| *byte != 0).collect();
                Address::File(self.absolute(libc::AT_FDCWD, OsString::from_vec(name).into())?)
            }
            _ => Address::Other,
        })
    }

    pub fn transport(self, socket: u64) -> Transport {
        let mut name = [0; 32];
        _ = rustix::fs::getxattr(format!("/proc/{}/fd/{}", self.0, socket as i32), "system.sockprotoname", &mut name);
        if name.starts_with(b"UDP") { Transport::Udp } else { Transport::Tcp }
    }
}
