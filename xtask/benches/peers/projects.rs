//! The CUDA projects that are raced, and what happens to each in a day.

use camino::Utf8Path;

use crate::Result;
use crate::bench::write;

pub struct Project {
    /// Each file of `src`: its name, its text, and what `ELEMENT` is in that.
    sources: &'static [(&'static str, &'static str, &'static str)],
    pub archs: &'static [&'static str],
    /// What follows the cold build, each with the title of its column.
    pub events: &'static [(&'static str, Event)],
}

pub enum Event {
    Nothing,
    SecondCheckout,
    Edit { file: &'static str, from: &'static str, to: &'static str },
    Architectures(&'static [&'static str]),
}

const FOR_ONE_TYPE: &str = include_str!("sources/type.cu");

pub const TEMPLATES: Project = Project {
    sources: &[
        ("tiles.cuh", include_str!("sources/tiles.cuh"), ""),
        ("float.cu", FOR_ONE_TYPE, "float"),
        ("double.cu", FOR_ONE_TYPE, "double"),
        ("int.cu", FOR_ONE_TYPE, "int"),
        ("long.cu", FOR_ONE_TYPE, "long"),
    ],
    archs: &["80", "86", "89", "90"],
    events: &[
        ("no-op", Event::Nothing),
        ("second checkout", Event::SecondCheckout),
        (
            "comment edited in a header",
            Event::Edit { file: "tiles.cuh", from: "Revision 0", to: "Revision 1" },
        ),
        ("host-only edit", Event::Edit { file: "float.cu", from: "rounds = 1", to: "rounds = 2" }),
        ("one architecture added", Event::Architectures(&["80", "86", "87", "89", "90"])),
    ],
};

pub const MUCH_HOST_CODE: Project = Project {
    sources: &[("report.cu", include_str!("sources/report.cu"), "")],
    archs: &["80"],
    events: &[
        ("a constant in a kernel", Event::Edit { file: "report.cu", from: "1001", to: "1002" }),
        ("one architecture added", Event::Architectures(&["80", "90"])),
    ],
};

impl Project {
    /// Writes it with a manifest, a Makefile and a CMake project, which all make one static library.
    pub fn write(&self, dir: &Utf8Path) -> Result<()> {
        for (name, text, element) in self.sources {
            write(&dir.join("src").join(name), &text.replace("ELEMENT", element))?;
        }
        write(&dir.join("Makefile"), include_str!("sources/Makefile"))?;
        write(
            &dir.join("gpukiln.toml"),
            "[project]\nname = \"demo\"\nversion = \"1.0.0\"\n\n\
             [lib.demo]\nkind = [\"static\"]\nsources = [\"src/*.cu\"]\nstd = \"c++17\"\n",
        )?;
        let sources = self.sources.iter().filter(|(name, ..)| name.ends_with(".cu"));
        let sources = String::from_iter(sources.map(|(name, ..)| format!(" src/{name}")));
        write(
            &dir.join("CMakeLists.txt"),
            &format!(
                "cmake_minimum_required(VERSION 3.24)\nproject(demo CUDA)\n\
                 add_library(demo STATIC{sources})\n"
            ),
        )
    }
}
