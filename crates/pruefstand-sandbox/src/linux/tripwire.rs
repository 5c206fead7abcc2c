//! Watches planted files by inode. It reports the access that the observer could not name, such
//! as a read through a hard link, and tells a real write from a mere opening for update.

use std::collections::{HashMap, HashSet};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pruefstand_core::Observation;
use pruefstand_core::event::{FileAccess, Operation};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::channel::Channel;
use crate::Policy;

pub struct Tripwire {
    inotify: OwnedFd,
    paths: HashMap<i32, PathBuf>,
    watched: HashSet<PathBuf>,
    /// Paths that were already reported as read (`false`) or written (`true`).
    reported: Mutex<HashSet<(PathBuf, bool)>>,
}

impl Tripwire {
    pub fn new(policy: &Policy) -> io::Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let mut paths = HashMap::new();
        for file in policy.files.iter().filter(|file| file.watched && file.path.is_file()) {
            let events = WatchFlags::ACCESS | WatchFlags::CLOSE_NOWRITE | WatchFlags::MODIFY;
            paths.insert(inotify::add_watch(&inotify, &file.path, events)?, file.path.clone());
        }
        Ok(Self { inotify, watched: paths.values().cloned().collect(), paths, reported: Mutex::default() })
    }

    pub fn watches(&self, path: &Path) -> bool {
        self.watched.contains(path)
    }

    /// Notes an access that the observer has reported.
    pub fn expect(&self, path: &Path, operation: Operation) {
        if self.watches(path) && operation != Operation::Update {
            self.reported().insert((path.to_owned(), operation.changes()));
        }
    }

    fn reported(&self) -> MutexGuard<'_, HashSet<(PathBuf, bool)>> {
        self.reported.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn report(&self, channel: &Channel) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                return channel.fail_coverage("it touched planted files faster than can be recorded".to_owned());
            }
            let Some(path) = self.paths.get(&event.wd()).filter(|_| event.events() != ReadFlags::IGNORED) else {
                continue;
            };
            let changed = event.events().contains(ReadFlags::MODIFY);
            if self.reported().insert((path.clone(), changed)) {
                channel.observe(Observation::File(FileAccess {
                    operation: if changed { Operation::Write } else { Operation::Read },
                    path: path.to_string_lossy().into_owned(),
                    existed: true,
                    process: String::new(),
                }));
            }
        }
    }
}
