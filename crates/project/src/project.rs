//! A folder with a manifest, and what can be said of it before any toolchain is at hand.

use std::sync::OnceLock;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, Document, Error, Os, Pattern, Platform, Result, Text, files};
use gpukiln_compilers::Language;
use gpukiln_toolchains::{
    CUDA_RUNTIME, Condition, Conditional, DependencyRecipe, LockFile, Recipes, Shelf, Target,
    Vocabulary,
};

use crate::manifest::{CmakePart, FILE_NAME, Kind, Manifest, Settings};
use crate::parts::part_files;

/// Below the project's root.
pub const OUTPUT_DIR: &str = "target/gpukiln";

#[derive(Debug)]
pub struct Project {
    /// Absolute, without links.
    pub root: Utf8PathBuf,
    pub manifest_path: Utf8PathBuf,
    pub manifest: Manifest,
    pub recipes: Recipes,
    pub lock: LockFile,
    tools: OnceLock<Option<Box<Project>>>,
}

impl Project {
    /// The manifest in `folder` or the nearest one above.
    pub fn find(folder: &Utf8Path) -> Option<Utf8PathBuf> {
        folder.ancestors().map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file())
    }

    pub fn discover(folder: &Utf8Path) -> Result<Self> {
        Self::load(&Self::find(folder).ok_or_else(|| {
            Error::invalid(format!("there is no {FILE_NAME} in {folder} or above it"))
                .hint("go to a project's folder, or start one with `gpukiln init`")
        })?)
    }

    /// The project around `folder`, or else one with nothing in it, whose lock is the user's own.
    pub fn discover_or_empty(context: &Context) -> Result<Self> {
        let cwd = &context.env.cwd;
        Self::find(cwd).map(|path| Self::load(&path)).unwrap_or_else(|| {
            Ok(Self {
                root: cwd.clone(),
                manifest_path: cwd.join(FILE_NAME),
                manifest: Manifest::default(),
                recipes: Recipes::of_project(cwd),
                lock: LockFile::in_folder(&context.home),
                tools: OnceLock::new(),
            })
        })
    }

    pub fn load(path: &Utf8Path) -> Result<Self> {
        Self::at(path, Document::read(path, path.file_name().unwrap_or(FILE_NAME))?.parse()?)
    }

    /// As if the file at `path` said this.
    pub fn at(path: &Utf8Path, manifest: Manifest) -> Result<Self> {
        let root = files::real_path(path.parent().unwrap_or(path));
        let recipes = Recipes::of_project(&root);
        let features = Some(manifest.feature_names().map(str::to_owned).collect());
        manifest.validate(
            &Vocabulary {
                features,
                profiles: Some(manifest.profile_names()),
                ..recipes.vocabulary(&manifest)
            },
            &recipes.names(Shelf::Dependencies),
        )?;
        Ok(Self {
            lock: LockFile::in_folder(&root),
            manifest_path: path.to_owned(),
            root,
            manifest,
            recipes,
            tools: OnceLock::new(),
        })
    }

    /// Another project in the same folder, with the same recipes and lock.
    pub fn with_manifest(&self, manifest: Manifest) -> Self {
        Self {
            manifest,
            root: self.root.clone(),
            manifest_path: self.manifest_path.clone(),
            recipes: self.recipes.clone(),
            lock: self.lock.clone(),
            tools: OnceLock::new(),
        }
    }

    /// For a cross build: the programs that its generators run, if any, and the target to build them for.
    pub(crate) fn for_this_machine(&self, target: &Target) -> Result<Option<(&Self, Target)>> {
        let reduce = || Some(self.with_manifest(self.manifest.of_generators_programs()?).into());
        let tools =
            (target.platform != target.host).then(|| self.tools.get_or_init(reduce).as_deref());
        let Some(tools) = tools.flatten() else { return Ok(None) };
        Ok(target.for_generators(&self.recipes)?.map(|target| (tools, target)))
    }

    /// The named target, or else the one that suits the project and the machine.
    pub fn target(&self, name: Option<&Text>, host: Platform) -> Result<Target> {
        let usual = || match host.os {
            Os::Macos => "mac-clang",
            Os::Linux if !self.products_in(Language::Hip, &|_| false).is_empty() => "host",
            Os::Linux if self.can_use_cuda() => "linux-cuda12",
            Os::Linux => "linux-gcc",
        };
        let name = name.or(self.manifest.project.default_target.as_ref()).cloned();
        Target::load(&self.recipes, &name.unwrap_or_else(|| Text::nowhere(usual().into())), host)
    }

    pub fn can_use_cuda(&self) -> bool {
        let needs_toolkit = |name: &&Text| {
            let recipe = self.recipes.get(Shelf::Dependencies, name).ok().flatten();
            let recipe = recipe.and_then(|recipe| recipe.parse::<DependencyRecipe>().ok());
            name.as_str() == CUDA_RUNTIME || recipe.is_some_and(|recipe| recipe.needs_cuda())
        };
        let has_cuda = |part: &CmakePart| {
            let files = part_files::sources(
                &self.root,
                part.dir.as_ref().map_or(".", |dir| dir.as_str()).as_ref(),
            );
            files.is_ok_and(|files| part_files::has_language(&files, Language::Cuda))
        };
        !self.cuda_products(&|_| true).is_empty()
            || self.manifest.cmake.values().any(has_cuda)
            || self.manifest.uses_where(&|_| true).iter().any(needs_toolkit)
    }

    /// The products that have CUDA sources under the conditions that `keep` accepts.
    pub fn cuda_products(&self, keep: &dyn Fn(&Condition) -> bool) -> Vec<(&Text, &Settings)> {
        self.products_in(Language::Cuda, keep)
    }

    /// The same for any language.
    pub fn products_in(
        &self,
        wanted: Language,
        keep: &dyn Fn(&Condition) -> bool,
    ) -> Vec<(&Text, &Settings)> {
        let has_it = |(kind, _, settings): &(Kind, &Text, &Settings)| {
            let layers = settings.layers_where(keep);
            let groups =
                layers.iter().flat_map(|layer| &layer.group).map(|group| group.layers_where(keep));
            let language =
                |layers: &[&Settings]| layers.iter().rev().find_map(|layer| layer.language);
            groups.chain([layers.clone()]).any(|unit| {
                let mut sources = unit.iter().flat_map(|layer| &layer.sources);
                match language(&unit).or(language(&layers)) {
                    Some(language) => language == wanted && sources.next().is_some(),
                    None => sources.any(|pattern| self.names(*kind, pattern, wanted)),
                }
            })
        };
        self.manifest
            .products()
            .filter(has_it)
            .map(|(_, name, settings)| (name, settings))
            .collect()
    }

    fn names(&self, kind: Kind, pattern: &str, wanted: Language) -> bool {
        let is_wanted = |file: &Utf8Path| kind.language_of(file) == Some(wanted);
        // Only a pattern such as `src/*` or `*.{c,cu}` takes a look at the disk.
        if Language::of_file(pattern.as_ref()).is_some() || kind == Kind::Device {
            return is_wanted(pattern.as_ref());
        }
        Pattern::new(&self.root, pattern)
            .is_ok_and(|it| it.files(&self.root).iter().any(|file| is_wanted(file)))
    }
}
