//! A single etcd member that keeps nothing safe.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::process::{Scratch, output_of};
use crate::{Binaries, Process, Signal, free_port};

/// A copy of etcd's data directory, since the envtest archive has no etcdctl.
#[derive(Debug)]
pub struct Snapshot(Scratch);

#[derive(Debug)]
pub(crate) struct Etcd {
    process: Mutex<Option<Process>>,
    program: PathBuf,
    data: PathBuf,
    pub(crate) address: SocketAddr,
}

impl Etcd {
    pub(crate) async fn start(binaries: &Binaries, dir: &Path) -> Result<Self> {
        let etcd = Self {
            process: Mutex::new(None),
            program: binaries.path("etcd"),
            data: dir.join("etcd"),
            address: (Ipv4Addr::LOCALHOST, free_port()?).into(),
        };
        etcd.spawn().await?;
        Ok(etcd)
    }

    async fn spawn(&self) -> Result<()> {
        let mut command = Command::new(&self.program);
        command.arg("--data-dir").arg(&self.data).args([
            &format!("--listen-client-urls=http://{}", self.address),
            &format!("--advertise-client-urls=http://{}", self.address),
            "--listen-peer-urls=http://127.0.0.1:0",
            "--unsafe-no-fsync",
        ]);
        let process = Process::spawn(&mut command)?;
        process.wait_for_log("ready to serve client requests").await?;
        *self.process.lock() = Some(process);
        Ok(())
    }

    pub(crate) fn signal(&self, signal: Signal) -> Result<()> {
        self.process.lock().as_ref().context("etcd is stopped")?.signal(signal)
    }

    pub(crate) fn snapshot(&self) -> Result<Snapshot> {
        let scratch = Scratch::new()?;
        // The files of a suspended etcd are those of one that crashed, from which it recovers.
        self.signal(Signal::STOP)?;
        let copied = copy_dir(&self.data, &scratch.path().join("etcd"));
        self.signal(Signal::CONT)?;
        copied.map(|()| Snapshot(scratch))
    }

    pub(crate) async fn restore(&self, Snapshot(scratch): &Snapshot) -> Result<()> {
        self.process.lock().take();
        fs::remove_dir_all(&self.data)?;
        copy_dir(&scratch.path().join("etcd"), &self.data)?;
        self.spawn().await
    }

    /// Forgets all history, so that no revision that a client has seen can be watched from.
    pub(crate) async fn compact(&self) -> Result<()> {
        // Two writes, because a watch from revision N needs only N + 1 to exist.
        let put = json!({"key": "dGVzdGJlZA=="});
        self.call("kv/put", &put).await?;
        let reply = self.call("kv/put", &put).await?;
        let revision = reply.pointer("/header/revision").context("etcd gave no revision")?;
        self.call("kv/compaction", &json!({"revision": revision, "physical": true})).await?;
        Ok(())
    }

    /// Writes keys and their values.
    pub(crate) async fn put_all(
        &self,
        mut entries: impl Iterator<Item = (String, String)>,
    ) -> Result<()> {
        const MAX_TRANSACTION: usize = 128;
        let put = |(key, value)| json!({"requestPut": {"key": BASE64_STANDARD.encode(key), "value": BASE64_STANDARD.encode(value)}});
        loop {
            let puts: Vec<Value> = entries.by_ref().take(MAX_TRANSACTION).map(put).collect();
            if puts.is_empty() {
                return Ok(());
            }
            self.call("kv/txn", &json!({"success": puts})).await?;
        }
    }

    /// Uses etcd's JSON gateway, since the envtest archive has no etcdctl.
    async fn call(&self, method: &str, body: &Value) -> Result<Value> {
        let body = body.to_string();
        let head = format!("POST /v3/{method} HTTP/1.0\r\nContent-Length: {}", body.len());
        let mut stream = TcpStream::connect(self.address).await?;
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await?;
        ensure!(reply.starts_with("HTTP/1.0 200"), "etcd refused {method}: {reply}");
        let (_, body) = reply.split_once("\r\n\r\n").context("etcd's reply has no body")?;
        Ok(serde_json::from_str(body)?)
    }
}

fn copy_dir(from: &Path, to: &Path) -> Result<()> {
    output_of(Command::new("cp").arg("-Rp").arg(from).arg(to)).map(drop)
}
