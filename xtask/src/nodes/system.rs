//! The nodes' operating system and their emulator: Debian's packages, unpacked under `target/`.
//! Nothing is installed on this machine, so no daemon starts here.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use doorward_testbed::{Binaries, Version, output_of};

use crate::workspace;

const PACKAGES: &str = "busybox-static conntrack containerd containernetworking-plugins dash \
    e2fsprogs iproute2 iptables kmod linux-image-cloud-amd64 mount qemu-system-x86 runc util-linux";

/// The unpacked packages, and a disk image with the same files.
pub struct System {
    folder: PathBuf,
}

impl System {
    /// Installs it unless that was done before, which needs the network.
    pub async fn get() -> Result<Self> {
        let system = Self { folder: workspace::target().join("nodes") };
        let stamp = system.folder.join("packages");
        if fs::read_to_string(&stamp).ok().as_deref() != Some(PACKAGES) {
            eprintln!("Unpacking the nodes' system in {}", system.folder.display());
            drop(fs::remove_dir_all(&system.folder));
            system.unpack_packages().context("fetching Debian's packages")?;
            system.make_disk(&Binaries::get(Version::default()).await?)?;
            fs::write(stamp, PACKAGES)?;
        }
        Ok(system)
    }

    /// A file by its path on a node.
    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.join("root").join(path)
    }

    pub fn disk(&self) -> PathBuf {
        self.folder.join("disk.raw")
    }

    /// The kernel's release, such as `6.1.0-40-cloud-amd64`.
    pub fn kernel(&self) -> Result<String> {
        let modules = fs::read_dir(self.path("lib/modules"))?.next().context("no kernel")??;
        Ok(modules.file_name().to_string_lossy().into_owned())
    }

    /// Runs one of its programs on this machine, with its own libraries.
    pub fn command(&self, program: &str) -> Command {
        let libraries = ["lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu"];
        let libraries = libraries.map(|it| self.path(it).display().to_string()).join(":");
        let mut command = Command::new(self.path("lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"));
        command.args(["--library-path", &libraries]).arg(self.path(program));
        command
    }

    fn unpack_packages(&self) -> Result<()> {
        let state = self.folder.join("apt");
        for folder in ["lists/partial", "archives/partial"] {
            fs::create_dir_all(state.join(folder))?;
        }
        // With nothing taken for installed, apt fetches every dependency.
        File::create(state.join("status"))?;
        output_of(apt(&state).arg("update"))?;
        let download = ["install", "--download-only", "--no-install-recommends", "--yes"];
        output_of(apt(&state).args(download).args(PACKAGES.split_whitespace()))?;
        for entry in fs::read_dir(state.join("archives"))? {
            let package = entry?.path();
            if package.extension().is_some_and(|it| it == "deb") {
                output_of(
                    Command::new("dpkg-deb").arg("--extract").arg(package).arg(self.path("")),
                )?;
            }
        }
        Ok(fs::remove_dir_all(state)?)
    }

    fn make_disk(&self, kubernetes: &Binaries) -> Result<()> {
        fs::create_dir_all(self.path("usr/local/bin"))?;
        for program in ["kubelet", "kube-proxy"] {
            let source = kubernetes.path(program);
            ensure!(source.is_file(), "there is no {}; conda-forge has one", source.display());
            fs::copy(source, self.path("usr/local/bin").join(program))?;
        }
        // kmod goes by the name that it is called by, and its own link is absolute.
        fs::copy(self.path("bin/kmod"), self.path("usr/local/bin/depmod"))?;
        let mut depmod = self.command("usr/local/bin/depmod");
        output_of(depmod.arg("--basedir").arg(self.path("")).arg(self.kernel()?))?;
        let mut mke2fs = self.command("sbin/mke2fs");
        mke2fs.args(["-q", "-t", "ext4", "-d"]).arg(self.path(""));
        output_of(mke2fs.arg(self.disk()).arg("4G")).map(drop)
    }
}

/// apt with this machine's sources, and with lists and a cache of its own.
fn apt(state: &Path) -> Command {
    let mut apt = Command::new("apt-get");
    for (option, path) in [("Dir::State", ""), ("Dir::State::status", "status"), ("Dir::Cache", "")]
    {
        apt.arg("-o").arg(format!("{option}={}", state.join(path).display()));
    }
    apt.args(["-qq", "-o", "Debug::NoLocking=true"]);
    apt
}
