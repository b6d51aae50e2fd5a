use gpukiln_toolchains::Recipes;
use proptest::prelude::*;

use super::*;

fn table() -> Table {
    Table::load(&Recipes::default()).unwrap()
}

/// Scans `main.c` of a project with these files, where `include/` is searched.
fn findings(files: &[(&str, &str)], macos: &str) -> Vec<Finding> {
    let dir = tempfile::tempdir().unwrap();
    let root = Utf8Path::from_path(dir.path()).unwrap();
    for (name, text) in files {
        files::write_atomically(&root.join(name), text).unwrap();
    }
    let sources = Sources { root, files: &["main.c".into()], include_dirs: &["include".into()] };
    scan(&table(), &sources, Some(&macos.parse().unwrap()))
}

#[track_caller]
fn check(source: &str, expected: &[&str]) {
    let found = findings(&[("main.c", source)], "13.0");
    let found: Vec<_> =
        found.iter().map(|found| format!("{} {}", found.line, found.name)).collect();
    assert_eq!(found, expected, "in:\n{source}");
}

#[test]
fn calls_types_and_headers_are_found_on_their_lines() {
    check(
        "#include <sys/epoll.h>\r\n # include \"linux/futex.h\"\n/* a\n b */ cpu_set_t s;\n\
         #define ID \\\n syscall(SYS_gettid)\nint f() { return ::gettid\n(); }",
        &["1 <sys/epoll.h>", "2 <linux/futex.h>", "4 cpu_set_t", "6 SYS_gettid", "7 gettid"],
    );
}

#[test]
fn comments_strings_and_other_things_of_the_same_name_are_not() {
    check("// gettid() \\\n gettid()\n/* cpu_set_t */ char *s = \"\\\" gettid()\";", &[]);
    check("auto s = R\"x(\n)\" gettid()\n#if 0\n)x\"; cpu_set_t c;", &["4 cpu_set_t"]);
    check("int eventfd, n = 1'000; char q = '\"'; cpu_set_t c;", &["1 cpu_set_t"]);
    check("#error don't call gettid()\ncpu_set_t c;", &["2 cpu_set_t"]);
    check("int n = a.gettid() + b->gettid() + os::gettid() + my_gettid();", &[]);
}

#[test]
fn what_the_project_defines_for_itself_is_not_missing() {
    check(
        "#ifdef __APPLE__\ntypedef struct { int n; } cpu_set_t;\n#define CPU_ZERO(s) 0\n\
         typedef int pthread_spinlock_t;\nstatic int gettid(void) { return 1; }\n#endif\n\
         void f(cpu_set_t *s, pthread_spinlock_t l) { if (CPU_COUNT(s)) { CPU_ZERO(gettid()); } }",
        &["7 CPU_COUNT"],
    );
    check("#ifdef __linux__\n#define gettid() 1\n#endif\nint n = gettid();", &["4 gettid"]);
}

#[test]
fn only_branches_that_macos_can_reach_are_read() {
    let (first, second, both) =
        (&["2 gettid"][..], &["4 gettid"][..], &["2 gettid", "4 gettid"][..]);
    for (condition, expected) in [
        ("ifdef __linux__", second),
        ("ifndef __APPLE__", second),
        ("ifdef __APPLE__", first),
        ("ifndef _WIN32", first),
        ("if 0", second),
        ("if defined(__linux__) && FAST", second),
        ("if defined __linux__ || defined __FreeBSD__", second),
        ("if !(defined(__APPLE__) && defined(__MACH__))", second),
        ("if __GLIBC__ >= 2 || __GLIBC_PREREQ(2, 30)", second),
        ("if __has_include(<sys/epoll.h>)", second),
        ("if MYLIB_OS_LINUX", second),
        ("ifdef HAVE_SCHED_GETAFFINITY", second),
        ("ifdef MYLIB_HAVE_SYS_EPOLL_H", second),
        ("ifdef CPU_SET", second),
        ("if defined(__linux__) || FAST", both),
        ("if __linux__ == 0", both),
        ("if __linux__ ? 0 : 1", both),
        ("ifdef _GNU_SOURCE", both),
        ("ifdef HAVE_PTHREAD", both),
        ("ifndef APPLE_UTIL_H", both),
    ] {
        check(&format!("#{condition}\ngettid();\n#else\ngettid();\n#endif"), expected);
    }
    check(
        "#if A\ngettid();\n#elif __APPLE__\n#else\n#if 1\ngettid();\n#endif\n#endif\ngettid();",
        &["2 gettid", "9 gettid"],
    );
}

#[test]
fn headers_are_read_where_macos_would_include_them() {
    let main = "#include \"a.h\"\n#include <endian.h>\n#if __linux__\n#include \"b.h\"\n#endif";
    let files = [
        ("main.c", main),
        ("include/a.h", "#include \"../include/a.h\"\n#include <atomic_ops.h>\ncpu_set_t s;"),
        ("include/b.h", "cpu_set_t s;"),
        ("include/endian.h", ""),
    ];
    let found: Vec<_> = findings(&files, "13.0").iter().map(Finding::to_string).collect();
    let [atomics, set] = &found[..] else { panic!("{found:?}") };
    assert!(
        atomics.starts_with("include/a.h:2: `<atomic_ops.h>`") && atomics.contains("stdatomic")
    );
    assert!(set.contains("hw.logicalcpu") && set.contains("portable"));
    assert!(!atomics.contains("portable"));
}

#[test]
fn a_call_that_macos_gained_is_missing_only_before_then() {
    let files = [("main.c", "int n = clock_gettime(0, 0);")];
    assert!(findings(&files, "10.11")[0].counterpart.contains("mach_absolute_time"));
    assert_eq!(findings(&files, "10.12"), []);
}

proptest! {
    #[test]
    fn no_text_stops_the_scan(text in r#"(#if |#else|#endif|R"|é|defined|/\*|&&|[\\"'()<>!/a0 \r\n]){0,40}"#) {
        let (table, root) = (Table::default(), "/".into());
        let sources = Sources { root, files: &[], include_dirs: &[] };
        let (pending, own_names, findings) = Default::default();
        let mut scan = Scan { table: &table, sources: &sources, macos: None, pending, own_names, findings };
        scan.file(root, &text);
        prop_assert!(scan.findings.is_empty());
    }
}
