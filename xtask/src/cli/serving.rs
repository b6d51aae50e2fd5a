//! The pool around another build, for `exec` and `wheel`.

use gpukiln_base::{Observer, Result};
use gpukiln_compilers::{CudaArch, gpu_code};
use gpukiln_foreign::exec::Stage;
use gpukiln_foreign::service::{POOL, Server, Tally};
use gpukiln_toolchains::handoff::{CLIENT, Changes};

use super::App;
use super::terminal::Explanations;

/// How `cmake --build` and torch's extensions are told how many compiles to start.
const JOB_COUNTS: [&str; 2] = ["CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS"];

/// `work` gets the build's variables, which then also lead to the pool.
pub fn serve<T>(
    app: &App,
    stage: &Stage<'_>,
    mut changes: Changes,
    progress: &dyn Observer,
    work: impl FnOnce(&Changes) -> T,
) -> Result<(T, Tally)> {
    changes.insert(CLIENT.into(), app.context.launcher.clone().map(Into::into));
    // Each compiler holds a token of its make while it waits for the pool, so the pool takes none.
    let set = changes.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)));
    let outer = stage.session.context();
    let context = outer.for_env(outer.env.without_jobserver().with(set));
    let archs = if stage.names_archs || stage.forces_archs {
        &stage.session.setup().archs[..]
    } else {
        &[]
    };
    let runner = &app.runner_in(&context)?;
    // A farm is kept busy only by a build that starts more compiles than this machine could run.
    if runner.width() > runner.pool().jobs {
        for name in JOB_COUNTS.into_iter().filter(|name| context.env.get(name).is_none()) {
            changes.insert(name.into(), Some(runner.width().to_string()));
        }
    }
    let server = Server {
        context: &context,
        runner,
        top: &outer.env.cwd,
        shortcuts: app.shared.shortcuts(),
        archs,
        notes: &Explanations(&app.terminal),
        progress,
    };
    let (result, tally) = server.serve_during(|socket| {
        changes.insert(POOL.into(), Some(socket.to_string()));
        work(&changes)
    })?;
    warn_of_other_archs(app, &tally, archs, stage.forces_archs);
    Ok((result, tally))
}

/// As in `4.12s (38 ran, 16 cached)`.
pub fn counts(seconds: f64, Tally { ran, cached, remote, missed, .. }: &Tally) -> String {
    let others =
        if *missed > 0 { format!(", {missed} left to the compiler") } else { String::new() };
    format!("{seconds:.2}s ({}{others})", work_done(ran.len(), remote.len(), cached.len()))
}

/// As in `38 ran, 30 of them remotely, 16 cached`.
pub fn work_done(ran: usize, remote: usize, cached: usize) -> String {
    let remote = if remote > 0 { format!(", {remote} of them remotely") } else { String::new() };
    format!("{ran} ran{remote}, {cached} cached")
}

fn warn_of_other_archs(app: &App, tally: &Tally, asked: &[CudaArch], are_forced: bool) {
    let cure = match are_forced {
        true => "the build names them in a file of options, which `--force-archs` does not read",
        false => "the build names its own, and `--force-archs` replaces those",
    };
    for (built, sources) in &tally.strays {
        let first = sources.first().map_or("", String::as_str);
        let more = if sources.len() > 1 {
            format!(" and {} more", sources.len() - 1)
        } else {
            String::new()
        };
        let (built, asked) = (gpu_code::list(built), gpu_code::list(asked));
        app.context.observer.warn(&format!(
            "{first}{more}: the GPU architectures are {built} and not {asked}; {cure}"
        ));
    }
}
