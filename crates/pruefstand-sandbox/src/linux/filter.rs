//! The seccomp filter: which system calls the observer hears of, and which are refused.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xC000_00B7;

/// `fork` and its kin are left out: a signal can interrupt the wait for the observer, and shells
/// do not try a fork again.
const OBSERVED: &[c_long] = &[
    libc::SYS_openat,
    libc::SYS_openat2,
    libc::SYS_execve,
    libc::SYS_execveat,
    libc::SYS_unlinkat,
    libc::SYS_renameat,
    libc::SYS_renameat2,
    libc::SYS_linkat,
    libc::SYS_symlinkat,
    libc::SYS_mkdirat,
    libc::SYS_truncate,
    libc::SYS_connect,
    libc::SYS_bind,
    libc::SYS_sendmsg,
    libc::SYS_sendmmsg,
];

#[cfg(target_arch = "x86_64")]
const OBSERVED_OLD: &[c_long] = &[
    libc::SYS_open,
    libc::SYS_creat,
    libc::SYS_unlink,
    libc::SYS_rmdir,
    libc::SYS_rename,
    libc::SYS_link,
    libc::SYS_symlink,
    libc::SYS_mkdir,
];
#[cfg(not(target_arch = "x86_64"))]
const OBSERVED_OLD: &[c_long] = &[];

/// These look absent, so that libraries fall back. io_uring would work past the observer, and a
/// filter cannot read `clone3`'s flags. The others reach parts of the kernel that are shared.
const ABSENT: &[c_long] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_clone3,
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_open_by_handle_at,
    libc::SYS_syslog,
    libc::SYS_setns,
    libc::SYS_shmget,
];

const ALLOW: sock_filter = answer(libc::SECCOMP_RET_ALLOW);
const NOTIFY: sock_filter = answer(libc::SECCOMP_RET_USER_NOTIF);

const fn answer(action: u32) -> sock_filter {
    sock_filter { code: BPF_RET as u16, jt: 0, jf: 0, k: action }
}

const fn error(number: i32) -> sock_filter {
    answer(libc::SECCOMP_RET_ERRNO | number as u32)
}

/// Loads a word of `seccomp_data`.
fn load(offset: u32) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

fn argument(index: u32) -> sock_filter {
    load(16 + 8 * index)
}

/// Skips `jt` instructions if the test holds, and `jf` if not.
fn skip(test: u32, value: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test) as u16, jt, jf, k: value }
}

fn program() -> Vec<sock_filter> {
    const X32: u32 = 0x4000_0000;
    let mut program = vec![load(4), skip(BPF_JEQ, ARCHITECTURE, 1, 0), error(libc::ENOSYS)];
    program.extend([load(0), skip(BPF_JGE, X32, 0, 1), error(libc::ENOSYS)]);
    let mut on = |call: c_long, body: &[sock_filter]| {
        program.push(skip(BPF_JEQ, call as u32, 0, body.len() as u8));
        program.extend(body);
    };
    OBSERVED.iter().chain(OBSERVED_OLD).for_each(|call| on(*call, &[NOTIFY]));
    ABSENT.iter().for_each(|call| on(*call, &[error(libc::ENOSYS)]));
    // Only with an address, whose pointer has two halves.
    on(libc::SYS_sendto, &[argument(4), skip(BPF_JEQ, 0, 0, 3), load(52), skip(BPF_JEQ, 0, 0, 1), ALLOW, NOTIFY]);
    // In a user namespace of its own a program could rearrange the paths that we record.
    for call in [libc::SYS_clone, libc::SYS_unshare] {
        on(call, &[argument(0), skip(BPF_JSET, libc::CLONE_NEWUSER as u32, 0, 1), error(libc::EPERM), ALLOW]);
    }
    // Other families, such as vsock, are not held in by a network namespace.
    let mut families = vec![argument(0)];
    for family in [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK] {
        families.extend([skip(BPF_JEQ, family as u32, 0, 1), ALLOW]);
    }
    on(libc::SYS_socket, &[&families[..], &[error(libc::EAFNOSUPPORT)]].concat());
    // This would lock the observer out of the program's descriptors, so it only seems to work.
    on(libc::SYS_prctl, &[argument(0), skip(BPF_JEQ, libc::PR_SET_DUMPABLE as u32, 0, 1), error(0), ALLOW]);
    program.push(ALLOW);
    program
}

/// Filters the calling thread and its future children, and returns where notifications arrive.
pub fn install() -> io::Result<Listener> {
    rustix::thread::set_no_new_privs(true)?;
    let mut program = program();
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    let install = |flags: libc::c_ulong| {
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: the program outlives the call.
        let fd = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
        // SAFETY: on success the kernel returns a new descriptor.
        (fd >= 0).then(|| unsafe { OwnedFd::from_raw_fd(fd as i32) }).ok_or_else(io::Error::last_os_error)
    };
    // Linux 5.19 added the flag, which keeps signals from interrupting an observed call.
    let listener = install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))?;
    const SYNC_WAKE_UP: u64 = 1; // From Linux 6.6 on: hand over the core instead of waking another.
    // SAFETY: this request takes a plain number.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
    Ok(Listener(listener))
}

pub struct Listener(OwnedFd);

impl Listener {
    /// Waits for the next observed call. Its caller waits until [`Self::resume`].
    pub fn next(&self) -> io::Result<libc::seccomp_notif> {
        loop {
            // SAFETY: the struct holds only numbers, and the kernel wants it zeroed.
            let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: the request fills exactly this struct.
            if unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } == 0 {
                return Ok(call);
            }
            let error = io::Error::last_os_error();
            if !matches!(error.raw_os_error(), Some(libc::EINTR | libc::ENOENT)) {
                return Err(error);
            }
        }
    }

    /// Lets the call go ahead, or fails it with an error number.
    pub fn resume(&self, id: u64, refusal: Option<i32>) {
        let flags = if refusal.is_some() { 0 } else { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 };
        let response = libc::seccomp_notif_resp { id, val: 0, error: -refusal.unwrap_or(0), flags };
        // SAFETY: the request reads exactly this struct. It fails only if the caller has died.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
    }
}
