//! The tools under test, a scratch folder, and a stopwatch.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::Instant;

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::TempDir;

use crate::Result;

const PEER_TOOLS: [&str; 3] = ["cmake", "ninja", "ccache"];

pub struct Bench {
    scratch: TempDir,
    programs: BTreeMap<&'static str, Utf8PathBuf>,
    /// With the peers' tools first.
    path: String,
    pub jobs: usize,
}

impl Bench {
    pub fn new() -> Result<Self> {
        Ok(Self {
            scratch: tempfile::tempdir()?,
            programs: [("gpukiln", env!("CARGO_BIN_EXE_gpukiln").into())].into(),
            path: "/usr/bin:/bin".into(),
            jobs: std::thread::available_parallelism()?.get(),
        })
    }

    /// Has gpukiln install a program from conda-forge, as the tool of an empty project.
    pub fn install(&self, package: &str, program: &str) -> Result<Utf8PathBuf> {
        let dir = self.folder("tools")?;
        write(&dir.join("gpukiln.toml"), "[project]\nname = \"peers\"\n")?;
        let recipe = format!("tool = true\npackages = [\"{package}\"]\nprogram = \"{program}\"\n");
        write(&dir.join(format!("recipes/deps/{program}.toml")), &recipe)?;
        let mut find = self.command("gpukiln", &dir);
        find.args(["exec", "--target", "linux-gcc", "--with", program, "--"]);
        find.args(["sh", "-c", "command -v \"$0\"", program]);
        Ok(stdout(&mut find)?.trim().into())
    }

    pub fn add_peers(&mut self) -> Result<()> {
        for tool in PEER_TOOLS {
            self.add(tool, self.install(tool, tool)?)?;
        }
        // conda-forge's is years older. Cargo builds it again only for a new release.
        let root = Utf8Path::new(env!("CARGO_TARGET_TMPDIR")).join("sccache");
        let mut install = Command::new(env!("CARGO"));
        install.args([
            "install",
            "sccache",
            "--locked",
            "--no-default-features",
            "--root",
            root.as_str(),
        ]);
        stdout(&mut install)?;
        self.add("sccache", root.join("bin/sccache"))
    }

    fn add(&mut self, name: &'static str, program: Utf8PathBuf) -> Result<()> {
        self.path = format!("{}:{}", program.parent().ok_or("no folder")?, self.path);
        self.programs.insert(name, program);
        Ok(())
    }

    /// The versions of the tools, and the machine.
    pub fn describe(&self) -> Result<String> {
        let mut versions = vec![];
        for (name, program) in &self.programs {
            let text = stdout(Command::new(program).arg("--version"))?;
            let version = text.split_whitespace().find(|word| word.starts_with(char::is_numeric));
            versions.push(format!("{name} {}", version.unwrap_or("?")));
        }
        let cpus = fs::read_to_string("/proc/cpuinfo")?;
        let cpu = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        Ok(format!(
            "{}; {} jobs on {}.",
            versions.join(", "),
            self.jobs,
            cpu.map_or("?", |it| it.1)
        ))
    }

    /// An empty folder.
    pub fn folder(&self, name: &str) -> Result<Utf8PathBuf> {
        let dir = Utf8PathBuf::try_from(self.scratch.path().join(name))?;
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        fs::create_dir(&dir)?;
        Ok(dir)
    }

    /// One that was not installed is the machine's.
    pub fn program<'a>(&'a self, name: &'a str) -> &'a Utf8Path {
        self.programs.get(name).map_or(name.into(), |path| path)
    }

    /// A command whose compiles go to this cache, whichever tool serves them.
    pub fn cached(&self, program: &str, dir: &Utf8Path, cache: &Utf8Path) -> Command {
        let mut command = self.command(program, dir);
        command.envs(["GPUKILN_CACHE_DIR", "CCACHE_DIR", "SCCACHE_DIR"].map(|name| (name, cache)));
        // Without these, ccache would share nothing between checkouts.
        command.env("CCACHE_BASEDIR", dir).env("CCACHE_NOHASHDIR", "1");
        command
    }

    pub fn command(&self, program: &str, dir: &Utf8Path) -> Command {
        let mut command = Command::new(self.program(program));
        command.current_dir(dir).env("PATH", &self.path);
        // Every contender gets `-j`, and none of them cargo's job tokens.
        for name in ["CARGO_MAKEFLAGS", "MAKEFLAGS", "MFLAGS", "LD_LIBRARY_PATH"] {
            command.env_remove(name);
        }
        command
    }

    /// Installs the project's toolchain, and returns gpukiln's command for a source of a kind.
    pub fn compile_command(
        &self,
        dir: &Utf8Path,
        target: &str,
        extension: &str,
    ) -> Result<Vec<String>> {
        measure(self.command("gpukiln", dir).args(["setup", "--target", target]))?;
        let plan =
            stdout(self.command("gpukiln", dir).args(["plan", "--json", "--target", target]))?;
        let plan: serde_json::Value = serde_json::from_str(&plan)?;
        let steps = plan["steps"].as_array().ok_or("the plan has no steps")?;
        let mut commands = steps
            .iter()
            .filter_map(|step| serde_json::from_value::<Vec<String>>(step["argv"].clone()).ok());
        let compile = commands.find(|argv| argv.iter().any(|arg| arg.ends_with(extension)));
        Ok(compile.ok_or("the plan has no compile")?)
    }
}

/// The flags of a compile that decide what code it makes, architectures aside.
pub fn code_flags(argv: &[String]) -> String {
    let decides = |arg: &str| {
        ["-O", "-D", "-std", "-f"].iter().any(|it| arg.starts_with(it))
            && !arg.contains("prefix-map")
    };
    let flags = argv.windows(2).filter(|pair| decides(&pair[1])).map(|pair| match &*pair[0] {
        "-Xcompiler" => pair.join("="),
        _ => pair[1].clone(),
    });
    flags.collect::<Vec<_>>().join(" ")
}

pub struct Cost {
    pub seconds: f64,
    /// Of the command and all that it started.
    pub processor_seconds: f64,
    /// The peak resident memory of its largest process.
    pub megabytes: f64,
}

/// Runs a command, which must succeed.
pub fn measure(command: &mut Command) -> Result<Cost> {
    let mut log = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let start = Instant::now();
    let process = command.spawn()?.id() as libc::pid_t;
    // SAFETY: `rusage` is plain numbers, and the process is our child, not yet waited for.
    let (mut status, mut usage) = (-1, unsafe { std::mem::zeroed::<libc::rusage>() });
    unsafe { libc::wait4(process, &mut status, 0, &mut usage) };
    let seconds = start.elapsed().as_secs_f64();
    if status != 0 {
        let mut text = String::new();
        log.rewind()?;
        log.read_to_string(&mut text)?;
        eprintln!("{text}");
        return Err(format!("{command:?} failed").into());
    }
    let times =
        [usage.ru_utime, usage.ru_stime].map(|it| it.tv_sec as f64 + it.tv_usec as f64 / 1e6);
    Ok(Cost {
        seconds,
        processor_seconds: times.iter().sum(),
        megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
    })
}

fn stdout(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed").into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

pub fn write(path: &Utf8Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().ok_or("no folder")?)?;
    Ok(fs::write(path, text)?)
}
