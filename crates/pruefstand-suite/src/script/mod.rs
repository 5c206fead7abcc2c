//! Runs the user's own code: inline JavaScript on the embedded engine, and files on Node or Python.

pub mod embedded;
pub mod pool;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use pruefstand_core::json::Raw;
use pruefstand_core::text::pattern;
use regex::Regex;
use serde_json::{Value, json};

use self::pool::Pool;
use crate::files::{self, Language, Reference};
use crate::lock;
use crate::template::Environment;

/// How long the user's code, or their agent, may take for one call.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// Inline code that names one of these needs more than the language itself.
const NODE_ONLY: [&str; 14] = [
    "process.",
    "Buffer.",
    "URL(",
    "URLSearchParams",
    "fetch(",
    "import(",
    "setTimeout",
    "Intl.",
    "toLocale",
    "localeCompare",
    "provider.id(",
    "TextEncoder",
    "TextDecoder",
    "structuredClone",
];

pub struct Scripts {
    pub variables: BTreeMap<String, String>,
    python: String,
    concurrency: usize,
    /// Python files of one folder share their processes, and so the modules beside them.
    pools: Mutex<HashMap<(Language, PathBuf), Arc<Pool>>>,
}

impl Scripts {
    pub fn new(environment: &Environment, concurrency: usize) -> Self {
        let python = environment.get("PROMPTFOO_PYTHON").unwrap_or_else(|| "python3".to_owned());
        Self { variables: environment.added.clone(), python, concurrency, pools: Mutex::default() }
    }

    pub fn new_pool(
        &self,
        language: Language,
        program: Option<&str>,
        more: BTreeMap<String, String>,
        size: usize,
    ) -> Pool {
        let program = program.unwrap_or(if language == Language::Python { &self.python } else { "node" });
        Pool::new(language, program.to_owned(), self.variables.clone().into_iter().chain(more).collect(), size)
    }

    async fn ask(&self, language: Language, folder: &Path, request: Value) -> Result<Value, String> {
        let key = (language, if language == Language::Python { folder.to_owned() } else { PathBuf::new() });
        let new = || Arc::new(self.new_pool(language, None, BTreeMap::new(), self.concurrency));
        let pool = lock(&self.pools).entry(key).or_insert_with(new).clone();
        pool.call(request, PATIENCE).await
    }

    /// `usual` is the function of a Python file whose reference names none.
    pub async fn call(&self, file: &Reference, usual: &str, arguments: Vec<Value>) -> Result<Value, String> {
        let language =
            file.language().ok_or_else(|| format!("{} is no Python or JavaScript file", file.path.display()))?;
        let function = file.function.as_deref().or((language == Language::Python).then_some(usual));
        let request = json!({"file": file.path, "function": function, "usual": usual, "arguments": arguments});
        self.ask(language, &file.path.with_file_name(""), request).await
    }

    /// One line is an expression, and several are the body of a function.
    pub async fn javascript(&self, parameters: &str, code: &str, arguments: &[Raw]) -> Result<Value, String> {
        let body = function_body(code);
        if NODE_ONLY.iter().any(|name| code.contains(name)) {
            let request = json!({"source": body, "parameters": parameters, "arguments": arguments});
            return self.ask(Language::JavaScript, Path::new(""), request).await;
        }
        embedded::call(parameters, &body, arguments)
    }

    pub async fn python(&self, code: &str, arguments: Vec<Value>) -> Result<Value, String> {
        let lines: String = code.lines().map(|line| format!("    {line}\n")).collect();
        let body = if code.contains('\n') { lines } else { format!("    return {code}") };
        let request = json!({"source": format!("def main(output, context):\n{body}"), "arguments": arguments});
        self.ask(Language::Python, Path::new(""), request).await
    }

    /// Like a transform, where inline code may also be a whole function.
    pub async fn apply(
        &self,
        code: &str,
        folder: &Path,
        parameters: &str,
        arguments: Vec<Value>,
    ) -> Result<Value, String> {
        static FUNCTION: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(async\s+)?(\([^()]*\)\s*=>|[A-Za-z_]+\s*=>|function[\s(])"));
        let code = code.trim().trim_end_matches(';');
        let body = match code {
            _ if code.starts_with(files::PREFIX)
                || code.contains('\n') && !FUNCTION.is_match(code) && code.contains("return ") =>
            {
                code.to_owned()
            }
            _ if FUNCTION.is_match(code) => format!("return ({code}\n)(...arguments)"),
            _ => format!("return ({code}\n)"),
        };
        self.transform(&body, folder, parameters, arguments).await
    }

    /// A transform: inline JavaScript over `parameters`, or a file. It must return something.
    pub async fn transform(
        &self,
        code: &str,
        folder: &Path,
        parameters: &str,
        arguments: Vec<Value>,
    ) -> Result<Value, String> {
        let result = match Reference::of(code, folder) {
            Some(file) => self.call(&file, "get_transform", arguments).await,
            None => self.javascript(parameters, code, &arguments.iter().map(Raw::of).collect::<Vec<_>>()).await,
        };
        let value = result.map_err(|why| format!("a transform failed: {why}"))?;
        if value.is_null() { Err("a transform returned nothing".to_owned()) } else { Ok(value) }
    }
}

fn function_body(code: &str) -> String {
    if code.contains('\n') {
        return code.to_owned();
    }
    let code = code.trim().trim_end_matches(';');
    // After declarations, the last statement is the result. That is just what `eval` returns.
    if ["const ", "let ", "var "].iter().any(|start| code.starts_with(start)) {
        let has_return = code.rsplit(';').next().is_some_and(|last| last.trim_start().starts_with("return "));
        return if has_return { code.to_owned() } else { format!("return eval({})", Raw::of(&code).text()) };
    }
    format!("return {code}")
}
