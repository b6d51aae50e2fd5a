use std::fs;

use insta::assert_snapshot;

use super::*;

/// A build in a line, as in `cuda=12.9 gcc=13 sm=60 std=c++20`. `default` makes the architectures a
/// built-in list, `allow` is the override, and `listed=N` is one from `nvcc --list-gpu-arch`.
fn outcome_with(headers: &[(&str, &str)], build: &str) -> String {
    let pairs: Vec<_> = build.split(' ').filter_map(|word| word.split_once('=')).collect();
    let values = |key| pairs.iter().filter(move |(name, _)| *name == key).map(|(_, value)| value);
    let archs: Vec<_> = values("sm").map(|it| Located::nowhere(it.parse().unwrap())).collect();
    let standards: Vec<_> = values("std").map(|it| Located::nowhere(it.parse().unwrap())).collect();
    let listed: Vec<u32> = values("listed").map(|it| it.parse().unwrap()).collect();
    let versions: Vec<_> =
        pairs.iter().copied().filter(|(name, _)| !["sm", "std", "listed"].contains(name)).collect();

    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("crt")).unwrap();
    for (name, text) in headers {
        fs::write(dir.path().join(name), text).unwrap();
    }
    let installed = Installed { include_dir: Utf8Path::from_path(dir.path()), archs: &listed };
    let demands = Demands {
        archs: &archs,
        archs_are_default: build.contains("default"),
        standards: &standards,
        allow_unsupported: build.contains("allow"),
    };
    match check(&Recipes::default(), &Facts::sample(&versions), installed, &demands) {
        Ok(Verdict { archs, cudaflags, warnings }) => {
            let archs = archs.iter().map(CudaArch::to_string);
            let words: Vec<String> =
                ["ok".to_owned()].into_iter().chain(archs).chain(cudaflags).collect();
            [vec![words.join(" ")], Vec::from_iter(warnings)].concat().join("\n")
        }
        Err(error) => error.to_string(),
    }
}

fn outcome(build: &str) -> String {
    outcome_with(&[], build)
}

#[test]
fn compilers() {
    assert_eq!(outcome("cuda=12.0.140 gcc=12.4.0"), "ok");
    assert_eq!(outcome("cuda=7.5 gcc=5.4 glibc=2.23"), "ok");
    assert_snapshot!(outcome("cuda=12.0.140 gcc=13.2.0"), @"
    error: CUDA 12.0 does not work with GCC 13.2.0: the newest that it accepts is GCC 12
    hint: use GCC 12 or older with CUDA 12.0
    hint: CUDA 12.4 with GCC 13.2.0 works for this build
    ");
    assert_snapshot!(outcome("cuda=11.5 gcc=12.1"), @"
    error: CUDA 11.5 does not work with GCC 12.1: the newest that it accepts is GCC 11
    hint: use GCC 10 or older with CUDA 11.5
    hint: CUDA 12.0 with GCC 12.1 works for this build
    ");
    assert_snapshot!(outcome("cuda=13.5 clang=23.1"), @"
    error: CUDA 13.5 does not work with Clang 23.1: the newest that it accepts is Clang 22
    hint: use Clang 22 or older with CUDA 13.5
    hint: CUDA 13.5 with Clang 22 works for this build
    ");
    assert_snapshot!(outcome("cuda=12.9 gcc=5.4"), @"
    ok
    CUDA 12.9 is supported with GCC 6 or later, not GCC 5.4
    ");
}

#[test]
fn architectures() {
    assert_eq!(outcome("cuda=12.9 gcc=13 sm=50 sm=90a sm=120f-virtual"), "ok 50 90a 120f-virtual");
    assert_snapshot!(outcome("cuda=13.0 gcc=15.1 sm=60 sm=80"), @"
    error: CUDA 13.0 cannot compile for sm_60 (Pascal): its oldest architecture is sm_75
    hint: take `60` out of `cuda-archs`; sm_60 is in CUDA 8.0 to 12.9
    hint: CUDA 12.9 with GCC 14 works for this build
    ");
    assert_snapshot!(outcome("cuda=12.8 gcc=13 sm=120f listed=120"), @"
    error: CUDA 12.8 cannot compile for sm_120f (Blackwell): it has sm_120, but not with this suffix
    hint: take `120f` out of `cuda-archs`; sm_120f needs CUDA 12.9 or later
    hint: CUDA 12.9 with GCC 13 works for this build
    ");
    assert_snapshot!(outcome("cuda=11.7 gcc=11 sm=85 sm=89"), @"
    error: CUDA 11.7 cannot compile for sm_85: its architectures are 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87
    hint: take `85` out of `cuda-archs`; no known release has sm_85
    hint: also, CUDA 11.7 cannot compile for sm_89 (Ada): its newest architecture is sm_87; take `89` out of `cuda-archs`; sm_89 needs CUDA 11.8 or later
    ");
}

#[test]
fn only_a_built_in_list_is_narrowed() {
    assert_eq!(outcome("cuda=11.0 gcc=9 sm=75 sm=80 sm=86 sm=90 default"), "ok 75 80");
    assert_eq!(outcome("cuda=9.2 gcc=7 sm=75 sm=80 default"), "ok 72");
    assert_eq!(outcome("cuda=12.9 gcc=13 sm=75 sm=80 listed=80 default"), "ok 80");
    assert!(outcome("cuda=11.0 gcc=9 sm=80 sm=86 allow").starts_with("ok 80 86\n"));
}

#[test]
fn standards() {
    assert_eq!(outcome("cuda=12.0 gcc=12 std=c++20 std=c++98 std=c23"), "ok");
    assert_snapshot!(outcome("cuda=11.8 gcc=11.4 std=gnu++20"), @r#"
    error: CUDA 11.8 cannot compile C++20: its newest standard is C++17
    hint: set `std = "c++17"` for the CUDA sources
    hint: CUDA 12.0 with GCC 11.4 works for this build
    "#);
}

#[test]
fn glibc() {
    assert_eq!(outcome("cuda=12.9 gcc=14 glibc=2.40"), "ok");
    assert_eq!(outcome("cuda=13.0 gcc=14 glibc=2.41"), "ok");
    assert_snapshot!(outcome("cuda=12.9.86 gcc=14.2 glibc=2.41"), @"
    error: CUDA 12.9 does not work with glibc 2.41: from 2.41 on, glibc declares `cospi` noexcept, and CUDA does not before 13.0
    hint: build against a glibc before 2.41, or add `noexcept(true)` to the clashing declarations in the toolkit's crt/math_functions.h
    hint: CUDA 13.0 with GCC 14.2 works for this build
    ");
    assert!(outcome("cuda=12.9 gcc=14 glibc=2.42").contains("CUDA 13.2 with GCC 14 works"));
}

#[test]
fn macos() {
    assert_eq!(outcome("cuda=10.2 apple-clang=10.0.1 macos=10.13"), "ok");
    assert_snapshot!(outcome("cuda=11.0 apple-clang=15.0.0 macos=13"), @r#"
    error: CUDA 11.0 does not exist for macOS: CUDA ended on macOS at 10.2
    hint: build the CUDA code on Linux; for the rest to build without it, list the CUDA sources in a variant with `when = { has = "cuda" }`
    hint: CUDA 10.2 with Apple Clang 10.0 works for this build
    "#);
    assert_snapshot!(outcome("cuda=10.2 apple-clang=11.0.0 macos=10.13"), @"
    error: CUDA 10.2 does not work with Apple Clang 11.0.0: the newest that it accepts is Apple Clang 10.0
    hint: install Xcode 10.2, and choose it with `xcode-select --switch` or DEVELOPER_DIR
    hint: CUDA 10.2 with Apple Clang 10.0 works for this build
    ");
    assert!(outcome("cuda=10.2 gcc=8 macos=10.13").contains("does not take GCC"));
}

#[test]
fn what_is_installed_outranks_the_table() {
    let up_to = |gcc| format!("#if __GNUC__ > {gcc}\n#error unsupported GNU version\n#endif\n");
    assert_eq!(outcome_with(&[("crt/host_config.h", &up_to(13))], "cuda=12.0 gcc=13.2"), "ok");
    assert_snapshot!(outcome_with(&[("crt/host_config.h", &up_to(10))], "cuda=11.4 gcc=11.2"), @"
    error: CUDA 11.4 does not work with GCC 11.2: the newest that its host_config.h accepts is GCC 10
    hint: use GCC 10 or older with CUDA 11.4
    hint: CUDA 11.6 with GCC 11.2 works for this build
    ");
    assert_snapshot!(outcome_with(&[("host_config.h", &up_to(4))], "cuda=7.5 gcc=5.4"), @"
    error: CUDA 7.5 does not work with GCC 5.4: the newest that its host_config.h accepts is GCC 4
    hint: this pair works once the `#error` about the GNU version is taken out of host_config.h; or use GCC 4
    hint: CUDA 8.0 with GCC 5.4 works for this build
    ");

    let patched = [("crt/math_functions.h", "extern double cospi(double x) noexcept(true);")];
    assert_eq!(outcome_with(&patched, "cuda=12.9 gcc=14 glibc=2.41"), "ok");
    assert!(outcome_with(&patched, "cuda=12.9 gcc=14 glibc=2.42").contains("`rsqrt`"));

    assert_eq!(outcome("cuda=13.0 gcc=14 sm=130a listed=130"), "ok 130a");
}

#[test]
fn an_unknown_release_is_a_warning_but_its_own_limits_hold() {
    assert_snapshot!(outcome("cuda=14.0.1 gcc=17 glibc=2.44 sm=130 std=c++26"), @"
    ok 130
    CUDA 14.0 is newer than 13.5, the newest release that gpukiln knows; only the limits that it states itself are checked
    ");
    assert!(outcome("cuda=14.0 gcc=17 sm=75 listed=80").contains("oldest architecture is sm_80"));
}

#[test]
fn the_override() {
    assert_eq!(outcome("cuda=12.0 gcc=12 allow"), "ok");
    assert_snapshot!(outcome("cuda=12.0 gcc=13 allow"), @"
    ok -allow-unsupported-compiler
    CUDA 12.0 does not work with GCC 13: the newest that it accepts is GCC 12; going on, as allowed
    ");
    assert!(outcome("cuda=10.2 gcc=9 allow").starts_with("ok\n"), "nvcc 10.2 has no such flag");
}
