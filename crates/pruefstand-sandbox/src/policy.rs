//! What a confined process sees and may use.

use std::path::{Path, PathBuf};

use pruefstand_core::network::Payload;
use serde::{Deserialize, Serialize};

/// The operator's folders that every sandbox shows read-only, where they exist.
pub const SYSTEM: &[&str] = &[
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib32",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/include",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/local/libexec",
    "/usr/local/include",
    "/usr/local/share",
    "/nix/store",
    "/sys/devices/system/cpu",
    "/etc/alternatives",
    "/etc/chromium.d",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/mime.types",
    "/etc/os-release",
    "/etc/protocols",
    "/etc/services",
];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Policy {
    pub hostname: String,
    pub views: Vec<View>,
    /// Symbolic links, as place and target.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub folders: Vec<PathBuf>,
    /// Each replaces whatever a view has at its path.
    pub files: Vec<Planted>,
    /// Paths inside views that are not shown.
    pub hidden: Vec<PathBuf>,
    /// Folders in which reading is routine and is not recorded.
    pub quiet: Vec<PathBuf>,
    /// With it, writes over code are kept between launches, and not discarded.
    pub layers: Option<Layers>,
    pub limits: Limits,
}

impl Policy {
    /// The view that decides what is at `path`: the innermost one.
    pub fn view_of(&self, path: &Path) -> Option<&View> {
        let around = self.views.iter().filter(|view| path.starts_with(&view.target));
        around.max_by_key(|view| view.target.as_os_str().len())
    }

    pub fn show(&mut self, source: impl Into<PathBuf>, target: impl Into<PathBuf>, access: Access) {
        self.views.push(View { source: source.into(), target: target.into(), access });
    }

    pub fn plant(&mut self, path: impl Into<PathBuf>, content: impl Into<Vec<u8>>, watched: bool) {
        self.files.push(Planted { path: path.into(), content: Payload(content.into()), watched });
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layers {
    pub folder: PathBuf,
    /// No two sandboxes that run at once may have the same.
    pub slot: usize,
}

/// One of the operator's files or folders, shown inside.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct View {
    /// Without symbolic links.
    pub source: PathBuf,
    pub target: PathBuf,
    pub access: Access,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    ReadOnly,
    /// Writes succeed and are thrown away.
    Discard,
    /// Writes are real.
    Writable,
    /// A folder that is the sandbox's alone. Writes last, and files are planted in it.
    Kept,
    /// Covers a part of another view with an empty folder.
    Empty,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Planted {
    pub path: PathBuf,
    pub content: Payload,
    /// Also watch the file itself, so that no trick with its name hides an access.
    pub watched: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    /// Resident memory of all processes together.
    pub memory_mib: u64,
    /// Processes and threads.
    pub tasks: u64,
    pub disk_mib: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_mib: 2048, tasks: 1024, disk_mib: 512 }
    }
}
