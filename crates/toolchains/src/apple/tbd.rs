//! Text stubs (`.tbd`): what a linker needs to know of a library that is only on the user's Mac.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use object::read::macho::MachOFile64;
use object::{Endianness, NameOrOrdinal, Object};

#[derive(Debug, Default)]
pub struct Stub {
    pub install_name: &'static str,
    /// With the underscore that Mach-O puts before a C name.
    pub symbols: BTreeSet<String>,
    /// Those that a program may replace, such as `operator new`.
    pub weak_symbols: BTreeSet<String>,
}

impl Stub {
    /// A stub with all that a real library exports or passes on from another.
    pub fn of_library(install_name: &'static str, library: &[u8]) -> object::Result<Self> {
        let mut stub = Self { install_name, ..Self::default() };
        for export in MachOFile64::<Endianness>::parse(library)?.exports()? {
            let export = export?;
            let NameOrOrdinal::Name(name) = export.name() else { continue };
            let list = if export.is_weak() { &mut stub.weak_symbols } else { &mut stub.symbols };
            list.insert(String::from_utf8_lossy(name).into_owned());
        }
        Ok(stub)
    }
}

impl Display for Stub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const TARGETS: &str = "[ x86_64-macos, arm64-macos ]";
        writeln!(f, "--- !tapi-tbd\ntbd-version: 4\ntargets: {TARGETS}")?;
        writeln!(f, "install-name: '{}'\nexports:\n  - targets: {TARGETS}", self.install_name)?;
        for (key, names) in [("symbols", &self.symbols), ("weak-symbols", &self.weak_symbols)] {
            if !names.is_empty() {
                writeln!(f, "    {key}:")?;
            }
            names.iter().try_for_each(|name| writeln!(f, "      - '{name}'"))?;
        }
        writeln!(f, "...")
    }
}
