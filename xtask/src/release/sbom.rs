//! A CycloneDX bill of materials: the crates and the C library that the binary is linked with.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use doorward_testbed::output_of;
use serde_json::{Value, json};

use crate::image::glibc_version;
use crate::workspace::{self, VERSION};

/// For this machine's platform.
pub fn of_binary() -> Result<Value> {
    // `cargo metadata` would also list what only the tests and the other platforms need.
    let mut tree = workspace::cargo();
    tree.args(["tree", "--locked", "--package=doorward", "--edges=normal,no-proc-macro"]);
    let tree = output_of(tree.args(["--prefix=none", "--format={p}|{l}|"]))?;
    let crates = tree.lines().map(|line| parse(line).with_context(|| format!("reading {line:?}")));
    let crates = crates.collect::<Result<BTreeSet<_>>>()?;
    let components = crates.iter().filter(|it| !it.is_own).map(|it| {
        json!({
            "type": "library",
            "name": it.name,
            "version": it.version,
            "purl": format!("pkg:cargo/{}@{}", it.name, it.version.replace('+', "%2B")),
            // Older crates write `/` for SPDX's OR.
            "licenses": [{"expression": it.licence.replace(" / ", "/").replace('/', " OR ")}],
        })
    });
    let version = glibc_version()?;
    let glibc = json!({
        "type": "library",
        "name": "glibc",
        "description": "Linked statically in the image, and dynamically in the binary's archive",
        "version": version,
        "cpe": format!("cpe:2.3:a:gnu:glibc:{version}:*:*:*:*:*:*:*"),
        "licenses": [{"expression": "LGPL-2.1-or-later"}],
    });
    let doorward = json!({"type": "application", "name": "doorward", "version": VERSION, "licenses": [{"expression": "Apache-2.0"}]});
    Ok(json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"component": doorward},
        "components": Value::from_iter(components.chain([glibc])),
    }))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Crate<'a> {
    name: &'a str,
    version: &'a str,
    licence: &'a str,
    is_own: bool,
}

/// Reads `NAME vVERSION|LICENCE|`. A crate of the workspace has its folder after the version.
fn parse(line: &str) -> Option<Crate<'_>> {
    let mut columns = line.split('|');
    let mut words = columns.next()?.split(' ');
    let (name, version) = (words.next()?, words.next()?.strip_prefix('v')?);
    Some(Crate { name, version, licence: columns.next()?, is_own: words.next().is_some() })
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_lists_what_the_binary_links_and_nothing_of_the_tests() {
        let sbom = super::of_binary().unwrap();
        let components = sbom["components"].as_array().unwrap();
        let named = |name: &str| Vec::from_iter(components.iter().filter(|it| it["name"] == name));
        let [ring] = named("ring")[..] else { panic!("ring is not listed once") };
        assert!(ring["purl"].as_str().unwrap().starts_with("pkg:cargo/ring@0."));
        assert_eq!(ring["licenses"][0]["expression"], "Apache-2.0 AND ISC");
        for absent in ["proptest", "serde_derive", "tar", "doorward-core"] {
            assert!(named(absent).is_empty(), "{absent}");
        }
    }
}
