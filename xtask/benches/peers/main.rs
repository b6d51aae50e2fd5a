//! Times gpukiln beside make and CMake + Ninja, alone and with ccache and sccache, and prints Markdown.
//!
//!     cargo bench --bench peers -- [--runs N] [cuda] [make] [one-compile] [many-files]

mod bench;
mod contender;
mod cuda;
mod many_files;
mod one_compile;

use std::error::Error;

use self::bench::Bench;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

const RACES: [&str; 4] = ["cuda", "make", "one-compile", "many-files"];

fn main() -> Result<()> {
    let (mut runs, mut chosen) = (3, vec![]);
    let mut args = std::env::args().skip(1);
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--runs" => runs = args.next().ok_or("--runs needs a number")?.parse()?,
            name if RACES.contains(&name) => chosen.push(arg),
            "--bench" => {}
            _ => return Err(format!("`{arg}` is neither --runs N nor one of {RACES:?}").into()),
        }
    }
    if runs == 0 {
        return Err("--runs must be at least 1".into());
    }
    let wanted = |name: &str| chosen.is_empty() || chosen.iter().any(|it| it == name);

    let bench = Bench::new()?;
    println!("{}\n", bench.describe()?);
    if wanted("cuda") {
        cuda::run(&bench, cuda::WITH_CMAKE, runs)?;
    }
    if wanted("make") {
        cuda::run(&bench, cuda::WITH_MAKE, runs)?;
    }
    if wanted("one-compile") {
        one_compile::run(&bench, runs)?;
    }
    if wanted("many-files") {
        many_files::run(&bench)?;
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
