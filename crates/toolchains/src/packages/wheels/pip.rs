//! Has pip download wheels, so that its settings for indexes, proxies and credentials all hold.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{
    Context, Error, Fingerprint, IoContext, Platform, Question, Result, Scratch, Text, Version,
    files, process,
};
use gpukiln_compilers::render::words;
use sha2::{Digest, Sha256};

use crate::packages::{Entry, Package, PackageSet, Role, Store, conda};

/// The first that takes several `--platform` options.
const OLDEST_PIP: &[u64] = &[20, 3];
/// The minor versions of glibc 2 that a wheel may be built for.
const GLIBC: std::ops::RangeInclusive<u8> = 17..=28;

pub struct Pip<'a> {
    context: &'a Context,
    folder: Utf8PathBuf,
    python: OnceCell<Utf8PathBuf>,
}

impl<'a> Pip<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        let folder = context.home.join(Store::WHEELS);
        fs::create_dir_all(&folder).cannot("create", &folder)?;
        Ok(Self { context, folder, python: OnceCell::new() })
    }

    /// Where a wheel lies between its download and its unpacking.
    pub fn place_of(&self, package: &Package) -> Utf8PathBuf {
        self.folder.join(&package.sha256)
    }

    /// One wheel for each of `specs`, without what it depends on.
    pub fn download(&self, specs: &[String], platform: Platform) -> Result<Vec<Package>> {
        let (env, scratch) = (&self.context.env, Scratch::inside(&self.folder)?);
        let tags = GLIBC.map(|minor| format!("_2_{minor}")).chain(["2014".into()]);
        let mut command = Command::new(self.python()?);
        command.args(["-I", "-m", "pip", "download", "--quiet", "--no-input", "--no-deps"]);
        command.args([
            "--disable-pip-version-check",
            "--only-binary=:all:",
            "--python-version=3.12",
        ]);
        command.args(tags.map(|tag| format!("--platform=manylinux{tag}_{}", platform.arch)));
        command.arg("--dest").arg(&*scratch).arg("--").args(specs).current_dir(&env.cwd);
        // These are about what the user installs into a Python.
        command.env_remove("PIP_CONSTRAINT").env("PIP_REQUIRE_HASHES", "0");
        command.env("PIP_REQUIRE_VIRTUALENV", "0");
        let finished = process::run_limited(command, None)?;
        if process::is_interrupted() {
            return Err(Error::interrupted());
        }
        let wheels = files::children(&scratch);
        if !finished.status.success() || wheels.is_empty() {
            let (specs, subdir) = (specs.join("`, `"), platform.subdir());
            return Err(Error::unavailable(format!("pip cannot get `{specs}` for {subdir}"))
                .with_log(finished.log)
                .hint("check the network, and the index that `pip config list` or PIP_INDEX_URL names")
                .hint("NVIDIA has no wheels of some releases; ask for another, or install it yourself and use `--target host`"));
        }
        wheels.iter().map(|wheel| self.keep(wheel, platform)).collect()
    }

    fn keep(&self, wheel: &Utf8Path, platform: Platform) -> Result<Package> {
        let package = Package {
            channel: Package::PYTHON_INDEX.into(),
            subdir: platform.subdir().into(),
            file: wheel.file_name().unwrap_or_default().into(),
            sha256: sha256(wheel).cannot("read", wheel)?,
            size: wheel.metadata().cannot("read", wheel)?.len(),
        };
        fs::rename(wheel, self.place_of(&package)).cannot("move", wheel)?;
        Ok(package)
    }

    /// The machine's own if it has pip, as that also knows its environment's settings.
    fn python(&self) -> Result<&Utf8Path> {
        if let Some(python) = self.python.get() {
            return Ok(python);
        }
        let (env, args) = (&self.context.env, &words(["-I", "-m", "pip", "--version"]));
        let has_pip = |program: &Utf8PathBuf| {
            let answer = Question { program, args, env: env.all(), stdin: "" }.ask().ok();
            let version = answer.and_then(|it| Version::leading(it.stdout.strip_prefix("pip ")?));
            version.is_some_and(|version| version >= Version::new(OLDEST_PIP))
        };
        let python =
            env.which("python3").filter(has_pip).map_or_else(|| self.install_python(), Ok)?;
        Ok(self.python.get_or_init(|| python))
    }

    /// It is in no lock, as it only carries files whose hashes are.
    fn install_python(&self) -> Result<Utf8PathBuf> {
        let (context, store) = (self.context, Store::new(self.context));
        let specs = ["pip", "python 3.12.*"].map(|spec| Text::nowhere(spec.into())).to_vec();
        let set = PackageSet::new("pip", Role::Tool, context.env.host(), specs);
        let prefix = store.named(&set.name, &Fingerprint::default(), vec![]);
        store.fill(&prefix, || {
            context.observer.status("Installing", "pip (from conda-forge), to download wheels");
            let mut entry = Entry::default();
            conda::solve(context, std::slice::from_ref(&set), &[&set], &mut entry, false)?;
            conda::install(context, &set, &Vec::from_iter(entry.previous(&set)), &prefix.path)
        })?;
        Ok(prefix.path.join("bin/python3"))
    }
}

pub fn is_intact(file: &Utf8Path, package: &Package) -> bool {
    sha256(file).is_ok_and(|found| found == package.sha256)
}

fn sha256(path: &Utf8Path) -> io::Result<String> {
    let (mut file, mut hash) =
        (BufReader::with_capacity(1 << 20, File::open(path)?), Sha256::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        hash.update(bytes);
        let count = bytes.len();
        file.consume(count);
    }
    Ok(hex::encode(hash.finalize()))
}
