//! The text of a manifest that lists a folder's sources.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::files;
use gpukiln_compilers::Language;
use gpukiln_project::manifest::{FILE_NAME, Kind};
use gpukiln_toolchains::{CUDA_RUNTIME, HIP_RUNTIME};

use super::Outcome;
use super::layout::{Layout, Product};
use super::omissions::Omissions;
use super::survey::{File, Survey};

const CXX20_HEADERS: &[&str] =
    &["bit", "compare", "concepts", "format", "numbers", "ranges", "span"];
const MATH_HEADERS: &[&str] = &["math.h", "complex.h", "tgmath.h"];

pub fn describe(survey: &Survey, name: String, mut omissions: Omissions) -> Outcome {
    let layout = Layout::of(survey, &name);
    let library = layout.products.first().filter(|product| product.kind == Kind::Lib);
    let mut notes = Vec::new();
    let used = survey.reached(layout.products.iter().flat_map(|product| &product.sources).copied());
    let mut text = heading(survey, &name, "0.1.0", &dependencies(&used));

    // The kernels go with the first product that can run them.
    let runs_kernels = |product: &&Product<'_>| {
        dependencies(&survey.reached(product.sources.iter().copied())).contains("opencl")
    };
    let with_kernels = layout.products.iter().find(runs_kernels).or(layout.products.first());
    for product in &layout.products {
        let has_kernels = with_kernels.is_some_and(|it| std::ptr::eq(it, product));
        text += &table(survey, product, library.filter(|_| product.kind != Kind::Lib), has_kernels);
    }

    if library.is_some() && !text.contains("\npublic-include") {
        notes.push("the library installs no headers yet; name them in `public-headers`".into());
    }
    if let Some(first) = layout.left_out.first() {
        let count = layout.left_out.len();
        notes.push(format!(
            "left out {count} of the tests and examples, such as {first}: no `main` is beside them"
        ));
    }
    omissions.add_headers(&used);
    used.iter().flat_map(|file| &file.optional).for_each(|name| omissions.add_optional(name));
    notes.extend(omissions.notes(&dependencies(&used)));
    Outcome {
        name,
        files: vec![(FILE_NAME.into(), text)],
        found: found(survey, dependencies(&used)),
        notes,
    }
}

pub fn dependencies(files: &[&File]) -> BTreeSet<String> {
    let mut names: BTreeSet<String> =
        files.iter().flat_map(|file| file.dependencies.clone()).collect();
    // A source for GPUs has its runtime unasked.
    if files.iter().any(|file| file.language == Some(Language::Cuda)) {
        names.remove(CUDA_RUNTIME);
    }
    if files.iter().any(|file| file.language == Some(Language::Hip)) {
        names.remove(HIP_RUNTIME);
    }
    names
}

pub fn found(survey: &Survey, mut dependencies: BTreeSet<String>) -> Vec<String> {
    dependencies.extend(survey.has(Language::Cuda).then(|| "cuda".to_owned()));
    dependencies.extend(survey.has(Language::Hip).then(|| HIP_RUNTIME.to_owned()));
    dependencies.extend(survey.kernels().next().map(|_| "opencl".to_owned()));
    dependencies.into_iter().collect()
}

/// `[project]`, and `[dependencies]` where a name in `uses` is not enough.
pub fn heading(
    survey: &Survey,
    name: &str,
    version: &str,
    dependencies: &BTreeSet<String>,
) -> String {
    let mut text = format!("[project]\nname = {}\nversion = {}\n", string(name), string(version));
    if dependencies.contains(HIP_RUNTIME) {
        text += "default-target = \"host\"  # which has this machine's ROCm\n";
    }
    let components = survey.boost_components();
    if dependencies.contains("boost") && !components.is_empty() {
        let components: Vec<String> = components.into_iter().map(string).collect();
        text +=
            &format!("\n[dependencies]\nboost = {{ components = [{}] }}\n", components.join(", "));
    }
    text
}

fn table(
    survey: &Survey,
    product: &Product<'_>,
    library: Option<&Product<'_>>,
    has_kernels: bool,
) -> String {
    let kernels: Vec<&Utf8PathBuf> = survey.kernels().filter(|_| has_kernels).collect();
    let files = survey.reached(product.sources.iter().chain(&kernels).copied());
    let has =
        |language| product.sources.iter().any(|it| survey.files[*it].language == Some(language));
    let includes = |headers: &[&str]| {
        files.iter().flat_map(|it| &it.foreign).any(|it| headers.contains(&it.as_str()))
    };

    let is_public = survey.files.keys().any(|path| path.starts_with("include"));
    let mut folders: BTreeSet<&Utf8Path> = files
        .iter()
        .flat_map(|file| &file.includes)
        .filter_map(|(_, dir)| dir.as_deref())
        .collect();
    let offers = product.kind == Kind::Lib && is_public;
    folders.retain(|dir| *dir != "include" || !offers && library.is_none());

    let mut text = format!("\n[{}.{}]\n", product.kind, product.name);
    text += &list("sources", patterns(survey, &product.sources));
    text += &list("kernels", patterns(survey, &kernels));
    text += &list("public-include", offers.then_some("include"));
    text += &list("include", folders.iter().map(|dir| literal(dir)));
    if has(Language::Cxx) || has(Language::Cuda) || has(Language::Hip) {
        text += if includes(CXX20_HEADERS) { "std = \"c++20\"\n" } else { "std = \"c++17\"\n" };
    }
    let own = library.map(|library| library.name.clone());
    text += &list("uses", own.into_iter().chain(dependencies(&files)));
    text += &list("libs", includes(MATH_HEADERS).then_some("m"));
    if has(Language::Cuda) && files.iter().any(|file| file.needs_device_link) {
        text += "separable = true\n";
    }
    if !kernels.is_empty() && files.iter().any(|file| file.has_build_options) {
        text +=
            "# To check the kernels, give the defines that they get at run time as `clflags`.\n";
        text += "check-kernels = false\n";
    }
    if product.kind == Kind::Test && has(Language::Cuda) {
        text += "needs = { cuda-device = true }\n";
    }
    if product.kind == Kind::Test && has(Language::Hip) && !has(Language::Cuda) {
        text += "needs = { hip-device = true }\n";
    }
    if product.is_example && product.kind == Kind::Bin {
        text += "install = false\n";
    }
    let is_renamed = |it: &&Utf8PathBuf| survey.files[*it].language != Language::of_file(it);
    match Vec::from_iter(product.sources.iter().copied().filter(is_renamed)) {
        hip if hip.is_empty() => {}
        hip if hip.len() == product.sources.len() => text += "language = \"hip\"\n",
        hip => {
            text += &format!("\n[[{}.{}.group]]\n", product.kind, product.name);
            text += &(list("sources", patterns(survey, &hip)) + "language = \"hip\"\n");
        }
    }
    text
}

/// A pattern for each folder and extension of which these are all the files, and else their names.
fn patterns(survey: &Survey, paths: &[&Utf8PathBuf]) -> Vec<String> {
    let pattern_of = |path: &Utf8Path| {
        path.with_file_name(format!("*.{}", path.extension().unwrap_or_default()))
    };
    let mut groups: BTreeMap<Utf8PathBuf, Vec<&Utf8PathBuf>> = BTreeMap::new();
    paths.iter().for_each(|path| groups.entry(pattern_of(path)).or_default().push(path));
    let mut totals: BTreeMap<Utf8PathBuf, usize> = BTreeMap::new();
    survey.files.keys().for_each(|path| *totals.entry(pattern_of(path)).or_default() += 1);
    let named = groups.iter().flat_map(|(pattern, paths)| {
        // The next file beside a program may well be another program.
        let is_lone_program = paths.len() == 1 && survey.files[paths[0]].has_main;
        match totals[pattern] == paths.len() && !is_lone_program {
            true => vec![literal(pattern)],
            false => paths.iter().map(|path| literal(path)).collect(),
        }
    });
    named.collect()
}

/// A path in which a manifest sees no variable.
fn literal(path: &Utf8Path) -> String {
    files::normalize(path).as_str().replace("${", "$${")
}

fn string(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// The line of a key, or nothing for an empty list.
pub fn list(key: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| string(item.as_ref())).collect();
    match format!("{key} = [{}]\n", items.join(", ")) {
        _ if items.is_empty() => String::new(),
        line if line.len() <= 100 => line,
        _ => format!("{key} = [\n    {},\n]\n", items.join(",\n    ")),
    }
}
