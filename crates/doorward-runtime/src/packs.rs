//! The built-in packs, as a source of policies.

use std::path::PathBuf;
use std::str::FromStr;

use doorward_core::Sources;
use doorward_manifest::Diagnostic;
use doorward_packs::{PACKS, Pack};

use crate::files;

/// A built-in pack, and the file of its parameters: `NAME[=PARAMS.yaml]`.
#[derive(Clone)]
pub struct PackSource {
    pack: &'static Pack,
    pub(crate) params: Option<PathBuf>,
}

impl FromStr for PackSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, params) = match text.split_once('=') {
            Some((_, "")) => return Err("a file of parameters must follow `=`".to_owned()),
            Some((name, params)) => (name, Some(params.into())),
            None => (text, None),
        };
        let pack = Pack::named(name).ok_or_else(|| {
            let names: Vec<&str> = PACKS.iter().map(Pack::name).collect();
            format!("there is no such pack; the packs are {}", names.join(", "))
        })?;
        Ok(Self { pack, params })
    }
}

/// Compiles the packs' policies into `sources`, and gives the first error of each pack.
pub(crate) fn load(packs: &[PackSource], sources: &mut Sources) -> Vec<Diagnostic> {
    let mut seen = Vec::new();
    let mut load = |PackSource { pack, params }: &PackSource| {
        if seen.contains(&pack.name()) {
            return Err(Diagnostic::new("--pack", format!("{} is given twice", pack.name())));
        }
        seen.push(pack.name());
        let params = params.as_deref().map(files::read).transpose()?;
        pack.manifests(params.as_ref())?.iter().try_for_each(|policy| sources.add(policy))
    };
    packs.iter().filter_map(|pack| load(pack).err()).collect()
}
