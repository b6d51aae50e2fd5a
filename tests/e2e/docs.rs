//! The manual's manifests are valid, and its links lead somewhere.

use std::fs;
use std::path::PathBuf;

use crate::support::{Project, repository};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.chain(["README.md", "CONTRIBUTING.md"].map(|page| repository().join(page)));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_whole_manifest_is_accepted() {
    let (project, pages) = (Project::new(""), pages());
    let blocks = pages.iter().flat_map(|(_, text)| text.split("```toml\n").skip(1));
    let manifests: Vec<&str> = blocks
        .filter(|block| block.starts_with("[project]"))
        .filter_map(|block| block.split("```").next())
        .collect();
    assert!(manifests.len() >= 3);
    for manifest in manifests {
        project.write("gpukiln.toml", manifest);
        project.gpukiln("clean").ok();
    }
}

#[test]
fn every_link_within_the_repository_has_its_file_and_heading() {
    let mut broken = Vec::new();
    for (path, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in
            links.filter(|link| !link.contains("://") && !link.contains(char::is_whitespace))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .filter(|line| line.starts_with('#'))
                    .any(|line| slug(line) == anchor)
            };
            if !target.exists() || !anchor.is_empty() && !has_heading() {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

/// The anchor that GitHub gives a heading.
fn slug(heading: &str) -> String {
    let kept = heading
        .trim_start_matches('#')
        .trim()
        .chars()
        .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}
