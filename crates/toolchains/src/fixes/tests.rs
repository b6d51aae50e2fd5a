use std::fs;

use camino::Utf8Path;

use super::*;
use crate::recipes::Shelf;

/// The ids of the fixes in force, or the refusal.
fn check(recipes: &Recipes, versions: &[(&str, &str)]) -> Result<Vec<String>, String> {
    let dependencies = ["boost", "mpi", "cmake", "openmp"].map(String::from).into();
    let known = Vocabulary { features: None, profiles: None, dependencies, targets: vec![] };
    let fixes = select(recipes, &known, &Facts::sample(versions), false);
    Ok(fixes.map_err(|error| error.to_string())?.into_iter().map(|fix| fix.id).collect())
}

#[test]
fn each_fix_is_in_force_on_one_side_of_its_boundary() {
    type Versions<'a> = &'a [(&'a str, &'a str)];
    let cases: &[(&str, Versions<'_>, Versions<'_>)] = &[
        (
            "memcpy-force-inlines",
            &[("cuda", "7.5.17"), ("glibc", "2.23")],
            &[("cuda", "8.0"), ("glibc", "2.23")],
        ),
        (
            "memcpy-force-inlines",
            &[("cuda", "7.0"), ("glibc", "2.27")],
            &[("cuda", "7.5"), ("glibc", "2.22")],
        ),
        ("clock-gettime-librt", &[("glibc", "2.12")], &[("glibc", "2.17")]),
        ("clock-gettime-macos", &[("macos", "10.11")], &[("macos", "10.12")]),
        ("cmake-thread-libs-empty", &[("glibc", "2.34")], &[("glibc", "2.33")]),
        ("cmake-thread-libs-empty", &[("macos", "13.0")], &[]),
        ("cmake4-policy-minimum", &[("cmake", "4.0.0")], &[("cmake", "3.31.6")]),
        (
            "boost-cudacc-ver",
            &[("cuda", "9.0"), ("boost", "1.65.0")],
            &[("cuda", "9.0"), ("boost", "1.65.1")],
        ),
        (
            "boost-cudacc-ver",
            &[("cuda", "12.9"), ("boost", "1.61")],
            &[("cuda", "12.9"), ("boost", "1.58")],
        ),
        (
            "boost-noexcept-cuda8",
            &[("cuda", "8.0.61"), ("boost", "1.64.0")],
            &[("boost", "1.64.0")],
        ),
    ];
    for (id, inside, outside) in cases {
        let has =
            |versions| check(&Recipes::default(), versions).unwrap().contains(&id.to_string());
        assert!(has(inside) && !has(outside), "{id}: {inside:?}, {outside:?}");
    }
}

#[test]
fn a_refusal_names_the_versions_and_the_cure() {
    let check = |versions| check(&Recipes::default(), versions);
    let refusal =
        check(&[("apple-clang", "10.0"), ("openmp", "3.1"), ("cmake", "3.11.4")]).unwrap_err();
    assert!(
        refusal.contains("CMake 3.11.4") && refusal.contains("hint: Install CMake 3.12"),
        "{refusal}"
    );
    assert!(check(&[("apple-clang", "10.0"), ("openmp", "3.1"), ("cmake", "3.12.0")]).is_ok());
    assert!(check(&[("gcc", "8.3"), ("openmp", "4.5"), ("cmake", "3.11.4")]).is_ok());

    let refusal = check(&[("cuda", "11.5.119"), ("gcc", "11.4.0")]).unwrap_err();
    assert!(refusal.contains("nvcc 11.5") && refusal.contains("GCC 11.4.0"), "{refusal}");
    assert!(check(&[("cuda", "11.8.89"), ("gcc", "11.4.0")]).is_ok());
}

#[test]
fn a_build_reads_just_the_recipes_that_have_a_condition() {
    let ids = |recipes: Result<Vec<FixRecipe>>| -> Vec<String> {
        recipes.unwrap().into_iter().filter(|it| it.when.is_some()).map(|it| it.id).collect()
    };
    let recipes = Recipes::default();
    assert_eq!(ids(FixRecipe::preventive(&recipes)), ids(FixRecipe::all(&recipes)));
}

#[test]
fn a_project_adds_fixes_and_turns_them_off() {
    let folder = tempfile::tempdir().unwrap();
    let root = Utf8Path::from_path(folder.path()).unwrap();
    let shelf = root.join(Shelf::Fixes.folder());
    fs::create_dir_all(&shelf).unwrap();
    let write = |id: &str, keys: &str| {
        fs::write(shelf.join(format!("{id}.toml")), format!("cause = 'c'\nfix = 'f'\n{keys}"))
            .unwrap();
    };
    let check = || check(&Recipes::of_project(root), &[("glibc", "2.12"), ("cmake", "3.5")]);
    assert_eq!(check().unwrap(), ["clock-gettime-librt"]);

    write("clock-gettime-librt", "");
    write("own", "apply = { libs = 'm' }\n[when]\nglibc = '<3'");
    assert_eq!(check().unwrap(), ["own"]);

    write("own", "apply = { libs = 'm' }");
    assert!(check().unwrap_err().contains("the fix `own` does not say `when` it applies"));
}
