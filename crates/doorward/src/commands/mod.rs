//! The commands, one to a module.

mod audit;
mod check;
mod completions;
mod crd;
mod doctor;
mod eval;
mod lint;
mod pack;
mod plan;
mod schema;
mod serve;
mod test;
mod wait;

/// A Kubernetes admission webhook server for rules that depend on other objects.
///
/// Exit status: 0 fine; 1 denied, a broken rule, a failed case, an evaluation error, a finding of severity
/// `error` or a wait that ran out; 2 bad usage or input, a policy that does not compile, or no cluster.
#[derive(clap::Parser)]
#[command(name = "doorward", version, max_term_width = 100)]
pub enum Command {
    Serve(Box<serve::Args>),
    Lint(lint::Args),
    Check(check::Args),
    Test(test::Args),
    Audit(audit::Args),
    Plan(plan::Args),
    Pack(pack::Args),
    Wait(wait::Args),
    Eval(eval::Args),
    Doctor(doctor::Args),
    Crd(crd::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

impl Command {
    /// An error is bad usage or input.
    pub async fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Lint(args) => return lint::run(args).await,
            Self::Check(args) => return check::run(args).await,
            Self::Test(args) => return test::run(args).await,
            Self::Audit(args) => return audit::run(args).await,
            Self::Eval(args) => return eval::run(&args),
            Self::Doctor(args) => return doctor::run(args).await,
            Self::Wait(args) => return wait::run(args).await,
            Self::Pack(args) => pack::run(args).await?,
            Self::Serve(args) => serve::run(*args).await?,
            Self::Plan(args) => plan::run(args).await?,
            Self::Crd(_) => crd::run()?,
            Self::Schema(args) => schema::run(&args)?,
            Self::Completions(args) => completions::run(&args)?,
        }
        Ok(Exit::Fine)
    }
}

/// How a result or a log is written.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// The exit statuses. Of several, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Fine = 0,
    Refused = 1,
    BadInput = 2,
}
