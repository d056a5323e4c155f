//! The cluster that the demo plays on, and kubectl with an audience.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use doorward_testbed::crds::schemaless;
use doorward_testbed::{
    ControlPlane, Identity, Output, Process, Relay, eventually, free_port, run,
};

const KINDS: [(&str, &str, &[&str]); 5] = [
    ("elbv2.k8s.aws/v1beta1", "Namespaced", &["TargetGroupBinding"]),
    (
        "controller.kubeslice.io/v1alpha1",
        "Namespaced",
        &["Project", "Cluster", "SliceConfig", "SliceQoSConfig", "ServiceExportConfig"],
    ),
    ("worker.kubeslice.io/v1alpha1", "Namespaced", &["WorkerSliceConfig"]),
    (
        "hnc.x-k8s.io/v1alpha2",
        "Namespaced",
        &["HierarchicalResourceQuota", "HierarchyConfiguration", "SubnamespaceAnchor"],
    ),
    ("hnc.x-k8s.io/v1alpha2", "Cluster", &["HNCConfiguration"]),
];

pub struct Stage {
    pub plane: ControlPlane,
    /// Doorward's link to the API server.
    pub link: Relay,
    pub doorward: Process,
    command: Command,
}

impl Stage {
    pub async fn start(program: PathBuf) -> Result<Self> {
        let plane = ControlPlane::start().await?;
        let crds = KINDS.iter().flat_map(|(version, scope, kinds)| {
            kinds.iter().map(|kind| format!("{}\n", schemaless(version, kind, scope)))
        });
        plane.apply(&crds.collect::<String>()).await?;
        let mut print_crd = Command::new(&program);
        print_crd.arg("crd");
        plane.apply(&run(print_crd, "").await?.ok()?).await?;
        plane.apply(include_str!("cluster.yaml")).await?;

        let (link, address) = (plane.relay()?, format!("127.0.0.1:{}", free_port()?));
        let mut command = Command::new(program);
        command.args([
            "serve",
            "--pack=hnc",
            "--pack=kubeslice",
            "--pack=aws-lbc",
            "--reports",
            "--namespace=doorward",
            "--log-format=text",
        ]);
        command.args(["--listen", &address, "--register-url", &format!("https://{address}")]);
        command.arg("--kubeconfig").arg(plane.kubeconfig_via(&link, &Identity::Admin).await?);
        Ok(Self { doorward: Process::spawn(&mut command)?, plane, link, command })
    }

    pub async fn restart_doorward(&mut self) -> Result<()> {
        self.doorward = Process::spawn(&mut self.command)?;
        self.doorward.wait_for_log("listening").await.map(drop)
    }

    /// Runs kubectl, and shows the command and what it printed. `file` is a name and its contents.
    pub async fn kubectl(&self, args: &str, (name, contents): (&str, &str)) -> Result<Output> {
        println!("\n   $ kubectl {args} -f {name}");
        let args: Vec<&str> = args.split(' ').chain(["-f-"]).collect();
        Ok(shown(self.plane.kubectl_with_stdin(&args, contents).await?))
    }

    /// Runs `doorward audit` on the cluster, and shows it likewise.
    pub async fn audit(&self, (name, contents): (&str, &str)) -> Result<Output> {
        println!("\n   $ doorward audit --policies {name}");
        std::fs::write(self.plane.dir().join(name), contents)?;
        let mut audit = Command::new(self.command.get_program());
        audit.current_dir(self.plane.dir()).env("KUBECONFIG", self.plane.kubeconfig());
        audit.args(["audit", "--policies", name]);
        Ok(shown(run(audit, "").await?))
    }

    /// Waits, unseen, until a dry run of `manifest` is answered with `text`.
    pub async fn until_answered(&self, manifest: &str, text: &str) -> Result<()> {
        eventually("Doorward to be in force", || async {
            let output = self
                .plane
                .kubectl_with_stdin(&["create", "--dry-run=server", "-oyaml", "-f-"], manifest)
                .await?;
            ensure!(output.stdout.contains(text) || output.stderr.contains(text), "{output}");
            Ok(())
        })
        .await
    }
}

fn shown(output: Output) -> Output {
    output.stdout.lines().chain(output.stderr.lines()).for_each(|line| println!("   {line}"));
    output
}

/// Says what a step has checked.
pub fn held(fact: &str) {
    println!("   ✓ {fact}");
}
