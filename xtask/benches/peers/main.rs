//! Times gpukiln beside make and CMake + Ninja, alone and with ccache and sccache, and prints Markdown.
//!
//!     cargo bench --bench peers -- [--runs N] [RACE...]
//!     cargo bench --bench peers -- --simulate TRACE

mod bench;
mod contender;
mod cuda;
mod farm;
mod many_files;
mod one_compile;
mod projects;
mod simulation;

use std::error::Error;

use self::bench::Bench;
use self::projects::{MUCH_HOST_CODE, TEMPLATES};

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

type Race = fn(&Bench, usize) -> Result<()>;

const RACES: [(&str, Race); 7] = [
    ("cuda", |bench, runs| cuda::run(bench, &TEMPLATES, cuda::WITH_CMAKE, runs)),
    ("make", |bench, runs| cuda::run(bench, &TEMPLATES, cuda::WITH_MAKE, runs)),
    ("switches", |bench, runs| cuda::run(bench, &TEMPLATES, cuda::SWITCHES, runs)),
    ("host-code", |bench, runs| cuda::run(bench, &MUCH_HOST_CODE, cuda::WITH_CMAKE, runs)),
    ("one-compile", one_compile::run),
    ("many-files", |bench, _| many_files::run(bench)),
    ("farm", farm::run),
];

fn main() -> Result<()> {
    let (mut runs, mut chosen, names) = (3, vec![], RACES.map(|(name, _)| name));
    let mut args = std::env::args().skip(1);
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--runs" => runs = args.next().ok_or("--runs needs a number")?.parse()?,
            "--simulate" => {
                return simulation::run(&args.next().ok_or("--simulate needs a trace")?);
            }
            name if names.contains(&name) => chosen.push(arg),
            "--bench" => {}
            _ => return Err(format!("`{arg}` is neither --runs N nor one of {names:?}").into()),
        }
    }
    if runs == 0 {
        return Err("--runs must be at least 1".into());
    }

    let mut bench = Bench::new()?;
    if chosen != ["farm"] {
        bench.add_peers()?;
    }
    println!("{}\n", bench.describe()?);
    for (name, race) in RACES {
        if chosen.is_empty() || chosen.iter().any(|it| it == name) {
            println!("## {name}\n");
            race(&bench, runs)?;
        }
    }
    Ok(())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

fn print_row(cells: impl IntoIterator<Item = impl Into<String>>) {
    println!("| {} |", cells.into_iter().map(Into::into).collect::<Vec<_>>().join(" | "));
}

fn print_header(titles: &[&str]) {
    print_row(titles.iter().copied());
    print_row(titles.iter().map(|_| "---"));
}
