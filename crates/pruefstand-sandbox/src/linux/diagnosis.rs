//! Finds the settings that keep a sandbox from starting.

use std::path::Path;

use super::tasks::kernel_version;
use crate::Diagnosis;

/// Worth reading when a sandbox failed to start: a setting found here may have an exception.
pub fn diagnose() -> Vec<Diagnosis> {
    let binary = std::env::current_exe().unwrap_or_default();
    diagnose_at(Path::new("/"), kernel_version(), &binary)
}

fn diagnose_at(root: &Path, (major, minor): (u32, u32), binary: &Path) -> Vec<Diagnosis> {
    let setting = |name: &str| std::fs::read_to_string(root.join("proc/sys").join(name)).unwrap_or_default();
    let mut found = Vec::new();
    let mut add = |finding: &str, remedy: &str| {
        found.push(Diagnosis { finding: finding.to_owned(), remedy: Some(remedy.to_owned()) });
    };
    if (major, minor) < (5, 12) {
        add(&format!("Linux {major}.{minor} is too old"), "Use Linux 5.12 or later.");
    }
    if setting("kernel/apparmor_restrict_unprivileged_userns").trim() == "1" {
        let remedy = format!(
            "Allow them for this one binary:\n\
             \x20 echo 'abi <abi/4.0>, profile pruefstand \"{}\" flags=(unconfined) {{ userns, }}' \
             | sudo tee /etc/apparmor.d/pruefstand\n\
             \x20 sudo apparmor_parser -r /etc/apparmor.d/pruefstand\n\
             On a throw-away machine, such as a CI runner, this does too:\n\
             \x20 sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0",
            binary.display()
        );
        add("AppArmor restricts user namespaces, as Ubuntu does from 24.04 on", &remedy);
    }
    if setting("kernel/unprivileged_userns_clone").trim() == "0" {
        add("user namespaces are for root only", "sudo sysctl kernel.unprivileged_userns_clone=1");
    }
    if setting("user/max_user_namespaces").trim() == "0" {
        add("user namespaces are switched off", "sudo sysctl user.max_user_namespaces=15000");
    }
    if [".dockerenv", "run/.containerenv"].iter().any(|marker| root.join(marker).exists()) {
        add(
            "this is a container, whose default profile forbids namespaces",
            "Start it with --security-opt seccomp=unconfined --security-opt apparmor=unconfined \
             --security-opt systempaths=unconfined.",
        );
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ubuntus_restriction_is_named_with_a_profile_for_this_binary() {
        let root = tempfile::tempdir().unwrap();
        let setting = root.path().join("proc/sys/kernel/apparmor_restrict_unprivileged_userns");
        std::fs::create_dir_all(setting.parent().unwrap()).unwrap();
        let diagnose = || diagnose_at(root.path(), (6, 8), Path::new("/opt/bin/pruefstand"));

        std::fs::write(&setting, "0\n").unwrap();
        assert!(diagnose().is_empty());
        std::fs::write(&setting, "1\n").unwrap();
        assert!(diagnose()[0].remedy.as_ref().unwrap().contains("\"/opt/bin/pruefstand\" flags=(unconfined)"));
    }
}
