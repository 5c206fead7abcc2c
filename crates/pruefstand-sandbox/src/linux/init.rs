//! The first process of a sandbox.

use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Resource, Rlimit, WaitOptions};
use rustix::thread::UnshareFlags;

use super::channel::{Channel, Order, Report};
use super::observer::Observer;
use super::tripwire::Tripwire;
use super::{filter, kernel_signal, mounts, netlink, tasks};
use crate::scenery::USER_ID;
use crate::{Limits, Policy, Program};

/// The name under which our binary acts as an init.
pub const NAME: &str = "sandbox-init";

/// What the threads of the init share.
pub struct Init {
    pub channel: Channel,
    pub policy: Policy,
    pub tripwire: Tripwire,
    /// Set while the program itself starts, which is none of its own doing.
    pub spawning: AtomicBool,
}

/// Call this first in `main`, before any thread starts. In a sandbox's init it never returns.
pub fn run_if_init() {
    if std::env::args_os().next().is_none_or(|name| name != NAME) {
        return;
    }
    if let Ok(socket) = io::stdout().as_fd().try_clone_to_owned() {
        let channel = Channel(socket);
        let failure = match enter_namespaces() {
            Ok(()) => serve(&channel).err().map(|error| Report::Failed(error.to_string())),
            Err(error) => Some(Report::Unavailable(error.to_string())),
        };
        if let Some(failure) = failure {
            _ = io::copy(&mut io::stdin(), &mut io::sink());
            channel.report(&failure, &[]);
        }
    }
    std::process::exit(0);
}

/// Adds what was being done to an error.
pub fn doing<T>(what: impl std::fmt::Display, result: Result<T, impl Into<io::Error>>) -> io::Result<T> {
    result.map_err(|error| io::Error::other(format!("{what}: {}", error.into())))
}

/// Returns in the first process of the new namespaces.
#[allow(unsafe_code)]
fn enter_namespaces() -> io::Result<()> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    rustix::process::setsid()?; // Leaves the operator's terminal.
    let flags = UnshareFlags::NEWUSER
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWNET
        | UnshareFlags::NEWIPC
        | UnshareFlags::NEWUTS
        | UnshareFlags::NEWCGROUP;
    // SAFETY: the flags leave the table of file descriptors alone.
    doing("creating namespaces", unsafe { rustix::thread::unshare_unsafe(flags) })?;
    doing("mapping the user", fs::write("/proc/self/setgroups", "deny"))?;
    doing("mapping the user", fs::write("/proc/self/uid_map", format!("{USER_ID} {user} 1")))?;
    doing("mapping the group", fs::write("/proc/self/gid_map", format!("{USER_ID} {group} 1")))?;
    // SAFETY: there is only one thread.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
            // The outer process leads the old group, and must get no signal from inside.
            rustix::process::setsid()?;
            mounts::enter_empty_root()
        }
        _ => {
            _ = rustix::process::wait(WaitOptions::empty());
            std::process::exit(0)
        }
    }
}

fn serve(channel: &Channel) -> io::Result<()> {
    let mut text = Vec::new();
    io::stdin().read_to_end(&mut text)?;
    let policy: Policy = serde_json::from_slice(&text)?;
    rustix::system::sethostname(policy.hostname.as_bytes())?;
    doing("setting up the network", netlink::claim_every_address())?;
    mounts::build(&policy)?;
    doing("setting limits", limit(policy.limits))?;
    let init = Arc::new(Init {
        channel: Channel(channel.0.try_clone()?),
        tripwire: doing("watching the decoys", Tripwire::new(&policy))?,
        policy,
        spawning: AtomicBool::new(false),
    });
    let programs = start_threads(&init)?;
    channel.report(&Report::Done, &[]);

    let mut buffer = Channel::buffer();
    while let Some((order, fds)) = channel.receive(&mut buffer)? {
        match order {
            Order::Spawn(program) => _ = programs.send((program, fds)),
            Order::Signal(signal) => tasks::signal_all(kernel_signal(signal)),
            Order::Connect(port) => {
                let hosts = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
                let connect = |host| TcpStream::connect_timeout(&(host, port).into(), Duration::from_secs(1)).ok();
                let stream = hosts.into_iter().find_map(connect);
                channel.report(&Report::Connection, stream.as_ref().map(AsFd::as_fd).as_slice());
            }
            Order::Settle => {
                tasks::wait_until_idle();
                init.tripwire.report(channel);
                channel.report(&Report::Done, &[]);
            }
        }
    }
    Ok(())
}

#[allow(unsafe_code)]
fn limit(limits: Limits) -> io::Result<()> {
    let lower = |resource, value: u64| {
        let value = Some(value.min(rustix::process::getrlimit(resource).maximum.unwrap_or(value)));
        rustix::process::setrlimit(resource, Rlimit { current: value, maximum: value })
    };
    lower(Resource::Core, 0)?;
    lower(Resource::Nofile, 8192)?;
    lower(Resource::Nproc, limits.tasks + tasks::HEADROOM)?;
    lower(Resource::Fsize, (limits.disk_mib << 20) * 2)?;
    // Whatever our own parent left open must not reach the program.
    // SAFETY: this only sets a flag on descriptors.
    if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// A seccomp filter binds one thread and its children. So one thread takes it and starts the
/// programs, while the others stay free to observe them.
fn start_threads(init: &Arc<Init>) -> io::Result<mpsc::Sender<(Program, Vec<OwnedFd>)>> {
    let (programs, waiting) = mpsc::channel();
    let (filtered, listener) = mpsc::channel();
    let shared = init.clone();
    essential(move || {
        _ = filtered.send(filter::install());
        for (program, fds) in waiting {
            run(&shared, &program, fds);
        }
    });
    let listener = doing("installing the seccomp filter", listener.recv().map_err(io::Error::other)?)?;
    let shared = init.clone();
    essential(move || Observer::new(&shared, listener).run());
    let shared = init.clone();
    essential(move || tasks::enforce_limits(&shared));
    Ok(programs)
}

/// A thread without which the sandbox must not go on.
fn essential(work: impl FnOnce() + Send + 'static) {
    thread::spawn(move || {
        _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        std::process::exit(1);
    });
}

/// Runs a program until the last process that it started is gone.
fn run(init: &Init, program: &Program, fds: Vec<OwnedFd>) {
    init.spawning.store(true, Ordering::SeqCst);
    let spawned = spawn(program, fds);
    init.spawning.store(false, Ordering::SeqCst);
    match spawned {
        Ok(first) => {
            init.channel.report(&Report::Done, &[]);
            while let Ok(Some((pid, status))) =
                rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))
            {
                if pid.as_raw_nonzero().get() as u32 == first {
                    let status = ExitStatus::from_raw(status.as_raw());
                    init.channel.report(&Report::Exited(status.to_string(), status.success()), &[]);
                }
            }
        }
        Err(error) => init.channel.report(&Report::Failed(error.to_string()), &[]),
    }
    init.channel.report(&Report::Over, &[]);
}

fn spawn(program: &Program, fds: Vec<OwnedFd>) -> io::Result<u32> {
    let [stdin, stdout, stderr] = <[OwnedFd; 3]>::try_from(fds).map_err(|_| io::Error::other("no pipes"))?;
    let mut command = Command::new(&program.command[0]);
    command.args(&program.command[1..]).env_clear().envs(&program.variables).current_dir(&program.folder);
    Ok(command.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0).spawn()?.id())
}
