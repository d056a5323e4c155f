//! Reading and filling in the members of an object that may lack any of them.

use serde_json::{Map, Value};

pub(crate) type Members = Map<String, Value>;

pub(crate) trait MembersExt {
    /// The value at a path of keys, unless it is absent or null.
    fn at(&self, path: &[&str]) -> Option<&Value>;

    /// The string at a path of keys, which is empty if there is none.
    fn text(&self, path: &[&str]) -> &str;

    /// The items of the list at a path of keys.
    fn items(&self, path: &[&str]) -> &[Value];

    /// Whether there is no list or map at the path, or an empty one.
    fn is_empty_at(&self, path: &[&str]) -> bool;

    /// The object at a path of keys.
    fn object_mut(&mut self, path: &[&str]) -> Option<&mut Members>;

    /// The objects in the list under `key`.
    fn objects_mut(&mut self, key: &str) -> impl Iterator<Item = &mut Members>;

    /// Sets the value at a path of keys, and makes the objects on the way to it.
    fn set(&mut self, path: &[&str], value: impl Into<Value>);

    /// Like [`set`](Self::set), unless there is a value.
    fn fill(&mut self, path: &[&str], value: impl Into<Value>);

    /// Sets `key` as it is in `source`, where it may be absent.
    fn copy(&mut self, key: &str, source: Option<&Value>);
}

impl MembersExt for Members {
    fn at(&self, path: &[&str]) -> Option<&Value> {
        let (first, rest) = path.split_first()?;
        rest.iter().try_fold(self.get(*first)?, |it, key| it.get(key)).filter(|it| !it.is_null())
    }

    fn text(&self, path: &[&str]) -> &str {
        self.at(path).and_then(Value::as_str).unwrap_or_default()
    }

    fn items(&self, path: &[&str]) -> &[Value] {
        self.at(path).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn is_empty_at(&self, path: &[&str]) -> bool {
        self.items(path).is_empty()
            && self.at(path).and_then(Value::as_object).is_none_or(Members::is_empty)
    }

    fn object_mut(&mut self, path: &[&str]) -> Option<&mut Members> {
        path.iter().try_fold(self, |it, key| it.get_mut(*key)?.as_object_mut())
    }

    fn objects_mut(&mut self, key: &str) -> impl Iterator<Item = &mut Members> {
        let items = self.get_mut(key).and_then(Value::as_array_mut);
        items.into_iter().flatten().filter_map(Value::as_object_mut)
    }

    fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        match path {
            [] => {}
            [key] => drop(self.insert((*key).to_owned(), value.into())),
            [key, rest @ ..] => {
                self.fill(&[key], Members::new());
                if let Some(inner) = self.object_mut(&[key]) {
                    inner.set(rest, value);
                }
            }
        }
    }

    fn fill(&mut self, path: &[&str], value: impl Into<Value>) {
        if self.at(path).is_none() {
            self.set(path, value);
        }
    }

    fn copy(&mut self, key: &str, source: Option<&Value>) {
        match source {
            Some(value) => self.insert(key.to_owned(), value.clone()),
            None => self.remove(key),
        };
    }
}
