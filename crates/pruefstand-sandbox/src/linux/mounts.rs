//! Builds the file system that a sandbox's programs see.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::fs::{CWD, FileType, Mode, OFlags};
use rustix::mount::{MountFlags, MountPropagationFlags, UnmountFlags};

use super::init::doing;
use super::tasks;
use crate::policy::SYSTEM;
use crate::{Access, Layers, Policy, View};

/// Holds the operator's root and our scratch space while we build. Its name cannot be guessed,
/// so no link in a server's folder can lead us there.
static WINGS: LazyLock<PathBuf> = LazyLock::new(|| format!("/.{:016x}", rand::random::<u64>()).into());

const SAFE: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

fn outside(path: &Path) -> PathBuf {
    beneath(&WINGS.join("outside"), path)
}

fn beneath(folder: &Path, path: &Path) -> PathBuf {
    folder.join(path.strip_prefix("/").unwrap_or(path))
}

fn mount(kind: &str, target: &Path, flags: MountFlags, options: &str) -> io::Result<()> {
    fs::create_dir_all(target)?;
    let mounted = rustix::mount::mount(kind, target, kind, flags, CString::new(options)?.as_c_str());
    doing(format_args!("mounting {kind}"), mounted)
}

/// The steps that a restrictive system refuses, apart from those that a policy can get wrong.
pub fn enter_empty_root() -> io::Result<()> {
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    doing("taking over the mounts", rustix::mount::mount_change("/", private))?;
    // Links are resolved while the operator's root is still the root.
    LazyLock::force(&SYSTEM_PATHS);
    let root = Path::new("/tmp");
    mount("tmpfs", root, SAFE, "mode=755,size=1m")?;
    mount("tmpfs", &beneath(root, &WINGS), SAFE, "mode=755,size=1m")?;
    // The init has more rights than the programs, so `ptraceable` hides it from them.
    mount("proc", &root.join("proc"), SAFE | MountFlags::NOEXEC, "hidepid=ptraceable")?;
    let old_root = beneath(root, &outside(Path::new("/")));
    fs::create_dir(&old_root)?;
    doing("changing the root", rustix::process::pivot_root(root, &old_root))?;
    std::env::set_current_dir("/")
}

/// Each system path that exists, with the place that it really is.
static SYSTEM_PATHS: LazyLock<Vec<(&Path, PathBuf)>> =
    LazyLock::new(|| SYSTEM.iter().map(Path::new).filter_map(|path| Some((path, path.canonicalize().ok()?))).collect());

pub fn build(policy: &Policy) -> io::Result<()> {
    for scratch in [Path::new("/"), &WINGS] {
        let size = format!("size={}m,nr_inodes=100k", policy.limits.disk_mib);
        rustix::mount::mount_remount(scratch, SAFE, size)?;
    }
    tasks::limit_ids(policy.limits);
    _ = fs::write("/proc/self/oom_score_adj", "500");
    // If the operator is root, the programs own these files, and some of them steer the kernel.
    doing("protecting /proc", make_read_only(Path::new("/proc")))?;
    doing("setting up /dev", devices())?;
    doing("showing the system", system())?;

    let mut views: Vec<&View> = policy.views.iter().collect();
    views.sort_by_key(|view| view.target.components().count());
    let mut layered = Vec::new();
    for (number, view) in views.into_iter().enumerate() {
        let scratch = WINGS.join(number.to_string());
        if doing(format_args!("showing {}", view.target.display()), show(policy, view, &scratch))? {
            layered.push(&view.target);
        }
    }
    furnish(policy, &layered)?;
    rustix::mount::unmount(&*WINGS, UnmountFlags::DETACH)?;
    fs::remove_dir(&*WINGS)?;
    if policy.layers.is_some() { doing("closing the root", refuse_writes_that_would_be_lost(policy)) } else { Ok(()) }
}

/// In real use, a file that is saved beside a mounted folder must fail and not vanish at the end.
fn refuse_writes_that_would_be_lost(policy: &Policy) -> io::Result<()> {
    let mut closed = BTreeSet::from([PathBuf::from("/")]);
    for scratch in ["/tmp", "/var/tmp", "/run", "/dev/shm"].map(Path::new).into_iter().filter(|path| path.is_dir()) {
        bind(scratch, scratch)?;
        let inside = policy.views.iter().filter_map(|view| view.target.strip_prefix(scratch).ok()?.iter().next());
        closed.extend(inside.map(|name| scratch.join(name)).filter(|folder| policy.view_of(folder).is_none()));
    }
    for folder in closed {
        if folder.parent().is_some() {
            bind(&folder, &folder)?;
        }
        set_read_only(&folder, 0)?;
    }
    Ok(())
}

fn devices() -> io::Result<()> {
    for name in ["null", "zero", "full", "random", "urandom", "tty"] {
        let path = Path::new("/dev").join(name);
        bind_read_only(&outside(&path), &path)?;
    }
    mount("devpts", Path::new("/dev/pts"), MountFlags::NOSUID, "newinstance,ptmxmode=0666,mode=620,max=64")?;
    fs::create_dir("/dev/shm")?;
    symlink("pts/ptmx", "/dev/ptmx")?;
    symlink("/proc/self/fd", "/dev/fd")?;
    for (number, name) in ["stdin", "stdout", "stderr"].into_iter().enumerate() {
        symlink(format!("/proc/self/fd/{number}"), Path::new("/dev").join(name))?;
    }
    Ok(())
}

fn system() -> io::Result<()> {
    for (path, real) in SYSTEM_PATHS.iter() {
        if real != path && SYSTEM_PATHS.iter().any(|(other, at)| other == at && real.starts_with(at)) {
            make_parent(path)?;
            symlink(real, path)?;
        } else {
            bind_read_only(&outside(real), path)?;
        }
    }
    Ok(())
}

/// Returns whether the view has a layer that already holds its planted and hidden files.
fn show(policy: &Policy, view: &View, scratch: &Path) -> io::Result<bool> {
    let (source, target) = (outside(&view.source), &view.target);
    match view.access {
        Access::Discard if source.is_file() && policy.views.iter().all(|other| !is_inside(view, other)) => {
            make_parent(target)?;
            fs::copy(source, target)?;
        }
        // The kernel refuses a layer over a folder with mounts inside. Read-only is as safe.
        Access::Discard if source.is_dir() && overlay(policy, view, scratch).is_ok() => {
            return Ok(policy.layers.is_none());
        }
        Access::Discard | Access::ReadOnly => bind_read_only(&source, target)?,
        Access::Writable | Access::Kept => bind(&source, target)?,
        Access::Empty => {
            fs::create_dir_all(scratch)?;
            bind(scratch, target)?;
        }
    }
    Ok(false)
}

fn is_inside(view: &View, other: &View) -> bool {
    !std::ptr::eq(view, other) && view.target.starts_with(&other.target)
}

fn overlay(policy: &Policy, view: &View, scratch: &Path) -> io::Result<()> {
    let kept = |layers: &Layers| {
        let folder = outside(&layers.folder).join(&pruefstand_core::sha256(view.target.as_os_str().as_bytes())[..16]);
        (folder.join("upper"), folder.join(format!("work{}", layers.slot)))
    };
    let (upper, work) = policy.layers.as_ref().map_or_else(|| (scratch.join("upper"), scratch.join("work")), kept);
    fs::create_dir_all(&upper)?;
    fs::create_dir_all(&work)?;
    let in_layer = |path: &Path| {
        // A layer that is kept may hold links of the program's making, which we must not write through.
        policy.view_of(path).filter(|owner| owner.target == view.target && policy.layers.is_none())?;
        Some(upper.join(path.strip_prefix(&view.target).ok()?))
    };
    for file in &policy.files {
        if let Some(path) = in_layer(&file.path) {
            write(&path, &file.content.0)?;
        }
    }
    for path in policy.hidden.iter().filter_map(|path| in_layer(path)) {
        // Device 0 is a whiteout. A path that is already covered needs no second one.
        if make_parent(&path).is_ok() && !path.exists() {
            rustix::fs::mknodat(CWD, &path, FileType::CharacterDevice, Mode::empty(), 0)?;
        }
    }
    // Naming the layers by descriptor keeps the operator's paths out of the mount table.
    let open = |path: &Path| rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
    let layers: [OwnedFd; 3] = [open(&outside(&view.source))?, open(&upper)?, open(&work)?];
    let [lower, upper, work] = layers.each_ref().map(|fd| format!("/proc/self/fd/{}", fd.as_raw_fd()));
    mount("overlay", &view.target, SAFE, &format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr"))
}

/// Adds links, folders and files. Nothing is ever written into one of the operator's folders:
/// there, a file is mounted over the real one.
fn furnish(policy: &Policy, layered: &[&PathBuf]) -> io::Result<()> {
    let real_view = |path: &Path| match policy.view_of(path) {
        Some(view) => (!matches!(view.access, Access::Empty | Access::Kept)).then_some(view.target.as_path()),
        None => SYSTEM.iter().map(Path::new).find(|system| path.starts_with(system)),
    };
    let needs_cover = |path: &Path| real_view(path).is_some_and(|view| layered.iter().all(|layer| *layer != view));
    for folder in policy.folders.iter().filter(|folder| !needs_cover(folder)) {
        doing(folder.display(), fs::create_dir_all(folder))?;
    }
    for (place, target) in policy.links.iter().filter(|(place, _)| place.symlink_metadata().is_err()) {
        doing(place.display(), make_parent(place).and_then(|()| symlink(target, place)))?;
    }
    let files = policy.files.iter().map(|file| (&file.path, Some(file.content.0.as_slice())));
    for (number, (path, content)) in files.chain(policy.hidden.iter().map(|path| (path, None))).enumerate() {
        let cover = WINGS.join(format!("cover{number}"));
        let planted = match content {
            Some(content) if real_view(path).is_none() => write(path, content),
            _ if !needs_cover(path) || !path.exists() => Ok(()),
            _ if path.is_dir() => fs::create_dir(&cover).and_then(|()| bind(&cover, path)),
            _ => write(&cover, content.unwrap_or_default()).and_then(|()| bind(&cover, path)),
        };
        doing(path.display(), planted)?;
    }
    Ok(())
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    make_parent(path)?;
    fs::write(path, content)
}

fn bind(source: &Path, target: &Path) -> io::Result<()> {
    if source.is_dir() {
        fs::create_dir_all(target)?;
    } else if !target.exists() {
        make_parent(target)?;
        File::create(target)?;
    }
    Ok(rustix::mount::mount_bind_recursive(source, target)?)
}

fn bind_read_only(source: &Path, target: &Path) -> io::Result<()> {
    bind(source, target)?;
    make_read_only(target)
}

/// Unlike a remount, this covers the mounts below `target` too.
fn make_read_only(target: &Path) -> io::Result<()> {
    set_read_only(target, libc::AT_RECURSIVE)
}

#[allow(unsafe_code)]
fn set_read_only(target: &Path, flags: libc::c_int) -> io::Result<()> {
    let path = CString::new(target.as_os_str().as_bytes())?;
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: both pointers outlive the call, and the size is that of `attributes`.
    let result = unsafe {
        let size = size_of_val(&attributes);
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &attributes, size)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
