//! OCI image archives, written so that the same files always give the same bytes.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tar::{EntryType, Header};

use crate::workspace::sha256;

const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

/// Files by their path below the root. All belong to root, and date from the epoch.
#[derive(Default)]
pub struct Files(BTreeMap<String, (u32, Vec<u8>)>);

impl Files {
    pub fn add(&mut self, path: &str, contents: impl Into<Vec<u8>>) {
        self.0.insert(path.to_owned(), (0o644, contents.into()));
    }

    pub fn add_program(&mut self, path: &str, contents: Vec<u8>) {
        self.0.insert(path.to_owned(), (0o755, contents));
    }

    /// A tar archive in which each folder comes before what it holds.
    fn to_tar(&self) -> Result<Vec<u8>> {
        let mut entries = BTreeMap::new();
        for (path, (mode, contents)) in &self.0 {
            for folder in path.match_indices('/').filter_map(|(end, _)| path.get(..=end)) {
                entries.insert(folder, (EntryType::Directory, 0o755, &[][..]));
            }
            entries.insert(path, (EntryType::Regular, *mode, contents));
        }
        let mut tar = tar::Builder::new(Vec::new());
        for (path, (kind, mode, contents)) in entries {
            let mut header = Header::new_ustar();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_size(contents.len() as u64);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(0);
            tar.append_data(&mut header, path, contents)?;
        }
        Ok(tar.into_inner()?)
    }

    /// Writes them into a folder.
    pub fn unpack(&self, folder: &Path) -> Result<()> {
        Ok(tar::Archive::new(&self.to_tar()?[..]).unpack(folder)?)
    }

    fn from_tar(tar: impl Read) -> Result<Self> {
        let mut files = Self::default();
        for entry in tar::Archive::new(tar).entries()? {
            let (mut entry, mut contents) = (entry?, Vec::new());
            if entry.header().entry_type().is_file() {
                entry.read_to_end(&mut contents)?;
                let path = entry.path()?.to_string_lossy().into_owned();
                files.0.insert(path, (entry.header().mode()?, contents));
            }
        }
        Ok(files)
    }

    /// Stores a blob under its digest, and returns its descriptor.
    fn add_blob(&mut self, media_type: &str, blob: impl Into<Vec<u8>>) -> Value {
        let blob = blob.into();
        let descriptor =
            json!({"mediaType": media_type, "digest": digest(&blob), "size": blob.len()});
        self.add(&blob_path(&descriptor), blob);
        descriptor
    }

    fn get(&self, path: &str) -> Result<&[u8]> {
        Ok(&self.0.get(path).with_context(|| format!("it has no {path}"))?.1)
    }

    fn json(&self, path: &str) -> Result<Value> {
        serde_json::from_slice(self.get(path)?).with_context(|| format!("reading {path}"))
    }
}

/// An image for one architecture, or an index of several, with its blobs.
pub struct Image {
    blobs: Files,
    descriptor: Value,
}

impl Image {
    /// An image of one layer. `config` is the part of the configuration that says how to run it.
    pub fn new(architecture: &str, files: &Files, config: &Value) -> Result<Self> {
        let tar = files.to_tar()?;
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        gzip.write_all(&tar)?;
        let config = json!({
            "architecture": architecture,
            "os": "linux",
            "created": "1970-01-01T00:00:00Z",
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [digest(&tar)]},
        });
        let mut blobs = Files::default();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": blobs.add_blob(CONFIG, config.to_string()),
            "layers": [blobs.add_blob(LAYER, gzip.finish()?)],
        });
        let mut descriptor = blobs.add_blob(MANIFEST, manifest.to_string());
        descriptor["platform"] = json!({"architecture": architecture, "os": "linux"});
        Ok(Self { blobs, descriptor })
    }

    /// An index from which each node takes the image for its architecture.
    pub fn index_of(images: Vec<Self>) -> Self {
        let manifests = Vec::from_iter(images.iter().map(|image| &image.descriptor));
        let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests});
        let mut blobs = Files(images.into_iter().flat_map(|image| image.blobs.0).collect());
        Self { descriptor: blobs.add_blob(INDEX, index.to_string()), blobs }
    }

    /// Reads what [`Self::to_archive`] wrote.
    pub fn from_archive(archive: impl Read) -> Result<Self> {
        let mut blobs = Files::from_tar(archive)?;
        let mut descriptor = blobs.json("index.json")?["manifests"][0].take();
        descriptor.as_object_mut().context("it holds no image")?.remove("annotations");
        blobs.0.retain(|path, _| path.starts_with("blobs/"));
        Ok(Self { blobs, descriptor })
    }

    /// An archive that containerd, Docker and Podman all load as `NAME:TAG`.
    pub fn to_archive(&self, name: &str, tag: &str) -> Result<Vec<u8>> {
        let mut files = Files(self.blobs.0.clone());
        let mut descriptor = self.descriptor.clone();
        descriptor["annotations"] = json!({
            // The kubelet expands a short name in this way before it asks containerd for it.
            "io.containerd.image.name": format!("docker.io/library/{name}:{tag}"),
            "org.opencontainers.image.ref.name": tag,
        });
        let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": [descriptor]});
        files.add("index.json", index.to_string());
        files.add("oci-layout", json!({"imageLayoutVersion": "1.0.0"}).to_string());
        // Docker's classic image store reads only this file, and knows no index.
        if self.descriptor["mediaType"] == MANIFEST {
            let manifest = self.blobs.json(&blob_path(&self.descriptor))?;
            let legacy = json!([{
                "Config": blob_path(&manifest["config"]),
                "Layers": [blob_path(&manifest["layers"][0])],
                "RepoTags": [format!("{name}:{tag}")],
            }]);
            files.add("manifest.json", legacy.to_string());
        }
        files.to_tar()
    }

    /// The files of an image that is no index.
    pub fn files(&self) -> Result<Files> {
        let manifest = self.blobs.json(&blob_path(&self.descriptor))?;
        Files::from_tar(GzDecoder::new(self.blobs.get(&blob_path(&manifest["layers"][0]))?))
    }

    /// The digest that a registry knows it by.
    pub fn digest(&self) -> &str {
        self.descriptor["digest"].as_str().unwrap_or_default()
    }

    /// `None` for an index.
    pub fn architecture(&self) -> Option<&str> {
        self.descriptor["platform"]["architecture"].as_str()
    }
}

fn digest(blob: &[u8]) -> String {
    format!("sha256:{}", sha256(blob))
}

fn blob_path(descriptor: &Value) -> String {
    format!("blobs/{}", descriptor["digest"].as_str().unwrap_or_default().replace(':', "/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image(architecture: &str, order: [&str; 2]) -> Image {
        let mut files = Files::default();
        order
            .iter()
            .for_each(|path| files.add_program(path, format!("{architecture} {path}").into()));
        Image::new(architecture, &files, &json!({"User": "1"})).unwrap()
    }

    /// The blob that a descriptor names, once its size and digest are checked.
    fn follow(archive: &Files, descriptor: &Value) -> Vec<u8> {
        let blob = archive.0[&blob_path(descriptor)].1.clone();
        assert_eq!(
            json!([blob.len(), digest(&blob)]),
            json!([descriptor["size"], descriptor["digest"]])
        );
        blob
    }

    fn follow_json(archive: &Files, descriptor: &Value) -> Value {
        serde_json::from_slice(&follow(archive, descriptor)).unwrap()
    }

    #[test]
    fn the_same_files_give_the_same_archive_in_any_order() {
        let [one, other] = [["a/b/c", "a-z"], ["a-z", "a/b/c"]]
            .map(|order| image("amd64", order).to_archive("name", "1").unwrap());
        assert!(one == other);
    }

    #[test]
    fn an_index_of_archives_leads_to_each_architectures_files() {
        let reread = |architecture| {
            let archive = image(architecture, ["bin/a", "bin/b"]).to_archive("name", "1").unwrap();
            Image::from_archive(&archive[..]).unwrap()
        };
        let merged = Image::index_of(vec![reread("amd64"), reread("arm64")]);
        let archive = Files::from_tar(&merged.to_archive("name", "1").unwrap()[..]).unwrap();
        let index = follow_json(&archive, &archive.json("index.json").unwrap()["manifests"][0]);
        for (position, architecture) in ["amd64", "arm64"].into_iter().enumerate() {
            let descriptor = &index["manifests"][position];
            assert_eq!(descriptor["platform"]["architecture"], architecture);
            let manifest = follow_json(&archive, descriptor);
            let (layer, mut tar) = (follow(&archive, &manifest["layers"][0]), Vec::new());
            GzDecoder::new(&layer[..]).read_to_end(&mut tar).unwrap();
            let config = follow_json(&archive, &manifest["config"]);
            assert_eq!(config["rootfs"]["diff_ids"], json!([digest(&tar)]));
            let program = (0o755, format!("{architecture} bin/a").into_bytes());
            assert_eq!(Files::from_tar(&tar[..]).unwrap().0["bin/a"], program);
        }
    }
}
