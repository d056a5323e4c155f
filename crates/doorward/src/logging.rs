//! The server's log, on standard error.

use std::io::{self, IsTerminal};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::commands::Format;

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct LogArgs {
    /// The form of log lines [default: text on a terminal, else json]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<Format>,

    /// The least severe lines to log: error, warn, info, or debug, which says why each request was decided as it was
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

impl LogArgs {
    pub fn install(&self) {
        // Only our own lines: the libraries' are not rate-limited, and may quote objects.
        let ours = Targets::new().with_target("doorward", self.log_level);
        let is_terminal = io::stderr().is_terminal();
        let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
        let default = if is_terminal { Format::Text } else { Format::Json };
        let layer = match self.log_format.unwrap_or(default) {
            Format::Text => layer.with_ansi(is_terminal).boxed(),
            Format::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
        };
        tracing_subscriber::registry().with(layer.with_filter(ours)).init();
    }
}
