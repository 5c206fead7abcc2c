//! The processes of a sandbox, seen from its init: whether they are idle, and what they use.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use super::channel::Report;
use super::init::Init;
use crate::{Access, Limits};

/// The kernel's limits lie this far above ours, so that we are the ones to notice and say why.
pub const HEADROOM: u64 = 400;
const IDLE_PATIENCE: Duration = Duration::from_millis(60);
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

pub fn kernel_version() -> (u32, u32) {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}

/// The usual limit on processes does not bind root. This one does.
pub fn limit_ids(limits: Limits) {
    // Before 6.14 the setting belongs to the whole machine.
    if kernel_version() >= (6, 14) {
        _ = fs::write("/proc/sys/kernel/pid_max", (limits.tasks + HEADROOM).to_string());
    }
}

pub fn signal_all(signal: Signal) {
    // Group 1 becomes `kill(-1)`: every process of this namespace but its init.
    _ = rustix::process::kill_process_group(Pid::INIT, signal);
}

fn children(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn processes() -> impl Iterator<Item = PathBuf> {
    let number = |path: &PathBuf| path.file_name()?.to_str()?.parse::<u32>().ok();
    children("/proc").filter(move |path| number(path).is_some_and(|pid| pid != 1))
}

/// The fields of a `stat` file after the name, which may itself hold spaces.
fn status(task: &Path) -> Vec<String> {
    let text = fs::read(task.join("stat")).unwrap_or_default();
    let fields = text.rsplit(|byte| *byte == b')').next().unwrap_or_default();
    String::from_utf8_lossy(fields).split_whitespace().map(str::to_owned).collect()
}

pub fn wait_until_idle() {
    let start = Instant::now();
    let is_busy = |task: PathBuf| status(&task).first().is_some_and(|state| state == "R" || state == "D");
    while processes().flat_map(|process| children(process.join("task"))).any(is_busy) && start.elapsed() < IDLE_PATIENCE
    {
        sleep(Duration::from_micros(200));
    }
}

/// Kills every program whenever they pass a limit together.
pub fn enforce_limits(init: &Init) {
    let limits = init.policy.limits;
    let writable = init.policy.views.iter().filter(|view| matches!(view.access, Access::Writable | Access::Discard));
    // Where writes last, the disk is the operator's, and others fill it too.
    let writable = writable.filter(|_| init.policy.layers.is_none());
    let disks: Vec<_> = writable.map(|view| view.target.as_path()).chain([Path::new("/")]).collect();
    let free_mib = |path: &Path| rustix::fs::statvfs(path).map_or(0, |disk| (disk.f_bavail * disk.f_frsize) >> 20);
    let free_at_start: Vec<u64> = disks.iter().map(|disk| free_mib(disk)).collect();
    loop {
        sleep(WATCH_INTERVAL);
        let (tasks, memory_mib) = usage();
        let mut used = disks.iter().zip(&free_at_start).map(|(disk, before)| before.saturating_sub(free_mib(disk)));
        let passed = if tasks > limits.tasks {
            format!("{} processes and threads", limits.tasks)
        } else if memory_mib > limits.memory_mib {
            format!("{} MiB of memory", limits.memory_mib)
        } else if tasks > 0 && used.any(|mib| mib + 4 >= limits.disk_mib) {
            format!("{} MiB of disk", limits.disk_mib)
        } else {
            continue;
        };
        init.channel.report(&Report::Exited(format!("a kill at the sandbox's limit of {passed}"), false), &[]);
        signal_all(Signal::KILL);
        init.channel.fail_coverage(format!("it was killed at the limit of {passed}"));
    }
}

/// Tasks, and MiB of memory that is private or shared but not backed by a file on disk.
fn usage() -> (u64, u64) {
    const THREADS: usize = 17;
    let (mut tasks, mut bytes) = (0, 0);
    let mut memory_files = std::collections::HashMap::new();
    for process in processes() {
        tasks += status(&process).get(THREADS).and_then(|count| count.parse().ok()).unwrap_or(0);
        let report = fs::read_to_string(process.join("status")).unwrap_or_default();
        let kib = |line: &str| line.split_whitespace().nth(1)?.parse::<u64>().ok();
        let counted = |line: &&str| line.starts_with("RssAnon") || line.starts_with("RssShmem");
        bytes += report.lines().filter(counted).filter_map(kib).sum::<u64>() << 10;
        let in_memory =
            |fd: &PathBuf| fs::read_link(fd).is_ok_and(|file| file.to_string_lossy().starts_with("/memfd:"));
        let files = children(process.join("fd")).filter(in_memory).filter_map(|fd| fd.metadata().ok());
        memory_files.extend(files.map(|file| (file.ino(), file.blocks() * 512)));
    }
    (tasks, (bytes + memory_files.values().sum::<u64>()) >> 20)
}
