//! kubectl, Helm and the controllers, pointed at a control plane and at nothing of the user's.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use crate::{Binaries, ControlPlane, Output, Process, eventually, run, skip};

impl ControlPlane {
    /// Runs kubectl as the admin.
    pub async fn kubectl(&self, args: &[&str]) -> Result<Output> {
        self.kubectl_with_stdin(args, "").await
    }

    /// Runs kubectl as the admin, with `stdin` as its input.
    pub async fn kubectl_with_stdin(&self, args: &[&str], stdin: &str) -> Result<Output> {
        run(self.kubectl_command(&self.kubeconfig(), args), stdin).await
    }

    /// Runs kubectl with another kubeconfig file.
    pub async fn kubectl_as(&self, kubeconfig: &Path, args: &[&str]) -> Result<Output> {
        run(self.kubectl_command(kubeconfig, args), "").await
    }

    /// A kubectl command to adjust and then pass to [`run`] or [`crate::Process::spawn`].
    pub fn kubectl_command(&self, kubeconfig: &Path, args: &[&str]) -> Command {
        self.tool(self.binaries.path("kubectl"), kubeconfig, args)
    }

    /// Runs Helm as the admin.
    pub async fn helm(&self, args: &[&str]) -> Result<Output> {
        run(self.tool(Binaries::helm().await?, &self.kubeconfig(), args), "").await
    }

    /// Runs Helm 3 as the admin.
    pub async fn helm_3(&self, args: &[&str]) -> Result<Output> {
        run(self.tool(Binaries::helm_3().await?, &self.kubeconfig(), args), "").await
    }

    /// Runs some of kube-controller-manager's controllers, each under its own account. `None` means that
    /// the binaries lack it, and that the test was said to be skipped.
    pub fn start_controllers(&self, controllers: &[&str]) -> Result<Option<Process>> {
        let program = self.binaries.path("kube-controller-manager");
        if !program.is_file() {
            skip(&anyhow!("there is no {}; conda-forge has one", program.display()))?;
            return Ok(None);
        }
        let flags =
            ["--leader-elect=false", "--secure-port=0", "--use-service-account-credentials"];
        let mut command = self.tool(program, &self.kubeconfig(), &flags);
        command.arg(format!("--controllers={}", controllers.join(",")));
        Process::spawn(command.arg("--kubeconfig").arg(self.kubeconfig())).map(Some)
    }

    /// Applies YAML or JSON documents, and waits until any CRDs among them are served.
    ///
    /// A custom resource must come in a later call than its CRD.
    pub async fn apply(&self, manifests: &str) -> Result<()> {
        let args = ["apply", "--server-side", "--force-conflicts", "--validate=false", "-oname"];
        let applied = self.kubectl_with_stdin(&[&args[..], &["-f-"]].concat(), manifests).await?;
        for line in applied.ok()?.lines() {
            if let Some(crd) = line.strip_prefix("customresourcedefinition.apiextensions.k8s.io/") {
                eventually(&format!("{crd} to be served"), || self.check_served(crd)).await?;
            }
        }
        Ok(())
    }

    /// Reads any path of the API as the admin.
    pub async fn get(&self, path: &str) -> Result<Value> {
        let request = http::Request::get(path).body(Vec::new())?;
        Ok(self.client()?.request(request).await?)
    }

    async fn check_served(&self, name: &str) -> Result<()> {
        let (plural, group) = name.split_once('.').unwrap_or_default();
        let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}");
        let crd = self.get(&path).await?;
        for version in items(&crd, "/spec/versions").filter(|v| v["served"] == true) {
            let version = version["name"].as_str().unwrap_or_default();
            let discovery = self.get(&format!("/apis/{group}/{version}")).await?;
            ensure!(items(&discovery, "/resources").any(|r| r["name"] == plural), "undiscovered");
            self.get(&format!("/apis/{group}/{version}/{plural}?limit=1")).await?;
        }
        Ok(())
    }

    /// An empty environment keeps out the user's kubeconfig, caches, preferences and proxies.
    fn tool(&self, program: PathBuf, kubeconfig: &Path, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.dir()).env("KUBECONFIG", kubeconfig).args(args);
        command
    }
}

pub(crate) fn items<'a>(
    object: &'a Value,
    pointer: &str,
) -> impl Iterator<Item = &'a Value> + use<'a> {
    object.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
}
