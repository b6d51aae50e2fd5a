//! `gpukiln inspect`.

use std::process::ExitCode;

use anstyle::Style;
use camino::Utf8PathBuf;
use gpukiln_base::{Observer, Result, Version, size};
use gpukiln_diagnose::inspect::{Audience, HostCode, Inspection, Kernel, Resources, Way, inspect};
use gpukiln_toolchains::compat::Releases;
use serde_json::json;

use crate::cli::App;

const BOLD: Style = Style::new().bold();
const HEADINGS: [&str; 6] = ["arch", "regs", "spills", "stack", "shared", "size"];
/// Where the output is no terminal.
const USUAL_WIDTH: usize = 80;
const MOST_MEMBERS: usize = 5;
const NARROWEST_NAME: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    /// Libraries, programs, objects, wheels, fatbins, cubins or PTX
    #[arg(required = true, value_name = "FILE")]
    files: Vec<Utf8PathBuf>,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let releases = Releases::built_in();
    let all = args.files.iter().map(|file| inspect(file, &releases)).collect::<Result<Vec<_>>>()?;
    let width = width(app);
    for (index, file) in all.iter().enumerate().filter(|_| !app.terminal.is_json) {
        let mut lines = Vec::from_iter((index > 0).then(String::new));
        // With thousands of kernels, only the end stays on the screen.
        lines.extend(table(&file.kernels, (app.shared.verbose == 0).then_some(width)));
        lines.push(format!("{BOLD}{}{BOLD:#}", file.path));
        for (label, items) in facts(file).into_iter().filter(|(_, items)| !items.is_empty()) {
            lines.extend(wrap(label, &items, width));
        }
        app.terminal.print(&lines.join("\n"));
    }
    for Inspection { path, unreadable, .. } in all.iter().filter(|it| it.unreadable > 0) {
        let text = format!(
            "{path}: {unreadable} pieces of GPU code cannot be read, so kernels are missing"
        );
        app.terminal.warn(&text);
    }
    app.terminal.json(|| json!({ "files": all }));
    Ok(ExitCode::SUCCESS)
}

fn width(app: &App) -> usize {
    let named = app.context.env.get("COLUMNS").and_then(|it| it.parse().ok());
    let of_terminal = || rustix::termios::tcgetwinsize(std::io::stdout()).ok().map(|it| it.ws_col);
    named.or_else(of_terminal).filter(|it| *it > 0).map_or(USUAL_WIDTH, usize::from)
}

/// Without a `width`, names are whole.
fn table(kernels: &[Kernel], width: Option<usize>) -> Vec<String> {
    let shown = |value: Option<u64>| value.map_or("-".into(), |it| it.to_string());
    let rows = kernels.iter().map(|Kernel { name, arch, resources, .. }| {
        let Resources { registers, spill_stores, stack, shared, size, .. } = *resources;
        let [a, b, c, d, e] = [registers, spill_stores, stack, shared, size].map(shown);
        (name.as_str(), [arch.clone(), a, b, c, d, e])
    });
    let rows = Vec::from_iter([("kernel", HEADINGS.map(String::from))].into_iter().chain(rows));
    let widths: [usize; 6] =
        std::array::from_fn(|at| rows.iter().map(|(_, cells)| cells[at].len()).max().unwrap_or(0));
    let taken: usize = widths.iter().map(|width| width + 2).sum();
    let room = width.map_or(usize::MAX, |width| width.saturating_sub(taken).max(NARROWEST_NAME));
    let lines = rows.iter().map(|(name, cells)| {
        let cells = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}  "));
        String::from_iter(cells) + &shorten(name, room)
    });
    if kernels.is_empty() { vec![] } else { lines.chain([String::new()]).collect() }
}

/// The parameters go first, then the outer namespaces, and then the template's arguments.
fn shorten(name: &str, room: usize) -> String {
    let name = name.replace(char::is_control, "?").replace("(anonymous namespace)::", "");
    let mut depth = 0;
    let parameters = name.rfind(|c| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth == 0
    });
    let bare = &name[..parameters.filter(|_| name.ends_with(')')).unwrap_or(name.len())];
    let scopes = &bare[..bare.find('<').unwrap_or(bare.len())];
    let own = &bare[scopes.rfind("::").map_or(0, |at| at + 2)..];
    let fitting = [&name, bare, own].into_iter().find(|it| it.chars().count() <= room);
    fitting.map_or_else(|| String::from_iter(own.chars().take(room - 3)) + "...", str::to_owned)
}

fn facts(file: &Inspection) -> Vec<(&'static str, Vec<String>)> {
    let Audience { machine_code, ptx, lto, hip, cuda, driver, ptx_driver, gpus, .. } =
        &file.audience;
    let HostCode { platforms, glibc, glibcxx, cxxabi, macos, libraries } = &file.host;
    let with = |start: &str, version: &Option<Version>, end: &str| {
        version.as_ref().map(|it| format!("{start}{it}{end}"))
    };
    let running = |way| {
        let chosen = Vec::from_iter(gpus.iter().filter(|gpu| gpu.runs == way));
        let families = chosen.chunk_by(|a, b| a.name == b.name).map(|family| {
            let archs = Vec::from_iter(family.iter().map(|gpu| gpu.arch.as_str())).join(" ");
            family[0].name.as_ref().map_or(archs.clone(), |name| format!("{name} ({archs})"))
        });
        Vec::from_iter(families)
    };
    let members = match file.members.len() {
        ..=MOST_MEMBERS => file.members.clone(),
        count => vec![format!("{count} files with code, which --json lists")],
    };
    let partly = match Vec::from_iter(gpus.iter().filter(|it| it.partly).map(|it| it.arch.clone()))
    {
        all if all.len() > 1 && all.len() == gpus.len() => {
            vec!["all of these: its sources are for different GPUs".into()]
        }
        some => some,
    };
    let kind = [file.kind.to_owned(), size::show(file.bytes)].into_iter().chain(platforms.clone());
    let is_plain = [machine_code, ptx, lto, hip].iter().all(|archs| archs.is_empty());
    let drivers = [
        with("", driver, " or later for machine code"),
        with("", ptx_driver, " or later for PTX"),
        with("that of CUDA ", cuda, " for PTX").filter(|_| ptx_driver.is_none() && !ptx.is_empty()),
    ];
    let system = [
        with("glibc ", glibc, ""),
        with("libstdc++ with GLIBCXX_", glibcxx, ""),
        with("CXXABI_", cxxabi, ""),
        with("macOS ", macos, ""),
    ];
    vec![
        ("is", kind.chain(with("made by CUDA ", cuda, "")).collect()),
        ("holds", members),
        ("GPU code", Vec::from_iter(is_plain.then(|| "none".into()))),
        ("machine code", [&machine_code[..], hip].concat()),
        ("PTX", ptx.clone()),
        ("for LTO", lto.clone()),
        ("runs on", running(Way::MachineCode)),
        ("from PTX on", running(Way::Ptx)),
        ("only partly", partly),
        ("driver", drivers.into_iter().flatten().collect()),
        ("needs", system.into_iter().flatten().collect()),
        ("loads", libraries.iter().cloned().collect()),
    ]
}

/// The items, with commas between them, beside their label.
fn wrap(label: &str, items: &[String], width: usize) -> Vec<String> {
    let mut lines = vec![format!("  {label:13}")];
    for (index, item) in items.iter().enumerate() {
        let comma = if index + 1 < items.len() { "," } else { "" };
        let item = format!(" {}{comma}", item.replace(char::is_control, "?"));
        match lines.last_mut().filter(|line| index == 0 || line.len() + item.len() <= width) {
            Some(line) => *line += &item,
            None => lines.push(format!("{:15}{item}", "")),
        }
    }
    lines
}
