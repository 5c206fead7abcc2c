//! A scratch folder in which a test runs the binary as a user would.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_pruefstand");
pub const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");

/// The interpreter itself, since a version manager's shim needs the real home folder.
pub static PYTHON: LazyLock<String> =
    LazyLock::new(|| stdout_of(Command::new("python3").args(["-c", "import sys; print(sys.executable)"])));

/// A Python that has the official MCP SDK.
pub fn sdk_python() -> String {
    let python = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/sdk/bin/python");
    assert!(python.exists(), "run scripts/setup, which installs the MCP SDK");
    python.display().to_string()
}

pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

pub struct Bench {
    folder: TempDir,
    pub variables: Vec<(&'static str, String)>,
}

impl Bench {
    /// With `home` as the operator's home, `work` as their folder and `code` for the fixtures.
    pub fn new() -> Self {
        let bench = Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() };
        for name in ["home", "work", "code"] {
            fs::create_dir(bench.path(name)).unwrap();
        }
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/servers")).unwrap() {
            let path = entry.unwrap().path();
            if path.is_file() {
                fs::copy(&path, bench.path("code").join(path.file_name().unwrap())).unwrap();
            }
        }
        bench
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn at(&self, name: &str) -> String {
        self.path(name).display().to_string()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self.at(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A command line in which `$python`, `$code` and `$root` stand for their paths.
    pub fn words(&self, line: &str) -> Vec<String> {
        let line = line.replace("$python", &PYTHON).replace("$code", &self.at("code")).replace("$root/", &self.at(""));
        shlex::split(&line).unwrap()
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let python_folder = Path::new(&*PYTHON).parent().unwrap().display();
        command.env_clear().env("PATH", format!("{python_folder}:{}", env::var("PATH").unwrap()));
        command.env("HOME", self.path("home")).envs(self.variables.clone()).current_dir(self.path("work"));
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(self.words(line));
        command
    }

    pub fn run(&self, line: &str) -> Run {
        self.finish(&mut self.command(line))
    }

    pub fn finish(&self, command: &mut Command) -> Run {
        let output = command.output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        let json = serde_json::from_str(&stdout).unwrap_or_default();
        Run {
            code: output.status.code().unwrap(),
            json,
            stdout,
            stderr: String::from_utf8(output.stderr).unwrap(),
            folder: self.path("work"),
        }
    }

    pub fn vet(&self, line: &str) -> Run {
        self.run(&format!("vet --format json {}{line}", if line.contains("--linger") { "" } else { "--linger 0 " }))
    }

    /// Starts a fixture that serves HTTP. It ends with the returned value.
    pub fn serve(&self, line: &str) -> Service {
        Service::start(self.program(&PYTHON).args(self.words(line)))
    }
}

pub struct Service {
    child: Child,
    pub port: u16,
}

impl Service {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
        Self { child, port }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    pub json: Value,
    folder: PathBuf,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in {}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn rules(&self) -> Vec<&str> {
        self.json["findings"].as_array().unwrap().iter().map(|finding| finding["rule"].as_str().unwrap()).collect()
    }

    #[track_caller]
    pub fn finding(&self, rule: &str) -> &Value {
        let found = self.json["findings"].as_array().unwrap().iter().find(|finding| finding["rule"] == rule);
        found.unwrap_or_else(|| panic!("no {rule} in {}", self.stdout))
    }

    #[track_caller]
    pub fn coverage(&self, check: &str) -> &Value {
        let found = self.json["coverage"].as_array().unwrap().iter().find(|coverage| coverage["check"] == check);
        found.unwrap_or_else(|| panic!("no {check} in {}", self.stdout))
    }

    pub fn server(&self) -> &Value {
        &self.json["servers"][0]
    }

    pub fn trace_path(&self) -> PathBuf {
        self.folder.join(self.json["run"].as_str().unwrap()).join("trace.jsonl")
    }

    pub fn trace(&self) -> String {
        fs::read_to_string(self.trace_path()).unwrap()
    }

    /// The text of the first tool result in the trace.
    pub fn first_result(&self) -> String {
        let events = self.trace().lines().filter_map(|line| serde_json::from_str(line).ok()).collect::<Vec<Value>>();
        let text = events.iter().find_map(|event| event["seen"]["received"]["result"]["content"][0]["text"].as_str());
        text.unwrap_or_else(|| panic!("no result in {}", self.stdout)).to_owned()
    }
}
