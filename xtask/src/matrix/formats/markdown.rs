//! The support table of an install guide. It has no times in it, so it changes when support does.

use std::collections::{BTreeMap, BTreeSet};

use gpukiln_toolchains::{Family, TOOLS};
use indexmap::IndexSet;

use super::{one_line, printable};
use crate::matrix::{CellResult, Report, Status};
use crate::testing;

const LEGEND: &str = "**tested**: built, and its tests ran and passed. \
    **built, not run**: it compiles and links, and no test ran. \
    **unavailable**: it could not be tried. **-**: not part of this run.";

/// A target with the tools that built it. Reports from two machines can give one target two rows.
struct Row<'a> {
    label: String,
    tools: Option<[String; 3]>,
    cells: Vec<&'a CellResult>,
}

pub fn support_table(report: &Report) -> String {
    let sets: IndexSet<&Vec<String>> = report.cells.iter().map(|cell| &cell.features).collect();
    let titles = ["Target", "Compiler", "CUDA", "Oldest system", "Libraries"].map(str::to_owned);
    let header: Vec<String> = (titles.into_iter())
        .chain(sets.iter().map(|set| match set.is_empty() {
            true => "no features".to_owned(),
            false => escape(&set.join(", ")),
        }))
        .collect();
    let mut lines = vec![vec!["---".to_owned(); header.len()]];
    lines.insert(0, header);

    let mut notes = IndexSet::new();
    for Row { label, tools, cells } in rows(report) {
        let facts = [label].into_iter().chain(tools.unwrap_or_default()).chain([libraries(&cells)]);
        let verdicts = sets.iter().map(|set| {
            let cell = cells.iter().find(|cell| cell.features == **set);
            cell.map_or_else(|| "-".to_owned(), |cell| verdict(cell, &mut notes))
        });
        lines.push(facts.map(|text| escape(&text)).chain(verdicts).collect());
    }
    let mut text: String = lines.iter().map(|line| format!("| {} |\n", line.join(" | "))).collect();
    text += &format!("\n{LEGEND}\n");
    if !notes.is_empty() {
        text.push('\n');
        text.extend(
            (1..).zip(notes).map(|(number, note)| format!("{number}. {}\n", escape(&note))),
        );
    }
    text
}

fn rows(report: &Report) -> Vec<Row<'_>> {
    let has_one_profile = report.cells.windows(2).all(|pair| pair[0].profile == pair[1].profile);
    let mut rows: Vec<Row<'_>> = Vec::new();
    for cell in &report.cells {
        let label = match has_one_profile {
            true => cell.target.clone(),
            false => format!("{} ({})", cell.target, cell.profile),
        };
        let tools = tools(cell);
        let suits = |row: &&mut Row<'_>| {
            row.label == label && row.tools.as_ref().zip(tools.as_ref()).is_none_or(|(a, b)| a == b)
        };
        match rows.iter_mut().find(suits) {
            Some(row) => {
                row.tools = row.tools.take().or(tools);
                row.cells.push(cell);
            }
            None => rows.push(Row { label, tools, cells: vec![cell] }),
        }
    }
    rows
}

/// The compiler, CUDA and the oldest system, for a cell that came as far as asking.
fn tools(cell: &CellResult) -> Option<[String; 3]> {
    let shown = |key: &str, title: &str| Some(format!("{title}{}", cell.versions.get(key)?));
    let compiler = (cell.versions.keys().filter_map(|key| key.parse().ok()))
        .find_map(|family: Family| shown(family.as_str(), &format!("{} ", family.title())))?;
    let system = shown("glibc", "glibc ").or_else(|| shown("macos", "macOS "));
    Some([compiler, shown("cuda", "").unwrap_or_default(), system.unwrap_or_default()])
}

fn libraries(cells: &[&CellResult]) -> String {
    let mut versions: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for (name, version) in cells.iter().flat_map(|cell| &cell.versions) {
        versions.entry(name).or_default().insert(version.to_string());
    }
    versions.retain(|name, _| !TOOLS.contains(name));
    let shown = versions
        .into_iter()
        .map(|(name, versions)| format!("{name} {}", Vec::from_iter(versions).join(" and ")));
    shown.collect::<Vec<_>>().join(", ")
}

/// The text of a cell, with the number of the note that says why it is no better.
fn verdict(cell: &CellResult, notes: &mut IndexSet<String>) -> String {
    let skips = cell.tests.iter().filter(|test| test.status == testing::Status::Skipped);
    let skips: Vec<String> = skips
        .map(|test| format!("{} was skipped: {}", test.name, test.reason.as_deref().unwrap_or("")))
        .collect();
    let tested = format!("tested{}", testing::emulation(&cell.tests));
    let word = match cell.status {
        Status::Passed if skips.is_empty() => return tested,
        Status::Passed => format!("{tested}, {} skipped", skips.len()),
        Status::Built => "built, not run".to_owned(),
        Status::Failed => "**failed**".to_owned(),
        Status::Unavailable => "unavailable".to_owned(),
    };
    let note = cell.reason.clone().unwrap_or_else(|| skips.join("; "));
    let number = notes.insert_full(note).0 + 1;
    format!("{word} ({number})")
}

/// Text for a table's cell or a list's item.
pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (index, c) in one_line(text).trim().chars().enumerate() {
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => escaped.extend(['\\', c]),
            '-' | '+' if index == 0 => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Lines as they are, in a fence that nothing in them can close.
pub(super) fn fenced(text: &str) -> String {
    let text = printable(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}\n", text.trim_end())
}
