//! The target `host` with toolkits as Debian 12 packages them. They are unpacked beside the build, and
//! a sandbox shows them where Debian would install them, so the machine stays as it is.

mod cuda11;
mod hip;

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use crate::support::run;
use crate::tools;

/// Uses the machine's own mirror, with lists of its own.
const UNPACK: &str = r#"
    rm -rf apt root; mkdir -p apt/lists/partial apt/none
    mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' | sed -n 's/^bookworm //p' | head -n 1)
    [ "$mirror" ] || { echo "these tests need Debian 12" >&2; exit 1; }
    echo "deb $mirror bookworm main non-free" > apt/sources.list
    cd apt
    own="-qq -o Dir::Etc::SourceList=$PWD/sources.list -o Dir::Etc::SourceParts=$PWD/none -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD"
    apt-get $own update
    apt-get $own download "$@"
    for package in *.deb; do dpkg-deb -x "$package" ../root; done
    cd ..; mkdir -p root/etc; rm -r apt"#;

/// The words that run a command on this machine as if it had `packages`.
fn with_packages(name: &str, packages: &str) -> Vec<String> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("debian-{name}"));
    fs::create_dir_all(&folder).unwrap();
    let (turn, list) = (File::create(folder.join("lock")).unwrap(), folder.join("packages"));
    turn.lock().unwrap();
    if fs::read_to_string(&list).ok().as_deref() != Some(packages) {
        let mut unpack = Command::new("sh");
        run(unpack
            .args(["-ec", UNPACK, "sh"])
            .args(packages.split_whitespace())
            .current_dir(&folder))
        .ok();
        fs::write(list, packages).unwrap();
    }
    let mut words = vec![tools::installed("bwrap").display().to_string()];
    words.extend(["--dev-bind", "/", "/"].map(String::from));
    for top in ["/usr", "/etc"] {
        let own = format!("{}/root{top}", folder.display());
        words.extend(
            ["--overlay-src", top, "--overlay-src", &own, "--ro-overlay", top].map(String::from),
        );
    }
    words
}
