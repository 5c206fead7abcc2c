//! Runs the parser that the variable `PARSER` names under libFuzzer. See `scripts/fuzz`.
#![no_main]

use std::sync::LazyLock;

static PARSER: LazyLock<pruefstand_fuzz::Parser> =
    LazyLock::new(|| pruefstand_fuzz::named(&std::env::var("PARSER").unwrap_or_default()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| PARSER(bytes));
