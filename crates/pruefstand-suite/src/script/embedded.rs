//! JavaScript on the embedded engine. Data goes in as JSON and is never a part of the source.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use pruefstand_core::json::Raw;
use rquickjs::promise::MaybePromise;
use rquickjs::{CatchResultExt, CaughtError, Context, Ctx, Function, Runtime};
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(10);
const MEMORY_MIB: usize = 512;

/// Compiles each source once. A template can make every source differ, so the store is bounded.
const PRELUDE: &str = "
    globalThis.console = new Proxy({}, {get: () => () => {}});
    const compiled = new Map();
    const write = (result) => JSON.stringify(result) ?? 'null';
    globalThis.run = (parameters, body, json) => {
        if (compiled.size > 256) compiled.clear();
        const key = parameters + '\\n' + body;
        if (!compiled.has(key)) compiled.set(key, new Function(parameters, body));
        const result = compiled.get(key)(...JSON.parse(json));
        return result instanceof Promise ? result.then(write) : write(result);
    };";

struct Engine {
    context: Context,
    born: Instant,
    /// In milliseconds since then.
    deadline: Arc<AtomicU64>,
}

impl Engine {
    fn new() -> rquickjs::Result<Self> {
        let (runtime, born, deadline) = (Runtime::new()?, Instant::now(), Arc::new(AtomicU64::new(u64::MAX)));
        runtime.set_memory_limit(MEMORY_MIB << 20);
        runtime.set_max_stack_size(512 << 10);
        let limit = deadline.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || {
            born.elapsed().as_millis() as u64 > limit.load(Ordering::Relaxed)
        })));
        let context = Context::full(&runtime)?;
        context.with(|js| js.eval::<(), _>(PRELUDE))?;
        Ok(Self { context, born, deadline })
    }

    fn call(&self, parameters: &str, body: &str, json: &str) -> Result<String, String> {
        self.deadline.store((self.born.elapsed() + PATIENCE).as_millis() as u64, Ordering::Relaxed);
        let run = |js: &Ctx| {
            js.globals().get::<_, Function>("run")?.call::<_, MaybePromise>((parameters, body, json))?.finish()
        };
        self.context.with(|js| {
            run(&js).catch(&js).map_err(|error| match error {
                CaughtError::Exception(error) => match error.message().unwrap_or_default() {
                    message if message == "interrupted" => format!("it ran for more than {} s", PATIENCE.as_secs()),
                    message => message,
                },
                other => other.to_string(),
            })
        })
    }
}

/// Calls `function (parameters) { body }` and awaits it. `undefined` comes back as null.
pub fn call(parameters: &str, body: &str, arguments: &[Raw]) -> Result<Value, String> {
    thread_local! {
        static ENGINE: OnceCell<Result<Engine, String>> = const { OnceCell::new() };
    }
    let json = ENGINE.with(|engine| {
        let engine = engine.get_or_init(|| Engine::new().map_err(|error| error.to_string()));
        engine.as_ref().map_err(Clone::clone)?.call(parameters, body, Raw::of(&arguments).text())
    })?;
    Raw::parse(&json).map(|raw| raw.value()).map_err(|error| error.to_string())
}

/// Whether a regular expression in JavaScript's syntax matches. An error is an invalid one.
pub fn is_match(pattern: &str, text: &str) -> Result<bool, String> {
    call("pattern, text", "return new RegExp(pattern).test(text)", &[Raw::of(&pattern), Raw::of(&text)])
        .map(|found| found == true)
}
