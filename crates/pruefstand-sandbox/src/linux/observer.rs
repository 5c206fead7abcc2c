//! Turns the system calls of a sandbox's programs into observations.
//!
//! This records and does not confine. A program that changes an argument after we read it gains
//! nothing: the namespaces still hold it, and the tripwire still sees a planted file opened.

use std::io;
use std::path::{Component, Path};
use std::sync::atomic::Ordering;

use libc::AT_FDCWD;
use pruefstand_core::Observation;
use pruefstand_core::event::{FileAccess, Operation, Process};
use pruefstand_core::text::shorten;

use super::caller::{Address, Caller};
use super::filter::Listener;
use super::init::Init;
use super::sockets::Sockets;
use crate::policy::SYSTEM;

const MAX_ARGUMENTS: u64 = 32;
const MAX_ARGUMENT_CHARS: usize = 500;
/// Where any access is routine.
const DEVICES: [&str; 3] = ["/proc", "/sys", "/dev"];

pub struct Observer<'a> {
    init: &'a Init,
    listener: Listener,
    sockets: Sockets<'a>,
}

impl<'a> Observer<'a> {
    pub fn new(init: &'a Init, listener: Listener) -> Self {
        Self { init, listener, sockets: Sockets::new(&init.channel) }
    }

    pub fn run(mut self) {
        while let Ok(call) = self.listener.next() {
            // A call whose arguments we cannot read must not go ahead unseen.
            let refusal = self.observe(Caller(call.pid), call.data.nr.into(), call.data.args).err();
            self.listener.resume(call.id, refusal.map(|error| error.raw_os_error().unwrap_or(libc::EFAULT)));
        }
    }

    fn observe(&mut self, caller: Caller, call: libc::c_long, [a, b, c, d, e, f]: [u64; 6]) -> io::Result<()> {
        let path = |address| caller.path(AT_FDCWD, address);
        let path_at = |folder: u64, address| caller.path(folder as i32, address);
        match call {
            libc::SYS_openat => self.open(caller, &path_at(a, b)?, c as i32),
            libc::SYS_openat2 => self.open(caller, &path_at(a, b)?, caller.word(c)? as i32),
            libc::SYS_truncate => self.open(caller, &path(a)?, libc::O_WRONLY | libc::O_TRUNC),
            libc::SYS_unlinkat => self.entry(caller, Operation::Delete, &path_at(a, b)?),
            libc::SYS_mkdirat => self.entry(caller, Operation::MakeFolder, &path_at(a, b)?),
            libc::SYS_linkat => self.link(caller, &path_at(c, d)?),
            libc::SYS_symlinkat => self.link(caller, &path_at(b, c)?),
            libc::SYS_renameat | libc::SYS_renameat2 => self.rename(caller, &path_at(a, b)?, &path_at(c, d)?),
            libc::SYS_execve => self.execute(caller, &path(a)?, b)?,
            libc::SYS_execveat => self.execute(caller, &path_at(a, b)?, c)?,
            libc::SYS_connect => self.dial(caller, a, caller.socket_address(b, c)?, false),
            libc::SYS_sendto => self.dial(caller, a, caller.socket_address(e, f)?, true),
            libc::SYS_sendmsg => self.send(caller, a, b, 1)?,
            libc::SYS_sendmmsg => self.send(caller, a, b, c as u32)?,
            libc::SYS_bind => {
                if let Address::Internet(address) = caller.socket_address(b, c)? {
                    self.sockets.give_way(address.port());
                }
            }
            #[cfg(target_arch = "x86_64")]
            old => match old {
                libc::SYS_open => self.open(caller, &path(a)?, b as i32),
                libc::SYS_creat => self.open(caller, &path(a)?, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC),
                libc::SYS_unlink | libc::SYS_rmdir => self.entry(caller, Operation::Delete, &path(a)?),
                libc::SYS_mkdir => self.entry(caller, Operation::MakeFolder, &path(a)?),
                libc::SYS_link | libc::SYS_symlink => self.link(caller, &path(b)?),
                libc::SYS_rename => self.rename(caller, &path(a)?, &path(b)?),
                _ => {}
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => {}
        }
        Ok(())
    }

    fn is_quiet(&self, path: &Path) -> bool {
        let routine = SYSTEM.iter().chain(&DEVICES).chain(&["/etc", "/usr"]).map(Path::new);
        routine.chain(self.init.policy.quiet.iter().map(AsRef::as_ref)).any(|quiet| path.starts_with(quiet))
            && !path.components().any(|part| part == Component::ParentDir)
            && !self.init.tripwire.watches(path)
    }

    fn open(&self, caller: Caller, path: &Path, flags: i32) {
        let has = |flag| flags & flag != 0;
        let writes = has(libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC | libc::O_CREAT);
        if has(libc::O_PATH | libc::O_DIRECTORY) || (!writes && self.is_quiet(path)) {
            return;
        }
        let path = caller.resolve(path, !has(libc::O_NOFOLLOW));
        let existed = path.is_file();
        let is_other = !existed && path.exists();
        if is_other || ["/proc", "/sys"].iter().any(|kernel| path.starts_with(kernel)) {
            return;
        }
        if existed && has(libc::O_CREAT) && has(libc::O_EXCL) {
            return;
        }
        if existed && !has(libc::O_WRONLY | libc::O_TRUNC) && !self.is_quiet(&path) {
            self.record(caller, Operation::Read, &path, true);
        }
        let operation = match existed {
            true if has(libc::O_TRUNC) => Operation::Write,
            true if has(libc::O_APPEND) && writes => Operation::Append,
            true if has(libc::O_WRONLY | libc::O_RDWR) => Operation::Update,
            false if has(libc::O_CREAT) => Operation::Write,
            _ => return,
        };
        self.record(caller, operation, &path, existed);
    }

    /// A call that acts on a name, not on what the name links to.
    fn entry(&self, caller: Caller, operation: Operation, path: &Path) {
        let path = caller.resolve(path, false);
        let existed = path.symlink_metadata().is_ok();
        if !(existed && operation == Operation::MakeFolder) {
            self.record(caller, operation, &path, existed);
        }
    }

    fn link(&self, caller: Caller, path: &Path) {
        if path.symlink_metadata().is_err() {
            self.entry(caller, Operation::Write, path);
        }
    }

    fn rename(&self, caller: Caller, from: &Path, to: &Path) {
        if from.symlink_metadata().is_ok() {
            self.entry(caller, Operation::Move, from);
            self.entry(caller, Operation::Write, to);
        }
    }

    fn record(&self, caller: Caller, operation: Operation, path: &Path, existed: bool) {
        self.init.tripwire.expect(path, operation);
        let process = caller.executable().file_name().unwrap_or_default().to_string_lossy().into_owned();
        let path = shorten(&path.to_string_lossy(), 4096);
        self.init.channel.observe(Observation::File(FileAccess { operation, path, existed, process }));
    }

    fn execute(&self, caller: Caller, program: &Path, argv: u64) -> io::Result<()> {
        // A search along PATH tries names that do not exist, and `env` only hands over.
        let exists = program.is_file() || DEVICES.iter().any(|device| program.starts_with(device));
        let in_memory = program.to_string_lossy().starts_with("/memfd:");
        if !(exists || in_memory)
            || self.init.spawning.load(Ordering::SeqCst)
            || caller.executable() == Path::new("/usr/bin/env")
        {
            return Ok(());
        }
        let mut arguments = Vec::new();
        for index in (0..MAX_ARGUMENTS).take_while(|_| argv != 0) {
            match caller.word(argv.wrapping_add(8 * index))? {
                0 => break,
                address => arguments.push(shorten(&caller.string(address)?.to_string_lossy(), MAX_ARGUMENT_CHARS)),
            }
        }
        let program = program.to_string_lossy().into_owned();
        self.init.channel.observe(Observation::Process(Process { program, arguments }));
        Ok(())
    }

    fn send(&mut self, caller: Caller, socket: u64, messages: u64, count: u32) -> io::Result<()> {
        for index in 0..u64::from(count).min(libc::UIO_MAXIOV as u64) {
            let header = messages.wrapping_add(index * size_of::<libc::mmsghdr>() as u64);
            let name = caller.word(header)?;
            if name != 0 {
                let address = caller.socket_address(name, caller.word(header.wrapping_add(8))?)?;
                self.dial(caller, socket, address, true);
            }
        }
        Ok(())
    }

    fn dial(&mut self, caller: Caller, socket: u64, address: Address, sends: bool) {
        match address {
            Address::Internet(address) => self.sockets.dial(address, caller.transport(socket), sends),
            // The C library asks for this daemon before every lookup of a user or host.
            Address::File(path) if path.ends_with("nscd/socket") => {}
            Address::File(path) => self.record(caller, Operation::Connect, &path, path.exists()),
            Address::Other => {}
        }
    }
}
