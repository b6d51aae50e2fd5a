//! `gpukiln cache`.

use std::process::ExitCode;

use gpukiln_base::{Result, size};
use gpukiln_engine::DiskCache;
use serde_json::json;

use crate::cli::App;
use crate::cli::terminal::GOOD;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show its size and how often it was hit
    Stats,

    /// Remove the results that were used longest ago
    Gc {
        /// How much to keep, as in `2G` or `0` [default: GPUKILN_CACHE_SIZE, or else 10G]
        #[arg(long, value_parser = size::parse, value_name = "SIZE")]
        max_size: Option<u64>,
    },
}

pub fn run(app: &App, command: &Command) -> Result<ExitCode> {
    let cache = DiskCache::open(&app.context.env)?;
    let mut stats = cache.stats();
    if let Command::Gc { max_size } = command {
        cache.collect_garbage(*max_size)?;
        let before = std::mem::replace(&mut stats, cache.stats());
        app.terminal.line(GOOD, "Freed", &size::show(before.bytes.saturating_sub(stats.bytes)));
    }
    let (size, limit) = (size::show(stats.bytes), size::show(stats.limit));
    app.terminal.print(&format!(
        "folder   {}\nsize     {size} of {limit}\nentries  {}\nhits     {} ({} remote)\nmisses   {}",
        stats.dir, stats.entries, stats.hits, stats.remote_hits, stats.misses
    ));
    app.terminal.json(|| json!(stats));
    Ok(ExitCode::SUCCESS)
}
