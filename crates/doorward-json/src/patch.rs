//! JSON Patch as kube-apiserver applies a policy's.
//!
//! That is RFC 6902 with three deviations: `replace` adds a missing key, a missing key reads as
//! `null`, and a negative index counts from the end.

use std::borrow::Cow;

use crate::{Draft, LimitError, MAX_DEPTH};

/// The most operations in one patch, as for a user's PATCH request.
const MAX_OPERATIONS: usize = 10_000;

/// The most bytes that `copy` and `move` may copy in one patch: each `copy` can double an object.
const MAX_COPIED_BYTES: usize = 8 << 20;

/// One step of a patch. Paths are JSON Pointers.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names are those of RFC 6902")]
pub enum Operation<'a> {
    Add { path: Cow<'a, str>, value: Draft<'a> },
    Remove { path: Cow<'a, str> },
    Replace { path: Cow<'a, str>, value: Draft<'a> },
    Move { from: Cow<'a, str>, path: Cow<'a, str> },
    Copy { from: Cow<'a, str>, path: Cow<'a, str> },
    Test { path: Cow<'a, str>, value: Draft<'a> },
}

/// Why a patch does not apply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatchError {
    /// A `test` found another value.
    #[error("testing value {0} failed")]
    TestFailed(String),
    /// Something above the path's last step is not there.
    #[error("doc is missing path: \"{0}\": missing value")]
    MissingParent(String),
    /// There is nothing to remove at the path.
    #[error("unable to remove nonexistent key: \"{0}\": missing value")]
    MissingKey(String),
    /// The path's last step is no index of its array.
    #[error("unable to access invalid index: \"{0}\": invalid index referenced")]
    BadIndex(String),
    /// The patch has too many operations, or copies too much.
    #[error(
        "a patch may hold {MAX_OPERATIONS} operations, and copy or move {MAX_COPIED_BYTES} bytes"
    )]
    TooLarge,
    /// The result is past a limit on documents.
    #[error("the result is {0}")]
    Limit(#[from] LimitError),
}

impl PatchError {
    /// The kind of error, without the path.
    pub fn summary(&self) -> &'static str {
        match self {
            Self::TestFailed(_) => "a test failed",
            Self::MissingParent(_) => "a parent of the path is missing",
            Self::MissingKey(_) => "there is nothing to remove at the path",
            Self::BadIndex(_) => "the path has an invalid index",
            Self::TooLarge | Self::Limit(_) => "the patch or its result is too large or too deep",
        }
    }
}

/// Writes a key as one step of a JSON Pointer.
pub fn escape_pointer_token(key: &str) -> Cow<'_, str> {
    if key.contains(['~', '/']) {
        key.replace('~', "~0").replace('/', "~1").into()
    } else {
        key.into()
    }
}

/// Reads one step of a JSON Pointer.
pub fn unescape_pointer_token(token: &str) -> Cow<'_, str> {
    if token.contains('~') {
        token.replace("~1", "/").replace("~0", "~").into()
    } else {
        token.into()
    }
}

/// Applies every operation in turn. After an error, `target` holds the effect of the earlier ones.
pub fn apply_patch<'a>(
    target: &mut Draft<'a>,
    patch: Vec<Operation<'a>>,
) -> Result<(), PatchError> {
    if patch.len() > MAX_OPERATIONS {
        return Err(PatchError::TooLarge);
    }
    let mut copied = 0;
    // Freezing also refuses a value that has grown too deep, before it can be nested again.
    let mut check_size = |value: &Draft<'_>| {
        copied += value.freeze()?.heap_size();
        if copied > MAX_COPIED_BYTES { Err(PatchError::TooLarge) } else { Ok(()) }
    };
    for operation in patch {
        match operation {
            Operation::Replace { path, value } if path.is_empty() => *target = value,
            Operation::Replace { path, value } => Slot::find(target, &path)?.replace(value)?,
            Operation::Add { path, value } => Slot::find(target, &path)?.add(value)?,
            Operation::Remove { path } => drop(Slot::find(target, &path)?.remove()?),
            Operation::Move { from, path } => {
                let value = Slot::find(target, &from)?.remove()?;
                check_size(&value)?;
                Slot::find(target, &path)?.add(value)?;
            }
            Operation::Copy { from, path } => {
                let value = Slot::find(target, &from)?.read()?;
                check_size(&value)?;
                Slot::find(target, &path)?.add(value)?;
            }
            Operation::Test { path, value } => {
                let found = match &*path {
                    "" => target.clone(),
                    path => Slot::find(target, path)?.read()?,
                };
                if found.freeze()? != value.freeze()? {
                    return Err(PatchError::TestFailed(path.into_owned()));
                }
            }
        }
    }
    Ok(())
}

/// The place that a pointer names: an open container, and the last step into it.
struct Slot<'d, 'p, 'a> {
    parent: &'d mut Draft<'a>,
    step: Cow<'p, str>,
    pointer: &'p str,
}

impl<'d, 'p, 'a> Slot<'d, 'p, 'a> {
    fn find(root: &'d mut Draft<'a>, pointer: &'p str) -> Result<Self, PatchError> {
        let missing = || PatchError::MissingParent(pointer.to_owned());
        let (above, last) = pointer.rsplit_once('/').ok_or_else(missing)?;
        let mut parent = root;
        for (depth, step) in above.split('/').skip(1).map(unescape_pointer_token).enumerate() {
            if depth >= MAX_DEPTH {
                return Err(LimitError::TooDeep.into());
            }
            let child = match parent.open() {
                Draft::Object(members) => members.get_mut(&*step),
                Draft::Array(items) => {
                    position(&step, items.len()).and_then(|index| items.get_mut(index))
                }
                _ => None,
            };
            parent = child.ok_or_else(missing)?;
        }
        let (Draft::Object(_) | Draft::Array(_)) = parent.open() else { return Err(missing()) };
        Ok(Self { parent, step: unescape_pointer_token(last), pointer })
    }

    /// The value in the slot. An array must have it; an object need not.
    fn value(&mut self) -> Result<Option<&mut Draft<'a>>, PatchError> {
        Ok(match &mut *self.parent {
            Draft::Array(items) => {
                let index = array_index(&self.step, items.len(), self.pointer)?;
                items.get_mut(index)
            }
            other => other.members().and_then(|members| members.get_mut(&*self.step)),
        })
    }

    fn read(mut self) -> Result<Draft<'a>, PatchError> {
        Ok(self.value()?.map_or(Draft::Null, |value| value.clone()))
    }

    fn replace(mut self, value: Draft<'a>) -> Result<(), PatchError> {
        match self.value()? {
            Some(old) => *old = value,
            None => self.add(value)?,
        }
        Ok(())
    }

    fn add(self, value: Draft<'a>) -> Result<(), PatchError> {
        match self.parent {
            Draft::Array(items) if self.step == "-" => items.push(value),
            Draft::Array(items) => {
                items.insert(array_index(&self.step, items.len() + 1, self.pointer)?, value)
            }
            Draft::Object(members) => drop(members.insert(self.step.into_owned().into(), value)),
            _ => {}
        }
        Ok(())
    }

    fn remove(self) -> Result<Draft<'a>, PatchError> {
        let removed = match self.parent {
            Draft::Array(items) => {
                Some(items.remove(array_index(&self.step, items.len(), self.pointer)?))
            }
            other => other.members().and_then(|members| members.remove(&*self.step)),
        };
        removed.ok_or_else(|| PatchError::MissingKey(self.pointer.to_owned()))
    }
}

fn array_index(step: &str, len: usize, pointer: &str) -> Result<usize, PatchError> {
    position(step, len).ok_or_else(|| PatchError::BadIndex(pointer.to_owned()))
}

/// The index below `len` that a step names.
fn position(step: &str, len: usize) -> Option<usize> {
    let index: isize = step.parse().ok()?;
    let index = if index < 0 { len.checked_add_signed(index)? } else { index.cast_unsigned() };
    (index < len).then_some(index)
}
