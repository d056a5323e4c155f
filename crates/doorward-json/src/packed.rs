//! A document in as few bytes as is quick to undo.

use crate::node::Node;
use crate::{Document, common_keys};

/// A [`Document`] that takes one allocation and about two bytes for each key and value, beside their
/// text. It must be unpacked to be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packed(Box<[u8]>);

impl Document {
    /// The number of nodes, both halves of each as varints, and then the text.
    pub fn pack(&self) -> Packed {
        if self.deferred.is_some() {
            return Self::copy_of(self.root()).pack();
        }
        let mut bytes = Vec::with_capacity(3 * self.nodes.len() + self.text.len());
        write_varint(&mut bytes, self.nodes.len() as u64);
        for node in &self.nodes {
            write_varint(&mut bytes, node.0 & u64::from(u32::MAX));
            write_varint(&mut bytes, common_keys::to_small(node.start() as u64));
        }
        bytes.extend_from_slice(self.text.as_bytes());
        Packed(bytes.as_slice().into())
    }
}

impl Packed {
    /// The document that was packed.
    pub fn unpack(&self) -> Document {
        let bytes = &mut self.0.iter();
        let count = read_varint(bytes);
        let node = |_| Node(read_varint(bytes) | common_keys::from_small(read_varint(bytes)) << 32);
        let nodes = (0..count).map(node).collect();
        Document {
            nodes,
            text: String::from_utf8_lossy(bytes.as_slice()).into_owned(),
            deferred: None,
        }
    }

    /// The bytes that it takes on the heap.
    pub fn heap_size(&self) -> usize {
        self.0.len()
    }
}

fn write_varint(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

#[inline]
fn read_varint(bytes: &mut std::slice::Iter<'_, u8>) -> u64 {
    let mut value = 0;
    for (byte, shift) in bytes.zip((0..64).step_by(7)) {
        value |= u64::from(byte & 0x7f) << shift;
        if *byte < 0x80 {
            break;
        }
    }
    value
}
