//! Finds and reads the files that a command line names.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use doorward_manifest::{Diagnostic, MAX_FILE_BYTES, Manifest, Source};
use walkdir::{DirEntry, WalkDir};

/// The files named, with each folder replaced by the YAML and JSON files below it, in name order.
pub(crate) fn expand(paths: &[PathBuf]) -> impl Iterator<Item = Result<PathBuf, Diagnostic>> {
    // A mounted ConfigMap holds each file twice, once under `..data`.
    let is_visible = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    paths.iter().flat_map(move |path| {
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let walk = path.is_dir().then(|| walk.filter_entry(is_visible));
        let itself = walk.is_none().then(|| Ok(path.clone()));
        let below = walk.into_iter().flatten().filter_map(move |entry| match entry {
            Ok(entry) => is_manifest(&entry).then(|| Ok(entry.into_path())),
            Err(error) => Some(Err(Diagnostic::new(name(path), error.to_string()))),
        });
        itself.into_iter().chain(below)
    })
}

fn is_manifest(entry: &DirEntry) -> bool {
    let extension = entry.path().extension().unwrap_or_default();
    entry.file_type().is_file()
        && ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn name(path: &Path) -> String {
    if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Arc<Source>, Diagnostic> {
    let read = || {
        let input: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        input.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let unreadable =
        |error: io::Error| Diagnostic::new(name(path), format!("cannot be read: {error}"));
    Source::new(name(path), &read().map_err(unreadable)?)
}

/// The objects in the files and folders, one at a time. An error does not hide what follows it.
pub fn objects(paths: &[PathBuf]) -> impl Iterator<Item = Result<Manifest, Diagnostic>> {
    each_in(expand(paths), doorward_manifest::objects)
}

/// What `split` finds in each of the files.
pub(crate) fn each_in<I: Iterator<Item = Result<Manifest, Diagnostic>>>(
    files: impl Iterator<Item = Result<PathBuf, Diagnostic>>,
    split: fn(&Arc<Source>) -> I,
) -> impl Iterator<Item = Result<Manifest, Diagnostic>> {
    files.flat_map(move |file| {
        let (found, error) = match file.and_then(|file| read(&file)) {
            Ok(source) => (Some(split(&source)), None),
            Err(error) => (None, Some(Err(error))),
        };
        found.into_iter().flatten().chain(error)
    })
}

/// `file:line` of a field of a manifest.
pub fn position(manifest: &Manifest, field: &str) -> String {
    let line = manifest.line_of(&field.into()).map(|line| format!(":{line}"));
    format!("{}{}", manifest.file(), line.unwrap_or_default())
}
