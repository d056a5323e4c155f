//! The objects of a store by number, so that an index needs four bytes to name one.

use std::sync::Arc;

use doorward_json::{Document, Packed};

/// An object's number. It is given out again once the object is removed.
pub type Id = u32;

/// What a shared document takes beside its contents: the counts, and two vectors.
const SHARED_OVERHEAD: usize = 64;

/// A larger object would take too long to unpack at each read.
const MAX_PACKED_BYTES: usize = 32 << 10;

enum Slot {
    Shared(Arc<Document>),
    /// It is unpacked for each read.
    Packed(Packed),
}

impl Slot {
    fn bytes(&self) -> usize {
        match self {
            Self::Shared(object) => object.heap_size(),
            Self::Packed(object) => object.heap_size(),
        }
    }
}

#[derive(Default)]
pub(super) struct Slots {
    /// In chunks, since one vector would need twice its size to grow.
    chunks: Vec<Vec<Option<Slot>>>,
    free: Vec<Id>,
    pub(super) len: usize,
    pub(super) bytes: usize,
}

const CHUNK: usize = 4096;

impl Slots {
    /// With `may_pack`, the object is packed if that saves a quarter of its size.
    pub(super) fn add(&mut self, object: Arc<Document>, may_pack: bool) -> Id {
        let is_smaller =
            |it: &Packed| 4 * it.heap_size() < 3 * (object.heap_size() + SHARED_OVERHEAD);
        let may_pack = may_pack && object.heap_size() <= MAX_PACKED_BYTES;
        let packed = may_pack.then(|| object.pack()).filter(is_smaller);
        let id = self.free.pop().unwrap_or_else(|| {
            if self.len.is_multiple_of(CHUNK) {
                self.chunks.push(Vec::new());
            }
            self.chunks.last_mut().into_iter().for_each(|chunk| chunk.push(None));
            self.len as Id
        });
        self.len += 1;
        self.set(id, Some(packed.map_or(Slot::Shared(object), Slot::Packed)));
        id
    }

    pub(super) fn remove(&mut self, id: Id) {
        self.set(id, None);
        self.len -= 1;
        self.free.push(id);
    }

    #[inline]
    pub(super) fn get(&self, id: Id) -> Option<Arc<Document>> {
        Some(match self.slot(id)? {
            Slot::Shared(object) => Arc::clone(object),
            Slot::Packed(object) => Arc::new(object.unpack()),
        })
    }

    pub(super) fn is_packed(&self, id: Id) -> bool {
        matches!(self.slot(id), Some(Slot::Packed(_)))
    }

    /// Keeps an object unpacked from now on.
    pub(super) fn unpack(&mut self, id: Id) {
        if self.is_packed(id) {
            self.set(id, self.get(id).map(Slot::Shared));
        }
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = Id> {
        self.chunks.iter().flatten().zip(0..).filter_map(|(slot, id)| slot.as_ref().map(|_| id))
    }

    #[inline]
    fn slot(&self, id: Id) -> Option<&Slot> {
        self.chunks.get(id as usize / CHUNK)?.get(id as usize % CHUNK)?.as_ref()
    }

    fn set(&mut self, id: Id, new: Option<Slot>) {
        let chunk = self.chunks.get_mut(id as usize / CHUNK);
        if let Some(slot) = chunk.and_then(|it| it.get_mut(id as usize % CHUNK)) {
            self.bytes += new.as_ref().map_or(0, Slot::bytes);
            self.bytes -= std::mem::replace(slot, new).as_ref().map_or(0, Slot::bytes);
        }
    }
}
