//! The table of nvcc's options, held to the help of each managed release.

use gpukiln_compilers::options::{Line, Program, Role};
use regex::Regex;

use crate::support::{Project, run};

#[test]
fn nvccs_table_has_every_option_in_its_help() {
    let heading = Regex::new(r"(?m)^(--\S+) +(.*?) *\((-\S+)\) *$").unwrap();
    let project =
        Project::new("//- gpukiln.toml\nproject.name = 'demo'\nbin.a.sources = 'a.cu'\n//- a.cu");
    for target in ["linux-cuda12.0", "linux-cuda12", "linux-cuda13", "linux-cuda13+cuda13.5"] {
        project.gpukiln(&format!("setup --target {target}")).ok();
        let plan = project.gpukiln(&format!("plan --json --target {target}")).ok().json();
        let nvcc = |line: &str| {
            run(&mut project.tool(plan["steps"][0]["argv"][0].as_str().unwrap(), line))
        };
        let help = nvcc("--help").ok().stdout;
        assert!(heading.find_iter(&help).count() > 100, "{target}");
        for (_, [long, value, short]) in heading.captures_iter(&help).map(|found| found.extract()) {
            let [by_long, by_short] = [long, short].map(|word| {
                let line = Line::parse(Program::Nvcc, [word, "value"], "/".as_ref());
                line.all().next().unwrap().clone()
            });
            assert_ne!(by_long.role, Role::Unknown, "{target} has {long}");
            assert_eq!((by_long.name, by_long.words.len()), (by_short.name, by_short.words.len()));
            // The help shows no value for some that have one, but nvcc misses it.
            let has_value = !value.is_empty()
                || nvcc(&format!("--dryrun {long}")).stderr.contains("argument expected");
            assert_eq!(by_long.words.len() == 2, has_value, "{target} {long}");
        }
    }
}
