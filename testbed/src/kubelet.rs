//! Runs the Deployments and Jobs of Doorward's image, as their controllers and a kubelet would.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::tools::items;
use crate::{
    Client, ControlPlane, Identity, Installation, Network, Pod, Process, Replica, Service, Signal,
    TIMINGS, meanwhile,
};

/// Gives each Deployment one replica, under its own account and with its ConfigMaps. It acts only
/// [`during`](Self::during) some work.
pub struct Kubelet {
    /// The control plane.
    pub plane: ControlPlane,
    /// A client with the admin's permissions.
    pub client: Client,
    network: Network,
    program: PathBuf,
    /// By the Deployment's uid.
    deployments: RefCell<BTreeMap<String, Running>>,
    /// By the Job's uid.
    jobs: RefCell<BTreeMap<String, Rc<(Process, Pod)>>>,
    job_log: RefCell<String>,
}

#[derive(Clone)]
struct Running {
    name: String,
    template: Value,
    replica: Rc<Replica>,
    /// The replica that serves until this one is ready.
    earlier: Option<Rc<Replica>>,
    is_published: bool,
}

impl Kubelet {
    /// Starts a control plane. `program` stands for every image called `doorward`.
    pub async fn start(network: Network, program: impl Into<PathBuf>) -> Result<Self> {
        let plane = network.control_plane().start().await?;
        let (deployments, jobs, job_log) = Default::default();
        let (client, program) = (Client::new(&plane)?, program.into());
        Ok(Self { plane, client, network, program, deployments, jobs, job_log })
    }

    /// Runs the cluster's workloads until `work` ends.
    pub async fn during<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        meanwhile(work, || self.sync()).await
    }

    /// The latest replica of a Deployment. One that is killed is not started again.
    pub fn replica(&self, deployment: &str) -> Result<Rc<Replica>> {
        let deployments = self.deployments.borrow();
        let found = deployments.values().find(|it| it.name == deployment);
        Ok(Rc::clone(&found.with_context(|| format!("{deployment} does not run"))?.replica))
    }

    /// What the Job that ended last has printed.
    pub fn job_log(&self) -> String {
        self.job_log.borrow().clone()
    }

    async fn sync(&self) -> Result<()> {
        let deployments = self.list("/apis/apps/v1/deployments").await?;
        let exists = |uid: &String| deployments.iter().any(|it| text(it, "/metadata/uid") == uid);
        self.deployments.borrow_mut().retain(|uid, _| exists(uid));
        for deployment in &deployments {
            self.run_deployment(deployment).await?;
        }
        for job in self.list("/apis/batch/v1/jobs").await? {
            if job.pointer("/status/conditions").is_none() {
                self.run_job(&job).await?;
            }
        }
        Ok(())
    }

    async fn list(&self, path: &str) -> Result<Vec<Value>> {
        let list = self.client.get(path).await?;
        let is_ours = |it: &&Value| {
            text(it, "/spec/template/spec/containers/0/image").starts_with("doorward:")
        };
        Ok(items(&list, "/items").filter(is_ours).cloned().collect())
    }

    async fn run_deployment(&self, deployment: &Value) -> Result<()> {
        let [uid, namespace, name] =
            ["uid", "namespace", "name"].map(|it| text(deployment, &format!("/metadata/{it}")));
        let template = deployment.pointer("/spec/template").context("no template")?;
        let known = self.deployments.borrow().get(uid).cloned();
        // A pod whose ConfigMap is missing does not start, and one that runs keeps its files.
        let Ok(args) = self.mount(deployment).await else { return Ok(()) };
        let mut running = match known {
            Some(running) if running.template == *template => running,
            earlier => {
                let (process, pod) = self.spawn(deployment, &args, &TIMINGS).await?;
                Running {
                    name: name.to_owned(),
                    template: template.clone(),
                    replica: Rc::new(Replica::new(process, pod)),
                    earlier: earlier.map(|it| it.replica),
                    is_published: false,
                }
            }
        };
        let is_ready =
            async || running.replica.get("/readyz").await.is_ok_and(|it| it.status() == 200);
        if !running.is_published && is_ready().await {
            let service = Service::new(namespace, name, Installation::PORT);
            service.publish(&self.plane, &[&running.replica.pod], &[]).await?;
            running.earlier.iter().try_for_each(|it| it.process.signal(Signal::TERM))?;
            running.is_published = true;
        }
        self.deployments.borrow_mut().insert(uid.to_owned(), running);
        Ok(())
    }

    async fn run_job(&self, job: &Value) -> Result<()> {
        let [uid, namespace, name] =
            ["uid", "namespace", "name"].map(|it| text(job, &format!("/metadata/{it}")));
        let Some(running) = self.jobs.borrow().get(uid).cloned() else {
            let started = self.spawn(job, &self.mount(job).await?, &[]).await?;
            self.jobs.borrow_mut().insert(uid.to_owned(), Rc::new(started));
            return Ok(());
        };
        let Some(exit) = running.0.exit_status() else { return Ok(()) };
        self.job_log.replace(running.0.logs());
        let time = text(job, "/metadata/creationTimestamp");
        let conditions = |kinds: [&str; 2]| kinds.map(|it| json!({"type": it, "status": "True"}));
        let status = match exit.success() {
            true => json!({
                "startTime": time, "completionTime": time, "succeeded": 1,
                "conditions": conditions(["SuccessCriteriaMet", "Complete"]),
            }),
            false => json!({
                "startTime": time, "failed": 1, "conditions": conditions(["FailureTarget", "Failed"]),
            }),
        };
        let path = format!("/apis/batch/v1/namespaces/{namespace}/jobs/{name}/status");
        self.client.patch(&path, &json!({"status": status})).await?.admitted().map(drop)
    }

    async fn mount(&self, workload: &Value) -> Result<Vec<String>> {
        let root = self.plane.dir().join(text(workload, "/metadata/uid"));
        mount_config_maps(&self.plane, workload, &root).await
    }

    async fn spawn(
        &self,
        workload: &Value,
        args: &[String],
        extra: &[&str],
    ) -> Result<(Process, Pod)> {
        let account = text(workload, "/spec/template/spec/serviceAccountName");
        let identity = Identity::ServiceAccount(text(workload, "/metadata/namespace"), account);
        let kubeconfig = self.plane.kubeconfig_for(&identity).await?;
        let name = format!("{}-{:x}", text(workload, "/metadata/name"), fastrand::u16(..));
        let pod = self.network.pod(&name).await?;
        let mut command = pod.command(&self.program);
        command.args(args).args(extra).env("KUBECONFIG", kubeconfig).env("HOSTNAME", name);
        Ok((Process::spawn(&mut command)?, pod))
    }
}

/// The harness shows what is printed only if the test fails.
impl Drop for Kubelet {
    fn drop(&mut self) {
        for Running { name, replica, .. } in self.deployments.borrow().values() {
            println!("{name}:\n{}", replica.process.log_tail());
        }
        println!("The last Job:\n{}", self.job_log.borrow());
    }
}

/// Writes the files of a workload's ConfigMaps below `root`, and returns its arguments with those paths.
pub async fn mount_config_maps(
    plane: &ControlPlane,
    workload: &Value,
    root: &Path,
) -> Result<Vec<String>> {
    let (namespace, pod) = (text(workload, "/metadata/namespace"), "/spec/template/spec");
    let pod = workload.pointer(pod).context("no pod")?;
    for mount in items(pod, "/containers/0/volumeMounts") {
        let volume = items(pod, "/volumes").find(|it| it.get("name") == mount.get("name"));
        let volume = volume.context("a mount has no volume")?;
        let name = text(volume, "/configMap/name");
        let map = plane.get(&format!("/api/v1/namespaces/{namespace}/configmaps/{name}")).await?;
        let folder = root.join(text(mount, "/mountPath").trim_start_matches('/'));
        for (key, contents) in map.get("data").and_then(Value::as_object).into_iter().flatten() {
            let item = items(volume, "/configMap/items").find(|it| text(it, "/key") == key);
            let file = folder.join(item.map_or(&**key, |it| text(it, "/path")));
            if fs::read_to_string(&file).ok().as_deref() != contents.as_str() {
                fs::create_dir_all(file.parent().context("no folder")?)?;
                fs::write(file, contents.as_str().unwrap_or_default())?;
            }
        }
    }
    let args = items(pod, "/containers/0/args").filter_map(Value::as_str);
    Ok(args.map(|it| it.replace("=/etc/", &format!("={}/etc/", root.display()))).collect())
}

fn text<'v>(value: &'v Value, pointer: &str) -> &'v str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}
