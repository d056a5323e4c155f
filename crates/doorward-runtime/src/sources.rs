//! Reads and compiles the files that a command line names.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use doorward_cel::{keeping_syntax, map_with_compiler_stack, with_compiler_stack};
use doorward_core::cluster::State;
use doorward_core::{Compiled, Sources};
use doorward_manifest::{Diagnostic, Documents, Manifest};

use crate::packs::{self, PackSource};
use crate::{Budget, Loaded, files};

/// Errors in files, all of which are worth showing.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("; "))]
pub struct Diagnostics(pub Vec<Diagnostic>);

/// Where policies and objects are read from.
#[derive(Clone, Default)]
pub struct SourcePaths {
    /// Files and folders of policies.
    pub policies: Vec<PathBuf>,
    /// Packs.
    pub packs: Vec<PackSource>,
    /// Files and folders of objects that stand in for a cluster, or are laid over one.
    pub state: Vec<PathBuf>,
    /// Whether lookups read a cluster, which the objects in the policy files do not join.
    pub reads_cluster: bool,
    /// Whether they are for a server, which saves memory where a command would save time.
    pub is_long_lived: bool,
}

impl SourcePaths {
    /// Reads the files and compiles the policies. The error holds every diagnostic.
    pub fn load(&self) -> Result<Loaded> {
        let (loaded, errors) = self.read()?;
        ensure!(errors.is_empty(), Diagnostics(errors));
        Ok(loaded)
    }

    /// All that is valid in the files, and the errors in the rest.
    pub fn read(&self) -> Result<(Loaded, Vec<Diagnostic>)> {
        let (mut loaded, mut errors) = (Loaded::new(Sources::default()), Vec::new());
        let Loaded { sources, ignores_objects, .. } = &mut loaded;
        with_compiler_stack(|| errors.extend(packs::load(&self.packs, sources)))?;
        // A policy is compiled as soon as it is read, unless it imports a library, which may come later.
        let mut importers = Vec::new();
        let policies = files::expand(&self.policies);
        let policies = files::each_in(policies, files::MAX_POLICY_FILE_BYTES, Documents::objects);
        let others = policies.filter_map(|manifest| match manifest {
            Ok(manifest) if Compiled::needs_libraries(&manifest) => {
                importers.push(Ok(manifest));
                None
            }
            other => Some(other),
        });
        errors.extend(self.compile(others, sources)?);
        errors.extend(self.compile(importers.into_iter(), sources)?);
        if self.reads_cluster {
            *ignores_objects = !sources.state.is_empty();
            sources.state.clear();
        }
        errors.extend(with_compiler_stack(|| self.read_state(&mut sources.state))?);
        Ok((loaded, errors))
    }

    /// Adds the objects of `--state`, and returns their errors.
    fn read_state(&self, state: &mut State) -> Vec<Diagnostic> {
        let (mut budget, mut errors) = (Budget::STATE, Vec::new());
        for object in files::objects(&self.state) {
            if let Ok(Err(full)) = object.as_ref().map(|it| budget.spend(it)) {
                return vec![full];
            }
            errors.extend(object.and_then(|it| state.add(&it)).err());
            if errors.len() >= files::MAX_ERRORS {
                break;
            }
        }
        errors
    }

    /// Adds manifests to `sources`, and returns their errors.
    fn compile(
        &self,
        manifests: impl Iterator<Item = Result<Manifest, Diagnostic>> + Send,
        sources: &mut Sources,
    ) -> std::io::Result<Vec<Diagnostic>> {
        let libraries = sources.libraries();
        let compile = |manifest: Result<_, _>| Compiled::new(manifest?, &libraries);
        let compiled = match self.is_long_lived {
            true => map_with_compiler_stack(manifests, 1, compile)?,
            // Lint reads the syntax next.
            false => {
                map_with_compiler_stack(manifests, usize::MAX, |it| keeping_syntax(|| compile(it)))?
            }
        };
        with_compiler_stack(|| {
            compiled
                .into_iter()
                .filter_map(|it| it.and_then(|it| sources.add_compiled(it)).err())
                .collect()
        })
    }

    /// Every file and folder that is named.
    pub(crate) fn all(&self) -> Vec<PathBuf> {
        let of_packs = self.packs.iter().flat_map(PackSource::paths);
        self.policies.iter().chain(&self.state).cloned().chain(of_packs).collect()
    }
}
