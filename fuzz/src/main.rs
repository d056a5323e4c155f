//! The fuzz targets. Each fails on a panic, and on a result that breaks a law of its subject.
//!
//! An input that has several parts holds them between tabs. `FUZZ_TARGET` names the target.
#![no_main]

mod documents;
mod expressions;

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&str)> =
    LazyLock::new(|| match std::env::var("FUZZ_TARGET").unwrap_or_default().as_str() {
        "cel" => expressions::cel,
        "quantity" => expressions::quantity,
        "regex" => expressions::regex,
        "selector" => expressions::selector,
        "json" => documents::json,
        "merge" => documents::merge,
        "patch" => documents::patch,
        "yaml" => documents::yaml,
        other => panic!("there is no target called {other:?}"),
    });

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(&String::from_utf8_lossy(input)));
