use super::{HOST, assert_ran, check_refused};
use crate::support::Project;

const CHECKS: &str = r#"
    //- gpukiln.toml
    [project]
    name = "demo"

    [check]
    HAVE_HEADER = { header = "time.h" }
    HAVE_FUNCTION = { function = "clock_gettime" }
    HAVE_LIBM = { function = "cbrt", header = "math.h", libs = ["m"] }
    HAVE_MACRO = { symbol = "CLOCK_MONOTONIC", header = "time.h" }
    HAVE_VARIABLE = { symbol = "optind", header = "unistd.h" }
    HAVE_CXX = { compiles = "template <auto N> int n = N;", std = "c++17" }
    HAVE_OVERLOADED = { symbol = "std::abs", header = "cstdlib" }
    NO_HEADER = { header = "no_such_header.h" }
    NO_FUNCTION = { function = "no_such_function" }
    NO_SYMBOL = { symbol = "CLOCK_SUNDIAL", header = "time.h" }
    NO_CXX = { compiles = "template <auto N> int n = N;", std = "c++11" }
    HAVE_LOCAL = { symbol = "LOCAL", header = "local.h", include = ["vendor"], config-header = "config.h" }

    [bin.app]
    sources = ["main.c"]
    //- vendor/README
    //- main.c
    #include <config.h>
    #if !(HAVE_HEADER && HAVE_FUNCTION && HAVE_LIBM && HAVE_MACRO && HAVE_VARIABLE && HAVE_CXX)
    #error a check missed what is there
    #elif !HAVE_OVERLOADED
    #error a check missed an overloaded function
    #elif defined NO_HEADER || defined NO_FUNCTION || defined NO_SYMBOL || defined NO_CXX
    #error a check found what is not there
    #endif
    #ifndef HAVE_LOCAL
    #define HAVE_LOCAL 0
    #endif
    int main(void) { return 10 + HAVE_LOCAL; }
"#;

#[test]
fn checks_become_defines_and_follow_the_headers_that_they_read() {
    let project = Project::new(CHECKS);
    project.build(HOST);
    project.sh("out/bin/app").exits(10);
    assert_ran(&project.build(HOST), &[]);

    for (header, status) in [("#define LOCAL", 11), ("#define OTHER", 10), ("int LOCAL;", 11)] {
        project.write("vendor/local.h", header);
        let mut ran = project.build(HOST);
        ran.retain(|id| id.starts_with("check:"));
        assert_ran(&ran, &["HAVE_LOCAL"]);
        project.sh("out/bin/app").exits(status);
    }
}

#[test]
fn answers_of_both_kinds_come_from_the_cache() {
    let project = Project::new(CHECKS);
    project.build(HOST);
    project.sh("rm -r target out").ok();
    assert_ran(&project.build(HOST), &[]);
    project.sh("out/bin/app").exits(10);
}

#[test]
fn mistakes_are_named_with_their_lines() {
    check_refused(
        &Project::new(""),
        &[
            ("[check]\nHAVE_X = {}", &["must ask one thing", "gpukiln.toml:4"]),
            ("[check]\nHAVE_X = { function = 'f', symbol = 's' }", &["must ask one thing"]),
            ("[check]\n'HAVE X' = { header = 'x.h' }", &["not a C identifier", "gpukiln.toml:4"]),
            ("[check]\nHAVE_X = { symbol = 'a b' }", &["not a C identifier", "gpukiln.toml:4"]),
        ],
    );
}
