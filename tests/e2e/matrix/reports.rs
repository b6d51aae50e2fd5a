//! The forms of a report, with a log that looks like the syntax of each.

use super::project;
use crate::support::run;

const AWKWARD: &str = "\x1b[31mred\x1b[0m \0 ]]></failure>\n::error::forged\r::add-mask::x\n\
    ```\n<b>a|b</b> & \"100%\" ##[error] [link](x)\n";

#[test]
fn logs_stay_text_in_every_form() {
    let project = project(
        "targets = 'host'\nfeatures = [[], ['skips'], ['fails'], ['broken']]\n\
         include = [{ target = 'absent', features = [] }]",
    );
    project.write("says.txt", AWKWARD);
    project.write("summary.md", "from an earlier step\n");
    let output = run(project
        .command("matrix --junit out/junit.xml --markdown out/support.md --report out/all.json")
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_WORKSPACE", project.scratch.path())
        .env("GITHUB_STEP_SUMMARY", "summary.md"))
    .exits(1)
    .never_says(&["##[", "\r", "\0"]);

    let text = output.text();
    let commands: Vec<&str> = text.lines().filter(|line| line.trim().starts_with("::")).collect();
    let starts = [
        "::error title=host/release/fails failed::the test first failed",
        "::error title=host/release/broken failed,file=project/broken.c,line=2::broken.c:2:10",
        "::warning title=absent/release unavailable::",
    ];
    assert_eq!(commands.len(), starts.len(), "{text}");
    assert!(commands.iter().zip(starts).all(|(line, start)| line.starts_with(start)), "{text}");
    assert!(commands[1].contains("%0Arepeat: gpukiln test --target host"));

    let report: serde_json::Value = serde_json::from_str(&project.read("out/all.json")).unwrap();
    assert_eq!(report["cells"][2]["tests"][0]["output"], AWKWARD);

    let junit = project.read("out/junit.xml");
    assert!(
        junit.contains(r#"name="gpukiln matrix" tests="9" skipped="2" failures="2" errors="0""#)
    );
    assert!(junit.contains("red  ]]&gt;&lt;/failure&gt;"), "{junit}");
    assert!(junit.contains(r#"<skipped message="&lt;b&gt;a|b&lt;/b&gt; &amp; &quot;100%&quot;"#));
    assert_eq!(junit.matches("</failure>").count(), 2);
    assert!(!junit.contains(['\0', '\x1b']));

    let table = project.read("out/support.md");
    let gcc = report["cells"][0]["versions"]["gcc"].as_str().unwrap();
    for expected in [
        "| Libraries | no features | skips | fails | broken |\n",
        &format!("| host | GCC {gcc} |"),
        "| tested | tested, 1 skipped (1) | **failed** (2) | **failed** (3) |\n",
        "| unavailable (4) | - | - | - |\n",
        r#"1. second was skipped: &lt;b&gt;a\|b&lt;/b&gt; &amp; "100%" \#\#\[error\] \[link\](x)"#,
    ] {
        assert!(table.contains(expected), "{expected:?} is missing from:\n{table}");
    }

    let summary = project.read("summary.md");
    assert!(summary.starts_with("from an earlier step\n### Matrix: 2 passed, 0 built, 2 failed"));
    assert!(summary.contains(&table) && summary.contains("````text\nred"), "{summary}");
}

#[test]
fn a_report_that_cannot_be_written_fails_the_call_and_spares_the_others() {
    let project = project("targets = 'absent'");
    project.gpukiln("matrix --junit demo.c/x.xml --markdown t.md").exits(1).says(&["demo.c"]);
    assert!(project.read("t.md").contains("unavailable (1)"));
}
