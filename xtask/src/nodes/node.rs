//! One node: a virtual machine that runs containerd, the kubelet and kube-proxy.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use doorward_testbed::{Authority, ControlPlane, Process, output_of};
use serde_json::json;

use super::Machine;
use crate::image::{Files, Image};

/// The image of each pod's sandbox, which also serves as a workload.
pub const PAUSE: &str = "pause:1";

/// What the kernel needs to find its disk, in the order to load them in.
const BOOT_MODULES: [&str; 6] = [
    "virtio/virtio_ring",
    "virtio/virtio",
    "virtio/virtio_pci_legacy_dev",
    "virtio/virtio_pci_modern_dev",
    "virtio/virtio_pci",
    "block/virtio_blk",
];

pub struct Node {
    /// 1 or 2.
    pub number: u8,
    emulator: Option<Process>,
    folder: PathBuf,
}

impl Node {
    /// Prepares its disk and its credentials. It does not run yet.
    pub fn new(
        number: u8,
        machine: &Machine,
        plane: &ControlPlane,
        clients: &Authority,
    ) -> Result<Self> {
        let node =
            Self { number, emulator: None, folder: plane.dir().join(format!("node-{number}")) };
        let mut files = node.own_files(plane, clients)?;
        let (system, busybox) = (&machine.system, fs::read(machine.system.path("bin/busybox"))?);
        files.add("node/doorward.tar", fs::read(&machine.image)?);
        files.add("node/pause.tar", pause_image(busybox.clone())?);
        files.add_program("busybox", busybox);
        files.add_program("init", include_bytes!("guest/boot.sh").to_vec());
        for (position, module) in BOOT_MODULES.iter().enumerate() {
            let path = format!("lib/modules/{}/kernel/drivers/{module}.ko", system.kernel()?);
            files.add(
                &format!("modules/{position}.ko"),
                fs::read(system.path(&path)).context(path)?,
            );
        }
        let tree = node.folder.join("initramfs");
        files.unpack(&tree)?;
        let mut cpio = Command::new("sh");
        cpio.args(["-c", "find . | ./busybox cpio -o -H newc"]).current_dir(&tree);
        output_of(cpio.stdout(File::create(node.path("initramfs.cpio"))?))?;
        output_of(Command::new("cp").arg(system.disk()).arg(node.path("disk.raw")))?;
        Ok(node)
    }

    pub fn name(&self) -> String {
        format!("node-{}", self.number)
    }

    /// Its end of the cable to the bridge.
    pub fn tap(&self) -> String {
        format!("tap{}", self.number)
    }

    /// As `guest/init.sh` sets it.
    pub fn address(&self) -> String {
        format!("10.0.0.1{}", self.number)
    }

    pub fn pod_range(&self) -> String {
        format!("10.244.{}.0/24", self.number)
    }

    pub fn power_on(&mut self, machine: &Machine) -> Result<()> {
        let (system, number) = (&machine.system, self.number);
        let mut qemu = system.command("usr/bin/qemu-system-x86_64");
        qemu.env("QEMU_MODULE_DIR", system.path("usr/lib/x86_64-linux-gnu/qemu"));
        for firmware in ["usr/share/qemu", "usr/share/seabios"] {
            qemu.arg("-L").arg(system.path(firmware));
        }
        let hardware = "-accel tcg -cpu Westmere -m 2048 -nodefaults -no-user-config -no-reboot \
            -display none -serial stdio -device virtio-rng-pci -initrd initramfs.cpio \
            -drive file=disk.raw,format=raw,if=virtio,cache=unsafe";
        qemu.current_dir(&self.folder).args(hardware.split_whitespace());
        qemu.args(["-netdev", &format!("tap,id=n,ifname={},script=no,downscript=no", self.tap())]);
        qemu.args([
            "-device",
            &format!("virtio-net-pci,netdev=n,romfile=,mac=02:00:00:00:01:0{number}"),
        ]);
        qemu.arg("-kernel").arg(system.path(&format!("boot/vmlinuz-{}", system.kernel()?)));
        let options = "console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable";
        let (tsc, peer) = (tsc_khz(), 3 - number);
        qemu.args(["-append", &format!("{options} tsc_early_khz={tsc} NODE={number} PEER={peer}")]);
        self.emulator = Some(Process::spawn(&mut qemu)?);
        Ok(())
    }

    /// Whatever it has not written to its disk is lost.
    pub fn cut_power(&mut self) {
        self.emulator = None;
    }

    pub fn is_on(&self) -> bool {
        self.emulator.as_ref().is_some_and(|it| it.exit_status().is_none())
    }

    /// What the kernel, the node's programs and Doorward's pods have logged since it was last powered on.
    pub fn console(&self) -> String {
        self.emulator.as_ref().map(Process::logs).unwrap_or_default()
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.join(name)
    }

    fn own_files(&self, plane: &ControlPlane, clients: &Authority) -> Result<Files> {
        let mut files = Files::default();
        files.add("node/init.sh", include_str!("guest/init.sh"));
        files.add("node/containerd.toml", include_str!("guest/containerd.toml"));
        files.add("node/kubelet.yaml", include_str!("guest/kubelet.yaml"));
        files.add("node/client-ca.crt", clients.pem());
        let users = [
            ("kubelet", format!("system:node:{}", self.name()), "system:nodes"),
            ("kube-proxy", "system:kube-proxy".to_owned(), "system:authenticated"),
        ];
        for (program, user, group) in users {
            let kubeconfig = plane.kubeconfig_with(&clients.issue_client(&user, group)?)?;
            files.add(&format!("node/{program}.kubeconfig"), fs::read(kubeconfig)?);
        }
        let addresses = json!({"type": "host-local", "subnet": self.pod_range(), "routes": [{"dst": "0.0.0.0/0"}]});
        let bridge = json!({"type": "bridge", "isGateway": true, "ipam": addresses});
        let network = json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]});
        files.add("node/cni/pods.conflist", network.to_string());
        Ok(files)
    }
}

/// The rate of the processor's counter, which the nodes share. On a busy machine their kernel would
/// mismeasure it, and its clock would then run several times too fast.
fn tsc_khz() -> u128 {
    let (began, first) = (Instant::now(), safe_arch::read_timestamp_counter());
    thread::sleep(Duration::from_millis(500));
    u128::from(safe_arch::read_timestamp_counter() - first) * 1000 / began.elapsed().as_micros()
}

fn pause_image(busybox: Vec<u8>) -> Result<Vec<u8>> {
    let mut files = Files::default();
    files.add_program("sleep", busybox);
    let config = json!({"User": "65535", "Entrypoint": ["/sleep", "1000d"]});
    let (name, tag) = PAUSE.split_once(':').unwrap_or_default();
    Image::new("amd64", &files, &config)?.to_archive(name, tag)
}
