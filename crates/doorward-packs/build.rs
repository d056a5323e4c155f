//! Writes the table of built-in packs: one entry for each folder of `packs/`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    // Relative, so that a target folder stays valid when the checkout moves.
    let root = Path::new("../../packs");
    println!("cargo::rerun-if-changed={}", root.display());
    let packs = entries(root)?.into_iter().filter(|folder| folder.is_dir());
    let packs = packs.map(|folder| pack(&folder)).collect::<io::Result<Vec<_>>>()?;
    let table = PathBuf::from(env::var("OUT_DIR")?).join("packs.rs");
    Ok(fs::write(table, format!("&[{}]", packs.join(",")))?)
}

fn pack(folder: &Path) -> io::Result<String> {
    let policies = entries(&folder.join("policies"))?;
    let policies = policies.iter().filter(|path| path.extension().is_some_and(|end| end == "yaml"));
    let policies = policies.map(|path| file(path)).collect::<io::Result<Vec<_>>>()?;
    let types = folder.join("types.yaml");
    let types = if types.exists() { format!("Some({})", file(&types)?) } else { "None".to_owned() };
    Ok(format!(
        "BuiltIn {{ name: {:?}, defaults: {}, types: {types}, policies: &[{}] }}",
        folder.file_name().unwrap_or_default(),
        file(&folder.join("params.yaml"))?,
        policies.join(",")
    ))
}

fn file(path: &Path) -> io::Result<String> {
    let text = fs::read_to_string(path).map_err(naming(path))?;
    Ok(format!("File {{ path: {:?}, text: {text:?} }}", path.strip_prefix("../..").unwrap_or(path)))
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).map_err(naming(folder))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
