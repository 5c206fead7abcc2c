//! Installs from an npm registry: first the files with scripts off, then the scripts, sealed.

use std::path::Path;

use pruefstand_core::event::Package;
use pruefstand_core::sha256;
use pruefstand_core::text::list;
use pruefstand_sandbox::network::Registry;
use serde_json::{Value, json};

use super::registries::{Registries, host_of};
use super::workshop::{Job, Workshop};
use super::{Installed, Listing, Request};

const SETTINGS: &str = "/tmp/npmrc";

pub async fn listing(request: &Request, registries: &Registries, registry: &Registry) -> Option<Listing> {
    let (name, wanted) = request.split_spec();
    let in_scope = registries.addresses.iter().find(|(scope, _)| name.split('/').next() == Some(scope));
    let (_, base) =
        in_scope.or(registries.addresses.first()).filter(|_| !name.starts_with('/') && !name.contains(':'))?;
    let address = format!("{base}{}", name.replace('/', "%2f"));
    let get = async |address: &str, accept| serde_json::from_slice::<Value>(&registry.get(address, accept).await?).ok();
    // One version's entry is small, while all of them can be many megabytes.
    let latest = if matches!(wanted, "" | "@latest") {
        get(&format!("{address}/latest"), "application/json").await
    } else {
        None
    };
    let (versions, tags) = match latest.filter(|version| version["dist"].is_object()) {
        Some(version) => (vec![version], Value::Null),
        None => {
            let all = get(&address, "application/vnd.npm.install-v1+json, application/json").await?;
            (all["versions"].as_object()?.values().cloned().collect(), all["dist-tags"].clone())
        }
    };
    let releases: Vec<_> = versions
        .iter()
        .map(|version| [&version["version"], &version["dist"]["integrity"], &version["dist"]["shasum"]])
        .collect();
    let tarball = versions.last().and_then(|version| host_of(&version["dist"]["tarball"].as_str()?.parse().ok()?));
    Some(Listing {
        fingerprint: sha256(json!([releases, tags]).to_string()),
        file_hosts: tarball.into_iter().collect(),
    })
}

pub async fn install(
    request: &Request,
    registries: &Registries,
    workshop: &mut Workshop<'_>,
) -> Result<Installed, String> {
    let mut find = |name| workshop.exposure.add_program(name).map_err(|error| format!("{error}; install Node.js"));
    let (npm, node) = (find("npm")?, find("node")?);
    let mut settings = "cache=/tmp/npm\naudit=false\nfund=false\nupdate-notifier=false\nprogress=false\nlogs-max=0\nfetch-retries=1\nfetch-retry-mintimeout=500\n".to_owned();
    for (scope, url) in &registries.addresses {
        settings += &format!("{scope}{}registry={url}\n", if scope.is_empty() { "" } else { ":" });
    }
    // With Node's own headers at hand, a native module builds without a download.
    if let Some(prefix) = node
        .canonicalize()
        .ok()
        .and_then(|node| Some(node.parent()?.parent()?.to_owned()))
        .filter(|prefix| prefix.join("include/node").is_dir())
    {
        settings += &format!("nodedir={}\n", prefix.display());
    }
    workshop.exposure.policy.plant(SETTINGS, settings, false);
    let place = workshop.place.clone();
    let npm = |words: &[&str], more: &[String]| {
        let start =
            [npm.display().to_string(), format!("--userconfig={SETTINGS}"), format!("--prefix={}", place.display())];
        start.into_iter().chain(words.iter().map(|word| (*word).to_owned())).chain(more.iter().cloned()).collect()
    };
    let download =
        npm(&["install", "--ignore-scripts", "--install-links"], &[&request.flags[..], &request.specs].concat());
    workshop.run(Job { commands: vec![download], variables: Vec::new(), is_download: true }).await?;

    // Read before any script has run, and could have changed it.
    let lock = read(&workshop.tree().join("package-lock.json"));
    let packages = lock["packages"].as_object().ok_or("npm wrote no lock file; it needs npm 7 or later")?;
    let asked = lock["packages"][""]["dependencies"].as_object().into_iter().flat_map(|names| names.keys());
    let name = asked.max_by_key(|name| *name == request.split_spec().0).ok_or("npm installed nothing")?;
    let own = &lock["packages"][format!("node_modules/{name}")];
    let identity = |(path, package): (&String, &Value)| json!([path, package["version"], package["integrity"]]);
    let tree: Value = packages.iter().filter(|(path, _)| !path.is_empty()).map(identity).collect();
    let package = Package {
        ecosystem: "npm".to_owned(),
        name: name.clone(),
        version: own["version"].as_str().unwrap_or_default().to_owned(),
        digest: own["integrity"].as_str().unwrap_or("none").to_owned(),
        tree_digest: format!("sha256:{}", sha256(tree.to_string())),
    };
    let program = request.program.clone().map_or_else(|| usual_program(name, &own["bin"]), Ok)?;

    // The lock's own flag comes from the registry's metadata, which a publisher can get wrong.
    let has_script = |path: &&String| {
        let folder = workshop.tree().join(path);
        let scripts = &read(&folder.join("package.json"))["scripts"];
        ["preinstall", "install", "postinstall"].iter().any(|hook| scripts[hook].is_string())
            || folder.join("binding.gyp").exists()
    };
    let scripted =
        packages.keys().filter(|path| path.starts_with("node_modules/") && !path.contains("..")).filter(has_script);
    let mut scripted: Vec<String> =
        scripted.filter_map(|path| Some(path.rsplit_once("node_modules/")?.1.to_owned())).collect();
    // Dependencies go first, as they would in a plain installation.
    scripted.sort_by_key(|scripted| (scripted == name, scripted.clone()));
    scripted.dedup();
    if !scripted.is_empty() {
        let rebuild =
            |name: &String| npm(&["rebuild", "--dangerously-allow-all-scripts", "--"], std::slice::from_ref(name));
        let failed = workshop
            .run(Job { commands: scripted.iter().map(rebuild).collect(), variables: Vec::new(), is_download: false })
            .await?;
        if !failed.is_empty() {
            let names = list(failed.iter().map(|index| &scripted[*index]), 5);
            workshop.note(format!("The install script of {names} failed in the sandbox. If it downloads something, allow that host and add --live."));
        }
    }
    let program = place.join("node_modules/.bin").join(program);
    Ok(Installed { package, tree: workshop.tree().to_owned(), place, program, interpreter: "node".to_owned() })
}

fn read(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap_or_default()).unwrap_or_default()
}

/// npx takes a package's only program, or the one that is named like the package.
fn usual_program(package: &str, programs: &Value) -> Result<String, String> {
    let programs: Vec<_> = programs.as_object().into_iter().flatten().collect();
    let only = programs.first().filter(|(_, file)| programs.iter().all(|(_, other)| other == file));
    let named = programs.iter().find(|(name, _)| package.rsplit('/').next() == Some(name));
    let names = list(programs.iter().map(|(name, _)| name), 5);
    let ambiguous =
        || format!("{package} has no program of its own name (it has: {names}); use npx -p {package} PROGRAM");
    named.or(only).map(|(name, _)| name.rsplit('/').next().unwrap_or(name).to_owned()).ok_or_else(ambiguous)
}
