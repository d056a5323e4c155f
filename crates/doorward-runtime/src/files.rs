//! Finds and reads the files that a command line names.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use doorward_manifest::{Diagnostic, Documents, MAX_FILE_BYTES, Manifest, Source};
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

/// Policies stay in memory, with their manifests, at many times their size.
pub(crate) const MAX_POLICY_FILE_BYTES: usize = 16 << 20;

/// After so many errors in the files, no more are looked for.
pub const MAX_ERRORS: usize = 1000;

/// Opens a file of at most `limit` bytes, or standard input for `-`.
fn open(path: &Path, limit: usize) -> Result<Box<dyn Read + Send>, Diagnostic> {
    if path == "-" {
        return Ok(Box::new(io::stdin()));
    }
    let file = File::open(path).map_err(|error| Diagnostic::unreadable(name(path), &error))?;
    match file.metadata().is_ok_and(|it| it.len() > limit as u64) {
        true => Err(Diagnostic::too_large(name(path), limit)),
        false => Ok(Box::new(file)),
    }
}

/// Reads all of a small file, such as a policy's or one with a single object.
pub fn read(path: &Path) -> Result<Arc<Source>, Diagnostic> {
    let (limit, mut bytes) = (MAX_POLICY_FILE_BYTES, Vec::new());
    match open(path, limit)?.take(limit as u64 + 1).read_to_end(&mut bytes) {
        Ok(length) if length > limit => Err(Diagnostic::too_large(name(path), limit)),
        Ok(_) => Source::new(name(path), &bytes),
        Err(error) => Err(Diagnostic::unreadable(name(path), &error)),
    }
}

/// The objects in the files and folders, one at a time. An error does not hide what follows it.
pub fn objects(paths: &[PathBuf]) -> impl Iterator<Item = Result<Manifest, Diagnostic>> {
    each_in(expand(paths), MAX_FILE_BYTES, Documents::objects)
}

/// What `split` finds in the documents of each file, which may have `limit` bytes.
pub(crate) fn each_in<I: Iterator<Item = Result<Manifest, Diagnostic>>>(
    files: impl Iterator<Item = Result<PathBuf, Diagnostic>>,
    limit: usize,
    split: fn(Documents) -> I,
) -> impl Iterator<Item = Result<Manifest, Diagnostic>> {
    files.flat_map(move |file| {
        let documents =
            file.and_then(|it| Ok(Documents::read(name(&it), open(&it, limit)?, limit)));
        let (found, error) = match documents {
            Ok(documents) => (Some(split(documents)), None),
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
