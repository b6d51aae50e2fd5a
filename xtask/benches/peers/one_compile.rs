//! What one C compile costs when its result is in the cache.

use std::thread;
use std::time::Duration;

use crate::bench::{Bench, measure, write};
use crate::{Result, median, print_header, print_row};

const SOURCE: &str = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n\
                      int main(void) { return puts(getenv(\"HOME\")); }\n";
const CALLS: usize = 300;

pub fn run(bench: &Bench, runs: usize) -> Result<()> {
    let dir = bench.folder("one-compile")?;
    write(&dir.join("a.c"), SOURCE)?;
    // ccache does not trust the hash of a file that is this new.
    thread::sleep(Duration::from_secs(2));
    let script = |compiler: &str, calls: usize| {
        format!("for i in $(seq {calls}); do {compiler} -O2 -c a.c -o a.o; done")
    };
    let time = |is_exec: bool, calls| {
        let mut command =
            bench.cached(if is_exec { "gpukiln" } else { "sh" }, &dir, &dir.join("cache"));
        match is_exec {
            true => {
                command.args(["exec", "--target", "host", "--", "sh", "-ec", &script("cc", calls)])
            }
            false => command.args(["-ec", &script("ccache cc", calls)]),
        };
        measure(&mut command).map(|cost| cost.seconds * 1000.0 / calls as f64)
    };
    let mut times = [vec![], vec![]];
    for _ in 0..runs {
        for (is_exec, times) in [false, true].into_iter().zip(&mut times) {
            time(is_exec, 1)?;
            times.push(time(is_exec, CALLS)?);
        }
    }
    let [theirs, ours] = times.map(median);
    println!("Milliseconds for one of {CALLS} cached compiles, median of {runs}:\n");
    print_header(&["ccache", "under `exec`", "ratio"]);
    print_row([format!("{theirs:.1}"), format!("{ours:.1}"), format!("{:.2}x", ours / theirs)]);
    println!();
    Ok(())
}
