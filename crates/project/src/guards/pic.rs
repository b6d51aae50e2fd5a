//! Names the static libraries that keep a shared one from linking, for want of `-fPIC`.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Fingerprint, Result};
use gpukiln_compilers::options::{Line, Program, Role};
use gpukiln_engine::{Guard, Inspection};
use indexmap::IndexSet;
use object::read::archive::ArchiveFile;
use object::{
    Architecture, Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags,
    RelocationTarget, SectionKind, SymbolFlags, elf,
};

/// How many members of an archive to name.
const SHOWN: usize = 3;

/// Acts only once a link has failed, so it can never refuse one that would have worked.
pub struct NeedsPic;

impl Guard for NeedsPic {
    fn describe(&self, key: &mut Fingerprint) {
        key.add("needs PIC");
    }

    fn inspect(&self, run: &Inspection<'_>) -> Result<()> {
        let is_shared = run.command.args.iter().any(|arg| arg == "-shared");
        let log = run.failure.filter(|log| is_shared && log.contains("relocation"));
        let Some(log) = log else { return Ok(()) };
        let offenders = offenders(&run.command.args, &run.command.tool.library_dirs, run.root);
        let names = offenders.iter().map(|Offender { archive, members }| {
            let more = if members.len() > SHOWN { ", ..." } else { "" };
            format!("{archive} ({}{more})", members[..members.len().min(SHOWN)].join(", "))
        });
        let (subject, verb) = match offenders.len() {
            0 => return Ok(()),
            1 => ("library", "was"),
            _ => ("libraries", "were"),
        };
        Err(Error::failed(format!(
            "the static {subject} {} {verb} compiled without -fPIC, and cannot go into the shared \
             library {}",
            names.collect::<Vec<_>>().join(" and "),
            run.step.subject
        ))
        .with_log(log)
        .at(&run.step.origin)
        .hint(
            "rebuild with -fPIC (`pic = true` in a manifest, -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
             for CMake, --with-pic for configure), or link the shared form instead",
        ))
    }
}

/// An archive with code that only works at a fixed address or in the main program.
#[derive(Debug, PartialEq, Eq)]
struct Offender {
    archive: Utf8PathBuf,
    /// Those of its members that have such code.
    members: Vec<String>,
}

/// Every offender on a link line that runs in `cwd`. A linker stops at the first one.
fn offenders(args: &[String], search: &[Utf8PathBuf], cwd: &Utf8Path) -> Vec<Offender> {
    let offender = |archive: Utf8PathBuf| {
        let members = members_without_pic(&fs::read(cwd.join(&archive)).ok()?)?;
        (!members.is_empty()).then_some(Offender { archive, members })
    };
    archives(args, search, cwd).into_iter().filter_map(offender).collect()
}

/// The archives that a link line names by path, or that its `-l` options come down to.
fn archives(args: &[String], search: &[Utf8PathBuf], cwd: &Utf8Path) -> Vec<Utf8PathBuf> {
    let line = Line::of(Program::Gcc, args, cwd);
    let given = line.values(Role::LibraryDir).map(Utf8Path::new);
    let folders: Vec<&Utf8Path> = given.chain(search.iter().map(|it| &**it)).collect();
    let resolve = |name: &str| {
        let files = match name.strip_prefix(':') {
            Some(file) => vec![file.to_owned()],
            None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
        };
        let mut paths = folders.iter().flat_map(|dir| files.iter().map(|file| dir.join(file)));
        paths.find(|path| cwd.join(path).is_file())
    };
    let named = line.values(Role::Operand).map(Utf8PathBuf::from);
    let all = named.chain(line.values(Role::Library).filter_map(resolve));
    all.filter(|path| path.extension() == Some("a")).collect::<IndexSet<_>>().into_iter().collect()
}

fn members_without_pic(archive: &[u8]) -> Option<Vec<String>> {
    let members = ArchiveFile::parse(archive).ok()?.members().map_while(|member| member.ok());
    let offending = members.filter(|member| {
        let object = member.data(archive).and_then(object::File::parse);
        object.is_ok_and(|object| {
            let mut code = object.sections().filter(|section| section.kind() == SectionKind::Text);
            code.any(|section| section.relocations().any(|(_, it)| is_barred(&object, &it)))
        })
    });
    Some(offending.map(|member| String::from_utf8_lossy(member.name()).into_owned()).collect())
}

/// Whether a relocation in code is one that a shared library cannot have. Code for a
/// position-independent *executable*, which most compilers make by default, has some of them.
fn is_barred(object: &object::File<'_>, relocation: &Relocation) -> bool {
    let RelocationFlags::Elf { r_type } = relocation.flags() else { return false };
    match (object.architecture(), r_type) {
        (Architecture::X86_64, elf::R_X86_64_32 | elf::R_X86_64_32S | elf::R_X86_64_TPOFF32)
        | (Architecture::Aarch64, elf::R_AARCH64_TLSLE_ADD_TPREL_HI12) => true,
        (Architecture::X86_64, elf::R_X86_64_PC32)
        | (Architecture::Aarch64, elf::R_AARCH64_ADR_PREL_PG_HI21) => {
            may_be_elsewhere(object, relocation)
        }
        _ => false,
    }
}

/// Whether the loader may bind the relocation's symbol to another library's definition.
fn may_be_elsewhere(object: &object::File<'_>, relocation: &Relocation) -> bool {
    let RelocationTarget::Symbol(index) = relocation.target() else { return false };
    object.symbol_by_index(index).is_ok_and(|symbol| {
        let is_visible = |other: elf::SymbolOther| other.visibility() == elf::STV_DEFAULT;
        symbol.is_global()
            && matches!(symbol.flags(), SymbolFlags::Elf { st_other, .. } if is_visible(st_other))
    })
}

#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use xshell::{Shell, cmd};

    use super::*;

    /// The linker is the judge: a member is named exactly where it refuses it.
    #[test]
    fn agrees_with_the_linker() {
        let sources = [
            "int g; int f(void) { return g; }",
            "static int s[9]; int *f(int i) { return s + i; }",
            "int f(int i) { return i + 1; }",
            "__thread int t; int f(void) { return t; }",
            "extern int u(void); int f(void) { return u() + 1; }",
            "__attribute__((visibility(\"hidden\"))) int v; int f(void) { return v; }",
        ];
        let dir = gpukiln_base::Scratch::new().unwrap();
        let shell = Shell::new().unwrap();
        shell.change_dir(&*dir);
        for source in sources {
            for flag in ["-fno-pic", "-fPIE", "-fPIC"] {
                let compile = cmd!(shell, "gcc -g -O2 {flag} -xc -c - -o m.o").stdin(source);
                compile.quiet().run().unwrap();
                cmd!(shell, "ar rc libm1.a m.o").quiet().run().unwrap();
                let link = cmd!(shell, "gcc -shared m.o -o m.so").quiet().ignore_stderr();
                let expected = link
                    .run()
                    .err()
                    .map(|_| Offender { archive: "./libm1.a".into(), members: vec!["m.o".into()] });
                let args = ["-L", ".", "-Wl,-lm1", "absent.a"].map(String::from);
                let found = offenders(&args, &[], &dir);
                assert_eq!(found, Vec::from_iter(expected), "{flag} {source}");
            }
        }
    }
}
