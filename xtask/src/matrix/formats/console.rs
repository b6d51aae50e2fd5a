//! For a person at a terminal, or reading a CI job's output.

use super::{one_line, printable};
use crate::matrix::{CellResult, Report, Status};

/// A row for each cell.
pub fn table(report: &Report) -> String {
    let header = ["target", "profile", "features", "status", "time", ""].map(str::to_owned);
    let rows = report.cells.iter().map(|cell| {
        let features = if cell.features.is_empty() { "-".into() } else { cell.features.join(",") };
        let (profile, status) = (cell.profile.to_string(), cell.status.to_string());
        let seconds = format!("{:.1}s", cell.seconds);
        [cell.target.clone(), profile, features, status, seconds, cell.detail()]
            .map(|text| line(&text))
    });
    let rows: Vec<_> = [header].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; 5] = std::array::from_fn(|column| width(column).unwrap_or_default());
    let lines = rows.iter().map(|row| {
        let padded = row.iter().zip(widths).map(|(text, width)| format!("{text:width$}  "));
        (padded.collect::<String>() + &row[5]).trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// For each failed cell: its name, and its log, its diagnoses and the command that repeats it.
pub fn failures(report: &Report) -> Vec<(String, String)> {
    let failed: Vec<&CellResult> = report.with_status(Status::Failed).collect();
    let accounts = failed.iter().enumerate().map(|(index, cell)| {
        let log = match failed[..index].iter().find(|earlier| earlier.log == cell.log) {
            Some(earlier) => format!("    the same log as {}", line(&earlier.name)),
            None => log(&cell.log),
        };
        let advice =
            cell.advice().lines().map(|text| format!("\n    {}", line(text))).collect::<String>();
        (line(&cell.name), log + &advice)
    });
    accounts.collect()
}

/// The margin keeps a line such as `::error::` from being a command to GitHub's runner.
pub fn log(text: &str) -> String {
    let text = defuse(&printable(text));
    text.lines().map(|line| format!("    | {line}")).collect::<Vec<_>>().join("\n")
}

/// Text for the middle of a line.
pub fn line(text: &str) -> String {
    defuse(&one_line(text))
}

/// CI runners obey `##[command]` anywhere in a line, margin or not.
pub(super) fn defuse(text: &str) -> String {
    text.replace("##[", "## [")
}
