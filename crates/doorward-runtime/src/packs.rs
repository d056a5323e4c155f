//! Packs, built in or in a folder, as a source of policies.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use doorward_core::Sources;
use doorward_core::names::is_dns_label;
use doorward_manifest::Diagnostic;
use doorward_packs::{BuiltIn, PACKS, Pack};

use crate::files;

const DEFAULTS: &str = "params.yaml";
const TYPES: &str = "types.yaml";
const POLICIES: &str = "policies";

/// A pack, and the file of its parameters: `NAME[=PARAMS.yaml]` or `DIR[=PARAMS.yaml]`.
#[derive(Clone)]
pub struct PackSource {
    origin: Origin,
    params: Option<PathBuf>,
}

#[derive(Clone)]
enum Origin {
    BuiltIn(&'static BuiltIn),
    Folder(PathBuf),
}

impl FromStr for PackSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, params) = match text.split_once('=') {
            Some((_, "")) => return Err("a file of parameters must follow `=`".to_owned()),
            Some((name, params)) => (name, Some(params.into())),
            None => (text, None),
        };
        if name.contains('/') || matches!(name, "." | "..") {
            return Ok(Self { origin: Origin::Folder(name.into()), params });
        }
        let pack = BuiltIn::named(name).ok_or_else(|| {
            let names = Vec::from_iter(PACKS.iter().map(BuiltIn::name)).join(", ");
            format!(
                "there is no such pack; the packs are {names}, and a folder is written ./{name}"
            )
        })?;
        Ok(Self { origin: Origin::BuiltIn(pack), params })
    }
}

impl PackSource {
    /// Its name. That of a folder is made into a DNS label.
    pub fn name(&self) -> String {
        match &self.origin {
            Origin::BuiltIn(pack) => pack.name().to_owned(),
            Origin::Folder(folder) => name_of(folder),
        }
    }

    /// Each folder of its own cases, and the pack with the parameters that those are for. The error is
    /// that it has none.
    pub fn suites(&self) -> Result<Vec<(PathBuf, Self)>, Diagnostic> {
        let Origin::Folder(folder) = &self.origin else {
            let message = format!("the cases of {} are not built in; name some", self.name());
            return Err(Diagnostic::new("--pack", message));
        };
        let unreadable = |error| Diagnostic::unreadable(folder.display().to_string(), &error);
        let mut suites = Vec::new();
        for entry in folder.read_dir().map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let (name, cases) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            if cases.is_dir() && (name == "cases" || name.starts_with("cases-")) {
                let params = Some(cases.join(DEFAULTS)).filter(|it| it.exists());
                let params = params.or_else(|| self.params.clone());
                suites.push((cases, Self { params, ..self.clone() }));
            }
        }
        suites.sort_by(|left, right| left.0.cmp(&right.0));
        match suites.is_empty() {
            true => Err(problem(folder, "the pack has no cases").with_help("put them in cases/")),
            false => Ok(suites),
        }
    }

    /// The files and folders that it is read from. Those that are optional may not exist.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        let own = match &self.origin {
            Origin::BuiltIn(_) => Vec::new(),
            Origin::Folder(folder) => {
                [DEFAULTS, TYPES, POLICIES].map(|it| folder.join(it)).to_vec()
            }
        };
        own.into_iter().chain(self.params.clone()).collect()
    }

    fn is_same_pack(&self, other: &Self) -> bool {
        match (&self.origin, &other.origin) {
            (Origin::BuiltIn(ours), Origin::BuiltIn(theirs)) => ours.name() == theirs.name(),
            (Origin::Folder(ours), Origin::Folder(theirs)) => ours == theirs,
            _ => false,
        }
    }

    /// Compiles its policies into `sources`, and returns the errors.
    fn load(&self, sources: &mut Sources) -> Vec<Diagnostic> {
        let read = || {
            let pack = match &self.origin {
                Origin::BuiltIn(pack) => pack.read()?,
                Origin::Folder(folder) => read_folder(folder)?,
            };
            let manifests =
                pack.manifests(self.params.as_deref().map(files::read).transpose()?.as_ref())?;
            match (&self.origin, manifests.is_empty()) {
                (Origin::Folder(folder), true) => {
                    Err(problem(&folder.join(POLICIES), "the pack has no policies"))
                }
                _ => Ok(manifests),
            }
        };
        match read() {
            Ok(manifests) => {
                manifests.iter().filter_map(|it| sources.add_from_pack(it).err()).collect()
            }
            Err(error) => vec![error],
        }
    }
}

/// The name of the pack in a folder, which need not exist yet.
pub fn name_of(folder: &Path) -> String {
    // A link is called as the user calls it, and `.` as the folder that it is.
    let real = folder.canonicalize().unwrap_or_default();
    let name = folder.file_name().or(real.file_name()).unwrap_or_default().to_string_lossy();
    let name = name.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    let name: String = name.trim_matches('-').chars().take(63).collect();
    Some(name.trim_end_matches('-')).filter(|it| is_dns_label(it)).unwrap_or("pack").to_owned()
}

fn read_folder(folder: &Path) -> Result<Pack, Diagnostic> {
    folder
        .read_dir()
        .map_err(|error| Diagnostic::unreadable(folder.display().to_string(), &error))?;
    // With another ending, the pack would silently be without its parameters, or their types.
    for meant in [DEFAULTS, TYPES].map(|it| folder.join(it)).iter().filter(|it| !it.exists()) {
        if let Some(found) =
            ["yml", "json"].map(|it| meant.with_extension(it)).iter().find(|it| it.exists())
        {
            return Err(problem(found, format!("a pack has this file as {}", meant.display())));
        }
    }
    let policies = [folder.join(POLICIES)];
    if !policies.iter().all(|it| it.is_dir()) {
        let error = problem(folder, "this is no pack, since it has no folder policies/");
        return Err(
            error.with_help("`doorward pack new` starts one, and --policies takes plain files")
        );
    }
    let optional = |name| {
        let path = folder.join(name);
        path.symlink_metadata().is_ok().then(|| files::read(&path)).transpose()
    };
    Ok(Pack {
        name: name_of(folder),
        defaults: optional(DEFAULTS)?,
        types: optional(TYPES)?,
        policies: files::expand(&policies).map(|it| files::read(&it?)).collect::<Result<_, _>>()?,
    })
}

fn problem(path: &Path, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(path.display().to_string(), message.into())
}

/// Compiles the packs' policies into `sources`, and returns their errors.
pub(crate) fn load(packs: &[PackSource], sources: &mut Sources) -> Vec<Diagnostic> {
    let load = |(position, pack): (usize, &PackSource)| match packs
        .iter()
        .take(position)
        .any(|it| it.is_same_pack(pack))
    {
        true => vec![Diagnostic::new("--pack", format!("{} is given twice", pack.name()))],
        false => pack.load(sources),
    };
    packs.iter().enumerate().flat_map(load).collect()
}
