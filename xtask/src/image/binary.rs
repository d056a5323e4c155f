//! The image's binary: statically linked, and the same wherever the source lies.

use std::collections::BTreeSet;
use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use doorward_testbed::output_of;

use crate::workspace::{self, Package};

/// Builds it for this machine's architecture, and returns where it is.
pub fn build(packages: &[Package]) -> Result<PathBuf> {
    ensure!(OS == "linux", "the image can be built only on Linux; elsewhere, use the Dockerfile");
    // An older one loads the code that resolves host names from files that the image lacks.
    let glibc = glibc_version()?;
    let minor = glibc.split('.').nth(1).and_then(|it| it.parse::<u32>().ok());
    ensure!(
        minor >= Some(34),
        "the image needs glibc 2.34 or later, not {glibc}; use the Dockerfile"
    );
    let (target, folder) = (format!("{ARCH}-unknown-linux-gnu"), workspace::target().join("image"));
    let sysroot = output_of(Command::new("rustc").args(["--print", "sysroot"]))?;

    // Panic messages hold the path of each source file. Of two prefixes that match, the later wins.
    let registries = packages.iter().filter(|it| it.source.is_some());
    let registries = BTreeSet::from_iter(registries.filter_map(|it| it.folder().parent()));
    let prefixes = [(workspace::root(), "/doorward"), (Path::new(sysroot.trim()), "/rust")]
        .into_iter()
        .chain(registries.into_iter().map(|it| (it, "/crates")))
        .chain([(&*folder, "/target")]);
    let mut flags = vec!["-Ctarget-feature=+crt-static".to_owned()];
    flags.extend(prefixes.map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display())));

    let mut cargo = workspace::cargo();
    // With --target, the flags are not applied to build scripts and macros.
    cargo.args(["build", "--release", "--locked", "--package", "doorward", "--target", &target]);
    cargo.arg("--target-dir").arg(&folder).env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    // mimalloc records the time at which it was compiled.
    workspace::run(cargo.env("SOURCE_DATE_EPOCH", "0").env("CARGO_INCREMENTAL", "0"))?;
    let binary = folder.join(target).join("release/doorward");
    output_of(Command::new(&binary).arg("--version"))?;
    Ok(binary)
}

/// The version of the C library that it is linked with, such as `2.36`.
pub fn glibc_version() -> Result<String> {
    let named = output_of(Command::new("getconf").arg("GNU_LIBC_VERSION"))?;
    Ok(named.trim().trim_start_matches("glibc ").to_owned())
}
