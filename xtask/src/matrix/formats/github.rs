//! For GitHub Actions: annotations, and the job's summary.

use std::sync::LazyLock;

use camino::Utf8Path;
use gpukiln_base::files;
use regex::Regex;

use super::console::defuse;
use super::markdown::{self, escape, fenced};
use super::{printable, shortened};
use crate::matrix::{Report, Status};

/// GitHub drops a summary of more than 1 MiB, so all logs together get half of that.
const ROOM_FOR_LOGS: usize = 500_000;
const LONGEST_LOG: usize = 20_000;

/// A workflow command for each cell that failed or was unavailable. `project` is the way from the
/// repository's root to the project's.
pub fn annotations(report: &Report, project: &Utf8Path, is_strict: bool) -> Vec<String> {
    let commands = report.cells.iter().filter_map(|cell| {
        let (level, mut message) = match cell.status {
            Status::Failed => ("error", format!("{}\n{}", cell.detail(), cell.advice())),
            Status::Unavailable => (if is_strict { "error" } else { "warning" }, cell.detail()),
            Status::Built | Status::Passed => return None,
        };
        let mut properties =
            format!("title={}", property(&format!("{} {}", cell.name, cell.status)));
        if let Some((file, line, text)) = first_error(&printable(&cell.log)) {
            let file = files::normalize(&project.join(file));
            properties += &format!(",file={},line={line}", property(file.as_str()));
            message = format!("{text}\n{message}");
        }
        Some(format!("::{level} {properties}::{}", data(&message)))
    });
    commands.collect()
}

pub fn summary(report: &Report) -> String {
    let mut text = format!("### Matrix: {}\n\n{}", report.tally(), markdown::support_table(report));
    let limit = LONGEST_LOG.min(ROOM_FOR_LOGS / report.count(Status::Failed).max(1));
    for cell in report.with_status(Status::Failed) {
        let (advice, log) = (fenced(&cell.advice()), fenced(&shortened(&cell.log, limit)));
        text += &format!(
            "\n#### {} failed\n\n{advice}\n<details><summary>Log</summary>\n\n{log}\n</details>\n",
            escape(&cell.name)
        );
    }
    text + "\n"
}

/// The file, the line and the text of the first error that GCC, Clang or nvcc places in the project.
fn first_error(log: &str) -> Option<(&str, &str, &str)> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        let place = r"^([^/ :\n][^:\n]*?)(?::([0-9]+)(?::[0-9]+)?|\(([0-9]+)\))";
        Regex::new(&format!("(?m){place}: (?:fatal |catastrophic )?error.*$")).expect("it is valid")
    });
    let found = ERROR.captures(log)?;
    let line = found.get(2).or(found.get(3))?;
    Some((found.get(1)?.as_str(), line.as_str(), found.get(0)?.as_str()))
}

fn data(text: &str) -> String {
    defuse(&printable(text)).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_placed_in_the_projects_own_files() {
        let place = |log| first_error(log).map(|(file, line, _)| (file, line));
        assert_eq!(place("a.c:1:2: warning: w\nsrc/b c.c:3:4: error: e"), Some(("src/b c.c", "3")));
        assert_eq!(place("k.cu(7): error: identifier \"x\" is undefined"), Some(("k.cu", "7")));
        assert_eq!(place("/usr/include/x.h:9:1: error: e\ncollect2: error: ld returned 1"), None);
    }
}
