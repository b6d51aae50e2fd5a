//! A Makefile that does what the plan does, with GNU make 3.81, a POSIX shell and awk.
//!
//! Its commands run in the project's root, as the plan's do, so no word of the user's needs to be
//! understood. Only the folders of this machine are replaced, by variables that `tools.mk` sets.

pub(super) mod escape;
mod for_build;
mod goals;
mod line;
mod part_rules;
mod places;
mod rules;
mod test_goals;
mod tools_mk;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Env, IoContext, Pattern, Result, files};
use gpukiln_toolchains::Setup;
use gpukiln_toolchains::fixes::Fix;
use gpukiln_toolchains::handoff::KEEP_FLAGS;
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use self::escape::{assignment, comment, wrapped};
use self::places::Places;
use self::tools_mk::Supplies;
use super::{Export, MARK};
use crate::manifest::Manifest;
use crate::parts::Part;
use crate::plan::{self, Plan, StepKind};
use crate::project::Project;
use crate::session::Session;

/// The programs that a Makefile carries if it uses them, in `GPUKILN_NAME`.
const PROGRAMS: &[(&str, &str)] = &[
    ("CMAKE", include_str!("cmake.sh")),
    ("DEPEND", include_str!("depend.awk")),
    ("EMBED", include_str!("embed.awk")),
    ("EXPORTS", include_str!("exports.awk")),
    ("FILL", include_str!("fill.awk")),
    ("KEEP", KEEP_FLAGS),
    ("CTEST", include_str!("ctest.sh")),
    ("TEST", include_str!("test.sh")),
];

/// The rules of a Makefile in the making.
struct Writer<'a> {
    env: &'a Env,
    manifest: &'a Manifest,
    setup: &'a Setup,
    /// In a cross build: what makes the programs that generators run.
    native: Option<&'a Setup>,
    parts: &'a [Part],
    plan: &'a Plan,
    /// The Makefile's folder.
    out: &'a Utf8Path,
    places: Places,
    supplies: Supplies,
    text: String,
    /// The names of the lists defined so far, by their words.
    variables: FxHashMap<Vec<String>, String>,
    names: FxHashMap<String, usize>,
    depfiles: Vec<String>,
    /// Where the programs are that rules call by name.
    tool_path: IndexSet<Utf8PathBuf>,
}

/// The files for the folder `out`, which is absolute.
pub fn makefile(session: &Session<'_>, out: &Utf8Path) -> Result<Export> {
    let (context, project) = (session.context(), session.project());
    let (setup, parts) = (session.setup(), session.parts());
    setup.target.check_single("`gpukiln export make`")?;
    let here = files::relative(out, &project.root);
    escape::check_expressible(&here)?;
    let to_root = files::relative(&project.root, out);
    escape::check_expressible(&to_root)?;
    let here = if here == "." { String::new() } else { format!("{here}/") };

    let mut plan = plan::plan(session)?;
    let mut steps = plan.take_steps(true)?;
    // These only look for mistakes, with a Clang that the Makefile's user need not have.
    steps.retain(|step| !matches!(step.kind, StepKind::CheckKernel { .. }));
    part_rules::adapt(parts, &mut steps);
    let made: FxHashSet<&Utf8PathBuf> = steps.iter().flat_map(|step| &step.outputs).collect();
    let goals: Vec<Utf8PathBuf> =
        plan.goals.iter().filter(|goal| made.contains(goal)).cloned().collect();

    let native = session.toolmaker().map(Session::setup);
    let places = Places::new(&context.home, setup, native, &plan);
    let mut writer = Writer {
        env: &context.env,
        manifest: &project.manifest,
        setup,
        native,
        parts,
        plan: &plan,
        out,
        supplies: Supplies::new(setup, &places),
        places,
        text: String::new(),
        variables: FxHashMap::default(),
        names: FxHashMap::default(),
        depfiles: vec![],
        tool_path: IndexSet::new(),
    };
    for step in &steps {
        writer.rule(step).map_err(|it| if it.is_located() { it } else { it.at(&step.origin) })?;
    }
    writer.goals(&goals, &steps)?;
    let Writer { places, supplies, text: rules, depfiles, tool_path, .. } = writer;

    let mut export = Export::default();
    let mut fallbacks = supplies.fallbacks(setup, parts);
    fallbacks.extend(native.map(|_| include_str!("for_build.mk")));
    for (name, dir) in &places.bundled {
        fallbacks += &format!("bundled.{name} = {here}bundled/{name}\n");
        for file in Pattern::new(dir, "**")?.files(dir) {
            let text = std::fs::read_to_string(dir.join(&file)).cannot("read", dir.join(&file))?;
            export.shipped.insert(Utf8Path::new("bundled").join(name).join(file), text);
        }
    }
    let build = format!("{here}{}", build_folder(project, parts, &here));
    let head = include_str!("head.mk")
        .replace("@BUILD@", &build)
        .replace("@HERE@", &here)
        .replace("@TO_ROOT@", to_root.as_str())
        .replace("@FIXES@", &fixes(&setup.fixes));
    let common = include_str!("common.mk").replace("@HERE@", &here);
    let mut text =
        [title(&project.manifest, setup), head, fallbacks, "\n".into(), common, rules].concat();
    if !depfiles.is_empty() {
        text += &format!("\n{}\n", wrapped("-include", &depfiles, "    "));
    }
    for (name, program) in PROGRAMS {
        let name = format!("GPUKILN_{name}");
        if text.contains(&format!("$${name}")) {
            text +=
                &format!("\ndefine {name}\n{}endef\nexport {name}\n", program.replace('$', "$$"));
        }
    }
    text += "\nendif\n";
    export.local.insert(
        "tools.mk".into(),
        supplies.file(setup, parts, &places, &Vec::from_iter(tool_path), &text)
            + &native.map(for_build::tools).unwrap_or_default(),
    );
    export.shipped.insert("Makefile".into(), text);
    Ok(export)
}

/// `build`, unless that could be the project's own, or lie where its patterns look for sources.
/// They pass over hidden folders.
fn build_folder(project: &Project, parts: &[Part], here: &str) -> &'static str {
    let usual = Utf8Path::new(here).join("build");
    let settings = project.manifest.settings_where(&|_| true);
    let texts = settings.iter().flat_map(|it| it.sources.iter().chain(&it.public_include));
    let mut patterns = texts.filter_map(|text| Pattern::new(&project.root, text).ok());
    let written = ["c", "cpp", "cu", "h"].map(|extension| usual.join(format!("gen/x.{extension}")));
    let overlaps = |pattern: Pattern| {
        let is_inside = !usual.starts_with("..");
        pattern.base().starts_with(&usual)
            || is_inside && (pattern.base() == "." || written.iter().any(|it| pattern.matches(it)))
    };
    let is_in_part = parts.iter().any(|part| part.dir == "." || usual.starts_with(&part.dir));
    if here.is_empty() || is_in_part || patterns.any(overlaps) { ".build" } else { "build" }
}

fn title(manifest: &Manifest, setup: &Setup) -> String {
    let (about, facts) = (&manifest.project, &setup.facts);
    let list =
        |items: Vec<String>| if items.is_empty() { "none".to_owned() } else { items.join(", ") };
    let mut lines = vec![
        format!("{} {} for {}, {}.", about.name, about.version(), facts.target, facts.profile),
        format!("Features: {}.", list(facts.features.iter().cloned().collect())),
    ];
    if !setup.archs.is_empty() {
        let archs = list(setup.archs.iter().map(ToString::to_string).collect());
        lines.push(format!("GPU architectures: {archs}."));
    }
    if !setup.hip_archs.is_empty() {
        let archs = list(setup.hip_archs.iter().map(ToString::to_string).collect());
        lines.push(format!("HIP architectures: {archs}."));
    }
    format!("{MARK}\n#\n{}", lines.iter().map(|line| comment(line)).collect::<String>())
}

fn fixes(fixes: &[Fix]) -> String {
    let lines = fixes.iter().map(|fix| {
        let remedy = &fix.remedy;
        let flags = [&remedy.cflags, &remedy.cxxflags, &remedy.cudaflags, &remedy.ldflags];
        let all = (remedy.defines.iter().map(|define| format!("-D{define}")))
            .chain(flags.into_iter().flatten().cloned())
            .chain(remedy.libs.iter().map(|name| format!("-l{name}")))
            .chain(remedy.cmake.iter().map(|(name, value)| format!("-D{name}={value}")));
        let flags = all.collect::<Vec<_>>().join(" ");
        let flags = if flags.is_empty() { flags } else { format!(" ({flags})") };
        comment(&format!("Fix {}{flags}: {}", fix.id, fix.cause))
    });
    let lines: String = lines.collect();
    if lines.is_empty() { lines } else { format!("#\n{lines}") }
}

impl Writer<'_> {
    fn files<'p>(&self, paths: impl IntoIterator<Item = &'p Utf8PathBuf>) -> Result<Vec<String>> {
        paths.into_iter().map(|path| self.places.file(path)).collect()
    }

    /// A reference to a variable that holds `words`. The first to need it names it.
    fn variable(&mut self, name: &str, words: Vec<String>) -> String {
        if let Some(name) = self.variables.get(&words) {
            return format!("$({name})");
        }
        let count = self.names.entry(name.to_owned()).or_default();
        *count += 1;
        let name = if *count == 1 { name.to_owned() } else { format!("{name}.{count}") };
        self.text += &format!("\n{}", assignment(&name, "=", &words));
        let reference = format!("$({name})");
        self.variables.insert(words, name);
        reference
    }

    fn write_rule(&mut self, target: &str, prerequisites: &[String], lines: &[String]) {
        self.text += &format!("\n{}\n", wrapped(&format!("{target}:"), prerequisites, "    "));
        self.text.extend(lines.iter().map(|line| format!("\t{line}\n")));
    }
}
