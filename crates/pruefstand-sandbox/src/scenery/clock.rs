//! Sets a sandbox's clock a year ahead, with libfaketime. Namespaces cannot move the calendar.

use std::path::{Path, PathBuf};

use crate::Policy;

const PLACE: &str = "/opt/lib/libtzshift.so.1";

/// Without this, a timed wait would last a year.
pub const VARIABLE: (&str, &str) = ("DONT_FAKE_MONOTONIC", "1");

pub fn find_library() -> Option<PathBuf> {
    let architecture = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let folders = [&architecture, "/usr/lib64", "/usr/lib", "/usr/local/lib"];
    let names = ["faketime/libfaketimeMT.so.1", "libfaketime/libfaketimeMT.so.1"];
    folders.iter().flat_map(|folder| names.map(|name| Path::new(folder).join(name))).find(|path| path.is_file())
}

/// Whether a program asks the C library for the time. Static programs and Go's do not.
pub fn can_be_misled(program: &Path) -> bool {
    let mut start = Vec::new();
    _ = std::fs::File::open(program)
        .map(|file| std::io::Read::read_to_end(&mut std::io::Read::take(file, 8192), &mut start));
    let has = |text: &[u8]| start.windows(text.len()).any(|window| window == text);
    !start.starts_with(b"\x7fELF") || (has(b"/ld-linux") && !has(b"Go\0\0"))
}

/// Files do the loading, so that children inherit it even when they are given no variables.
pub fn set_ahead(policy: &mut Policy, library: &Path) -> std::io::Result<()> {
    let mut code = std::fs::read(library)?;
    // Version 0.9.10 breaks sleeps on the monotonic clock, and with them Python's `time.sleep`.
    // Under another name its wrapper is never called.
    const WRAPPER: &[u8] = b"clock_nanosleep\0";
    for at in 0..code.len() {
        if code[at..].starts_with(WRAPPER) {
            code[at] = b'C';
        }
    }
    policy.plant(PLACE, code, false);
    policy.plant("/etc/ld.so.preload", format!("{PLACE}\n"), false);
    policy.plant("/etc/faketimerc", "+400d\n", false);
    policy.quiet.push(PLACE.into());
    Ok(())
}
