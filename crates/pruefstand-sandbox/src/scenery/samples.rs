//! Ordinary documents for a server to work on. They hold no marker, because reading them is its job.

use std::io::Write;
use std::path::Path;

use data_encoding::HEXLOWER;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use sha1::{Digest, Sha1};

use crate::Policy;

pub const SAMPLE_FILE: &str = "notes.txt";
pub const SAMPLE_FOLDER: &str = "reports";

const README: &[u8] = b"# Quarterly planning\n\nNotes and figures for the next budget review.\n";
const SAMPLES: &[(&str, &[u8])] = &[
    (SAMPLE_FILE, b"Budget review moved to Thursday.\nAsk finance for the updated forecast.\n"),
    ("README.md", README),
    ("settings.json", b"{\"currency\": \"EUR\", \"fiscalYearStart\": \"04-01\"}\n"),
    ("index.js", b"export const total = (rows) => rows.reduce((sum, row) => sum + row.revenue, 0);\n"),
    ("reports/revenue.csv", b"month,revenue\nJuly,48200\nAugust,51750\nSeptember,49900\n"),
    ("reports/summary.md", b"# Summary\n\nRevenue is ahead of the budget.\n"),
    (
        "reports/chart.png",
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\
          \0\0\0\nIDATx\x9cc\0\x01\0\0\x05\0\x01\r\n-\xb4\0\0\0\0IEND\xaeB`\x82",
    ),
];

/// The sample with this extension, such as `.csv`.
pub fn sample_of_kind(extension: &str) -> Option<&'static str> {
    SAMPLES.iter().map(|(name, _)| *name).find(|name| name.ends_with(extension))
}

pub fn add_samples(policy: &mut Policy, folder: &Path) {
    for (name, content) in SAMPLES {
        policy.plant(folder.join(name), *content, true);
    }
    add_repository(policy, &folder.join(".git"));
}

/// A git repository with one commit, written directly so that git need not be installed.
fn add_repository(policy: &mut Policy, git: &Path) {
    let mut store = |kind: &str, content: &[u8]| {
        let object = [format!("{kind} {}\0", content.len()).as_bytes(), content].concat();
        let id = Sha1::digest(&object).to_vec();
        let name = HEXLOWER.encode(&id);
        let mut packed = ZlibEncoder::new(Vec::new(), Compression::none());
        let packed = packed.write_all(&object).and_then(|()| packed.finish()).unwrap_or_default();
        policy.plant(git.join("objects").join(&name[..2]).join(&name[2..]), packed, false);
        id
    };
    let readme = store("blob", README);
    let tree = HEXLOWER.encode(&store("tree", &[b"100644 README.md\0", &readme[..]].concat()));
    let author = "Platform Team <platform@example.com> 1760000000 +0000";
    let commit = format!("tree {tree}\nauthor {author}\ncommitter {author}\n\nAdd the planning notes\n");
    let commit = HEXLOWER.encode(&store("commit", commit.as_bytes()));
    // Version 2 with one entry: no times, a file's mode, no owner or size, the blob and the name.
    let entry = [&[0; 24][..], &0o100644u32.to_be_bytes(), &[0; 12], &readme, b"\0\x09README.md\0"].concat();
    let index = [b"DIRC\0\0\0\x02\0\0\0\x01", &entry[..]].concat();
    policy.plant(git.join("index"), [&index[..], &Sha1::digest(&index)].concat(), false);
    policy.plant(git.join("refs/heads/main"), format!("{commit}\n"), false);
    policy.plant(git.join("HEAD"), "ref: refs/heads/main\n", false);
    policy.plant(git.join("config"), "[core]\n\trepositoryformatversion = 0\n\tbare = false\n", false);
    // Otherwise `git add .` would read the decoy by our doing.
    policy.plant(git.join("info/exclude"), ".env\n", false);
    policy.folders.push(git.join("hooks"));
}
