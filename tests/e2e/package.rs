//! `package`, checked with tar and sha256sum.

use serde_json::Value;

use crate::support::Project;

const DEMO: &str = r#"
    //- gpukiln.toml
    project = { name = "demo", version = "1.2.0", cuda-archs = "80" }
    lib.demo = { sources = ["k.cu", "z.cpp"], uses = ["zlib", "boost"], kind = "shared" }
    bin.app = { sources = "main.c", uses = "demo" }
    install."share/demo" = "odd*"
    //- k.cu
    __global__ void k() {}
    //- z.cpp
    #include <string>
    #include <zlib.h>
    extern "C" int major_version() { return std::stoi(zlibVersion()); }
    //- main.c
    int major_version(void);
    int main(void) { return major_version(); }
    //- odd \ name
    //- LICENSE.md
    ours
"#;

#[test]
fn the_archive_is_the_same_anywhere_checks_itself_and_names_what_it_bundles() {
    const NAME: &str = "demo-1.2.0-linux-cuda12";
    let (project, other) = (Project::new(DEMO), Project::in_folder("another place", DEMO));
    project.write("target/gpukiln/linux-cuda12/release/out/notes.txt", "not gpukiln's");
    let report = project.gpukiln("package --json").ok().never_says(&["warning"]).json();
    other.write("gpukiln.lock", &project.read("gpukiln.lock"));
    other.sh("umask 077; TZ=Asia/Tokyo $GPUKILN package --out elsewhere").ok();
    let sum = project.read(&format!("dist/{NAME}.tar.gz.sha256"));
    assert_eq!(sum, other.read(&format!("elsewhere/{NAME}.tar.gz.sha256")));
    assert!(sum.starts_with(report["sha256"].as_str().unwrap()));

    project
        .sh(&format!("cd dist; sha256sum -c *.sha256; tar xzf *.tar.gz; mv {NAME} ../tree"))
        .ok();
    let checked = project.sh("cd tree; sha256sum -c --strict SHA256SUMS").ok().stdout;
    let files = project.sh("find tree -type f ! -name SHA256SUMS").stdout;
    assert_eq!(checked.lines().count(), files.lines().count());
    assert!(!files.contains("notes.txt"));
    project.sh("tree/bin/app").exits(1);
    project.sh("cd tree/share/demo/licenses; ls LICENSE.md libzlib/* libstdcxx/* libboost-headers/* cuda-cudart*/*").ok();

    let list = project.read("tree/share/demo/sbom.cdx.json");
    assert_eq!(list, project.read(&format!("dist/{NAME}.cdx.json")));
    let list: Value = serde_json::from_str(&list).unwrap();
    let components = list["components"].as_array().unwrap();
    let zlib = components.iter().find(|it| it["name"] == "libzlib").unwrap();
    assert_eq!(zlib["licenses"][0]["expression"], "Zlib");
    assert!(project.read("gpukiln.lock").contains(zlib["hashes"][0]["content"].as_str().unwrap()));
    // Every library of another's is in the list.
    for file in files.lines().filter(|it| it.starts_with("tree/lib/lib") && !it.contains("libdemo"))
    {
        assert!(list.to_string().contains(&file["tree/".len()..]), "{file}");
    }
    assert!(!components.iter().any(|it| it["name"].as_str().unwrap().contains("nvcc")));
}

#[test]
fn a_huge_library_is_spoken_of_once_with_a_cure_that_works() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project = { name = "demo", default-target = "host" }
        bin.app = { sources = "main.c", uses = "big" }
        [dependencies]
        //- recipes/deps/big.toml
        roots = "${env.BIG}"
        header = "big.h"
        libs = "big"
        //- ../big/include/big.h
        //- ../big/big.c
        int big(void) { return 0; }
        //- main.c
        int big(void);
        int main(void) { return big(); }
        "#,
    );
    let big = project.scratch.path().join("big");
    let project = project.with_env("BIG", big);
    project.sh("cd $BIG; mkdir lib; cc -shared -Wl,-soname,libbig.so big.c -o lib/libbig.so; truncate -s 120M lib/libbig.so").ok();
    project.gpukiln("build").ok().says(&["bundles 125.8 MB", "big = { ship = false }"]);
    project.gpukiln("build").ok().never_says(&["bundles"]);
    project.sh("truncate -s 1M $BIG/lib/libbig.so").ok();
    project.gpukiln("package").ok().says(&["lib/libbig.so, of big, but no text of its licence"]);

    project.sh("echo 'big = { ship = false }' >> gpukiln.toml").ok();
    project.sh("$GPUKILN build; $GPUKILN run").ok();
    project.sh("! ls target/gpukiln/host/release/out/lib/libbig.so").ok();
}
