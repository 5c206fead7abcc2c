//! Installs from a Python index into a virtual environment, with uv or pip.
//!
//! A source package's build needs the index for its own tools, so download and build are one step.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use pruefstand_core::event::Package;
use pruefstand_core::sha256;
use pruefstand_core::text::{list, pattern};
use pruefstand_sandbox::code::{find_program, site_packages};
use pruefstand_sandbox::network::Registry;

use super::registries::{Registries, host_of};
use super::request::Launcher;
use super::workshop::{Job, Workshop};
use super::{Installed, Listing, Request};

/// Each index is asked for a package that it surely has, since they can keep files on different hosts.
const ALWAYS_THERE: &str = "setuptools";

pub async fn listing(request: &Request, registries: &Registries, registry: &Registry) -> Option<Listing> {
    let name =
        if request.specs[0].contains('/') { ALWAYS_THERE.to_owned() } else { normal_name(request.split_spec().0) };
    let link = pattern(r#"(?:href=|"url": ?)"([^"]+)""#);
    let (mut files, mut hosts) = (BTreeSet::new(), BTreeSet::new());
    for (_, index) in &registries.addresses {
        let address = index.join(&format!("{name}/")).ok()?;
        let page = registry.get(address.as_str(), "text/html").await.unwrap_or_default();
        for url in link.captures_iter(&String::from_utf8_lossy(&page)).filter_map(|found| address.join(&found[1]).ok())
        {
            files.insert(format!(
                "{} {}",
                url.path().rsplit('/').next().unwrap_or_default(),
                url.fragment().unwrap_or_default()
            ));
            hosts.extend(host_of(&url));
        }
    }
    let fingerprint = sha256(files.iter().map(String::as_str).collect::<String>());
    (!files.is_empty()).then(|| Listing { fingerprint, file_hosts: hosts.into_iter().collect() })
}

pub async fn install(
    request: &Request,
    registries: &Registries,
    workshop: &mut Workshop<'_>,
) -> Result<Installed, String> {
    let uv = (request.launcher == Launcher::Uvx).then(|| workshop.exposure.add_program("uv").ok()).flatten();
    let python = find_python(request, uv.as_deref()).await?.display().to_string();
    workshop.exposure.add_program(&python).map_err(|error| error.to_string())?;
    let place = workshop.place.clone();
    let (folder, own_python) = (place.display().to_string(), place.join("bin/python").display().to_string());
    let commands: [Vec<&str>; 2] = match uv.as_ref().and_then(|uv| uv.to_str()) {
        Some(uv) => [
            vec![uv, "venv", "--no-project", "--allow-existing", "--python", &python, &folder],
            vec![uv, "pip", "install", "--compile-bytecode", "--python", &own_python],
        ],
        None => [
            vec![&python, "-m", "venv", &folder],
            vec![&own_python, "-m", "pip", "install", "--no-input", "--no-cache-dir", "--retries=1"],
        ],
    };
    let mut commands: Vec<Vec<String>> =
        commands.iter().map(|words| words.iter().map(|word| (*word).to_owned()).collect()).collect();
    for (number, (_, index)) in registries.addresses.iter().enumerate() {
        commands[1].push(format!("--{}index-url={index}", if number == 0 { "" } else { "extra-" }));
    }
    commands[1].extend(request.flags.iter().filter(|_| uv.is_some()).chain(&request.specs).cloned());
    // These keep the installers away from the decoys, and make them trust the sandbox's certificate.
    let variables = [
        ("NETRC", "/dev/null"),
        ("UV_NO_CONFIG", "1"),
        ("UV_CACHE_DIR", "/tmp/uv"),
        ("UV_LINK_MODE", "copy"),
        ("UV_PYTHON_DOWNLOADS", "never"),
        ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
        ("PIP_CERT", "/etc/ssl/cert.pem"),
    ];
    let variables = variables.map(|(name, value)| (name, value.to_owned())).into();
    workshop.run(Job { commands, variables, is_download: true }).await?;

    let all = distributions(workshop.tree());
    let wanted = normal_name(request.split_spec().0);
    let program = request.program.clone().unwrap_or_else(|| request.split_spec().0.to_owned());
    let own =
        all.iter().find(|one| one.name == wanted).or_else(|| all.iter().find(|one| one.programs.contains(&program)));
    let own = own
        .or_else(|| all.iter().find(|one| one.is_direct))
        .ok_or_else(|| format!("{} was not installed", request.name()))?;
    let program = match &own.programs[..] {
        _ if !program.contains('/') && workshop.tree().join("bin").join(&program).symlink_metadata().is_ok() => {
            &program
        }
        [only] if request.program.is_none() => only,
        programs => {
            return Err(format!(
                "{} has no program {program} (it has: {}); name one after --from or --spec",
                own.name,
                list(programs, 5)
            ));
        }
    };
    let tree: String =
        all.iter().filter(|one| !["pip", "setuptools"].contains(&&*one.name)).map(|one| one.digest.as_str()).collect();
    let package = Package {
        ecosystem: "pypi".to_owned(),
        name: own.name.clone(),
        version: own.version.clone(),
        digest: own.digest.clone(),
        tree_digest: format!("sha256:{}", sha256(tree)),
    };
    Ok(Installed {
        package,
        tree: workshop.tree().to_owned(),
        program: place.join("bin").join(program),
        place,
        interpreter: python,
    })
}

async fn find_python(request: &Request, uv: Option<&Path>) -> Result<PathBuf, String> {
    let Some(uv) = uv else {
        let name = request.python.as_deref().unwrap_or("python3");
        let name = if name.starts_with(char::is_numeric) { format!("python{name}") } else { name.to_owned() };
        return find_program(&name).map_err(|error| error.to_string());
    };
    let mut command = tokio::process::Command::new(uv);
    let found = command.args(["python", "find", "--system", "--no-project"]).args(&request.python).output().await;
    let found =
        found.ok().filter(|output| output.status.success()).and_then(|output| String::from_utf8(output.stdout).ok());
    let missing = || {
        format!(
            "uv finds no suitable Python; run `uv python install {}`",
            request.python.as_deref().unwrap_or_default()
        )
    };
    find_program(found.ok_or_else(missing)?.trim()).map_err(|error| error.to_string())
}

struct Distribution {
    name: String,
    version: String,
    /// Over the hashes of its files, so it is the same whichever installer unpacked them.
    digest: String,
    programs: Vec<String>,
    /// Installed from a path or an address.
    is_direct: bool,
}

fn distributions(environment: &Path) -> Vec<Distribution> {
    let folders = site_packages(environment).flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
    let mut all: Vec<_> = folders.filter_map(|entry| distribution(&entry.path())).collect();
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all
}

fn distribution(folder: &Path) -> Option<Distribution> {
    let (name, version) = folder.file_name()?.to_str()?.strip_suffix(".dist-info")?.rsplit_once('-')?;
    let record = folder.join("RECORD");
    // A build could have left a link or a pipe here.
    let record =
        record.symlink_metadata().ok().filter(fs::Metadata::is_file).and_then(|_| fs::read_to_string(record).ok())?;
    let is_shipped = |line: &&str| {
        !line.starts_with("..")
            && !line.contains("__pycache__")
            && (!line.contains(".dist-info/") || line.contains("/entry_points.txt"))
    };
    let files: BTreeSet<&str> = record.lines().filter(is_shipped).collect();
    let programs = record
        .lines()
        .filter_map(|line| line.strip_prefix("../../../bin/")?.split(',').next())
        .map(str::to_owned)
        .collect();
    Some(Distribution {
        name: normal_name(name),
        version: version.to_owned(),
        digest: format!("sha256:{}", sha256(files.into_iter().collect::<Vec<_>>().join("\n"))),
        programs,
        is_direct: folder.join("direct_url.json").exists(),
    })
}

fn normal_name(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}
