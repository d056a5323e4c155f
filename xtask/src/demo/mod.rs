//! `cargo xtask demo`: the three incidents with Doorward in the webhooks' place, a rollout and a race.

mod consistency;
mod rollout;
mod stage;
mod steps;

use anyhow::Result;

use self::stage::Stage;
use crate::workspace;

#[derive(clap::Args)]
pub struct Args {
    /// Stay up afterwards, and print a kubeconfig to play with
    #[arg(long)]
    keep: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let program = workspace::build_doorward(false)?;
    println!(
        "Starting etcd, kube-apiserver, and Doorward with the hnc, kubeslice and aws-lbc packs."
    );
    let mut stage = Stage::start(program).await?;
    if let Err(error) = steps::all(&mut stage).await {
        eprintln!("\nDoorward's log:\n{}", stage.doorward.logs());
        return Err(error);
    }
    println!("\nEvery step held.");
    if args.keep {
        stage.restart_doorward().await?;
        println!(
            "\nDoorward is running again, and serves any AdmissionPolicy that you apply. In another shell:\n"
        );
        println!("  export KUBECONFIG={}", stage.plane.kubeconfig().display());
        println!(
            "  export PATH={}:$PATH",
            stage.plane.binaries().path("kubectl").with_file_name("").display()
        );
        println!(
            "  kubectl apply -f examples/crds.yaml -f examples/policies\n  kubectl get admissionpolicies\n\nPress Ctrl-C to stop."
        );
        tokio::signal::ctrl_c().await?;
    }
    Ok(())
}
