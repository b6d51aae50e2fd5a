//! How a source comes to include a header, read from the trace that a preprocessor prints for `-H`.
//!
//! The trace covers the host pass and each device pass, and is there even if a pass fails.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::files;

/// Each header in the order it was opened, with its depth; the source's own includes are at 1.
pub struct Trace(Vec<(usize, Utf8PathBuf)>);

impl Trace {
    pub fn parse(output: &str) -> Self {
        let entries = output.lines().filter_map(|line| {
            let path = line.trim_start_matches('.');
            let depth = line.len() - path.len();
            let path = path.strip_prefix(' ').filter(|_| depth > 0)?;
            Some((depth, files::normalize(path.as_ref())))
        });
        Self(entries.collect())
    }

    /// The headers that lead from the source to the first `wanted` one, which comes last.
    pub fn chain_to(&self, wanted: impl Fn(&Utf8Path) -> bool) -> Option<Vec<Utf8PathBuf>> {
        let mut chain = Vec::new();
        for (depth, path) in &self.0 {
            chain.truncate(depth - 1);
            chain.push(path);
            if wanted(path) {
                return Some(chain.into_iter().cloned().collect());
            }
        }
        None
    }
}

/// The number of the first line of `file` that may include `header`, and the name it has there.
/// `None` where a macro supplies the name.
pub fn directive(file: &Utf8Path, header: &Utf8Path) -> Option<(usize, String)> {
    let text = fs::read(file).ok()?;
    gpukiln_base::text::decode(&text).lines().zip(1..).find_map(|(line, number)| {
        let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
        let name = rest.split(['<', '>', '"']).nth(1)?;
        let tail = name.rsplit("../").next()?.trim_start_matches("./");
        header.ends_with(tail).then(|| (number, name.to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_leaves_out_finished_headers_and_earlier_passes() {
        let trace = Trace::parse(
            ". a.h\n.. b.h\nMultiple include guards may be useful for:\n./b.h\n\
             . a.h\n.. b.h\n... deep.h\n.. x/../my c.h\n... /usr/include/boost/d.hpp\n",
        );
        let chain = trace.chain_to(|path| path.ends_with("boost/d.hpp")).unwrap();
        assert_eq!(chain, ["a.h", "my c.h", "/usr/include/boost/d.hpp"]);
        assert_eq!(trace.chain_to(|path| path == "e.h"), None);
    }
}
